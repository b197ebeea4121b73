"""`import passlens` and `pytest --passlens`: from this clone, and from the wheel beside a user's own TVM."""

import functools
import json
import os
import shutil
import subprocess
import sys
import textwrap

import pytest
from installed import THEIRS, beside_tvm, run_in
from support import ROOT, json_of, slow, write

OPENING = "import json, os, threading\nimport passlens, tvm\nfrom small_models import *\n"


def run_from_clone(program, *arguments, cwd):
    module = {"python": [], "passlens": ["-m", "passlens"], "pytest": ["-m", "pytest", "-p", "passlens.pytest_plugin"]}
    environment = {**os.environ, "PYTHONPATH": str(ROOT / ".editable"), "BROWSER": "false"}
    command = [sys.executable, *module[program], *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=environment, cwd=cwd, timeout=600)


@pytest.fixture(params=["clone", *map(slow, THEIRS)])
def run(request, tmp_path_factory, tmp_path):
    """Runs python, passlens or pytest in the test's folder."""
    shutil.copy(ROOT / "tests/engine/scripts/small_models.py", tmp_path)
    if request.param == "clone":
        return functools.partial(run_from_clone, cwd=tmp_path)
    return functools.partial(run_in, beside_tvm(tmp_path_factory, request.param), cwd=tmp_path)


@pytest.fixture
def answer_of(run, tmp_path):
    """What a script leaves in `answer`."""

    def run_script(body):
        script = write(tmp_path, "script.py", f"{OPENING}{textwrap.dedent(body)}\nprint(json.dumps(answer))")
        result = run("python", script)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    return run_script


def test_explain_gives_what_the_command_does_and_takes_no_other_name(answer_of, run, tmp_path):
    for name in ("passes", "viz"):
        write(tmp_path, f"{name}.py", "IS_THEIRS = True")
    write(tmp_path, "source.py", "from small_models import *\nmod, patterns = model(), table()")
    report, text, fields, own = answer_of("""
        result = passlens.explain(model(), table())
        result.save("miss.png")
        import passes, viz
        fields = [result.patterns[0].matches, result.patterns[0]["misses"][0].cause, result.exit_status]
        answer = json.loads(result.to_json()), repr(result), fields, [passes.IS_THEIRS, viz.IS_THEIRS]
    """)
    command = ["explain", "source.py", "--dialect", report["dialect"]]
    assert {
        **json.loads(run("passlens", *command, "--json").stdout),
        "source": "mod",
    } == report
    assert "npu.exp  1 match" in text and fields == [1, "op", 0] and own == [True, True]
    assert (tmp_path / "miss.png").read_bytes().startswith(b"\x89PNG")


def test_trace_diff_verify_and_show(answer_of):
    steps, matches, diffs, first, shown = answer_of("""
        pipeline = ["DeadCodeElimination", as_pass("Wrong", lambda mod: model("tanh"))]
        traced = passlens.trace(model(), pipeline)
        diffs = [passlens.diff(model(), model()), passlens.diff(model(), model("tanh")), passlens.diff(traced, step=2)]
        answer = (
            [(step.name, step.status) for step in traced.steps],
            passlens.explain(passlens.trace(model(), lambda: [take(table())])).patterns[0].matches,
            [diff.equal for diff in diffs],
            passlens.verify(model(), pipeline).first.step,
            passlens.show(model()).module.functions,
        )
    """)
    assert steps == [["DeadCodeElimination", "unchanged"], ["Wrong", "changed"]]
    assert (matches, diffs, first, shown) == (1, [True, False, False], 2, ["main"])


def test_coverage_and_suggest_on_objects(answer_of, tmp_path):
    write(
        tmp_path, "old.py", "from small_models import *\npatterns = [('npu.old', is_op(PREFIX + 'tanh')(wildcard()))]"
    )
    counts, statuses, changes, suggested, uncounted, texts = answer_of("""
        covered = passlens.coverage(model(), table())
        by_table = passlens.coverage(model(), table(), base_patterns="old.py", at_least=75)
        by_model = passlens.coverage(model(), table(), base=model("tanh"), at_least=50)
        suggested = passlens.suggest(model(), table())
        answer = (
            [covered.operators.offloaded, covered.operators.total, sorted(row.op for row in covered.host), PREFIX],
            [covered.exit_status, by_table.exit_status, by_model.exit_status],
            [[(entry.name, entry.before, entry.after) for entry in result.entries] for result in (covered, by_table)],
            [suggested.target, [(entry.name, entry.matches) for entry in suggested.suggestions]],
            [entry.matches for entry in passlens.suggest(covered).suggestions],
            [repr(covered), repr(suggested), by_model.before.operators.offloaded],
        )
    """)
    prefix = counts.pop()
    assert counts == [2, 4, [f"{prefix}exp", f"{prefix}multiply"]] and statuses == [0, 1, 0]
    assert changes == [[], [["npu.exp", None, 1], ["npu.old", 0, None]]]
    assert suggested == ["npu", [["multiply_exp", 1]]] and uncounted == [None]
    assert "Offloaded: 2 of 4 operators" in texts[0] and '"npu.multiply_exp"' in texts[1] and texts[2] == 2


