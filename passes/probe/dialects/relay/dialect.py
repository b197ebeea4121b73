"""Relay behind the dialect interface."""

from __future__ import annotations

import functools
import importlib
import os
import re
from contextlib import suppress
from typing import Any, Callable, Collection, Sequence

import tvm
from tvm import relay
from tvm.relay import dataflow_pattern

from ....protocol.errors import BadInput, near_name
from ....protocol.ir import FURTHER, Function, Pair, Problem
from ....protocol.job import PartitionFunction, SourceFile
from ....protocol.kinds import DialectName, NodeKind, SourceFormat
from ... import compat
from ...dialect import Dialect, Excerpt, PatternListener, Stale, Walked
from ...error_text import TVM_ERRORS, error_text
from ...hooks import wrap
from ...models import importing
from ...names import original_name
from ...table import Entry, PassOptions, Table
from ...values import Values
from ..back_ends import partition_in
from . import load, module_text, rewriters, weights
from .diagnostics import diagnostics
from .node_types import NodeTypes, rebuilt, typed
from .printing import printed
from .quick_import import from_onnx
from .stale_types import stale_type
from .walk import walk

ABOVE_ANY_RULE = 1 << 20  # a level of registration
_TENSOR_ARRAY = re.compile(r"(tensor_(array|take|expand_dims|concatenate|get_data)|ta_split_helper).*_(u?int|float)\d+")


@functools.lru_cache(maxsize=None)
def _prelude_functions() -> frozenset[str]:
    with open(os.path.join(relay.__path__[0], "std", "prelude.rly"), encoding="utf-8") as file:
        return frozenset(re.findall(r"^def @(\w+)", file.read(), re.M))


@functools.lru_cache(maxsize=None)
def _table_modules() -> dict[str, str]:
    folder, modules = os.path.join(relay.__path__[0], "op", "contrib"), {}
    for file_name in sorted(name for name in os.listdir(folder) if name.endswith(".py")):
        with open(os.path.join(folder, file_name), encoding="utf-8") as file:
            for table in re.findall(r'^@register_pattern_table\("(.+)"\)', file.read(), re.M):
                modules[table] = f"tvm.relay.op.contrib.{file_name[:-3]}"
    return modules


def _definition_text(definition: Any, values: Values) -> Pair:
    values.start_function()
    variables = values.type_list(definition.type_vars)[1] + " " if len(definition.type_vars) else ""
    outline = ", ".join(f"{ctor.name_hint}/{len(ctor.inputs)}" for ctor in definition.constructors)
    fields = (f"{ctor.name_hint}({values.type_list(ctor.inputs)[1][1:-1]})" for ctor in definition.constructors)
    text = variables + " | ".join(fields)
    return text, outline + FURTHER + text


