"""A transformer of about `operators` operators, with one mask shared by all layers."""

import random
from typing import Any

import meter
import tvm
from tvm import relay
from tvm.relay.dataflow_pattern import is_op, wildcard

PER_LAYER = 40
rng = random.Random(0)


def build(edited_layer: int = -1) -> Any:
    x, mask = relay.var("x", shape=(1, 16, 32)), relay.var("mask", shape=(1, 16, 16))
    weights = [x, mask]

    def weight(*shape: int) -> Any:
        weights.append(relay.var(f"w{len(weights)}", shape=shape))
        return weights[-1]

    def varied(value: Any) -> Any:
        for _ in range(rng.choice([0, 0, 1, 2]) if meter.SETTINGS.get("varied") else 0):
            value = rng.choice([relay.tanh, relay.nn.leaky_relu, lambda each: each + relay.erf(each)])(value)
        return value

    def linear(value: Any) -> Any:
        product = relay.nn.dense(relay.reshape(value, (16, 32)), weight(32, 32))
        return varied(relay.reshape(product + weight(32), (1, 16, 32)))

    def norm(value: Any) -> Any:
        centred = value - relay.mean(value, -1, keepdims=True)
        return varied(centred * weight(32))

    count = 0
    while count < meter.SETTINGS["operators"]:
        scores = relay.nn.batch_matmul(linear(x), linear(x)) * relay.const(0.2) + mask
        attention = relay.nn.softmax(scores, axis=1 if count // PER_LAYER == edited_layer else -1)
        x = norm(x + linear(relay.nn.batch_matmul(attention, relay.transpose(linear(x), (0, 2, 1)))))
        x = norm(x + relay.abs(linear(relay.nn.relu(linear(x)))))
        count += PER_LAYER + 8 * bool(meter.SETTINGS.get("varied"))
    return relay.transform.InferType()(tvm.IRModule({"main": relay.Function(weights, x)}))


mod = build()
if meter.SETTINGS.get("partitioned"):
    # All but softmax, which makes one region a layer.
    for op in "reshape add subtract multiply mean transpose abs tanh erf nn.relu nn.leaky_relu nn.batch_matmul".split():  # noqa: SIM905
        tvm.ir.register_op_attr(op, "target.npu", lambda call: True)
    table = [("npu.dense_bias", is_op("add")(is_op("nn.dense")(wildcard(), wildcard()), wildcard()))]
    passes = [
        relay.transform.MergeComposite(table),
        relay.transform.AnnotateTarget("npu", include_non_call_ops=False),
        relay.transform.MergeCompilerRegions(),
        relay.transform.PartitionGraph(),
    ]
else:
    edited = build(edited_layer=17)
    passes = [
        tvm.transform.module_pass(lambda *_: edited, 0, "Edit"),
        tvm.transform.module_pass(meter.note_peak, 0, "Peak"),
    ]
meter.start()
