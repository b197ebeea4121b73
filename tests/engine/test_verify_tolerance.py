"""Small faults in half precision and in quantised models differ, and rewrites that only round otherwise do not."""

import json

import pytest
from support import cli, write

# One process checks all the pairs, since starting TVM and compiling are most of the cost.
SCRIPT = """
import numpy as np
import tvm
from tvm import relax
from tvm.relax import op

TWO, HALF = relax.const(2.0), relax.const(0.5)


def half(value, dtype="bfloat16"):
    return relax.const(np.array(value).astype(dtype), dtype)


def norm(x, epsilon):
    return op.nn.layer_norm(x, half(np.linspace(0.5, 1.5, 16), "float16"), half([0] * 16, "float16"), -1, epsilon)


def relu6(x):
    return op.clip(x, 0.0, 6.0)


def narrowed(x):
    return op.astype(x, "bfloat16")


def scaled(x, dtype):
    return op.astype(x * relax.const(1001, "int16"), dtype)


def truncated(x):
    steps = op.trunc(x / relax.const(0.02)) + relax.const(-110.0)
    return op.astype(op.clip(steps, -128.0, 127.0), "int8")


def rounded(x):
    return op.quantize(x, relax.const(0.02), relax.const(-110, "int8"))


def smoothed(x):
    total = op.sum(op.astype(x, "float32"), axis=1)
    return op.quantize(total, relax.const(64.0), relax.const(0, "int8"))


def shifted(x):
    return op.right_shift(x, relax.const(6, "int8"))


def module(dtype, body):
    x, builder = relax.Var("x", relax.TensorType([32, 16], dtype)), relax.BlockBuilder()
    with builder.function("main", [x]):
        builder.emit_func_output(builder.emit(body(x)))
    return builder.get()


for name, (dtype, before, after) in {
    "epsilon": ("float16", lambda x: norm(x, 1e-5), lambda x: norm(x, 1e-3)),
    "quick_gelu": ("bfloat16", op.nn.gelu, lambda x: x * op.sigmoid(x * half(1.702))),
    "scale": ("bfloat16", lambda x: x + x, lambda x: (x + x) * half(1.016)),
    "reciprocal": ("bfloat16", lambda x: x / half(7), lambda x: x * half(1 / 7)),
    "folded": ("bfloat16", lambda x: x * half(1.37) * half(0.77), lambda x: x * half(1.3671875 * 0.76953125)),
    "whole": ("float32", lambda x: x * relax.const(1.003), lambda x: op.astype(narrowed(x) * half(1.003), "float32")),
    "integers": ("int16", lambda x: scaled(x, "float32"), lambda x: op.astype(scaled(x, "bfloat16"), "float32")),
    "bound": ("float32", lambda x: op.nn.relu(x / TWO) + relu6(x), lambda x: relu6(x * HALF) + relu6(x)),
    "truncation": ("float32", lambda x: smoothed(rounded(x)), lambda x: smoothed(truncated(x))),
    "shifted": ("float32", lambda x: shifted(rounded(x)), lambda x: shifted(truncated(x))),
}.items():
    tvm.transform.module_pass(lambda *_: module(dtype, after), opt_level=0, name=name)(module(dtype, before))
"""


@pytest.fixture(scope="module")
def steps(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tolerance")
    cli("run", "--verify", "--dialect", "relax", "-o", "all.passlens", write(folder, "pairs.py", SCRIPT), cwd=folder)
    report = json.loads(cli("verify", folder / "all.passlens", "--json").stdout)
    return {step["name"]: step for step in report["steps"]}


@pytest.mark.parametrize("name", ["epsilon", "quick_gelu", "scale"])
def test_a_fault_that_the_rounding_of_half_precision_drowns_shows_in_float32(steps, name):
    assert steps[name]["verdict"] == "differs" and "float32" in steps[name]["note"]


@pytest.mark.parametrize("name", ["reciprocal", "folded", "whole", "integers"])
def test_what_was_rounded_to_half_precision_stays_noise_in_float32(steps, name):
    assert steps[name]["verdict"] == "same" and steps[name]["error"] > 0


def test_a_new_bound_is_given_large_data_although_the_module_had_such_a_bound(steps):
    assert steps["bound"]["verdict"] == "differs"


def test_truncation_differs_although_later_rounding_is_as_large(steps):
    assert steps["truncation"]["verdict"] == "differs"


def test_an_integer_operator_that_makes_an_error_rare_does_not_cancel_it(steps):
    assert steps["shifted"]["verdict"] == "differs"
