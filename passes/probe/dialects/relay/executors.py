"""Builds a whole module with one of TVM's three executors, through as few of TVM's passes as possible."""

from __future__ import annotations

import functools
import math
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Callable, Iterable, Iterator, Sequence

import tvm
from tvm import autotvm, relay
from tvm.contrib import graph_executor

from ... import compat
from ...backend import BUILD_ERRORS, Effect, Executable, Literal, Symbols, Unexecutable
from ...error_text import last_line
from ...hooks import undone_by, wrap
from ...nesting import leaves_of
from ...values import is_tensor
from .cpu_module import has_references, is_dataflow, nodes_in, post_order
from .diagnostics import diagnostics
from .node_types import typed

# These run at any level, and may themselves change results.
_OPTIMISATIONS = ["SimplifyExpr", "SimplifyExprPostAlterOp", "FlattenAtrousConv"]
# These are above level 0, and yet the virtual machine and the interpreter do not work without them.
_LOWERINGS = ["ToBasicBlockNormalForm", "EtaExpand", "ToANormalForm", "LambdaLift", "DeadCodeElimination"]
_HELD_ELEMENTS = 1 << 26


def cpu_target(*options: str) -> Any:
    """Names the triple, because some builds default to another machine's."""
    system = tvm.get_global_func("tvm.codegen.llvm.GetProcessTriple", allow_missing=True)
    return tvm.target.Target(" ".join(["llvm", *([f"-mtriple={system()}"] if system else []), *options]))


@contextmanager
def unoptimised(**settings: Any) -> Iterator[None]:
    context = tvm.transform.PassContext(opt_level=0, disabled_pass=_OPTIMISATIONS, **settings)
    with diagnostics(), context, autotvm.apply_history_best([]):  # with no records, TVM would download some
        yield


@contextmanager
def _wrapped(owner: Any, name: str, wrapper: Callable[..., Any]) -> Iterator[None]:
    with ExitStack() as stack:
        with undone_by(stack):
            wrap(owner, name, wrapper)
        yield


def _cannot_build(error: Exception) -> Unexecutable:
    return Unexecutable(f"TVM cannot build it ({last_line(error)})")


def without_qnn(mod: Any) -> Any:
    """Lowers the qnn operators, as every build for the CPU does."""
    if not any(isinstance(node, tvm.ir.Op) and node.name.startswith("qnn.") for node in nodes_in(mod)):
        return mod
    # TVM makes the lookup tables of qnn.tanh and its like in a way that needs level 1 and the default target.
    tables = _wrapped(relay.qnn.op.canonicalizations, "run_const_expr", lambda _, expr: _value_of(expr))
    with tables, unoptimised(), cpu_target():
        return relay.qnn.transform.CanonicalizeOps()(relay.qnn.transform.Legalize()(mod))


def _value_of(constant: Any) -> Any:
    return executable(typed(tvm.IRModule.from_expr(constant))).run([], {}, 0)[0].numpy()


def tensor_types(ty: Any) -> list[Any]:
    if isinstance(ty, relay.TupleType):
        return [leaf for field in ty.fields for leaf in tensor_types(field)]
    return [ty] if isinstance(ty, relay.TensorType) else []


def _sizes_in(values: Iterable[Any]) -> list[Any]:
    return [size for value in values for ty in tensor_types(value.checked_type) for size in ty.shape]


def is_static(function: Any) -> bool:
    """Whether every shape in a typed function is known."""
    values = (node for node in post_order(function) if isinstance(node, (relay.Var, relay.Call)))
    return all(isinstance(size, tvm.tir.IntImm) for size in _sizes_in(values))


def _is_large(mod: Any) -> bool:
    """Whether the results of all calls are too large to hold at once, as TVM's interpreter does."""
    calls = (node for node in nodes_in(mod) if isinstance(node, relay.Call))
    shapes = (ty.shape for call in calls for ty in tensor_types(call.checked_type))
    counts = (math.prod(int(size) for size in shape if isinstance(size, tvm.tir.IntImm)) for shape in shapes)
    return sum(counts) > _HELD_ELEMENTS


def nested_as(ty: Any, tensors: Iterator[Any]) -> Any:
    return [nested_as(field, tensors) for field in ty.fields] if isinstance(ty, relay.TupleType) else next(tensors)


def executable(mod: Any) -> Executable:
    """`mod` is from `cpu_module`."""
    mod = without_qnn(mod)
    is_open = not all(isinstance(size, tvm.tir.IntImm) for size in _sizes_in(mod["main"].params))
    return _OpenShapes(mod) if is_open else _built(mod)


def _built(mod: Any) -> Executable:
    if len(mod.functions) == 1 and is_dataflow(mod["main"].body) and is_static(mod["main"]):
        return _Graph(mod)
    return _VirtualMachine(mod) if _is_large(mod) and not has_references(mod) else _Interpreted(mod)


