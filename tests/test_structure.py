"""The boundaries that the architecture rests on, and the wheel."""

import ast
import json
import subprocess
import sys
import zipfile
from urllib.request import urlopen

from browser import serving
from support import ROOT
from uv import find_uv_bin


def imports(path):
    nodes = list(ast.walk(ast.parse(path.read_text())))
    plain = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    return {
        name.split(".")[0]
        for name in plain + [node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    }


def test_only_the_probe_imports_tvm_and_passes_never_draws():
    for path in [ROOT / "app.py", *ROOT.glob("passes/**/*.py"), *ROOT.glob("viz/**/*.py")]:
        if "probe" in path.parts:
            assert imports(path) - sys.stdlib_module_names <= {"tvm", "tvm_ffi", "numpy", "onnx", "tflite"}, path
            ast.parse(path.read_text(), feature_version=(3, 8))
        else:
            assert not imports(path) & {"tvm", "tvm_ffi"}, path
        assert path.relative_to(ROOT).parts[0] != "passes" or not imports(path) & {"viz", "dash", "plotly"}, path


def test_the_wheel_adds_one_name_and_runs_anywhere(tmp_path):
    subprocess.run([find_uv_bin(), "build", "--wheel", "-o", tmp_path, ROOT], check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name.split("/")[0] for name in wheel.namelist() if ".dist-info" not in name} == {"passlens"}
        wheel.extractall(tmp_path / "site")
    passlens = [sys.executable, "-m", "passlens"]
    result = subprocess.run([*passlens, "info", "near-miss", "--json"], cwd=tmp_path / "site", capture_output=True)
    assert json.loads(result.stdout)["module"]["composites"] == {"npu.conv_bias_relu": 1}
    subprocess.run([*passlens, "export", "near-miss-relax", "-o", "a.html"], cwd=tmp_path / "site", check=True)
    with serving("view", ROOT / "tests/traces/version-1.passlens", app=passlens[1:], cwd=tmp_path / "site") as (url, _):
        assert urlopen(url.replace("?", "assets/main.mjs?")).status == 200
        assert urlopen(url.replace("?", "api/main/ask?"), b'{"topic": "export"}').read(4) == b"\x89PNG"
    assert "passlens/main" in (tmp_path / "site/a.html").read_text()
