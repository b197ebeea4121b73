"""A table, or one entry, as Python that needs only TVM and the file that defines its check functions."""

from __future__ import annotations

import ast
import json
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

from passlens.passes.probe.patterns.python_names import IMPORTS, PythonNames
from passlens.passes.protocol.table_edits import BINDING, EditedEntry, OriginalTable, Vocabulary, without_imports
from passlens.passes.trace import DialectName

UNNAMED = "YOUR_FUNCTION"
_IMPORTS = {"importlib": "import importlib", "sys": "import sys", **IMPORTS}


@dataclass
class TableWriter:
    dialect: DialectName
    vocabulary: Vocabulary
    original: OriginalTable

    def table(self, entries: list[EditedEntry], passes_first: list[str], opt_level: int) -> str:
        functions, rows = self._entries([entry for entry in entries if entry.is_in_table])
        left_out = [json.dumps(entry.name) for entry in entries if not entry.is_on]
        listing = [
            f"# For {self.original.use}" + (f". Switched off: {', '.join(left_out)}" if left_out else ""),
            "patterns = [",
            *(f"    {row}," for row in rows),
            "]",
        ]
        preparing = ["\n".join(self._preparing(passes_first, opt_level))] if passes_first else []
        return self._with_imports([*functions, "\n".join(listing), *preparing])

    def entry(self, entry: EditedEntry) -> str:
        functions, [row] = self._entries([entry])
        return self._with_imports([*functions, f"entry = {row}"])

    def unnamed_checks(self, entries: list[EditedEntry]) -> list[str]:
        """The entries that have a function which no Python can refer to."""
        return [entry.name for entry in entries if entry.is_in_table and UNNAMED in self._functions_of(entry)]

    def _functions_of(self, entry: EditedEntry) -> list[str]:
        return [] if entry.origin is None else [own or UNNAMED for own in self.original.entries[entry.origin].functions]

    def _entries(self, entries: list[EditedEntry]) -> tuple[list[str], list[str]]:
        """A function that builds each pattern, which keeps the entries' variables apart, and each row."""
        names = PythonNames(
            [*self.vocabulary.functions, *_IMPORTS, "float", "entry", "patterns", "prepare", "original"]
        )
        functions, rows = [], []
        for entry in entries:
            name, checks = names.fresh(entry.name.rpartition(".")[2] or "pattern"), self._functions_of(entry)
            body, assigned = _assigning_pattern(self.original.text_of(entry))
            has_annotations = self.dialect is DialectName.RELAX and "annotations" in assigned
            returned = "pattern, annotations" if has_annotations else "pattern"
            functions.append(f"def {name}():\n{textwrap.indent(body, '    ')}\n    return {returned}")
            no_annotations = ["{}"] if self.dialect is DialectName.RELAX and checks and not has_annotations else []
            built = f"*{name}()" if has_annotations else f"{name}()"
            rows.append(f"({', '.join([json.dumps(entry.name, ensure_ascii=False), built, *no_annotations, *checks])})")
        return functions, rows

    def _preparing(self, passes: list[str], opt_level: int) -> Iterator[str]:
        binds = any(text.startswith(BINDING) for text in passes)
        yield f"def prepare(mod{', params' if binds else ''}):"
        yield '    """The fixes that were applied to the pipeline. Run this before the table\'s pass."""'
        yield f"    with tvm.transform.PassContext(opt_level={opt_level}):"
        for text in passes:
            name, _, arguments = text.partition("(")
            if name != BINDING:
                built = f"{self.dialect}.transform.{name}({arguments or ')'}"
                yield f"        mod = tvm.transform.Sequential([{built}])(mod)"
                continue
            function, parameters = ast.literal_eval(f"({arguments}")
            yield f"        values = {{name: params[name] for name in {parameters!r}}}"
            if self.dialect is DialectName.RELAY:
                yield f"        mod[{function!r}] = relay.build_module.bind_params_by_name(mod[{function!r}], values)"
            else:
                yield f"        mod = relax.transform.BindParams({function!r}, values)(mod)"
        yield "    return mod"

    def _with_imports(self, blocks: list[str]) -> str:
        body = "\n\n\n".join(blocks)
        refers = any(word.startswith("original") for word in _names_in(body)) or "get_pattern_table" in body
        references = ["# The check functions stay where they are defined.", *self.original.imports] if refers else []
        used = _names_in("\n".join([*references, body]))
        functions = sorted(used.intersection(self.vocabulary.functions))
        imports = [line for name, line in _IMPORTS.items() if name in used]
        imports += [f"from {self.vocabulary.module} import {', '.join(functions)}"] if functions else []
        head = "\n\n".join("\n".join(lines) for lines in (imports, references) if lines)
        return f"{head}\n\n\n{body}\n".lstrip()


def _names_in(python: str) -> set[str]:
    return {node.id for node in ast.walk(ast.parse(python)) if isinstance(node, ast.Name)}


def _assigning_pattern(text: str) -> tuple[str, set[str]]:
    """The text with its result in `pattern`, and the variables that it assigns."""
    text = without_imports(text)
    tree, lines = ast.parse(text), text.split("\n")
    assigned = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    if "pattern" not in assigned:
        last = tree.body[-1]
        line = lines[last.lineno - 1].encode()
        lines[last.lineno - 1] = (line[: last.col_offset] + b"pattern = " + line[last.col_offset :]).decode()
    return "\n".join(lines), assigned
