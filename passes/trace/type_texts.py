"""For the migration to version 3: recovers a type's structure from the two texts that versions 1 and 2 stored.

In ["max_lenxn*T.int64(2) float32", "symbol0xMul(symbol1, int64(2)) float32"], the second text has the structure and
the first has the names of the symbols. No other code parses a type's text.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Set

from passlens.passes.protocol.ir import FURTHER
from passlens.passes.protocol.ir_types import (
    ANY_SIZE,
    MAX_DEPTH,
    OPERATIONS,
    OTHER_SIZE,
    Dim,
    DimKind,
    Size,
    Type,
    TypeKind,
)

MAX_PIECES = 64  # the search for names is cubic in the number of times that `x` occurs in a shape
_NUMBER = re.compile(r"(?:u?int\d+\()?(-?\d{1,19})\)?")
_SYMBOL = re.compile(r"symbol\d+")
_CALL = re.compile(r"(\w+)(?: #[0-9a-f]+)?\((.*)\)")
_NAME = re.compile(r'(?<![\w."])(?!u?int\d+\b)[^\W\d]\w*(?![\w.("])')  # in an expression as TVM prints it
_DTYPE = re.compile(r"(?:^| )((?:bool|handle|void|e\dm\d_float|u?int|b?float|custom\[\w+\])\w*)$")
_DIM_START = re.compile(r"-?\d|\?|\.\.\.$|symbol\d|u?int\d+\(|[A-Z]\w*(?: #[0-9a-f]+)?\(|Cast #")
_HASHED = re.compile(r"(\w+) #[0-9a-f]+")
_UNKNOWN_CLASSES = ("AnyType", "ObjectType", "ObjectStructInfo")
_CONTAINERS = {
    TypeKind.TUPLE: re.compile(r"\((.*)\)"),
    TypeKind.FUNCTION: re.compile(r"fn -> (.*)"),
    TypeKind.REFERENCE: re.compile(r"Ref\[(.*)\]"),
    TypeKind.DATA: re.compile(r"[\w.]+\[(.*)\]"),
}


def parse_type(text: str, exact: str, is_relay: bool, words: Set[str], depth: int = 0) -> Type:
    """`words` occur in the printed functions. They decide where one symbol's name ends and the next begins."""
    outline = exact.partition(FURTHER)[0]
    if depth >= MAX_DEPTH or outline == "type variable":
        return Type(TypeKind.OTHER, text, exact)
    for kind, form in _CONTAINERS.items():
        if inner := form.fullmatch(outline):
            exacts, shown = _split(inner[1], ", "), form.fullmatch(text)
            texts = _split(shown[1], ", ") if shown else []
            pairs = zip(texts if len(texts) == len(exacts) else [""] * len(exacts), exacts)
            fields = (parse_type(*pair, is_relay, words, depth + 1) for pair in pairs)
            return Type(kind, text, exact, fields=tuple(fields))
    if is_relay and outline == "?":
        return Type(TypeKind.UNKNOWN, text, exact)
    if hashed := _HASHED.fullmatch(outline):
        if hashed[1] in ("PrimType", "PrimStructInfo"):
            named = re.fullmatch(r'(?:R\.Prim\("|T\.)?(\w+)(?:"\))?', text)
            dtype = named[1] if named else "int64"  # R.Prim(value=n) names none
            return Type(TypeKind.PRIM, text, exact, (), dtype=dtype, bits=_bits(dtype))
        return Type(TypeKind.UNKNOWN if hashed[1] in _UNKNOWN_CLASSES else TypeKind.OTHER, text, exact)
    return _tensor(text, exact, outline.partition(" on ")[0], words)


