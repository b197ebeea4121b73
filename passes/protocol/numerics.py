"""The results of executing two modules. `Numbers` is part of the trace format: see docs/trace-format.md."""

from __future__ import annotations

import sys
from dataclasses import dataclass, field

from .ir import NO_SNAPSHOT, NodeId, Place, SnapshotKey
from .kinds import Kind

BOUNDLESS = sys.float_info.max  # the error where no number measures it; JSON has no infinity


class Agreement(Kind):
    SAME = "same"
    DIFFERS = "differs"
    UNCHECKED = "unchecked"


class Sampler(Kind):
    """Methods of numpy's Generator, each of two numbers and a shape."""

    NORMAL = "normal"
    UNIFORM = "uniform"
    INTEGERS = "integers"
    BINOMIAL = "binomial"


@dataclass
class RandomArray:
    """The recipe for one random array."""

    sampler: Sampler
    arguments: tuple[float, float]
    shape: list[int]
    dtype: str
    seed: int


@dataclass(frozen=True)
class VerifyOptions:
    """The options of `verify`."""

    seed: int = 0
    data: str | None = None  # an .npz file
    rtol: float | None = None
    atol: float | None = None
    step: str | None = None  # the only one to check
    function: str | None = None
    wants_draws: bool = False
    is_for_a_part: bool = False  # the module is cut out of the one that `data` is for, so some inputs may not fit


@dataclass
class Difference:
    """How two values differ. The error is the largest difference, over the largest magnitude of the first."""

    error: float = 0.0
    beyond: int = 0  # how many elements are further apart than is allowed
    size: int = 0
    index: list[int] = field(default_factory=list)  # of the largest difference
    values: tuple[str, str] = ("", "")  # at that index; or both forms, if the two cannot be laid side by side
    box: list[tuple[int, int]] = field(default_factory=list)  # the first and last such index on each axis, unless all
    is_rearranged: bool = False  # compared after a transposition or a sort
    is_of_forms: bool = False
    is_of_weights: bool = False  # `values` are then left out of every export


@dataclass
class Divergence:
    """The first node whose value is not its counterpart's, though their inputs agree. A parameter has no place."""

    before: Place | None
    after: Place | None
    gap: Difference
    is_dropped: bool = False  # the later module goes without `before`, and uses `after` in its place


@dataclass
class Numbers:
    verdict: Agreement
    error: float | None = None  # of the output that is furthest off
    limit: float | None = None
    note: str = ""
    function: str = ""
    output: int | None = None  # of a function with several
    gap: Difference | None = None
    divergence: Divergence | None = None
    errors: dict[str, dict[NodeId, float]] = field(default_factory=dict)  # by function, of the later module's nodes
    inputs: str = ""  # how they were chosen
    since: str = ""  # an earlier step, whose input stands in for this step's because that cannot be executed
    unexecutable: SnapshotKey = NO_SNAPSHOT
    draws: dict[str, RandomArray | None] = field(default_factory=dict)  # of a failing run; None for an input of --data
