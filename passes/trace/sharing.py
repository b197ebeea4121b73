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

from passlens.passes.protocol.candidate import ModuleText
from passlens.passes.protocol.ir import TINY_CONSTANT, Attrs, AttrsKey, Function, Pair
from passlens.passes.protocol.ir_types import Type
from passlens.passes.protocol.numerics import Difference
from passlens.passes.protocol.patterns import Miss, RuleAnswer
from passlens.passes.trace.local_paths import LocalPaths
from passlens.passes.trace.trace import Trace

_NUMBER = r"-?(?:\d+(?:\.\d*)?(?:e[-+]?\d+)?|nan|inf)"
_BETWEEN = r"(?:[\s,\[\]']|\.\.\.|\), np\.\w+\()+"
_NUMBERS = re.compile(rf"(?<![\w.]){_NUMBER}(?:{_BETWEEN}{_NUMBER})+(?!\w)")
_PADDING = re.compile(r"\d+, ?\d+(?:\], ?\[\d+, ?\d+)+")
_LISTED_INTEGERS = re.compile(r"-?\d+(?:[\s\[\]]*,[\s\[\]]*-?\d+)+")
_TIR_CONSTANT = re.compile(r"(?<=allocate_const\()\[[^\]]*\]")


def _without_weights(text: str, kept: re.Pattern[str]) -> str:
    """Replaces each long run of numbers, unless the run matches `kept`. numpy prints a large array with dots."""

    def shortened(run: re.Match[str]) -> str:
        is_long = len(re.split(_BETWEEN, run[0])) > TINY_CONSTANT or "..." in run[0]
        return "…" if is_long and not kept.fullmatch(run[0]) else run[0]

    return _NUMBERS.sub(shortened, text)


class Redactor(LocalPaths):
    def __init__(self, files: Iterable[str] = (), sources: str = "") -> None:
        typed = [os.path.dirname(file) for file in files if os.path.isabs(file) or os.path.isfile(file)]
        own = [
            *typed,
            *map(os.path.abspath, typed),
            *(os.path.abspath(folder).removeprefix(os.getcwd() + os.sep) for folder in typed),
        ]
        super().__init__([os.getcwd(), os.path.expanduser("~"), tempfile.gettempdir(), *own], sources)

    def from_message(self, text: str) -> str:
        return _without_weights(super().from_message(text), _PADDING)

    def from_check(self, text: str) -> str:
        """Keeps the lists of sizes in a check's code. Only old traces hold weights that a check saw."""
        return _without_weights(super().from_message(text), _LISTED_INTEGERS)

    def _from_pair(self, pair: Pair) -> Pair:
        """TVM compares the exact text, so a digest keeps two paths of one name unequal."""
        text, exact = map(self.from_module, pair)
        return text, exact if exact == pair[1] else f"{exact} #{hashlib.sha256(pair[1].encode()).hexdigest()[:8]}"

    def from_attrs(self, table: dict[AttrsKey, Attrs]) -> dict[AttrsKey, Attrs]:
        return {key: {name: self._from_pair(pair) for name, pair in attrs.items()} for key, attrs in table.items()}

    def from_type(self, ty: Type) -> Type:
        """A symbol's name comes from the model, and may be anything."""
        return dataclasses.replace(_redacted(ty, self, self.from_module), exact=self._from_pair(ty.pair)[1])


def for_sharing(trace: Trace) -> Trace:
    """A redacted copy, or the trace itself if it holds nothing to take out."""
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

    # The module comes first, because it tells which names in the messages are layers.
    functions = {key: redacted_function(function) for key, function in trace.functions.items()}
    attrs = redactor.from_attrs(trace.attrs)
    types = {key: redactor.from_type(ty) for key, ty in trace.types.items()}
    shared: Trace = _redacted(
        dataclasses.replace(trace, functions={}, types={}, attrs={}, tour=[]), redactor, redactor.from_message
    )
    shared.functions, shared.types, shared.attrs, shared.tour = functions, types, attrs, trace.tour
    return trace if shared == trace else shared


def _redacted(value: Any, redactor: Redactor, rule: Callable[[str], str]) -> Any:
    """A copy of a part of a trace, with `rule` applied to each string."""
    if type(value) in (list, tuple):
        return type(value)(_redacted(item, redactor, rule) for item in value)
    if isinstance(value, dict):
        return {_redacted(key, redactor, rule): _redacted(item, redactor, rule) for key, item in value.items()}
    if not dataclasses.is_dataclass(value) or isinstance(value, type):
        return rule(value) if type(value) is str else value
    if isinstance(value, Difference) and value.is_of_weights:
        return dataclasses.replace(value, values=("", ""))
    if isinstance(value, ModuleText):  # its large constants are made up
        return dataclasses.replace(value, text=_TIR_CONSTANT.sub("[…]", redactor.from_module(value.text)))
    if isinstance(value, Miss | RuleAnswer) and value.check and value.check.outcome is not None:  # it did not raise
        rule = redactor.from_check
    fields = {field.name: _redacted(getattr(value, field.name), redactor, rule) for field in dataclasses.fields(value)}
    return dataclasses.replace(value, **fields)
