"""Runs a function one operator at a time, each compiled by TVM, so that every node's value can be seen.

Composites, regions and fused functions run from their bodies, so no code generator is needed.
"""

from __future__ import annotations

import itertools
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from ...protocol.inlining import Callee, CallFrame, passes_value_on
from ...protocol.ir import WHOLE, Node, Place
from ...protocol.kinds import NodeKind
from .. import compat
from ..arrays import is_half
from ..backend import (
    BUILD_ERRORS,
    Backend,
    Literal,
    NeedsWholeModule,
    Symbols,
    TensorSpec,
    Unexecutable,
    ValueSpec,
    symbol_of,
)
from ..dialect import Walked
from ..error_text import last_line
from ..executable_module import ExecutableModule, ModuleInliner
from ..nesting import leaves_of, nested_like
from ..values import data_of
from .computed import Call, Computed, Execution, Visit, tensors_in
from .indices import check_indices
from .kernels import Kernels
from .storage import Stored

Frame = CallFrame[Any, str]
_LAZY = (NodeKind.IF, NodeKind.SCOPE, NodeKind.FUNCTION)


class Closure(NamedTuple):
    holder: str
    position: int
    frame: Frame | None  # None for a global function


def bind_symbols(spec: ValueSpec, value: Any, symbols: Symbols) -> None:
    if isinstance(spec, TensorSpec):
        sizes = value.shape if isinstance(value, Computed) else value.numbers
        symbols.update((name, int(size)) for name, size in zip(map(symbol_of, spec.sizes), sizes) if name)
    elif spec is not None and isinstance(value, list):
        for inner, part in zip(spec, value):
            bind_symbols(inner, part, symbols)


def constant_at(module: ExecutableModule, walked: Walked, position: int) -> Computed:
    tensor = data_of(walked.exprs[position])
    digest = f"{module.attrs_of(walked.nodes[position])['digest'][0]}{tensor.dtype}{tuple(tensor.shape)}"
    return Computed(Stored(tensor, digest), hash(digest), is_constant=True)


