"""A transformer of about `operators` operators, with one mask shared by all layers."""

from typing import Any

import meter
import tvm
from tvm import relay

PER_LAYER = 40


def build(edited_layer: int = -1) -> Any:
    x, mask = relay.var("x", shape=(1, 16, 32)), relay.var("mask", shape=(1, 16, 16))
    weights = [x, mask]

    def weight(*shape: int) -> Any:
        weights.append(relay.var(f"w{len(weights)}", shape=shape))
        return weights[-1]

    def linear(value: Any) -> Any:
        product = relay.nn.dense(relay.reshape(value, (16, 32)), weight(32, 32))
        return relay.reshape(product + weight(32), (1, 16, 32))

    def norm(value: Any) -> Any:
        centred = value - relay.mean(value, -1, keepdims=True)
        return centred * weight(32)

    count = 0
    while count < meter.SETTINGS["operators"]:
        scores = relay.nn.batch_matmul(linear(x), linear(x)) * relay.const(0.2) + mask
        attention = relay.nn.softmax(scores, axis=1 if count // PER_LAYER == edited_layer else -1)
        x = norm(x + linear(relay.nn.batch_matmul(attention, relay.transpose(linear(x), (0, 2, 1)))))
        x = norm(x + relay.abs(linear(relay.nn.relu(linear(x)))))
        count += PER_LAYER
    return relay.transform.InferType()(tvm.IRModule({"main": relay.Function(weights, x)}))


mod, edited = build(), build(edited_layer=17)
passes = [
    tvm.transform.module_pass(lambda *_: edited, 0, "Edit"),
    tvm.transform.module_pass(meter.note_peak, 0, "Peak"),
]
meter.start()
