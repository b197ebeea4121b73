"""Makes of a recorded module one that TVM can build for the CPU, and that computes the same."""

from __future__ import annotations

from typing import Any, Iterator

import tvm
from tvm import relay

from ....protocol.inlining import BEGIN, END
from ... import compat
from ...backend import Unexecutable
from .node_types import typed
from .schedules import lacks_schedule, with_schedule

IDENTITY_OPS = frozenset(
    {BEGIN, END, "on_device", "device_copy", "debug"}
    | {f"annotation.{name}" for name in ("stop_fusion", "cast_hint", "checkpoint", "bitpack_start", "bitpack_end")}
)
VM_INSTRUCTIONS = ("memory.", "vm.")
_REFERENCES = (relay.RefCreate, relay.RefRead, relay.RefWrite)
_NEEDS_LETS = (relay.If, relay.Match, relay.Constructor)  # to say where a value is computed, or to give its type
_DATAFLOW = (relay.Var, relay.Constant, relay.Tuple, relay.TupleGetItem, tvm.ir.Op)


def post_order(expr: Any) -> list[Any]:
    """Each node after its operands. TVM's native visitor has the whole stack, whereas Python's has a limit."""
    nodes: list[Any] = []
    relay.analysis.post_order_visit(expr, nodes.append)
    return nodes


def is_dataflow(expr: Any) -> bool:
    """Whether it has only operators, fused functions and tuples, as the graph executor needs."""
    return all(
        isinstance(node, _DATAFLOW)
        or _is_fused(node)
        or (isinstance(node, relay.Call) and isinstance(node.op, (tvm.ir.Op, relay.Function)))
        for node in post_order(expr)
    )


def nodes_in(mod: Any) -> Iterator[Any]:
    return (node for function in mod.functions.values() if not _is_lowered(function) for node in post_order(function))


def has_references(mod: Any) -> bool:
    return any(isinstance(node, _REFERENCES) for node in nodes_in(mod))


def cpu_module(mod: Any, entry: str) -> Any:
    """A typed module of what `entry` reaches. Its `main` takes the entry's tensors, with tuples flattened."""
    mod = typed(_reached(mod, entry))
    function = mod[entry]
    params: list[Any] = []
    arguments = [_parameters(ty, params) for ty in function.checked_type.arg_types]
    globals_ = _Globals(mod)
    main = relay.Function(params, _Rewriter(globals_, dict(zip(function.params, arguments))).rewritten(function.body))
    functions = {relay.GlobalVar("main"): main, **globals_.used_by(main)}
    return typed(tvm.IRModule(functions, mod.type_definitions))


def _is_lowered(function: Any) -> bool:
    return not isinstance(function, relay.Function)


def _is_fused(function: Any) -> bool:
    if not isinstance(function, relay.Function):
        return False
    attrs = dict(compat.attr_items(function.attrs))
    return bool(attrs.get("Primitive")) and not attrs.keys() & {"Compiler", "Composite"}


def _parameters(ty: Any, made: list[Any]) -> Any:
    if isinstance(ty, relay.TupleType):
        return relay.Tuple([_parameters(field, made) for field in ty.fields])
    made.append(relay.Var(f"operand{len(made)}", ty))
    return made[-1]


def _globals_in(function: Any) -> Iterator[Any]:
    return (node for node in post_order(function) if isinstance(node, relay.GlobalVar))


def _reached(mod: Any, entry: str) -> Any:
    """All lowered functions are kept, since calls also name them in attributes."""
    definitions = dict(mod.functions.items())
    found = {var: function for var, function in definitions.items() if _is_lowered(function)}
    pending = [mod.get_global_var(entry)]
    while pending:
        var = pending.pop()
        if var not in definitions:
            raise Unexecutable(f"it calls @{var.name_hint}, which the module lacks")
        if var not in found:
            found[var] = _without_let_types(definitions[var])
            pending += _globals_in(found[var])
    return tvm.IRModule(found, mod.type_definitions)


def _without_let_types(function: Any) -> Any:
    """ToMixedPrecision retypes the let variables of its input too, which then no longer type-checks."""
    nodes, mutator = post_order(function), relay.ExprMutator()
    variables = (node.var for node in nodes if isinstance(node, relay.Let))
    fresh = {var: relay.Var(var.name_hint) for var in variables if isinstance(var.type_annotation, relay.TensorType)}
    if not fresh:
        return function
    mutator.memo_map.update(fresh)
    return [*map(mutator.visit, nodes)][-1]


