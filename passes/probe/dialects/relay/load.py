"""Relay modules from printed text and from model files."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import tvm
from tvm import relay

from ....protocol.errors import BadInput, near_name
from ....protocol.job import SourceFile
from ....protocol.kinds import NodeKind
from ....protocol.records import Note
from ... import compat
from ...arrays import made_up_array
from ...error_text import TVM_ERRORS, error_text
from ...models import check_input_names, excerpt_note, needed_for
from ...names import original_name
from ...outside_calls import refuse_function_references
from ...values import Values
from ..placeholders import first_few, require_room_for
from .diagnostics import Diagnosed, diagnostics
from .missing_shapes import call_lines, find_shapes
from .node_types import typed
from .repair import NAN_STAND_IN, Repaired, repair
from .walk import walk

_STAND_IN = "omitted_constant_"
_ADVICE = "Print the module after InferType, or with astext(show_meta_data=True)."


@tvm.ir.instrument.pass_instrument
class _WithoutTypeCheck:
    def should_run(self, mod: Any, info: Any) -> bool:
        return bool(info.name != "InferType")


def _operators() -> frozenset[str]:
    return frozenset(str(name) for name in tvm.ir.Op.list_op_names() if not name.startswith(("tir.", "relax.")))


def parse(source: SourceFile, values: Values) -> Any:
    with open(source.path, encoding="utf-8") as file:
        repaired = repair(file.read(), source.is_excerpt)
    shown = source.shown
    if not source.is_code:
        refuse_function_references(repaired.text, shown)
    require_room_for([known[0] for known in repaired.omitted.values() if known], shown)
    if max(repaired.omitted, default=0) > 1_000_000:
        raise BadInput(f"{shown}: it refers to more than 1,000,000 constants, which is the limit.")
    constants, unknowns = [], {}
    for number in range(max(repaired.omitted, default=-1) + 1):
        known = repaired.omitted.get(number)
        constants.append(_placeholder(*(known or ([1], "float32")), number, values))
        if number in repaired.omitted and not known:
            unknowns[compat.array_identity(constants[-1].data)] = number
    try:
        with diagnostics(), tvm.transform.PassContext(instruments=[_WithoutTypeCheck()]):
            name = f"{shown}+{source.lines_before}" if source.lines_before else shown
            mod = compat.parse_relay(repaired.text, name, constants)
    except Diagnosed as error:
        unknown = re.search(r"operator `([^`]*)` not found", error.message)
        message = f"unknown operator {unknown[1]}.{near_name(unknown[1], _operators())}" if unknown else error.message
        raise BadInput(f"{source.at(error.line)}: {message}") from None
    if not mod.functions:
        raise BadInput(f"{shown}: the text holds no function.")
    if repaired.parameters:
        values.channel.send(Note(excerpt_note(repaired.parameters)))
    if repaired.is_abridged:
        values.channel.send(
            Note("The text leaves parts out with `...`, so the values that it never uses are its result.")
        )
    has_stand_ins = bool(unknowns) or repaired.has_stand_ins
    mod = _map_functions(mod, lambda function: _restored(function, unknowns, has_stand_ins))
    try:
        mod = typed(mod)
    except TVM_ERRORS:  # the module is still drawn, with the error on its node
        return _with_found_shapes(mod, source, values, repaired) if unknowns or repaired.parameters else mod
    return _with_constants(mod, source, values) if unknowns else mod


def _with_constants(mod: Any, source: SourceFile, values: Values) -> Any:
    parameters = (param for function in mod.functions.values() for param in function.params)
    omitted = (param.checked_type.shape for param in parameters if param.name_hint.startswith(_STAND_IN))
    require_room_for([[*map(int, shape)] for shape in omitted], source.shown)
    return typed(_map_functions(mod, lambda function: _with_placeholders(function, values)))


def _with_found_shapes(mod: Any, source: SourceFile, values: Values, repaired: Repaired) -> Any:
    made_up: list[str] = []
    failures: list[str] = []

    def annotated(function: Any) -> Any:
        walked = walk(function, values)
        unknown = [at for at in walked.nodes[-1].inputs[:-1] if walked.exprs[at].type_annotation is None]
        own_name = next(name for name, other in compat.functions_of(mod).items() if other.same_as(function))
        lines = call_lines(walked, own_name, repaired.text)
        commented = {at: repaired.results[line] for at, line in lines.items() if line in repaired.results}
        found = find_shapes(walked, unknown, commented)

        def name(at: int) -> str:
            return walked.nodes[at].name.replace(_STAND_IN, "constant ")

        def place(at: int) -> str:
            node = walked.nodes[at]
            what = "the declared result" if node.kind is NodeKind.FUNCTION else node.op or f"the {node.kind}"
            return f"{what} on line {lines[at] + source.lines_before}" if at in lines else what

        for at, user in found.made_up.items():
            made_up.append(f"{values.type_pair(found.types[at])[0]} for {name(at)} ({place(user)} takes several)")
        for at in (at for at in unknown if at not in found.types):
            if at in found.unfit:
                failures.append(f"{name(at)} (no shape that was tried fits {place(found.unfit[at])})")
            elif not found.refused and not found.unfit:
                failures.append(f"{name(at)} (no call takes it beside a value of known type)")
        if found.refused and found.made_up:
            failures.append(f"{name([*found.made_up][-1])} (no shape that was tried fits {place(found.refused[0])})")
        known = {walked.exprs[at]: relay.Var(walked.nodes[at].name, found.types.get(at)) for at in unknown}
        params = [known.get(param, param) for param in function.params]
        return _with_body(function, params, relay.bind(function.body, known))

    unknown = f"The text gives no shapes for {'them' if repaired.parameters else 'its omitted constants'}"
    try:
        mod = _with_constants(typed(_map_functions(mod, annotated)), source, values)
    except TVM_ERRORS:
        values.has_unknown_shapes = True
        which = f"for {first_few(failures)}" if failures else "that fit"
        note = f"{unknown}, and passlens found none {which}. So types are unchecked, and passes that need them fail."
    else:
        if not made_up:  # each follows from its users
            return mod
        listed = first_few(made_up)
        note = f"{unknown}, so passlens made up some that fit: {listed}. The shapes that follow may not be the model's."
    values.channel.send(Note(note if repaired.parameters else f"{note} {_ADVICE}"))
    return mod


def _placeholder(shape: list[int], dtype: str, number: int, values: Values) -> Any:
    constant = relay.Constant(made_up_array(shape, dtype, number))
    values.mark_made_up(constant.data)
    return constant


def _map_functions(mod: Any, edit: Any) -> Any:
    functions = {var: edit(function) for var, function in mod.functions.items()}
    return tvm.IRModule(functions, mod.type_definitions)


def _with_body(function: Any, params: list[Any], body: Any) -> Any:
    return relay.Function(params, body, function.ret_type, function.type_params, function.attrs, function.span)


def _restored(function: Any, unknowns: dict[int, int], has_stand_ins: bool) -> Any:
    """Restores the user's names and each NaN, and turns constants of unknown shape into parameters."""
    renamed = {
        param: relay.Var(original_name(param.name_hint), param.type_annotation, param.span)
        for param in function.params
        if original_name(param.name_hint) != param.name_hint
    }
    body = relay.bind(function.body, renamed) if renamed else function.body
    restorer = _ConstantRestorer(unknowns)
    if has_stand_ins:
        body = restorer.visit(body)
    return _with_body(
        function, [renamed.get(param, param) for param in function.params] + list(restorer.params.values()), body
    )


