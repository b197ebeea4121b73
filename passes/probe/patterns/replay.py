"""Applies a table one entry at a time with TVM's pass, because each entry sees the result of the entries before it."""

from __future__ import annotations

import functools
from collections import Counter
from dataclasses import dataclass
from typing import Any, Callable, NamedTuple

from ...protocol.ir import SnapshotKey
from ...protocol.kinds import NodeKind
from .. import compat
from ..dialect import Walked
from ..names import original_name
from ..scopes import Scopes
from ..table import Entry, PassOptions, Table
from ..values import Values
from .pass_rules import PassRules, SiteCheck
from .sites import SiteGraph


class Enclosing(NamedTuple):
    """The partitioning function that ran a pattern pass. A user can add passes only before the whole function."""

    name: str
    input: Any
    scopes: Scopes  # around the function
    prepare: Callable[[Any], Any]  # from another input to what the pattern pass then gets, or None if it does not run


@dataclass
class PatternRun:
    """One run of a pattern pass, with everything needed to repeat it."""

    number: int
    name: str
    table: Table
    snapshot: SnapshotKey
    before: Any
    order: list[str]  # the functions, in the order in which TVM visits them
    after: Any  # None when the pass raised
    error: str
    scopes: Scopes
    weights_are_bound: bool  # if so, every remaining parameter is a real input
    enclosing: Enclosing | None


class EntryInput:
    """The module that one entry is applied to."""

    def __init__(self, mod: Any, rules: PassRules, values: Values, size: int | None = None) -> None:
        self.mod = mod
        self.rules = rules
        self.values = values
        self.functions = {
            original_name(name): function
            for name, function in compat.functions_of(mod).items()
            if isinstance(function, rules.dialect.function_class)
        }
        self.prelude = set(rules.dialect.prelude_names(mod))
        self._size = size
        self._graphs: dict[tuple[str, bool], SiteGraph] = {}

    @functools.cached_property
    def walks(self) -> dict[str, Walked]:
        """The walked functions. `walk` adds a Prelude function on demand."""
        own = (name for name in self.functions if name not in self.prelude)
        return {name: self.rules.dialect.walk(self.functions[name], self.values) for name in own}

    @property
    def size(self) -> int:
        """Roughly the number of nodes. A derived module inherits its input's size, which saves a walk."""
        if self._size is None:
            self._size = sum(len(walked.nodes) for walked in self.walks.values())
        return self._size

    def walk(self, function: str) -> Walked:
        if function not in self.walks:
            self.walks[function] = self.rules.dialect.walk(self.functions[function], self.values)
        return self.walks[function]

    def graph(self, function: str, opens_composites: bool = False) -> SiteGraph:
        if (function, opens_composites) not in self._graphs:
            self.walk(function)
            composite_name = self.rules.composite_name if opens_composites else None
            self._graphs[function, opens_composites] = SiteGraph(self.walks, function, composite_name)
        return self._graphs[function, opens_composites]

    def has_loose_operators(self) -> bool:
        """Whether any operator call is outside every composite."""
        own = (name for name in self.walks if self.rules.composite_name(self.functions[name]) is None)
        sites = (site for name in own for site in self.graph(name, opens_composites=True).sites)
        return any(site.kind is NodeKind.CALL and not site.owner for site in sites)

    def composite_calls(self) -> Counter[str]:
        calls: Counter[str] = Counter()
        for walked in self.walks.values():
            for node in walked.nodes:
                if node.kind is NodeKind.APPLY:
                    callee, expr = walked.nodes[node.inputs[0]], walked.exprs[node.inputs[0]]
                    function = expr if callee.kind is NodeKind.FUNCTION else self.functions.get(callee.op)
                    name = None if function is None else self.rules.composite_name(function)
                    if name is not None:
                        calls[name] += 1
        return calls

    def after(self, entry: Entry, check: SiteCheck, options: PassOptions, order: list[str]) -> tuple[EntryInput, int]:
        """Applies an entry. Returns the next entry's input, and the number of composites that TVM made."""
        accepted = 0

        def counting(root: Any, argument: Any) -> Any:
            nonlocal accepted
            answer = check(root, argument)
            accepted += bool(answer)
            return answer

        mod = self.rules.apply(self.mod, entry, counting, options, order)
        if mod is self.mod:
            return self, 0
        following = EntryInput(mod, self.rules, self.values, self.size)
        if self.rules.accepts_are_matches:
            return following, accepted
        return following, following.composite_calls()[entry.name] - self.composite_calls()[entry.name]


def own_check(entry: Entry) -> SiteCheck:
    check = entry.check
    return lambda root, argument: True if check is None else check(argument)