class _Globals:
    """The rewritten global functions. They get other names, because TVM runs the one that is called main."""

    def __init__(self, mod: Any) -> None:
        self.is_pure = not has_references(mod)  # else inlining could move an effect, or drop it
        self._lowered = {var: function for var, function in mod.functions.items() if _is_lowered(function)}
        graphs = (var for var in mod.functions if var not in self._lowered)
        self.renamed = {var: relay.GlobalVar(f"called_{var.name_hint}") for var in graphs}
        self._originals = {new: mod[old] for old, new in self.renamed.items()}
        self._rewritten = dict(self._lowered)

    def definition(self, var: Any) -> Any:
        """None for a function that is being rewritten, and so is recursive."""
        if var not in self._rewritten:
            self._rewritten[var] = None
            self._rewritten[var] = _Rewriter(self, {}).rewritten(self._originals[var])
        return self._rewritten[var]

    def used_by(self, main: Any) -> dict[Any, Any]:
        found, pending = dict(self._lowered), [*_globals_in(main)]
        for var in pending:
            if var not in found:
                function = self.definition(var)
                found[var] = relay.Function(function.params, function.body, function.ret_type, function.type_params)
                pending += _globals_in(function)
        return found


class _Rewriter(relay.ExprMutator):
    """Removes annotations, devices and external code generators, and inlines what it can of lets and unfused calls."""

    def __init__(self, globals_: _Globals, arguments: dict[Any, Any]) -> None:
        super().__init__()
        self._globals, self._is_pure = globals_, globals_.is_pure
        self._let_values: dict[Any, Any] = {}
        self.memo_map.update(arguments)

    def rewritten(self, expr: Any) -> Any:
        """Visits operands first, so that each visit finds them in the memo and does not recurse."""
        nodes = post_order(expr)
        if self._is_pure and not any(isinstance(node, _NEEDS_LETS) for node in nodes):
            self._let_values = {node.var: node.value for node in nodes if isinstance(node, relay.Let)}
        for node in nodes:
            self.visit(node)
        return self.visit(expr)

    def visit_global_var(self, var: Any) -> Any:
        return self._globals.renamed.get(var, var)

    def visit_var(self, var: Any) -> Any:
        value = self._let_values.get(var)
        if value is not None and value in self.memo_map:
            return self.memo_map[value]
        self._let_values.pop(var, None)  # it is recursive, so its let stays
        device = var.virtual_device_
        is_planned = device is not None and (device.device_type_int > 0 or device.memory_scope)
        return relay.Var(var.name_hint, var.type_annotation) if is_planned else var

    def visit_let(self, let: Any) -> Any:
        return self.visit(let.body) if let.var in self._let_values else super().visit_let(let)

    def visit_function(self, function: Any) -> Any:
        params, body = [self.visit(param) for param in function.params], self.visit(function.body)
        # A convolution's schedule cannot take in the casts and layout changes before it.
        stays_fused = _is_fused(function) and not any(map(_is_unscheduled, post_order(function.body)))
        attrs = function.attrs if stays_fused else None
        return relay.Function(params, body, function.ret_type, function.type_params, attrs)

    def visit_tuple_getitem(self, field: Any) -> Any:
        fields = self.visit(field.tuple_value)
        if self._is_pure and isinstance(fields, relay.Tuple):  # the graph executor miscounts in nested tuples
            return fields[field.index]
        return relay.TupleGetItem(fields, field.index)

    def visit_call(self, call: Any) -> Any:
        callee, operands = self.visit(call.op), [self.visit(operand) for operand in call.args]
        if isinstance(callee, tvm.ir.Op):
            return _operator(call, operands)
        function = self._globals.definition(callee) if isinstance(callee, relay.GlobalVar) else callee
        if _is_fused(function):
            return relay.Call(function, operands)
        can_inline = self._is_pure and isinstance(function, relay.Function) and not function.type_params
        if can_inline and is_dataflow(function.body):
            return relay.bind(function.body, dict(zip(function.params, operands)))
        return relay.Call(callee, operands, call.attrs, call.type_args)


def _is_unscheduled(node: Any) -> bool:
    """A qnn operator counts too: lowering it needs constant scales, and a fused function has them as parameters."""
    is_operator = isinstance(node, relay.Call) and isinstance(node.op, tvm.ir.Op)
    return is_operator and (node.op.name.startswith("qnn.") or lacks_schedule(node))


def _operator(call: Any, operands: list[Any]) -> Any:
    if call.op.name in IDENTITY_OPS:
        return operands[0]
    if call.op.name.startswith(VM_INSTRUCTIONS):  # TVM's interpreter would take it, and fail only as it runs
        raise Unexecutable(f"it has {call.op.name}, which only a compiled virtual machine runs")
    if call.op.name == "nn.dropout":  # it has no kernel, and at inference drops nothing
        return relay.Tuple([operands[0], relay.ones_like(operands[0])])
    return with_schedule(call, operands)
