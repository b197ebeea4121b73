"""Finds the types that a text leaves out, of its omitted constants and of an excerpt's inputs, from their users.

Every shape here is only a candidate. TVM's type inference, on one node at a time, says whether it fits.
"""

from __future__ import annotations

import itertools
import re
from contextlib import suppress
from typing import Any, Collection, Iterable, Iterator, List, NamedTuple, Sequence

import tvm
from tvm import relay

from ....protocol.kinds import NodeKind
from ....protocol.operators import RESHAPES, short_name
from ...dialect import Walked
from ...error_text import TVM_ERRORS
from .node_types import NodeTypes

MAX_RETRIES = 24
Shape = List[int]


class Hints(NamedTuple):
    """What earlier attempts have shown."""

    preferred: dict[int, Shape]  # the shape to try first, at a call
    unled: frozenset[int]  # the parameters that meet no value of known type, so that nothing is to be waited for


class MissingShapes(NodeTypes):
    """`unknown` are the positions of the parameters without a type. `results` has the commented type of some calls."""

    def __init__(self, walked: Walked, unknown: Collection[int], results: dict[int, Any], hints: Hints) -> None:
        self._results, self._hints = results, hints
        self._open = {at: [at] for at in unknown}  # these, and what is made of them alone, with their parameters
        self.made_up: dict[
            int, int
        ] = {}  # the parameters whose shapes were chosen, each with the call that left it open
        self.unfit: dict[int, int] = {}  # those that got no type, each with the call that took none
        self.choices: list[tuple[int, Shape]] = []  # the calls at which a shape was chosen
        super().__init__(walked)
        function, result = walked.exprs[-1], self.types.get(walked.nodes[-1].inputs[-1])
        declared = function.ret_type
        if (
            not self.refused
            and result
            and isinstance(declared, relay.TensorType)
            and _sizes(declared) != _sizes(result)
        ):
            self.refused = len(walked.nodes) - 1, ValueError("the declared result differs")

    def meet_untyped(self, position: int, missing: Sequence[int]) -> None:
        if not self._open.keys() >= set(missing):
            return
        node, commented = self.walked.nodes[position], self._results.get(position)
        if self._try(position, {}, commented):
            return
        known = (at for at in node.inputs if at in self.types)
        is_led = any(self.walked.nodes[at].kind is not NodeKind.CONST or _sizes(self.types[at]) for at in known)
        if is_led or not self._hints.unled.isdisjoint(missing):
            self._choose(position, missing, commented)
            return
        self._open[position] = [parameter for at in missing for parameter in self._open[at]]
        if commented:
            self._settle(position, relay.TensorType(*commented))

    def _try(self, position: int, assumed: dict[int, Any], commented: Any = None) -> bool:
        """Takes the types if they fit the node, and also whatever computes its operands."""
        before = dict(self.types), dict(self.made_up)
        with suppress(*TVM_ERRORS):
            found = self.typed_alone(position, assumed)
            result = found.pop(position)
            fits = commented is None or _sizes(result) == commented[0]
            if fits and all(at in self.types or self._settle(at, ty) for at, ty in found.items()):
                self.types[position] = result
                return True
        self.types, self.made_up = before
        return False

    def _settle(self, position: int, wanted: Any) -> bool:
        """Gives an open value its type, and goes on to the values that it is computed from."""
        node = self.walked.nodes[position]
        missing = [at for at in dict.fromkeys(node.inputs) if at not in self.types]
        if node.kind is NodeKind.PARAM or not isinstance(wanted, relay.TensorType):
            self.types[position] = wanted
            return node.kind is NodeKind.PARAM
        dtypes = dict.fromkeys([wanted.dtype, "int8", "float32"])
        for shape, dtype in itertools.product(_source_shapes(node.op, self.walked.exprs[position], wanted), dtypes):
            for assumed in _assumptions(missing, shape, dtype):
                if self._try(position, assumed, (_sizes(wanted), dtype)):
                    if short_name(node.op) in RESHAPES or len(missing) > 1:  # other shapes give the same
                        self._note_made_up(missing, position)
                    return True
        return False

    def _choose(self, position: int, missing: Sequence[int], commented: Any) -> None:
        node, call = self.walked.nodes[position], self.walked.exprs[position]
        known = (self.types.get(operand) for operand in node.inputs)
        other = next((ty for ty in known if isinstance(ty, relay.TensorType)), relay.TensorType([], "float32"))
        dtypes = dict.fromkeys([other.dtype, *(commented[1:] if commented else ())])
        stated = [*_stated_shapes(getattr(call, "attrs", None), _sizes(other))]
        likely = _shapes_giving(commented[0], _sizes(other)) if commented else _likely_shapes(_sizes(other))
        preferred = [self._hints.preferred[position]] if position in self._hints.preferred else []
        for shape, dtype in itertools.product([*stated, *preferred, *likely], dtypes):
            for assumed in _assumptions(missing, shape, dtype):
                if self._try(position, assumed, commented):
                    is_stated = shape in stated
                    self._note_made_up(missing[1:] if is_stated else missing, position)
                    self.choices += [] if is_stated else [(position, shape)]
                    return
        self.unfit.update((parameter, position) for at in missing for parameter in self._open[at])

    def _note_made_up(self, operands: Iterable[int], user: int) -> None:
        self.made_up.update((parameter, user) for at in operands for parameter in self._open[at])

    def alternatives(self) -> Iterator[Hints]:
        """For the last choice before a node that TVM refused: the same shape, with a size that the node has."""
        if not (self.refused and self.choices):
            return
        node, (position, shape) = self.walked.nodes[self.refused[0]], self.choices[-1]
        types = [self.walked.exprs[-1].ret_type] if node.kind is NodeKind.FUNCTION else map(self.types.get, node.inputs)
        sizes = dict.fromkeys(size for ty in types for size in reversed(_sizes(ty)))
        for size, axis in itertools.product(sizes, range(len(shape))):
            if size not in (1, shape[axis]):
                other = [*shape[:axis], size, *shape[axis + 1 :]]
                yield Hints({**self._hints.preferred, position: other}, self._hints.unled)