def _tensor(text: str, exact: str, outline: str, words: Set[str]) -> Type:
    dtype = found[1] if (found := _DTYPE.search(outline)) else ""
    shape_text, exact_shape = (whole.removesuffix(dtype).strip() for whole in (text, outline))
    if exact_shape and not _DIM_START.match(exact_shape):
        return Type(TypeKind.OTHER, text, exact)
    dims = _split(exact_shape, r"x(?!\()")  # not the x of `Max(`
    shape = None if dims == ["..."] else tuple(map(_size, dims, _symbol_names(shape_text, dims, words)))
    exact_shape = "x".join(re.sub(r"^int32\((-?\d+)\)$", r"\1", dim) for dim in dims)
    return Type(TypeKind.TENSOR, text, exact, shape, shape_text, exact_shape, dtype, _bits(dtype))


def _split(text: str, separator: str) -> list[str]:
    """At each separator that is outside all brackets."""
    parts, start, depth = [], 0, 0
    for found in re.finditer(rf"([(\[])|([)\]])|{separator}", text):
        depth += bool(found[1]) - bool(found[2])
        if not depth and not found[2]:
            parts.append(text[start : found.start()])
            start = found.end()
    return [*parts, text[start:]] if text else []


def _bits(dtype: str) -> int:
    found = re.fullmatch(r"(?:e\dm\d_|custom\[\w+\])?([a-z]*?)(\d{0,4})(?:_\w+?)?(?:x(?:vscalex)?(\d{1,5}))?", dtype)
    return int(found[2] or {"bool": 8, "handle": 64}.get(found[1], 0)) * int(found[3] or 1) if found else 0


def _size(exact: str, names: dict[str, str], depth: int = 0) -> Size:
    if number := _NUMBER.fullmatch(exact):
        return int(number[1])
    if exact in names:
        return Dim(DimKind.SYMBOL, names[exact])
    if depth < MAX_DEPTH and (call := _CALL.fullmatch(exact)):
        operands = tuple(_size(operand, names, depth + 1) for operand in _split(call[2], ", "))
        if call[1] == "Cast" and operands:
            return operands[0]
        if call[1] in OPERATIONS and len(operands) == 2:
            return Dim(DimKind(call[1]), operands=operands)
    return ANY_SIZE if exact == "?" else OTHER_SIZE


def _symbol_names(shape_text: str, dims: list[str], words: Set[str]) -> list[dict[str, str]]:
    """For each dimension, the name of each `symbolN` in it.

    An `x` separates dimensions, but may also be in a name: "max_lenxn" is `max_len` by `n`, or `ma` by `_lenxn`.
    The reading with the fewest unlikely names wins.
    """
    pieces = shape_text.split("x")
    if not len(dims) <= len(pieces) <= MAX_PIECES or not any(map(_SYMBOL.search, dims)):
        return [{}] * len(dims)

    @functools.cache
    def best(dim: int, start: int) -> tuple[int, list[dict[str, str]]]:
        if dim == len(dims):
            return 0, []
        last_end = len(pieces) - (len(dims) - dim - 1)
        readings = []
        for end in range(last_end if dim == len(dims) - 1 else start + 1, last_end + 1):
            cost, names = _reading("x".join(pieces[start:end]), dims[dim], words)
            later_cost, later_names = best(dim + 1, end)
            readings.append((cost + later_cost, [names, *later_names]))
        return min(readings, key=lambda reading: reading[0])

    return best(0, 0)[1]


def _reading(text: str, exact: str, words: Set[str]) -> tuple[int, dict[str, str]]:
    """How unlikely it is that `text` is the dimension `exact`, and the names that its symbols then have."""
    symbols, number = _SYMBOL.findall(exact), _NUMBER.fullmatch(exact)
    names = [text] if symbols == [exact] else _NAME.findall(text)
    is_whole = text.count("(") == text.count(")") and len(names) == len(symbols)
    if not is_whole or (number and text != number[1]) or (exact == "?" and text != "?"):
        return 1000, {}
    cost = sum(0 if name in words else 1 if name[:1].isalpha() else 2 for name in names)
    return cost, dict(zip(symbols, names))
