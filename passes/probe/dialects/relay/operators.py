"""Compiles single calls for the interpreter, which is most of what `verify` costs.

An operator that TVM lowers to several, such as batch_norm or a qnn operator, runs as those. So it rounds as it does in
a whole build, and shares its kernels with the module in which a pass has done that lowering.
"""

from __future__ import annotations

from typing import Any, Sequence

import tvm
from tvm import relay
from tvm.relay.backend import te_compiler

from ...backend import Kernel
from ...nesting import leaves_of, nested_like
from .cpu_module import cpu_module, post_order
from .executors import cpu_target, executable, is_static, nested_as, tensor_types, unoptimised, without_qnn
from .node_types import typed


def compiled(call: Any, params: list[Any]) -> Kernel:
    body = call
    if call.op.name == "nn.batch_norm":  # SimplifyInference lowers only the first field
        body = relay.Tuple([relay.TupleGetItem(call, 0), *call.args[3:]])
    mod = without_qnn(cpu_module(tvm.IRModule({"main": relay.Function(params, body)}), "main"))
    if is_static(mod["main"]):
        with unoptimised():
            return _Kernels(relay.transform.SimplifyInference()(mod)["main"])
    built = executable(mod)  # a shape depends on values, so it takes an executor
    return lambda tensors: built.run(tensors, {}, 0)[0]


class _Primitive:
    """One operator's kernel, with no executor around it. TVM's compiler caches it by its structure."""

    def __init__(self, call: Any) -> None:
        params = [relay.Var(f"operand{at}", operand.checked_type) for at, operand in enumerate(call.args)]
        function = relay.Function(params, relay.Call(call.op, params, call.attrs))
        function = typed(tvm.IRModule({"main": function}))["main"].with_attr("Primitive", 1)
        # LLVM's optimiser would double the time to compile, and TVM's schedule has already tiled and vectorised.
        self._function = te_compiler.get().jit(function, cpu_target("-opt-level=0"))
        self._results = [([int(size) for size in ty.shape], ty.dtype) for ty in tensor_types(call.checked_type)]
        self._nesting = nested_as(call.checked_type, iter(range(len(self._results))))

    def __call__(self, operands: list[Any]) -> Any:
        results = [tvm.nd.empty(shape, dtype) for shape, dtype in self._results]
        self._function(*leaves_of(operands), *results)
        return nested_like(self._nesting, iter(results))


class _Kernels:
    """Runs a typed function of a few operators. It holds each value only until its last use."""

    def __init__(self, function: Any) -> None:
        nodes = [node for node in post_order(function.body) if not isinstance(node, tvm.ir.Op)]
        order = [*function.params, *(node for node in nodes if not isinstance(node, relay.Var))]
        positions = {node: position for position, node in enumerate(order)}
        steps = map(_step, order[len(function.params) :])
        self._steps = [(run, [positions[operand] for operand in operands]) for run, operands in steps]
        self._last_use = {operand: at for at, (_, operands) in enumerate(self._steps) for operand in operands}
        self._result = positions[function.body]

    def __call__(self, tensors: Sequence[Any]) -> Any:
        values = [*tensors]
        for at, (run, operands) in enumerate(self._steps):
            values.append(run([values[operand] for operand in operands]))
            for operand in operands:
                if self._last_use[operand] == at:
                    values[operand] = None
        return values[self._result]


def _step(node: Any) -> tuple[Any, Sequence[Any]]:
    """What computes a node's value from the list of its operands' values, and those operands."""
    if isinstance(node, relay.Constant):
        return lambda _: node.data, ()
    if isinstance(node, relay.Tuple):
        return list, node.fields
    if isinstance(node, relay.TupleGetItem):
        return lambda operands: operands[0][node.index], [node.tuple_value]
    return _Primitive(node), node.args
