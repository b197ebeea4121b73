"""Relax behind the dialect interface."""

from __future__ import annotations

import functools
import importlib
import os
from typing import Any, Collection, Sequence

import tvm
from tvm import relax

from ....protocol.errors import BadInput, near_name
from ....protocol.ir import Function, Problem
from ....protocol.job import PartitionFunction, SourceFile
from ....protocol.kinds import DialectName, NodeKind, SourceFormat
from ... import compat
from ...dialect import Dialect, Excerpt, PatternListener, Walked
from ...error_text import TVM_ERRORS, error_text
from ...hooks import wrap
from ...table import Entry, PassOptions, Table
from ...values import Values
from ..back_ends import partition_in
from . import load, merging, module_text, rewriters, spellings
from .onnx_import import from_onnx
from .printing import printed
from .pytorch import import_program
from .walk import name_of, type_arguments, type_of, walk


@functools.lru_cache(maxsize=None)
def _table_modules() -> dict[str, str]:
    """The back ends that register patterns, by the prefix of their patterns' names."""
    root = os.path.join(relax.__path__[0], "backend")
    modules = {}
    for folder, _, names in sorted(os.walk(root)):
        for name in sorted(name for name in names if name.endswith(".py") and folder != root):
            with open(os.path.join(folder, name), encoding="utf-8") as file:
                if "register_patterns(" in file.read():
                    parts = os.path.relpath(os.path.join(folder, name[:-3]), root).split(os.sep)
                    prefix = parts[-2] if parts[-1] == "patterns" else parts[-1]
                    modules["openclml" if prefix == "clml" else prefix] = ".".join(["tvm.relax.backend", *parts])
    return modules


def _is_public(function: Any) -> bool:
    attrs = dict(compat.attr_items(function.attrs)) if isinstance(function, relax.Function) else {}
    return "global_symbol" in attrs and "Codegen" not in attrs


def fusion_pattern(entry: Entry) -> Any:
    return relax.transform.FusionPattern(entry.name, entry.pattern, entry.annotations, entry.check, entry.attrs_getter)


def _rebuilt(kind: NodeKind, expr: Any, operands: list[Any]) -> Any:
    if kind is NodeKind.ALIAS:
        return operands[0]
    if kind is NodeKind.TUPLE:
        return relax.Tuple(operands)
    if kind is NodeKind.FIELD:
        return relax.TupleGetItem(operands[0], expr.index)
    callee, *args = operands if kind is NodeKind.APPLY else [expr.op, *operands]
    return relax.Call(callee, args, expr.attrs, type_arguments(expr), span=expr.span)


