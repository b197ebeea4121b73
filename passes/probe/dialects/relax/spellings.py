"""Brings TVMScript that an earlier release printed to this engine's spelling. Every line keeps its number."""

from __future__ import annotations

import importlib
import inspect
import math
import re

from tvm import relax

from ... import compat

_OLDER = re.compile(
    r"\btir as T\b|\bT\.block\(|\b(out_sinfo|sinfo_args)=|\"relax\.expr\.Constant\"|\"b64ndarrays\"|StructInfo\b"
)
# Python has no literal for NaN, and the sign that this difference gets depends on the processor.
_NAN = "(1e999 - 1e999)" if math.copysign(1, 1e999 - 1e999) > 0 else "-(1e999 - 1e999)"
TYPED_ALLOCATION = r"(R\.(?:builtin|memory|vm)\.alloc_\w+\(.*), ty_args=\(.*\)\)$"
_UNPARSEABLE = {
    r'(R\.const\(|_value=)"(-?)inf"': r"\1\g<2>1e999",
    r'(R\.const\(|_value=)"-?nan"': rf"\1{_NAN}",
    TYPED_ALLOCATION: r"\1)",
    r"((?:ty|sinfo)_args=\(R\.(?:Any|Object|Tuple|Tensor|Shape)),": r"\1(),",
}
_ADVICE = "This TVMScript looks older than this engine. Give --python an interpreter with the TVM that printed it."


def respelled(text: str) -> str:
    """Changes only the spellings that this engine does not know."""
    tir = getattr(importlib.import_module("tvm.script"), compat.TIR)
    changes = {}
    if compat.TIR != "tir":
        changes[r"(from tvm\.script import (?:[^\n#]*, )?)tir( as \w+)"] = rf"\1{compat.TIR}\2"
        changes[r'"tir\.(noalias|is_scheduled|is_entry_func)"'] = rf'"{compat.TIR}.\1"'
    if re.search(r"^\s*with T\.block\(", text, re.M) and not hasattr(tir, "block"):
        changes[r"\bT\.block(_attr)?\("] = r"T.sblock\1("
        changes[r"\bT\.alloc_buffer\("] = "T.sblock_alloc_buffer(" if hasattr(tir, "sblock_alloc_buffer") else r"\g<0>"
    has_blocks = re.search(r"^\s*with T\.s?block\(", text, re.M) and "s_tir=" not in text
    if has_blocks and "s_tir" in inspect.signature(tir.prim_func).parameters:
        changes[r"@T\.prim_func\("] = "@T.prim_func(s_tir=True, "
        changes[r"@T\.prim_func$"] = "@T.prim_func(s_tir=True)"
    if "out_sinfo" not in inspect.signature(relax.call_tir).parameters:
        changes[r"\bout_sinfo="], changes[r"\bsinfo_args="] = "out_ty=", "ty_args="
    for old, new in changes.items():
        text = re.sub(old, new, text, flags=re.M)
    return text


def advice_for(text: str) -> str:
    """Advice for a script that did not load; empty unless the script uses an earlier release's spellings."""
    is_newer = "out_sinfo" not in inspect.signature(relax.call_tir).parameters or respelled(text) != text
    return f"\n{_ADVICE}" if is_newer and _OLDER.search(text) else ""


def parseable(text: str) -> str:
    """Repairs what TVM's printer writes and its own parser does not take."""
    for old, new in _UNPARSEABLE.items():
        text = re.sub(old, new, text, flags=re.M)
    return text
