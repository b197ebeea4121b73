"""The layer name of an ONNX node, which is the same in the file's own graph and in both dialects."""

from __future__ import annotations


class NodeNames:
    """Names nodes as Relay's importer does. Give it every node in order, and a subgraph's nodes after their owner."""

    def __init__(self) -> None:
        self._unnamed: dict[str, int] = {}

    def next(self, name: str, op_type: str) -> str:
        if name:
            return name
        number = self._unnamed[op_type] = self._unnamed.get(op_type, -1) + 1
        return f"{op_type}_{number}"
