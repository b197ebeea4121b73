"""Writes a reduced case as a Python file that needs only TVM, and runs the file to confirm that it shows the fault."""

from __future__ import annotations

import ast
import hashlib
import os
import re
import subprocess
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from passlens.passes.inputs.options import Options
from passlens.passes.inputs.sources import Source
from passlens.passes.inputs.tasks import table_source
from passlens.passes.trace import BadInput, DialectName, NodeKind
from passlens.passes.trace.files import temporary_folder, write_atomically
from passlens.passes.trace.module_python import module_imports, module_python
from passlens.passes.trace.sharing import Redactor
from passlens.passes.workflows.reduce import fault_tests, texts
from passlens.passes.workflows.reduce.search import FaultyCase
from passlens.passes.workflows.reduce.user_code import UserCode

CHECKING_SECONDS = 600
HAS_FAULT = 71  # an exit status that no error in the file would give
_RUN_TEST = f"import runpy, sys; sys.exit({HAS_FAULT} * bool(runpy.run_path(sys.argv.pop())['fault_is_there']()))"
_PRINT_DIGEST = (
    "import runpy, sys; space = runpy.run_path(sys.argv.pop()); real = space['hashlib'].sha256\n"
    "space['hashlib'].sha256 = lambda data: sys.exit(print('\\n' + real(data).hexdigest()[:16]))\n"
    "space['fault_is_there']()"
)
_FINDER = "your_folder"
_DEFINES_FINDER = f'''def {_FINDER}(*steps):
    """Where your files were, from here. Folders go by digests, to keep their names private. Or put the files here."""
    here = path = os.path.dirname(os.path.abspath(__file__))
    for step in steps:
        names = {{hashlib.sha1(os.fsencode(name)).hexdigest()[:10]: name for name in os.listdir(path)}}
        path = os.path.join(path, names.get(step, step))
        if not os.path.isdir(path):
            return here
    return path'''
_CALLS_PARTITION = """@tvm.transform.module_pass(opt_level=0, name={name!r})
def partitioning(module, _):
    with tvm.transform.PassContext({level}):
        result = {call}
    return result[0] if isinstance(result, tuple) else result"""
_MODEL_NAMES = {"mod", "params"}


@dataclass
class _Passes:
    imports: list[str]
    statements: list[str]
    expressions: list[str]
    needs: list[Path]  # the user's files or folders


@dataclass
class WrittenCase:
    is_confirmed: bool  # the file was run, and showed the fault
    own_constants: int  # how many of the original model's constants it holds
    is_json: bool
    needs: list[Path]
    data: str | None  # the file from which it reads its inputs
    unwritten: tuple[str, ...] = ()  # the passes that it has `...` for


def run_case(python: str, code: str, case: Path) -> subprocess.CompletedProcess[str]:
    """`code` finds the case's path as its last argument."""
    with temporary_folder() as folder:
        return subprocess.run(
            [python, "-B", "-c", code, str(case.absolute())],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=CHECKING_SECONDS,
        )


def docstring(lines: list[str]) -> str:
    text = "\n".join(textwrap.fill(line, 116) for line in lines).replace("\\", "\\\\").replace('"""', "'''")
    return f'"""{text}\n"""'


def why_weights(is_json: bool) -> str:
    return "which TVM's JSON keeps" if is_json else "which the fault needs"


def weights_line(own_constants: int, is_json: bool, has_copied_code: bool) -> str:
    if own_constants:
        return f"IT HOLDS WEIGHTS OF THE ORIGINAL MODEL, {why_weights(is_json)}: {own_constants} of its constants."
    copied = " Code that was copied for the passes keeps any values in it." if has_copied_code else ""
    return f"Its module holds no weights of the original model.{copied}"


