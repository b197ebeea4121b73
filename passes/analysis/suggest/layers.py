"""Finds layers: a convolution, a product, a pool or a norm, with what a back end runs in the same kernel."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum

from passlens.passes.analysis.offload.work import is_heavy
from passlens.passes.analysis.suggest.free_calls import ARITHMETIC, CASTS, MOVES, Block, FreeCalls, is_integer
from passlens.passes.analysis.suggest.pattern_parts import Grouping, grouping_of
from passlens.passes.analysis.suggest.weights import add_weights

MAX_LAYER = 12
_ACTIVATIONS = frozenset(
    {"relu", "relu6", "clip", "leaky_relu", "leakyrelu", "prelu", "sigmoid", "tanh", "gelu", "gelu_tanh", "silu"}
)
_TO_INTEGERS = frozenset({"quantize", "requantize"})
_WHOLE = frozenset({"layer_norm", "rms_norm", "group_norm", "instance_norm", "softmax", "log_softmax"})


class Stage(IntEnum):
    """What may follow a layer's first operator, in this order."""

    BIAS = 0  # also a scale and a batch norm, and any number of them
    RESIDUAL = 1
    ACTIVATION = 2
    QUANTISATION = 3
    CLAMP = 4


@dataclass
class _Layer:
    anchor: int
    chain: list[int]  # along the data, without the weights' operators
    earliest: Stage  # that may still follow
    words: list[str] = field(default_factory=list)  # for what follows the anchor


def _stage_of(free: FreeCalls, user: int, value: int, earliest: Stage) -> Stage | None:
    op, before = free.op(user), free.type_of(value)
    others = [operand for operand in free.inputs(user) if not _holds(free, operand, value)]
    stages = {
        Stage.BIAS: op in ("bias_add", "batch_norm", "dequantize")
        or (op in ARITHMETIC and bool(others) and all(_is_coefficient(free, other) for other in others)),
        Stage.RESIDUAL: op == "add" and len(others) == 1,
        Stage.ACTIVATION: op in _ACTIVATIONS,
        Stage.QUANTISATION: op in _TO_INTEGERS,
        Stage.CLAMP: op in CASTS | {"clip", "relu"} and is_integer(before) and free.type_of(user).bits <= before.bits,
    }
    return next((stage for stage, fits in stages.items() if fits and stage >= earliest), None)


def _is_coefficient(free: FreeCalls, index: int) -> bool:
    return index in free.weights or free.type_of(index).shape == ()


def _word(free: FreeCalls, user: int, stage: Stage, words: list[str]) -> str:
    op = free.op(user)
    if stage is Stage.RESIDUAL:
        return "residual_add" if words[-1:] == ["bias"] else "add"
    if stage is Stage.BIAS and op in ARITHMETIC | {"bias_add"}:
        return "scale" if op in ("multiply", "divide") else "bias"
    return "" if op in CASTS else op


def _extend(free: FreeCalls, layer: _Layer, takes_second_operand: bool) -> None:
    """Data movement joins the layer only where more of the layer follows it."""
    while len(layer.chain) < MAX_LAYER:
        end = layer.chain[-1]
        for moves in (free.following(end, MOVES), []):
            value = (end, *moves)[-1]
            user = free.only_user(value)
            stage = None if user is None else _stage_of(free, user, value, layer.earliest)
            if stage is not None:
                break
        if user is None or stage is None:
            return
        if stage is Stage.RESIDUAL and not takes_second_operand and not _holds(free, free.inputs(user)[0], value):
            return
        layer.chain += [*moves, user]
        layer.words.append(_word(free, user, stage, layer.words))
        layer.earliest = stage if stage in (Stage.BIAS, Stage.CLAMP) else Stage(stage + 1)
        free.calls.difference_update(layer.chain)


def _holds(free: FreeCalls, operand: int, value: int) -> bool:
    """Whether the operand is the value, or a field of it."""
    return operand == value or (free.is_plumbing(operand) and free.inputs(operand) == [value])


def _finished(free: FreeCalls, layer: _Layer) -> Block:
    graph, anchor, members = free.graph, layer.anchor, set(layer.chain)
    free.calls.update(members)
    op = free.op(anchor)
    is_widened = not is_heavy(op) and is_integer(free.type_of(anchor))
    before = {"dequantize"} | ({"pad"} if "conv" in op or "pool" in op else set())
    before |= CASTS | {"requantize"} if is_widened else set()
    data = free.inputs(anchor)[: 1 if "conv" in op or "pool" in op else 2]
    data += [operand for index in layer.chain[1:] if free.op(index) == "add" for operand in free.inputs(index)]
    data = [operand for operand in data if free.data(operand)]
    free.grow_up(members, data, lambda index: free.op(index) in before)
    leading = {free.op(index) for index in members.difference(layer.chain)}
    has_quantised_weights = add_weights(free, members)
    words = ["pad" if "pad" in leading else "", op, *layer.words]
    if (grouping := grouping_of(graph, anchor)) in (Grouping.DEPTHWISE, Grouping.GROUPED):
        words.insert(1, grouping)
    if words[-1] == "quantize" and ("dequantize" in leading or has_quantised_weights):
        words = ["quantized", *words[:-1]]
    elif "dequantize" in leading or has_quantised_weights:
        words.insert(0, "dequantize")
    elif graph.nodes[anchor].op.startswith("qnn."):
        words.insert(0, "qnn")
    elif is_widened:
        words.insert(0, "quantized")
    return free.take("_".join(filter(None, words)), members)


def _first_stage(free: FreeCalls, index: int) -> Stage | None:
    """What may first follow a light operator, if a layer begins with it."""
    op = free.op(index)
    if op in _TO_INTEGERS | {"dequantize"} or op in MOVES:
        return None
    if op == "batch_norm":
        return Stage.ACTIVATION
    if free.graph.nodes[index].op.startswith("qnn.") or op in _WHOLE or "pool" in op:
        return Stage.QUANTISATION
    sources = [free.op(operand) for operand in free.inputs(index) if free.data(operand)]
    if "dequantize" in sources or (op == "mean" and is_integer(free.type_of(index))):
        return Stage.ACTIVATION
    return None


def layers(free: FreeCalls) -> Iterator[Block]:
    heavy = [_Layer(index, [index], Stage.BIAS) for index in sorted(free.calls) if is_heavy(free.op(index))]
    # Where two layers meet in an add, TVM's matcher gives it to the first operand.
    for takes_second_operand in (False, True):
        for layer in heavy:
            _extend(free, layer, takes_second_operand)
    yield from (_finished(free, layer) for layer in heavy)
    for index in sorted(free.calls):
        if index in free.calls and (stage := _first_stage(free, index)) is not None:
            layer = _Layer(index, [index], stage)
            _extend(free, layer, takes_second_operand=True)
            yield _finished(free, layer)
