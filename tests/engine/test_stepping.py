"""Passes run one at a time, and whatever one of them does, the steps before it stay usable."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from support import CASES, RELAX, RELAY, ROOT, cli, json_of, record, write

from passlens.passes.engine.listener import Listener
from passlens.passes.graph.diff.modules import diff_snapshots
from passlens.passes.graph.op_counts import operator_counts
from passlens.passes.inputs.options import Options
from passlens.passes.inputs.sources import open_source
from passlens.passes.protocol.kinds import Phase
from passlens.passes.workflows.runner import Runner


def pipeline(folder, body):
    return write(
        folder,
        "pipeline.py",
        f"""{RELAY}
import ctypes, os, pathlib, time
mod = tvm.IRModule.from_expr(relay.exp(x) + relay.exp(x))

@tvm.transform.module_pass(opt_level=0, name="Mine")
def mine(module, context):
    {body}
    return module

passes = [relay.transform.EliminateCommonSubexpr(), mine, relay.transform.FuseOps()]
""",
    )


def statuses(trace):
    return [step.status for step in trace.steps[1:]]


@pytest.mark.parametrize(
    ("body", "options", "said"),
    [
        ("raise RuntimeError('no luck')", {}, "no luck"),
        ("ctypes.string_at(0)", {}, "SIGSEGV"),
        ("time.sleep(600)", {"timeout": 3}, "--timeout 3"),
        ("relay.transform.InferType()(tvm.IRModule.from_expr(x + relay.var('y', shape=(7,))))", {}, "broadcast"),
    ],
)
def test_a_failing_pass_is_a_failed_step(tmp_path, body, options, said):
    trace = record(pipeline(tmp_path, body), **options)
    assert statuses(trace) == ["changed", "failed"]
    assert said.lower() in trace.steps[2].error.lower()
    assert "Traceback" not in trace.steps[2].error
    assert operator_counts(trace, trace.steps[2].shown) == {"exp": 1, "add": 1}


def is_running(pid):
    state = Path(f"/proc/{pid}/stat")
    return state.exists() and state.read_text().split()[2] != "Z"


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.fresh
def test_stopping_passlens_stops_the_engine(tmp_path, stop):
    marker = tmp_path / "pid"
    source = pipeline(tmp_path, f"pathlib.Path({str(marker)!r}).write_text(str(os.getpid())); time.sleep(600)")
    process = subprocess.Popen([sys.executable, ROOT / "app.py", "info", source, "--json"], stdout=subprocess.PIPE)
    while not (marker.exists() and marker.read_text()):
        assert process.poll() is None
        time.sleep(0.05)
    process.send_signal(stop)
    output = process.communicate()[0]
    for _ in range(200):
        time.sleep(0.05 * is_running(marker.read_text()))
    assert not is_running(marker.read_text())
    if stop == signal.SIGINT:
        assert (process.returncode, [step["status"] for step in json.loads(output)["steps"]]) == (
            1,
            ["changed", "failed"],
        )


def test_a_pass_that_edits_its_input_has_a_true_before(tmp_path):
    trace = record(pipeline(tmp_path, "module['main'] = relay.Function([x], relay.tanh(x))"))
    assert operator_counts(trace, trace.steps[2].before) == {"exp": 1, "add": 1}
    assert operator_counts(trace, trace.steps[2].after) == {"tanh": 1}
    assert statuses(trace) == ["changed"] * 3


def test_opt_level_skips_are_said_also_inside_a_sequential(tmp_path):
    passes = ["InferType", "EliminateCommonSubexpr", "FoldScaleAxis"]
    trace = record(pipeline(tmp_path, "pass"), passes=passes, opt_level=2)
    assert statuses(trace) == ["changed", "skipped", "skipped"]
    assert "needs opt_level 3" in trace.steps[2].note
    assert [child.status for child in trace.steps[3].children] == ["skipped", "skipped", "unchanged"]


@pytest.mark.fresh
def test_prints_and_a_local_passes_module_do_no_harm_and_nothing_is_left(tmp_path):
    write(tmp_path, "passes.py", "NAME = 'tanh'")
    write(tmp_path, "model.py", f"{RELAY}\nimport passes\nprint('noise')\nmod = getattr(relay, passes.NAME)(x)")
    result = cli("info", "model.py", "--json", "--passes", "InferType", cwd=tmp_path)
    assert json.loads(result.stdout)["module"]["operators"] == {"tanh": 1}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.py", "passes.py"]


EVERY_PASS = f"""{RELAY}
import inspect, sys
for name, make in sorted(vars(relay.transform).items()):
    if not name[0].isupper() or not inspect.isfunction(make):
        continue
    if all(parameter.default is not parameter.empty for parameter in inspect.signature(make).parameters.values()):
        with tvm.transform.PassContext(opt_level=4):
            try:
                tvm.transform.Sequential([make()], name="Each" + name)(relay.parse(open(sys.argv[1]).read()))
            except (tvm.TVMError, ValueError, AttributeError):
                pass
