"""Imports ONNX models into Relax as TVM does and as passlens does, and prints how each pair compares."""

import json
import sys
import warnings
from contextlib import redirect_stdout
from pathlib import Path

import onnx
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

sys.path.insert(0, str(Path(__file__).resolve().parents[3]))
from passlens.passes.probe import compat  # noqa: E402
from passlens.passes.probe.dialects.relax import onnx_import  # noqa: E402
from passlens.passes.probe.values import span_text  # noqa: E402

warnings.simplefilter("ignore")


def compared(path):
    bare = from_onnx(onnx.load(path))
    named = onnx_import.from_onnx(onnx.load(path))
    exprs = []
    relax.analysis.post_order_visit(named["main"], exprs.append)
    return {
        "is_equal": compat.structural_equal(bare, named),
        "has_same_text": bare.script() == named.script(),
        "spans": [span_text(expr.span) for expr in exprs if isinstance(expr, relax.Call)],
    }


if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        results = [compared(path) for path in sys.argv[1:]]
    print(json.dumps(results))
