"""A locale, a disk or a platform that is not the usual one is named as the cause, or makes no difference."""

import json
import os
import resource
import subprocess
import sys
import time

import pytest
from chromium import APP
from support import CASES, TRACES, cli, slow, write

ASCII = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
NON_ASCII = CASES / "safety" / "non_ascii_entry.py"
OTHER_COMMANDS = ["coverage", "suggest", "info --all", "diff --step 1", "export -o a.md", "reduce -o a.py"]


@pytest.mark.parametrize("command", ["explain", *map(slow, OTHER_COMMANDS)])
def test_an_ascii_locale(tmp_path, command):
    name, *options = command.split()
    result = cli(name, NON_ASCII, *options, env=ASCII, cwd=tmp_path)
    assert result.returncode == 0 and "Traceback" not in result.stderr, result.stderr


@pytest.mark.parametrize(
    "text",
    [
        '{"root": 1, "nodes": 5}',
        '{"root_index": 0, "nodes": [], "size": ' + "9" * 5000 + "}",
        '{"root_index": 0, "nodes": [{"type": "None"}], "name": "\\ud800"}',
        '{"root": 0, "nodes": [{"type_key": ""}], "attrs": {}}',
        '{"cells": 3}',
        '{"cells": [{"outputs": [{"name": "stdout", "text": "def @main(%\\ud800: float32) { 1 }"}]}]}',
        '{"cells": [{"outputs": [{"name": "stdout", "text": "@R.function\\ndef f(\\u0000):\\n    return 1"}]}]}',
    ],
    ids=range(7),
)
def test_malformed_json_gets_one_message(tmp_path, text):
    result = cli("info", write(tmp_path, "a.json", text))
    assert result.returncode in (0, 2) and "Traceback" not in result.stderr and "report it" not in result.stderr


@pytest.mark.parametrize(
    "command",
    ["coverage --at-least nan", "info --timeout nan", "info --fix-seconds nan", "reduce -o a.py --budget nan"],
)
def test_nan_is_no_number(tmp_path, command):
    name, *options = command.split()
    result = cli(name, "near-miss-relax", *options, cwd=tmp_path)
    assert result.returncode == 2 and options[-2] in result.stderr


@pytest.mark.parametrize("room", [slow(100), 3000, slow(8000)])
@pytest.mark.parametrize("source", ["near-miss-relax", slow(CASES / "inputs" / "relax_script.py")])
def test_no_room_for_temporary_files_is_named(room, source):
    """A limit on a file's size stands in for a full disk: a write fails at the same places."""
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))  # noqa: E731
    result = cli("info", source, "--passes", "LegalizeOps", preexec_fn=limit)
    assert (result.returncode, result.stdout) == (2, "")
    assert "cannot write" in result.stderr and "File too large" in result.stderr and "Traceback" not in result.stderr


def test_a_cache_folder_that_cannot_be_written_is_named_or_not_needed():
    environment = {**os.environ, "PASSLENS_CACHE": "/sys"}  # not even root can make a file there
    result = cli("info", "near-miss", env=environment)
    assert result.returncode == 2 and "cannot write" in result.stderr and "PASSLENS_CACHE" in result.stderr
    assert cli("info", CASES / "inputs" / "convnet.onnx", "--dialect", "relax", env=environment).returncode == 0


def test_an_intel_mac_is_told_that_it_has_no_engine(tmp_path):
    script = f"""
import platform, runpy, sys
platform.system, platform.machine = lambda: "Darwin", lambda: "x86_64"
sys.path.insert(0, {str(APP.parent)!r})
from passlens.passes.engine import interpreters
interpreters.is_installed_here = lambda dialect: False
runpy.run_path({str(APP)!r}, run_name="__main__")
"""
    environment = {**os.environ, "PASSLENS_CACHE": str(tmp_path / "cache"), "UV_OFFLINE": "1"}
    command = [sys.executable, write(tmp_path, "mac.py", script), "info", "near-miss-relax"]
    result = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert result.returncode == 2 and "Apple silicon" in result.stderr and "--python" in result.stderr


def what_the_browser_gets(tmp_path, **environment):
    """The argument with which a program that stands for the browser is started, and the file's text at that time."""
    noted = tmp_path / "noted.json"
    note = f"""#!{sys.executable}
import json, pathlib, sys
path = sys.argv[-1].removeprefix("file://").removeprefix("WSL:")
pathlib.Path({str(noted)!r}).write_text(json.dumps([sys.argv[-1], open(path).read()]))
"""
    for name, text in {"browser": note, "explorer.exe": note, "wslpath": '#!/bin/sh\necho "WSL:$2"\n'}.items():
        write(tmp_path, name, text).chmod(0o755)
    environment |= {"PATH": f"{tmp_path}:{os.environ['PATH']}", "HOME": str(tmp_path)}
    command = [sys.executable, APP, "view", TRACES / "version-2.passlens"]
    inherited = {name: value for name, value in os.environ.items() if name != "BROWSER"}
    with subprocess.Popen(command, env={**inherited, **environment}, stdout=subprocess.PIPE, text=True) as process:
        url = process.stdout.readline().split()[-1]
        deadline = time.monotonic() + 30
        while not (noted.exists() and noted.read_text()) and time.monotonic() < deadline:
            time.sleep(0.05)
        process.terminate()
    argument, text = json.loads(noted.read_text())
    assert url in text and url.rpartition("=")[2] not in argument
    return argument


def test_a_browser_in_a_snap_gets_a_file_that_it_may_read(tmp_path):
    (tmp_path / "snap").mkdir()
    argument = what_the_browser_gets(tmp_path, BROWSER="browser")
    assert argument.startswith(f"{tmp_path.as_uri()}/passlens") and not list(tmp_path.glob("passlens*"))


def test_under_wsl_windows_is_given_its_own_name_for_the_file(tmp_path):
    assert what_the_browser_gets(tmp_path, WSL_DISTRO_NAME="Debian").startswith("WSL:/")
