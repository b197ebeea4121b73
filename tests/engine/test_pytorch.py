"""A program from `torch.export` as a source."""

import subprocess
import sys

import pytest
from filelock import FileLock
from installed import uv
from support import ROOT, cli, json_of, write

from passlens.passes.engine.own_engines import cache_folder
from passlens.passes.inputs.sources import open_source

pytestmark = pytest.mark.slow
TABLE = """
from tvm.relax.dpl import is_op, wildcard
linear = is_op("relax.add")(wildcard(), is_op("relax.matmul")(wildcard(), wildcard()))
patterns = [("npu.linear_relu", is_op("relax.nn.relu")(linear))]
"""


@pytest.fixture(scope="module")
def python():
    """With pip, which takes a CPU build of torch wherever its configuration names one."""
    folder = cache_folder() / "test-torch"
    with FileLock(f"{folder}.lock"):
        uv("venv", "--allow-existing", "--seed", "--no-project", "--python", sys.executable, folder)
        pins = ["torch==2.13.0", "-r", ROOT / "passes/engine/relax-engine.in"]
        subprocess.run([folder / "bin/python", "-m", "pip", "install", "--quiet", "--no-compile", *pins], check=True)
    return folder / "bin/python"


@pytest.fixture(scope="module")
def program(python, tmp_path_factory):
    path = tmp_path_factory.mktemp("torch") / "model.pt2"
    subprocess.run([python, ROOT / "tests/engine/scripts/export_transformer.py", path], check=True)
    return path


def test_a_miss_is_explained_with_the_paths_of_its_modules(python, program, tmp_path):
    report = json_of("explain", program, "--patterns", write(tmp_path, "table.py", TABLE), "--python", python)
    [entry] = report["patterns"]
    assert entry["matches"] == 1
    [message] = [miss["message"] for miss in entry["misses"] if "found relax.tanh" in miss["message"]]
    assert "1.mlp.0" in message


def test_without_torch_the_message_says_how_to_get_it(program):
    assert "install torch" in cli("info", program).stderr


def test_what_is_no_whole_exported_program_is_named(program, tmp_path):
    (tmp_path / "cut.pt2").write_bytes(program.read_bytes()[:5000])
    assert "cut short" in cli("info", tmp_path / "cut.pt2").stderr
    assert "torch.export.save" in cli("info", f"{program}.weights").stderr
    assert open_source(str(program)).is_code


UNSUPPORTED = """
import sys, torch

class Odd(torch.nn.Module):
    def forward(self, x):
        return torch.special.bessel_j0(torch.digamma(x))

model = torch.nn.Sequential(torch.nn.Linear(4, 3), Odd())
torch.export.save(torch.export.export(model, (torch.ones(2, 4),)), sys.argv[1])
"""


def test_all_operators_that_the_importer_lacks_are_listed(python, tmp_path):
    subprocess.run([python, write(tmp_path, "odd.py", UNSUPPORTED), tmp_path / "odd.pt2"], check=True)
    [failed] = json_of("info", tmp_path / "odd.pt2", "--python", python)["failed"]
    assert set(failed["unsupported"]) == {"digamma.default", "special_bessel_j0.default"}
    assert (failed["node"]["layer"], failed["operands"]) == ("1", ["2x3 float32"])
