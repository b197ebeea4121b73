"""Applies a table one entry at a time with real TVM, because entry k never saw the module that the pass was given."""

from __future__ import annotations

from collections import Counter
from typing import Any, Callable

from .. import compat
from ..dialect import Entry, Walked
from ..names import original_name
from ..values import Values
from .rules import Rules
from .sites import View, composite_name


class Stage:
    """A module between two entries."""

    def __init__(self, mod: Any, rules: Rules, values: Values) -> None:
        self.mod = mod
        self.rules = rules
        self.values = values
        dialect = rules.dialect
        graphs = {name: f for name, f in compat.functions_of(mod).items() if isinstance(f, dialect.function_class)}
        self.functions = {original_name(name): function for name, function in graphs.items()}
        self.prelude = set(dialect.prelude_names(mod))
        self.walks: dict[str, Walked] = {}
        for name, function in self.functions.items():
            if name not in self.prelude:
                self.walks[name] = dialect.walk(function, values)
        self._views: dict[tuple[str, bool], View] = {}

    def view(self, name: str, see_through: bool) -> View:
        if name not in self.walks:
            self.walks[name] = self.rules.dialect.walk(self.functions[name], self.values)
        if (name, see_through) not in self._views:
            self._views[name, see_through] = View(self.walks, name, see_through)
        return self._views[name, see_through]

    def composite_calls(self) -> Counter[str]:
        calls: Counter[str] = Counter()
        for walked in self.walks.values():
            for node in walked.nodes:
                if node["kind"] == "apply":
                    callee, expr = walked.nodes[node["inputs"][0]], walked.exprs[node["inputs"][0]]
                    function = expr if callee["kind"] == "function" else self.functions.get(callee.get("op", ""))
                    name = None if function is None else composite_name(function)
                    calls.update([] if name is None else [name])
        return calls


def advance(
    stage: Stage, entry: Entry, check: Callable[[Any, Any], bool], options: tuple[Any, ...], order: list[str]
) -> tuple[Stage, int]:
    """The stage after an entry, and how many composites TVM made for it."""
    accepted = 0

    def counting(root: Any, argument: Any) -> bool:
        nonlocal accepted
        answer = check(root, argument)
        accepted += bool(answer)
        return answer

    rules = stage.rules
    mod = rules.apply(stage.mod, entry, counting, options, order)
    if mod is stage.mod:
        return stage, 0
    following = Stage(mod, rules, stage.values)
    if rules.accepts_are_matches:
        return following, accepted
    return following, following.composite_calls()[entry.name] - stage.composite_calls()[entry.name]


def plain_check(entry: Entry) -> Callable[[Any, Any], bool]:
    check = entry.check
    return lambda root, argument: True if check is None else check(argument)
