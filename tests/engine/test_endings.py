"""However a run ends, what happened before is kept and the cause is named."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
import urllib.request

import psutil
import pytest
from chromium import serving
from support import RELAY, ROOT, TRACES, cli, slow, write

from passlens.passes.trace import trace_file

MATCHING = 'relay.transform.MergeComposite([("npu.abs", is_op("abs")(is_constant()))])'
TRACE = TRACES / "version-2.passlens"


def pipeline(body):
    return f"""{RELAY}
import ctypes, os, signal, subprocess, time
@tvm.transform.module_pass(opt_level=0)
def Last(mod, context):
    {body}
mod = tvm.IRModule.from_expr(relay.abs(x))
passes = [tvm.transform.Sequential([relay.transform.InferType(), {MATCHING}, Last])]
if __name__ == "__main__":
    passes[0](mod)
"""


def is_running(pid):
    return psutil.pid_exists(pid) and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE


@pytest.mark.parametrize("ending", [signal.SIGTERM, slow(signal.SIGHUP)])
@pytest.mark.parametrize("command", [["run", "-o", "t.passlens", "s.py"], ["export", "s.py", "-o", "t.passlens"]])
@pytest.mark.fresh
def test_a_request_to_end_leaves_the_trace_and_nothing_else(tmp_path, command, ending):
    hang = 'os.symlink(str(subprocess.Popen(["sleep", "600"]).pid), "child"); time.sleep(600)'
    write(tmp_path, "s.py", pipeline(hang))
    (scratch := tmp_path / "scratch").mkdir()
    with subprocess.Popen(
        [sys.executable, ROOT / "app.py", *command],
        cwd=tmp_path,
        env={**os.environ, "TMPDIR": str(scratch)},
        preexec_fn=lambda: signal.signal(ending, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not (tmp_path / "child").is_symlink():
            time.sleep(0.05)
        process.send_signal(ending)
        assert process.wait(60) == 1
    steps = trace_file.load(tmp_path / "t.passlens").steps[1].children
    assert [step.status == "failed" for step in steps] == [False, False, True] and steps[1].explanation
    assert not is_running(int(os.readlink(tmp_path / "child"))) and list(scratch.iterdir()) == []


@pytest.mark.parametrize(
    ("body", "cause"),
    [("ctypes.string_at(0)", "SIGSEGV"), ("os._exit(0)", "status 0"), ("os.kill(os.getpid(), 9)", "SIGKILL")],
)
def test_an_engine_that_dies_is_named_with_its_step_and_earlier_reasons_are_kept(tmp_path, body, cause):
    result = cli("run", "-o", tmp_path / "t.passlens", write(tmp_path, "s.py", pipeline(body)))
    assert result.returncode == 1 and re.search(rf"step 1\.3: Last .*{cause}", result.stderr)
    assert (
        trace_file.load(tmp_path / "t.passlens").find("MergeComposite")[1].explanation[0].misses[0].cause == "constant"
    )


@pytest.mark.parametrize(("command", "status"), [("info", 0), ("diff", 1)])
@pytest.mark.parametrize("form", [[], ["--json"]])
def test_a_reader_that_goes_away_changes_no_status(command, status, form):
    reading, writing = os.pipe()
    os.close(reading)
    result = subprocess.run(
        [sys.executable, ROOT / "app.py", command, TRACE, *form], stdout=writing, stderr=subprocess.PIPE
    )
    assert (result.returncode, result.stderr) == (status, b"")


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_a_full_disk_under_standard_output_is_one_message(form):
    with open("/dev/full", "w") as full:
        result = subprocess.run(
            [sys.executable, ROOT / "app.py", "info", TRACE, *form], stdout=full, stderr=subprocess.PIPE
        )
    assert (result.returncode, result.stderr) == (
        2,
        b"passlens: cannot write to standard output: No space left on device.\n",
    )


def test_an_export_onto_a_link_writes_what_it_points_to(tmp_path):
    (tmp_path / "latest.svg").symlink_to("real.svg")
    assert cli("export", TRACE, "-o", tmp_path / "latest.svg").returncode == 0
    assert (tmp_path / "latest.svg").is_symlink() and (tmp_path / "real.svg").read_text().startswith("<svg")


def test_the_server_refuses_a_strangers_upload_unread_and_deep_json_politely():
    with serving("view", TRACE) as (url, _):
        port, token = re.search(r":(\d+)/\?(.*)", url).groups()
        with socket.create_connection(("127.0.0.1", port), timeout=60) as connection:
            head = f"POST /api/main/upload?token=no HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {1 << 30}\r\n\r\n"
            connection.sendall(head.encode())
            assert connection.recv(100).startswith(b"HTTP/1.1 403")
        deep = b'{"topic": "view", "nodes": ' + b"[" * 100_000 + b"]" * 100_000 + b"}"
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/api/main/ask?{token}", deep) as response:
            assert b"nested too deeply" in response.read()
