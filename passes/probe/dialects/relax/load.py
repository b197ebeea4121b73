"""Relax modules from printed TVMScript."""

from __future__ import annotations

import re
import sys
from dataclasses import replace
from typing import Any, cast

import tvm
from tvm import relax

from ....protocol.errors import BadInput, near_name
from ....protocol.job import SourceFile
from ....protocol.records import Note
from ... import compat
from ...arrays import made_up_array
from ...error_text import error_text
from ...models import excerpt_note
from ...values import Values
from ..placeholders import first_few, require_room_for
from .excerpts import completed
from .omitted_constants import omitted_constants
from .script import definitions_in
from .script_check import Refused
from .spellings import TYPED_ALLOCATION, advice_for, parseable, respelled

_OMITTED = re.compile(r'metadata\["(?:ir\.GenericConst|relax\.expr\.Constant)"\]\[(\d+)\]')
_AS_CODE = (
    "\nOnly what TVM prints is read as data. If you trust this script, save it as a .py file, which runs as code."
)


def _placeholders(text: str, source: SourceFile, values: Values) -> dict[int, Any]:
    constants, omitted = {}, omitted_constants(text) if _OMITTED.search(text) else {}
    require_room_for([use.tensor.shape for use in omitted.values() if use.tensor], source.shown)
    for line in text.splitlines():
        for number in map(int, _OMITTED.findall(line)):
            dtypes = re.findall(r'dtype="(\w+)"', line.partition(" = ")[0]) or ["float32"]
            shape, dtype = (number in omitted and omitted[number].tensor) or (None, dtypes[0])
            array = made_up_array([16] if shape is None else cast("list[int]", shape), dtype, number)
            values.mark_made_up(array)
            constants[number] = compat.relax_constant(array, compat.relax_tensor_type(shape, dtype))
    left_open = [
        f"constant {number} ({use.user} on line {use.line + source.lines_before} takes several)"
        for number, use in sorted(omitted.items())
        if not use.tensor
    ]
    if left_open:
        unknown = f"The text gives no shape for {first_few(left_open)}, so passes that need one may fail or skip it."
        values.channel.send(Note(f"{unknown} Print the module with script(show_meta=True)."))
    return constants


def parse(source: SourceFile, values: Values) -> Any:
    path, shown = source.path, source.shown
    with open(path, encoding="utf-8") as file:
        printed = file.read()
    text, added_lines, parameters = completed(parseable(respelled(printed)), shown)
    source = replace(source, lines_before=source.lines_before - added_lines)
    if re.search(TYPED_ALLOCATION, printed, re.M):
        note = "TVM's parser takes no ty_args on an allocation, so they were left out. A diff may show that."
        values.channel.send(Note(note))
    if parameters:
        values.channel.send(Note(f"{excerpt_note(parameters)} Their shapes are unknown."))
    try:
        constants = {} if re.search(r"^metadata = ", text, re.M) else _placeholders(text, source, values)
        omitted = dict.fromkeys(("ir.GenericConst", "relax.expr.Constant"), constants)
        definitions = definitions_in(text, source, omitted)
    except Refused as refused:
        raise BadInput(
            f"{source.at(refused.line)}: {refused}{advice_for(printed) or refused.hint or _AS_CODE}"
        ) from None
    except BadInput:
        raise
    except Exception as error:
        raise BadInput(_script_error(error, source) + advice_for(printed)) from error
    for value in definitions.values():
        if isinstance(value, tvm.IRModule):
            return value
    functions = {name: value for name, value in definitions.items() if isinstance(value, relax.Function)}
    if not functions:
        raise BadInput(f"{shown}: the script defines no Relax module or function.")
    return tvm.IRModule(functions)


def _script_error(error: BaseException, source: SourceFile) -> str:
    if isinstance(error, SyntaxError):
        return f"{source.at(error.lineno)}: SyntaxError: {error.msg}"
    unknown = re.search(r"module '(tvm[\w.]*)' has no attribute '(\w+)'", str(error))
    near = near_name(unknown[2], dir(sys.modules.get(unknown[1]))) if unknown else ""
    place = re.search(r"--> <str>:(\d+)", str(error))
    return f"{source.at(place and int(place[1]))}: {error_text(error).splitlines()[0]}{near}"
