"""An ONNX model, through TVM's importer, with the name of each call's ONNX node in its span."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any

from tvm import relax

from ....protocol.onnx_names import NodeNames
from ...hooks import undone_by, wrap
from ...models import name_nodes
from .spans import with_layer_names


def from_onnx(model: Any) -> Any:
    from tvm.relax.frontend.onnx import onnx_frontend

    importer_class = getattr(onnx_frontend, "ONNXGraphImporter", None)
    if not hasattr(importer_class, "_convert_operator"):
        return onnx_frontend.from_onnx(model)
    results: list[tuple[str, Any]] = []
    casts: list[Any] = []  # of the current node, whose result may use only the symbolic sizes that they define

    def keep_cast(original: Any, *args: Any, **kwargs: Any) -> Any:
        casts.append(original(*args, **kwargs))
        return casts[-1]

    def keep_result(original: Any, importer: Any, op: str, inputs: Any, attrs: Any, *args: Any, **kwargs: Any) -> Any:
        name = attrs.get("tvm_custom", {}).get("name", "")
        result = original(importer, op, inputs, attrs, *args, **kwargs)
        if isinstance(result, relax.Expr):  # TVM 0.25 does this only afterwards, and then binds a copy of the result
            result = importer.bb.normalize(result)
        results.append((name, [result, *casts]))
        casts.clear()
        return result

    name_nodes(model.graph, NodeNames())
    with ExitStack() as stack:
        with undone_by(stack):
            wrap(importer_class, "_convert_operator", keep_result)
            wrap(relax.BlockBuilder, "match_cast", keep_cast)
        mod = onnx_frontend.from_onnx(model)
    mod["main"] = with_layer_names(mod["main"], results)
    return mod
