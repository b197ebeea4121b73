"""Finds the functions of a module, and the nodes in them, that are enough to make it raise."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace
from typing import Any, Callable, Iterator

from ...protocol.kinds import CALLS, NodeKind
from .. import compat
from ..dialect import Walked
from ..excerpt import REBUILT, ROLES, excerpt, module_of
from ..values import Values
from .bisection import FEW, Bisection
from .trials import Trials

_PASSED_THROUGH = (NodeKind.LET, NodeKind.SCOPE)
MAX_ALONE = 20  # calls that are tried one by one


@dataclass(frozen=True)
class Part:
    """Some nodes, which take the place of one of the module's functions."""

    home: str  # the global function that they are written in
    walked: Walked
    kept: tuple[int, ...]
    is_promoted: bool = False  # they are from a function that the replaced one calls
    unused: tuple[int, ...] = ()  # parameters that stay in any case

    @property
    def calls(self) -> list[int]:
        return [position for position in self.kept if self.walked.nodes[position].kind in CALLS]

    @property
    def is_plain(self) -> bool:
        """Whether it has only operators as a model has them, and no kernel, function or annotation."""
        nodes = self.walked.nodes
        operands = (nodes[operand] for position in self.kept for operand in nodes[position].inputs)
        has_callee = any(node.kind in (NodeKind.GLOBAL, NodeKind.FUNCTION, NodeKind.EXTERN) for node in operands)
        return not has_callee and not any(nodes[at].op.startswith("annotation.compiler") for at in self.kept)

    def bypasses(self, call: int) -> Iterator[Part]:
        """The part without a call in its middle, whose users take one of its operands of the same type."""
        nodes = self.walked.nodes
        users = [user for user in self.kept if call in nodes[user].inputs]
        for operand in dict.fromkeys(nodes[call].inputs if users else ()):
            if nodes[operand].type == nodes[call].type:
                rewired = [*nodes]
                for user in users:
                    inputs = (operand if own == call else own for own in nodes[user].inputs)
                    rewired[user] = replace(nodes[user], inputs=(*inputs,))
                kept = (position for position in self.kept if position != call)
                yield replace(self, walked=replace(self.walked, nodes=rewired), kept=(*kept,))


def _upstream(walked: Walked, start: list[int]) -> list[int]:
    """The computations that some nodes are or depend on. Those inside a function that they call do not count."""
    found, pending = set(), [*start]
    while pending:
        position = pending.pop()
        if position not in found and walked.nodes[position].kind is not NodeKind.FUNCTION:
            found.add(position)
            pending += walked.nodes[position].inputs
    return sorted(position for position in found if walked.nodes[position].kind in REBUILT)


def _body_of(walked: Walked, function: int) -> tuple[int, ...]:
    return (*_upstream(walked, [walked.nodes[function].inputs[-1]]),)


def _without_lets(walked: Walked) -> Walked:
    """Each user of a `let` variable takes its value instead."""

    def value_of(position: int) -> int:
        while walked.nodes[position].kind in _PASSED_THROUGH:
            position = walked.nodes[position].inputs[-1]
        return position

    if not any(node.kind is NodeKind.LET for node in walked.nodes):
        return walked
    nodes = [
        replace(node, inputs=(*map(value_of, node.inputs),)) if node.kind in REBUILT else node for node in walked.nodes
    ]
    return replace(walked, nodes=nodes)


