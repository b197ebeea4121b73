"""A model is imported once, and a live engine runs again only what a changed table bears on."""

import os
import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from onnx_models import BRANCHES, IN_BRANCHES, write_model
from support import CASES, RELAY, ROOT, cli, json_of, record, write

from passlens.passes.engine.live import LiveEngine
from passlens.passes.engine.model_cache import LIMIT_VARIABLE
from passlens.passes.graph import op_counts
from passlens.passes.graph.graph import GroupKind
from passlens.passes.inputs.options import Options
from passlens.passes.inputs.sources import open_source
from passlens.passes.protocol.plan import Plan
from passlens.passes.trace import BadInput, DialectName
from passlens.passes.workflows.runner import Runner


@pytest.fixture
def models(tmp_path, monkeypatch):
    """A cache folder of its own, with the engines of the usual one."""
    from passlens.passes.engine.own_engines import cache_folder

    folder = tmp_path / "cache"
    folder.mkdir()
    for entry in cache_folder().iterdir():
        if entry.name != "models":
            (folder / entry.name).symlink_to(entry)
    monkeypatch.setenv("PASSLENS_CACHE", str(folder))
    return lambda: sorted((folder / "models").glob("*"))


def save_model(path, value, rows="batch"):
    import numpy as np
    import onnx
    from onnx import helper

    weight = onnx.numpy_helper.from_array(np.full((64, 64), value, "float32"), "weight")
    given, result = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [rows, 64]) for name in "xy")
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["x", "weight"], ["y"], "layer")], "g", [given], [result], [weight]
    )
    path.with_suffix(".data").unlink(missing_ok=True)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)])
    onnx.save(model, path, save_as_external_data=True, location=path.with_suffix(".data").name)
    return path


def stored(path, **options):
    trace = record(path, **{"shapes": {"x": [1, 64]}, **options})
    return trace.functions, trace.attrs


def test_a_kept_model_is_the_imported_one_until_its_weights_or_options_change(tmp_path, models):
    path = save_model(tmp_path / "model.onnx", 2.0)
    first, [kept] = stored(path), models()
    written = kept.stat().st_ino
    assert (stored(path), models(), kept.stat().st_ino) == (first, [kept], written)
    assert stored(path, shapes={"x": [2, 64]}) != first
    assert stored(save_model(path, 3.0)) != first  # only the file of external data differs
    assert len(models()) == 3


def test_a_damaged_entry_is_imported_again(tmp_path, models):
    path = save_model(tmp_path / "model.onnx", 2.0)
    first, [kept] = stored(path), models()
    for size in (kept.stat().st_size - 100, 50):
        os.truncate(kept, size)
        assert stored(path) == first


def test_an_entry_with_one_wrong_byte_is_imported_again(tmp_path, models):
    path = save_model(tmp_path / "model.onnx", 2.0)
    first, [kept] = stored(path), models()
    damaged = bytearray(kept.read_bytes())
    damaged[-2000] ^= 0x10  # in the weights
    kept.write_bytes(damaged)
    assert stored(path) == first


@pytest.mark.slow
def test_an_edit_to_the_users_tvm_or_to_passlens_is_noticed(tmp_path, models, monkeypatch):
    """The checkout is links to the installed TVM, but for one file outside its importers."""
    import importlib.util

    tvm = Path(importlib.util.find_spec("tvm").origin).parent
    shutil.copytree(tvm, tmp_path / "checkout" / "tvm", copy_function=os.symlink, ignore=lambda *_: ["__pycache__"])
    edited = tmp_path / "checkout" / "tvm" / "relax" / "op" / "linear_algebra.py"
    text = edited.read_text()
    edited.unlink()
    edited.write_text(text)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "checkout"))
    path = save_model(tmp_path / "model.onnx", 2.0)
    first = stored(path, dialect=DialectName.RELAX)
    edited.write_text(f"{text}\nown = matmul\ndef matmul(a, b, **options):\n    return own(own(a, b), b)\n")
    assert stored(path, dialect=DialectName.RELAX) != first

    copy = tmp_path / "passlens"
    for name in ("passlens",):
        shutil.copytree(ROOT / name, copy / name)
    shutil.copy(ROOT / "app.py", copy)
    command = f"{sys.executable} {copy}/app.py info {path} --dialect relax --input x=1x64"
    assert os.system(command) == 0 and len(models()) == 2
    with (copy / "passlens/passes/probe/dialects/models.py").open("a") as file:
        file.write("# edited\n")
    assert os.system(command) == 0 and len(models()) == 3


def test_clear_removes_what_was_half_written_and_nothing_of_the_users(tmp_path, models):
    stored(save_model(tmp_path / "a.onnx", 2.0))
    folder = models()[0].parent
    for name in ("tmpab12cd34/model", "mine/model"):
        (folder / name).parent.mkdir()
        (folder / name).write_bytes(bytes(3_000_000))
    assert "3 MB" in cli("cache").stdout
    assert cli("cache", "--clear").returncode == 0 and [path.name for path in folder.iterdir()] == ["mine"]


