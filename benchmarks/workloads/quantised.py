"""Dense layers that quantise their input as they run, as ONNX Runtime exports them. As a script, the bare pipeline."""

from pathlib import Path
from typing import Any

import meter
import numpy as np
import tvm
from tvm import relay


def layer(x: Any) -> Any:
    nought = relay.const(0.0)
    least, most = relay.minimum(nought, relay.min(x)), relay.maximum(nought, relay.max(x))
    scale = (most - least) / relay.const(255.0)
    zero_point = relay.cast(relay.round(relay.clip(nought - least / scale, 0, 255)), "uint8")
    integers = relay.qnn.op.quantize(x, scale, relay.cast(zero_point, "int32"), out_dtype="uint8")
    centred = relay.cast(integers, "int32") - relay.cast(zero_point, "int32")
    product = relay.cast(relay.nn.dense(centred, relay.const(np.ones((8, 8), "int32"))), "float32")
    return product * (scale * relay.const(0.01)) + relay.const(np.ones(8, "float32"))


def build() -> Any:
    if stored := meter.SETTINGS.get("stored"):
        return tvm.ir.load_json(Path(stored).read_text())
    x = relay.var("x", shape=(4, 8))
    for _ in range(meter.SETTINGS["layers"]):
        x = layer(x)
    return tvm.IRModule.from_expr(x)


def store(model: str, stored: str) -> None:
    import onnx

    shapes = dict.fromkeys(("input_ids", "attention_mask", "token_type_ids"), (1, 128))
    imported = relay.frontend.from_onnx(onnx.load(model), shapes, freeze_params=True)[0]
    Path(stored).write_text(tvm.ir.save_json(imported))


if "model" in meter.SETTINGS:
    store(meter.SETTINGS["model"], meter.SETTINGS["stored"])
elif __name__ == "__main__":
    passes = relay.transform
    table = relay.op.contrib.get_pattern_table("dnnl")
    pipeline = [passes.MergeComposite(table), passes.AnnotateTarget("dnnl"), passes.MergeCompilerRegions()]
    with tvm.transform.PassContext(opt_level=3):
        tvm.transform.Sequential([*pipeline, passes.PartitionGraph()])(build())
else:
    mod = build()
