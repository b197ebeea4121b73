"""A check's values are read without running its code again, on the oldest Python that an engine may have too."""

import json
import os
import subprocess
import sys

import pytest
from support import ROOT, write

CHECK = """
import json, sys
sys.path.insert(0, sys.argv[1])
from passlens.passes.probe.patterns.check_trace import call_traced

ran = []

class Layer:
    sizes = [3, 5]

    @property
    def rank(self):
        ran.append("rank")
        return 2

    def __getitem__(self, index):
        ran.append("item")
        return self.sizes[index]

def get_shape(layer):
    ran.append("get_shape")
    return layer.sizes

def check(layer):
    return get_shape(layer)[1] + layer[0] + layer.rank == 0

answers = []
call_traced(check, Layer(), answers.append)
print(json.dumps([ran, answers[0].reason.values]))
"""


@pytest.mark.parametrize("version", ["3.8", f"3.{sys.version_info.minor}"])
def test_nothing_runs_twice_and_what_calls_returned_is_shown(version, tmp_path):
    search = [sys.executable, "-m", "uv", "python", "find", version]
    found = subprocess.run(search, capture_output=True, text=True, env={**os.environ, "PYENV_VERSION": version})
    if found.returncode:
        pytest.skip(f"Python {version} is not installed")
    command = [found.stdout.strip(), "-B", write(tmp_path, "check.py", CHECK), ROOT]
    ran, values = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    assert ran == ["get_shape", "item", "rank"]
    assert (values["get_shape(layer)"], values["layer.rank"]) == ("[3, 5]", "2")
