"""The enums that the app and the probe share. Traces and JSON store their values, so none may be renamed."""

from __future__ import annotations

from enum import Enum


class Kind(str, Enum):
    """Prints as its value, as StrEnum does from Python 3.11."""

    __str__ = str.__str__
    __format__ = str.__format__  # type: ignore[assignment]


class DialectName(Kind):
    RELAY = "relay"
    RELAX = "relax"


class NodeKind(Kind):
    CALL = "call"  # to an operator
    APPLY = "apply"  # a call to its first input
    PARAM = "param"
    FREE = "free"
    LET = "let"
    UNPACKED = "unpacked"  # bound by a clause of a match
    RECURSION = "recursion"  # used inside the value that it is being bound to
    CONST = "const"
    VALUE = "value"  # a shape, a number or a string
    GLOBAL = "global"
    EXTERN = "extern"
    CONSTRUCTOR = "constructor"
    TUPLE = "tuple"
    FIELD = "field"
    IF = "if"
    MATCH = "match"
    REF = "ref"
    REF_READ = "ref_read"
    REF_WRITE = "ref_write"
    MATCH_CAST = "match_cast"
    ALIAS = "alias"
    FUNCTION = "function"
    SCOPE = "scope"  # a let or a sequence; its result is its last input
    BLOCK = "block"
    OPAQUE = "opaque"  # a TIR function
    # The rest are never stored.
    OP = "op"  # an Op as a call's callee, in the matcher's graph
    OUTPUT = "output"  # what a flattened function returns
    IDENTITY = "identity"  # the placeholder in the group of a function that computes nothing


CALLS = frozenset({NodeKind.CALL, NodeKind.APPLY})
VARIABLES = frozenset({NodeKind.PARAM, NodeKind.FREE, NodeKind.LET, NodeKind.UNPACKED, NodeKind.RECURSION})
LEAVES = frozenset({NodeKind.CONST, NodeKind.VALUE, NodeKind.GLOBAL, NodeKind.EXTERN, NodeKind.CONSTRUCTOR})


class Binding(Kind):
    """What kind of variable holds a value."""

    NONE = ""
    LET = "let"
    DATAFLOW = "dataflow"
    PLAIN = "plain"


class PartKind(Kind):
    """The kind of one DFPattern object."""

    WILDCARD = "wildcard"
    CONST = "const"
    VAR = "var"
    EXPR = "expr"
    OP = "op"
    LEAF = "leaf"  # Relax's shape, global and extern patterns
    CALL = "call"
    TUPLE = "tuple"
    UNORDERED = "unordered"
    FIELD = "field"
    FUNCTION = "function"
    IF = "if"
    LET = "let"
    ALT = "alt"
    AND = "and"
    NOT = "not"
    ATTR = "attr"
    DTYPE = "dtype"
    SHAPE = "shape"
    TYPE = "type"
    DOMINATOR = "dominator"


CONSTRAINTS = frozenset({PartKind.ATTR, PartKind.DTYPE, PartKind.SHAPE, PartKind.TYPE})


class Cause(Kind):
    """Why a pattern misses, or why an operator stays on the host. docs/causes.md has an example of each."""

    OP = "op"
    KIND = "kind"
    CONSTANT = "constant"
    ARITY = "arity"
    INDEX = "index"
    NAME = "name"
    ATTR = "attr"
    DTYPE = "dtype"
    SHAPE = "shape"
    TYPE = "type"
    VALUE = "value"
    IDENTITY = "identity"
    DOMINATOR = "dominator"
    ESCAPE = "escape"
    OVERLAP = "overlap"
    CLAIMED = "claimed"
    CHECK = "check"
    SKIPPED = "skipped"
    ERROR = "error"
    UNEXPLAINED = "unexplained"
    # The rest are about an operator on the host, and never about a miss.
    TARGET_CHECK = "target_check"
    UNSUPPORTED = "unsupported"
    NO_TARGET = "no_target"
    LATER_PASS = "later_pass"


class FixKind(Kind):
    """What a fix changes."""

    PIPELINE = "pipeline"  # passes to run, or parameters to bind, before the pattern pass
    ORDER = "order"  # the entry's place in the table
    PATTERN = "pattern"
    ADVICE = "advice"  # nothing exact enough to try


class FixStatus(Kind):
    VERIFIED = "verified"
    FAILED = "failed"
    UNTRIED = "untried"


class SourceFormat(Kind):
    TRACE = "trace"
    PYTHON = "python"
    DUMPS = "dumps"
    JSON = "json"
    ONNX = "onnx"
    TFLITE = "tflite"
    PYTORCH = "pytorch"


MODEL_FORMATS = frozenset({SourceFormat.ONNX, SourceFormat.TFLITE, SourceFormat.PYTORCH})


class Phase(Kind):
    """What passlens is busy with. The value is how a progress line begins."""

    SETTING_UP = "Setting up the Relay engine:"
    STARTING = "Starting TVM"
    LOADING = "Loading"
    RUNNING = "Running"
    RECORDING = "Recording"
    EXPLAINING = "Explaining"
    FIXING = "Trying fixes"
    SUGGESTING = "Trying patterns"
    LOCATING = "Looking for the cause of the error"
    CHECKING = "Checking"
    EXECUTING = "Executing the result of"
    WRITING = "Writing"
    REDUCING = "Reducing:"
