"""Classes of operators that the app and the probe share, by the last part of their names."""

from __future__ import annotations

RESHAPES = frozenset({"reshape", "squeeze", "expand_dims", "batch_flatten", "flatten"})
DATA_MOVES = RESHAPES | {"cast", "astype", "transpose", "permute_dims", "layout_transform", "copy", "dropout"}


def short_name(op: str) -> str:
    return op.rpartition(".")[2]


def moves_data(op: str) -> bool:
    return short_name(op) in DATA_MOVES
