"""The trace as plain data. Types that the probe also uses are defined in `protocol`, and re-exported here."""

from passlens.passes.protocol.errors import BadInput, BadOption, near_name
from passlens.passes.protocol.ir import (
    Attrs,
    AttrsKey,
    Function,
    FunctionKey,
    Node,
    NodeId,
    Pair,
    Place,
    Problem,
    SnapshotKey,
    TypeKey,
)
from passlens.passes.protocol.ir_types import Type, TypeKind
from passlens.passes.protocol.kinds import (
    CALLS,
    CONSTRAINTS,
    LEAVES,
    VARIABLES,
    Binding,
    Cause,
    DialectName,
    FixKind,
    FixStatus,
    Kind,
    NodeKind,
    PartKind,
)
from passlens.passes.protocol.numerics import BOUNDLESS, Agreement, Difference, Divergence, Mismatch, Numbers, Steps
from passlens.passes.protocol.patterns import (
    CheckReason,
    EntryResult,
    Fix,
    Match,
    Miss,
    PatternPart,
    RuleAnswer,
    TableEntry,
)
from passlens.passes.protocol.prose import (
    Piece,
    PieceKind,
    Prose,
    code,
    joined,
    listed,
    mention,
    name,
    plain,
    plural,
    say,
)
from passlens.passes.trace.trace import (
    Bookmark,
    Finding,
    FindingCode,
    Step,
    StepPath,
    StepStatus,
    Trace,
    depth_of,
    find_step,
    numbers_of,
    unquoted,
)
