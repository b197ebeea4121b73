"""The rules by which TVM's own passes stop, and the cause that each is reported under."""

from __future__ import annotations

from enum import Enum, auto

from passlens.passes.trace import Kind


class BoundaryCause(Kind):
    """docs/boundaries.md has an example of each."""

    OP_KIND = "op_kind"
    OTHER_USER = "other_user"
    SHAPE = "shape"
    LIMIT = "limit"
    BARRIER = "barrier"
    DISABLED = "disabled"
    CYCLE = "cycle"
    OTHER_TARGET = "other_target"
    NOT_MERGED = "not_merged"
    PARAMETER = "parameter"
    NOT_FOLDABLE = "not_foldable"
    LAYOUT = "layout"
    UNEXPLAINED = "unexplained"


class Rule(Enum):
    """Finer than a cause: each rule has its own sentence in viz/reports/."""

    OPAQUE = auto()
    REDUCTION = auto()
    AFTER_ANCHOR = auto()
    BEFORE_ANCHOR = auto()
    TWO_ANCHORS = auto()
    INJECTIVE = auto()
    INTO_TUPLE = auto()
    BLOCKED_PATH = auto()
    PATHS_NEVER_MEET = auto()
    BROADCASTS = auto()
    DEPTH = auto()
    ARGUMENTS = auto()
    POSTPONED = auto()
    STOPPED = auto()
    LET = auto()
    CONTROL_FLOW = auto()
    REBOUND = auto()
    NO_DATAFLOW = auto()
    BLOCK_ENDS = auto()
    THROUGH_TUPLE = auto()
    IN_FUNCTION = auto()
    CLOSED_FUNCTION = auto()
    LEVEL = auto()
    NOT_LOWERED = auto()
    NOT_ANNOTATED = auto()
    SKIPPED_FUNCTION = auto()
    SKIPPED_PASS = auto()
    CYCLE = auto()
    CYCLE_OF_GROUPS = auto()
    OTHER_TARGET = auto()
    TUPLE_ELSEWHERE = auto()
    EMPTY_REGION = auto()
    NOT_MERGED = auto()
    ALREADY_WRAPPED = auto()
    INPUT = auto()
    FREE_PARAMETER = auto()
    NO_ARGUMENTS = auto()
    STATEFUL = auto()
    NOT_COMPUTED = auto()
    QUANTISED = auto()
    UNKNOWN_SHAPE = auto()
    TOO_LARGE = auto()
    NOT_LEGALISED = auto()
    NOT_A_TENSOR = auto()
    KEEPS_RESULT = auto()
    NO_LAYOUT_RULE = auto()
    NOT_DESIRED = auto()
    WANTS_OLD_LAYOUT = auto()
    IS_FUNCTION = auto()
    DISAGREES = auto()
    NOT_RECORDED = auto()

    @property
    def cause(self) -> BoundaryCause:
        return _CAUSES[self]


_RULES = {
    BoundaryCause.OP_KIND: [
        Rule.OPAQUE,
        Rule.REDUCTION,
        Rule.AFTER_ANCHOR,
        Rule.BEFORE_ANCHOR,
        Rule.TWO_ANCHORS,
        Rule.INJECTIVE,
        Rule.INTO_TUPLE,
    ],
    BoundaryCause.OTHER_USER: [Rule.BLOCKED_PATH, Rule.PATHS_NEVER_MEET],
    BoundaryCause.SHAPE: [Rule.BROADCASTS],
    BoundaryCause.LIMIT: [Rule.DEPTH, Rule.ARGUMENTS, Rule.POSTPONED],
    BoundaryCause.BARRIER: [
        Rule.STOPPED,
        Rule.LET,
        Rule.CONTROL_FLOW,
        Rule.REBOUND,
        Rule.NO_DATAFLOW,
        Rule.BLOCK_ENDS,
        Rule.THROUGH_TUPLE,
        Rule.IN_FUNCTION,
        Rule.CLOSED_FUNCTION,
    ],
    BoundaryCause.DISABLED: [
        Rule.LEVEL,
        Rule.NOT_LOWERED,
        Rule.NOT_ANNOTATED,
        Rule.SKIPPED_FUNCTION,
        Rule.SKIPPED_PASS,
    ],
    BoundaryCause.CYCLE: [Rule.CYCLE, Rule.CYCLE_OF_GROUPS],
    BoundaryCause.OTHER_TARGET: [Rule.OTHER_TARGET, Rule.TUPLE_ELSEWHERE, Rule.EMPTY_REGION],
    BoundaryCause.NOT_MERGED: [Rule.NOT_MERGED, Rule.ALREADY_WRAPPED],
    BoundaryCause.PARAMETER: [Rule.INPUT, Rule.FREE_PARAMETER],
    BoundaryCause.NOT_FOLDABLE: [
        Rule.NO_ARGUMENTS,
        Rule.STATEFUL,
        Rule.NOT_COMPUTED,
        Rule.QUANTISED,
        Rule.UNKNOWN_SHAPE,
        Rule.TOO_LARGE,
        Rule.NOT_LEGALISED,
        Rule.NOT_A_TENSOR,
    ],
    BoundaryCause.LAYOUT: [
        Rule.KEEPS_RESULT,
        Rule.NO_LAYOUT_RULE,
        Rule.NOT_DESIRED,
        Rule.WANTS_OLD_LAYOUT,
        Rule.IS_FUNCTION,
    ],
    BoundaryCause.UNEXPLAINED: [Rule.DISAGREES, Rule.NOT_RECORDED],
}
_CAUSES = {rule: cause for cause, rules in _RULES.items() for rule in rules}
