"""Runs Relay on the CPU, through as few of TVM's passes as possible."""

from __future__ import annotations

import functools
import logging
import weakref
from typing import Any, Sequence

import tvm
import tvm.relay.quantize  # registers how to compute simulated_quantize
from tvm import relay
from tvm.relay.backend import te_compiler

from ....protocol.ir_types import Dim, DimKind, Size
from ....protocol.kinds import NodeKind
from ... import compat
from ...backend import Backend, Executable, Kernel, Literal, NeedsWholeModule, Symbols, TensorSpec, ValueSpec, open_size
from ...dialect import Walked
from ...executable_module import ExecutableModule
from ...names import original_name
from .cpu_module import IDENTITY_OPS, VM_INSTRUCTIONS, cpu_module
from .executors import executable
from .operators import compiled

_EFFECTS = (NodeKind.REF, NodeKind.REF_READ, NodeKind.REF_WRITE)
_LOWERED = ("call_lowered", *VM_INSTRUCTIONS)


def _size(axis: int, size: Any) -> Size:
    if isinstance(size, tvm.tir.IntImm):
        return int(size)
    return Dim(DimKind.SYMBOL, str(size.name)) if isinstance(size, tvm.tir.Var) else open_size(axis)


def _spec(ty: Any) -> ValueSpec:
    if isinstance(ty, relay.TupleType):
        return [_spec(field) for field in ty.fields]
    if not isinstance(ty, relay.TensorType):
        return None
    return TensorSpec(tuple(_size(*pair) for pair in enumerate(ty.shape)), str(ty.dtype))


class RelayBackend(Backend):
    identity_ops = IDENTITY_OPS

    def __init__(self) -> None:
        logging.getLogger("autotvm").setLevel(logging.ERROR)
        te_compiler.libinfo = functools.lru_cache(None)(tvm.support.libinfo)  # which TVM reads again for every axis
        self._builds: weakref.WeakKeyDictionary[Executable, tuple[int, Any]] = weakref.WeakKeyDictionary()

    def spec_of(self, walked: Walked, position: int) -> ValueSpec:
        expr = (walked.typed_exprs or walked.exprs)[position]
        declared = _spec(getattr(expr, "type_annotation", None))
        return _spec(getattr(expr, "_checked_type_", None)) if declared is None else declared

    def as_literal(self, op: str, tensor: Any) -> Any:
        return relay.Constant(tensor) if op.startswith("qnn.") and len(tensor.shape) < 2 else None

    def has_effects(self, walked: Walked) -> bool:
        return len(walked.nodes) > 1 and any(node.kind in _EFFECTS for node in walked.nodes)

    def compile(self, call: Any, operands: Sequence[Any], symbols: Symbols) -> Kernel:
        if call.op.name.startswith(_LOWERED):
            raise NeedsWholeModule
        params: list[Any] = []

        def as_expr(operand: Any) -> Any:
            if isinstance(operand, list):
                return relay.Tuple([as_expr(field) for field in operand])
            if isinstance(operand, Literal):
                return operand.expr
            params.append(relay.var(f"operand{len(params)}", shape=operand.sizes, dtype=operand.dtype))
            return params[-1]

        return compiled(relay.Call(call.op, [as_expr(operand) for operand in operands], call.attrs), params)

    def build(self, module: ExecutableModule, function: str) -> Executable:
        [entry] = (var.name_hint for var in module.mod.functions if original_name(var.name_hint) == function)
        mod = cpu_module(module.mod, entry)
        # A pass that only infers types, annotates or partitions leaves the same module to build.
        key = compat.structural_hash(mod)
        for built, (its_key, its_mod) in self._builds.items():
            if key == its_key and compat.structural_equal(mod, its_mod):  # equality alone overlooks tiny floats
                return built
        built = executable(mod)
        self._builds[built] = key, mod
        return built


def create() -> Backend:
    return RelayBackend()