"""


def test_every_relay_pass_without_arguments_gives_a_change_list_that_agrees_with_tvm(tmp_path):
    command = [write(tmp_path, "every.py", EVERY_PASS), CASES / "inputs/relay_astext_with_metadata.txt"]
    trace = Runner(Options()).record_script(list(map(str, command))).trace
    steps = [step for step in trace.steps if step.name.startswith("Each") and step.after and step.equal is not None]
    assert len(steps) > 35 and sum(not step.equal for step in steps) > 4
    assert_our_reading_agrees_with_tvm(trace, steps)


def test_relax_lowering_gives_change_lists_that_agree_with_tvm():
    names = "ToNonDataflow ConvertToDataflow CanonicalizeBindings LegalizeOps AnnotateTIROpPattern FuseOps FuseTIR"
    names += " ToNonDataflow RemovePurityChecking CallTIRRewrite StaticPlanBlockMemory"
    trace = record(CASES / "inputs/relax_script_with_metadata.py", passes=names.split())
    assert [(step.error, step.all_findings()) for step in trace.steps[1:]] == [("", [])] * len(names.split())
    assert_our_reading_agrees_with_tvm(trace, trace.steps[1:])


def assert_our_reading_agrees_with_tvm(trace, steps):
    """The diff is made without TVM's verdict, which it would otherwise repeat."""
    for step in steps:
        diff = diff_snapshots(trace, step.before, step.after)
        assert diff.equal == step.equal, step.name
        assert not [change.message for change in diff.changes if "cannot see" in change.message], step.name


def test_the_users_own_interpreter_may_hold_an_older_relax():
    from passlens.passes.engine.own_engines import OWN_ENGINES

    python = str(OWN_ENGINES["relay"].python)
    record(CASES / "inputs/relay_bare_fn.txt")  # sets the engine up
    trace = record(CASES / "explain/relax/matmul_astype_relu.py", python=python, explain=True)
    assert (trace.dialect, trace.engine) == ("relax", "TVM 0.16.dev0")
    assert trace.steps[1].explanation[0].misses[0].at == "relax.astype"


@pytest.mark.slow
def test_a_chain_20000_deep(tmp_path):
    source = write(tmp_path, "deep.py", f"{RELAY}\nmod = x\nfor _ in range(20_000):\n    mod = relay.exp(mod)")
    result = cli("export", source, "--passes", "InferType", "--view", "diff", "-o", tmp_path / "deep.png")
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "deep.png").stat().st_size < 10 << 20


@pytest.mark.fresh
def test_an_interrupt_is_not_lost_when_the_source_is_refused_meanwhile(tmp_path):
    """`reduce` goes on after a candidate that is refused."""
    pipe = tmp_path / "pid"
    os.mkfifo(pipe)  # which holds the source up until it is read
    tells_pid = f"import os, pathlib; pathlib.Path({str(pipe)!r}).write_text(str(os.getpid()))"
    source = write(tmp_path, "bad.py", f"{RELAY}{tells_pid}; 1 / 0")

    def stop_once_refused(activity):
        if activity.phase is Phase.LOADING:
            engine = psutil.Process(int(pipe.read_text()))
            while engine.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.02)
            runner.stop()

    runner = Runner(Options(), listener=Listener(progress=stop_once_refused))
    with pytest.raises(KeyboardInterrupt):
        runner.record([open_source(str(source))])


def test_a_crash_is_not_reported_with_half_a_line_of_a_long_stack(tmp_path):
    frame = "  File " + "frame/" * 30 + "\n"
    trace = record(pipeline(tmp_path, f"os.write(2, {frame!r}.encode() * 99); os._exit(9)"))
    assert trace.steps[-1].error.endswith("ended the engine with status 9.")


def test_no_node_is_blamed_for_an_error_that_an_empty_module_gives_too(tmp_path):
    source = f"""{RELAX}
@I.ir_module
class mod:
    @R.function
    def forward(x: T4):
        with R.dataflow():
            y = R.tanh(R.exp(x))
            R.output(y)
        return y

patterns = [("npu.tanh", is_op("relax.tanh")(wildcard()))]
passes = [relax.transform.FuseOpsByPattern(patterns), relax.transform.MergeCompositeFunctions()]
"""
    [failed] = json_of("info", write(tmp_path, "case.py", source))["failed"]
    assert '"main"' in failed["error"] and (failed["function"], failed["node"]) == (None, None)