@pytest.mark.slow
def test_reduce_takes_a_module_and_refuses_code_that_it_cannot_write_out(answer_of, run, tmp_path):
    write(tmp_path, "mine.py", "from small_models import *\npatterns = table(lambda _: False)")
    fields, text, refusals = answer_of("""
        def refusal(*arguments):
            try:
                passlens.reduce(*arguments, output="refused.py")
            except passlens.BadInput as error:
                return str(error)
        result = passlens.reduce(model(), patterns="mine.py", output="case.py", keep="miss")
        answer = (
            [result.kept, result.operators.before, result.operators.after, result.confirmed, result.exit_status],
            repr(result),
            [refusal(model(), [as_pass("Mine", lambda mod: 1 / 0)]), refusal(model(), None, table()),
             refusal(passlens.trace(model()))],
        )
    """)
    assert fields == ["miss", 4, 2, True, 0] and text.startswith("Wrote case.py: 2 operators")
    shown = run("python", "case.py")
    assert shown.returncode == 1 and "Traceback" not in shown.stderr
    assert ["is an object" in refusals[0], "is an object" in refusals[1], "a result" in refusals[2]] == [True] * 3
    assert not (tmp_path / "refused.py").exists()


@pytest.mark.slow
def test_the_callers_context_holds_unless_a_level_is_given(answer_of):
    statuses = answer_of("""
        mod, wrong = model(), model("tanh")
        high = tvm.transform.module_pass(lambda *_: wrong, opt_level=3, name="High")
        def status(**settings):
            return passlens.trace(mod, [high], **settings).steps[0].status
        answer = [status()]
        with tvm.transform.PassContext(opt_level=2):
            answer += [status(), status(opt_level=3)]
        with tvm.transform.PassContext(opt_level=3, disabled_pass=["High"]):
            answer.append(status())
    """)
    assert statuses == ["changed", "skipped", "changed", "skipped"]


def test_a_crash_and_bad_arguments_leave_the_caller_alive(answer_of):
    crash, unseen, refusals = answer_of("""
        def refusal(call):
            try:
                call()
            except passlens.BadInput as error:
                return str(error)
        with passlens.record() as idle:
            pass
        calls = [lambda: passlens.trace(3), lambda: passlens.explain(model(), [1]), lambda: idle.trace]
        calls += [lambda given=given: passlens.explain(model(), given, [take(table())]) for given in (None, table())]
        answer = (
            passlens.trace(model(), [as_pass("Crash", lambda mod: os.abort())]).failed[0].error,
            passlens.trace(model(), [take(table())]).notes,
            [*map(refusal, calls)],
        )
    """)
    assert "Crash crashed the engine" in crash and "its table is not known" in unseen[0]
    assert ["no Relay or Relax" in refusals[0], "entry 0" in refusals[1], "no pass ran" in refusals[2]] == [True] * 3
    assert all("its table is not known" in refusal for refusal in refusals[3:]) and len(refusals) == 5


def test_record_hears_every_thread_and_leaves_tvm_as_it_was(answer_of, tmp_path):
    names, misses, is_restored = answer_of("""
        def state():
            instruments = tvm.transform.PassContext.current().instruments
            return tvm.transform.Pass.__call__, transform._ffi_api.FuseOps, len(instruments)
        mod, before, both_inside = model(), state(), threading.Barrier(2, timeout=60)
        def meet(name):
            waiting = as_pass("Wait", lambda mod: (both_inside.wait(), mod)[1])
            tvm.transform.Sequential([waiting, take(table())], name=name)(mod)
        try:
            with passlens.record() as recording:
                other = threading.Thread(target=meet, args=["Other"])
                other.start()
                meet("Own")
                other.join()
                as_pass("Raise", lambda mod: 1 / 0)(mod)
        except (ZeroDivisionError, RuntimeError):
            recording.trace.save("block.passlens")
        as_pass("Afterwards", lambda mod: mod)(mod)
        answer = (
            [(step.name, step.status, len(step.children)) for step in recording.trace.steps],
            [len(passlens.explain(recording.trace, step=step).patterns[0].misses) for step in ("1.2", "2.2")],
            state() == before,
        )
    """)
    assert names == [["Own", "changed", 2], ["Other", "changed", 2], ["Raise", "failed", 0]]
    assert misses == [1, 1] and is_restored
    assert len(json_of("info", tmp_path / "block.passlens")["steps"]) == 3


