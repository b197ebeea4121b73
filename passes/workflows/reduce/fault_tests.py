"""Generates `fault_is_there()`, the function in a reduced file that tests for the fault with TVM alone."""

from __future__ import annotations

import json
import textwrap

from passlens.passes.graph.graph import Elided
from passlens.passes.graph.op_counts import own_graphs
from passlens.passes.protocol.numerics import RandomArray
from passlens.passes.trace import DialectName, FindingCode
from passlens.passes.workflows.reduce.faults import FaultKind
from passlens.passes.workflows.reduce.search import FaultyCase

_APPLY = """
def apply(module, steps):
    with tvm.transform.PassContext(opt_level={level}):
        return tvm.transform.Sequential(steps)(module)

"""
_RAISES = """
try:
    apply(mod, passes)
except Exception:
    traceback.print_exc()
    return True
return False
"""
_DIES = """
if sys.argv[1:] == ["--child"]:
    apply(mod, passes)
    return False
try:  # in a process of its own, which the fault takes down or holds up
    return subprocess.run([sys.executable, __file__, "--child"], timeout={seconds}).returncode != 0
except subprocess.TimeoutExpired:
    return True
"""
_UNWRAP_RELAY = """
class ForTheHost(relay.ExprMutator):
    def visit_call(self, call):
        call = super().visit_call(call)
        return call.args[0] if getattr(call.op, "name", "").startswith("annotation.compiler") else call

    def visit_function(self, function):
        return relay.Function(function.params, self.visit(function.body), function.ret_type)

"""
_FOR_THE_HOST = """
    module = tvm.IRModule({name: ForTheHost().visit(each) for name, each in module.functions.items()})"""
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
    machine = relax.VirtualMachine(relax.build(module, "llvm"), tvm.cpu())
    return arrays(machine[{function}](*map(tensor, inputs)))

"""
_DIFFERS = """
def arrays(value):
    return [value.numpy()] if hasattr(value, "numpy") else [each for part in value for each in arrays(part)]

def differ(before, after):
    allowed = {limit:g} * np.abs(before[np.isfinite(before)]).max(initial=0) if before.dtype.kind == "f" else 0
    return before.shape != after.shape or not np.allclose(after, before, rtol=0, atol=allowed, equal_nan=True)

inputs = [{inputs}
]
before, after = run({given}), run(apply(mod, passes))
print("before:", before, "after:", after, sep="\\n")
return len(before) != len(after) or any(map(differ, before, after))
"""
_MISSES = """
result, composites = apply(mod, passes), []
print(result)

def note(expr):
    if isinstance(expr, {dialect}.Function) and expr.attrs is not None and "Composite" in expr.attrs.keys():
        composites.append(expr.attrs["Composite"])

for function in result.functions.values():
    if isinstance(function, {dialect}.Function):
        {dialect}.analysis.post_order_visit(function, note)
return composites.count({name!r}) <= {count}
"""
_MALFORMED = {
    DialectName.RELAY: """
try:
    result = relay.transform.InferType()(apply(mod, passes))
except Exception:
    traceback.print_exc()
    return True
return any(relay.analysis.free_vars(each) or not relay.analysis.well_formed(each) for each in result.functions.values())
""",
    DialectName.RELAX: """
try:
    return relax.analysis.well_formed(apply(mod, passes)) is False
except Exception:
    traceback.print_exc()
    return True
""",
}
_SAME_RESULT = """
# TVM has no check for this fault, so it counts as there while the passes give the module that had it.
result = apply(mod, passes)
print(result)
return hashlib.sha256(re.sub(r"0x\\w+", "", str(result)).encode()).hexdigest()[:16] == {digest!r}
"""
MODULES = ("hashlib", "re", "subprocess", "traceback")


def python_of(draw: RandomArray) -> str:
    arguments = ", ".join(
        f"{number:g}" if isinstance(number, float) and number % 1 else str(int(number)) for number in draw.arguments
    )
    return f'np.random.default_rng({draw.seed}).{draw.sampler}({arguments}, {tuple(draw.shape)}).astype("{draw.dtype}")'


def needs_digest(case: FaultyCase) -> bool:
    has_tvm_check = case.fault.subject in (FindingCode.ILL_FORMED, FindingCode.FREE_VARIABLE)
    return case.fault.kind is FaultKind.FINDING and not has_tvm_check


def test_of(case: FaultyCase, opt_level: int, timeout: float | None, data: str, digest: str = "") -> str:
    """The source of `fault_is_there`."""
    fault, recording = case.fault, case.recording
    match fault.kind:
        case FaultKind.FAILURE if recording.death is None and not recording.timed_out:
            body = _RAISES
        case FaultKind.FAILURE:
            body = _DIES.format(seconds=timeout + 20 if timeout and recording.timed_out else None)
        case FaultKind.NUMBERS:
            body = _of_numbers(case, data)
        case FaultKind.MISS:
            graphs = own_graphs(recording.trace, fault.step.shown)
            count = len({group.origin for graph in graphs for group in graph.groups if group.title == fault.subject})
            body = _MISSES.format(dialect=recording.trace.dialect, name=fault.subject, count=count)
        case FaultKind.FINDING:
            body = _SAME_RESULT.format(digest=digest) if needs_digest(case) else _MALFORMED[recording.trace.dialect]
    return "def fault_is_there():" + textwrap.indent(_APPLY.format(level=opt_level) + body.lstrip("\n"), "    ")


def _of_numbers(case: FaultyCase, data: str) -> str:
    trace, step, numbers = case.recording.trace, case.fault.step, case.fault.numbers
    assert numbers
    graphs = [graph for snapshot in (step.before, step.after) for graph in own_graphs(trace, snapshot)]
    is_wrapped = any(
        graph.elided[Elided.ANNOTATION] or any(group.is_function for group in graph.groups) for graph in graphs
    )
    if trace.dialect is DialectName.RELAX:
        function = json.dumps(numbers.function, ensure_ascii=False)
        unwrap = _UNWRAP_RELAX.format(function=function) if is_wrapped else ""
        run = _RUN_RELAX.format(unwrap=unwrap, function=function)
    else:
        is_quantised = any(node.op.startswith("qnn.") for graph in graphs for node in graph.nodes)
        run = (_UNWRAP_RELAY[:-1] if is_wrapped else "") + _RUN_RELAY.format(
            unwrap=_FOR_THE_HOST if is_wrapped else "",
            lower="\n        module = relay.qnn.transform.CanonicalizeOps()(module)" if is_quantised else "",
            function="" if numbers.function == "main" else f"module.get_global_var({numbers.function!r})",
        )
    inputs = (python_of(draw) if draw else f"np.load({data})[{name!r}]" for name, draw in numbers.draws.items())
    return run + _DIFFERS.format(
        limit=numbers.limit or 0,
        inputs="".join(f"\n    {source}," for source in inputs),
        given="apply(mod, passes[:-1])" if len(case.passes) > 1 else "mod",
    ).lstrip("\n")
