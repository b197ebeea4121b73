"""A program from `torch.export`, through TVM's importer, with each call's module path in its span."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any, Iterator

import tvm
from tvm import relax

from ....protocol.errors import BadInput
from ....protocol.job import SourceFile
from ...error_text import error_text
from ...hooks import undone_by, wrap
from ..models import module_path, needed_for
from .walk import name_of, return_type, type_arguments


def import_program(source: SourceFile, shapes: dict[str, list[int]]) -> Any:
    if shapes:
        raise BadInput(f"{source.shown} has the shapes that it was exported with, so it takes no --input.")
    torch = needed_for(source, "torch")
    try:
        from tvm.relax.frontend.torch import exported_program_translator as translator
    except ImportError as error:
        raise BadInput(f"TVM {tvm.__version__} cannot import an exported program: {error}.") from error
    try:
        program = torch.export.load(source.path)
    except Exception as error:
        raise BadInput(f"{source.shown}: torch {torch.__version__} cannot read it. {error_text(error)}") from error
    results: dict[Any, Any] = {}

    def keep_results(original: Any, importer: Any, *args: Any, **kwargs: Any) -> Any:
        imported = original(importer, *args, **kwargs)
        results.update(importer.env)
        return imported

    with ExitStack() as stack, undone_by(stack):
        wrap(translator.ExportedProgramImporter, "from_exported_program", keep_results)
        mod = translator.from_exported_program(program)
    mod["main"] = _with_spans(mod["main"], _module_paths(mod["main"], results))
    return relax.transform.Normalize()(mod)


def _module_paths(function: Any, results: dict[Any, Any]) -> dict[str, str]:
    """A binding belongs to the first of torch's nodes whose result needs it."""
    values = {name_of(binding.var): binding.value for block in function.body.blocks for binding in block.bindings}
    paths: dict[str, str] = {}
    for node, result in results.items():
        pending = [*_variables(result)]
        while pending:
            if (name := pending.pop()) in values and name not in paths:
                paths[name] = module_path(node)
                pending += _variables(values[name])
    return paths


def _variables(value: Any) -> Iterator[str]:
    if isinstance(value, (list, tuple)):
        yield from (name for item in value for name in _variables(item))
    elif isinstance(value, relax.Expr):
        yield from map(name_of, relax.analysis.all_vars(value))


def _with_spans(function: Any, paths: dict[str, str]) -> Any:
    def with_span(binding: Any) -> Any:
        call, path = binding.value, paths.get(name_of(binding.var))
        if not (path and isinstance(binding, relax.VarBinding) and isinstance(call, relax.Call)):
            return binding
        span = tvm.ir.Span(tvm.ir.SourceName(path), 0, 0, 0, 0)
        return relax.VarBinding(
            binding.var, relax.Call(call.op, call.args, call.attrs, type_arguments(call), span=span)
        )

    blocks = [type(block)([*map(with_span, block.bindings)]) for block in function.body.blocks]
    body = relax.SeqExpr(blocks, function.body.body)
    return relax.Function(function.params, body, return_type(function), function.is_pure, function.attrs)