class Relay(Dialect):
    name = DialectName.RELAY
    pattern_pass = "MergeComposite"
    fusing = ("SimplifyInference", "FuseOps")
    preparing = (
        *("InferType", "RemoveUnusedFunctions", "DeadCodeElimination", "CanonicalizeOps", "SimplifyInference"),
        *("FoldConstant", "DynamicToStatic", "SimplifyExpr", "Legalize", "qnn.CanonicalizeOps", "ToGraphNormalForm"),
    )
    builds = (
        "relay.build",
        "relay.build_module.build",
        "relay.optimize",
        "relay.build_module.optimize",
        "relay.vm.compile",
    )
    onnx_python = (
        "",
        "mod, params = relay.frontend.from_onnx(model, freeze_params=True)",
        "relay.transform.InferType()(mod)",
    )
    transform = relay.transform
    function_class = relay.Function
    dpl = dataflow_pattern
    type_constraint = "has_type"

    def __init__(self) -> None:
        self._redirects: dict[int, tuple[Any, Any]] = {}  # by handle: the wildcard, kept alive, and its target

    def partitioning(self, mod: Any) -> list[str]:
        return ["MergeComposite", "AnnotateTarget", "MergeCompilerRegions", "PartitionGraph"]

    def walk(self, function: Any, values: Values, is_input: bool = False) -> Walked:
        return walk(function, values, is_input)

    def printed(self, walked: Walked) -> Function:
        return printed(walked)

    def excerpt(self, walked: Walked, plan: Excerpt) -> Any:
        built = {position: walked.exprs[position] for position in plan.reused}
        for position in plan.parameters:
            if walked.nodes[position].kind is NodeKind.PARAM:
                built[position] = walked.exprs[position]
            elif (ty := self.type_at(walked, position)) is None:
                raise TypeError("a value that has no type cannot become a parameter")
            else:
                built[position] = relay.Var(f"value{position}", ty)
        for position in plan.rebuilt:
            node = walked.nodes[position]
            built[position] = rebuilt(node.kind, walked.exprs[position], [built[operand] for operand in node.inputs])
        results = [built[position] for position in plan.results]
        body = results[0] if len(results) == 1 else relay.Tuple(results)
        return relay.Function([built[position] for position in plan.parameters], body, attrs=walked.exprs[-1].attrs)

    def type_at(self, walked: Walked, position: int) -> Any:
        expr = (walked.typed_exprs or walked.exprs)[position]
        return getattr(expr, "type_annotation", None) if expr._checked_type_ is None else expr.checked_type

    def lend_types(self, walked: Walked, mod: Any, name: str, values: Values) -> None:
        with suppress(*TVM_ERRORS):
            walked.borrow_types(walk(typed(mod)[name], values))
        if not walked.typed_exprs:
            types = NodeTypes(walked).types
            walked.typed_exprs = [relay.Var("typed", types.get(at)) for at in range(len(walked.nodes))]

    def stale_type(self, mod: Any, values: Values) -> Stale | None:
        return stale_type(mod, values)

    def lacks_message(self, error: BaseException) -> bool:
        return isinstance(error, tvm.error.DiagnosticError)

    def parameter(self, name: str, shape: Sequence[Any], dtype: str) -> Any:
        return relay.var(name, shape=shape, dtype=dtype)

    def constant(self, array: Any) -> Any:
        return relay.Constant(array)

    def call_like(self, call: Any, op: Any, attrs: Any) -> Any:
        return relay.Call(op, call.args, attrs, None, call.span)

    def require_valid(self, mod: Any) -> None:
        typed(mod)

    def build_input(self, given: Any) -> Any:
        return given if isinstance(given, tvm.IRModule) else self.as_module(given)

    def binding_of(self, arguments: dict[str, Any]) -> Callable[[Any], Any] | None:
        params = arguments.pop("params", None)
        return (lambda mod: self.bind(mod, "main", params)) if params else None

    def other_build(self, name: str, arguments: dict[str, Any]) -> tuple[str, Callable[[Any], Any]] | None:
        """The graph executor takes no control flow, and no dynamic shapes."""
        targets = {key: arguments.get(key) for key in ("target", "target_host")}
        return ("relay.vm.compile", functools.partial(relay.vm.compile, **targets)) if name.endswith(".build") else None

    def redirect_of(self, wildcard: Any) -> Any:
        return self._redirects.get(compat.handle(wildcard), (None, None))[1]

    def as_module(self, value: Any) -> Any:
        if isinstance(value, relay.expr.TupleWrapper):
            value = value.astuple()
        if not isinstance(value, relay.Expr) or ".relax." in type(value).__module__:
            return None
        if not isinstance(value, relay.Function):
            value = relay.Function(relay.analysis.free_vars(value), value)
        return tvm.IRModule({"main": value})

    def parse(self, source: SourceFile, values: Values) -> Any:
        return load.parse(source, values)

    def import_model(self, source: SourceFile, shapes: dict[str, list[int]]) -> Any:
        if source.format is SourceFormat.ONNX:
            return super().import_model(source, shapes)
        model = load.tflite_model(source, shapes)
        with importing(source):
            return self.from_tflite(model, shapes)

    def from_onnx(self, model: Any) -> Any:
        return self._bound_and_typed(*from_onnx(model))

    def from_tflite(self, model: Any, shapes: dict[str, list[int]]) -> Any:
        return self._bound_and_typed(*relay.frontend.from_tflite(model, shape_dict=shapes or None))

    def _bound_and_typed(self, mod: Any, params: dict[str, Any]) -> Any:
        return self.typed(self.bind(mod, "main", params) if params else mod)

    def bind(self, mod: Any, function: str, params: dict[str, Any]) -> Any:
        bound = compat.copy_module(mod)
        bound[function] = relay.build_module.bind_params_by_name(mod[function], params)
        return bound

    def parameter_types(self, function: Any) -> dict[str, Any]:
        return {original_name(str(param.name_hint)): param.type_annotation for param in function.params}

    def with_support(self, mod: Any, target: str, ops: Collection[str]) -> Any:
        for op in ops:
            tvm.ir.register_op_attr(op, f"target.{target}", lambda _: True, level=ABOVE_ANY_RULE)
        return mod

    def problems(self, mod: Any) -> list[Problem]:
        message = "a variable is bound twice, or is used outside the scope that binds it."
        return [
            Problem(message, original_name(name))
            for name, function in compat.functions_of(mod).items()
            if isinstance(function, relay.Function) and not relay.analysis.well_formed(function)
        ]

    def is_typed(self, function: Any) -> bool:
        return function._checked_type_ is not None and function.body._checked_type_ is not None

    def typed(self, mod: Any) -> Any:
        return typed(mod)

    def locate_type_error(self, walks: dict[str, Walked], values: Values) -> Problem | None:
        for name, walked in walks.items():
            found = NodeTypes(walked)
            for position, ty in found.types.items():
                walked.nodes[position].type = values.type(ty)
            if found.refused:
                position, error = found.refused
                what = walked.nodes[position].op or walked.nodes[position].kind
                return Problem(f"{what} does not type-check. {error_text(error)}", original_name(name), position)
        return None

    def prelude_names(self, mod: Any) -> list[str]:
        if not any(var.name_hint == "List" for var in mod.type_definitions):
            return []
        names = compat.functions_of(mod)
        return sorted(name for name in names if name in _prelude_functions() or _TENSOR_ARRAY.match(name))

    def type_definitions(self, mod: Any, values: Values) -> dict[str, Pair]:
        definitions = {str(var.name_hint): definition for var, definition in mod.type_definitions.items()}
        return {name: _definition_text(definitions[name], values) for name in sorted(definitions)}

    def diagnostics(self) -> Any:
        return diagnostics()

    def shipped_table(self, name: str) -> list[Any]:
        modules = _table_modules()
        if name not in modules:
            raise BadInput(
                "there is no file or Relay table named "
                f"{name}.{near_name(name, modules)} TVM ships {', '.join(modules)}."
            )
        try:
            importlib.import_module(modules[name])
            return list(relay.op.contrib.get_pattern_table(name))
        except Exception as error:
            raise BadInput(f"this engine cannot build the {name} table. {error_text(error)}") from error

    def shipped_partition(self, table: str) -> PartitionFunction | None:
        return partition_in(_table_modules().get(table))

    def shipped_table_python(self, name: str) -> str:
        return f'import {_table_modules()[name]}\n\npatterns = relay.op.contrib.get_pattern_table("{name}")'

    def registered_table(self, name: str) -> tuple[str, Any] | None:
        rows = relay.op.contrib.get_pattern_table(name) if re.fullmatch(r"[\w-]+", name) else None
        return (f'relay.op.contrib.get_pattern_table("{name}")', rows) if rows else None

    def table_pass(self, entries: list[Entry], options: PassOptions) -> Any:
        return relay.transform.MergeComposite([(e.name, e.pattern, *filter(None, [e.check])) for e in entries])

    def table_pass_python(self, options: PassOptions) -> str:
        return "relay.transform.MergeComposite(patterns), after InferType"

    def member_of_row(self, row: Any, field: str) -> str:
        return "[2]"

    def owns_operator(self, name: str) -> bool:
        return not name.startswith(("relax.", "tir."))

    def as_entry(self, function: Any, name: str, dropped: Collection[str] = ()) -> Any:
        attrs = {
            key: value for key, value in compat.attr_items(function.attrs) if key not in ("global_symbol", *dropped)
        }
        return relay.Function(function.params, function.body, attrs=tvm.ir.make_node("DictAttrs", **attrs))

    def written_out(self, mod: Any) -> tuple[str, list[Any]]:
        return module_text.written_out(mod)

    def read_back(self, text: str, arrays: list[Any], scratch_file: str) -> Any:
        return module_text.read_back(text, arrays)

    def install_hooks(self, listener: PatternListener) -> None:
        def merge_composite(original: Any, names: list[str], patterns: list[Any], *checks: Any) -> Any:
            def build(entries: list[Entry]) -> Any:
                return original(names, patterns, *(entry.check or check for entry, check in zip(entries, checks)))

            rows = zip(names, patterns, map(rewriters.users_check, checks))
            return listener.watch_table(Table([Entry(str(name), *rest) for name, *rest in rows]), build)

        def annotate_target(original: Any, targets: list[Any], *options: Any) -> Any:
            built = original(targets, *options)
            listener.note_targets(built, [str(target) for target in targets])
            return built

        def redirect(original: Any, wildcard: Any, target: Any) -> None:
            self._redirects[compat.handle(wildcard)] = wildcard, target  # Python cannot read it back
            original(wildcard, target)

        wrap(relay.transform._ffi_api, "MergeComposite", merge_composite)
        wrap(relay.transform._ffi_api, "AnnotateTarget", annotate_target)
        if hasattr(dataflow_pattern.WildcardPattern, "redirect_to"):
            wrap(dataflow_pattern.WildcardPattern, "redirect_to", redirect)
        rewriters.install(listener)

    def target_rule(self, op: str, target: str) -> Any:
        operator, key = tvm.ir.Op.get(op), f"target.{target}"
        return operator.get_attr(key) if operator.has_attr(key) else None

    def has_target_rules(self, target: str) -> bool:
        return bool(tvm.ir.Op.get("add").has_attr(f"target.{target}"))  # has_attr is true if any operator has it

    def without_weights(self, mod: Any, values: Values) -> tuple[Any, list[Any]]:
        return weights.without_weights(mod, values)

    def with_weights(self, mod: Any, arrays: list[Any]) -> Any:
        return weights.with_weights(mod, arrays)
