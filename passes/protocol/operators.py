"""Classes of operators that the app and the probe share, by the last part of their names."""

from __future__ import annotations

RESHAPES = frozenset({"reshape", "squeeze", "expand_dims", "batch_flatten", "flatten"})
DATA_MOVES = RESHAPES | {"cast", "astype", "transpose", "permute_dims", "layout_transform", "copy", "dropout"}
ALLOCATE_TENSOR = "alloc_tensor"
# Two calls of one of these are two values or two effects, even with equal operands.
IMPURE = frozenset(
    """alloc_tensor alloc_storage kill_tensor kill_storage kill_object invoke_tvm_op shape_func call_packed
    call_inplace_packed call_tir_inplace call_tir_dyn call_builtin_with_ctx call_py_func invoke_closure print
    assert_op debug""".split()  # noqa: SIM905
)


def short_name(op: str) -> str:
    return op.rpartition(".")[2]


def moves_data(op: str) -> bool:
    return short_name(op) in DATA_MOVES