@pytest.mark.slow
def test_one_pattern_pass_on_two_threads_at_once_is_not_explained(answer_of):
    notes = answer_of("""
        mod, both_inside = model(), threading.Barrier(2, timeout=60)
        with passlens.record() as recording:
            shared = take(table(lambda _: both_inside.wait() >= 0))
            threads = [threading.Thread(target=shared, args=[mod]) for _ in range(2)]
            [thread.start() for thread in threads]
            [thread.join() for thread in threads]
        answer = recording.trace.notes
    """)
    assert len(notes) == 1 and "on two threads at once" in notes[0]


def test_pytest_keeps_the_traces_of_failing_tests_and_reports_the_diff(run, tmp_path):
    tests = """
import pytest, tvm
from small_models import *

@pytest.mark.parametrize("last", ["exp", "tanh"])
def test_it(last):
    tvm.ir.assert_structural_equal(as_pass("Mine", lambda mod: model(last))(model()), model())

def test_without_tvm():
    assert False

def test_caught():
    with pytest.raises(ValueError):
        tvm.ir.assert_structural_equal(model("abs"), model())
    assert not equal(model("abs"), model())
    assert False
"""
    tests += """
equal = getattr(tvm.ir, "structural_equal", None) or __import__("tvm_ffi").structural_equal

def test_plain():
    assert equal(model("sqrt"), model())
"""
    write(tmp_path, "test_mine.py", tests)
    result = run("pytest", "--passlens", "traces")
    assert "4 failed, 1 passed" in result.stdout, result.stdout + result.stderr
    _, trace, _ = sorted((tmp_path / "traces").iterdir())
    caught, plain = (section.partition("passlens view")[0] for section in result.stdout.split("- passlens -")[2:])
    assert "abs" not in caught and "sqrt became" in plain
    section = result.stdout.partition("- passlens -")[2]
    assert "test_it-tanh" in trace.name and "tanh" in section.partition(f"passlens view {trace}")[0]
    assert [step["name"] for step in json_of("info", trace)["steps"]].count("Mine") == 1
    assert "- passlens -" not in run("pytest").stdout


@pytest.mark.slow
def test_blocks_that_overlap_each_hear_their_own_passes_and_leave_tvm_as_it_was(answer_of):
    steps, conditions, is_restored = answer_of("""
        def state():
            context = tvm.transform.PassContext
            return tvm.transform.Pass.__call__, context.__init__, transform._ffi_api.FuseOps, str(context.current())
        def run(name):
            as_pass(name, lambda mod: mod)(mod)
        def refuses(_):
            depth = 3
            return depth < 2
        mod, before, blocks = model(), state(), [passlens.record(), passlens.record()]
        blocks[0].__enter__()
        run("First")
        blocks[1].__enter__()
        tvm.transform.Sequential([take(table(refuses))], name="Both")(mod)
        blocks[0].__exit__(None, None, None)
        run("Second")
        blocks[1].__exit__(None, None, None)
        answer = (
            [[step.name for step in block.trace.steps] for block in blocks],
            [[miss.check.condition for miss in passlens.explain(block.trace).patterns[0].misses if miss.check]
             for block in blocks],
            state() == before,
        )
    """)
    assert steps == [["First", "Both"], ["Both", "Second"]]
    assert conditions == [["depth < 2"]] * 2 and is_restored


