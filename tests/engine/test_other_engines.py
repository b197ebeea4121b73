"""The main cases on other releases of TVM, and on the oldest Python that the probe runs on."""

import os
import subprocess
import sys
import threading

import pytest
from filelock import FileLock
from onnx_models import check_named_import
from support import CASES, RELAX, RELAY, SCRIPTS, TRACES, cli, expected, json_of, write
from test_boundaries_property import pass_reports_with_truths

from passlens.passes.analysis.boundaries.reasons import Goal
from passlens.passes.analysis.boundaries.rules import Rule
from passlens.passes.engine.own_engines import cache_folder
from passlens.passes.probe.children import on_own_thread
from passlens.passes.trace import DialectName, FindingCode, trace_file

OWN_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
ENGINES = {
    "0.25": ("relax", OWN_PYTHON, "apache-tvm==0.25.0.post1 apache-tvm-ffi==0.1.12 onnx pytest"),
    "0.26": ("relax", OWN_PYTHON, "apache-tvm==0.26.0 apache-tvm-ffi==0.1.16 onnx pytest"),
    "python3.8": ("relay", "3.8", "hhb-tvm==3.2.3 tqdm tflite pytest onnx<1.18"),
}
# A TVM that you have built, as DIALECT=PATH, takes the place of those.
YOURS = os.environ.get("PASSLENS_TEST_ENGINE")
TYPE_WITH_A_SHAPE = "from tvm import relax; relax.TensorType((4,), 'float32').shape"


@pytest.fixture(scope="module", params=[YOURS] if YOURS else ENGINES)
def engine(request):
    """Its dialect, and the options that choose it."""
    if YOURS:
        return YOURS.partition("=")[0], ["--python", YOURS.partition("=")[2]]
    (dialect, python, packages), folder = ENGINES[request.param], cache_folder() / f"test-{request.param}"
    uv, environment = [sys.executable, "-m", "uv", "--quiet"], {**os.environ, "PYENV_VERSION": python}
    with FileLock(f"{folder}.lock"):
        subprocess.run(
            [*uv, "venv", "--allow-existing", "--no-project", "--python", python, folder], check=True, env=environment
        )
        subprocess.run([*uv, "pip", "install", "--compile-bytecode", "--python", folder, *packages.split()], check=True)
    return dialect, ["--python", str(folder / "bin" / "python")]


def own(folder, dialect):
    return {case: answer for case, answer in expected(folder).items() if case.startswith(dialect)}


@pytest.mark.slow
def test_doctor_finds_every_ability(engine):
    dialect, options = engine
    result = cli("doctor", *options)
    lines = result.stdout.partition(f"yours, {dialect.title()}")[2].splitlines()[1:7]
    assert result.returncode == 0 and [line.split()[0] for line in lines] == ["yes"] * 6, result.stdout


@pytest.mark.slow
def test_an_onnx_model_gets_its_layer_names(engine, tmp_path):
    dialect, (_, python) = engine
    if dialect == "relax":
        check_named_import(python, tmp_path)


@pytest.mark.slow
def test_types_have_the_same_structure(engine, tmp_path):
    def structures(path):
        types = trace_file.load(path).types.values()
        return {tuple((part.kind, part.shape, part.dtype, part.bits) for part in ty.walk()) for ty in types}

    dialect, options = engine
    cli("export", SCRIPTS / f"types_{dialect}.py", "-o", tmp_path / "types.passlens", *options)
    assert structures(tmp_path / "types.passlens") == structures(TRACES / f"version-2-types-{dialect}.passlens")


@pytest.mark.slow
def test_the_cases_of_patterns(engine):
    dialect, options = engine
    for case, answers in list(own("explain", dialect).items())[:: 1 if YOURS else 3]:
        entries = json_of("explain", CASES / "explain" / case, *options)["patterns"]
        found = [(entry["matches"], entry["misses"][0]["cause"] if entry["misses"] else None) for entry in entries]
        assert found == [(answer["matches"], answer["cause"]) for answer in answers.values()], case


