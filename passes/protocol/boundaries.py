"""Facts about a run of one of TVM's own passes, and the fixes tried on it. These fields are in the trace format."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from .ir import NodeId
from .kinds import FixStatus, Kind

DEFAULT_DEPTH = 256


class ExplainedPass(Kind):
    """The passes that passlens has reasons for, by TVM's names."""

    FUSE_OPS = "FuseOps"
    FOLD_CONSTANT = "FoldConstant"
    CONVERT_LAYOUT = "ConvertLayout"
    ANNOTATE_TARGET = "AnnotateTarget"
    MERGE_REGIONS = "MergeCompilerRegions"
    PARTITION = "PartitionGraph"
    MERGE_COMPOSITES = "MergeCompositeFunctions"


EXPLAINED_PASSES = {the_pass.value: the_pass for the_pass in ExplainedPass}


class Trait(Kind):
    """What is registered for an operator."""

    STATEFUL = "stateful"
    NOT_COMPUTED = "not_computed"
    QUANTISED = "quantised"
    SHAPE_FROM_DATA = "shape_from_data"
    LEGALISED = "legalised"
    INFERS_LAYOUT = "infers_layout"
    CONVERTS_LAYOUT = "converts_layout"


@dataclass
class PassFacts:
    """All that the pass read besides its module."""

    needed_level: int = 0  # the opt_level, if the pass was skipped because the level was lower
    level: int = 0  # of fusion
    level_is_own: bool = False  # given to the pass, not taken from the PassContext
    max_depth: int = DEFAULT_DEPTH
    max_arguments: int = 0  # the target's; 0 for no limit
    folds_qnn: bool = False
    stops_at_tuples: bool = False  # this TVM's MergeCompositeFunctions looks into no tuple, and no field of one
    layouts: dict[str, list[str]] | None = None  # the desired layouts, if they are known
    weights_are_bound: bool = False  # so every parameter is an input
    kinds: dict[str, int] = field(default_factory=dict)  # Relay's TOpPattern, by operator
    traits: dict[str, list[Trait]] = field(default_factory=dict)

    def has(self, op: str, trait: Trait) -> bool:
        return trait in self.traits.get(op, ())


@dataclass(frozen=True)
class Experiment:
    """One change to how a pass is run."""

    earlier: tuple[str, ...] = ()  # passes to run directly before it
    later: tuple[str, ...] = ()  # and directly after
    instead: str = ""  # the pass, with other arguments
    function: str = ""
    parameters: tuple[str, ...] = ()  # of that function, to bind
    opt_level: int = 0
    max_depth: int = 0
    lifts_argument_limit: bool = False
    target: str = ""
    operators: tuple[str, ...] = ()  # that the target is to take


class Ends(NamedTuple):
    """An edge in a step's result. For one node, it is both ends."""

    function: str
    producer: NodeId
    consumer: NodeId


@dataclass
class Fix:
    experiment: Experiment
    meant_for: list[Ends]
    status: FixStatus = FixStatus.UNTRIED
    before: int = 0  # kernels, regions or operators, whichever the pass is there to make fewer
    after: int = 0
    mended: list[Ends] = field(default_factory=list)
    error: str = ""  # what TVM raised, or why the fix is untried


@dataclass(frozen=True)
class FixScope:
    """Which passes to try fixes on. By default, the last run of each kind of pass."""

    step: str | None = None
    function: str | None = None
    operator: str | None = None
    only_boundaries: bool = False