class Interpreter(ModuleInliner[Any]):
    def __init__(
        self,
        module: ExecutableModule,
        function: str,
        backend: Backend,
        kernels: Kernels,
        execution: Execution,
    ) -> None:
        super().__init__(module, function)
        self.function = function
        self.backend = backend
        self.kernels = kernels
        self.execution = execution
        self._times: Counter[Place] = Counter()
        self._symbols: list[Symbols] = [{}]
        self._are_constants_fixed = True  # False once a size, a number or a branch may have brought the inputs into one

    def run(self, arguments: list[Any]) -> Any:
        self._are_constants_fixed = not any(isinstance(leaf, Literal) for leaf in leaves_of(arguments))
        return self._call(self._global(self.function), arguments)

    def needs_inputs(self, node: Node) -> bool:
        return node.kind not in _LAZY

    def _value_at(self, frame: Frame, position: int) -> Any:
        self.evaluate(frame, [position])
        return frame.values[position]

    def _global(self, name: str) -> Closure | Literal:
        walked = self.module.functions.get(name)
        if walked is None:
            raise Unexecutable(f"it calls @{name}, which the module lacks")
        if walked.nodes[-1].kind is NodeKind.OPAQUE:
            return Literal(walked.exprs[-1], self.module.attrs_of(walked.nodes[-1])[WHOLE])
        return Closure(name, len(walked.nodes) - 1, None)

    def _begin_call(self, holder: str, position: int, arguments: list[Any]) -> None:
        walked = self.module.functions[holder]
        if self.backend.has_effects(walked):
            raise NeedsWholeModule
        self._symbols.append(dict(self._symbols[-1]))
        for parameter, argument in zip(walked.nodes[position].inputs[:-1], arguments):
            bind_symbols(self.backend.spec_of(walked, parameter), argument, self._symbols[-1])

    def _call(self, callee: Any, arguments: list[Any]) -> Any:
        if not isinstance(callee, Closure):
            raise NeedsWholeModule
        holder, position, outer = callee
        nodes = self.module.functions[holder].nodes
        *parameters, body = nodes[position].inputs
        path, drawn_in = (outer.path, outer.context) if outer else ("", holder)
        self._begin_call(holder, position, arguments)
        if len(parameters) != len(arguments):
            raise Unexecutable(f"a function in @{holder} is called with the wrong number of arguments")
        result = self._value_at(CallFrame(holder, nodes, path, dict(zip(parameters, arguments)), drawn_in, outer), body)
        self._symbols.pop()
        return result

    def value_of_call(self, frame: Frame, position: int, callee: Callee) -> Any:
        arguments = [frame.values[operand] for operand in frame.nodes[position].inputs[1:]]
        self._begin_call(callee.holder, callee.position, arguments)
        result = self.enter(frame, position, callee, frame.context).values[callee.node.inputs[-1]]
        self._symbols.pop()
        return result

    def value_of(self, frame: Frame, position: int) -> Any:
        node, walked = frame.nodes[position], self.module.functions[frame.holder]
        kind, expr = node.kind, walked.exprs[position]
        if kind is NodeKind.FUNCTION:
            return Closure(frame.holder, position, frame)
        if kind is NodeKind.SCOPE:
            return self._scope(frame, position)
        if kind is NodeKind.IF:
            return self._branch(frame, node)
        inputs = [frame.values[operand] for operand in node.inputs]
        if passes_value_on(node) or (kind is NodeKind.CALL and node.op in self.backend.identity_ops):
            return inputs[0]
        if kind is NodeKind.CALL:
            return self._operator(frame, position, node.op, inputs)
        if kind is NodeKind.APPLY and isinstance(inputs[0], Literal):  # a packed function
            return self._operator(frame, position, frame.nodes[node.inputs[0]].op or node.name, inputs)
        if kind is NodeKind.CONST:
            return constant_at(self.module, walked, position)
        if kind is NodeKind.TUPLE:
            return inputs
        if kind is NodeKind.FIELD and isinstance(inputs[0], list) and node.index < len(inputs[0]):
            return inputs[0][node.index]
        if kind is NodeKind.APPLY:
            return self._call(inputs[0], inputs[1:])
        if kind is NodeKind.GLOBAL:
            return self._global(node.op)
        if kind is NodeKind.MATCH_CAST:
            bind_symbols(self.backend.spec_of(walked, position), inputs[0], self._symbols[-1])
            return inputs[0]
        if kind in (NodeKind.VALUE, NodeKind.EXTERN):
            return self.backend.literal(expr, self._symbols[-1])
        if kind in (NodeKind.PARAM, NodeKind.FREE):
            return self._captured(frame, position)
        raise NeedsWholeModule

    def _captured(self, frame: Frame, position: int) -> Any:
        outer = frame.outer
        while outer and position not in outer.values:
            outer = outer.outer
        if outer is None:
            raise Unexecutable(f"@{frame.holder} uses {frame.nodes[position].name}, which nothing binds")
        return outer.values[position]

    def _scope(self, frame: Frame, position: int) -> Any:
        nodes = frame.nodes
        while nodes[position].kind is NodeKind.SCOPE:
            *blocks, position = nodes[position].inputs
            bound = [inner for block in blocks if nodes[block].kind is NodeKind.BLOCK for inner in nodes[block].inputs]
            # A match_cast defines symbolic sizes, so it runs even if its value is unused.
            self.evaluate(frame, [binding for binding in bound if nodes[binding].kind is NodeKind.MATCH_CAST])
        return self._value_at(frame, position)

    def _branch(self, frame: Frame, node: Node) -> Any:
        condition, *arms = node.inputs
        choice = as_tensor(self._value_at(frame, condition))
        taken = arms[0 if choice.numbers.all() else 1]
        self._are_constants_fixed &= choice.is_constant and not self._symbols[-1]
        for arm in () if self._are_constants_fixed else arms:  # no input can take the other arm of a fixed condition
            expr = self.module.functions[frame.holder].exprs[arm]
            content = hash((arm == arms[0], compat.structural_hash(expr, True)))
            self.execution.branches[content] = self.execution.branches.get(content) or arm == taken
        return self._value_at(frame, taken)

    def _operator(self, frame: Frame, position: int, op: str, inputs: list[Any]) -> Any:
        node, call = frame.nodes[position], self.module.functions[frame.holder].exprs[position]
        symbols, passed = self._symbols[-1], []

        def described(value: Any) -> Any:
            if isinstance(value, list):
                return [described(part) for part in value]
            if isinstance(value, Closure):
                raise NeedsWholeModule
            if isinstance(value, Literal):
                return value
            if value.is_constant and (expr := self.backend.as_literal(op, value.tensor)) is not None:
                return Literal(expr, value.digest)
            passed.append(value)
            return TensorSpec(value.shape, value.dtype)

        specs, result_key = described(inputs), self.backend.result_key(call, symbols)

        def key_for(specs: Any) -> object:
            return op, node.attrs, _key_of(specs), result_key

        def run(specs: Any, arguments: list[Computed]) -> tuple[Call, Any]:
            return self.kernels.run(key_for(specs), lambda: self.backend.compile(call, specs, symbols), arguments)

        operands, place = tuple(tensors_in(inputs)), Place(frame.context, frame.id_of(position))
        check_indices(op, self.module.attrs_of(node), operands)
        try:
            made, result = run(specs, passed)
        except BUILD_ERRORS as error:
            raise Unexecutable(f"TVM cannot run {op} on the CPU ({last_line(error)})") from error
        made.in_float32, key = lambda arguments: run(_in_float32(specs), arguments), key_for(specs)
        hashes, values = [operand.expr_hash for operand in operands], self.execution.values
        is_constant = all(operand.is_constant for operand in _read_by(op, operands))
        self._are_constants_fixed &= not is_constant or all(operand.is_constant for operand in operands)
        self._times[place] += 1

        def recorded(part: int, leaf: Any) -> Any:
            if not isinstance(leaf, Stored):
                return leaf
            visit, expr_hash = Visit(place, self._times[place], part), hash((key, part, *hashes))
            how = op, key, operands, visit, len(values), node.attrs, made, part
            values[visit] = Computed(leaf, expr_hash, is_constant, *how)
            return values[visit]

        return nested_like(result, itertools.starmap(recorded, enumerate(leaves_of(result))))


def _read_by(op: str, operands: tuple[Computed, ...]) -> tuple[Computed, ...]:
    """Without an operand that lends only its shape or dtype, as to zeros_like or reshape_like."""
    if op.endswith(("zeros_like", "ones_like", "full_like")):
        return operands[1:]
    return operands[:1] if op.endswith("_like") else operands


def _key_of(spec: Any) -> object:
    return tuple(map(_key_of, spec)) if isinstance(spec, list) else spec.key if isinstance(spec, Literal) else spec


def _in_float32(spec: Any) -> Any:
    if isinstance(spec, list):
        return [*map(_in_float32, spec)]
    return spec._replace(dtype="float32") if isinstance(spec, TensorSpec) and is_half(spec.dtype) else spec


def as_tensor(value: Any) -> Computed:
    if isinstance(value, Computed):
        return value
    if not isinstance(value, Literal) or not value.numbers:
        raise Unexecutable("it returns something other than tensors, shapes and numbers")
    return Computed(Stored(compat.tensor(np.array(value.numbers))), hash(value.key), is_constant=True)
