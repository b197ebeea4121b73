"""The inputs that `verify` makes up cover their dtype and several sizes, and stay in range where they are indices."""

import numpy as np
import pytest
from support import RELAX, cli, verified, write

KERNELS = f"""{RELAX}
from tvm import te, tirx

def model(element):
    builder = relax.BlockBuilder()
    table, ids = relax.Var("table", R.Tensor((40,), "float32")), relax.Var("ids", R.Tensor((256,), "int32"))
    kernel = lambda table, ids: te.compute((256,), lambda i: element(table, ids[i]))
    with builder.function("main", [table, ids]):
        builder.emit_func_output(builder.emit_te(kernel, table, ids))
    return builder.get()

mod = model(lambda table, id: {{before}})
passes = [tvm.transform.module_pass(lambda *_: model(lambda table, id: {{after}}), opt_level=0, name="Rewrite")]
"""


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ("table[id]", "table[tirx.min(id, 38)]", "differs"),  # only the last row shows it
        ("table[id]", "table[tirx.max(tirx.min(id, 39), 0)]", "same"),
        ("table[(id >> 20) & 15]", "table[(id >> 20) & 7]", "differs"),
        pytest.param("table[id * 20 + 1]", "table[tirx.min(id * 20 + 1, 39)]", "same", marks=pytest.mark.slow),
    ],
)
def test_a_kernel_shows_which_integers_are_indices(tmp_path, before, after, verdict):
    assert verified(write(tmp_path, "model.py", KERNELS.format(before=before, after=after)))[1]["verdict"] == verdict


TAKES = f"""{RELAX}
def model(highest):
    builder, n = relax.BlockBuilder(), tvm.tirx.Var("n", "int64")
    ids, table = relax.Var("ids", R.Tensor((64,), "{{dtype}}")), relax.Var("table", relax.TensorType((n, 2), "float32"))
    with builder.function("main", [ids, table]):
        index = R.minimum(R.astype(ids, "int32"), R.const(highest, "int32"))
        builder.emit_func_output(builder.emit(R.take(table, index, axis=0)))
    return builder.get()

mod = model(1000)
passes = [tvm.transform.module_pass(lambda *_: model(20), opt_level=0, name="Narrow")]
"""


@pytest.mark.parametrize("dtype", ["int64", pytest.param("float32", marks=pytest.mark.slow)])
def test_indices_cover_an_axis_of_symbolic_length(tmp_path, dtype):
    status, report = verified(write(tmp_path, "model.py", TAKES.format(dtype=dtype)))
    assert (status, report["steps"][0]["inputs"].endswith("n = 67")) == (1, True)


def test_an_index_out_of_range_in_the_data_is_bad_input(tmp_path):
    np.savez(tmp_path / "in.npz", ids=np.full(64, 5), table=np.ones((5, 2), "float32"))
    result = cli("verify", write(tmp_path, "model.py", TAKES.format(dtype="int64")), "--data", tmp_path / "in.npz")
    assert result.returncode == 2 and "ids" in result.stderr and "index 5 for an axis of 5" in result.stderr


REWRITTEN = f"""{RELAX}
def model(body):
    builder, (n, m) = relax.BlockBuilder(), (tvm.tirx.Var(name, "int64") for name in "nm")
    x, y = (relax.Var(name, relax.TensorType((size, 8), "float32")) for name, size in (("x", n), ("y", m)))
    ids = relax.Var("ids", R.Tensor((8,), "int32"))
    with builder.function("main", [x, y, ids]):
        builder.emit_func_output(builder.emit(body(x, y, ids)))
    return builder.get()

ones = R.const([1.0] * 8, "float32")
norm = lambda x, epsilon: R.nn.layer_norm(x, ones, ones, axes=[-1], epsilon=epsilon)
scores = lambda x, y: R.matmul(x, R.permute_dims(y))
mod = model(lambda x, y, ids: {{before}})
passes = [tvm.transform.module_pass(lambda *_: model(lambda x, y, ids: {{after}}), opt_level=0, name="Rewrite")]
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "after", "inputs"),
    [
        ("norm(x, 1e-5)", "norm(x, 1e-6)", "small data"),
        ("R.where(R.not_equal(ids, R.const(50256)), x, ones)", "R.add(x, R.const(0.0))", "compared with"),
        ("R.triu(scores(x, y))", "R.subtract(R.triu(scores(x, y)), from_row_8(R.triu(scores(x, y))))", "n = 9, m = 9"),
    ],
    ids=["epsilon", "padding", "two sizes"],
)
def test_inputs_reach_a_fault_that_usual_data_hides(tmp_path, before, after, inputs):
    rows = "\nfrom_row_8 = lambda s: R.where(R.greater(R.cumsum(R.ones_like(s), 0), R.const(8.0)), s, R.zeros_like(s))"
    status, report = verified(write(tmp_path, "model.py", REWRITTEN.format(before=before, after=after) + rows))
    assert status == 1 and inputs in report["steps"][0]["inputs"]
