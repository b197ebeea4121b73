"""TVMScript that runs as it stands, once `metadata` is defined."""

from __future__ import annotations

import ast
import inspect
import re
import runpy
from typing import Any

import tvm
from tvm import relax

from ....protocol.job import SourceFile
from ....protocol.kinds import SourceFormat
from ... import compat
from ...values import data_of
from .script import definitions_in

_CONSTANT = re.compile(r'metadata\["(ir\.GenericConst|relax\.expr\.Constant)"\]')
_METADATA = re.compile(r'\Ametadata = tvm\.ir\.load_json\((""".*?""")\)\n', re.S)


def written_out(mod: Any) -> tuple[str, list[Any]]:
    """The text leaves out the types that TVM infers, so that each size is written once."""
    options = inspect.signature(mod.script).parameters
    brief_options = {name: False for name in ("show_all_ty", "show_all_struct_info") if name in options}
    text = str(mod.script(show_meta=True, **brief_options))
    header, used = _METADATA.match(text), _CONSTANT.search(text)
    constants = tvm.ir.load_json(ast.literal_eval(header[1]))[used[1]] if header and used else ()
    text = _CONSTANT.sub("case_constants", _METADATA.sub("", text))
    text = re.sub(r"^# (from (?:tvm|typing).*)$", r"\1", text, flags=re.M)
    text = re.sub(r"^(\s*def .*\)) -> R\..*:$", r"\1:", text, flags=re.M)
    if not re.search(r"\bAxis\b.*\bAxis\b", text, re.S):
        text = re.sub(r"^from .* import Axis\n", "", text, flags=re.M)
    return compat.without_preamble(text), [data_of(constant) for constant in constants]


def prints_safely(mod: Any) -> bool:
    """The printer writes some names unescaped. So the text must load as data, and print the same again."""
    text = str(mod.script(show_meta=True))
    try:
        [again] = definitions_in(text, SourceFile("", "", "", SourceFormat.DUMPS), {}).values()
    except Exception:  # noqa: BLE001 - TVMScript raises anything
        return False
    return _METADATA.sub("", text) == _METADATA.sub("", str(again.script(show_meta=True)))


def read_back(text: str, arrays: list[Any], path: str) -> Any:
    with open(path, "w", encoding="utf-8") as file:
        file.write(text)
    # TVMScript reads its own source, so it must be run as a file.
    return runpy.run_path(path, {"tvm": tvm, "case_constants": [relax.const(array) for array in arrays]})["Module"]
