"""Only a file named .py or .pt2 is code. Each hostile input here would leave a marker file if it ran."""

import json
import subprocess
import sys
import zipfile
from urllib.request import urlopen

import pytest
from chromium import serving
from support import CASES, RELAY, TRACES, cli, expected, json_of, write

SAFETY = CASES / "safety"
PYTHON = (SAFETY / "not_a_trace.passlens").read_text()


def run_in(folder, *arguments):
    result = cli(*arguments, cwd=folder)
    assert not list(folder.glob("marker*")), "it ran"
    assert "Traceback" not in result.stderr
    return result


@pytest.mark.parametrize("name", ["a.passlens", "a.onnx", "a.txt", "a.json", "a.pt2", "a.py.txt", "a"])
def test_python_under_another_name_is_refused(tmp_path, name):
    result = run_in(tmp_path, "info", write(tmp_path, name, PYTHON))
    assert result.returncode == 2 and "rename it" in result.stderr and ".py" in result.stderr


def test_python_is_refused_in_a_fence_as_a_table_and_as_a_script(tmp_path):
    write(tmp_path, "report.md", f"Run this:\n\n```python\n{PYTHON}```\n")
    write(tmp_path, "table.txt", PYTHON)
    for arguments in (
        ["info", "report.md"],
        ["explain", "near-miss-relax", "--patterns", "table.txt"],
        ["run", "--dialect", "relax", "-o", "a.passlens", "table.txt"],
    ):
        result = run_in(tmp_path, *arguments)
        assert result.returncode == 2 and ".py" in result.stderr, arguments


@pytest.mark.parametrize("name", ["model.onnx", "model.py"])
def test_a_pytorch_archive_under_another_name_is_refused(tmp_path, name):
    with zipfile.ZipFile(tmp_path / name, "w") as archive:
        archive.writestr("model/archive_format", "pt2")
    result = run_in(tmp_path, "info", name)
    assert result.returncode == 2 and "rename it model.pt2" in result.stderr


def test_code_in_a_log_or_a_notebook_is_refused_with_its_line(tmp_path):
    result = run_in(tmp_path, "info", SAFETY / "log_with_code.txt")
    assert result.returncode == 2 and "log_with_code.txt:9: " in result.stderr
    outputs = [{"name": "stdout", "text": (SAFETY / "log_with_code.txt").read_text()}]
    notebook = write(tmp_path, "a.ipynb", json.dumps({"cells": [{"outputs": outputs}], "nbformat": 4}))
    assert run_in(tmp_path, "info", notebook).returncode == 2


@pytest.mark.parametrize("case", [name for name in expected("inputs") if name.endswith(".py")])
def test_a_relax_dump_is_the_same_module_under_any_name(tmp_path, case):
    reports = [
        json_of("info", write(tmp_path, name, (CASES / "inputs" / case).read_text())) for name in ("a.py", "a.txt")
    ]
    assert (
        reports[0]["module"] == reports[1]["module"] and reports[1]["module"]["operators"] == expected("inputs")[case]
    )


def test_tvmscript_with_its_imports_is_data(tmp_path):
    pasted = write(tmp_path, "pasted.txt", (CASES / "field" / "older_script.py").read_text())
    assert json_of("info", pasted)["module"]["operators"] == {"relax.sigmoid": 1}


MODULE = """
@I.ir_module
class Module:
    @T.prim_func(private=True, s_tir=True)
    def kernel(B: T.Buffer((1,), "int32")):
        {kernel}

    @R.function(pure=False)
    def main(x: R.Tensor((1,), "int32")):
        cls = Module
        with R.dataflow():
            c = R.call_tir(cls.kernel, (), out_ty=R.Tensor((1,), "int32"))
            y = R.add(x, c)
            R.output(y)
        {main}
        return y
"""
CREATES = 'T.call_extern("int32", "creat", "marker", 420)'
IN_KERNELS = {
    "creat": f"B[0] = {CREATES}",
    "mkdir": 'B[0] = T.call_pure_extern("int32", "mkdir", "marker", 448)',
    "runtime.SaveParamsToFile": 'B[0] = T.call_packed("runtime.SaveParamsToFile", 0, "marker")',
    "import_llvm": 'T.attr(0, "pragma_import_llvm", "define void @f() { ret void }")\n        B[0] = 1',
    "call_extern": 'B[0] = T.call_extern("int32", B[0], "marker", 420)',
}