class Shrinker:
    """`parts` has the functions that are kept, with None for one that is whole. Unless it is empty, they raise."""

    def __init__(self, mod: Any, trials: Trials, values: Values) -> None:
        self.mod, self.trials, self.values = mod, trials, values
        self.dialect = dialect = trials.dialect
        self.functions = compat.functions_of(mod)
        self.parts: dict[str, Part | None] = {}
        self.walk = functools.lru_cache(None)(self._walk)
        prelude = dialect.prelude_names(mod)
        self._own = [name for name in sorted(self.functions, key="main".__ne__) if name not in prelude]
        self._is_typed = all(dialect.is_typed(self.functions[name]) for name in self._own if self._is_graph(name))

    def _is_graph(self, name: str) -> bool:
        return isinstance(self.functions.get(name), self.dialect.function_class)

    def _walk(self, name: str) -> Walked:
        walked = self.dialect.walk(self.functions[name], self.values)
        if not self.dialect.is_typed(self.functions[name]):
            self.dialect.lend_types(walked, self.mod, name, self.values)
        return _without_lets(walked)

    def _callees(self, name: str) -> set[str]:
        nodes = self.walk(name).nodes if self._is_graph(name) else []
        return {node.op for node in nodes if node.kind is NodeKind.GLOBAL} - {name}

    def module(self) -> Any:
        return self.module_of(self.parts)

    def module_with(self, name: str, part: Part) -> Callable[[], Any]:
        """For a trial, which builds the module in its own process."""
        return lambda: self.module_of({**self.parts, name: part})

    def module_of(self, parts: dict[str, Part | None]) -> Any:
        """Raises what TVM raises, if the parts make no valid module."""
        table = {}
        for name, part in parts.items():
            function = self.functions[name] if part is None else self._function_of(name, part)
            table.update(module_of(self.dialect, self.values, self.mod, name, function).functions)
        mod = compat.with_functions(self.mod, table)
        return self.dialect.typed(mod) if self._is_typed and any(parts.values()) else mod

    def _function_of(self, name: str, part: Part) -> Any:
        function = excerpt(self.dialect, part.walked, part.kept, is_tidy=True, unused=part.unused)
        return self.dialect.as_entry(function, name, ROLES) if part.is_promoted else function

    def _raises_with(self, parts: dict[str, Part | None]) -> bool:
        return self.trials.still_raises(lambda: self.module_of(parts))

    def shrink(self) -> bool:
        """False if it does not raise in the same way once the module is put together again."""
        called = set().union(*map(self._callees, self._own))
        roots = [name for name in self._own if name == "main" or name not in called]
        if len(roots) == 1 and self._is_graph(roots[0]):  # a part that raises spares a run of the whole
            self._cut(roots[0])
            return bool(self.parts) or self._take(roots[0], None)
        if not self._raises_with(dict.fromkeys(roots)):
            return False
        functions = Bisection(roots, lambda names: bool(names) and self._raises_with(dict.fromkeys(names)))
        try:
            functions.drop_others(needed=0)
        finally:
            self.parts = dict.fromkeys(functions.kept)
        for name in filter(self._is_graph, functions.kept):
            self._cut(name)
        return True

    def _cut(self, name: str) -> None:
        walked = self.walk(name)
        whole = Part(name, walked, _body_of(walked, -1))
        if self._take(name, replace(whole, kept=())):
            return
        # Without control flow or shape casts, a function may be invalid as a whole and still have a valid part.
        alone = (replace(whole, kept=(call,)) for call in whole.calls[:MAX_ALONE])
        # What is wrong with a model is often wrong from its first layer on, and a short prefix runs much faster.
        prefixes = [replace(whole, kept=whole.kept[: len(whole.kept) // 8])] * (len(whole.kept) > 8 * FEW)
        starts = (*prefixes, whole, replace(whole, unused=walked.nodes[-1].inputs[:-1]), *alone)
        part = next((start for start in starts if self._take(name, start)), None)
        while part:
            part = self._without_middle(name, self._smallest(name, part))
            part = next((inner for inner in self._called_by(part) if self._take(name, inner)), None)

    def _take(self, name: str, part: Part | None) -> bool:
        parts = {**self.parts, name: part}
        if raises := self._raises_with(parts):
            self.parts = parts
        return raises

    def _bisection(self, name: str, part: Part) -> Bisection[int]:
        return Bisection(part.kept, lambda kept: self._take(name, replace(part, kept=(*kept,))))

    def _smallest(self, name: str, whole: Part) -> Part:
        nodes = self._bisection(name, whole)
        nodes.halve()
        nodes.drop_last()
        nodes.drop_others()
        # A cut turns a known value into a parameter, and that may bring the same error about at a sound node.
        upstream = sorted({*_upstream(whole.walked, nodes.kept)} & {*whole.kept})
        if upstream != nodes.kept and not self._raises_with({**self.parts, name: replace(whole, kept=(*upstream,))}):
            self.parts[name], nodes = whole, self._bisection(name, whole)
            nodes.drop_last()
            nodes.drop_others()
        return replace(whole, kept=(*nodes.kept,))

    def _without_middle(self, name: str, part: Part) -> Part:
        """A cut keeps every call between two that are needed."""
        shorter = part
        for call in reversed(part.calls if part.is_plain else []):
            shorter = next((own for own in shorter.bypasses(call) if self._take(name, own)), shorter)
        if shorter is part:
            return part
        nodes = self._bisection(name, shorter)  # those that only fed a call that is gone
        nodes.drop_others(needed=0)
        return replace(shorter, kept=(*nodes.kept,))

    def _called_by(self, part: Part) -> Iterator[Part]:
        nodes = part.walked.nodes
        for callee in (nodes[call].inputs[0] for call in reversed(part.calls) if nodes[call].kind is NodeKind.APPLY):
            if nodes[callee].kind is NodeKind.FUNCTION:
                yield Part(part.home, part.walked, _body_of(part.walked, callee), is_promoted=True)
            elif (
                nodes[callee].kind is NodeKind.GLOBAL and self._is_graph(home := nodes[callee].op) and home != part.home
            ):
                yield Part(home, self.walk(home), _body_of(self.walk(home), -1), is_promoted=True)

    @property
    def operators(self) -> int:
        """Without those of the functions that it calls."""
        whole = (self.walk(name).nodes for name, part in self.parts.items() if part is None and self._is_graph(name))
        in_parts = sum(len(part.calls) for part in self.parts.values() if part)
        return in_parts + sum(node.kind in CALLS for nodes in whole for node in nodes)

    @property
    def guilty(self) -> str | None:
        """The function that has kept some nodes, or else one that could not be cut."""
        cut = [name for name, part in self.parts.items() if part and part.kept]
        whole = [name for name, part in self.parts.items() if part is None]
        return next(iter(cut[::-1] or whole[::-1]), None)
