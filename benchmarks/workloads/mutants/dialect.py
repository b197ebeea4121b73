"""Builds and rewrites a function in the engine's dialect, so that a model or a rewrite is written once for both."""

from __future__ import annotations

import functools
import importlib
import importlib.util
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import ml_dtypes
import numpy as np
import tvm

IS_RELAY = importlib.util.find_spec("tvm.relay") is not None
ir: Any = importlib.import_module("tvm.relay" if IS_RELAY else "tvm.relax")

# Operators go by their Relay names. Relay's dense takes its weight transposed, and Relax's matmul does not.
RELAX_NAMES = {
    "cast": "astype",
    "concatenate": "concat",
    "nn.dense": "matmul",
    "qnn.dequantize": "dequantize",
    "qnn.quantize": "quantize",
    "transpose": "permute_dims",
}
RELAY_NAMES = {relax_name: name for name, relax_name in RELAX_NAMES.items()}


def emit(expr: Any) -> Any:
    return expr if IS_RELAY else ir.BlockBuilder.current().emit(expr)


def op(name: str, *args: Any, **attrs: Any) -> Any:
    path = name.replace("qnn.", "qnn.op.") if IS_RELAY else f"op.{RELAX_NAMES.get(name, name)}"
    return emit(functools.reduce(getattr, path.split("."), ir)(*args, **attrs))


def const(value: Any, dtype: str) -> Any:
    array = np.array(value).astype(ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype, order="C")
    if IS_RELAY and dtype == "bfloat16":
        return ir.Constant(tvm.nd.empty(array.shape, dtype).copyfrom(array.view("uint16")))
    return ir.const(array, dtype)


def is_const(expr: Any) -> bool:
    return type(expr).__name__ in ("Constant", "GenericConst")


def value_of(constant: Any) -> np.ndarray:
    """A copy of the constant's elements, as float64."""
    tensor = constant.data if IS_RELAY else constant.value
    array = tensor.numpy()
    return (array.view(ml_dtypes.bfloat16) if str(tensor.dtype) == "bfloat16" else array).astype("float64")


def type_of(expr: Any) -> Any:
    return expr.checked_type if IS_RELAY else expr.ty


def dtype_of(expr: Any) -> str:
    return str(type_of(expr).dtype)


def shape_of(expr: Any) -> tuple[int | None, ...]:
    """A symbolic size is None."""
    return tuple(int(size) if type(size).__name__ == "IntImm" else None for size in type_of(expr).shape)


def typed(module: Any) -> Any:
    return ir.transform.InferType()(module) if IS_RELAY else module


def module_of(shape: tuple[Any, ...], dtype: str, body: Callable[[Any], Any]) -> Any:
    if IS_RELAY:
        x = ir.var("x", shape=shape, dtype=dtype)
        return typed(tvm.IRModule({"main": ir.Function([x], body(x))}))
    x, builder = ir.Var("x", ir.TensorType(shape, dtype)), ir.BlockBuilder()
    with builder.function("main", [x]):
        with builder.dataflow():
            result = builder.emit_output(body(x))
        builder.emit_func_output(result)
    return builder.get()


@dataclass(eq=False)
class Site:
    """An operator call, with its neighbours."""

    call: Any
    value: Any  # what its users take: the call itself in Relay, and the variable in Relax
    position: int
    inputs: list[Site | None]  # the call that gives each argument
    users: list[Site] = field(default_factory=list)
    earlier: list[Site] = field(default_factory=list)

    def __post_init__(self) -> None:
        name = self.call.op.name.replace("relax.", "")
        self.op: str = RELAY_NAMES.get(name, name)
        self.args, self.attrs = list(self.call.args), self.call.attrs

    @property
    def dtype(self) -> str:
        return dtype_of(self.value)

    @property
    def shape(self) -> tuple[Any, ...]:
        return shape_of(self.value)

    def with_args(self, changes: dict[int, Any]) -> Any:
        return emit(ir.Call(self.call.op, [changes.get(at, arg) for at, arg in enumerate(self.args)], self.attrs))

    def with_constant(self, index: int, change: Callable[[np.ndarray], Any]) -> Any:
        return self.with_args({index: const(change(value_of(self.args[index])), dtype_of(self.args[index]))})

    def with_attrs(self, **changes: Any) -> Any:
        if IS_RELAY:
            key, names = tvm.runtime._ffi_node_api.AsRepr(self.attrs).split("(")[0], [*map(str, self.attrs.keys())]
        else:
            info = type(self.attrs).__tvm_ffi_type_info__
            key, names = info.type_key, [entry.name for entry in info.fields]
        attrs = tvm.ir.make_node(key, **{**{name: getattr(self.attrs, name) for name in names}, **changes})
        return emit(ir.Call(self.call.op, self.args, attrs))


def sites_of(module: Any) -> list[Site]:
    """The calls of main, in the order in which they run."""
    if IS_RELAY:
        bindings: list[tuple[Any, Any]] = []
        ir.analysis.post_order_visit(module["main"], lambda expr: bindings.append((expr, expr)))
    else:
        bindings = [(bound.var, bound.value) for block in module["main"].body.blocks for bound in block.bindings]
    sites: dict[Any, Site] = {}
    for value, call in bindings:
        if isinstance(call, ir.Call):
            site = Site(call, value, len(sites), [sites.get(arg) for arg in call.args], earlier=[*sites.values()])
            for producer in filter(None, site.inputs):
                producer.users.append(site)
            sites[value] = site
    return [*sites.values()]


def replaced(module: Any, site: Site, make: Callable[[], Any]) -> Any:
    """The module with `make()` in place of the site. The new expression may use `site.with_args({})`."""
    main = module["main"]
    if IS_RELAY:

        class Mutator(ir.ExprMutator):
            def visit_call(self, call: Any) -> Any:
                return self.visit(make()) if call.same_as(site.call) else super().visit_call(call)

        return typed(tvm.IRModule({"main": ir.Function(main.params, Mutator().visit(main.body))}))
    builder = ir.BlockBuilder()
    with builder.function("main", list(main.params)):
        with builder.dataflow():
            for bound in main.body.blocks[0].bindings:
                builder.emit_normalized(ir.VarBinding(bound.var, make()) if bound.var.same_as(site.value) else bound)
        builder.emit_func_output(main.body.body)
    return builder.get()