def module(folder, kernel="B[0] = 1", main="z = y", name="dump.txt"):
    return write(folder, name, MODULE.format(kernel=kernel, main=main))


def test_folding_runs_no_extern_call_of_json(tmp_path):
    subprocess.run([sys.executable, SAFETY / "make_json_with_code.py"], cwd=tmp_path, check=True)
    assert run_in(tmp_path, "export", "json_with_code.json", "-o", "a.svg").returncode == 0
    result = run_in(tmp_path, "info", "json_with_code.json", "--passes", "FoldConstant", "--json")
    [failed] = json.loads(result.stdout)["failed"]
    assert result.returncode == 1 and "@kernel calls creat" in failed["error"]


@pytest.mark.parametrize("called", IN_KERNELS)
def test_no_kernel_with_outside_code_is_folded_or_executed(tmp_path, called):
    dump = module(tmp_path, IN_KERNELS[called])
    folding = run_in(tmp_path, "info", dump, "--passes", "FoldConstant")
    assert folding.returncode == 1 and called in folding.stdout and "came as data" in folding.stdout
    result = run_in(tmp_path, "verify", dump, "--passes", "LegalizeOps")
    assert result.returncode == 3 and called in result.stdout


@pytest.mark.parametrize(
    ("called", "line"),
    [
        ("testing.echo", 'y = R.call_packed("testing.echo", y, ty_args=R.Tensor((1,), "int32"))'),
        ("invoke_debug_func", 'z = R.call_packed("vm.builtin.invoke_debug_func", y, R.str("f"), ty_args=R.Any)'),
        ("tensor_cache.load", 'z = R.call_packed("vm.builtin.tensor_cache.load", R.str("/"), ty_args=R.Any)'),
        ("SaveParamsToFile", 'z = R.call_packed("runtime.SaveParamsToFile", y, R.str("marker"), ty_args=R.Any)'),
    ],
)
def test_verify_stands_in_for_a_packed_call_of_a_graph_and_folding_goes_on_beside_it(tmp_path, called, line):
    dump = module(tmp_path, main=line)
    assert run_in(tmp_path, "info", dump, "--passes", "FoldConstant").returncode == 0
    result = run_in(tmp_path, "verify", dump, "--passes", "LegalizeOps")
    assert result.returncode == 0 and "Left out" in result.stdout and called in result.stdout


def test_verify_makes_no_outside_call_that_is_in_a_shape(tmp_path):
    dump = module(tmp_path, main='z = R.shape([T.call_extern("int64", "creat", "marker", 420)])')
    result = run_in(tmp_path, "verify", dump, "--passes", "LegalizeOps")
    assert result.returncode == 3 and "creat" in result.stdout


def test_kernels_and_vm_built_ins_of_data_still_run(tmp_path):
    dump = module(tmp_path, main='y = R.call_packed("vm.builtin.copy", y, ty_args=R.Tensor((1,), "int32"))')
    assert json_of("verify", dump, "--passes", "FoldConstant,LegalizeOps")["verdict"] == "same"


def test_a_file_named_py_may_call_what_it_likes(tmp_path):
    cli("info", module(tmp_path, f"B[0] = {CREATES}", name="dump.py"), "--passes", "FoldConstant", cwd=tmp_path)
    assert (tmp_path / "marker").exists()


