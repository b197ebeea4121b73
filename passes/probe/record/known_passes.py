"""What is known of passes beyond their info, which is all that TVM's events carry."""

from __future__ import annotations

import functools
import inspect
from typing import Any, Iterable, Iterator

import tvm

from ...protocol.boundaries import EXPLAINED_PASSES
from .. import compat
from ..hooks import wrap
from ..shrinking.stages import Made
from ..table import Table


def _key(info: Any) -> int:
    return 0 if info is None else compat.handle(info)


def is_info_of(the_pass: Any, info: Any) -> bool:
    """A pass that exists only in native code makes a new info each time, so only its name can be compared."""
    own = compat.info_of(the_pass)
    return bool(own.same_as(info) if isinstance(the_pass, tvm.transform.Pass) else own.name == info.name)


class KnownPasses:
    """Keyed by the handle of a pass's info. Each pass is kept alive, so that its handle is never reused."""

    def __init__(self) -> None:
        self._passes: dict[int, Any] = {}
        self._tables: dict[int, Table] = {}
        self._targets: dict[int, list[str]] = {}
        self._labels: dict[int, str] = {}
        self._library: set[int] = set()
        self._functions: set[int] = set()
        self._made: dict[int, Made] = {}
        self._arguments: dict[int, tuple[Any, ...]] = {}

    def watch_constructors(self, transform: Any) -> None:
        """Several library passes are nameless Sequentials. Their constructor's name is the one that users know."""

        def note(label: str, original: Any, *args: Any) -> Any:
            built = original(*args)
            if isinstance(built, tvm.transform.Sequential):
                self.treat_as_one_pass(built, label)
                self._library.add(_key(built.info))
            if label in EXPLAINED_PASSES:
                self._arguments[self._hold(built)] = args
            return built

        for name in dir(transform._ffi_api):
            if name[0].isupper() and hasattr(transform, name) and not name.endswith(("Pass", "Pattern")):
                wrap(transform._ffi_api, name, functools.partial(note, name))

    def watch_functions(self, packages: Iterable[str]) -> None:
        """Notes the arguments of the Python functions that make passes, so that a script can make the same."""

        def note(name: str, original: Any, *args: Any, **kwargs: Any) -> Any:
            built = original(*args, **kwargs)
            if isinstance(built, tvm.transform.Pass):
                arguments = inspect.signature(original).bind(*args, **kwargs).arguments
                self._made[self._hold(built)] = Made(name, original, dict(arguments))
            return built

        for package in packages:
            owner = compat.first_of(f"tvm.{package}")
            for name, value in [*vars(owner).items()] if owner else ():
                is_maker = name[0].isupper() if package.endswith("transform") else name.endswith("_pipeline")
                if is_maker and inspect.isfunction(value):
                    wrap(owner, name, functools.partial(note, f"{package}.{name}"))

    def learn(self, the_pass: Any) -> None:
        if isinstance(the_pass, tvm.transform.Sequential):
            self._hold(the_pass)
            for child in the_pass.passes:
                self.learn(child)

    def _hold(self, the_pass: Any) -> int:
        self._passes[_key(compat.info_of(the_pass))] = the_pass
        return _key(compat.info_of(the_pass))

    def note_table(self, the_pass: Any, table: Table) -> None:
        self._tables[self._hold(the_pass)] = table

    def note_targets(self, the_pass: Any, targets: list[str]) -> None:
        self._targets[self._hold(the_pass)] = targets

    def treat_as_one_pass(self, sequence: Any, label: str) -> None:
        """Only the Sequential's result is then checked, not the modules between its passes."""
        self.learn(sequence)
        self._labels[_key(sequence.info)] = label

    def treat_as_pipeline(self, the_pass: Any) -> None:
        """For a pass that calls a function of other passes. Each of those is then checked, as in a Sequential."""
        self._functions.add(self._hold(the_pass))

    def is_of_library(self, info: Any) -> bool:
        return _key(info) in self._library

    def table_of(self, info: Any) -> Table | None:
        return self._tables.get(_key(info))

    def targets_of(self, info: Any) -> list[str]:
        return self._targets.get(_key(info), [])

    def pass_of(self, info: Any) -> Any:
        return self._passes.get(_key(info))

    def arguments_of(self, info: Any) -> tuple[Any, ...]:
        """The constructor's arguments. Looks inside the Sequential that wraps a pass with its required passes."""
        inner = (self.arguments_of(compat.info_of(child)) for child in self.inner_passes(info))
        return self._arguments.get(_key(info)) or next(filter(None, inner), ())

    def label_of(self, info: Any) -> str:
        return self._labels.get(_key(info)) or str(info.name)

    def inner_passes(self, info: Any) -> list[Any]:
        return list(compat.field_of(self._passes.get(_key(info)), "passes", ()))

    def is_pipeline(self, info: Any) -> bool:
        """A Sequential that the user made, one of TVM's that has no name, or a partitioning function."""
        if info is None or _key(info) in self._labels:
            return False
        is_sequential = isinstance(self._passes.get(_key(info)), tvm.transform.Sequential) or info.name == "sequential"
        return is_sequential or _key(info) in self._functions

    def flattened(self, the_pass: Any, level: int) -> Iterator[tuple[list[int], Any]]:
        """The passes inside a pipeline, each with its positions in the Sequentials; or else the pass itself."""
        self.learn(the_pass)
        info = compat.info_of(the_pass)
        inner = self.inner_passes(info) if self.is_pipeline(info) and info.opt_level <= level else []
        if not inner or not all(isinstance(child, tvm.transform.Pass) for child in inner):
            yield [], the_pass
            return
        for at, child in enumerate(inner):
            yield from (([at, *path], own) for path, own in self.flattened(child, level))

    def made(self, the_pass: Any) -> Made | None:
        return self._made.get(_key(compat.info_of(the_pass)))

    def holds_table(self, the_pass: Any) -> bool:
        return bool(self.table_of(compat.info_of(the_pass))) or any(
            map(self.holds_table, getattr(the_pass, "passes", ()))
        )

    def offloads(self, the_pass: Any) -> bool:
        is_own = self.table_of(compat.info_of(the_pass)) or self.targets_of(compat.info_of(the_pass))
        return bool(is_own) or any(map(self.offloads, getattr(the_pass, "passes", ())))
