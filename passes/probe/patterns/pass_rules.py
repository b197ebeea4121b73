"""What a pattern pass does with a structural match: Relay's PatternGrouper, or Relax's FuseOpsByPattern."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, Callable, NamedTuple

from ...protocol.kinds import Cause
from ...protocol.prose import Prose
from ..error_text import TVM_ERRORS
from ..table import CheckAnswer, Entry, PassOptions
from .match_rules import MatchRules
from .matcher import Matcher
from .pattern import Part
from .sites import Site, SiteGraph


class Obstacle(Enum):
    """Why the pass skips a site or raises at it, for the cases that have a known fix."""

    FUNCTION_ATTRIBUTE = auto()
    NO_DATAFLOW_BLOCK = auto()
    ALIAS = auto()
    NOT_FUSED = auto()


class Note(NamedTuple):
    """A sentence that explains a refusal or an error."""

    text: Prose = Prose()
    obstacle: Obstacle | None = None


class ConstantUse(NamedTuple):
    site: Site
    part: Part
    embedded: bool
    why: str


@dataclass
class Verdict:
    """Whether a structural match becomes a composite, and if not, why."""

    root: Site
    bound: dict[Part, list[Site]]
    members: list[Site]
    refusal: Cause | None = None
    culprit: Site | None = None
    other: Site | None = None  # the outside user, or the root of the other match
    note: Note = Note()
    composites: int = 0  # how many composite calls TVM makes of it
    reaches_check: bool = True
    constants: list[ConstantUse] = field(default_factory=list)

    def refuse(
        self, cause: Cause, note: Note | None = None, culprit: Site | None = None, other: Site | None = None
    ) -> None:
        self.refusal, self.note, self.culprit, self.other = cause, note or Note(), culprit, other


AnswerAt = Callable[[Site], CheckAnswer]
SiteCheck = Callable[[Any, Any], Any]  # gets a candidate's root, and what the entry's own check would get


class PassRules(MatchRules):
    refusals: tuple[Cause, ...]  # why the pass may refuse a structural match, in the order of its tests
    accepts_are_matches = False  # whether every candidate that its check accepts becomes one composite

    @abstractmethod
    def keeps_call_sites(self, options: PassOptions) -> bool:
        """Whether the real pass's result holds one composite call for each match."""

    @abstractmethod
    def why_skipped(self, function: str, expr: Any, options: PassOptions) -> Note | None:
        """Why the pass does not look into a function."""

    @abstractmethod
    def apply(self, mod: Any, entry: Entry, check: SiteCheck, options: PassOptions, order: list[str]) -> Any:
        """Applies one entry with TVM's own pass."""

    @abstractmethod
    def verdicts(self, matcher: Matcher, answer: AnswerAt, options: PassOptions) -> list[Verdict]:
        """Predicts what the pass does with each structural match."""

    def rewrite_verdicts(self, matcher: Matcher, answer: AnswerAt) -> list[Verdict]:
        """Like `verdicts`, for a rewrite. Its callback takes the place of the check."""
        return self.verdicts(matcher, answer, PassOptions(is_partition_call=True))

    @abstractmethod
    def composite_name(self, function: Any) -> str | None:
        """The name of a composite that the pass does not look into; None for any other function."""

    @abstractmethod
    def matches(self, graph: SiteGraph) -> Callable[[Any, Site], bool]:
        """TVM's own matcher, as a function of a DFPattern and a site of this graph. It may raise."""

    @abstractmethod
    def visited_in_order(self, graph: SiteGraph) -> list[Site]:
        """The nodes on which the pass tries a pattern's root."""

    def raising_match(self, matcher: Matcher) -> tuple[Site, Note] | None:
        """A match that the pass is known to raise on."""
        return None

    def matcher_raises(self, graph: SiteGraph) -> Callable[[Part, Site], bool]:
        matches = self.matches(graph)

        def raises(part: Part, site: Site) -> bool:
            try:
                matches(part.obj, site)
            except TVM_ERRORS:
                return True
            return False

        return raises