class CaseFile:
    def __init__(self, case: FaultyCase, source: Source, options: Options, output: Path) -> None:
        self.case = case
        self.source = source
        self.options = options
        self.output = output
        self.redactor = Redactor([str(source.path.absolute())])
        self.dialect = case.recording.trace.dialect
        self.origins = [case.recording.origins[index] for index in case.passes]
        self.written = case.built.written if case.candidate.written else None

    def write(self, python: str, summary: str) -> WrittenCase:
        """Copies the user's passes into the file. If the fault then does not show, loads them from the user's file."""
        if call := self.case.built.outside_call:
            raise BadInput(f"the reduced case would be Python that runs the module, but {call}. Nothing was written.")
        if not (self.written or self.case.built.stored):
            raise BadInput("TVM could not save the reduced module, as text or as JSON. Nothing was written.")
        attempts = [*self._copied_passes(), self._loaded_passes()]
        working = next((passes for passes in attempts if self._shows_fault(python, summary, passes)), None)
        if not working:
            self._save(summary, attempts[0], "", is_confirmed=False)
        needs = (working or attempts[0]).needs
        return WrittenCase(bool(working), self._own_constants(), not self.written, needs, self._data())

    def _data(self) -> str | None:
        numbers, verify_options = self.case.fault.numbers, self.options.verify_options
        return verify_options.data if verify_options and numbers and not all(numbers.draws.values()) else None

    def _own_constants(self) -> int:
        if self.written:
            return sum(not constant.draw for constant in self.written.constants) + len(self.case.learnt_scalars)
        trace = self.case.recording.trace
        functions = [trace.functions[key] for key in trace.snapshots[trace.steps[0].after].functions.values()]
        kernels = "".join(function.text for function in functions if function.nodes[-1].kind is NodeKind.OPAQUE)
        constants = sum(node.kind is NodeKind.CONST for function in functions for node in function.nodes)
        return constants + len(texts.learnt_scalars(kernels, DialectName.RELAX))

    def _shows_fault(self, python: str, summary: str, passes: _Passes) -> bool:
        self._save(summary, passes, "")
        with suppress(subprocess.TimeoutExpired):
            if fault_tests.needs_digest(self.case):
                self._save(summary, passes, "".join(run_case(python, _PRINT_DIGEST, self.output).stdout.split()[-1:]))
            return run_case(python, _RUN_TEST, self.output).returncode == HAS_FAULT
        return False

    def _path_expression(self, path: Path) -> str:
        """An expression for a path, relative to the reduced file. It reveals no folder's name."""
        steps = Path(os.path.relpath(path.absolute(), self.output.absolute().parent)).parts
        folders = steps if path.is_dir() else steps[:-1]
        if set(folders) <= {os.pardir}:
            return f"os.path.join(os.path.dirname(__file__), {os.path.join(*steps or [os.curdir])!r})"
        hidden = [name if name == os.pardir else hashlib.sha1(os.fsencode(name)).hexdigest()[:10] for name in folders]
        folder = f"{_FINDER}({', '.join(map(repr, hidden))})"
        return folder if path.is_dir() else f"os.path.join({folder}, {path.name!r})"

    def _table(self) -> tuple[Source, str] | None:
        """The user's file that defines the pattern table, and the table's name in it. None if no pass takes it."""
        if not any(origin.takes_table for origin in self.origins) or self.case.recording.shipped_table:
            return None
        file = table_source(self.options.patterns) if self.options.patterns else None
        return (file, file.name or "patterns") if file else (self.source, "patterns")

    def _shipped_table(self) -> list[str]:
        takes_table = any(origin.takes_table for origin in self.origins)
        return [self.case.recording.shipped_table] if takes_table and not self._table() else []

    def _has_a_path(self, node: ast.AST) -> bool:
        text = node.value if isinstance(node, ast.Constant) else None
        is_absolute = isinstance(text, str) and os.path.isabs(os.path.expanduser(text))
        return is_absolute and self.redactor.from_module(str(text)) != text

    def _copied_passes(self) -> Iterator[_Passes]:
        """The passes as copied code. Yields nothing if that code needs the user's model, or names an absolute path."""
        own = UserCode(self.source) if any(origin.listed for origin in self.origins) else None
        expressions = [
            own.pass_at(origin.listed) if own and origin.listed else origin.python for origin in self.origins
        ]
        passes = _Passes([], [], expressions, [])
        wanted = [(own, [text for text, origin in zip(expressions, self.origins) if origin.listed])] if own else []
        closing = self._shipped_table()
        if table := self._table():
            code = own if own and table[0].path == own.source.path else UserCode(table[0])
            wanted = [(own, [*wanted[0][1], table[1]])] if code is own else [*wanted, (code, [table[1]])]
            value = f"{table[1]}()" if code.is_function(table[1]) else table[1]
            if value != "patterns":
                closing.append(f"patterns = {value}")
        for code, uses in wanted:
            statements = code.needed_by(uses)
            if code.binds(statements) & {*_MODEL_NAMES, self.source.name}:
                return
            if any(self._has_a_path(node) for statement in statements for node in ast.walk(statement)):
                return
            for statement in statements:
                neighbours = code.neighbours_imported(statement)
                add_path = f"sys.path.insert(0, {self._path_expression(code.source.path.parent)})"
                if neighbours and add_path not in passes.statements:
                    passes.statements.append(add_path)
                passes.needs += neighbours
                is_at_top = isinstance(statement, ast.Import | ast.ImportFrom) and not passes.statements
                (passes.imports if is_at_top else passes.statements).append(code.text_of(statement))
        passes.statements += closing
        self._add_partition(passes)
        yield passes

    def _loaded_passes(self) -> _Passes:
        passes = _Passes([], self._shipped_table(), [], [])

        def load(source: Source, name: str) -> str:
            passes.needs.append(source.path)
            passes.statements.append(f"sys.path.insert(0, {self._path_expression(source.path.parent)})")
            return f"runpy.run_path({self._path_expression(source.path)})[{name!r}]"

        if any(origin.listed for origin in self.origins):
            loading = f"own = {load(self.source, 'passes')}"
            passes.statements.append(f"{loading}\nown = own if isinstance(own, (list, tuple)) else [own]")
        if table := self._table():
            loading = f"patterns = {load(*table)}"
            passes.statements.append(f"{loading}\npatterns = patterns() if callable(patterns) else patterns")
        passes.expressions = [
            origin.python or "own" + ".passes".join(f"[{index}]" for index in origin.listed) for origin in self.origins
        ]
        self._add_partition(passes)
        return passes

    def _add_partition(self, passes: _Passes) -> None:
        for at, origin in enumerate(self.origins):
            if function := origin.partition:
                if isinstance(function.home, str):
                    found = f"from {function.home} import {function.name}"
                else:
                    path = Path(function.home.folder, Path(function.home.shown).name)
                    passes.needs.append(path)
                    passes.statements.append(f"sys.path.insert(0, {self._path_expression(path.parent)})")
                    found = f"{function.name} = runpy.run_path({self._path_expression(path)})[{function.name!r}]"
                level = "" if self.options.opt_level is None else f"opt_level={self.options.opt_level}"
                passes.statements += [
                    found,
                    _CALLS_PARTITION.format(name=function.name, call=origin.python, level=level),
                ]
                passes.expressions[at] = "partitioning"

    def _module(self) -> str:
        if self.written is None:
            return f"mod = tvm.ir.load_json({self.case.built.stored!r})"
        return module_python(self.dialect, self.written)

    def _save(self, summary: str, passes: _Passes, digest: str, is_confirmed: bool = True) -> None:
        options = self.options
        data = self._path_expression(Path(data_file)) if (data_file := self._data()) else ""
        listed = "".join(f"    {expression},\n" for expression in passes.expressions)
        parts = [
            *passes.statements,
            self.redactor.from_module(self._module()) + (f"\npasses = [\n{listed}]" if listed else "\npasses = []"),
            fault_tests.test_of(self.case, options.level, options.timeout, data, digest).rstrip(),
            'if __name__ == "__main__":\n    sys.exit(1 if fault_is_there() else 0)',
        ]
        if any(f"{_FINDER}(" in part for part in parts):
            parts.insert(0, _DEFINES_FINDER)
        body = "".join(
            part + ("\n\n\n" if "\n" in part or "\n" in following else "\n")
            for part, following in zip(parts, [*parts[1:], ""])
        )
        modules = sorted(("base64", "io", "os", "runpy", "sys", *fault_tests.MODULES))
        standard = [name for name in modules if re.search(rf"\b{name}\.\w", body)]
        futures = [line for line in passes.imports if line.startswith("from __future__")]
        libraries = ["import tvm", f"from tvm import {self.dialect}"]
        if "np." in body:
            libraries.insert(0, "import numpy as np")
        if self.written:
            libraries += module_imports(self.dialect, self.written)
        imports = dict.fromkeys([*futures, *(f"import {name}" for name in standard), "", *libraries, *passes.imports])
        promise = "exits with 1 while the fault is there" if is_confirmed else "DID NOT SHOW THE FAULT on TVM alone"
        needs = f" It needs {', '.join(dict.fromkeys(path.name for path in passes.needs))}." if passes.needs else ""
        lines = self.redactor.from_message(summary).splitlines()
        lines += [
            "",
            f"This file {promise}.{needs}",
            weights_line(self._own_constants(), not self.written, bool(passes.statements)),
        ]
        text = f"{docstring(lines)}\n\n" + "\n".join(imports) + f"\n\n\n{body.rstrip()}\n"
        write_atomically(self.output, text.encode(errors="replace"))
