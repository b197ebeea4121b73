"""Reads names out of a TFLite file, and edits a copy of its bytes."""

from __future__ import annotations

import struct
from collections import Counter
from typing import Any, Sequence

INPUTS, OUTPUTS, OPERATORS = 6, 8, 10  # offsets in the vtable of a SubGraph


def tensor_names(graph: Any) -> list[str]:
    """A name that is empty or not unique gets the tensor's index."""
    names = [(graph.Tensors(index).Name() or b"").decode() for index in range(graph.TensorsLength())]
    counts = Counter(names)
    return [name if name and counts[name] == 1 else f"{name}#{index}" for index, name in enumerate(names)]


def operator_name(code: Any) -> str:
    import tflite

    builtin = max(code.BuiltinCode(), code.DeprecatedBuiltinCode())
    return (code.CustomCode() or b"").decode() or str(
        tflite.utils.BUILTIN_OPCODE2NAME.get(builtin, f"OPERATOR_{builtin}")
    )


def replace_tensors(content: bytearray, table: Any, vector: int, indices: Sequence[int]) -> None:
    """A flatbuffer's vector cannot grow in place, so a new one is appended, and the subgraph points to that."""
    field = table.Pos + table.Offset(vector)
    content += bytes(-len(content) % 4)
    struct.pack_into("<I", content, field, len(content) - field)
    content += struct.pack(f"<I{len(indices)}i", len(indices), *indices)


def keep_operators(content: bytearray, graph: Any, kept: Sequence[int]) -> None:
    """The subgraph then lists no other operator."""
    start = graph._tab.Vector(graph._tab.Offset(OPERATORS))
    offsets = (graph.Operators(position)._tab.Pos - start - 4 * slot for slot, position in enumerate(kept))
    struct.pack_into(f"<{len(kept) + 1}I", content, start - 4, len(kept), *offsets)
