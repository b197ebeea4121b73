"""Relay text that TVM's parser takes as it stands."""

from __future__ import annotations

import re
import textwrap
from typing import Any

import tvm
from tvm import relay

from ... import compat
from ...names import original_name
from .repair import repair

# A global function other than main keeps its result type, which TVM needs to type a call to it.
_RESULT_TYPE = re.compile(r"^(?!def @(?!main\())(.*\)) -> [^\n{]* \{$", re.M)


def written_out(mod: Any) -> tuple[str, list[Any]]:
    """The text has no comments, which would name the model's layers, and no types that TVM infers."""
    printed, _, metadata = mod.astext(show_meta_data=True).partition("#[metadata]")
    tables = tvm.ir.load_json(metadata) if metadata.strip() else {}
    text = _RESULT_TYPE.sub(r"\1 {", repair(printed).text)
    text = re.sub(
        r"passlens_[0-9a-f]+_", lambda name: re.sub(r"\W", "_", "_" + original_name(name[0]), flags=re.ASCII), text
    )
    text = re.sub(r" +([,;)]|$)", r"\1", text, flags=re.M).replace("] \n", "]\n")
    constants = tables["relay.Constant"] if "relay.Constant" in tables else ()  # noqa: SIM401 - an older Map has no get
    return textwrap.dedent(text).strip(), [constant.data for constant in constants]


def read_back(text: str, arrays: list[Any]) -> Any:
    return compat.parse_relay(text, "case", [relay.Constant(array) for array in arrays])
