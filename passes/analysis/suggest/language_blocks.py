"""Finds attention, gated MLPs and rotary embeddings by their structure, however an importer has laid them out."""

from __future__ import annotations

import heapq
from collections.abc import Iterator

from passlens.passes.analysis.suggest.free_calls import ARITHMETIC, JOINS, MOVES, SCALINGS, SLICES, Block, FreeCalls
from passlens.passes.analysis.suggest.weights import add_weights

MAX_BLOCK = 48
_GATES = frozenset({"silu", "sigmoid", "gelu", "gelu_tanh", "erf", "tanh", "relu"})
_IN_AN_MLP = MOVES | ARITHMETIC | _GATES | {"split", "strided_slice", "bias_add", "power", "negative", "exp", "clip"}
_IN_A_ROTATION = MOVES | SLICES | JOINS | {"negative", "multiply", "add", "subtract"}
# Scaling, capping and masking, a softmax that is written out, and PyTorch's guard for rows that are all masked.
_ON_SCORES = (
    MOVES
    | ARITHMETIC
    | {"softmax", "tanh", "where", "minimum", "maximum", "clip", "tril", "triu", "exp", "sum", "max"}
    | {"equal", "not_equal", "logical_not", "any", "all", "full_like", "zeros_like"}
)


def _from_scores_to_values(free: FreeCalls, scores: int) -> set[int] | None:
    """All that is computed from a product, if that holds a softmax and ends in one other product."""
    members, pending, ends = {scores}, [scores], set()
    while pending and len(members) < MAX_BLOCK:
        for user in set(free.users(pending.pop())) - members:
            members.add(user)
            if free.is_product(user):
                ends.add(user)
            elif free.op(user) in _ON_SCORES or free.is_plumbing(user):
                pending.append(user)
            else:
                return None
    ops = set(map(free.op, members))
    has_softmax = "softmax" in ops or ops >= {"exp", "sum"}
    return members if has_softmax and not pending and ends == {max(members)} and free.is_closed(members) else None


def attentions(free: FreeCalls) -> Iterator[Block]:
    """Each with the reshapes, transposes and repeats that split the heads and join them again."""

    def lays_out_heads(index: int) -> bool:
        is_scaled = free.op(index) in SCALINGS and free.type_of(free.inputs(index)[1]).shape == ()
        return is_scaled or free.op(index) in MOVES

    for start in sorted(free.calls):
        members = {start} if "attention" in free.op(start) else None
        if free.is_product(start) and not free.is_layer(start):
            members = _from_scores_to_values(free, start)
        if members:
            end = max(members)
            free.grow_up(members, [*free.inputs(start)[:3], *free.inputs(end)], lays_out_heads)
            yield free.take("attention", members.union(free.following(end, MOVES)))


def _back_to_products(free: FreeCalls, down: int) -> tuple[set[int], list[int]] | None:
    """The element-wise operators that feed a product, and the products that feed those."""
    members, products, pending = {down}, [], free.inputs(down)[:1]
    while pending:
        if (index := pending.pop()) in members:
            continue
        members.add(index)
        if free.is_product(index):
            products.append(index)
        elif len(members) < MAX_BLOCK and (free.op(index) in _IN_AN_MLP or free.is_plumbing(index)):
            pending += free.data(index)
        else:
            return None
    return members, products


def _before_moves(free: FreeCalls, index: int) -> int:
    while free.op(index) in MOVES:
        index = free.inputs(index)[0]
    return index


def _is_gated(free: FreeCalls, members: set[int], products: list[int]) -> bool:
    """Whether two projections of one value, or the two halves of one, meet in a multiply."""
    parts = [index for index in members if free.is_plumbing(index) or free.op(index) == "strided_slice"]
    halves = products if len(products) == 2 else parts
    if len(halves) != 2 or len({_before_moves(free, free.inputs(product)[0]) for product in products}) != 1:
        return False
    sources: dict[int, set[int]] = {}
    for index in sorted(members):
        sources[index] = (
            {index} if index in halves else set().union(*(sources.get(at, ()) for at in free.inputs(index)))
        )
        if len(sources[index]) == 2:
            return free.op(index) == "multiply" and not _GATES.isdisjoint(map(free.op, members))
    return False


def gated_mlps(free: FreeCalls) -> Iterator[Block]:
    """down(activation(gate(x)) * up(x)), where gate and up may be one product that is split."""
    for down in sorted(free.calls):
        found = _back_to_products(free, down) if free.is_product(down) else None
        if not found or not _is_gated(free, *found) or not free.is_closed(found[0]):
            continue
        members, products = found
        free.grow_up(members, [free.inputs(product)[0] for product in products], lambda at: free.op(at) in MOVES)
        after = [down, *free.following(down, MOVES)]
        bias = free.only_user(after[-1])
        is_bias = bias is not None and free.op(bias) in ("add", "bias_add") and free.data(bias) == after[-1:]
        members.update(after, [bias] if bias is not None and is_bias else [])
        is_quantised = add_weights(free, members)
        yield free.take("dequantize_gated_mlp" if is_quantised else "gated_mlp", members)


def _rotation_of(free: FreeCalls, source: int) -> set[int] | None:
    """The nodes from a value to where its parts have met again, if they were multiplied and one changed its sign."""
    pending = [user for user in free.users(source) if free.op(user) in _IN_A_ROTATION]
    members: set[int] = set()
    while pending and len(members) < MAX_BLOCK:
        index = heapq.heappop(pending)
        if free.op(index) not in _IN_A_ROTATION and not free.is_plumbing(index):
            return None
        members.add(index)
        if not pending and free.op(index) in JOINS | {"add"}:
            ops = [free.op(member) for member in members]
            is_turned = ops.count("multiply") >= 2 and "add" in ops and ("negative" in ops or "subtract" in ops)
            return members if is_turned and JOINS.intersection(ops) and free.is_closed(members) else None
        for user in set(free.users(index)).difference(pending):
            heapq.heappush(pending, user)
    return None


def rotary_embeddings(free: FreeCalls) -> Iterator[Block]:
    """x * cos + concat(-x2, x1) * sin, or concat(x1 * cos - x2 * sin, x2 * cos + x1 * sin), by halves or by pairs."""
    sources = {free.inputs(part)[0] for part in free.with_op(SLICES)}
    sources |= {free.inputs(sliced)[0] for sliced in sources if free.op(sliced) in MOVES}  # reshaped into pairs
    for source in sorted(sources, reverse=True):  # the innermost first
        if members := _rotation_of(free, source):
            yield free.take("rotary_embedding", members)
