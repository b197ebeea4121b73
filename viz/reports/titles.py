"""The short titles that people read in place of the JSON's codes. Each must be true of every case that it is given."""

from __future__ import annotations

import re

from passlens.passes.analysis.boundaries.rules import Rule
from passlens.passes.analysis.offload.decisions import Decision
from passlens.passes.graph.diff.change import ChangeKind
from passlens.passes.protocol.operators import short_name
from passlens.passes.protocol.patterns import NO_PART, Miss
from passlens.passes.trace import Cause, FindingCode

# "Does not match" is also true where a pattern excludes a value with ~, and "differs" is not.
_CAUSES = {
    Cause.OP: "Expected another operator",
    Cause.KIND: "Expected another kind of node",
    Cause.CONSTANT: "Expected a constant",
    Cause.ARITY: "The number of inputs differs",
    Cause.INDEX: "The index does not match",
    Cause.NAME: "The name does not match",
    Cause.ATTR: "An attribute does not match",
    Cause.DTYPE: "The dtype does not match",
    Cause.SHAPE: "The shape does not match",
    Cause.TYPE: "The type does not match",
    Cause.VALUE: "The value does not match",
    Cause.IDENTITY: "Expected one node, found two",
    Cause.DOMINATOR: "A path leaves the pattern",
    Cause.ESCAPE: "An inner result has another user",
    Cause.OVERLAP: "It overlaps another match",
    Cause.CLAIMED: "A node is already taken",
    Cause.CHECK: "The check said no",
    Cause.SKIPPED: "The pass cannot use this match",
    Cause.ERROR: "The pass raises an error",
    Cause.UNEXPLAINED: "The reason is not known",
    Cause.TARGET_CHECK: "The target did not accept it",
    Cause.UNSUPPORTED: "No pattern or rule covers it",
    Cause.NO_TARGET: "No target took its composite",
    Cause.LATER_PASS: "A later pass made it",
}
_RULES = {
    Rule.OPAQUE: "An opaque node fuses with nothing",
    Rule.REDUCTION: "Nothing fuses after a reduction",
    Rule.AFTER_ANCHOR: "It cannot be fused after an anchor",
    Rule.BEFORE_ANCHOR: "Nothing fuses before an anchor",
    Rule.TWO_ANCHORS: "A kernel holds only one anchor",
    Rule.INJECTIVE: "An injective operator cannot join",
    Rule.INTO_TUPLE: "The tuple is in no injective group",
    Rule.BLOCKED_PATH: "Another path cannot be fused",
    Rule.PATHS_NEVER_MEET: "Its users cannot be fused together",
    Rule.BROADCASTS: "The shape changes, as TVM sees it",
    Rule.DEPTH: "The group would be too large",
    Rule.ARGUMENTS: "It would take too many arguments",
    Rule.POSTPONED: "Put off by the argument limit",
    Rule.STOPPED: "Blocked by a fusion barrier",
    Rule.LET: "Blocked by a let",
    Rule.CONTROL_FLOW: "Blocked by control flow",
    Rule.REBOUND: "Blocked by an alias or match_cast",
    Rule.NO_DATAFLOW: "Outside any dataflow block",
    Rule.BLOCK_ENDS: "The value leaves a dataflow block",
    Rule.THROUGH_TUPLE: "Blocked by a tuple",
    Rule.IN_FUNCTION: "Blocked by a function call",
    Rule.CLOSED_FUNCTION: "In a function that the pass skips",
    Rule.LEVEL: "Fusion is off at level 0",
    Rule.NOT_LOWERED: "An operator is not legalised",
    Rule.NOT_ANNOTATED: "A TIR function has no op_pattern",
    Rule.SKIPPED_FUNCTION: "The pass skips this function",
    Rule.SKIPPED_PASS: "The pass did not run",
    Rule.CYCLE: "Merging would make a cycle",
    Rule.CYCLE_OF_GROUPS: "TVM sees a cycle between regions",
    Rule.OTHER_TARGET: "They run on different targets",
    Rule.TUPLE_ELSEWHERE: "The value crosses another target",
    Rule.EMPTY_REGION: "The value crosses an empty region",
    Rule.NOT_MERGED: "No pass merged the regions",
    Rule.ALREADY_WRAPPED: "A region was already a function",
    Rule.INPUT: "It depends on a run-time value",
    Rule.FREE_PARAMETER: "It depends on a free parameter",
    # The operator at fault may be one that the unfolded operator depends on.
    Rule.NO_ARGUMENTS: "A call without operands is kept",
    Rule.STATEFUL: "A stateful operator is kept",
    Rule.NOT_COMPUTED: "An annotation or a copy is kept",
    Rule.QUANTISED: "A QNN operator is kept",
    Rule.UNKNOWN_SHAPE: "A shape is not known",
    Rule.TOO_LARGE: "A constant would be too large",
    Rule.NOT_LEGALISED: "An operator has no FLegalize",
    Rule.NOT_A_TENSOR: "A node is not an operator",
    Rule.KEEPS_RESULT: "A result keeps its layout",
    Rule.NO_LAYOUT_RULE: "Its user has no layout rule",
    Rule.NOT_DESIRED: "Its user is not in desired_layouts",
    Rule.WANTS_OLD_LAYOUT: "Its user asks for the old layout",
    Rule.IS_FUNCTION: "Its user is in another function",
    Rule.DISAGREES: "The reason is not known",
    Rule.NOT_RECORDED: "The trace does not hold the reason",
}
_FINDINGS = {
    FindingCode.REGION_MISMATCH: "A region's annotations disagree",
    FindingCode.FUNCTION_SWAPPED: "A function has another's body",
    FindingCode.SIGNATURE_CHANGED: "A function's signature changed",
    FindingCode.FREE_VARIABLE: "A variable is not bound",
    FindingCode.ILL_FORMED: "The module is ill-formed",
    FindingCode.EMPTY_REGION: "A region has no operator",
    FindingCode.BAD_COMPOSITE: "A composite lacks operators",
}
_CHANGES = {
    ChangeKind.FUNCTION_ATTR: "Function or module attribute",
    ChangeKind.SIGNATURE: "Signature changed",
    ChangeKind.ATTR: "Attribute changed",
    ChangeKind.CONSTANT: "Constant changed",
    ChangeKind.REPLACED: "Replaced",
    ChangeKind.ADDED: "Added",
    ChangeKind.REMOVED: "Removed",
    ChangeKind.REWIRED: "Connected differently",
    ChangeKind.SHARING: "Shared or duplicated",
    ChangeKind.TYPE: "Type changed",
    ChangeKind.REGROUPED: "Grouping or form changed",
}
_ONE_OPERATOR = re.compile(r"[\w.]+")
_ATTRIBUTE = re.compile(r"(\w+)=")
# By sound: an add, an lrn and an rsqrt, but a unique and a one_hot.
_TAKES_AN = re.compile(r"(?!uni|one|eu)[aeiou]|l[2rs]|r[mns]|n[dlm]|f[fp]|m[lx]|s[dv]|hs|x", re.IGNORECASE)


