"""Twenty entries for MiniLM. Run as a script on the ONNX file, it is the bare pipeline."""

import sys
import time
from typing import Any

import tvm
from tvm import relay
from tvm.relay.dataflow_pattern import is_constant, is_op, wildcard


def op(name: str, *operands: Any) -> Any:
    return is_op(name)(*(wildcard() if operand is ... else operand for operand in operands))


def layer_norm() -> Any:
    x = wildcard()
    centred = op("subtract", x, op("mean", x))
    deviation = op("sqrt", op("add", op("mean", op("power", centred, is_constant())), is_constant()))
    return op("add", op("multiply", op("divide", centred, deviation), is_constant()), is_constant())


def gelu(x: Any) -> Any:
    gate = op("add", op("erf", op("divide", x, is_constant())), is_constant())
    return op("multiply", op("multiply", x, gate), is_constant())


def dense() -> Any:
    return op("add", is_constant(), op("reshape", op("nn.batch_matmul", ..., is_constant())))


def scores() -> Any:
    return op("add", op("divide", op("reshape", op("nn.batch_matmul", ..., ...)), is_constant()), ...)


table = {
    "layer_norm": layer_norm(),
    "dense_gelu": gelu(dense()),
    "dense_relu": op("nn.relu", dense()),
    "dense_heads": op("transpose", op("reshape", dense())),
    "dense_residual": op("add", dense(), ...),
    "dense": dense(),
    "attention": op("nn.batch_matmul", op("nn.softmax", scores()), ...),
    "scores_softmax": op("nn.softmax", scores()),
    "merge_heads": op("transpose", op("reshape", op("nn.batch_matmul", ..., ...))),
    "gelu": gelu(wildcard()),
    "conv_relu": op("nn.relu", op("nn.conv2d", ..., ...)),
    "fc": op("nn.bias_add", op("nn.dense", ..., ...), ...),
    "embedding": op("take", is_constant(), ...),
    "mask": op("multiply", op("subtract", is_constant(), op("cast", ...)), is_constant()),
    "softmax": op("nn.softmax", ...),
    "product": op("nn.batch_matmul", ..., ...),
    "bias": op("add", ..., is_constant()),
    "sum": op("add", ..., ...),
    "tanh": op("tanh", ...),
    "moves": op("reshape", ...),
}
patterns = [(f"npu.{name}", pattern) for name, pattern in table.items()]

if __name__ == "__main__":
    import meter
    import onnx

    shapes = dict.fromkeys(("input_ids", "attention_mask", "token_type_ids"), (1, 128))
    mod = relay.transform.InferType()(relay.frontend.from_onnx(onnx.load(sys.argv[1]), shapes, freeze_params=True)[0])
    passes = relay.transform
    pipeline = [
        passes.MergeComposite(patterns),
        passes.AnnotateTarget("npu"),
        passes.MergeCompilerRegions(),
        passes.PartitionGraph(),
    ]
    times = []
    for _ in range(3):
        began = time.perf_counter()
        with tvm.transform.PassContext(opt_level=3):
            tvm.transform.Sequential(pipeline)(tvm.IRModule({"main": mod["main"]}))
        times.append(time.perf_counter() - began)
    meter.report(passes=min(times))