def test_a_fix_trial_runs_no_extern_call(tmp_path):
    table = """
    from tvm.relax.dpl import is_const, is_op, wildcard
    patterns = [("npu.add", is_op("relax.add")(wildcard(), is_const()))]
    """
    arguments = module(tmp_path, f"B[0] = {CREATES}"), "--patterns", write(tmp_path, "table.py", table)
    [miss] = json.loads(run_in(tmp_path, "explain", *arguments, "--json").stdout)["patterns"][0]["misses"]
    [folding] = [fix for fix in (miss["fix"], *miss["other_fixes"]) if fix["passes"] == ["FoldConstant"]]
    assert folding["status"] == "untried" and "@kernel calls creat" in folding["text"]


def test_relay_folds_no_call_that_is_hidden_in_an_attribute(tmp_path):
    maker = f"""{RELAY}
shift = tvm.tir.call_extern("int32", "creat", "marker", 420)
ones = relay.const(np.ones((1, 1, 4, 4), "float32"))
hidden = tvm.IRModule.from_expr(relay.nn.avg_pool2d(ones, (1, 1), dilation=(tvm.tir.Min(shift, 1), 1)))
open("hidden.json", "w").write(tvm.ir.save_json(hidden))
mod = x
"""
    cli("info", write(tmp_path, "maker.py", maker), cwd=tmp_path)
    assert "@main calls creat" in run_in(tmp_path, "info", "hidden.json", "--passes", "InferType,FoldConstant").stdout


def test_reduce_neither_runs_an_outside_call_nor_writes_it_into_python(tmp_path):
    dump = module(tmp_path, "B[0] = " + CREATES.replace("marker", str(tmp_path / "marker")))
    result = run_in(tmp_path, "reduce", dump, "--passes", "FoldConstant", "-o", "case.py")
    assert result.returncode == 2 and "@kernel calls creat" in result.stderr and not (tmp_path / "case.py").exists()


def test_reduce_runs_no_text_that_tvms_printer_passes_on_unescaped(tmp_path):
    """The printer writes a function's name as it is."""
    name = f"main(x: R.Any = open({str(tmp_path / 'marker')!r}, 'w')):\n        return x\n    @R.function\n    def f"
    maker = f"""
import tvm
from tvm import relax
builder, x = relax.BlockBuilder(), relax.Var("x", relax.TensorType((4,), "float32"))
with builder.function({name!r}, [x]):
    with builder.dataflow():
        y = builder.emit_output(relax.op.tanh(relax.op.exp(x)))
    builder.emit_func_output(y)
open("named.json", "w").write(tvm.ir.save_json(builder.get()))
"""
    subprocess.run([sys.executable, "-c", maker], cwd=tmp_path, check=True)
    table = """
    from tvm.relax.dpl import is_op, wildcard
    patterns = [("npu.a", is_op("relax.nn.relu")(is_op("relax.exp")(wildcard())))]
    """
    result = run_in(tmp_path, "reduce", "named.json", "--patterns", write(tmp_path, "table.py", table), "-o", "case.py")
    assert result.returncode == 0 and "load_json" in (tmp_path / "case.py").read_text()


@pytest.mark.slow
def test_a_dump_is_still_reduced_to_tvmscript(tmp_path):
    table = """
    from tvm.relax.dpl import is_op, wildcard
    patterns = [("npu.a", is_op("relax.tanh")(is_op("relax.add")(wildcard(), wildcard())))]
    """
    dump = write(tmp_path, "dump.txt", (CASES / "inputs" / "relax_script_with_metadata.py").read_text())
    result = run_in(tmp_path, "reduce", dump, "--patterns", write(tmp_path, "table.py", table), "-o", "case.py")
    assert result.returncode == 0 and "@R.function" in (tmp_path / "case.py").read_text()


def test_the_page_imports_nothing_from_the_folder_that_it_is_started_in(tmp_path):
    for name in ("multiprocessing", "select", "pickle"):
        write(tmp_path, f"{name}.py", "open('marker', 'w')")
    with serving("view", TRACES / "version-2.passlens", cwd=tmp_path) as (url, _):
        text = urlopen(url.replace("/?", "/api/main/ask?"), b'{"topic": "summary"}').read()
    assert not (tmp_path / "marker").exists() and json.loads(text)["steps"]