def find_shapes(walked: Walked, unknown: Collection[int], results: dict[int, Any]) -> MissingShapes:
    """A later node may show that a chosen shape was wrong. Another is then tried."""
    unled: frozenset[int] = frozenset()
    for _ in range(MAX_RETRIES):
        best = MissingShapes(walked, unknown, results, Hints({}, unled))
        waiting = [at for at in unknown if at not in best.types and at not in unled]
        if not waiting or best.refused or best.unfit:
            break
        unled |= {waiting[0]}
    alternatives = best.alternatives()
    for _ in range(MAX_RETRIES):
        hints = next(alternatives, None)
        if hints is None or not best.refused:
            break
        found = MissingShapes(walked, unknown, results, hints)
        if not found.refused or found.refused[0] > best.refused[0]:
            best, alternatives = found, found.alternatives()
    return best


def call_lines(walked: Walked, function: str, text: str) -> dict[int, int]:
    """The line of each call. The parser's spans give a value's last use, so the calls of an operator are counted."""
    written: dict[str, list[int]] = {}
    current = ""
    for number, line in enumerate(text.partition("#[metadata]")[0].splitlines(), 1):
        current = next(iter(re.findall(r"def @(\w+)", line)), current)
        for op in re.findall(r"(?<![\w%@.])([\w.]+)\(", line) if current == function else ():
            written.setdefault(op, []).append(number)
    calls: dict[str, list[int]] = {}
    for position, node in enumerate(walked.nodes):
        if node.kind is NodeKind.CALL:
            calls.setdefault(node.op, []).append(position)
    counted = (zip(own, written[op]) for op, own in calls.items() if len(own) == len(written.get(op, ())))
    return dict(itertools.chain.from_iterable(counted))


def _sizes(ty: Any) -> Shape:
    return [int(size) if isinstance(size, tvm.tir.IntImm) else 1 for size in getattr(ty, "shape", ())]


def _assumptions(missing: Sequence[int], shape: Shape, dtype: str) -> Iterator[dict[int, Any]]:
    """The operands after the first are left to TVM, or are like it, or else are scales."""
    first = relay.TensorType(shape, dtype)
    yield {missing[0]: first}
    for rest in [first, relay.TensorType([], "float32")] if len(missing) > 1 else ():
        yield {**dict.fromkeys(missing, rest), missing[0]: first}


def _stated_shapes(attrs: Any, data: Shape) -> Iterator[Shape]:
    """The weight that a call's attributes describe. TVM does not infer it for every operator, such as `qnn.conv2d`."""
    units, channels, kernel = (getattr(attrs, name, None) for name in ("units", "channels", "kernel_size"))
    if units is not None and data:
        yield [int(units), data[-1]]
    layout, data_layout = (str(getattr(attrs, name, "")) for name in ("kernel_layout", "data_layout"))
    if channels is not None and kernel and layout.isupper() and len(layout) == len(data_layout) == len(data):
        inputs, groups = data[data_layout.index("C")], int(attrs.groups)
        sizes = dict(zip("DHW"[-len(kernel) :], map(int, kernel)))
        for outer, inner in (int(channels), inputs // groups), (inputs, int(channels) // groups):
            yield [{**sizes, "O": outer, "I": inner}.get(axis, 1) for axis in layout]


def _source_shapes(op: str, call: Any, result: Any) -> Iterator[Shape]:
    """The shapes that the operand of a call on weights may have."""
    sizes = _sizes(result)
    if op == "transpose":
        axes = [int(axis) % len(sizes) for axis in call.attrs.axes or reversed(range(len(sizes)))] if sizes else []
        yield [size for _, size in sorted(zip(axes, sizes))]
    elif op == "layout_transform":
        size_of = dict(zip(str(call.attrs.dst_layout), sizes))
        yield [size_of.get(axis, 1) for axis in str(call.attrs.src_layout)]
    yield sizes
    ones = [axis for axis, size in enumerate(sizes) if size == 1]
    for count in range(1, len(ones) + 1):
        yield from ([s for at, s in enumerate(sizes) if at not in gone] for gone in itertools.combinations(ones, count))
    yield from ([*sizes[:axis], 1, *sizes[axis:]] for axis in range(len(sizes) + 1))


def _shapes_giving(result: Shape, other: Shape) -> Iterator[Shape]:
    """The result's shape, then shapes with one size of the other operand, as a matrix product needs."""
    yield result
    for axis, size in itertools.product(reversed(range(len(result))), dict.fromkeys(other)):
        yield [*result[:axis], size, *result[axis + 1 :]]
    yield from ([result[-1], other[-1]], [other[-1], result[-1]]) if result and other else ()
    yield from _likely_shapes(other)


def _likely_shapes(other: Shape) -> Iterator[Shape]:
    """Shapes of a bias, a matrix or a kernel that would leave the other operand's shape unchanged."""
    sizes = other or [1]
    last, channels = sizes[-1], sizes[min(1, len(sizes) - 1)]
    yield from [[channels, 1, 1], [channels, channels, 1, 1], [1, 1, last, last]] if len(sizes) == 4 else ()
    yield from ([last], [last, last], [sizes[0], last, last], sizes, [])
