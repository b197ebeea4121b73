"""Marked paths and weights are planted in a source, and looked for in each file that can be shared."""

import base64
import gzip
import json
import re
import subprocess
import sys

import pytest
from support import CASES, RELAY, cli, record, write

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.protocol.numerics import VerifyOptions
from passlens.viz.diagram.view import ViewKind, ViewRequest
from passlens.viz.export.files import Export, render

SAFETY = CASES / "safety"
MARK = re.compile(r"acme|7\.31\d|\.9876|-?117\b,? +-?118")
PATHS = [
    "/mnt/acme/chip/calib.npz",
    "/mnt/new acme chip/run 2/calib.npz",
    "/srv/acme",
    "/scratch/acme/calib.xyz",
    "~/acme/calib.npz",
    "../acme/calib.npz",
    "..\\acme\\calib.npz",
    "s3://acme/chip/calib.npz",
    "work/acme/calib.npz",
    "C:\\Users\\acme corp\\calib.npz",
    "\\\\acme\\share\\calib.npz",
    "file:///mnt/acme/calib.npz",
]
MODEL = f"""{RELAY}
weights = np.full((4, 4), 7.3125, "float32") + np.arange(16, dtype="float32").reshape(4, 4) / 4096
span = lambda name: tvm.ir.Span(tvm.ir.SourceName(name), 0, 0, 0, 0)
scaled = relay.Call(relay.op.get("multiply"), [x, relay.const(weights)], span=span("/enc/l.0/Mul"))
body = relay.Call(relay.op.get("tanh"), [scaled], span=span("/home/acme corp/net.prototxt"))
mod = tvm.IRModule.from_expr(relay.Function([x], body).with_attr("origin", "/home/acme/net.onnx"))
product = is_op("multiply")(wildcard(), is_constant())
"""
IN_CHECKS = f"""{MODEL}
import os

def whole(call):
    seen = call.args[1].data.numpy()
    return bool((seen < 1).all())

def largest(call):
    most = float(call.args[1].data.numpy().max())
    return most < 1

def row(call):
    first = call.args[1].data.numpy()[0].tolist()
    return first == [1, 1, 1, 1]

def helper(call):
    return peak(call.args[1]) < 1

def peak(constant):
    return np.from_dlpack(constant.data).max()

def tensor(call):
    return call.args[1].data is None

def configured(call):
    folder = os.path.join("/opt", "acme", "tables")
    return os.path.exists(folder) or os.path.exists("/opt/acme/fallback.json")

patterns = [(f"npu.{{check.__name__}}", product, check) for check in (whole, largest, row, helper, tensor, configured)]
patterns.append(("npu.wide", product, lambda call: len(call.args) in [16, 24, 32, 48, 64, 96, 128, 256, 512]))
patterns.append(("npu.layer", product, lambda call: "/enc/l.0/" in "none"))
patterns.append(("npu.exact", is_op("tanh")(is_op("add")(wildcard(), is_expr(relay.const(weights))))))
"""
IN_AN_ERROR = f"""{MODEL}
@tvm.transform.module_pass(opt_level=0, name="Calibrate")
def calibrate(mod, context):
    said = [text for path in {PATHS!r} for text in (f"no {{path!r}}", f"cannot open {{path}}: it is not there")]
    quantised = np.arange(110, 122, dtype="int8")
    said += [f"{{quantised}} {{quantised.tolist()}} {{tuple(weights.ravel().tolist())}}", "gcc -I/opt/acme/include"]
    said += ["cc -I../acme/include -Lacme/lib -isystem/opt/acme/include", " ".join(map(str, quantised))]
    said += [str(np.insert(weights.ravel(), [3, 6, 9, 12], np.nan)), ", ".join(f"np.int8({{n}})" for n in quantised)]
    said += ["no 'the acme chip/calib.npz' nor for acme/calib.npz", "pad [[0, 0], [0, 0], [1, 1], [2, 2], [3, 3]]"]
    raise ValueError("; ".join([*said, str(weights), str(weights.ravel().tolist()), "at /enc/l.0/Mul"]))

passes = [calibrate]
"""
IN_NUMBERS = f"""{MODEL}
class Flip(relay.ExprMutator):
    def visit_constant(self, constant):
        return relay.const(constant.data.numpy() * 2)

mod = tvm.IRModule.from_expr(relay.Tuple([relay.const(weights), x]))
passes = [relay.transform.function_pass(lambda function, *_: Flip().visit(function), 0, "Flip")]
"""


def readable(name, data):
    if name.endswith(".html"):
        data = base64.b64decode(re.search(rb'"stored": "([^"]*)', data)[1])
    return (gzip.decompress(data) if name.endswith((".html", ".passlens")) else data).decode()


