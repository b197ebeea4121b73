"""Loads a source: its module and, from a Python file, its parameters, patterns and passes."""

from __future__ import annotations

import importlib
import os
import runpy
import sys
import tempfile
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import tvm

from ...protocol.errors import BadInput, BadOption, OpenShapes, near_name
from ...protocol.job import PartitionFunction, SourceFile
from ...protocol.kinds import MODEL_FORMATS, DialectName, Phase, SourceFormat
from ...protocol.records import Activity, Note
from .. import compat
from ..error_text import error_text, located_error_text
from ..hooks import wrap
from ..models import NotImported, refuse_open_shapes
from ..outside_calls import guard, refuse_function_references
from .model_cache import imported
from .recorder import Recorder


@dataclass
class Loaded:
    mod: Any
    patterns: list[Any] = field(default_factory=list)
    passes: list[Any] = field(default_factory=list)
    has_bound_params: bool = False


class Registration(NamedTuple):
    """An attribute that the user's code has given an operator."""

    op: str
    key: str

    @property
    def is_target_rule(self) -> bool:
        return self.key.startswith("target.")


class Loader:
    def __init__(self, recorder: Recorder) -> None:
        self.scratch, self.task = recorder.job.scratch, recorder.job.sources_task
        self.dialect, self.values = recorder.dialect, recorder.snapshots.values
        self._other_dialect = next(name for name in DialectName if name is not self.dialect.name)
        self._namespaces: dict[str, dict[str, Any]] = {}
        self._user_files = recorder.editor.user_files
        self._folders: list[str] = []
        self._noted_other_lines: set[str] = set()
        self.registrations: list[Registration] = []
        self._registers_again = False
        wrap(tvm.ir._ffi_api, "RegisterOpAttr", self._register)

    def _register(self, original: Any, op: str, key: str, value: Any, *rest: Any) -> Any:
        if self._registers_again:
            tvm.ir.Op.get(op).reset_attr(key)
        if not str(getattr(value, "__module__", "")).startswith("tvm."):
            self.registrations.append(Registration(op, key))
        return original(op, key, value, *rest)

    def load(self, source: SourceFile) -> Loaded:
        self.values.channel.send(Activity(Phase.LOADING, source.shown))
        if source.format is SourceFormat.PYTHON:
            return self._from_python(source)
        try:
            if source.format in MODEL_FORMATS:  # whatever its module calls, TVM's importer has chosen
                if self.task.asks_for_shapes and source.format is SourceFormat.ONNX:
                    refuse_open_shapes(source)
                return Loaded(imported(source, self.task.shapes, self.task.cache, self.dialect, self.values))
            is_json = source.format is SourceFormat.JSON
            parsed = self._from_json(source) if is_json else self.dialect.parse(source, self.values)
        except (BadOption, OpenShapes, NotImported):
            raise
        except Exception as error:
            if source.is_cut_short:
                with open(source.path, encoding="utf-8") as file:
                    place = source.at(len(file.read().rstrip().splitlines()))
                raise BadInput(f"{place}: the dump is cut short here, before its end. Copy all of it.") from error
            message = str(error) if isinstance(error, BadInput) else located_error_text(error, source)
            if source.passed_over:
                message += f"\nSomething else was printed into the dump at line {source.passed_over}, and was left out."
            raise BadInput(message) from error
        if source.passed_over and source.shown not in self._noted_other_lines:
            self._noted_other_lines.add(source.shown)
            words = f"has other lines inside a dump, the first at line {source.passed_over}. They were left out."
            self.values.channel.send(Note(f"{source.shown} {words}"))
        if not source.is_code:
            guard.distrust(source.shown, parsed)
        return Loaded(parsed)

    def table(self, choice: SourceFile | str) -> list[Any]:
        if isinstance(choice, str):
            return self.dialect.shipped_table(choice)
        self.values.channel.send(Activity(Phase.LOADING, choice.shown))
        return self._as_table(self._lookup(self._run(choice), choice.name or "patterns", choice, "patterns"), choice)

    def function(self, choice: PartitionFunction) -> Any:
        home = choice.home
        shown = home if isinstance(home, str) else home.shown
        self.values.channel.send(Activity(Phase.LOADING, shown))
        namespace = vars(self._imported(home)) if isinstance(home, str) else self._run(home)
        if not callable(function := namespace.get(choice.name)):
            near = near_name(choice.name, (name for name, value in namespace.items() if callable(value)))
            raise BadOption("partition", f"{shown} defines no function {choice.name}.{near}")
        return function

    def _imported(self, module: str) -> Any:
        if not module.startswith("tvm."):
            sys.path.insert(0, os.getcwd())  # as `python -m` would
        try:
            return importlib.import_module(module)
        except Exception as error:
            raise BadOption("partition", f"cannot import {module} in {sys.executable}. {error_text(error)}") from error

    def forget_first_source(self) -> None:
        """A second source may have helper modules, and register targets, under the same names as the first."""
        for name, module in list(sys.modules.items()):
            path = getattr(module, "__dict__", {}).get("__file__") or ""
            top_level = os.path.normpath(os.path.join(path, *[".."] * (name.count(".") + 1)))
            folder = os.path.dirname(top_level) if path.endswith("__init__.py") else top_level
            if path and folder in self._folders and name.split(".")[0] not in ("tvm", "__main__"):
                del sys.modules[name]
        for registration in self.registrations:
            if registration.is_target_rule:
                tvm.ir.Op.get(registration.op).reset_attr(registration.key)
        self._namespaces.clear()
        self._registers_again = True

    def _run(self, source: SourceFile) -> dict[str, Any]:
        path = source.path
        if source.objects is not None:
            return source.objects
        if path not in self._namespaces:
            self._folders.append(source.folder)
            sys.path.insert(0, source.folder)
            sys.argv = [path]
            with open(path, encoding="utf-8", errors="replace") as file:
                text = file.read()
            runnable = self._in_own_spelling(source, text)
            try:
                with self.dialect.diagnostics():
                    self._namespaces[path] = runpy.run_path(runnable.path, run_name="passlens_source")
            except BadInput:
                raise
            except (Exception, SystemExit) as error:
                raise BadInput(located_error_text(error, runnable) + self._advice(source, text)) from error
            self._user_files.append((source, self._namespaces[path]))
        return self._namespaces[path]

    def _advice(self, source: SourceFile, text: str) -> str:
        if source.dialect is None or source.dialect is self.dialect.name:
            return self.dialect.advice_for(text)
        theirs, ours = source.dialect.title(), self.dialect.name.title()
        return f"\nIt imports {theirs}, and this run is in {ours}. The module, its table and --dialect must agree."

    def _in_own_spelling(self, source: SourceFile, text: str) -> SourceFile:
        if (respelled := self.dialect.respelled(text)) == text:
            return source
        path = os.path.join(tempfile.mkdtemp(dir=self.scratch), os.path.basename(source.path))
        with open(path, "w", encoding="utf-8") as file:
            file.write(respelled)
        return replace(source, path=path)

    def _lookup(self, namespace: dict[str, Any], name: str, source: SourceFile, option: str = "source") -> Any:
        if name not in namespace:
            near = near_name(name, (key for key in namespace if not key.startswith("_")))
            raise BadOption(
                option, f"{source.shown} defines no `{name}`. Define it, or choose a name with FILE.py:NAME.{near}"
            )
        return namespace[name]

    def _called(self, value: Any, source: SourceFile) -> Any:
        if isinstance(value, compat.Object) or not callable(value):
            return value
        try:
            return value()
        except Exception as error:
            raise BadInput(located_error_text(error, source)) from error

    def _as_table(self, value: Any, source: SourceFile) -> list[Any]:
        rows = self._called(value, source)
        if compat.class_name(rows) not in ("list", "tuple", "Array"):
            raise BadInput(f"{source.shown}: the patterns must be a list, not {compat.class_name(rows)}.")
        for position, row in enumerate(rows):
            is_pair = isinstance(row, (tuple, list)) and len(row) >= 2 and isinstance(row[0], str)
            pattern = row[1] if is_pair else getattr(row, "pattern", None) if hasattr(row, "name") else None
            if not compat.class_name(pattern).endswith("Pattern"):
                raise BadInput(f"{source.shown}: entry {position} of the table is not (name, pattern, ...).")
            if self._is_of_other_dialect(pattern):
                theirs, ours = self._other_dialect.title(), self.dialect.name.title()
                raise BadInput(
                    f"{source.shown}: entry {position} of the table is a {theirs} pattern, and this run is in {ours}."
                )
        return [tuple(row) if isinstance(row, list) else row for row in rows]

    def _from_python(self, source: SourceFile) -> Loaded:
        namespace, shown = self._run(source), source.shown
        name = source.name or "mod"
        modules = [key for key, value in namespace.items() if isinstance(value, tvm.IRModule)]
        if name not in namespace and not source.name and modules:
            if len(modules) > 1:
                raise BadInput(f"{shown} defines no `mod`. Choose one of {', '.join(modules)} with FILE.py:NAME.")
            name = modules[0]
        value, params = self._called(self._lookup(namespace, name, source), source), namespace.get("params")
        if isinstance(value, tuple) and len(value) == 2:  # as TVM's importers and workloads return them
            value, params = value
        mod = self._module_of(value, f"{shown}: `{name}`")
        weights = dict(params.items()) if params is not None and hasattr(params, "items") else {}
        mod = self._bound(mod, weights, shown)
        passes = namespace.get("passes")
        passes = self._called(passes, source) if source.objects else passes
        passes = [passes] if isinstance(passes, tvm.transform.Pass) else passes
        passes = list(passes) if isinstance(passes, (list, tuple)) else []  # `import passes` is no pipeline
        passes = [tvm.transform.Sequential([item]) if self.dialect.table_inside(item) else item for item in passes]
        for position, item in enumerate(passes):
            if not isinstance(item, tvm.transform.Pass):
                raise BadInput(
                    f"{shown}: passes[{position}] is a {compat.class_name(item)}, not a pass. Call it first?"
                )
        patterns = namespace.get("patterns")
        has_table = patterns is not None and not isinstance(patterns, type(sys))
        return Loaded(mod, self._as_table(patterns, source) if has_table else [], passes, bool(weights))

    def _module_of(self, value: Any, what: str) -> Any:
        mod = value if isinstance(value, tvm.IRModule) else self.dialect.as_module(value)
        if mod is None:
            raise BadInput(f"{what} is a {compat.class_name(value)}, not a {self.dialect.name.title()} module.")
        functions = list(mod.functions.values())
        if not functions:
            raise BadInput(f"{what} is a module with no function in it.")
        if all(map(self._is_of_other_dialect, functions)):
            raise BadInput(f"{what} is a {self._other_dialect.title()} module. Give --dialect {self._other_dialect}.")
        return mod

    def _is_of_other_dialect(self, value: Any) -> bool:
        return type(value).__module__.startswith(f"tvm.{self._other_dialect}.")

    def _bound(self, mod: Any, params: dict[str, Any], shown: str) -> Any:
        if not params:
            return mod
        try:
            return self.dialect.bind(mod, "main", params)
        except Exception as error:
            raise BadInput(f"{shown}: cannot bind `params` to main. {error_text(error)}") from error

    def _from_json(self, source: SourceFile) -> Any:
        with open(source.path, encoding="utf-8") as file:
            text = file.read()
        if not source.is_code:
            refuse_function_references(text, source.shown)
        try:
            value = tvm.ir.load_json(text)
        except Exception as error:
            # Relay answers any failure by trying to upgrade the file, which hides the cause.
            raise BadInput(
                f"{source.shown}: TVM cannot load this JSON. {error_text(error.__context__ or error)}"
            ) from error
        return self._module_of(value, f"{source.shown}: its content")
