"""Runs seeded pipelines on a network, each with one wrong rewrite at a random place, and writes down where.

Usage: planted_faults.py relay|relax NETWORK SEED COUNT OUTPUT
"""

import importlib
import json
import random
import sys

import numpy as np
import tvm
from networks import NETWORKS, Builder

DIALECT, NETWORK, SEED, COUNT, OUTPUT = sys.argv[1:]
rng = random.Random(int(SEED))
ir = importlib.import_module(f"tvm.{DIALECT}")
T, ops = ir.transform, ir if DIALECT == "relay" else ir.op


class Trained(Builder):
    def weight(self, *shape):
        if len(shape) == 1:
            return super().weight(*shape)
        return ir.const(self.random.normal(0, np.prod(shape[1:]) ** -0.5, shape).astype("float32"))


def scaled(call):
    return ops.multiply(call, ir.const(1.5))


def dropped(call):
    return call.args[0]


# Each changes the results wherever it is. A scaled sum would not before a norm, nor would another bias for the keys.
WRONG = {
    "nn.relu": [lambda call: ops.abs(*call.args), dropped],
    "add": [lambda call: ops.tanh(call), lambda call: ops.multiply(*call.args)],
    "subtract": [lambda call: ops.subtract(call.args[1], call.args[0])],
    "multiply": [lambda call: ops.add(*call.args)],
    "erf": [lambda call: ops.sigmoid(*call.args), dropped],
    "sqrt": [dropped],
    "nn.softmax": [lambda call: ops.nn.softmax(*call.args, axis=0)],
    "nn.conv2d": [scaled],
    "nn.dense": [scaled],
    "matmul": [scaled],
}


def op_of(call):
    return getattr(call.op, "name", "").replace("relax.", "") if isinstance(call, ir.Call) else ""


def rewritten(module, target, make):
    if DIALECT == "relay":

        class Mutator(ir.ExprMutator):
            def visit_call(self, call):
                new = ir.Call(call.op, [self.visit(argument) for argument in call.args], call.attrs, span=call.span)
                return make(new) if call.same_as(target) else new

        return T.InferType()(tvm.IRModule({"main": Mutator().visit(module["main"])}))

    @ir.expr_functor.mutator
    class Mutator(ir.PyExprMutator):
        def visit_call_(self, call):
            new = self.visit_expr_post_order(call)
            return make(new) if call.same_as(target) else new

    return tvm.IRModule({"main": Mutator().visit_expr(module["main"])})


@tvm.transform.module_pass(opt_level=0, name="Planted")
def plant(module, _):
    calls = []
    ir.analysis.post_order_visit(module["main"], lambda expr: op_of(expr) in WRONG and calls.append(expr))
    target = rng.choice([call for call in calls if not all("Const" in type(arg).__name__ for arg in call.args)])
    make = rng.choice(WRONG[op_of(target)])
    made = None if make is dropped else op_of(make(target))
    planted.append({"op": op_of(target), "span": target.span and target.span.source_name.name, "made": made})
    return rewritten(module, target, make)


if DIALECT == "relay":
    sound = [T.SimplifyInference(), T.FoldConstant(), T.SimplifyExpr(), T.EliminateCommonSubexpr(), T.FoldScaleAxis()]
    ending = [T.FuseOps()]
else:
    sound = [
        T.DecomposeOpsForInference(),
        T.CanonicalizeBindings(),
        T.EliminateCommonSubexpr(),
        T.DeadCodeElimination(),
    ]
    ending = [T.FuseOpsByPattern([("npu.add", ir.dpl.is_op("relax.add")(ir.dpl.wildcard(), ir.dpl.wildcard()))])]
network, planted = NETWORKS[NETWORK](Trained(DIALECT)), []
for _ in range(int(COUNT)):
    pipeline = rng.sample(sound, rng.randint(1, 3))
    pipeline.insert(rng.randint(0, len(pipeline)), plant)
    with tvm.transform.PassContext(opt_level=3):
        tvm.transform.Sequential([*pipeline, *ending], name="Drawn")(tvm.IRModule(network.functions))
with open(OUTPUT, "w") as file:
    json.dump(planted, file)
