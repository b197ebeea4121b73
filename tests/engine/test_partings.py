"""Where two runs part. tests/golden/diff/partings.txt has the words."""

import pytest
from support import RELAX, RELAY, TRACES, json_of, record, write

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.trace import trace_file
from passlens.passes.trace.kernel_text import read_kernel
from passlens.viz.page.states import initial_state

MODEL = f"""{RELAX}
@I.ir_module
class Model:
    @R.function
    def main(x: T4):
        with R.dataflow():
            y = R.add(R.exp(x), R.exp(x))
            R.output(y)
        return y
T, Sequential = relax.transform, tvm.transform.Sequential
def wrapped(*passes):
    return tvm.transform.module_pass(lambda mod, _: Sequential(passes)(mod), 0, "Wrapped")
fails = tvm.transform.module_pass(lambda mod, _: 1 / 0, 0, "LegalizeOps")
"""
CSE, LEGALIZE = "T.EliminateCommonSubexpr()", "T.LegalizeOps()"


def found(analysis):
    return [
        (parting.cause, parting.name, *(own and own.path for own in parting.at), bool(parting.meets_at))
        for parting in analysis.run_comparison.partings
    ]


@pytest.mark.parametrize(
    ("first", "second", "partings"),
    [
        (f"wrapped({CSE}, {LEGALIZE})", f"wrapped({LEGALIZE})", [("removed", "EliminateCommonSubexpr", "1.1.1", None)]),
        (f"wrapped({CSE}, {LEGALIZE})", f"{CSE}, T.Normalize(), {LEGALIZE}", []),
        (f"{CSE}, {LEGALIZE}", f"{CSE}, {CSE}, {LEGALIZE}", []),
        (f"{CSE}, {LEGALIZE}", f"{CSE}, fails", [("failed", "LegalizeOps", "2", "2")]),
        (CSE, LEGALIZE, [("replaced", "LegalizeOps", "1", "1")]),
    ],
)
def test_the_innermost_pass_is_found_and_the_page_opens_on_it(tmp_path, first, second, partings):
    sources = (write(tmp_path, f"run{at}.py", f"{MODEL}passes = [{own}]") for at, own in enumerate((first, second)))
    analysis = TraceAnalysis(record(*sources))
    assert found(analysis) == [(*parting, False) for parting in partings]
    assert initial_state(analysis) == {"view": "diff", "step": "1.1" if partings else "1"}


@pytest.mark.slow
def test_a_pass_that_one_level_skips(tmp_path):
    source = f"""{RELAY}
mod = tvm.IRModule.from_expr(relay.exp(x) + relay.exp(x))
passes = [relay.transform.InferType(), relay.transform.EliminateCommonSubexpr()]
"""
    paths = [tmp_path / f"{level}.passlens" for level in (2, 3)]
    for level, path in zip((2, 3), paths):
        path.write_bytes(trace_file.encode(record(write(tmp_path, "model.py", source), opt_level=level)))
    [parting] = json_of("diff", *paths)["partings"]
    assert (parting["cause"], parting["at"]["first"], parting["meets_at"]) == ("skipped", "2", None)
    assert [change["kind"] for change in parting["changes"] if not change["consequence"]] == ["sharing"]


def test_how_two_releases_spell_a_module_does_not_count():
    """tests/engine/scripts/two_releases.py, recorded with `run` on TVM 0.25 and on 0.27."""
    analysis = TraceAnalysis(record(*(TRACES / "releases" / f"tvm-{release}.passlens" for release in ("0.25", "0.27"))))
    assert found(analysis) == [] and len(analysis.run_comparison.rows) > 15
    assert analysis.diff("1").equal and "TVM 0.25" in analysis.trace.notes[0]


def test_a_kernel_keeps_all_but_its_spelling():
    older = "def f(a: T.handle):\n n = T.int64()\n A = T.match_buffer(a, (n,))\n with T.block('a'):\n  A[0] = {}"
    newer = "n = TypeVar('n')\ndef g(B: T.Buffer((n,), 'float32')):\n with T.sblock('b'):\n  B[0] = {}"
    digests = [read_kernel(text)[1] for text in (older.format("n"), newer.format("n"), newer.format("n + 1"))]
    assert digests[0] == digests[1] != digests[2]
