"""Makes a kernel that is scheduled for a GPU run on the CPU.

Binding a loop to threads does not change what the loop computes, so such a loop can run in order. That is not so for
a kernel whose threads are written to wait for each other.
"""

from __future__ import annotations

import re
from typing import Any, Callable

import tvm

from ... import compat
from ...backend import Unexecutable
from ...compat import class_name

_tir = getattr(tvm, compat.TIR)
_structural_map = compat.first_of("tvm_ffi.structural_map")
_ir_transform = compat.first_of(f"tvm.{compat.TIR}.stmt_functor.ir_transform")
_Block = compat.first_of("tvm.s_tir.SBlock", f"tvm.{compat.TIR}.SBlock", f"tvm.{compat.TIR}.Block")
_THREAD_ATTRS = ("thread_extent", "virtual_thread")
_COOPERATES = re.compile(r"storage_sync|thread_allreduce|warp|ptx|mma|simdgroup")


def _mapped(body: Any, kinds: tuple[type, ...], change: Callable[[Any], Any]) -> Any:
    if _ir_transform:
        return _ir_transform(body, None, lambda node: change(node) if isinstance(node, kinds) else None)
    return _structural_map(body, (kinds, change))


def _found(body: Any, *kinds: type) -> list[Any]:
    found: list[Any] = []

    def note(node: Any) -> Any:
        found.append(node)
        return node

    _mapped(body, kinds, note)
    return found


def has_threads(kernel: Any) -> bool:
    return any(
        node.thread_binding is not None if class_name(node) == "For" else node.attr_key in _THREAD_ATTRS
        for node in _found(kernel.body, _tir.For, _tir.AttrStmt)
    )


def _needs_real_threads(body: Any) -> bool:
    calls = _found(body, compat.first_of(f"tvm.{compat.TIR}.Call", "tvm.ir.Call"))
    if any(class_name(call.op) == "Op" and _COOPERATES.search(call.op.name) for call in calls):
        return True
    if any(attr.attr_key in _THREAD_ATTRS for attr in _found(body, _tir.AttrStmt)):
        return True
    # TVM puts a barrier after a write to shared memory. Only a schedule's blocks are right without one.
    blocks = (block for block in _found(body, _Block) if block.iter_vars)
    scheduled = {compat.handle(store) for block in blocks for store in _found(block, _tir.BufferStore)}
    shared = (store for store in _found(body, _tir.BufferStore) if store.buffer.scope().startswith(("shared", "warp")))
    return any(compat.handle(store) not in scheduled for store in shared)


def _in_order(loop: Any) -> Any:
    if loop.thread_binding is None:
        return loop
    return _tir.For(loop.loop_var, loop.min, loop.extent, _tir.ForKind.SERIAL, loop.body)


def for_the_cpu(kernel: Any) -> Any:
    kernel = kernel.without_attr("target")
    if not has_threads(kernel):
        return kernel
    if _needs_real_threads(kernel.body):
        raise Unexecutable("it has a GPU kernel whose threads cannot run one after another")
    return kernel.with_body(_mapped(kernel.body, (_tir.For,), _in_order))
