"""Decides what may leave this machine. Every export goes through `for_sharing`, and a reduced file through `Redactor`.

Two things are taken out: the folders of local paths, and the values of weights.
"""

from __future__ import annotations

import dataclasses
import hashlib
import os
import re
import tempfile
from collections.abc import Callable, Iterable
from typing import Any

from passes.model.local_paths import LocalPaths
from passes.model.trace import Trace
from passes.probe.protocol.ir import TINY_CONSTANT, Attrs, AttrsKey, Function, Pair
from passes.probe.protocol.numbers import Gap

_NUMBER = r"-?\d+(?:\.\d*)?(?:e[-+]?\d+)?"
_NUMBERS = re.compile(rf"[\[(][\s\[(]*{_NUMBER}(?:(?:[\s,\[\]]|\.\.\.)+{_NUMBER})+(?:,?\s*(?:\]|\.\.\.))*")
_PAIRS = re.compile(r"\[(?:\[\d+, \d+\](?:, )?)+\]")  # a padding
_TIR_CONSTANT = re.compile(r"(?<=allocate_const\()\[[^\]]*\]")


def _unless_weights(listed: re.Match[str]) -> str:
    """Of numbers as a list, a tuple or numpy prints them. numpy shortens a large array to six numbers and dots."""
    text = listed[0]
    is_large = len(re.findall(_NUMBER, text)) > TINY_CONSTANT or "..." in text
    return f"{text[0]}…{text[-1] if text[-1] == ']' else ''}" if is_large and not _PAIRS.fullmatch(text) else text


class Redactor(LocalPaths):
    def __init__(self, files: Iterable[str] = (), sources: str = "") -> None:
        typed = [os.path.dirname(file) for file in files if os.path.isabs(file) or os.path.isfile(file)]
        own = [*typed, *map(os.path.abspath, typed)]
        super().__init__([os.getcwd(), os.path.expanduser("~"), tempfile.gettempdir(), *own], sources)

    def from_message(self, text: str) -> str:
        return _NUMBERS.sub(_unless_weights, super().from_message(text))

    def from_attrs(self, table: dict[AttrsKey, Attrs]) -> dict[AttrsKey, Attrs]:
        """TVM compares attributes, so a digest keeps two paths of one name unequal."""

        def redacted(pair: Pair) -> Pair:
            if (exact := self.from_module(pair[1])) == pair[1]:
                return pair
            return self.from_module(pair[0]), f"{exact} #{hashlib.sha256(pair[1].encode()).hexdigest()[:8]}"

        return {key: {name: redacted(pair) for name, pair in attrs.items()} for key, attrs in table.items()}


def for_sharing(trace: Trace) -> Trace:
    """The trace itself, if it holds nothing to take out."""
    redactor = Redactor([trace.source, *(step.name for step in trace.steps)], trace.source)
    spans = {node.span for function in trace.functions.values() for node in function.nodes}
    changed_spans = {span: new for span in spans if (new := redactor.from_module(span)) != span}

    def redacted_function(function: Function) -> Function:
        nodes = [
            dataclasses.replace(node, span=changed_spans[node.span]) if node.span in changed_spans else node
            for node in function.nodes
        ]
        return dataclasses.replace(
            function, nodes=nodes, text=_TIR_CONSTANT.sub("[…]", redactor.from_module(function.text))
        )

    def redacted(value: Any) -> Any:
        if isinstance(value, Gap) and value.is_of_weights:
            return dataclasses.replace(value, values=("", ""))
        return redactor.from_message(value) if type(value) is str else value

    # The module comes first, because it tells which names in the messages are layers.
    functions = {key: redacted_function(function) for key, function in trace.functions.items()}
    attrs = redactor.from_attrs(trace.attrs)
    shared: Trace = _rewritten(dataclasses.replace(trace, functions={}, types={}, attrs={}), redacted)
    shared.functions, shared.types, shared.attrs = functions, trace.types, attrs
    return trace if shared == trace else shared


def _rewritten(value: Any, change: Callable[[Any], Any]) -> Any:
    """A copy, in which `change` has had each string and each record."""
    if type(value) in (list, tuple):
        return type(value)(_rewritten(item, change) for item in value)
    if isinstance(value, dict):
        return {change(key): _rewritten(item, change) for key, item in value.items()}
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        record = change(value)
        fields = {field.name: _rewritten(getattr(record, field.name), change) for field in dataclasses.fields(record)}
        return dataclasses.replace(record, **fields)
    return change(value)
