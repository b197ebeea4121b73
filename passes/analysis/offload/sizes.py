"""The values of symbolic sizes: from `--size`, or else from the upper bounds of the function that runs."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace

from passlens.passes.analysis.offload.amounts import ANY, Amount, UsedSize
from passlens.passes.protocol.ir_types import OPERATIONS, Dim, DimKind, Size, Type, evaluate
from passlens.passes.trace import BadOption, Node, SnapshotKey, Trace, near_name

UNKNOWN = Amount.unknown(ANY, [UsedSize(ANY)])
_BOUND = re.compile(r'("(?:[^"\\]|\\.)*"): (\d{1,18})\b')
_OPERATORS = {DimKind.DIV: "/", DimKind.MOD: "%", DimKind.FLOOR_DIV: "//", DimKind.FLOOR_MOD: "%"}


def symbols_of(trace: Trace) -> set[str]:
    pending = [size for whole in trace.types.values() for ty in whole.walk() for size in ty.shape or ()]
    found = set()
    while pending:
        if isinstance(size := pending.pop(), Dim):
            found.add(ANY if size.kind is DimKind.ANY else size.name)
            pending += size.operands
    return found - {""}


def with_sizes(trace: Trace, sizes: dict[str, int]) -> Trace:
    """The trace with these values, beside those that it was saved with."""
    known = symbols_of(trace) if sizes else set()
    for name in sorted(sizes.keys() - known):
        listed = f"They are: {', '.join(sorted(known)[:12])}." if known else "Every shape is static."
        raise BadOption("sizes", f"there is no symbolic size {name}.{near_name(name, known)} {listed}")
    return replace(trace, sizes=trace.sizes | sizes) if sizes else trace


def _upper_bounds(trace: Trace, function: Node) -> dict[str, int]:
    text, _ = trace.attrs_of(function.attrs).get("tir_var_upper_bound", ("", ""))
    return {name[1:-1]: int(bound) for name, bound in _BOUND.findall(text)}


class Sizes:
    """What the symbols stand for in one call of one function."""

    def __init__(self, trace: Trace, values: dict[str, Amount]) -> None:
        self.trace = trace
        self._values = values

    @staticmethod
    def in_function(trace: Trace, snapshot: SnapshotKey, function: str) -> Sizes:
        bounds = _upper_bounds(trace, trace.function(snapshot, function).nodes[-1])
        used = [UsedSize(name, value, function) for name, value in bounds.items()]
        for name, value in trace.sizes.items():
            bound = bounds.get(name, value)
            used.append(UsedSize(name, value, exceeded_bound=bound if bound < value else 0))
        return Sizes(trace, {size.name: Amount(size.value or 0, sizes=frozenset([size])) for size in used})

    def in_callee(self, parameters: Iterable[Node], arguments: Iterable[Node]) -> Sizes:
        """A callee has its own names for the sizes, and one fused function may serve callers with different names."""
        values = {}
        for pair in zip(parameters, arguments):
            for own, given in zip(*(self.trace.type_of(node.type).tensors() for node in pair)):
                for size, value in zip(own.shape or (), given.shape or ()):
                    if isinstance(size, Dim) and size.kind is DimKind.SYMBOL and size != value:
                        values[size.name] = self.of(value)
        return Sizes(self.trace, self._values | values) if values else self

    def shape_of(self, ty: Type) -> list[Amount]:
        return [UNKNOWN] if ty.shape is None else [self.of(size) for size in ty.shape]

    def of(self, size: Size) -> Amount:
        amount = self._evaluated(size)
        if amount.terms:  # only a tensor that is known to be empty counts as empty
            return replace(amount, estimate=max(evaluate(size, self._estimate) or 1, 1))
        return amount if amount.estimate >= 0 else UNKNOWN

    def _estimate(self, symbol: str) -> int:
        return self._values[symbol].estimate if symbol in self._values else 1

    def _evaluated(self, size: Size) -> Amount:
        if isinstance(size, int):
            return Amount(size)
        if size.kind is DimKind.SYMBOL:
            return self._values.get(size.name) or Amount.unknown(size.name, [UsedSize(size.name)])
        if size.kind not in OPERATIONS:
            return self._values.get(ANY, UNKNOWN) if size.kind is DimKind.ANY else UNKNOWN
        a, b = map(self._evaluated, size.operands)
        if size.kind in (DimKind.ADD, DimKind.SUB, DimKind.MUL):
            return a + b if size.kind is DimKind.ADD else a - b if size.kind is DimKind.SUB else a * b
        if a.terms or b.terms:
            return Amount.unknown(_operation_text(size.kind, a, b), a.sizes | b.sizes)
        value = evaluate(Dim(size.kind, operands=(a.estimate, b.estimate)), self._estimate)
        return UNKNOWN if value is None else Amount(value, sizes=a.sizes | b.sizes)


def _operation_text(kind: DimKind, *operands: Amount) -> str:
    texts = [operand.formula or str(operand.estimate) for operand in operands]
    if kind not in _OPERATORS:
        return f"{kind.lower()}({', '.join(texts)})"
    return "({})".format(f" {_OPERATORS[kind]} ".join(f"({text})" if " " in text else text for text in texts))
