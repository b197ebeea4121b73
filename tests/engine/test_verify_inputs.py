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
