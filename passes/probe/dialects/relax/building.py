"""Builds one Relax function for the CPU, through as few of TVM's passes as possible."""

from __future__ import annotations

import functools
from typing import Any, Sequence

import tvm
from tvm import relax

from ....protocol.kinds import NodeKind
from ... import compat
from ...backend import BUILD_ERRORS, Effect, Executable, Symbols, Unexecutable
from ...compat import class_name
from ...error_text import last_line
from ...executable_module import ExecutableModule
from ...outside_calls import guard
from .gpu_kernels import for_the_cpu
from .lazy_weights import fetched_weights
from .missing_kernels import legalisations
from .packed_calls import PackedCalls, callback_site, op_of
from .run_values import is_open, narrowed, packed, prim_value, spec_of_type, type_of_value, unpacked
from .stand_ins import Run, StandIns
from .walk import name_of, type_arguments, type_of

_OFFLOAD_ATTRS = ("Codegen", "Composite", "Primitive", "global_symbol")
# The rest of TVM's default pipeline, without the passes that share memory between values: those may be what is wrong.
_LOWERING = (
    "ToNonDataflow",
    "RemovePurityChecking",
    "CallTIRRewrite",
    "LowerAllocTensor",
    "KillAfterLastUse",
    "LowerRuntimeBuiltin",
    "ComputePrimValue",
    "VMShapeLower",
    "AttachGlobalSymbol",
)


@functools.lru_cache(None)
def _host_target() -> Any:
    """With F16C, float16 gives the same bits ten times as fast. Other features, such as FMA, would change rounding."""
    codegen = tvm.target.codegen
    own = tvm.target.Target({"kind": "llvm", "mcpu": codegen.llvm_get_system_cpu()})
    has_f16c = codegen.llvm_cpu_has_features("f16c", own)
    return tvm.target.Target({"kind": "llvm", "mattr": ["+f16c"]} if has_f16c else "llvm")


def reached_from(module: ExecutableModule, function: str) -> list[str]:
    found = [function]
    for name in found:
        named = (node.op for node in module.functions[name].nodes if node.kind is NodeKind.GLOBAL)
        found += [callee for callee in dict.fromkeys(named) if callee in module.functions and callee not in found]
    return found


def host_module(module: ExecutableModule, entry: str) -> Any:
    """What the entry reaches, as ordinary functions. The module's attributes, with any compiled code, are left out."""
    reached = reached_from(module, entry)
    functions = {var: function for var, function in module.mod.functions.items() if var.name_hint in reached}
    with tvm.transform.PassContext():
        mod = relax.transform.Normalize()(tvm.IRModule(functions, global_infos=module.mod.global_infos))
        mod = relax.transform.LambdaLift()(mod)
    for var, function in list(mod.functions.items()):
        if class_name(function) != "ExternFunc":
            bare = functools.reduce(lambda bare, name: bare.without_attr(name), _OFFLOAD_ATTRS, function)
            mod[var] = bare.with_attr("global_symbol", entry) if var.name_hint == entry else bare
    return mod


def legalised(mod: Any) -> Any:
    passes = [relax.backend.DispatchSampling(), relax.backend.DispatchSortScan()]
    with tvm.transform.PassContext(), tvm.target.Target("llvm"):
        return tvm.transform.Sequential([*passes, relax.transform.LegalizeOps(legalisations())])(mod)


@relax.expr_functor.mutator
class _OneDevice(relax.PyExprMutator):
    """Puts every tensor of a lowered function in the CPU's memory."""

    def visit_call_(self, call: Any) -> Any:
        call = self.visit_expr_post_order(call)
        args, scope = [*call.args], compat.first_of("tvm.relax.StringImm", "tvm.ir.StringImm")("global")
        if op_of(call) == "relax.vm.alloc_storage":
            args[1], args[3] = prim_value(0), scope
        elif class_name(call.op) == "ExternFunc" and call.op.global_symbol == "vm.builtin.to_device":
            args[1:] = [prim_value(tvm.cpu().dlpack_device_type()), prim_value(0), scope][: len(args) - 1]
        else:
            return call
        return relax.Call(call.op, args, call.attrs, type_arguments(call))


