"""The test of a reduced file whose fault is in the results: it builds both modules with TVM, and runs them."""

from __future__ import annotations

import json
import math

from passlens.passes.graph.graph import Elided, Graph, GroupKind
from passlens.passes.graph.op_counts import own_graphs
from passlens.passes.protocol.numerics import Mismatch, Numbers
from passlens.passes.trace import BOUNDLESS, DialectName, SnapshotKey, Trace, TypeKind
from passlens.passes.trace.module_python import python_of
from passlens.passes.workflows.reduce.search import FaultyCase

_UNWRAP_RELAY = """
class ForTheHost(relay.ExprMutator):
    def visit_call(self, call):
        call = super().visit_call(call)
        return call.args[0] if getattr(call.op, "name", "").startswith("annotation.compiler") else call

    def visit_function(self, function):
        is_offloaded = function.attrs and {"Compiler", "Composite"} & set(function.attrs.keys())
        attrs = None if is_offloaded else function.attrs
        return relay.Function(function.params, self.visit(function.body), function.ret_type, None, attrs)
"""
_FOR_THE_HOST = """
    module = tvm.IRModule({name: ForTheHost().visit(function) for name, function in module.functions.items()})"""
_RUN_RELAY = """
def run(module):{unwrap}
    target = "llvm -mtriple=" + tvm.get_global_func("tvm.codegen.llvm.GetProcessTriple")()
    with tvm.transform.PassContext(opt_level=0, disabled_pass=["SimplifyExpr"]):
        module = relay.transform.InferType()(module){lower}
        executor = relay.create_executor("debug", module, tvm.cpu(), target)
        return arrays(executor.evaluate({function})(*inputs))
"""
_UNWRAP_RELAX = """
    module = relax.transform.LambdaLift()(module)
    for name, function in module.functions_items():
        if isinstance(function, relax.Function) and name.name_hint != {function}:
            for attribute in ("Codegen", "Composite", "Primitive", "global_symbol"):
                module[name] = module[name].without_attr(attribute)"""
_RUN_RELAX = """
def run(module):{unwrap}
    tensor = getattr(tvm.runtime, "tensor", None) or tvm.nd.array
    with tvm.transform.PassContext(disabled_pass=["StaticPlanBlockMemory"]):
        machine = relax.VirtualMachine(relax.build(module, "llvm"), tvm.cpu())
    return arrays(machine[{function}](*map(tensor, inputs)))
"""
_INPUTS = """
def arrays(value):
    if not hasattr(value, "numpy"):
        return [array for part in value for array in arrays(part)]
    return [value.numpy().astype("float64") if "float" in str(value.dtype) else value.numpy()]

inputs = [{inputs}
]"""
_DIFFERS = """
def differ(before, after):
    if before.shape != after.shape:
        return True
    if before.dtype.kind != "f":
        return np.abs(after.astype("int64") - before.astype("int64")).max(initial=0) > {steps}
    moved = np.abs(before[(before != after) & np.isfinite(before)])
    typical = np.median(moved) if moved.size else 0
    return not np.allclose(after, before, rtol={limit:.1g}, atol={limit:.1g} * typical, equal_nan=True)

before, after = run({given}), run(apply(mod, passes))
print("before:", before, "after:", after, sep="\\n")
return len(before) != len(after) or any(map(differ, before, after))
"""
_FAILS = """
if sys.argv[1:] == ["--child"]:
    run(apply(mod, passes))
    return False
run({given})
return subprocess.run([sys.executable, __file__, "--child"]).returncode != 0  # since it may crash its process
"""
_IS_LOST = """
result = apply(mod, passes)
print(result)
functions = {{name.name_hint: function for name, function in result.functions.items()}}
return {function} not in functions{or_is_private}
"""
_IS_PRIVATE = ' or "global_symbol" not in (functions[{function}].attrs or {{}})'


def _takes_only(trace: Trace, snapshot: SnapshotKey, numbers: Numbers) -> bool:
    """Whether the function's parameters are just the tensors that were drawn."""
    if numbers.function not in trace.snapshots[snapshot].functions:
        return False
    nodes = trace.function(snapshot, numbers.function).nodes
    kinds = [trace.type_of(nodes[position].type).kind for position in nodes[-1].inputs[:-1]]
    return len(kinds) == len(numbers.draws) and set(kinds) <= {TypeKind.TENSOR, TypeKind.UNKNOWN}


def can_be_tested(case: FaultyCase) -> bool:
    """False if a plain call of both modules would not show the fault."""
    trace, step, numbers = case.recording.trace, case.fault.step, case.fault.numbers
    assert numbers
    if numbers.mismatch is Mismatch.LOST_FUNCTION:
        return True
    is_plain = all(_takes_only(trace, snapshot, numbers) for snapshot in (step.before, step.after))
    return is_plain and numbers.mismatch is not Mismatch.EFFECTS and not numbers.left_out


def test_of_numbers(case: FaultyCase, data: str) -> str:
    trace, step, numbers = case.recording.trace, case.fault.step, case.fault.numbers
    assert numbers
    function = json.dumps(numbers.function, ensure_ascii=False)
    if numbers.mismatch is Mismatch.LOST_FUNCTION:
        or_is_private = _IS_PRIVATE.format(function=function) if trace.dialect is DialectName.RELAX else ""
        return _IS_LOST.format(function=function, or_is_private=or_is_private)
    graphs = [graph for snapshot in (step.before, step.after) for graph in own_graphs(trace, snapshot)]
    inputs = (python_of(draw) if draw else f"np.load({data})[{name!r}]" for name, draw in numbers.draws.items())
    check = _FAILS if numbers.mismatch is Mismatch.FAILURE else f"\n{_DIFFERS}"
    given = "apply(mod, passes[:-1])" if len(case.passes) > 1 else "mod"
    may_round = bool(numbers.gap and numbers.gap.steps and numbers.gap.steps.most > 1)
    return (
        _run(trace.dialect, graphs, function)
        + _INPUTS.format(inputs="".join(f"\n    {source}," for source in inputs))
        + check.format(limit=_limit(numbers), steps=int(may_round), given=given)
    )


def _limit(numbers: Numbers) -> float:
    """Between the noise and the fault's error, so that the test passes once the fault is mended."""
    error, limit = numbers.error or 0, numbers.limit or 0
    return math.sqrt(error * limit) / 2 if error < BOUNDLESS else limit


def _run(dialect: DialectName, graphs: list[Graph], function: str) -> str:
    groups = (group for graph in graphs for group in graph.groups)
    is_wrapped = any(graph.elided[Elided.ANNOTATION] for graph in graphs) or any(
        group.kind in (GroupKind.COMPOSITE, GroupKind.REGION) for group in groups
    )
    if dialect is DialectName.RELAX:
        return _RUN_RELAX.format(
            unwrap=_UNWRAP_RELAX.format(function=function) if is_wrapped else "", function=function
        )
    is_quantised = any(node.op.startswith("qnn.") for graph in graphs for node in graph.nodes)
    return (_UNWRAP_RELAY if is_wrapped else "") + _RUN_RELAY.format(
        unwrap=_FOR_THE_HOST if is_wrapped else "",
        lower="\n        module = relay.qnn.transform.CanonicalizeOps()(module)" if is_quantised else "",
        function="" if function == '"main"' else f"module.get_global_var({function})",
    )
