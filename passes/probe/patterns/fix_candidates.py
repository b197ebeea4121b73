"""Proposes fixes for a miss, likeliest first: reorder the table, run passes beforehand, or edit the pattern."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Any, Iterator

from ...protocol.kinds import CALLS, Cause, DialectName, FixKind, FixStatus, NodeKind
from ...protocol.patterns import Fix
from ...protocol.prose import Prose, joined, name, plain, say
from ..compat import class_name
from ..table import Entry
from ..values import dimensions_of, dtype_of
from .edits import Edit, edited
from .kernels import CALL_TIR
from .misses import HALF, MissedSite
from .pass_rules import Obstacle, PassRules
from .pattern import Pattern
from .pattern_source import annotated_parts, source_of, with_import
from .sites import Site

MAX_REASONS = 4  # with more, the edited pattern would be a different one
_FOLD = "FoldConstant"
_NORMS = {"batch_norm", "layer_norm", "instance_norm", "group_norm", "dropout"}
_SIMPLIFIABLE = {"reshape", "transpose", "cast", "layout_transform", "squeeze", "expand_dims"}
_LAYOUT = re.compile(r"\bN[CDHW]{2,4}\b")
_KERNEL_LAYOUT = re.compile(r"\b(?=[DHWIO]*O)(?=[DHWIO]*I)[DHWIO]{3,5}\b")
_NO_WEIGHT_HAS = ("int64", "bool")  # these are indices and masks

_ADVICE = {
    Cause.ESCAPE: "Match the outside user too, so that the value stays inside, or match the producer alone",
    Cause.IDENTITY: "If the two places may differ, build a separate pattern object for each",
    Cause.OVERLAP: "Add a longer pattern that covers the whole chain, ahead of this entry",
    Cause.DOMINATOR: "Widen the path pattern, or end the pattern where all uses meet",
}


@dataclass
class FixContext:
    """The entry that a fix is for, and its place in the table."""

    rules: PassRules
    entry: Entry
    pattern: Pattern
    earlier_entries: list[str]
    weights_are_bound: bool
    when: Prose  # where new passes go, as in "first"


def fix_candidates(miss: MissedSite, context: FixContext) -> list[Fix]:
    reason, dialect = miss.reason, context.rules.dialect.name
    if miss.covered:
        return []
    if reason.cause is Cause.CLAIMED:
        owner = reason.site.owner
        if not owner or owner.name not in context.earlier_entries:
            return []
        place = context.earlier_entries.index(owner.name)
        return [Fix(FixKind.ORDER, FixStatus.UNTRIED, "Move this entry above " + name(owner.name), position=place)]
    if miss.partial.holds < HALF and len(miss.partial.reasons) > 1:
        return []
    pipeline = [*_bindings(miss, context), *_layouts(miss, dialect), *_passes(miss, dialect)]
    return [
        *(replace(fix, proposal=say("{} {}", fix.proposal, context.when)) for fix in pipeline),
        *_edits(miss, context),
    ]


def advice_for(miss: MissedSite) -> list[Fix]:
    text = _ADVICE.get(miss.reason.cause)
    if miss.reason.obstacle is Obstacle.FUNCTION_ATTRIBUTE:
        text = "Run the pattern pass before the function gets that attribute"
    return [Fix(FixKind.ADVICE, FixStatus.UNTRIED, plain(text))] if text else []


def _run(*passes: str) -> Fix:
    proposal = say("Run {}", joined(", ", map(name, passes)))
    return Fix(FixKind.PIPELINE, FixStatus.UNTRIED, proposal, passes=list(passes))


def _upstream_parameters(site: Site) -> set[Site] | None:
    """The parameters that a site is computed from. None if it depends on too many nodes to be a weight."""
    found, stack = {site}, [site]
    while stack and len(found) < 50:
        fresh = [operand for operand in stack.pop().inputs if operand not in found]
        found.update(fresh)
        stack += fresh
    return None if stack else {node for node in found if node.kind is NodeKind.PARAM}


def _may_be_a_weight(ty: Any) -> bool:
    """A weight must be a tensor of static shape, so that a trial can make up its values."""
    sizes = dimensions_of(ty) if class_name(ty).startswith("Tensor") else None
    is_static = class_name(sizes) == "Array" and all(class_name(size) in ("IntImm", "int") for size in sizes or ())
    return is_static and dtype_of(ty) not in _NO_WEIGHT_HAS


def _upstream_weights(site: Site, root: Site, context: FixContext) -> set[Site] | None:
    """The parameters that would have to be bound, if they can all be weights."""
    parameters, everything = _upstream_parameters(site), _upstream_parameters(root)
    if not parameters:
        return parameters
    type_of = context.rules.type_of
    is_input = any(param.is_first_parameter or not _may_be_a_weight(type_of(param)) for param in parameters)
    return None if context.weights_are_bound or is_input or parameters == everything else parameters


def _bindings(miss: MissedSite, context: FixContext) -> list[Fix]:
    if any(reason.cause is not Cause.CONSTANT or reason.is_order for reason in miss.partial.reasons):
        return []
    wanted = [(reason.site, missed.root) for missed in (miss, *miss.similar) for reason in missed.partial.reasons]
    behind = [_upstream_weights(site, root, context) for site, root in wanted]
    if None in behind[: len(miss.partial.reasons)]:
        return []
    names = sorted({param.node.name for parameters in behind for param in parameters or ()})
    if any(site.kind is not NodeKind.PARAM for site, _ in wanted):
        passes = [_FOLD]
    else:  # binding leaves a Relay function without types
        passes = ["InferType"] if context.rules.dialect.name is DialectName.RELAY else []
    if not names:
        return [_run(*passes)]
    listed = joined(", ", map(name, names[:3])) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
    running = " and run " + name(passes[0]) if passes else Prose()
    proposal = say("Bind the parameter{} {}{}", "s" if len(names) > 1 else "", listed, running)
    return [Fix(FixKind.PIPELINE, FixStatus.UNTRIED, proposal, passes=passes, parameters=names)]


def _layouts(miss: MissedSite, dialect: DialectName) -> list[Fix]:
    reason, check = miss.reason, miss.reason.check
    asked = check.condition + " ".join(check.values.values()) if check else str(reason.expected)
    if reason.cause not in (Cause.ATTR, Cause.CHECK) or "layout" not in asked.lower():
        return []
    movable = [site for site in miss.partial.anchors if re.search("conv|pool|resize", site.op)]
    present = {str(getattr(site.expr.attrs, key, "")) for site in movable for key in ("data_layout", "layout")}
    layouts = [layout for layout in _LAYOUT.findall(asked) if layout not in present] or sorted(filter(None, present))
    if not movable or not layouts:
        return []
    also_asked = " ".join(str(other.expected) for other in miss.partial.reasons[1:])
    kernels = [*_KERNEL_LAYOUT.findall(f"{asked} {also_asked}"), "default" if dialect is DialectName.RELAY else "OHWI"]
    found = []
    for kernel in dict.fromkeys(kernels):
        ops = sorted({site.op for site in movable})
        wanted = {op: [layouts[0], kernel] if "conv" in op else layouts[:1] for op in ops}
        convert = f"ConvertLayout({wanted})".replace("'", '"')
        found += [_run(convert), _run(convert, _FOLD)]
    return found


def _passes(miss: MissedSite, dialect: DialectName) -> Iterator[Fix]:
    reason, partial = miss.reason, miss.partial
    if reason.obstacle is Obstacle.ALIAS:
        yield _run("CanonicalizeBindings")
    if reason.obstacle is Obstacle.NO_DATAFLOW_BLOCK:
        yield _run("ConvertToDataflow(min_size=1)")
    if reason.obstacle is Obstacle.NOT_FUSED:
        yield _run("LegalizeOps", "AnnotateTIROpPattern", "FuseOps", "FuseTIR")
    elif reason.cause is Cause.OP and reason.part and CALL_TIR in reason.part.operators:
        yield _run("LegalizeOps")
    if reason.cause not in (Cause.OP, Cause.KIND):
        return
    obstacles = [site for other in partial.reasons for site in (other.involved or [other.site])]
    obstacles += [site.inputs[0] for site in obstacles if site.kind is NodeKind.FIELD]
    obstacles = [site for site in obstacles if site not in partial.anchors]
    ops = {site.op.rpartition(".")[2] for site in obstacles if site.kind in CALLS}
    kinds = {site.kind for site in obstacles}
    if dialect is DialectName.RELAX:
        if ops & _NORMS:
            yield from (_run("DecomposeOpsForInference"), _run("FoldBatchnormToConv2D", _FOLD))
        if NodeKind.MATCH_CAST in kinds:
            yield _run("CanonicalizeBindings")
        return
    if NodeKind.LET in kinds:
        yield _run("ToGraphNormalForm")
    if ops & _NORMS:
        yield from (_run("SimplifyInference"), _run("SimplifyInference", _FOLD, "FoldScaleAxis"))
    if "bias_add" in ops:
        yield from (_run("CanonicalizeOps"), _run("CanonicalizeOps", _FOLD))
    if "multiply" in ops:
        yield _run(_FOLD, "FoldScaleAxis")
    if ops & _SIMPLIFIABLE and reason.involved:
        yield _run("SimplifyExpr")


def _edits(miss: MissedSite, context: FixContext) -> Iterator[Fix]:
    """Each fix has one edit for every reason. The first takes the narrowest edits, and later ones wider edits."""
    # Several attributes of one constraint share their edits.
    choices = list({(reason.part, reason.cause): reason.edits for reason in miss.partial.reasons}.values())
    if not all(choices) or len(choices) > MAX_REASONS or context.pattern.is_recursive:
        return
    for rank in range(max(map(len, choices))):
        yield _edit_fix([edits[min(rank, len(edits) - 1)] for edits in choices], context)


def _edit_fix(edits: list[Edit], context: FixContext) -> Fix:
    pattern = context.pattern
    root, annotations = edited(pattern.root, annotated_parts(context.entry, pattern), edits)
    proposal = joined("; ", [edits[0].text, *(edit.text.lowered() for edit in edits[1:])]) + " in the pattern"
    python = with_import(pattern, source_of(pattern, root, annotations))
    return Fix(FixKind.PATTERN, FixStatus.UNTRIED, proposal, python=python)
