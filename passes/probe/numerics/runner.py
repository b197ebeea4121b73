"""Runs one entry function in two ways: built whole, which decides, and call by call, which shows each node."""

from __future__ import annotations

import ctypes
import functools
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Callable, Iterator, NamedTuple, Sequence

import tvm

from ...protocol.ir import SnapshotKey
from ..arrays import digest_of, epsilon_of
from ..backend import BUILD_ERRORS, Backend, Effect, Executable, NeedsWholeModule, RunFailed, Symbols, Unexecutable
from ..error_text import last_line
from ..executable_module import ExecutableModule
from ..nesting import leaves_of
from ..outside_calls import guard
from ..values import is_tensor
from .computed import Call, Computed, Execution, tensors_in
from .interpreter import Interpreter, as_tensor
from .kernels import Kernels
from .signatures import Signature
from .storage import Store

_KEPT_BUILDS = 4
_M_PERTURB = -6
FILLS = (0x3F, 0x40)  # four such bytes are the float32 0.747 or 3.004


class Stage(Enum):
    INTERPRETING = auto()
    BUILDING = auto()
    RUNNING = auto()


class BuiltRun(NamedTuple):
    execution: Execution  # with outputs only
    overwritten: dict[int, Computed]  # by the argument's index
    effects: list[Effect]  # whose operands are `Computed`


@contextmanager
def _new_memory_filled_with(byte: int) -> Iterator[None]:
    """Makes a read of uninitialised memory show. Only glibc can do this; elsewhere it shows by chance."""
    mallopt = getattr(ctypes.pythonapi, "mallopt", lambda *_: None)
    mallopt(_M_PERTURB, byte ^ 0xFF)
    try:
        yield
    finally:
        mallopt(_M_PERTURB, 0)


class Machine:
    """What all runs share: the compiled kernels, the last builds and the stored tensors."""

    def __init__(self, modules: dict[SnapshotKey, ExecutableModule], backend: Backend, store: Store) -> None:
        self.modules, self.backend, self.store, self.kernels = modules, backend, store, Kernels(store)
        self.built = functools.lru_cache(_KEPT_BUILDS)(self._build)
        self.outside_call = functools.lru_cache(None)(lambda snapshot: guard.first_in(modules[snapshot].mod))

    def _build(self, snapshot: SnapshotKey, function: str) -> Executable | Unexecutable:
        """Returns a failure, so that it is cached too."""
        try:
            return self.backend.build(self.modules[snapshot], function)
        except Unexecutable as error:
            return error
        except BUILD_ERRORS as error:
            return Unexecutable(f"TVM cannot build @{function} ({last_line(error)})")


@dataclass
class Runner:
    machine: Machine
    snapshot: SnapshotKey
    signature: Signature
    enter: Callable[[Stage], None]  # hears of each stage, because any may crash
    why_uninterpreted: Unexecutable | None = None

    def _refuse_outside_calls(self) -> None:
        if call := self.machine.outside_call(self.snapshot):
            raise Unexecutable(str(call))

    def interpret(self, arguments: list[Any]) -> Execution | None:
        """None if the function cannot run call by call."""
        self._refuse_outside_calls()
        self.enter(Stage.INTERPRETING)
        machine, execution, self.why_uninterpreted = self.machine, Execution(), None

        def run(function: str, values: list[Any]) -> Any:
            return Interpreter(self.signature.module, function, machine.backend, machine.kernels, execution).run(values)

        try:
            execution.outputs = [*map(as_tensor, leaves_of(self.signature.call(arguments, run)))]
        except Unexecutable as error:
            self.why_uninterpreted = error
        except (NeedsWholeModule, RecursionError):
            pass
        else:
            return execution
        return None

    def _executables(self) -> dict[str, Executable]:
        self._refuse_outside_calls()
        self.enter(Stage.BUILDING)
        executables = {}
        for function in self.signature.functions:
            built = self.machine.built(self.snapshot, function)
            if isinstance(built, Unexecutable):
                raise Unexecutable(str(self.why_uninterpreted or built))  # the interpreter names the operator
            executables[function] = built
        return executables

    def run_built(self, arguments: list[Any], symbols: Symbols, fill: int = FILLS[0], seed: int = 0) -> BuiltRun:
        executables, tensors, effects = self._executables(), tensors_in(arguments), []

        def run(function: str, values: list[Any]) -> Any:
            try:
                result, made = executables[function].run(values, symbols, seed)
            except Unexecutable:
                raise
            except Exception as error:  # the module may call the user's Python
                raise RunFailed(last_line(error)) from error
            effects.extend(made)
            return result

        def kernel(operands: Sequence[Any]) -> list[Any]:
            """Returns the arguments as they are afterwards, the effects' operands, and the outputs."""
            effects.clear()
            copies = [tensor.copyto(tvm.cpu()) for tensor in operands]
            rest = iter(copies)
            values = [next(rest) if isinstance(value, Computed) else value for value in arguments]
            with _new_memory_filled_with(fill):
                result = self.signature.call(values, run)
            return [*copies, *(operand for effect in effects for operand in effect.operands), *leaves_of(result)]

        self.enter(Stage.RUNNING)
        leaves, call = kernel([value.tensor for value in tensors]), Call(kernel, tensors)
        epsilon = self._coarsest_epsilon

        def computed(part: int) -> Computed:
            if not is_tensor(leaves[part]):
                return as_tensor(leaves[part])
            stored = self.machine.store.keep(leaves[part])
            return Computed(stored, id(stored), operands=(*tensors,), call=call, part=part, inner_epsilon=epsilon)

        indices = [index for index, value in enumerate(arguments) if isinstance(value, Computed)]
        overwritten = {
            index: computed(part)
            for part, index in enumerate(indices)
            if digest_of(leaves[part]) != tensors[part].digest
        }
        parts = iter(range(len(tensors), len(leaves)))
        made = [effect._replace(operands=[computed(next(parts)) for _ in effect.operands]) for effect in effects]
        return BuiltRun(Execution([*map(computed, parts)]), overwritten, made)

    @functools.cached_property
    def _coarsest_epsilon(self) -> float:
        walked = self.signature.walked
        specs = (self.machine.backend.spec_of(walked, at) for at, node in enumerate(walked.nodes) if node.type)
        return max((epsilon_of(leaf.dtype) for spec in specs for leaf in leaves_of(spec) if leaf), default=0.0)
