"""Writes a pass or a build as the Python that makes it, for a script that shows its failure."""

from __future__ import annotations

import inspect
import json
import os
import textwrap
import zlib
from contextlib import suppress
from typing import Any, Callable, Iterator

import tvm

from .. import compat
from ..dialect import Dialect
from ..patterns.pattern import Pattern
from ..patterns.pattern_source import annotated_parts, borrowed_by, source_of, with_import
from ..shrinking.stages import Code, Made
from ..table import Entry
from ..values import Values, plain_value

_LISTS = ("list", "tuple", "Array")
MAX_DEPTH = 3  # of lists and Sequentials, in which a pass is looked for


def literal(value: Any) -> str | None:
    if isinstance(value, tvm.target.Target):
        return repr(json.loads(text)) if (text := str(value).strip()).startswith("{") else json.dumps(text)
    kind = compat.class_name(value)
    if kind in _LISTS:
        items = [*map(literal, value)]
        return None if None in items else f"[{', '.join(map(str, items))}]"
    if kind in ("dict", "Map"):
        pairs = [(literal(key), literal(item)) for key, item in value.items()]
        return None if any(None in pair for pair in pairs) else f"{{{', '.join(f'{a}: {b}' for a, b in pairs)}}}"
    if kind == "IntImm" and str(getattr(value, "dtype", "")) == "bool":
        return repr(bool(value))
    value = plain_value(value)
    if isinstance(value, str):
        return json.dumps(value)
    return repr(value) if value is None or isinstance(value, (bool, int, float)) else None


class PythonText:
    def __init__(
        self, namespaces: list[dict[str, Any]], made: Callable[[Any], Made | None], dialect: Dialect, values: Values
    ) -> None:
        """`namespaces` are the globals of the user's files. `made` tells how one of TVM's passes was built."""
        self.namespaces, self.made, self.dialect, self.values = namespaces, made, dialect, values

    def of_pass(self, the_pass: Any) -> Code | None:
        made, name = self.made(the_pass), str(compat.info_of(the_pass).name)
        written = made and self.of_call(made)
        if written and written.is_complete:
            return written
        if code := self._own_name(lambda value: isinstance(value, compat.Object) and value.same_as(the_pass)):
            return code
        if isinstance(the_pass, tvm.transform.Sequential):
            return _joined("tvm.transform.Sequential([{}])", [*map(self.of_pass, the_pass.passes)])
        if _takes_nothing(kind := type(the_pass)) and (code := self._own_name(lambda value: value is kind)):
            return code._replace(text=f"{code.text}()")
        if written:
            return written
        if not callable(maker := getattr(self.dialect.transform, name, None)):
            return None
        # It was made before passlens could see its arguments.
        arguments = "" if _takes_nothing(maker) else "..."
        return Code(f"{self.dialect.name}.transform.{name}({arguments})", is_complete=not arguments)

    def of_call(self, made: Made, first: str = "") -> Code | None:
        """Arguments that have their default values are left out. `first` comes before the others."""
        parts: list[Code | None] = [Code(first)] if first else []
        for name, parameter in inspect.signature(made.function).parameters.items():
            value = made.arguments.get(name, parameter.default)
            is_default = value is parameter.default or (literal(value) or "") == literal(parameter.default)
            if name in made.arguments and not is_default:
                code = self._of_value(value) or Code("...", is_complete=False)
                prefix = "**" if parameter.kind is parameter.VAR_KEYWORD else f"{name}="
                parts += [code._replace(text=prefix + code.text)] * (prefix != "**" or bool(value))
        return _joined(made.name + "({})", parts)

    def _of_value(self, value: Any) -> Code | None:
        if text := literal(value):
            return Code(text)
        if isinstance(value, tvm.transform.Pass):
            return self.of_pass(value)
        if (kind := compat.class_name(value)) in ("Executor", "Runtime"):
            options = literal(dict(compat.attr_items(value._attrs)))
            return Code(f"relay.backend.{kind}({literal(value.name)}, {options})") if options else None
        written = self._written_out(value)
        return written if written and not written.own_names else self._own_name(lambda other: other is value) or written

    def _written_out(self, value: Any) -> Code | None:
        """A pattern, or a table of them."""
        if isinstance(value, self.dialect.dpl.DFPattern):
            return self._of_pattern(value, None)
        if type(value) not in (list, tuple):
            return None
        parts = [*map(self._of_value, value)]
        if value[2:] and isinstance(value[1], self.dialect.dpl.DFPattern) and isinstance(value[2], dict):
            parts[1:3] = [self._of_pattern(value[1], value[2])]
        return _joined("[{}]" if isinstance(value, list) else "({})" if value[1:] else "({},)", parts)

    def _of_pattern(self, value: Any, annotations: dict[str, Any] | None) -> Code | None:
        """Annotations are parts of the pattern, so one function builds both."""
        pattern = Pattern(value, self.dialect, self.values)
        parts = annotated_parts(Entry("", value, annotations=annotations or {}), pattern)
        source = with_import(pattern, source_of(pattern, annotations=parts))
        name = f"pattern_{zlib.crc32(source.encode()) % 100_000}"  # a script may have several tables
        result = "pattern" if annotations is None else f"pattern, {'annotations' if parts else '{}'}"
        definition = f"\ndef {name}():\n{textwrap.indent(source, '    ')}\n    return {result}\n"
        return None if borrowed_by(pattern) else Code(f"{'' if annotations is None else '*'}{name}()", (definition,))

    def _own_name(self, is_wanted: Callable[[Any], bool]) -> Code | None:
        """The shortest expression that leads from one of the user's globals to the value."""
        for depth in range(MAX_DEPTH + 1):
            for namespace in self.namespaces:
                for name, value in [*namespace.items()]:
                    for path in (path for path, inner in _inside(value, depth) if is_wanted(inner)):
                        return Code(name + path, own_names=((name, os.path.basename(namespace["__file__"])),))
        return None


def _inside(value: Any, depth: int) -> Iterator[tuple[str, Any]]:
    if not depth:
        yield "", value
        return
    is_sequential = isinstance(value, tvm.transform.Sequential)
    for at, item in enumerate(value.passes if is_sequential else value[:200] if type(value) in (list, tuple) else ()):
        for path, inner in _inside(item, depth - 1):
            yield f"{'.passes' * is_sequential}[{at}]{path}", inner


def _takes_nothing(kind: Any) -> bool:
    with suppress(TypeError, ValueError):
        parameters = inspect.signature(kind).parameters.values()
        return all(parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD) for parameter in parameters)
    return False


def _joined(frame: str, parts: list[Code | None]) -> Code | None:
    known = [part for part in parts if part]
    if len(known) < len(parts):
        return None
    imports, names = (
        (line for part in known for line in part.imports),
        (own for part in known for own in part.own_names),
    )
    return Code(
        frame.format(", ".join(part.text for part in known)),
        (*imports,),
        (*names,),
        all(part.is_complete for part in known),
    )