def exports(trace, kind):
    """A PNG is drawn from the SVG."""
    names = ["a.passlens", "a.html", "a.md", "a.svg"]
    return {name: readable(name, render(TraceAnalysis(trace), Export(ViewRequest(kind)), name)[name]) for name in names}


def leaks(texts):
    found = ((name, MARK.search(text)) for name, text in texts.items())
    return {name: mark.string[max(0, mark.start() - 60) : mark.end() + 30] for name, mark in found if mark}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "for acme").mkdir()
    return tmp_path / "for acme"


def test_what_checks_saw_stays_out(folder):
    texts = exports(record(write(folder, "model.py", IN_CHECKS), explain=True), ViewKind.EXPLAIN)
    assert leaks(texts) == {}
    assert all(words in texts["a.passlens"] for words in ("most < 1", "4x4 float32", "/enc/l.0/Mul", "net.onnx"))
    assert "256, 512]" in texts["a.passlens"] and '"/enc/l.0/\\" in' in texts["a.passlens"]


def test_what_an_error_says_stays_out(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    texts = exports(record(write(folder, "model.py", IN_AN_ERROR).relative_to(folder.parent)), ViewKind.GRAPH)
    assert leaks(texts) == {} and "nor calib.npz" in texts["a.passlens"] and "[2, 2], [3, 3]]" in texts["a.passlens"]
    assert "cannot open calib.npz: it is not there" in texts["a.passlens"] and "at /enc/l.0/Mul" in texts["a.passlens"]


def test_a_weight_at_the_largest_difference_stays_out(folder):
    texts = exports(record(write(folder, "model.py", IN_NUMBERS), verify_options=VerifyOptions()), ViewKind.NUMBERS)
    assert leaks(texts) == {} and "16 of 16 elements differ" in texts["a.md"]


def test_a_source_and_its_saved_trace_are_equal_though_an_attribute_is_a_path(folder):
    source = write(folder, "model.py", MODEL)
    cli("export", source, "-o", folder / "a.passlens")
    other = write(folder, "other.py", MODEL.replace('"origin",', '"level", 2).with_attr("origin",'))
    assert cli("diff", folder / "a.passlens", source).returncode == 0
    changes = json.loads(cli("diff", folder / "a.passlens", other, "--json").stdout)["changes"]
    assert [change["name"] for change in changes] == ["level"]
    moved = write(folder, "moved.py", MODEL.replace("/home/acme/net", "/home/other/net"))
    assert cli("diff", folder / "a.passlens", moved).returncode == 1


@pytest.mark.parametrize(
    ("case", "mark"), [("path_in_error.py", "customers|unreleased"), ("check_sees_weights.py", r"2\.222|11\.111")]
)
def test_the_reported_cases(tmp_path, case, mark):
    trace = record(SAFETY / case, explain=True)
    texts = exports(trace, ViewKind.EXPLAIN if "check" in case else ViewKind.GRAPH)
    assert not [name for name, text in texts.items() if re.search(mark, text)]


def reduced(source, tmp_path):
    report = json.loads(cli("reduce", source, "-o", tmp_path / "case.py", "--json").stdout)
    assert report["confirmed"]
    return report["holds_weights"], (tmp_path / "case.py").read_text()


@pytest.mark.slow
def test_a_reduced_file_names_no_folder_and_still_finds_the_users_pass(tmp_path, folder):
    source = write(folder, "model.py", (SAFETY / "path_in_error.py").read_text())
    assert not re.search("customers|acme", reduced(source, tmp_path)[1])
    source.write_text(re.sub(r"np\.load.*", "return mod", source.read_text()))
    assert subprocess.run([sys.executable, tmp_path / "case.py"], cwd="/").returncode == 0
    (tmp_path / "received").mkdir()
    moved = [path.rename(tmp_path / "received" / path.name) for path in (tmp_path / "case.py", source)]
    assert subprocess.run([sys.executable, moved[0]], cwd="/").returncode == 0


SCALED = f"""{RELAY}
mod = relay.abs(x) * relay.const(0.9876543)

@tvm.transform.module_pass(opt_level=0, name="Lower")
def lower(mod, context):
    if NEEDED in str(mod):
        raise ValueError("unsupported")
    return mod

passes = [lower]
"""


@pytest.mark.slow
def test_a_learnt_scalar_is_made_up_or_else_declared(tmp_path):
    holds_weights, text = reduced(SAFETY / "learnt_scale.py", tmp_path)
    assert not holds_weights and "7317" not in text
    holds_weights, text = reduced(write(tmp_path, "a.py", SCALED.replace("NEEDED", '"multiply"')), tmp_path)
    assert not holds_weights and "9876" not in text
    holds_weights, text = reduced(write(tmp_path, "a.py", SCALED.replace("NEEDED", '"654f"')), tmp_path)
    assert holds_weights and "IT HOLDS WEIGHTS" in text
