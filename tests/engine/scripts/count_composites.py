"""Applies the `patterns` of a file to its `mod` on bare TVM, and prints the calls to each composite as JSON."""

import json
import runpy
import sys
from collections import Counter

import tvm

names = runpy.run_path(sys.argv[1])
mod, patterns, counts = names["mod"], names["patterns"], Counter()

if hasattr(tvm, "relay"):
    relay = tvm.relay

    def count(expr):
        if isinstance(expr, relay.Call) and isinstance(expr.op, relay.Function):
            counts[str(expr.op.attrs["Composite"])] += 1

    relay.analysis.post_order_visit(relay.transform.MergeComposite(patterns)(mod)["main"], count)
else:
    relax = tvm.relax
    mod = relax.transform.FuseOpsByPattern(patterns)(mod)
    for function in mod.functions.values():
        for block in function.body.blocks if isinstance(function, relax.Function) else ():
            callees = (getattr(binding.value, "op", None) for binding in block.bindings)
            counts.update(str(mod[op].attrs["Composite"]) for op in callees if isinstance(op, tvm.ir.GlobalVar))
print(json.dumps(counts))