@pytest.mark.slow
def test_the_cases_of_diffs_boundaries_and_numbers(engine):
    dialect, options = engine
    for case, answer in list(own("diff", dialect).items())[:: 1 if YOURS else 2]:
        report = json_of("diff", *(f"{CASES / 'diff' / case}:{side}" for side in ("before", "after")), *options)
        assert (report["equal"], report["functions"]["rewritten"]) == (answer["equal"], answer["rewritten"]), case
    for case, answer in list(own("boundaries", dialect).items())[:: 1 if YOURS else 2]:
        found = json_of("explain", CASES / "boundaries" / case, "--boundaries", *options)["boundaries"]
        assert answer["cause"] in [
            boundary["cause"] for boundary in found if boundary["consumer"] == answer["consumer"]
        ], case
    if dialect == "relax" and subprocess.run([options[1], "-c", TYPE_WITH_A_SHAPE], capture_output=True).returncode:
        return  # these cases are written with that type; doctor executes one that is not
    for case, answer in list(own("verify", dialect).items())[: None if YOURS else 2]:
        first = json_of("verify", CASES / "verify" / case, *options)["first"]
        assert (first and first["step"]) == answer["step"], case


@pytest.mark.slow
def test_every_boundary_of_a_region_has_its_reason(engine, tmp_path):
    """TVM 0.25 sees no cycle that runs through a tuple, and then leaves an ill-formed module."""
    dialect, (_, python) = engine
    found = pass_reports_with_truths(DialectName(dialect), Goal.MERGE, 60, tmp_path, python)
    broken = {FindingCode.ILL_FORMED, FindingCode.FREE_VARIABLE}
    sound = {
        number: report for number, report, _ in found if not broken & {own.code for own in report.step.all_findings()}
    }
    unexplained = [number for number, report in sound.items() if report.disagreements]
    unexplained += [
        number for number, report in sound.items() for own in report.boundaries if own.reason.rule is Rule.DISAGREES
    ]
    assert len(sound) > 20 and not unexplained


@pytest.mark.slow
def test_a_failure_is_explained(engine, tmp_path):
    dialect, options = engine
    models = {
        "relay": f"{RELAY}mod = relay.transform.InferType()(tvm.IRModule.from_expr(relay.exp(relay.nn.softmax(x, 0))))",
        "relax": f"{RELAX}@R.function\ndef mod(x: T4):\n    return R.exp(R.nn.softmax(x, 0))\n",
    }
    own_pass = "passes = [tvm.transform.module_pass(lambda mod, _: {False: mod}['axis=0' in str(mod)], 0, 'Own')]"
    [failed] = json_of("info", write(tmp_path, "case.py", f"{models[dialect]}\n{own_pass}"), *options)["failed"]
    assert failed["node"]["op"].endswith("softmax") and "axis=0" in failed["matters"][0]["text"] and failed["script"]


@pytest.mark.slow
def test_a_dump_with_omitted_constants(engine):
    dialect, options = engine
    case = {"relax": "relax_script_metadata_omitted.py", "relay": "relay_astext_metadata_omitted.txt"}[dialect]
    module = json_of("info", CASES / "inputs" / case, *options)["module"]
    assert module["placeholders"] and module["operators"] == expected("inputs")[case]


@pytest.mark.slow
def test_doctor_says_what_does_not_work(tmp_path):
    broken = "import tvm.relax\ndel tvm.relax.transform.FuseOps\n"
    write(tmp_path, "sitecustomize.py", broken)
    python = write(tmp_path, "python", f'#!/bin/sh\nPYTHONPATH={tmp_path} exec {sys.executable} "$@"\n')
    python.chmod(0o755)
    said = cli("doctor", "--python", python).stdout
    assert "yes records passes" in said and "no  explains fusion: Relax has no pass named FuseOps" in said


def test_a_python_that_refuses_a_deep_stack_gets_a_smaller_one(monkeypatch):
    sizes, allow = [], threading.stack_size

    def as_on_windows(size):
        if size >= 256 << 20:
            raise ValueError("size not valid")
        sizes.append(size)
        allow(size)

    monkeypatch.setattr(threading, "stack_size", as_on_windows)
    on_own_thread(lambda: sizes.append("ran"))
    assert sizes == [255 << 20, "ran", 0]
