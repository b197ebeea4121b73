"""Asks this TVM how its MergeCompositeFunctions treats tuples, which changed in 0.26."""

from __future__ import annotations

import functools

import tvm
from tvm import relax

from ... import compat


@functools.lru_cache(None)
def stops_at_tuples() -> bool:
    """Whether two composites stay apart if the second takes a field of the first one's result."""
    builder, x = relax.BlockBuilder(), relax.Var("x", compat.relax_tensor_type([2], "float32"))
    with builder.function("main", [x]):
        with builder.dataflow():
            field = builder.emit(builder.emit(relax.op.split(x, 2))[0])
            result = builder.emit_output(relax.op.exp(field))
        builder.emit_func_output(result)
    table = [(f"target.{op}", relax.dpl.is_op(f"relax.{op}")(relax.dpl.wildcard())) for op in ("split", "exp")]
    with tvm.transform.PassContext():
        merged = relax.transform.MergeCompositeFunctions()(relax.transform.FuseOpsByPattern(table)(builder.get()))
    return sum("Codegen" in dict(compat.attr_items(function.attrs)) for function in merged.functions.values()) > 1
