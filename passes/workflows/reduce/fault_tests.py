"""Generates `fault_is_there()`, the function in a reduced file that tests for the fault with TVM alone."""

from __future__ import annotations

import textwrap

from passlens.passes.graph.op_counts import own_graphs
from passlens.passes.trace import DialectName, FindingCode
from passlens.passes.workflows.reduce.faults import FaultKind
from passlens.passes.workflows.reduce.number_tests import can_be_tested, test_of_numbers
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


def needs_digest(case: FaultyCase) -> bool:
    if case.fault.kind is FaultKind.NUMBERS:
        return not can_be_tested(case)
    has_tvm_check = case.fault.subject in (FindingCode.ILL_FORMED, FindingCode.FREE_VARIABLE)
    return case.fault.kind is FaultKind.FINDING and not has_tvm_check


def test_of(case: FaultyCase, opt_level: int, timeout: float | None, data: str, digest: str = "") -> str:
    """The source of `fault_is_there`."""
    fault, recording = case.fault, case.recording
    match fault.kind:
        case _ if needs_digest(case):
            body = _SAME_RESULT.format(digest=digest)
        case FaultKind.FAILURE if recording.death is None and not recording.timed_out:
            body = _RAISES
        case FaultKind.FAILURE:
            body = _DIES.format(seconds=timeout + 20 if timeout and recording.timed_out else None)
        case FaultKind.NUMBERS:
            body = test_of_numbers(case, data)
        case FaultKind.MISS:
            graphs = own_graphs(recording.trace, fault.step.shown)
            count = len({group.origin for graph in graphs for group in graph.groups if group.title == fault.subject})
            body = _MISSES.format(dialect=recording.trace.dialect, name=fault.subject, count=count)
        case FaultKind.FINDING:
            body = _MALFORMED[recording.trace.dialect]
    return "def fault_is_there():" + textwrap.indent(_APPLY.format(level=opt_level) + body.lstrip("\n"), "    ")
