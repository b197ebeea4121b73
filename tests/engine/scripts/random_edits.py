"""Makes one seeded random edit at a time in real networks. Each edit is a pass, named after what it did.

Usage: random_edits.py SEED COUNT
"""

import random
import sys

import tvm
from tvm import relay
from tvm.relay import testing

rng = random.Random(int(sys.argv[1]))
NETWORKS = [
    testing.resnet.get_net(1, 10, num_layers=18),
    testing.mobilenet.mobile_net(10),
    testing.inception_v3.get_net(1, 10, (3, 299, 299), "float32"),
]


def with_attribute(call, args):
    if call.op.name == "nn.batch_norm":
        return relay.nn.batch_norm(*args, axis=call.attrs.axis, epsilon=0.5, scale=call.attrs.scale).astuple()
    return relay.nn.conv2d(*args, **{**{key: call.attrs[key] for key in call.attrs.keys()}, "out_dtype": "float32"})  # noqa: SIM118


def swapped(call, args):
    if call.op.name == "add":
        return relay.add(*args[::-1])
    first, second, *rest = args[0].fields
    return relay.concatenate([second, first, *rest], axis=1)


def inserted(call, args):
    return rng.choice([relay.nn.relu, relay.negative])(relay.Call(call.op, args, call.attrs))


EDITS = {
    "attr": (("nn.batch_norm", "nn.conv2d"), with_attribute),
    "replaced": (("nn.relu",), lambda call, args: relay.tanh(*args)),
    "added": (("nn.relu", "nn.conv2d", "add", "concatenate"), inserted),
    "removed": (("nn.relu",), lambda call, args: args[0]),
    "rewired": (("add", "concatenate"), swapped),
    "same": (("nn.relu", "nn.conv2d"), lambda call, args: relay.Call(call.op, args, call.attrs)),
}


class Editor(relay.ExprMutator):
    def __init__(self, target, edit):
        super().__init__()
        self.target, self.edit = target, edit

    def visit_call(self, call):
        args = [self.visit(argument) for argument in call.args]
        return self.edit(call, args) if call.same_as(self.target) else relay.Call(call.op, args, call.attrs)


def edit_once(module, calls):
    kind = rng.choice([kind for kind, (ops, _) in EDITS.items() if any(call.op.name in ops for call in calls)])
    target = rng.choice([call for call in calls if call.op.name in EDITS[kind][0]])
    function = relay.Function(module["main"].params, Editor(target, EDITS[kind][1]).visit(module["main"].body))
    edited = relay.transform.InferType()(tvm.IRModule({"main": function}))
    tvm.transform.module_pass(lambda *_: edited, opt_level=0, name=f"edit {kind} {target.op.name}")(module)


for network in NETWORKS:
    module = relay.transform.InferType()(tvm.IRModule({"main": network}))
    nodes = []
    relay.analysis.post_order_visit(module["main"], nodes.append)
    for _ in range(int(sys.argv[2])):
        edit_once(module, [node for node in nodes if isinstance(node, relay.Call)])