class Relax(Dialect):
    name = DialectName.RELAX
    pattern_pass = "FuseOpsByPattern"
    fusing = ("DecomposeOpsForInference", "LegalizeOps", "AnnotateTIROpPattern", "FuseOps")
    preparing = (
        *("Normalize", "DeadCodeElimination", "CanonicalizeBindings", "ConvertToDataflow", "LambdaLift"),
        *("FoldConstant", "DecomposeOpsForInference", "LegalizeOps", "AnnotateTIROpPattern"),
    )
    builds = ("compile", "relax.build", "relax.vm_build.build")
    onnx_python = ("from tvm.relax.frontend.onnx import from_onnx", "mod = from_onnx(model)")
    transform = relax.transform
    function_class = relax.Function
    dpl = relax.dpl
    type_constraint = next(filter(dir(dpl.DFPattern).__contains__, ("has_ty", "has_struct_info", "has_type")))

    def partitioning(self, mod: Any) -> list[str]:
        """MergeCompositeFunctions looks only at `main`. With other entries, each composite is a region by itself."""
        functions = compat.functions_of(mod).items()
        entries = [name for name, function in functions if _is_public(function)]
        if entries in ([], ["main"]) and "main" in dict(functions):
            return ["FuseOpsByPattern", "MergeCompositeFunctions"]
        return ["FuseOpsByPattern(annotate_codegen=True)"]

    def walk(self, function: Any, values: Values, is_input: bool = False) -> Walked:
        return walk(function, values, is_input)

    def printed(self, walked: Walked) -> Function:
        return printed(walked)

    def excerpt(self, walked: Walked, plan: Excerpt) -> Any:
        built = {position: walked.exprs[position] for position in plan.reused}
        for position in plan.parameters:
            node, expr = walked.nodes[position], walked.exprs[position]
            is_param = node.kind is NodeKind.PARAM
            built[position] = expr if is_param else relax.Var(node.name or f"value{position}", type_of(expr))
        builder, attrs = relax.BlockBuilder(), dict(compat.attr_items(walked.exprs[-1].attrs))
        symbol, parameters = attrs.pop("global_symbol", None), plan.parameters
        if "num_input" in attrs:  # the parameters after that many are weights
            weights = walked.nodes[-1].inputs[int(attrs["num_input"]) : -1]
            parameters = sorted(parameters, key=weights.__contains__)
            attrs["num_input"] = len({*parameters} - {*weights})
        only = plan.results[0] if plan.is_tidy and len(plan.results) == 1 else None
        with builder.function("main", [built[position] for position in parameters], attrs):
            with builder.dataflow():
                for position in plan.rebuilt:
                    node = walked.nodes[position]
                    value = _rebuilt(node.kind, walked.exprs[position], [built[operand] for operand in node.inputs])
                    built[position] = builder.emit(value) if node.bound and position != only else value
                results = [built[position] for position in plan.results]
                result = builder.emit_output(relax.Tuple(results) if only is None else results[0])
            builder.emit_func_output(result)
        function = builder.get()["main"]
        return function.without_attr("global_symbol") if symbol is None else function.with_attr("global_symbol", symbol)

    def type_at(self, walked: Walked, position: int) -> Any:
        return type_of(walked.exprs[position])

    def parameter(self, name: str, shape: Sequence[Any], dtype: str) -> Any:
        return relax.Var(name, compat.relax_tensor_type([*shape], dtype))

    def constant(self, array: Any) -> Any:
        return relax.const(array)

    def call_like(self, call: Any, op: Any, attrs: Any) -> Any:
        return relax.Call(op, call.args, attrs, type_arguments(call), span=call.span)

    def require_valid(self, mod: Any) -> None:
        for problem in self.problems(mod):
            raise TypeError(problem.message)

    def build_input(self, given: Any) -> Any:
        functions = given.functions.values() if isinstance(given, tvm.IRModule) else ()
        return given if any(isinstance(function, relax.Function) for function in functions) else None

    def merging_stops_at_tuples(self) -> bool:
        return merging.stops_at_tuples()

    def is_open_ended(self, call_pattern: Any) -> bool:
        """Python cannot read `varg_default_wildcard`, but such a call prints as `op(*, ...)`."""
        return str(call_pattern).endswith("...)")

    def as_module(self, value: Any) -> Any:
        if isinstance(value, relax.Function):
            attrs = dict(compat.attr_items(value.attrs))
            return tvm.IRModule({str(attrs.get("global_symbol", "main")): value})
        return None

    def parse(self, source: SourceFile, values: Values) -> Any:
        return load.parse(source, values)

    def import_model(self, source: SourceFile, shapes: dict[str, list[int]]) -> Any:
        if source.format is SourceFormat.PYTORCH:
            return import_program(source, shapes)
        if source.format is SourceFormat.TFLITE:
            raise BadInput(f"{source.shown}: TFLite models load in Relay only. Leave out --dialect relax.")
        return super().import_model(source, shapes)

    def from_onnx(self, model: Any) -> Any:
        return from_onnx(model)

    def bind(self, mod: Any, function: str, params: dict[str, Any]) -> Any:
        with tvm.transform.PassContext():
            return relax.transform.BindParams(function, params)(compat.copy_module(mod))

    def parameter_types(self, function: Any) -> dict[str, Any]:
        return {name_of(param): type_of(param) for param in function.params}

    def with_support(self, mod: Any, target: str, ops: Collection[str]) -> Any:
        table = [(f"{target}.{op}", relax.dpl.is_op(op)(varg_default_wildcard=True)) for op in ops]
        return relax.transform.FuseOpsByPattern(table)(mod)

    def problems(self, mod: Any) -> list[Problem]:
        try:
            # Newer releases raise with the reason; older ones only answer.
            if relax.analysis.well_formed(mod) is False:
                return [Problem("relax.analysis.well_formed refuses it.")]
        except TVM_ERRORS as error:
            return [Problem(error_text(error))]
        return []

    def shipped_table(self, name: str) -> list[Any]:
        modules = _table_modules()
        if name not in modules:
            raise BadInput(
                "there is no file or Relax table named "
                f"{name}.{near_name(name, modules)} TVM ships {', '.join(modules)}."
            )
        try:
            importlib.import_module(modules[name])
            return list(importlib.import_module("tvm.relax.backend.pattern_registry").get_patterns_with_prefix(name))
        except Exception as error:
            raise BadInput(f"this engine cannot build the {name} table. {error_text(error)}") from error

    def shipped_partition(self, table: str) -> PartitionFunction | None:
        return partition_in(_table_modules().get(table))

    def shipped_table_python(self, name: str) -> str:
        registry = "tvm.relax.backend.pattern_registry"
        imports = f"import {_table_modules()[name]}\nimport {registry}"
        return f'{imports}\n\npatterns = {registry}.get_patterns_with_prefix("{name}")'

    def table_pass(self, entries: list[Entry], options: PassOptions) -> Any:
        arguments = options.bind_constants, options.annotate_codegen, *options.later_arguments
        return relax.transform.FuseOpsByPattern([fusion_pattern(entry) for entry in entries], *arguments)

    def table_pass_python(self, options: PassOptions) -> str:
        functions = [str(name) for listed in options.later_arguments[:1] for name in listed]
        arguments = {
            "bind_constants=False": not options.bind_constants,
            "annotate_codegen=True": options.annotate_codegen,
            f"entry_functions={functions}": functions,
        }
        return f"relax.transform.FuseOpsByPattern({', '.join(['patterns', *filter(arguments.get, arguments)])})"

    def member_of_row(self, row: Any, field: str) -> str:
        return f"[{3 + (field != 'check')}]" if isinstance(row, (tuple, list)) else f".{field}"

    def owns_operator(self, name: str) -> bool:
        return not name.startswith(("tir.", "tirx."))

    def as_entry(self, function: Any, name: str, dropped: Collection[str] = ()) -> Any:
        for key in dropped:
            function = function.without_attr(key)
        return function.with_attr("global_symbol", name)

    def written_out(self, mod: Any) -> tuple[str, list[Any]]:
        return module_text.written_out(mod)

    def read_back(self, text: str, arrays: list[Any], scratch_file: str) -> Any:
        return module_text.read_back(text, arrays, scratch_file)

    def prints_safely(self, mod: Any) -> bool:
        return module_text.prints_safely(mod)

    def respelled(self, text: str) -> str:
        return spellings.respelled(text)

    def advice_for(self, text: str) -> str:
        return spellings.advice_for(text)

    def table_inside(self, the_pass: Any) -> Table | None:
        is_rewriter = isinstance(the_pass, getattr(relax.dpl, "PatternMatchingRewriter", ()))
        return rewriters.table_of(the_pass) if is_rewriter else None

    def install_hooks(self, listener: PatternListener) -> None:
        functions: dict[int, tuple[Any, ...]] = {}  # by the handle of a FusionPattern, which is kept alive

        def create(original: Any, row: Any, *args: Any, **kwargs: Any) -> None:
            """TVM hands a Python function back only inside a wrapper that has no name."""
            original(row, *args, **kwargs)
            given = {**dict(zip(("check", "attrs_getter"), args[3:])), **kwargs}
            functions[compat.handle(row)] = given.get("check"), given.get("attrs_getter"), row

        def entry_of(row: Any) -> Entry:
            check, attrs_getter, _ = functions.get(compat.handle(row), (row.check, row.attrs_getter, row))
            return Entry(str(row.name), row.pattern, check, dict(row.annotation_patterns.items()), attrs_getter)

        def fuse_by_pattern(original: Any, patterns: Any, *options: Any) -> Any:
            entries = [entry_of(row) for row in patterns]
            binds, annotates, *later = options
            table = Table(
                entries,
                PassOptions(bind_constants=bool(binds), annotate_codegen=bool(annotates), later_arguments=tuple(later)),
            )
            return listener.watch_table(table, lambda rows: original([fusion_pattern(row) for row in rows], *options))

        wrap(relax.transform.FusionPattern, "__init__", create)
        wrap(relax.transform._ffi_api, "FuseOpsByPattern", fuse_by_pattern)
        rewriters.install(listener)
