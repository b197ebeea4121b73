"""Takes out of a trace how its release of TVM spells things, so that traces of two releases can be compared.

The exact texts of types and attributes hold TVM's class names and hashes, which no two releases share.
"""

from __future__ import annotations

import re
from dataclasses import replace

from passlens.passes.protocol.ir import WHOLE, WITHOUT_ATTRS, Attrs, AttrsKey, Counted, Function, Node, Pair
from passlens.passes.protocol.ir_types import Type, TypeKind
from passlens.passes.protocol.kinds import NodeKind
from passlens.passes.trace.kernel_text import read_kernel
from passlens.passes.trace.trace import Trace

_TEXTS = {
    r"\bR\.Object\b": "R.Any",
    r'^"(void)?"$': "None",  # a dtype that is not set
    r'^("ErrorContext\(.*?), annotation=.*"$': r'\1)"',  # a message that quotes TVMScript
}
_EXACT_TEXTS = {
    r"\b(Object|Any)(StructInfo|Type) #\w+": "Any",
    r"\b([A-Z]\w*?)(StructInfo|Type)? #[0-9a-f]{12}\b": r"\1",
    r"\bu?int\d+\((-?\d+)\)": r"\1",
    r"\bvoid\b": "",
}
_HOLDS_MORE = re.compile(r"\b(symbol|shape)\d|\d #\w|\] #\w")  # than the readable text: a symbol or a tensor's digest
_NUMBERS = {"True": "1", "False": "0"}


def _respelled(text: str, spellings: dict[str, str]) -> str:
    for old, new in spellings.items():
        text = re.sub(old, new, text)
    return text


def _type(ty: Type) -> Type:
    """A number's dtype and a shape's rank were known to the exact text only through their hashes."""
    hashed = [part.dtype for part in ty.walk() if part.kind is TypeKind.PRIM] + re.findall(r"ndim=\d+", ty.text)
    exact = " ".join([*_respelled(ty.exact, _EXACT_TEXTS).split(), *hashed])
    return replace(ty, text=_respelled(ty.text, _TEXTS), exact=exact)


def _pair(name: str, pair: Pair) -> Pair:
    text = _respelled(pair[0], _TEXTS)
    if name in set(Counted) or _HOLDS_MORE.search(pair[1]):
        return text, _respelled(pair[1], _EXACT_TEXTS)
    return text, _NUMBERS.get(text, text)


def _attrs(attrs: Attrs) -> Attrs:
    return dict(sorted((re.sub(r"^tir\.", "tirx.", name), _pair(name, pair)) for name, pair in attrs.items()))


def _attribute_names(trace: Trace) -> dict[str, set[str]]:
    """Of each operator. Every call holds all of its operator's attributes."""
    nodes = (node for function in trace.functions.values() for node in function.nodes if node.kind is NodeKind.CALL)
    return {op: set(trace.attrs_of(key)) - set(Counted) for op, key in {(node.op, node.attrs) for node in nodes}}


def in_one_spelling(first: Trace, second: Trace) -> tuple[Trace, list[str]]:
    """The second trace with the tables of both, and the operators' attributes that only one release has."""
    names = _attribute_names(first), _attribute_names(second)
    one_sided = {op: names[0][op] ^ names[1][op] for op in names[0].keys() & names[1].keys()}
    trace = second.with_tables_of(first)
    trace.types = {key: _type(ty) for key, ty in trace.types.items()}
    trace.attrs = {key: _attrs(attrs) for key, attrs in trace.attrs.items()}

    def with_attrs(node: Node, attrs: Attrs) -> Node:
        key = AttrsKey(f"{node.attrs} of {node.op}")
        trace.attrs[key] = attrs
        return replace(node, attrs=key)

    def respelled_call(node: Node) -> Node:
        left_out = one_sided.get(node.op) if node.kind is NodeKind.CALL else None
        if not left_out:
            return node
        kept = {name: pair for name, pair in trace.attrs_of(node.attrs).items() if name not in left_out}
        return with_attrs(node, kept)

    def respelled(function: Function) -> Function:
        root = function.nodes[-1]
        if root.kind is not NodeKind.OPAQUE:
            return replace(function, nodes=[*map(respelled_call, function.nodes)])
        text, digest = read_kernel(function.text)
        hashes = dict.fromkeys((WHOLE, WITHOUT_ATTRS), (digest, digest))
        return replace(function, nodes=[with_attrs(root, {**trace.attrs_of(root.attrs), **hashes})], text=text)

    trace.functions = {key: respelled(function) for key, function in trace.functions.items()}
    return trace, sorted(f"{name} of {op}" for op, left_out in one_sided.items() for name in left_out)
