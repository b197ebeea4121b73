"""Runs Relax on the CPU, whole or one call at a time."""

from __future__ import annotations

import re
from typing import Any, Sequence

import tvm
from tvm import relax

from ....protocol.ir_types import Dim, DimKind
from ....protocol.kinds import NodeKind
from ... import compat
from ...backend import (
    BUILD_ERRORS,
    Backend,
    Executable,
    Form,
    Kernel,
    Literal,
    NeedsWholeModule,
    OpaqueCall,
    SizesRejected,
    Symbols,
    TensorSpec,
    ValueSpec,
)
from ...compat import class_name
from ...dialect import Walked
from ...error_text import TVM_ERRORS, last_line
from ...executable_module import ExecutableModule
from ...values import dtype_of
from .building import Built, host_module, legalised, reached_from, virtual_machine
from .gpu_kernels import has_threads
from .lazy_weights import fetched_weights, is_getter, is_setter
from .packed_calls import PackedCalls, callback_site, op_of, real_function
from .run_values import (
    concrete_type,
    has_open_dtype,
    is_open,
    number_of,
    prim_value,
    shape_literal,
    spec_of_type,
    spec_to_fill,
    symbols_in,
    unpacked,
    written_number,
)
from .stand_ins import StandIns
from .walk import name_of, type_arguments, type_of

_MEMORY_OPS = ("relax.builtin.alloc", "relax.memory.", "relax.vm.", "relax.call_builtin_with_ctx")
_BECOMES_PACKED = re.compile(r"relax\.(ccl|dist)\..*|relax\.call_py_func")