class _ConstantRestorer(relay.ExprMutator):
    def __init__(self, unknowns: dict[int, int]) -> None:
        super().__init__()
        self.unknowns = unknowns
        self.params: dict[int, Any] = {}

    def visit_call(self, call: Any) -> Any:
        call = super().visit_call(call)
        return relay.arange(*call.args, dtype=call.attrs.dtype) if getattr(call.op, "name", "") == "arange" else call

    def visit_constant(self, const: Any) -> Any:
        data = const.data
        number = self.unknowns.get(compat.array_identity(data))
        if number is not None:
            return self.params.setdefault(number, relay.var(f"{_STAND_IN}{number}"))
        if not data.shape and "float" in data.dtype and data.numpy() == np.array(float(NAN_STAND_IN), data.dtype):
            return relay.const(float("nan"), data.dtype)
        return const


def _with_placeholders(function: Any, values: Values) -> Any:
    """Turns the stand-in parameters back into constants, now that type inference has found their shapes."""
    bound = {}
    for param in function.params:
        if param.name_hint.startswith(_STAND_IN):
            ty = param.checked_type
            number = int(param.name_hint.rpartition("_")[2])
            bound[param] = _placeholder([int(dim) for dim in ty.shape], ty.dtype, number, values)
    params = [param for param in function.params if param not in bound]
    return _with_body(function, params, relay.bind(function.body, bound))


def tflite_model(source: SourceFile, shapes: dict[str, list[int]]) -> Any:
    tflite = needed_for(source, "tflite")

    with open(source.path, "rb") as file:
        model = tflite.Model.GetRootAsModel(file.read(), 0)
    try:
        graph = model.Subgraphs(0)
        inputs = [graph.Tensors(graph.Inputs(i)).Name().decode() for i in range(graph.InputsLength())]
    except Exception as error:
        raise BadInput(f"{source.shown}: the TFLite file is damaged or cut short. {error_text(error)}") from error
    check_input_names(shapes, inputs, source.shown)
    return model
