"""A pattern table as TVM was given it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Callable, NamedTuple

from ..protocol.patterns import CheckReason

# Gets a match's root, a call of the user's callback on it, and how to tell that the callback's result is a rewrite.
Hear = Callable[[Any, Callable[[], Any], Callable[[Any], bool]], None]


class Link(NamedTuple):
    """One pattern's node must be used by another's."""

    producer: Any
    consumer: Any
    is_only: bool
    operand: int  # among the consumer's variables; -1 for any


class Rewriting(NamedTuple):
    counts: Callable[[Any], list[int]]  # given the input: the matches that each entry rewrote; nothing if not known


@dataclass
class Entry:
    name: str
    pattern: Any
    check: Callable[[Any], Any] | None = None
    annotations: dict[str, Any] = field(default_factory=dict)
    attrs_getter: Any = None
    dry_run: Callable[[Any, Hear], None] | None = None  # of a rewrite: TVM finds the matches, and changes nothing
    links: list[Link] | None = None  # with these, `pattern` is a tuple of patterns that must all match
    compares_shapes: bool = False  # those must also satisfy a same_shape_as


@dataclass(frozen=True)
class PassOptions:
    """What decides the outcome besides the entries."""

    is_partition_call: bool = False  # Relay: `pattern.partition`, which skips no function and infers no types
    bind_constants: bool = True  # the rest are FuseOpsByPattern's arguments
    annotate_codegen: bool = False
    later_arguments: tuple[Any, ...] = ()  # entry_functions, in the releases that have it


@dataclass
class CheckAnswer:
    accepted: bool
    reason: CheckReason | None = None
    error: str = ""
    returned: Any = True  # as the check gave it: TVM refuses some types


@dataclass
class Table:
    entries: list[Entry]
    options: PassOptions = field(default_factory=PassOptions)
    # What each entry's check answered in the real pass, in order. Replays reuse the answers.
    answers: list[list[CheckAnswer]] = field(default_factory=list)
    rewriting: Rewriting | None = None  # its matches are replaced by callbacks, and become no composites