def test_arguments_of_the_wrong_type_are_bad_input(answer_of):
    wrong = answer_of("""
        mod, nan = model(), float("nan")
        settings = [
            {"opt_level": "3"}, {"opt_level": -1}, {"opt_level": 2.5}, {"timeout": "5"}, {"timeout": nan},
            {"fix_seconds": None}, {"fix_seconds": -1}, {"dialect": 3}, {"shapes": "x=1"}, {"shapes": {"x": "1x2"}},
        ]
        calls = [lambda given=given: passlens.trace(mod, **given) for given in settings]
        calls += [lambda given=given: passlens.explain(mod, table(), **given)
                  for given in ({"op": 3}, {"function": 3}, {"step": 1.5}, {"boundaries": "yes"})]
        calls += [lambda given=given: passlens.verify(mod, "FoldConstant", **given)
                  for given in ({"seed": "1"}, {"seed": -1}, {"rtol": "1e-3"}, {"atol": -1}, {"data": {"x": 1}})]
        traced = passlens.trace(mod)
        calls += [
            lambda: passlens.trace(mod, 3), lambda: passlens.trace(mod, {"FoldConstant": 1}),
            lambda: passlens.explain(mod, 3), lambda: passlens.trace(b"model.py"), lambda: passlens.diff(mod, 3),
            lambda: passlens.diff(traced, traced), lambda: traced.save(3), lambda: passlens.record(timeout="5"),
            lambda: passlens.trace(str(mod) * 3), lambda: passlens.coverage(mod, table(), at_least=101),
            lambda: passlens.coverage(mod, base_patterns=table()), lambda: passlens.coverage(traced, base=traced),
            lambda: passlens.suggest(mod, table(), nodes=[3]), lambda: passlens.suggest(mod, table(), target=3),
            lambda: passlens.reduce(mod, output=3), lambda: passlens.reduce(mod, output="a.py", keep="all"),
            lambda: passlens.reduce(mod, output="a.py", budget=-1),
        ]
        answer = []
        for number, call in enumerate(calls):
            try:
                call()
                answer.append([number, "accepted"])
            except passlens.BadInput as error:
                answer += [[number, str(error)]] if "Please report" in str(error) else []
            except Exception as error:
                answer.append([number, repr(error)])
    """)
    assert wrong == []


@pytest.mark.slow
def test_a_result_is_not_saved_over_its_source(answer_of, tmp_path):
    shutil.copy(ROOT / "tests/traces/version-2.passlens", tmp_path / "a.passlens")
    assert "is an input" in answer_of("""
        try:
            answer = str(passlens.trace("a.passlens").save("a.passlens"))
        except passlens.BadInput as error:
            answer = str(error)
    """)


UNCHANGED_TESTS = """
import os, pytest, tvm
from small_models import *
Context = tvm.transform.PassContext

@tvm.ir.instrument.pass_instrument
class Log:
    def __init__(self):
        self.events = []
    def enter_pass_ctx(self):
        self.events.append("enter")
    def exit_pass_ctx(self):
        self.events.append("exit")
    def run_before_pass(self, mod, info):
        self.events.append(str(info.name))

MOD, EARLY = model(), Log()
MADE_EARLY = Context(instruments=[EARLY])

def run():
    as_pass("Mine", lambda mod: mod)(MOD)

def test_no_instrument():
    assert len(Context.current().instruments) == 0 and not Context().instruments

def test_only_its_own():
    log = Log()
    with Context(instruments=[log]) as context:
        run()
        assert len(context.instruments) == 1 and Context.current().instruments[0].same_as(log)
    assert log.events == ["enter", "Mine", "exit"]

def test_a_context_made_before_the_test():
    with MADE_EARLY:
        run()
        run()
    assert EARLY.events == ["enter", "Mine", "Mine", "exit"]

@pytest.fixture(scope="module")
def held():
    log = Log()
    with Context(instruments=[log]):
        yield log

@pytest.mark.parametrize("count", [1, 2])
def test_a_context_that_stays_open(held, count):
    run()
    assert held.events == ["enter"] + ["Mine"] * count

def test_the_configuration(pytestconfig):
    assert str(pytestconfig.rootpath) == os.getcwd() and pytestconfig.getini("xfail_strict") is True
    assert pytestconfig.getoption("mine") == "given"
"""


@pytest.mark.slow
def test_the_plugin_changes_no_test(run, tmp_path, tmp_path_factory):
    write(tmp_path, "test_mine.py", UNCHANGED_TESTS)
    write(tmp_path, "pytest.ini", "[pytest]\nxfail_strict = true\naddopts = --mine=given\n")
    write(tmp_path, "conftest.py", "def pytest_addoption(parser):\n    parser.addoption('--mine')\n")
    elsewhere = tmp_path_factory.mktemp("traces")
    for option in ([], ["--passlens", "new"], ["--passlens", elsewhere], ["--passlens", elsewhere, "test_mine.py"]):
        result = run("pytest", *option)
        assert result.returncode == 0 and result.stdout.count("6 passed") == 1, result.stdout + result.stderr
    assert "takes a folder" in run("pytest", "--passlens", "test_mine.py").stderr
