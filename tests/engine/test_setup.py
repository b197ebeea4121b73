"""`doctor`, setting the Relay engine up, and the wheel."""

import json
import os
import signal
import subprocess
import sys
import time
import zipfile
from urllib.request import urlopen

import pytest
from chromium import serving
from support import CASES, ROOT, TRACES, cli
from uv import find_uv_bin


def test_doctor_names_each_engine_and_judges_the_users_own():
    result = cli("doctor", "--python", sys.executable)
    lines = {line[:14].strip(): line[15:] for line in result.stdout.splitlines()}
    assert result.returncode == 0
    assert lines["Relax"].startswith("TVM 0.27") and lines["yours, Relax"] == lines["Relax"]
    assert lines["Relay"].startswith("TVM 0.16") and "has no Relay" in lines["yours, Relay"]
    assert cli("doctor", "--python", "/bin/false").returncode == 1


@pytest.mark.slow
def test_an_interrupted_set_up_is_made_again(tmp_path):
    environment = {**os.environ, "PASSLENS_CACHE": str(tmp_path)}
    arguments = ["info", CASES / "inputs/relay_bare_fn.txt", "--json"]
    with subprocess.Popen(
        [sys.executable, ROOT / "app.py", *arguments], env=environment, start_new_session=True
    ) as first:
        while not list(tmp_path.glob("relay-*/bin/python")):
            assert first.poll() is None
            time.sleep(0.01)
        os.killpg(first.pid, signal.SIGKILL)
    assert not list(tmp_path.glob("relay-*/ready"))
    second = cli(*arguments, env=environment)
    assert "Setting up the Relay engine" in second.stderr
    assert json.loads(second.stdout)["engine"].startswith("TVM 0.16")


@pytest.mark.slow
def test_the_wheel_adds_one_name_and_runs_anywhere(tmp_path):
    subprocess.run([find_uv_bin(), "build", "--wheel", "-o", tmp_path, ROOT], check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name.split("/")[0] for name in wheel.namelist() if ".dist-info" not in name} == {"passlens"}
        wheel.extractall(tmp_path / "site")
    passlens = [sys.executable, "-m", "passlens"]
    result = subprocess.run([*passlens, "info", "near-miss", "--json"], cwd=tmp_path / "site", capture_output=True)
    assert json.loads(result.stdout)["module"]["composites"] == {"npu.conv_bias_relu": 1}
    subprocess.run([*passlens, "export", "near-miss-relax", "-o", "a.html"], cwd=tmp_path / "site", check=True)
    with serving("view", TRACES / "version-1.passlens", app=passlens[1:], cwd=tmp_path / "site") as (url, _):
        assert urlopen(url.replace("?", "assets/main.mjs?")).status == 200
        assert urlopen(url.replace("?", "api/main/ask?"), b'{"topic": "export"}').read(4) == b"\x89PNG"
    assert "passlens/main" in (tmp_path / "site/a.html").read_text()
