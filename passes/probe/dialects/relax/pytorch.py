"""A program from `torch.export`, through TVM's importer, with each call's module path in its span."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any

import tvm
from tvm import relax

from ....protocol.errors import BadInput
from ....protocol.job import SourceFile
from ...error_text import error_text
from ...hooks import undone_by, wrap
from ...models import importing, module_path, needed_for
from .spans import with_layer_names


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

    with ExitStack() as stack, undone_by(stack), importing(source):
        wrap(translator.ExportedProgramImporter, "from_exported_program", keep_results)
        mod = translator.from_exported_program(program)
    mod["main"] = with_layer_names(mod["main"], ((module_path(node), result) for node, result in results.items()))
    return relax.transform.Normalize()(mod)
