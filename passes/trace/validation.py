"""Checks every reference in a trace that was read from a file, so that later code need not."""

from __future__ import annotations

from passlens.passes.protocol.ir import Function
from passlens.passes.protocol.ir_types import MAX_DEPTH, MAX_SIZE, OPERATIONS, Size, Type, TypeKind
from passlens.passes.protocol.kinds import CONSTRAINTS, LEAVES, NodeKind, PartKind
from passlens.passes.protocol.patterns import Match, Miss
from passlens.passes.trace.trace import Step, Trace, depth_of

MAX_NESTING = 100

# The least and most inputs of the kinds whose inputs are read by position.
_ARITY = {
    **dict.fromkeys((NodeKind.APPLY, NodeKind.FUNCTION, NodeKind.SCOPE, NodeKind.MATCH), (1, None)),
    **dict.fromkeys((NodeKind.FIELD, NodeKind.LET, NodeKind.ALIAS, NodeKind.MATCH_CAST, NodeKind.UNPACKED), (1, 1)),
    **dict.fromkeys((*LEAVES, NodeKind.PARAM, NodeKind.FREE, NodeKind.OPAQUE), (0, 0)),
    NodeKind.IF: (3, 3),
}
_NEVER_STORED = (NodeKind.OP, NodeKind.OUTPUT, NodeKind.IDENTITY)
_LEAST_PARTS = {
    **dict.fromkeys((PartKind.CALL, *CONSTRAINTS), 1),
    PartKind.ALT: 2,
    PartKind.AND: 2,
    PartKind.DOMINATOR: 3,
}


def _require(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(what)


def validate(trace: Trace) -> None:
    for ty in trace.types.values():
        _validate_type(ty)
    for function in trace.functions.values():
        _validate_function(trace, function)
    for snapshot in trace.snapshots.values():
        _require(snapshot.functions, "a snapshot has no function")
        _require(all(key in trace.functions for key in snapshot.functions.values()), "a function is missing")
        _require(not snapshot.attrs or snapshot.attrs in trace.attrs, "a module's attributes are missing")
    _require(all(0 <= size <= MAX_SIZE for size in trace.sizes.values()), "a symbolic size has an impossible value")
    _require(len(trace.runs) in (0, 2) and len(trace.runs) <= len(trace.steps), "its runs do not fit its steps")
    for run in (trace, *map(trace.run_of, range(len(trace.runs)))):
        _validate_steps(run)


def _validate_type(ty: Type, depth: int = 0) -> None:
    _require(depth <= MAX_DEPTH, "a type nests too deeply")
    has_elements = ty.kind in (TypeKind.TENSOR, TypeKind.PRIM)
    _require(has_elements or (ty.shape is None and not ty.dtype), "a type that is no tensor has a shape or a dtype")
    _require(not (has_elements and ty.fields), "a tensor has fields")
    _require(0 <= ty.bits < 1 << 32, "a dtype has an impossible number of bits")
    for size in ty.shape or ():
        _validate_size(size)
    for field in ty.fields:
        _validate_type(field, depth + 1)


def _validate_size(size: Size, depth: int = 0) -> None:
    _require(depth <= MAX_DEPTH, "a dimension nests too deeply")
    if isinstance(size, int):
        _require(-MAX_SIZE - 1 <= size <= MAX_SIZE, "a dimension does not fit in 64 bits")
        return
    _require(len(size.operands) == (2 if size.kind in OPERATIONS else 0), "a dimension has the wrong operands")
    for operand in size.operands:
        _validate_size(operand, depth + 1)


def _validate_steps(trace: Trace) -> None:
    _require(trace.steps and trace.steps[0].after, "it has no input step")
    passes = set()
    for path, step in trace.walk():
        _require(depth_of(path) < MAX_NESTING, "its steps nest too deeply")
        _validate_step(trace, step, is_input=path == "0")
        passes |= {path} if step.before else set()
        if step.numbers:
            is_of_import = path == "0" and not step.numbers.since and step.numbers.model
            _require(is_of_import or (step.numbers.since or path) in passes, "numbers are of no pass")
            _require(is_of_import or not step.numbers.model, "a pass is compared with a model file")


def _validate_function(trace: Trace, function: Function) -> None:
    nodes = function.nodes
    _require(nodes and nodes[-1].kind in (NodeKind.FUNCTION, NodeKind.OPAQUE), "a function has no root")
    _require(len(function.printed_names) in (0, len(nodes)), "the names do not fit their function")
    for index, node in enumerate(nodes):
        _require(node.kind not in _NEVER_STORED, "a node is of no stored kind")
        least, most = _ARITY.get(node.kind, (0, None))
        has_too_many = most is not None and len(node.inputs) > most
        _require(least <= len(node.inputs) and not has_too_many, "a node has the wrong inputs")
        _require(all(0 <= operand < index for operand in node.inputs), "a node comes before its input")
        _require(not node.attrs or node.attrs in trace.attrs, "a node's attributes are missing")
        _require(
            all(not key or key in trace.types for key in (node.type, node.declared, node.allocates)),
            "a type is missing",
        )
        _require(node.kind is not NodeKind.FIELD or node.op[1:].isdecimal(), "a tuple field has no index")
        if node.kind is NodeKind.FUNCTION:
            _require(all(nodes[param].kind is NodeKind.PARAM for param in node.inputs[:-1]), "a parameter is not one")


def _validate_step(trace: Trace, step: Step, is_input: bool) -> None:
    _require(is_input or step.before, "a step has no input")
    _require(all(not key or key in trace.snapshots for key in (step.before, step.after)), "a snapshot is missing")
    if (culprit := step.culprit) and culprit.node:
        holder = trace.snapshots.get(culprit.snapshot or step.before)
        _require(holder and culprit.function in holder.functions, "the function in which a pass raises is missing")
    _require(len(step.explanation) in (0, len(step.table)), "an explanation does not fit its table")
    for entry in step.table:
        _require(entry.parts, "a pattern is empty")
        for index, part in enumerate(entry.parts):
            _require(all(0 <= child < index for child in part.children), "a pattern comes before its parts")
            _require(len(part.children) >= _LEAST_PARTS.get(part.kind, 0), "a pattern lacks a part")
    for position, (entry, result) in enumerate(zip(step.table, step.explanation)):
        _require(result.snapshot in trace.snapshots, "an explanation's snapshot is missing")
        sites: list[Match | Miss] = [*result.sites, *result.misses]
        for site in sites:
            _require(site.function in trace.snapshots[result.snapshot].functions, "an explained function is missing")
            _require(all(0 <= part < len(entry.parts) for part, _ in site.held), "an explanation names no part")
        _require(all(miss.sites and all(miss.sites) for miss in result.misses), "a miss has no site")
        _require(all(len(miss.taken) in (0, len(miss.sites)) for miss in result.misses), "a miss lacks a site")
        for miss in result.misses:
            numbers = (site for variant in miss.variants for site in variant.sites)
            _require(all(0 < site < len(miss.sites) for site in numbers), "no such site")
            verified = (fix for fix in miss.fixes if fix.verified and not fix.released_text)
            _require(all(position < len(fix.counts) for fix in verified), "a verified fix has no match counts")
        lost = (place for stage in result.funnel for place in stage.lost)
        sizes = dict(enumerate(len(miss.sites) for miss in result.misses))
        _require(all(0 <= site < sizes.get(rank, 0) for rank, site in lost), "a funnel loses a site that is in no miss")
        _require(all(match.nodes for match in result.sites), "a match has no nodes")