class RelaxBackend(Backend):
    identity_ops = frozenset({"relax.hint_on_device", "relax.to_vdevice", "relax.builtin.stop_lift_params"})

    def spec_of(self, walked: Walked, position: int) -> ValueSpec:
        if walked.nodes[position].kind is not NodeKind.PARAM:
            return spec_of_type(type_of(walked.exprs[position]))
        ty = _parameter_type(walked, position)
        spec = spec_to_fill(ty, _likely_dtype(walked) if has_open_dtype(ty) else "")
        if isinstance(spec, TensorSpec) and spec.form is Form.NUMBER:
            name, typed = name_of(walked.exprs[position]), (at for at, node in enumerate(walked.nodes) if node.type)
            if any(name in symbols_in(spec_of_type(type_of(walked.exprs[at]))) for at in typed):
                return spec._replace(sizes=(Dim(DimKind.SYMBOL, name),))
        return spec

    def fetched_weights(self, walked: Walked) -> dict[int, ValueSpec]:
        return fetched_weights(walked)

    def has_effects(self, walked: Walked) -> bool:
        """After CallTIRRewrite, kernels write into buffers, and the graph no longer shows who reads what.

        Nor does a call by itself show the type of an object that is cast later.
        """
        nodes = walked.nodes
        cast = (node.inputs[0] for node in nodes if node.kind is NodeKind.MATCH_CAST)
        specs = (self.spec_of(walked, at) for at in cast if nodes[at].kind in (NodeKind.CALL, NodeKind.APPLY))
        externs = (node.op for node in nodes if node.kind is NodeKind.EXTERN)
        return (
            any(node.kind is NodeKind.CALL and node.op.startswith(_MEMORY_OPS) for node in nodes)
            or any(spec is None or (isinstance(spec, TensorSpec) and spec.form is Form.OBJECT) for spec in specs)
            or any(map(is_setter, externs))
            or any(map(callback_site, walked.exprs[-1].params))
        )

    def literal(self, expr: Any, symbols: Symbols) -> Literal:
        name = class_name(expr)
        if name == "ShapeExpr":
            return shape_literal([number_of(dim, symbols) for dim in expr.values])
        if name in ("ExternFunc", "StringImm", "DataTypeImm", "GenericConst"):
            return Literal(expr, compat.structural_hash(expr, False))
        number = number_of(expr, symbols)
        return Literal(prim_value(number) if written_number(expr) is None else expr, (name, number), (number,))

    def result_key(self, call: Any, symbols: Symbols) -> object:
        return str([spec_of_type(concrete_type(ty, symbols)) for ty in type_arguments(call)])

    def compile(self, call: Any, operands: Sequence[Any], symbols: Symbols) -> Kernel:
        builder, op = relax.BlockBuilder(), op_of(call)
        params: list[Any] = []

        def as_expr(operand: Any) -> Any:
            if isinstance(operand, list):
                return relax.Tuple([as_expr(field) for field in operand])
            if isinstance(operand, TensorSpec):
                ty = compat.relax_tensor_type(list(operand.sizes), operand.dtype)
                params.append(relax.Var(f"operand{len(params)}", ty))
                return params[-1]
            if class_name(operand.expr) == "PrimFunc":
                return builder.add_func(operand.expr.without_attr("global_symbol"), "kernel")
            return operand.expr

        callee, *args = [*([call.op] if op else []), *map(as_expr, operands)]
        if not op and (class_name(callee) != "ExternFunc" or real_function(str(callee.global_symbol))):
            raise NeedsWholeModule  # it may keep state, or write to its operands
        results = [concrete_type(ty, symbols) for ty in type_arguments(call)]
        try:
            concrete = builder.normalize(relax.Call(callee, args, call.attrs, results))
        except TVM_ERRORS as error:
            if not symbols:
                raise
            raise SizesRejected(f"{op} rejects these sizes ({last_line(error)}). Give others with --size") from error
        with builder.function("main", params, pure=False):
            builder.emit_func_output(builder.emit(concrete))
        stand_ins = StandIns()
        main = virtual_machine(builder.get(), stand_ins)["main"]

        def kernel(tensors: Sequence[Any]) -> Any:
            if "inplace" in op:  # other calls still need the values of its operands
                tensors = [tensor.copyto(tvm.cpu()) for tensor in tensors]
            result = unpacked(main(*tensors))
            stand_ins.run.effects.clear()
            return result

        return kernel

    def build(self, module: ExecutableModule, function: str) -> Executable:
        return Built(module, function)

    def opaque_calls(self, module: ExecutableModule, function: str) -> frozenset[OpaqueCall]:
        callbacks = filter(None, map(callback_site, module.functions[function].exprs[-1].params))
        found = {OpaqueCall(site.name, repr([*site.operands, site.result])) for site in callbacks}
        reached = [module.functions[name] for name in reached_from(module, function)]
        nodes = [node for walked in reached for node in walked.nodes]
        needs_legalising = any(_BECOMES_PACKED.fullmatch(node.op) for node in nodes)
        externs = [node.op for node in nodes if node.kind is NodeKind.EXTERN]
        externs += [str(walked.exprs[-1].global_symbol) for walked in reached if _is_a(walked, "ExternFunc")]
        if needs_legalising or not all(map(real_function, externs)):
            try:
                mod = host_module(module, function)
                found |= PackedCalls(legalised(mod) if needs_legalising else mod).opaque
            except BUILD_ERRORS:  # a module that is not well formed may still run call by call
                found |= {OpaqueCall(name, "") for name in externs if not real_function(name)}
        is_fed = bool(fetched_weights(module.functions[function]))
        return frozenset(call for call in found if not (is_setter(call.name) or (is_fed and is_getter(call.name))))

    def caveats(self, module: ExecutableModule, function: str) -> list[str]:
        entry, found = module.functions[function], []
        if any(has_open_dtype(_parameter_type(entry, position)) for position in entry.nodes[-1].inputs[:-1]):
            found.append(f"A parameter that takes any dtype was tried only as {_likely_dtype(entry)}.")
        reached = (module.functions[name] for name in reached_from(module, function))
        if any(_is_a(walked, "PrimFunc") and has_threads(walked.exprs[-1]) for walked in reached):
            found.append("The threads of GPU kernels ran one after another on the CPU, so a race would not show.")
        return found

    def literal_argument(self, spec: TensorSpec, numbers: Sequence[Any]) -> Literal:
        if spec.form is Form.SHAPE:
            return shape_literal(numbers)
        number = getattr(tvm, compat.TIR).const(numbers[0], spec.dtype)
        return Literal(prim_value(number), (spec.dtype, numbers[0]), (*numbers,))

    def upper_bounds(self, walked: Walked) -> Symbols:
        bounds = dict(compat.attr_items(walked.exprs[-1].attrs)).get("tir_var_upper_bound") or {}
        return {str(name): int(bound) for name, bound in bounds.items()}


def _parameter_type(walked: Walked, position: int) -> Any:
    """If its own type leaves something open, the type that a `match_cast` demands of it."""
    ty = type_of(walked.exprs[position])
    if not (is_open(ty) or spec_of_type(ty) == TensorSpec((), "", Form.OBJECT)):
        return ty
    casts = (at for at, node in enumerate(walked.nodes) if node.kind is NodeKind.MATCH_CAST)
    return next((type_of(walked.exprs[at]) for at in casts if walked.nodes[at].inputs == (position,)), ty)


def _likely_dtype(walked: Walked) -> str:
    """For parameters of any dtype: that of a constant with which such a value is combined, or else float32."""
    for node in walked.nodes:
        if node.kind is NodeKind.CALL and any(has_open_dtype(type_of(walked.exprs[at])) for at in node.inputs):
            for constant in (at for at in node.inputs if walked.nodes[at].kind is NodeKind.CONST):
                return dtype_of(type_of(walked.exprs[constant]))
    return "float32"


def _is_a(walked: Walked, kind: str) -> bool:
    return class_name(walked.exprs[-1]) == kind


def create() -> Backend:
    return RelaxBackend()
