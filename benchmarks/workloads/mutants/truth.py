"""Bare TVM's answer: how far each wrong pass moves the results of the built module. No passlens code runs here.

Usage: truth.py MODEL SEED [KIND...]
Prints JSON with the names of the controls, and each mutant's largest change as a share of the largest result.
"""

from __future__ import annotations

import functools
import json
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import tvm
from dialect import IS_RELAY, dtype_of, ir, shape_of, sites_of
from models import load
from pipelines import controls, passes_of, run
from rewrites import WRONG

# The spread of the data, and the value of a symbolic size.
DRAWS = [(1, 3), (1, 8), (1, 21), (1, 70), (0.25, 12), (0.25, 40), (4, 5), (4, 130)]


def inputs_for(parameter: Any) -> list[np.ndarray]:
    random, dtype, arrays = np.random.default_rng(1), dtype_of(parameter), []
    for spread, symbolic in DRAWS:
        data = random.normal(0, spread, [size or symbolic for size in shape_of(parameter)])
        if "int" in dtype:
            limits = np.iinfo(dtype)
            data = (data * 32 + (limits.min + limits.max) / 2).round().clip(limits.min, limits.max)
        arrays.append(data.astype(dtype))
    return arrays


def build_relay(modules: list[Any]) -> Callable[[np.ndarray], list[np.ndarray]]:
    """One build for all the modules, so that they share kernels. At level 0, TVM merges and fuses no calls."""
    from tvm.contrib import graph_executor

    x = ir.var("x", modules[0]["main"].params[0].checked_type)
    results = [ir.bind(module["main"].body, {module["main"].params[0]: x}) for module in modules]
    target = "llvm -mtriple=" + tvm.get_global_func("tvm.codegen.llvm.GetProcessTriple")()
    required = ["AlterOpLayout"] if "bfloat16" in str(modules[0]) else []  # or else dense and conv2d give garbage
    with tvm.transform.PassContext(0, required, disabled_pass=["SimplifyExpr", "SimplifyExprPostAlterOp"]):
        together = ir.transform.InferType()(tvm.IRModule.from_expr(ir.Function([x], ir.Tuple(results))))
        library = ir.build(ir.qnn.transform.CanonicalizeOps()(together), target)
    executor = graph_executor.GraphModule(library["default"](tvm.cpu()))

    def execute(data: np.ndarray) -> list[np.ndarray]:
        executor.run(x=data)
        return [executor.get_output(at).numpy() for at in range(len(modules))]

    return execute


def build_relax(modules: list[Any]) -> Callable[[np.ndarray], list[np.ndarray]]:
    """One build for all the modules, so that they share kernels. Only main's name can be in two of them."""
    together = tvm.IRModule()
    for at, module in enumerate(modules):
        for var, function in module.functions.items():
            if var.name_hint == "main":
                together[f"main{at}"] = ir.utils.copy_with_new_vars(function).with_attr("global_symbol", f"main{at}")
            else:
                together[var] = function
    machine = ir.VirtualMachine(ir.build(together, "llvm"), tvm.cpu())
    return lambda data: [machine[f"main{at}"](tvm.runtime.tensor(data)).numpy() for at in range(len(modules))]


def change(before: np.ndarray, after: np.ndarray) -> float:
    before, after = before.astype("float64"), after.astype("float64")
    assert abs(before).max() < 1000, "TVM's build of the sound module gives garbage"
    return float(np.nan_to_num(abs(after - before), nan=np.inf).max() / abs(before).max())


def main(model: str, seed: str, *kinds: str) -> None:
    original, modules, positions = load(model), [], {}

    @functools.cache
    def prepared(sound: Any) -> int:
        modules.append(run(original, [sound]))
        return len(modules) - 1

    sites = sites_of(original)
    for kind in kinds or WRONG:
        if any(map(WRONG[kind].fits, sites)):
            sound, planted, *_ = passes_of(model, f"{kind}.{seed}")
            before = prepared(sound)
            positions[f"{kind}.{seed}"] = before, len(modules)
            modules.append(run(modules[before], [planted]))
    changes = {}
    if modules:
        execute = (build_relay if IS_RELAY else build_relax)(modules)
        draws = [execute(data) for data in inputs_for(original["main"].params[0])]
        changes = {case: max(change(draw[old], draw[new]) for draw in draws) for case, (old, new) in positions.items()}
    print(json.dumps({"controls": [*controls(model)], "changes": changes}))


main(*sys.argv[1:])
