"""A crash or a hang in a trial costs that one answer."""

import json
import os
import resource
import signal
import subprocess
import sys
import time

import pytest
from support import CASES, RELAY, ROOT, cli, json_of, slow, write

SAFETY = CASES / "safety"


def fixes_of(source, *options, **environment):
    result = cli("explain", source, "--json", *options, env={**os.environ, **environment})
    return [entry["misses"][0]["fix"] for entry in json.loads(result.stdout)["patterns"]]


def test_a_fix_that_crashes_cancels_no_other():
    crashing, other = fixes_of(SAFETY / "crash_in_trial.py", CRASH="1")
    assert other["verified"]
    assert crashing["status"] == "failed" and "crashes (Aborted)" in crashing["text"]


@pytest.mark.slow
def test_a_fix_that_hangs_cancels_no_other(tmp_path):
    text = (SAFETY / "crash_in_trial.py").read_text().replace("os.abort()", "__import__('time').sleep(9999)")
    hanging, other = fixes_of(write(tmp_path, "hang.py", text), "--fix-seconds", "1", CRASH="1")
    assert other["verified"]
    assert hanging["status"] == "untried" and "took more than" in hanging["text"]


@pytest.mark.slow
def test_a_candidate_that_hangs_leaves_the_budget_to_the_others(tmp_path):
    result = cli("reduce", SAFETY / "hanging_candidate.py", "-o", tmp_path / "case.py", "--json", "--budget", "150")
    report = json.loads(result.stdout)
    assert (report["stopped"], report["confirmed"], report["operators"]["after"]) == (False, True, 2)


TWO_THREADS = {**os.environ, "TVM_NUM_THREADS": "2"}


def test_the_search_for_a_node_can_use_tvms_thread_pool_again():
    [failed] = json.loads(cli("info", SAFETY / "thread_pool.py", "--json", env=TWO_THREADS).stdout)["failed"]
    assert failed["node"]["op"] == "relax.tanh"


@pytest.mark.slow
def test_a_waiting_engine_can_use_tvms_thread_pool_again(tmp_path):
    text = (SAFETY / "thread_pool.py").read_text()
    source = write(tmp_path, "pool.py", f"{text}\ncalibrate(tvm.IRModule())  # while the source loads\n")
    result = cli("reduce", source, "-o", tmp_path / "case.py", "--json", "--timeout", "30", env=TWO_THREADS)
    report = json.loads(result.stdout)
    assert "unsupported" in report["message"] and report["operators"]["after"] == 1


COUNTED = f"""{RELAY}
import os, pathlib, time
mod = relay.tanh(relay.nn.relu(relay.exp(x)))
marker = pathlib.Path(__file__).with_name("calls")

def check(call):
    with marker.open("a") as file:
        file.write("x")
    if len(marker.read_text()) > 1:  # the real pass was the first
        FAULT
    return True

patterns = [("npu.exp", is_op("exp")(wildcard()), check)]
"""


@pytest.mark.parametrize("ending", [signal.SIGINT, slow(signal.SIGTERM)])
def test_an_interrupted_suggest_fails_and_blames_no_pattern(tmp_path, ending):
    source, calls = write(tmp_path, "slow.py", COUNTED.replace("FAULT", "time.sleep(999)")), tmp_path / "calls"
    with subprocess.Popen(
        [sys.executable, ROOT / "app.py", "suggest", source],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not (calls.exists() and len(calls.read_text()) > 1):
            time.sleep(0.05)
        process.send_signal(ending)
        printed, said = process.communicate(timeout=60)
    assert (process.returncode, printed) == (1, "") and "Traceback" not in said


@pytest.mark.slow
def test_a_reduced_miss_passes_once_it_is_mended_whatever_its_entry_is_called(tmp_path):
    case = tmp_path / "case.py"
    assert cli("reduce", SAFETY / "non_ascii_entry.py", "-o", case).returncode == 0
    runs = [subprocess.run([sys.executable, case], env={**os.environ, **more}) for more in ({}, {"MENDED": "1"})]
    assert [run.returncode for run in runs] == [1, 0]


@pytest.mark.slow
def test_every_request_is_answered_without_fork_as_on_windows(tmp_path):
    write(tmp_path, "sitecustomize.py", "import os\ndel os.fork")
    without_fork = {**os.environ, "PYTHONPATH": str(tmp_path)}
    for command in ("explain", "verify", "suggest"):
        result = cli(command, "near-miss", "--json", env=without_fork)
        assert json.loads(result.stdout) == json_of(command, "near-miss")


@pytest.mark.slow
def test_an_engine_without_room_leaves_no_broken_bytecode(tmp_path):
    cache = {**os.environ, "PASSLENS_CACHE": str(tmp_path)}
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))  # noqa: E731
    assert cli("info", "near-miss-relax", env=cache, preexec_fn=limit).returncode == 2
    assert not list(tmp_path.rglob("*.pyc"))


def test_only_the_runner_forks():
    sources = [*ROOT.glob("passes/**/*.py"), *ROOT.glob("viz/**/*.py")]
    assert [path.name for path in sources if "os.fork(" in path.read_text()] == ["children.py"]
