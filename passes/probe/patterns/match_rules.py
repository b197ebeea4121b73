"""How Relay's and Relax's matchers differ, and a cache of TVM's answers for leaves and constraints."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

from ...protocol.kinds import PartKind
from .. import compat
from ..dialect import Dialect
from ..error_text import TVM_ERRORS
from .pattern import Part, wanted_type
from .sites import Site

_CONSTRAINT_FIELDS = {PartKind.ATTR: "attrs", PartKind.DTYPE: "dtype", PartKind.SHAPE: "shape"}


class MatchRules(ABC):
    add: str
    multiply: str
    divide: str
    dominator_skips_leaves = False

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self._answers: dict[Any, bool] = {}
        self._keep_alive: list[Any] = []

    def holds(self, part: Part, site: Site, attribute: str | None = None) -> bool:
        """Whether TVM matches a leaf or a constraint. An error counts as no match; the real pass reports it."""
        tested = (site.node.attrs if part.kind is PartKind.ATTR else site.node.type) if part.children else None
        key = (compat.handle(part.obj), attribute, site.kind, site.op, tested or compat.handle(site.expr))
        if key not in self._answers:
            self._keep_alive.append((part.obj, site.expr))  # a freed object's handle could be reused
            try:
                self._answers[key] = bool(self.ask(part, site, attribute))
            except TVM_ERRORS:
                self._answers[key] = False
        return self._answers[key]

    @abstractmethod
    def ask(self, part: Part, site: Site, attribute: str | None) -> bool: ...

    @abstractmethod
    def type_of(self, site: Site) -> Any: ...

    @abstractmethod
    def commutes(self, part: Part, site: Site) -> bool: ...

    @abstractmethod
    def swapped(self, parts: list[Part], sites: list[Site]) -> list[tuple[Part, Site]]:
        """The pairs, in order, of the matcher's second try at a commutative operator."""

    def hold_together(self, constraints: list[tuple[Part, Site]]) -> bool:
        """Whether type constraints that each match alone also agree on their symbolic sizes."""
        return True

    def is_hidden_default(self, site: Site, attribute: str) -> bool:
        return False

    def on_wildcard(self, constraint: Part, attribute: str | None = None) -> Any:
        """The constraint, or one of its attributes, as a TVM pattern on a wildcard."""
        obj, anything = constraint.obj, self.dialect.dpl.wildcard()
        if attribute:
            return anything.has_attr({attribute: obj.attrs[attribute]})
        if constraint.kind is PartKind.TYPE:
            return type(obj)(anything, wanted_type(obj))
        return type(obj)(anything, getattr(obj, _CONSTRAINT_FIELDS[constraint.kind]))
