"""The wheel, installed beside a TVM of the user's and beside none; an sdist; and an editable install."""

import json
import sys
import zipfile

import pytest
from installed import THEIRS, beside_tvm, packages_in, run_in, uv, wheel
from support import CASES, ROOT, TRACES

pytestmark = pytest.mark.slow
EXAMPLES = {"relax": "near-miss-relax", "relay": "near-miss"}


@pytest.mark.parametrize("dialect", THEIRS)
def test_it_changes_no_package_and_uses_the_tvm_that_is_there(dialect, tmp_path_factory):
    folder = beside_tvm(tmp_path_factory, dialect)
    before = set((folder / "before").read_text().splitlines())
    assert before < packages_in(folder)
    assert not [package for package in packages_in(folder) - before if "tvm" in package]
    report = json.loads(run_in(folder, "passlens", "explain", EXAMPLES[dialect], "--json").stdout)
    assert report["engine"].startswith(THEIRS[dialect][2]) and report["patterns"][0]["misses"]
    assert not list(folder.glob("cache/rela?-*"))


def test_beside_no_tvm_it_sets_an_engine_up_once(tmp_path_factory, tmp_path):
    uv("venv", "--no-project", "--python", sys.executable, tmp_path)
    uv("pip", "install", "--python", tmp_path, wheel(tmp_path_factory))
    assert not [package for package in packages_in(tmp_path) if "tvm" in package or "numpy" in package]
    first = run_in(tmp_path, "passlens", "verify", CASES / "explain/relax/matmul_astype_relu.py", "--json")
    assert "Setting up the Relax engine" in first.stderr and json.loads(first.stdout)["engine"].startswith("TVM 0.27")
    second = run_in(tmp_path, "passlens", "export", "near-miss-relax", "-o", tmp_path / "a.png")
    assert "Setting up" not in second.stderr and (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_a_clone_gets_what_the_wheel_needs_and_the_engine_that_it_would_set_up(tmp_path_factory):
    from importlib.metadata import distributions

    from packaging.requirements import Requirement

    def listed(path):
        lines = (line for line in path.read_text().splitlines() if not line.startswith("#"))
        return {Requirement(line.partition(";")[0]) for line in lines}

    [built] = distributions(path=[str(wheel(tmp_path_factory))])
    clones = listed(ROOT / "requirements.txt")
    assert {Requirement(text) for text in built.requires} < clones
    assert {pin for pin in listed(ROOT / "passes/engine/relax-engine.in") if pin.specifier} < clones


def test_an_editable_install_runs_the_clone_and_exposes_one_name(tmp_path):
    uv("venv", "--no-project", "--python", sys.executable, tmp_path)
    uv("pip", "install", "--python", tmp_path, "--editable", ROOT)
    names = ["passlens", "passes", "viz", "assets", "examples", "app", "tests", "benchmarks"]
    code = f"from importlib.util import find_spec; print(*(found.origin for found in map(find_spec, {names}) if found))"
    [origin] = run_in(tmp_path, "python", "-c", code).stdout.split()
    assert (ROOT / "passlens/__init__.py").samefile(origin)
    assert json.loads(run_in(tmp_path, "passlens", "info", TRACES / "version-2.passlens", "--json").stdout)["steps"]


def test_a_wheel_built_from_the_sdist_has_the_same_files_with_the_notices(tmp_path_factory, tmp_path):
    uv("build", "-o", tmp_path, ROOT)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as built, zipfile.ZipFile(wheel(tmp_path_factory)) as direct:
        assert set(built.namelist()) == set(direct.namelist()) > {"passlens/py.typed"}
        assert built.read("passlens/THIRD_PARTY_NOTICES.md") == (ROOT / "THIRD_PARTY_NOTICES.md").read_bytes()
