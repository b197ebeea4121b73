"""A pattern table, with the user's live patterns and check functions."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Callable, NamedTuple

from ..protocol.patterns import CheckReason
from ..protocol.table_edits import TableEdit

# Called for each match of a dry run with: its root, a call of the user's callback, and a test for "was rewritten".
OnMatch = Callable[[Any, Callable[[], Any], Callable[[Any], bool]], None]


class Link(NamedTuple):
    """A `used_by` or `only_used_by` constraint of a PatternContext."""

    producer: Any
    consumer: Any
    is_only: bool
    operand: int  # among the consumer's variables; -1 for any


class Rewriting(NamedTuple):
    counts: Callable[[Any], list[int]]  # from the input, each entry's number of rewrites; empty if unknown


@dataclass
class Entry:
    name: str
    pattern: Any
    check: Callable[[Any], Any] | None = None
    annotations: dict[str, Any] = field(default_factory=dict)
    attrs_getter: Any = None
    dry_run: Callable[[Any, OnMatch], None] | None = None  # for a rewrite: finds the matches, changes nothing
    links: list[Link] | None = None  # if set, `pattern` is a tuple of patterns that must all match
    compares_shapes: bool = False  # the linked patterns also have a same_shape_as constraint
    parsed: Any = None  # the ParsedPattern of an entry whose text came from the page


@dataclass(frozen=True)
class PassOptions:
    """The pattern pass's arguments, other than its entries."""

    is_partition_call: bool = False  # Relay: `pattern.partition`, which skips no function and infers no types
    bind_constants: bool = True  # the rest are FuseOpsByPattern's arguments
    annotate_codegen: bool = False
    later_arguments: tuple[Any, ...] = ()  # entry_functions, in the releases that have it


@dataclass
class CheckAnswer:
    accepted: bool
    reason: CheckReason | None = None
    error: str = ""
    returned: Any = True  # the check's raw result, since TVM raises on some types


@dataclass
class Table:
    entries: list[Entry]
    options: PassOptions = field(default_factory=PassOptions)
    # What each entry's check answered in the real pass, in order. Replays reuse the answers.
    answers: list[list[CheckAnswer]] = field(default_factory=list)
    rewriting: Rewriting | None = None  # set for a rewrite, whose callbacks replace matches and make no composites
    edit: TableEdit | None = None  # by which it was made from the `original`
    original: Table | None = None
