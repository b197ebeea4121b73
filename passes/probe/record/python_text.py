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
from ..patterns.pattern_source import borrowed_by, source_of, with_import
from ..shrinking.stages import Code, Made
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
        if made and (code := self.of_call(made)):
            return code
        if code := self._own_name(lambda value: isinstance(value, compat.Object) and value.same_as(the_pass)):
            return code
        if isinstance(the_pass, tvm.transform.Sequential):
            return _joined("tvm.transform.Sequential([{}])", [*map(self.of_pass, the_pass.passes)])
        if _takes_nothing(kind := type(the_pass)) and (code := self._own_name(lambda value: value is kind)):
            return code._replace(text=f"{code.text}()")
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
                code = self._of_value(value)
                prefix = "**" if parameter.kind is parameter.VAR_KEYWORD else f"{name}="
                parts += [code and code._replace(text=prefix + code.text)] * (prefix != "**" or bool(value))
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
        if type(value) in (list, tuple):  # not a dict: a copy of an annotation's pattern would match nothing
            frame = "[{}]" if isinstance(value, list) else "({})" if value[1:] else "({},)"
            return _joined(frame, [*map(self._of_value, value)])
        if not isinstance(value, self.dialect.dpl.DFPattern):
            return None
        pattern = Pattern(value, self.dialect, self.values)
        source = with_import(pattern, source_of(pattern))
        name = f"pattern_{zlib.crc32(source.encode()) % 100_000}"  # a script may have several tables
        definition = f"\ndef {name}():\n{textwrap.indent(source, '    ')}\n    return pattern\n"
        return None if borrowed_by(pattern) else Code(f"{name}()", (definition,))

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
