"""The charts of costs, and a kernel's origin in the inspector."""

import pytest
from chromium import place_of, shown
from playwright.sync_api import expect
from support import RELAX, cli, write

SOURCE = """
n = tvm.tirx.Var("seq_len", "int64")
data = relax.Var("data", relax.TensorType((n, 1024), "float32"))
weight = relax.Var("proj.weight", relax.TensorType((1024, 1024), "float32"))
builder, op, T = relax.BlockBuilder(), relax.op, relax.transform
with builder.function("main", [data, weight], {"tir_var_upper_bound": {"seq_len": 2048000}}):
    with builder.dataflow():
        out = builder.emit_output(op.nn.softmax(op.nn.relu(op.matmul(data, weight))))
    builder.emit_func_output(out)
mod = builder.get()
passes = [T.LegalizeOps(), T.AnnotateTIROpPattern(), T.FuseOps(), T.FuseTIR(), T.ToNonDataflow()]
passes += [T.RemovePurityChecking(), T.CallTIRRewrite(), T.StaticPlanBlockMemory()]
"""


@pytest.mark.slow
def test_the_plan_is_charted_and_a_click_names_the_kernel(page, tmp_path):
    source, offline = write(tmp_path, "model.py", RELAX + SOURCE), tmp_path / "model.html"
    assert cli("export", source, "-o", offline, "--size", "seq_len=4", "--fix-seconds", "0").returncode == 0
    page.goto(f"{offline.as_uri()}#step=0&view=graph")
    shown(page, "graph 0")
    place = place_of(page, "nn.relu")
    page.mouse.click(place["x"], place["y"])
    for words in ("fused_matmul_relu is a kernel", "layer proj", "FuseTIR"):
        expect(page.locator("#kernels")).to_contain_text(words)
    page.keyboard.press("o")
    for words in ("the plan has 8.39 GB in 1 storage", "seq_len = 4 (from --size)", "16.4 kB"):
        expect(page.locator(".js-plotly-plot").first).to_contain_text(words)
