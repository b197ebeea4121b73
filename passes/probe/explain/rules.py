"""What an explanation needs to know of a dialect's matcher and its pattern pass."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Callable

from .. import compat
from ..dialect import Dialect, Entry
from .pattern import Part
from .sites import Site, View

if TYPE_CHECKING:
    from .check_trace import Answer
    from .matcher import Matcher


@dataclass
class Verdict:
    """What becomes of a site at which the structure matches."""

    outcome: str  # match, or a cause: check, escape, overlap, skipped
    root: Site
    bound: dict[Part, list[Site]]
    members: list[Site]
    culprit: Site | None = None
    other: Site | None = None  # the outside user, or the root of the other match
    detail: str = ""
    composites: int = 0  # how many composite calls TVM makes of it
    reaches_check: bool = True
    constants: list[tuple[Site, Part, bool, str]] = field(default_factory=list)  # with: embedded, and why


class Rules(ABC):
    kit: Any  # the module with wildcard, is_op and the rest
    add: str
    multiply: str
    divide: str
    dominator_skips_leaves = False
    accepts_are_matches = False  # whether every candidate that its check accepts becomes one composite

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self._answers: dict[Any, bool] = {}
        self._held: list[Any] = []

    def holds(self, part: Part, site: Site, attribute: str | None = None) -> bool:
        """TVM's answer to a leaf or a constraint. What makes TVM raise does not hold; the real pass reports it."""
        about = site.node.get("attrs" if part.kind == "attr" else "type") if part.children else None
        key = (compat.handle(part.obj), attribute, site.kind, site.op, about or compat.handle(site.expr))
        if key not in self._answers:
            self._held.append((part.obj, site.expr))  # a freed object's handle could come back as another's
            try:
                self._answers[key] = bool(self.ask(part, site, attribute))
            except Exception:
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

    def takes_more_arguments(self, part: Part, site: Site) -> bool:
        return False

    def is_hidden_default(self, site: Site, attribute: str) -> bool:
        return False

    def keeps_call_sites(self, options: tuple[Any, ...]) -> bool:
        """Whether the real pass's result holds one composite call for each match."""
        return True

    @abstractmethod
    def skip_reason(self, name: str, function: Any, options: tuple[Any, ...]) -> str:
        """Why the pass does not look into a function, or nothing."""

    @abstractmethod
    def apply(
        self, mod: Any, entry: Entry, check: Callable[[Any, Any], bool], options: tuple[Any, ...], order: list[str]
    ) -> Any:
        """Real TVM applies one entry. `check` gets each candidate's root, and what the entry's check would get."""

    @abstractmethod
    def verdicts(self, view: View, matcher: Matcher, answer: Callable[[Site], Answer], options: Any) -> list[Verdict]:
        """Our reading of what the pass does with every site at which the structure matches."""

    @abstractmethod
    def locate_error(self, view: View, matcher: Matcher, message: str) -> tuple[Site | None, str]:
        """The site at which the pass raised, and what there is to add to TVM's message."""

    def rebuilt(self, part: Part, children: list[Any]) -> Any:
        """A pattern object like this part's, over other children."""
        make, obj = type(part.obj), part.obj
        if part.kind == "call":
            return make(children[0], None if part.any_arity else children[1:])
        if part.kind in ("tuple", "unordered"):
            return make(children)
        if part.kind == "function":
            return make(None if part.any_arity else children[:-1], children[-1])
        extra = {"field": ("index",), "attr": ("attrs",), "dtype": ("dtype",), "shape": ("shape",)}
        names = extra.get(part.kind, ("type", "ty", "struct_info") if part.kind == "type" else ())
        return make(*children, *(getattr(obj, name) for name in names if hasattr(obj, name)))
