"""Finds a module's calls to packed functions, and redirects those that need a stand-in or count as effects."""

from __future__ import annotations

import re
from typing import Any, Callable

import tvm
from tvm import relax

from ... import compat
from ...backend import OpaqueCall, ValueSpec
from ...compat import class_name, handle
from ...outside_calls import STAND_IN, guard
from .run_values import is_function_type, spec_of_type, tuple_type, written_number
from .stand_ins import Site, StandIns
from .walk import name_of, type_arguments, type_of

# The functions that lowering calls. They keep no state, and a call to one is no effect.
_OF_THE_MACHINE = re.compile(
    r"vm\.builtin\.(alloc_(shape_heap|storage|tensor)|check_\w+_info|(make|match)_(shape|prim_value)|make_(closure|tuple)"
    r"|invoke_closure|call_tir_dyn|copy|ensure_zero_offset|null_value|read_if_cond|reshape|shape_of|tensor_to_shape"
    r"|to_device|tuple_getitem|tuple_reset_item)|relax\.run\.(nonzero|unique|shape_to_tensor)"
)
# These may be registered, but they need state that an application sets up, other workers or a GPU.
_NEEDS_MORE = re.compile(
    r"(vm\.builtin|runtime\.disco|cutlass|flashinfer|tvm\.contrib\.(cublas|cudnn|hipblas|miopen|rocblas|thrust))\..*"
)
_PRINT, _ASSERT = "relax.run.print", "relax.run.assert_op"
_CUDA_GRAPH = "vm.builtin.cuda_graph."
_PACKED_OPS = {"relax.print": _PRINT, "relax.assert_op": _ASSERT, "relax.call_py_func": "vm.builtin.call_py_func"}
_CALLING_OPS = (
    "relax.call_dps_packed",
    "relax.call_pure_packed",
    "relax.call_inplace_packed",
    "relax.call_builtin_with_ctx",
)
_ALLOCATIONS = ("relax.builtin.alloc_tensor", "relax.memory.alloc_tensor", "relax.vm.alloc_tensor")


def op_of(expr: Any) -> str:
    return str(expr.op.name) if class_name(expr) == "Call" and class_name(expr.op) == "Op" else ""


def real_function(name: str) -> Callable[..., Any] | None:
    """None for one that cannot run here. A module that came as data may call only the machine's own."""
    if name == _PRINT:
        return lambda *_: ()  # its operands are compared, and not shown
    if _OF_THE_MACHINE.fullmatch(name) or name == _ASSERT or not (guard.is_on or _NEEDS_MORE.fullmatch(name)):
        return tvm.get_global_func(name, allow_missing=True)
    return None


def _flat(exprs: Any) -> list[Any]:
    return [leaf for expr in exprs for leaf in (_flat(expr.fields) if class_name(expr) == "Tuple" else [expr])]


def _count(spec: ValueSpec) -> int:
    return sum(map(_count, spec)) if isinstance(spec, list) else 1