def virtual_machine(mod: Any, stand_ins: StandIns) -> Any:
    mod = legalised(mod)
    mod, functions = PackedCalls(mod).redirected(stand_ins)
    if call := guard.first_without_stand_in(mod):
        raise Unexecutable(str(call))
    with tvm.transform.PassContext(), tvm.target.Target("llvm"):
        passes = [getattr(relax.transform, name)() for name in _LOWERING if hasattr(relax.transform, name)]
        mod = tvm.transform.Sequential(passes)(mod)
        one_device = _OneDevice(mod)
        on_cpu = {
            var: one_device.visit_expr(function) if isinstance(function, relax.Function) else for_the_cpu(function)
            for var, function in mod.functions.items()
        }
        executable = relax.build(tvm.IRModule(on_cpu), _host_target(), relax_pipeline=None)
    for name, function in functions.items():  # the machine looks each name up once, so the next can use it again
        compat.register_function(name, function, override=True)
    return relax.VirtualMachine(executable, tvm.cpu(), memory_cfg="naive")


def _with_types(mod: Any, entry: str, types: Sequence[Any]) -> Any:
    """The module, in which the entry's parameters have these types."""
    function, mod = mod[entry], compat.copy_module(mod)
    sized = {old: relax.Var(name_of(old), ty) for old, ty in zip(function.params, types) if is_open(type_of(old))}
    mod[entry] = _Retyper(mod, sized).visit_expr(function)
    return mod


@relax.expr_functor.mutator
class _Retyper(relax.PyExprMutator):
    """Infers every binding's type again, from parameters that have more exact types."""

    def __init__(self, mod: Any, sized: dict[Any, Any]) -> None:
        super().__init__(mod)
        self.sized = sized

    def visit_var_def_(self, var: Any) -> Any:
        return self.sized.get(var, var)

    def visit_call_(self, call: Any) -> Any:
        call = self.visit_expr_post_order(call)
        return relax.Call(call.op, call.args, call.attrs, type_arguments(call))

    def visit_var_binding_(self, binding: Any) -> None:
        old, value = binding.var, self.builder_.normalize(self.visit_expr(binding.value))
        self.builder_.emit_normalized(relax.VarBinding(self._renewed(old, type_of(value)), value))

    def visit_match_cast_(self, binding: Any) -> None:
        value = self.builder_.normalize(self.visit_expr(binding.value))
        ty = narrowed(type_of(binding), type_of(value))
        self.builder_.emit_normalized(relax.MatchCast(self._renewed(binding.var, ty), value, ty))

    def _renewed(self, old: Any, ty: Any) -> Any:
        new = type(old)(name_of(old), ty) if is_open(type_of(old)) else old
        self.set_var_remap(getattr(old, "vid", old), new)
        return new


class Built(Executable):
    def __init__(self, module: ExecutableModule, entry: str) -> None:
        self._mod, self._entry, self._stand_ins = host_module(module, entry), entry, StandIns()
        self._parameters = [*self._mod[entry].params]
        self._fetched = [*fetched_weights(module.functions[entry])]
        self._by_types: dict[str, Any] = {}  # a built function, or why TVM could not build it
        walked = module.functions[entry]
        typed = {node.type: at for at, node in enumerate(walked.nodes) if node.type}
        exprs = (walked.bindings[at].var if at in walked.bindings else walked.exprs[at] for at in typed.values())
        has_open_types = any(is_open(type_of(expr)) for expr in exprs)
        self._function = None if has_open_types else virtual_machine(self._mod, self._stand_ins)[entry]

    def _function_for(self, arguments: Sequence[Any]) -> Any:
        """Fills in open types. Symbolic sizes need only one build, but some operators need to see the numbers."""
        if self._function is not None:
            return self._function
        symbolic: dict[int, int] = {}
        for shared in (symbolic, None):
            pairs = zip(map(type_of, self._parameters), arguments)
            types = [narrowed(ty, type_of_value(value, shared)) if is_open(ty) else ty for ty, value in pairs]
            if (key := repr([*map(spec_of_type, types)])) not in self._by_types:
                try:
                    mod = _with_types(self._mod, self._entry, types)
                    self._by_types[key] = virtual_machine(mod, self._stand_ins)[self._entry]
                except BUILD_ERRORS as error:
                    self._by_types[key] = f"TVM cannot build @{self._entry} ({last_line(error)})"
            if not isinstance(self._by_types[key], str):
                return self._by_types[key]
        raise Unexecutable(self._by_types[key])

    def run(self, arguments: Sequence[Any], symbols: Symbols, seed: int) -> tuple[Any, list[Effect]]:
        function, values = self._function_for(arguments), [*map(packed, arguments)]
        own, weights = values[: len(self._parameters)], values[len(self._parameters) :]
        for index, site in enumerate(map(callback_site, self._parameters)):
            if site:
                own[index] = self._stand_ins.function_for(site)
        self._stand_ins.run = run = Run(symbols, seed, dict(zip(self._fetched, weights)))
        try:
            result = unpacked(function(*own))
        finally:
            self._stand_ins.run = Run()
        return [result, *(unpacked(run.results[index]) for index in sorted(run.results))], run.effects
