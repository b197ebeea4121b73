"""Why a pass, a build or an importer raises. These fields are part of the trace format."""

from __future__ import annotations

from dataclasses import dataclass, field

from .candidate import ModuleText
from .ir import Node
from .kinds import Kind
from .patterns import Fix
from .prose import Prose


class Property(Kind):
    """What was changed about a node, to see whether TVM still raises. Reports list them in this order."""

    SYMBOLIC_SIZE = "symbolic_size"
    VALUE = "value"
    RANK = "rank"
    UNIT_SIZE = "unit_size"
    LAYOUT = "layout"
    ATTRIBUTE = "attribute"
    OPTIONAL_INPUT = "optional_input"
    SHARED_OPERAND = "shared_operand"
    DTYPE = "dtype"
    CONSTANT = "constant"
    PARAMETER = "parameter"
    SIZE = "size"
    OPSET = "opset"


class Unfinished(Kind):
    """The part of the search at which its budget ran out."""

    PLACE = "place"
    MATTERS = "matters"
    FIXES = "fixes"


@dataclass
class Matter:
    """One change to the excerpt, with which TVM did not raise."""

    property: Property
    fact: Prose  # "operand 0 of matmul has rank 1"
    change: Prose  # "with rank 2"


@dataclass
class StaleType:
    made_by: str  # the pass that left it; "" if it came with the input
    what: Prose


@dataclass
class Reproducer:
    """The smallest module that was seen to raise in the same way, and Python that makes it raise."""

    module: ModuleText
    operators: int
    still_raises: bool  # once it is written out and read again, with made-up weights
    stored: ModuleText | None = None  # TVM's JSON, if only that keeps the failure
    own_constants: int = 0  # tiny float tensors that are the model's own. Scalars in TVM's text always are
    is_onnx: bool = False
    has_run_user_code: bool = False  # which may have registered something that the failure needs
    passes: int = 1
    imports: list[str] = field(default_factory=list)
    own_names: dict[str, str] = field(default_factory=dict)  # that `statements` use, each with the user's file
    statements: list[str] = field(default_factory=list)
    unwritten: list[str] = field(default_factory=list)  # the passes that could not be written as Python


@dataclass
class Diagnosis:
    is_repeatable: bool = True  # run again, it raised in the same way
    has_crashed: bool = False
    error_type: str = ""  # the name of the exception's class
    message: str = ""  # of that run. It has what Relay would only have rendered on the terminal
    innermost: str = ""  # the pass that was running, even if it has no step
    raised_from: str = ""  # a file's name and a line
    raising_line: str = ""  # its Python
    environment: str = ""  # the versions beside TVM's
    needs_no_operator: bool = False
    takes_any_operator: bool = False  # it also raises with a plain operator in place of each call
    other_functions: list[str] = field(default_factory=list)  # without which it does not raise
    needed_passes: list[str] = field(default_factory=list)  # if searched from the start; the failing one is last
    matters: list[Matter] = field(default_factory=list)
    changes_tried: int = 0
    stale: StaleType | None = None
    fixes_tried: int = 0
    fixes: list[Fix] = field(default_factory=list)  # the best first
    reproducer: Reproducer | None = None
    trials: int = 0
    unfinished: Unfinished | None = None


@dataclass
class FailedImport:
    """What a model file says of itself. The step's input is then the file's own graph."""

    version: str = ""  # "opset 18"
    unsupported: dict[str, int] = field(default_factory=dict)  # the operators that the importer lacks, with counts
    open_inputs: list[str] = field(default_factory=list)


def outline_of(node: Node) -> str:
    """Its operator, and after a space the keys of its attributes and its type."""
    return f"{node.op or node.kind} {node.attrs}{node.type}"


@dataclass
class FoundNodes:
    """Positions in a function that the engine has made again. Its nodes tell which recorded function that is."""

    function: str
    nodes: list[str]  # all of them, as `outline_of` gives each
    positions: list[int]  # the node at which it raises, and then the others of the excerpt


@dataclass
class Explained:
    diagnosis: Diagnosis
    found: FoundNodes | None = None
