"""Repairs printed Relay so that TVM's parser takes it. Pure text, and every line keeps its number."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from typing import Callable

from ...names import parseable_name
from .excerpts import commented_results, completed, has_heading

_STRING = r'"(?:[^"\\\n]|\\.)*"'
# A span may hold `*/`, but the printer puts a space before the real end.
_COMMENT = r"/\* (?:ty|span)=.*? \*/|/\*[\s\S]*?\*/|//[^\n]*"
_CONSTANT = re.compile(r"meta\[relay\.Constant\]\[(\d{1,9})\](?: /\* ty=(?:Tensor\[\(([\d, i]*)\), (\w+)\]|(\w+)))?")
# The parser has no spelling for NaN. The loader swaps this value back.
NAN_STAND_IN = "-31337.25"
# Operators that have attributes and do not tell the parser their class.
_ATTRS_CLASSES = {
    "annotation.compiler_begin": "Compiler",
    "annotation.compiler_end": "Compiler",
    "annotation.cast_hint": "CastHint",
    "cumsum": "Scanop",
    "cumprod": "Scanop",
    "dft": "DFT",
    "dyn.expand_dims": "DynExpandDims",
    "nn.dilate": "Dilate",
    "scatter_elements": "ScatterElements",
    "scatter_nd": "ScatterND",
    "stft": "Stft",
    "trilu": "Trilu",
    "unique": "Unique",
    "vision.all_class_non_max_suppression": "AllClassNonMaximumSuppression",
    "vision.get_valid_counts": "GetValidCounts",
    "vision.non_max_suppression": "NonMaximumSuppression",
    "vision.proposal": "Proposal",
    "vision.roi_align": "ROIAlign",
    "vision.roi_pool": "ROIPool",
}


@dataclass
class Repaired:
    text: str
    has_stand_ins: bool  # for NaN, or for arange's attributes
    # The constants that the text refers to and does not hold: shape and dtype, where a comment gave them.
    omitted: dict[int, tuple[list[int], str] | None] = field(default_factory=dict)
    parameters: list[str] = field(default_factory=list)  # the parameters that were added to an excerpt
    results: dict[int, tuple[list[int], str]] = field(default_factory=dict)  # the commented types, by line
    is_abridged: bool = False  # an excerpt that has its function's first line


def repair(printed: str, is_excerpt: bool = False) -> Repaired:
    text, marker, metadata = printed.partition("#[metadata]")
    if is_excerpt:
        whole, parameters = completed(text)
        repaired = replace(repair(whole + marker + metadata), parameters=parameters, results=commented_results(whole))
        return replace(repaired, is_abridged=has_heading(text))
    omitted = {} if marker else _omitted_constants(text)
    results = commented_results(text) if None in omitted.values() else {}
    text = re.sub(r"#\[version[^\]\n]*\]", "", text)
    text = _without_virtual_devices(text)
    text = _with_parseable_names(text)
    text = _outside_strings(text, _COMMENT, lambda match: "\n" * match[0].count("\n"))
    text = _outside_strings(text, r"meta\[tir\.(?:Size)?Var\]\[\d+\]", lambda match: "?")
    if not marker and "arange(" in text:
        # arange repeats its operands as attributes, which live in the metadata. The loader rebuilds the call.
        text = re.sub(r"\b(start|stop|step)=meta\[[\w.]+\]\[\d+\]", r"\1=meta[relay.Constant][0]", text)
        omitted.setdefault(0, None)
    text = _outside_strings(text, r"(?<![\w%@.])-?nanf(\d*)\b", lambda match: f"{NAN_STAND_IN}f{match[1]}")
    text = _with_attrs_classes(text)
    has_stand_ins = NAN_STAND_IN in text or "arange(" in text
    return Repaired('#[version = "0.0.5"] ' + _as_module(text) + marker + metadata, has_stand_ins, omitted, [], results)


def _outside_strings(text: str, pattern: str, change: Callable[[re.Match[str]], str]) -> str:
    inner = re.compile(pattern)

    def either(match: re.Match[str]) -> str:
        found = None if match[0].startswith('"') else inner.match(text, match.start())
        return change(found) if found else match[0]

    return re.sub(f"{_STRING}|{pattern}", either, text)


def _omitted_constants(text: str) -> dict[int, tuple[list[int], str] | None]:
    omitted: dict[int, tuple[list[int], str] | None] = {}
    for number, dims, dtype, scalar in _CONSTANT.findall(text):
        shape = [int(dim) for dim in re.findall(r"(?<![i\d])\d+", dims)]
        omitted[int(number)] = (shape, dtype or scalar) if dtype or scalar else omitted.get(int(number))
    return omitted


def _closing(text: str, opening: int) -> int:
    """The position just past the bracket that closes the one at `opening`."""
    depth = 0
    for match in re.compile(rf"{_STRING}|[()\[\]{{}}]").finditer(text, opening):
        depth += (match[0] in "([{") - (match[0] in ")]}")
        if depth == 0:
            return match.end()
    return len(text)


def _without_virtual_devices(text: str) -> str:
    parts, position = [], 0
    for match in re.finditer(r"( ?\{|, |(?<=\())virtual_device=VirtualDevice\(", text):
        if match.start() >= position:
            parts.append(text[position : match.start()])
            position = _closing(text, match.end() - 1) + match[1].endswith("{")
            parts.append("\n" * text.count("\n", match.start(), position))
    return "".join(parts) + text[position:]


def _with_parseable_names(text: str) -> str:
    """Only a declaration tells `%input.1`, the name, from field 1 of `%input`."""
    declared = r"(?:free_var |let |\(|, )%([^\n%]+?)(?=: [A-Za-z(?]| /\* |;| = )"
    untyped = [
        name for header in re.findall(r"^(?:def @\S+|fn )\((.*)\) \{$", text, re.M) for name in header.split(", ")
    ]
    names = {"%" + name for name in re.findall(declared, text) if not re.search(r"[,)] |\)$|^\d+\.\d+$", name)}
    # In a call, `, %t.0 /* ty` looks like a declaration; there the tuple itself is declared too.
    typed = set(re.findall(r"%([^\n%]+?): [A-Za-z(?]", text))
    names = {name for name in names if name[1:] in typed or "%" + name[1:].rpartition(".")[0] not in names}
    names |= {name for name in untyped if re.fullmatch(r"%\S+", name) and not name.endswith(":")}
    names |= {"@" + name for name in re.findall(r"^\s*def @([^\n(\[]+)", text, re.M)}
    odd = sorted((name for name in names if parseable_name(name[1:]) != name[1:]), key=len, reverse=True)
    if not odd:
        return text
    pattern = f"(?:{'|'.join(map(re.escape, odd))})(?!\\w)"
    return re.sub(pattern, lambda match: match[0][0] + parseable_name(match[0][1:]), text)


def _with_attrs_classes(text: str) -> str:
    def add_class(match: re.Match[str]) -> str:
        op, arguments = match.groups()
        # The printer always gives a scan its attributes, so a scan without them is left as it is.
        if (
            "attrs_type_key" in arguments
            or "meta[relay.attrs." in arguments
            or (op.startswith("cum") and "=" not in arguments)
        ):
            return match[0]
        return f'{op}({arguments}, attrs_type_key="relay.attrs.{_ATTRS_CLASSES[op]}Attrs")'

    operators = "|".join(map(re.escape, _ATTRS_CLASSES))
    return re.sub(rf"(?<![\w%@.])({operators})\(((?:{_STRING}|[^()\"\n])*)\)", add_class, text)


def _as_module(text: str) -> str:
    if re.search(r"^\s*(def @|type \w)", text, re.M):
        return text
    free = r"free_var (%\w+(?:: [^;\n]+?)?) *(?:;|$)"
    params = re.findall(free, text, re.M)
    if not params and re.match(r"\s*fn *[(\[]", text):
        return re.sub(r"fn *", "def @main", text, count=1)
    return f"def @main({', '.join(params)}) {{ {re.sub(free, '', text, flags=re.M).rstrip()} }}\n"