class PackedCalls:
    """The calls of a normalised module, by the handle of each."""

    def __init__(self, mod: Any) -> None:
        self.mod, self.functions = mod, compat.functions_of(mod)
        self.sites: dict[int, Site] = {}
        self.opaque: set[OpaqueCall] = set()
        for function in self.functions.values():
            if isinstance(function, relax.Function):
                self._read(function)

    def _read(self, function: Any) -> None:
        exprs: list[Any] = []
        relax.analysis.post_order_visit(function, exprs.append)
        blocks = (block for expr in exprs if class_name(expr) == "SeqExpr" for block in expr.blocks)
        bindings = [binding for block in blocks for binding in block.bindings]
        self._values = {handle(binding.var): binding.value for binding in bindings}
        casts = (binding for binding in reversed(bindings) if class_name(binding) == "MatchCast")
        self._casts = {handle(self._origin(cast.value)): type_of(cast.var) for cast in casts}
        self._unwritten = {handle(expr) for expr in exprs if op_of(expr) in _ALLOCATIONS}
        for call in (expr for expr in exprs if class_name(expr) == "Call"):
            self._note(call)

    def _origin(self, expr: Any) -> Any:
        while handle(expr) in self._values:
            expr = self._values[handle(expr)]
        return expr

    def _packed_name(self, callee: Any) -> str | None:
        callee = self._origin(callee)
        if class_name(callee) == "GlobalVar":
            callee = self.functions.get(callee.name_hint)
        return str(callee.global_symbol) if class_name(callee) == "ExternFunc" else None

    def _note(self, call: Any) -> None:
        op = op_of(call)
        callee, *operands = call.args if op in _CALLING_OPS else [call.op, *call.args]
        name = _PACKED_OPS.get(op) or self._packed_name(callee)
        if (name and _OF_THE_MACHINE.fullmatch(name)) or (op and not name and op != "relax.vm.call_tir_dyn"):
            return
        if op in ("relax.call_dps_packed", "relax.call_builtin_with_ctx"):
            operands = [*getattr(operands[0], "fields", operands)]
        # Once CallTIRRewrite has run, only its being new tells a kernel's output from its inputs.
        origins = [handle(self._origin(operand)) for operand in operands]
        outputs = tuple(at for at, origin in enumerate(origins) if origin in self._unwritten)
        self._unwritten -= {handle(self._origin(operand)) for operand in _flat(operands)}
        if not name:
            return
        specs = [spec_of_type(type_of(operand)) for operand in operands]
        result = spec_of_type(self._casts.get(handle(call), type_of(call)))
        if op == "relax.call_dps_packed":
            outputs = tuple(range(len(operands), len(operands) + _count(result)))
        is_impure = not outputs and op not in ("relax.call_pure_packed", "relax.call_inplace_packed")
        site = Site(name, specs, result, outputs, is_impure, real_function(name))
        if is_impure or not site.real:
            self.sites[handle(call)] = site
        if not site.real:
            self.opaque.add(OpaqueCall(name, _signature(operands, specs, site)))

    def redirected(self, stand_ins: StandIns) -> tuple[Any, dict[str, Callable[..., Any]]]:
        """The module, and the functions to register under the new names that it calls."""
        redirector = _Redirector(self, stand_ins)
        functions = {
            var: redirector.visit_expr(function) if isinstance(function, relax.Function) else function
            for var, function in self.mod.functions.items()
            if class_name(function) != "ExternFunc"
        }
        return compat.with_functions(self.mod, functions), redirector.functions


def _signature(operands: list[Any], specs: list[ValueSpec], site: Site) -> str:
    """The same before and after CallTIRRewrite."""
    written = (operand.value if class_name(operand) == "StringImm" else written_number(operand) for operand in operands)
    described = [spec if value is None else value for spec, value in zip(specs, written)]
    results = site.result if isinstance(site.result, list) else [site.result]
    return repr([*described, *results])


@relax.expr_functor.mutator
class _Redirector(relax.PyExprMutator):
    def __init__(self, calls: PackedCalls, stand_ins: StandIns) -> None:
        super().__init__(calls.mod)
        self.calls, self.stand_ins = calls, stand_ins
        self.functions: dict[str, Callable[..., Any]] = {}

    def _extern(self, site: Site) -> Any:
        name = f"{STAND_IN}{len(self.functions)}"
        self.functions[name] = self.stand_ins.function_for(site)
        return relax.ExternFunc(name)

    def visit_extern_func_(self, extern: Any) -> Any:
        """One that is passed on as a value, so that nothing is known of its calls."""
        name = str(extern.global_symbol)
        return extern if real_function(name) else self._extern(Site(name, [], None))

    def visit_global_var_(self, var: Any) -> Any:
        function = self.calls.functions.get(var.name_hint)
        return self.visit_expr(function) if class_name(function) == "ExternFunc" else var

    def visit_call_(self, call: Any) -> Any:
        site, op = self.calls.sites.get(handle(call)), op_of(call)
        if site is None:
            return self.visit_expr_post_order(call)
        operands = [self.visit_expr(operand) for operand in ([*call.args][1:] if op in _CALLING_OPS else call.args)]
        if op == "relax.call_builtin_with_ctx":
            operands = [*operands[0].fields]
            if site.name.startswith(_CUDA_GRAPH):  # without a capture, as in the first run on a GPU
                takes = len(type_of(operands[0]).params)
                return relax.Call(operands[0], [relax.TupleGetItem(operands[1], at) for at in range(takes)])
        elif op in _CALLING_OPS:
            return relax.Call(call.op, [self._extern(site), *operands], call.attrs, type_arguments(call))
        return relax.Call(self._extern(site), operands, None, [type_of(call)])


def callback_site(parameter: Any) -> Site | None:
    """For a parameter that is a function."""
    ty = type_of(parameter)
    if not is_function_type(ty):
        return None
    operands = [spec_of_type(operand) for operand in getattr(ty, "params", None) or ()]
    result = spec_of_type(getattr(ty, "ret", tuple_type([])))
    return Site(name_of(parameter), operands, result, is_impure=not getattr(ty, "purity", False))
