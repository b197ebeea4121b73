"""Turns a module into plain data on the channel. A pass may edit its input, so that is read before it runs."""

from __future__ import annotations

from typing import Any, NamedTuple

from ..protocol.ir import WHOLE, WITHOUT_ATTRS, Function, FunctionKey, Node, Problem, Snapshot, SnapshotKey
from ..protocol.kinds import NodeKind
from ..protocol.records import FunctionStored
from . import compat
from .channel import Channel, content_key
from .dialect import Dialect, Walked
from .error_text import TVM_ERRORS, error_text
from .executable_module import ExecutableModule
from .names import original_name
from .values import Values, data_of, hash_text, is_tensor, twice

MAX_TEXT = 5_000_000


class _Stored(NamedTuple):
    function: Any
    key: FunctionKey
    typed: bool
    digests: set[str]


class Snapshots:
    def __init__(self, dialect: Dialect, channel: Channel, holds_modules: bool = False) -> None:
        self.holds_modules = holds_modules
        self.held: dict[SnapshotKey, ExecutableModule] = {}  # for executing
        self.operators: set[str] = set()  # in any snapshot so far
        self._walks: dict[FunctionKey, Walked] = {}
        self.dialect = dialect
        self.channel = channel
        self.values = Values(channel)
        self._last: dict[str, _Stored] = {}
        self._last_aside: dict[str, _Stored] = {}

    def holds_graphs(self, mod: Any) -> bool:
        return any(isinstance(function, self.dialect.function_class) for function in mod.functions.values())

    def take(
        self, mod: Any, thorough: bool = False, is_input: bool = False, known: dict[str, Walked] | None = None
    ) -> SnapshotKey:
        """A thorough snapshot reads every function afresh, borrows missing types and runs TVM's checks."""
        functions = dict(sorted(compat.functions_of(mod).items()))
        prelude = self.dialect.prelude_names(mod)
        reusable = set(prelude) if thorough else functions
        stale = [name for name, f in functions.items() if name not in reusable or not self._is_unchanged(name, f)]
        walks = {name: (known or {}).get(name) or self._walk(functions[name], is_input) for name in stale}
        problems = self._check(mod, functions, walks) if thorough else []
        for name, walked in walks.items():
            key = self._store(walked)
            self._last[name] = _Stored(functions[name], key, self._is_typed(functions[name]), self._digests(walked))
        if thorough:
            self._last = {name: self._last[name] for name in functions}
            self.values.forget_arrays(set().union(*(last.digests for last in self._last.values())))
        attrs = self.values.pairs(mod.attrs)
        if infos := compat.module_part(mod, "global_infos"):
            attrs["global_infos"] = self.values.pair(infos)
        snapshot = Snapshot(
            functions={original_name(name): self._last[name].key for name in functions},
            attrs=self.values.named(attrs),
            definitions=self.dialect.type_definitions(mod, self.values),
            prelude=prelude,
            problems=problems,
        )
        stored = self.channel.store_snapshot(snapshot)
        if self.holds_modules and stored not in self.held:
            walks = {name: self._walks[key] for name, key in snapshot.functions.items()}
            self.held[stored] = ExecutableModule(compat.copy_module(mod), walks, self.channel.attrs)
        return stored

    def take_aside(self, mod: Any, known: dict[str, Walked] | None = None) -> SnapshotKey:
        """A snapshot of an experiment's module, whose functions may equal the pipeline's and have other spans."""
        prelude, functions = set(self.dialect.prelude_names(mod)), compat.functions_of(mod)
        pipelines = self._last
        self._last = {
            name: last
            for name, last in {**pipelines, **self._last_aside}.items()
            if name in prelude or (name in functions and last.function.same_as(functions[name]))
        }
        try:
            return self.take(mod, known=known)
        finally:
            self._last, self._last_aside = pipelines, self._last

    def _store(self, walked: Walked) -> FunctionKey:
        key = FunctionKey(content_key(walked.nodes))
        if self.holds_modules:
            self._walks.setdefault(key, walked)
        if self.channel.is_new(key):
            self.operators.update(node.op for node in walked.nodes if node.kind is NodeKind.CALL)
            function = self._printed(walked)
            function.text = function.text[:MAX_TEXT]
            self.channel.send(FunctionStored(key, function))
        return key

    def _printed(self, walked: Walked) -> Function:
        try:
            if walked.nodes[-1].kind is NodeKind.OPAQUE:
                return Function(walked.nodes, compat.without_preamble(str(walked.exprs[-1])))
            return self.dialect.printed(walked)
        except TVM_ERRORS as error:  # TVM's printer refuses some broken functions
            return Function(walked.nodes, f"TVM cannot print this function. {error_text(error)}")

    def _is_typed(self, function: Any) -> bool:
        return not isinstance(function, self.dialect.function_class) or self.dialect.is_typed(function)

    def _is_unchanged(self, name: str, function: Any) -> bool:
        last = self._last.get(name)
        if last is None or (self._is_typed(function) and not last.typed):
            return False
        return last.function.same_as(function) or compat.structural_equal(last.function, function)

    def _walk(self, function: Any, is_input: bool) -> Walked:
        if isinstance(function, self.dialect.function_class):
            return self.dialect.walk(function, self.values, is_input)
        opaque = Walked()
        hashed = {WHOLE: function, WITHOUT_ATTRS: compat.without_attrs(function)}
        hashes = {key: twice(hash_text(version)) for key, version in hashed.items() if version is not None}
        attrs = self.values.named({**self.values.pairs(function.attrs), **hashes})
        opaque.add(function, Node(NodeKind.OPAQUE, compat.class_name(function), attrs=attrs))
        return opaque

    def _digests(self, walked: Walked) -> set[str]:
        arrays = (data_of(expr) for node, expr in zip(walked.nodes, walked.exprs) if node.kind is NodeKind.CONST)
        return {self.values.digest(array) for array in arrays if is_tensor(array)}

    def _check(self, mod: Any, functions: dict[str, Any], walks: dict[str, Walked]) -> list[Problem]:
        problems = self.dialect.problems(mod)
        untyped = {name: walked for name, walked in walks.items() if not self._is_typed(functions[name])}
        has_free_variable = any(node.kind is NodeKind.FREE for walked in untyped.values() for node in walked.nodes)
        if not untyped or problems or has_free_variable:
            return problems
        try:
            typed_functions = compat.functions_of(self.dialect.typed(mod))
        except TVM_ERRORS as error:
            function = original_name(next(iter(untyped))) if len(untyped) == 1 else ""
            if located := self.dialect.locate_type_error(untyped, self.values):
                return [located]
            is_due_to_placeholders = self.values.has_unknown_shapes
            return [] if is_due_to_placeholders else [Problem(f"it does not type-check. {error_text(error)}", function)]
        for name, walked in untyped.items():
            walked.borrow_types(self.dialect.walk(typed_functions[name], self.values))
        return problems