def _unpacked(result: Any) -> Any:
    """A value of an algebraic type begins with its constructor's tag, unless that is 0 as for a tuple."""
    if is_tensor(result):
        if any(size < 0 for size in result.shape):  # TVM does not check a shape that it computes from values
            raise ValueError(f"a result has the shape {tuple(result.shape)}")
        return result
    kind = compat.class_name(result)
    if kind not in ("ADT", "ConstructorValue"):
        raise Unexecutable("it returns something other than tensors")
    fields, tag = [_unpacked(field) for field in (result if kind == "ADT" else result.fields)], int(result.tag)
    return [Literal(None, tag, (tag,)), *fields] if tag else fields


class _Graph(Executable):
    def __init__(self, mod: Any) -> None:
        main = mod["main"]
        self._names, self._result = [param.name_hint for param in main.params], main.ret_type
        with unoptimised():
            self._factory = relay.build(mod, cpu_target())
        self._executor()  # links the kernels, which may fail too

    def _executor(self) -> Any:
        return graph_executor.GraphModule(self._factory["default"](tvm.cpu()))

    def run(self, arguments: Sequence[Any], symbols: Symbols, seed: int) -> tuple[Any, list[Effect]]:
        executor = self._executor()
        for name, tensor in zip(self._names, leaves_of([*arguments])):
            if (index := executor.get_input_index(name)) >= 0:
                executor.get_input(index).copyfrom(tensor)
        executor.run()
        outputs = (executor.get_output(at).copyto(tvm.cpu()) for at in range(executor.get_num_outputs()))
        return nested_as(self._result, outputs), []


class _VirtualMachine(Executable):
    """Frees each value after its last use, but takes ten or more times as long to compile as the interpreter."""

    def __init__(self, mod: Any) -> None:
        with unoptimised(required_pass=_LOWERINGS):
            self._executable = relay.vm.compile(compat.copy_module(mod), cpu_target())
        self._machine()  # links the kernels, which may fail too

    def _machine(self) -> Any:
        return tvm.runtime.vm.VirtualMachine(self._executable, tvm.cpu(), "naive")  # a pool would keep every buffer

    def run(self, arguments: Sequence[Any], symbols: Symbols, seed: int) -> tuple[Any, list[Effect]]:
        return _unpacked(self._machine().run(*leaves_of([*arguments]))), []


class _Interpreted(Executable):
    """TVM's interpreter, for branches, recursion, references and open shapes."""

    def __init__(self, mod: Any) -> None:
        with unoptimised(required_pass=_LOWERINGS):
            executor = relay.create_executor("debug", mod, tvm.cpu(), cpu_target())
            self._function = executor.evaluate(mod.get_global_var("main"))

    def run(self, arguments: Sequence[Any], symbols: Symbols, seed: int) -> tuple[Any, list[Effect]]:
        failures = []

        def build(original: Any, *args: Any, **kwargs: Any) -> Any:
            """The interpreter generates a kernel's code at its first call. A failure of that is no failure to run."""
            try:
                return original(*args, **kwargs)
            except BUILD_ERRORS as error:
                failures.append(error)
                raise

        with _wrapped(tvm.driver, "build", build), unoptimised():
            try:
                return _unpacked(self._function(*leaves_of([*arguments]))), []
            except BUILD_ERRORS:
                if failures:
                    raise _cannot_build(failures[0]) from None
                raise


class _OpenShapes(Executable):
    """One build serves all sizes. Where there is none, or it would take too much memory, each size gets its own."""

    def __init__(self, mod: Any) -> None:
        self._mod, self._for_any_size = mod, None
        self._built_for = functools.lru_cache(2)(self._build)
        if not any(isinstance(size, tvm.tir.Var) for size in _sizes_in(mod["main"].params)):  # executors know only `?`
            with suppress(*BUILD_ERRORS):  # many schedules need to know some of the sizes
                self._for_any_size = _Interpreted(mod)

    def _build(self, shapes: tuple[tuple[int, ...], ...]) -> Executable:
        var, main = self._mod.get_global_var("main"), self._mod["main"]
        params = {
            param: relay.var(param.name_hint, shape=shape, dtype=param.checked_type.dtype)
            for param, shape in zip(main.params, shapes)
        }
        functions = {**self._mod.functions, var: relay.Function([*params.values()], relay.bind(main.body, params))}
        try:
            mod = typed(compat.with_functions(self._mod, functions))
            return self._for_any_size if self._for_any_size and not _is_large(mod) else _built(mod)
        except BUILD_ERRORS as error:
            if self._for_any_size:  # if the sizes do not fit, its run says so
                return self._for_any_size
            raise _cannot_build(error) from error

    def run(self, arguments: Sequence[Any], symbols: Symbols, seed: int) -> tuple[Any, list[Effect]]:
        shapes = tuple(tuple(tensor.shape) for tensor in leaves_of([*arguments]))
        return self._built_for(shapes).run(arguments, symbols, seed)