def test_the_limit_drops_the_longest_unused_and_clear_drops_all(tmp_path, models, monkeypatch):
    stored(save_model(tmp_path / "a.onnx", 2.0))
    [first] = models()
    monkeypatch.setenv(LIMIT_VARIABLE, str(first.stat().st_size * 1.5e-9))
    stored(save_model(tmp_path / "b.onnx", 3.0))
    assert len(models()) == 1 and models() != [first]
    assert (cli("cache", "--clear").returncode, models()) == (0, [])


def test_a_model_gives_the_same_report_from_the_cache(models):
    reports = [json_of("info", next((CASES / "inputs").rglob("*.tflite"))) for _ in range(2)]
    assert reports[0] == reports[1] and len(models()) == 1


def test_a_relax_module_keeps_its_layer_names_in_the_cache(models, tmp_path):
    path = write_model(tmp_path, BRANCHES)
    imported, cached = (record(path, dialect=DialectName.RELAX).functions for _ in range(2))
    assert len(models()) == 1 and imported == cached
    assert {node.span for function in cached.values() for node in function.nodes} >= IN_BRANCHES


SOURCE = f"""{RELAY}
@relay.transform.function_pass(opt_level=0, name="Early")
def early(function, module, context):
    print("ran", file=open(__file__ + ".log", "a"), flush=True)
    return function

mod, passes = tvm.IRModule.from_expr(relay.tanh(relay.exp(x))), [relay.transform.InferType(), early]
"""


class Loop:
    def __init__(self, folder, engine):
        self.source, self.table = write(folder, "model.py", SOURCE), folder / "table.py"
        self.runner = Runner(Options(patterns=str(self.table)), Plan(explains=True), engine=engine)

    def run(self, op, more=""):
        """The operators of each target, and how often the pass before the table has run."""
        self.table.write_text(f'{RELAY}\n{more}\npatterns = [("npu.one", is_op("{op}")(None))]')
        trace = self.runner.record([open_source(str(self.source))]).trace
        graphs = op_counts.own_graphs(trace, trace.steps[-1].after)
        assert [step.name for step in trace.steps[1:4]] == ["InferType", "Early", "MergeComposite"]
        assert op_counts.group_counts(graphs, GroupKind.COMPOSITE).total() == trace.steps[3].explanation[0].matches
        return op_counts.operators_by_target(graphs)["npu"], self.source.with_suffix(".py.log").read_text().count("ran")


@pytest.fixture
def loop(tmp_path):
    with LiveEngine(expects_edits=True) as engine:
        yield Loop(tmp_path, engine)


def test_an_edited_table_runs_only_the_passes_from_the_table_on(loop):
    rule = 'tvm.ir.register_op_attr("tanh", "target.npu", lambda call: True)'
    assert [loop.run("abs"), loop.run("exp", rule), loop.run("exp")] == [(0, 1), (2, 1), (1, 1)]
    loop.source.write_text(SOURCE.replace("relay.exp(x)", "relay.exp(relay.exp(x))"))
    assert loop.run("exp") == (2, 2)


def test_a_file_that_the_source_opens_is_noticed_and_one_that_it_writes_is_not(loop):
    depth = write(loop.source.parent, "depth.txt", "1")
    deepened = f"for _ in range(int(open({str(depth)!r}).read())):\n    x = relay.exp(x)\n"
    loop.source.write_text(SOURCE.replace("mod, passes =", f"{deepened}mod, passes ="))
    assert [loop.run("exp"), loop.run("exp")] == [(2, 1), (2, 1)]
    depth.write_text("2")
    assert loop.run("exp") == (3, 2)


def test_a_helper_that_is_saved_twice_in_a_second_is_read_again(loop):
    helper = write(loop.source.parent, "helper.py", 'OP = "abs"')
    more = "from helper import OP\nis_op = lambda _, own=is_op: own(OP)"
    loop.run("exp")
    now = int(time.time()) + 60
    for count, (op, fraction) in enumerate([("abs", 0.1), ("exp", 0.9)]):
        helper.write_text(f'OP = "{op}"')
        os.utime(helper, (now + fraction,) * 2)
        assert loop.run("exp", more)[0] == count


def test_a_typo_or_a_crash_in_the_table_costs_that_run_only(loop):
    loop.run("exp")
    for mistake, words in (("broken(", "SyntaxError"), ("import os; os.abort()", "SIGABRT")):
        with pytest.raises(BadInput, match=words):
            loop.run("exp", mistake)
    assert loop.run("tanh") == (1, 1)


def test_a_table_that_registers_what_earlier_passes_use_makes_them_run_again(loop):
    loop.run("exp")
    assert loop.run("exp", 'tvm.ir.register_op_attr("exp", "FTVMLegalize", lambda *_: None)') == (1, 2)


def test_a_waiting_engine_that_is_killed_is_replaced(loop):
    loop.source.write_text(f"{SOURCE}\nimport os\nopen(__file__ + '.pid', 'w').write(str(os.getpid()))")
    assert loop.run("exp") == (1, 1)
    engine = psutil.Process(int(loop.source.with_suffix(".py.pid").read_text()))
    engine.kill()
    with suppress(psutil.NoSuchProcess):
        while engine.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.02)
    assert loop.run("exp") == (1, 2)