def miss_title(miss: Miss, *, is_rewrite: bool = False) -> str:
    """A rewrite has a callback where a table has a check function, and the miss does not say which it is from."""
    if miss.is_obstructed:
        if miss.at is None:
            return "Blocked by a node in between"
        return f"Blocked by {_with_article(miss.at)}" + ("" if miss.found == miss.at else " and more")
    if miss.cause is Cause.OP and _ONE_OPERATOR.fullmatch(miss.expected):
        # `found` is not named: where the operator is absent, it is a neighbour that does match.
        is_namesake = short_name(miss.expected) == short_name(miss.at or "")
        return f"Expected {miss.expected if is_namesake else _with_article(miss.expected)}"
    if miss.cause is Cause.ATTR and (attribute := _ATTRIBUTE.match(miss.expected)):
        return f"Attribute {attribute[1]} does not match"
    if miss.cause is Cause.OVERLAP and miss.failed and miss.failed[0][0] != NO_PART:
        return "One node depends on another"  # only in a PatternContext does a part fail by an overlap
    if miss.cause is Cause.CHECK and is_rewrite:
        return "The callback changed nothing"
    return _CAUSES[miss.cause]


def host_title(decision: Decision) -> str:
    if decision.site and not decision.site.listed.miss.is_far:
        return miss_title(decision.site.listed.miss)
    if decision.site or decision.cause is Cause.OP:
        return "No pattern matches it here"
    return "A later pass took it back" if decision.was_offloaded else _CAUSES[decision.cause]


def boundary_title(rule: Rule) -> str:
    return _RULES[rule]


def finding_title(code: FindingCode) -> str:
    return _FINDINGS[code]


def change_title(kind: ChangeKind) -> str:
    return _CHANGES[kind]


def _with_article(op: str) -> str:
    noun = short_name(op)
    return f"{'an' if _TAKES_AN.match(noun) else 'a'} {noun}"
