"""The results of executing two modules. `Numbers` is part of the trace format: see docs/trace-format.md."""

from __future__ import annotations

import sys
from dataclasses import dataclass, field
from typing import Collection

from .ir import NO_SNAPSHOT, NodeId, Place, SnapshotKey
from .kinds import Kind

BOUNDLESS = sys.float_info.max  # the error where no number measures it; JSON has no infinity

SHARED_TRANSFORM = "transform_params"


def parameter_transform(function: str, names: Collection[str]) -> str | None:
    """The function that LiftTransformParams made to prepare the weights of `function`, if it is among `names`."""
    own = (name for name in (f"{function}_transform_params", SHARED_TRANSFORM) if name != function)
    return next((name for name in own if name in names), None)


class Agreement(Kind):
    SAME = "same"
    DIFFERS = "differs"
    UNCHECKED = "unchecked"


class Mismatch(Kind):
    """In what two modules differ."""

    RESULTS = "results"
    FAILURE = "failure"  # the later one crashes, or raises an error
    LOST_FUNCTION = "lost_function"
    EFFECTS = "effects"  # their impure calls, or what they write into their arguments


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
    factors: tuple[int, ...] = ()  # if given, each row is multiplied by these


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
    builds: bool = True  # if False, a module is built whole only where it cannot run call by call
    is_for_a_part: bool = False  # the module is cut out of the one that `data` is for, so some inputs may not fit
    sizes: tuple[tuple[str, int], ...] = ()  # --size

    @property
    def has_tolerance(self) -> bool:
        return self.rtol is not None or self.atol is not None


@dataclass
class Steps:
    """How two quantised values differ."""

    count: int  # of the elements that are a step or more apart
    most: int
    bias: float  # the mean difference
    outward: float  # the mean difference, counted away from the middle value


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
    excess: float = 0.0  # the difference as a multiple of what is allowed
    steps: Steps | None = None

    @property
    def limit(self) -> float:
        """The error that would have been allowed, for a difference of this shape."""
        return min(self.error / self.excess, BOUNDLESS) if 0 < self.excess < BOUNDLESS else 0.0


@dataclass
class Divergence:
    """The first node whose value is not its counterpart's, though their inputs agree. A parameter has no place."""

    before: Place | None
    after: Place | None
    gap: Difference
    is_dropped: bool = False  # the later module goes without `before`, and uses `after` in its place


@dataclass
class BuiltEnds:
    """The input of an earlier step and the result of this one were built whole, and they agree."""

    since: str
    error: float
    inputs: str


@dataclass
class ModelCheck:
    """An imported module was compared with its model file. The model is the earlier side of each `Difference`."""

    reference: str = ""  # what ran the model, such as "onnxruntime 1.23.2"
    node: str = ""  # the model's first node whose difference reaches the results
    op: str = ""  # of that node, as the model's format has it
    lacks_reference: bool = False  # it is not installed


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
    limits: dict[str, dict[NodeId, float]] = field(default_factory=dict)  # of those nodes, where not `limit`
    mismatch: Mismatch = Mismatch.RESULTS  # if they differ
    left_out: list[str] = field(default_factory=list)  # the calls that could not run, and had stand-ins
    compared: str = ""  # what `gap` is of, if it is no output
    is_built: bool = False  # both modules were built whole; otherwise they ran call by call
    built_ends: BuiltEnds | None = None
    model: ModelCheck | None = None  # only step 0 has it, and only if it was imported from a model file
    inputs: str = ""  # how they were chosen
    since: str = ""  # an earlier step, whose input stands in for this step's, because the steps differ only together
    unexecutable: SnapshotKey = NO_SNAPSHOT
    draws: dict[str, RandomArray | None] = field(default_factory=dict)  # of a failing run; None for an input of --data
