"""The pipelines of one model. A case is named `KIND.SEED` if it has a wrong pass, and else after its sound passes.

Usage: pipelines.py MODEL CASE...    runs each case as a Sequential of that name
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import Any

import tvm
from dialect import IS_RELAY, Site, const, ir, is_const, op, replaced, sites_of, typed, value_of
from models import load
from rewrites import WRONG, bounds, has_constant, is_residual

T = ir.transform
if IS_RELAY:
    BEFORE = [T.EliminateCommonSubexpr(), T.SimplifyInference(), T.CanonicalizeOps(), T.SimplifyExpr()]
    AFTER = [T.EliminateCommonSubexpr(), T.SimplifyInference(), T.FoldConstant(), T.DeadCodeElimination()]
else:
    ADD = ir.dpl.is_op("relax.add")(ir.dpl.wildcard(), ir.dpl.wildcard())
    BEFORE = [T.EliminateCommonSubexpr(), T.DecomposeOpsForInference(), T.CanonicalizeBindings()]
    AFTER = [*BEFORE, T.DeadCodeElimination(), T.FuseOpsByPattern([("npu.add", ADD)])]


def run(module: Any, passes: list[Any], name: str = "sequential") -> Any:
    with tvm.transform.PassContext(opt_level=3):
        return tvm.transform.Sequential(passes, name=name)(
            module.clone() if not IS_RELAY else tvm.IRModule(module.functions)
        )


def rewrite_pass(name: str, fits: Callable[[Site], object], make: Callable[[Site, Random], Any], seed: str) -> Any:
    """A pass that rewrites one of the sites that fit, chosen by the seed."""

    def transform(module: Any, context: Any) -> Any:
        module, random = typed(module), Random(seed)
        if not (sites := [site for site in sites_of(module) if fits(site)]):
            return module
        site = random.choice(sites)
        return replaced(module, site, lambda: make(site, random))

    return tvm.transform.module_pass(transform, opt_level=0, name=name)


def is_sum_of_three(site: Site) -> bool:
    return site.op == "add" and is_residual(site) and site.inputs[1] is not None and site.inputs[1].op == "add"


def reassociate(site: Site, random: Random) -> Any:
    assert site.inputs[1]
    return op("add", op("add", site.args[0], site.inputs[1].args[0]), site.inputs[1].args[1])


def is_scaled(site: Site) -> bool:
    if site.op == "divide":
        return has_constant(site)
    source = site.inputs[0] if site.op == "nn.dense" and has_constant(site) else None
    return source is not None and source.op == "multiply" and is_const(source.args[1])


def fold_scale(site: Site, random: Random) -> Any:
    """Multiplies by a divisor's reciprocal, or moves a factor into the weights that follow it."""
    if site.op == "divide":
        return op("multiply", site.args[0], const(1 / value_of(site.args[1]), site.dtype))
    assert site.inputs[0]
    x, factor = site.inputs[0].args
    return op("nn.dense", x, const(value_of(site.args[1]) * value_of(factor), site.dtype))


def minimum_and_maximum(site: Site, random: Random) -> Any:
    low, high = (const(bound, site.dtype) for bound in bounds(site))
    return op("minimum", op("maximum", site.args[0], low), high)


def controls(model: str) -> dict[str, list[Any]]:
    """Sound pipelines, most of which change how the results are rounded."""
    own = [
        rewrite_pass("Reassociate", is_sum_of_three, reassociate, model),
        rewrite_pass("FoldScale", is_scaled, fold_scale, model),
    ]
    if IS_RELAY:
        layout = T.ConvertLayout({name: ["NHWC", "default"] for name in ("nn.conv2d", "qnn.conv2d")})
        found = {"fusion": [T.SimplifyInference(), T.FoldConstant(), T.FoldScaleAxis(), T.SimplifyExpr(), T.FuseOps()]}
    else:
        layout = T.ConvertLayout({"relax.nn.conv2d": ["NHWC", "OHWI"]})
        fusion = [T.LegalizeOps(), T.AnnotateTIROpPattern(), T.FuseOps(), T.FuseTIR()]
        found = {"fusion": [T.DecomposeOpsForInference(), *fusion]}
    if "float" in model and not model.endswith(".tflite"):
        found["algebra"] = own
    if model.endswith("-float32"):
        # Relax's ToMixedPrecision fails on a clip.
        split_clip = rewrite_pass("SplitClip", lambda site: site.op == "clip", minimum_and_maximum, model)
        found["mixed_precision"] = [split_clip, T.ToMixedPrecision()]
    if model.startswith("transformer"):
        found["parallel"] = [T.CombineParallelDense(to_batch=False) if IS_RELAY else T.CombineParallelMatmul()]
    if model in ("cnn-float32", "cnn-float16", "int8"):
        found["layout"] = [layout]
    if IS_RELAY and model.endswith("-float32"):
        found["fast_math"] = [T.FastMath()]
    if IS_RELAY and model == "qdq":
        found["to_integer"] = [T.FakeQuantizationToInteger()]
    if IS_RELAY and (model == "int8" or model.endswith(".tflite")):
        found["canonicalize"] = [ir.qnn.transform.CanonicalizeOps()]
    if not IS_RELAY and model.startswith("cnn"):
        found["in_place"] = [T.DataflowUseInplaceCalls()]
    return found


def passes_of(model: str, case: str) -> list[Any]:
    """A sound pass comes before the wrong one. One follows it in one case of five, since that costs more builds."""
    if "." not in case:
        return controls(model)[case]
    seed, kind = f"{Path(model).name} {case}", case.partition(".")[0]
    random = Random(f"passes of {seed}")
    # The first choice removes no kind's sites. The others take norms apart.
    before = random.choice(BEFORE[:1] if kind in ("wrong_epsilon", "unbiased_variance") else BEFORE)
    after = random.choice([sound for sound in AFTER if sound is not before])
    return [before, rewrite_pass("Planted", WRONG[kind].fits, WRONG[kind].make, seed), after][
        : 3 if random.random() < 0.2 else 2
    ]


if __name__ == "__main__":
    original = load(sys.argv[1])
    cases = {name: passes_of(sys.argv[1], name) for name in sys.argv[2:]}
    prepared = functools.cache(lambda sound: run(original, [sound], f"before {sound.info.name}"))
    for name in sorted(cases, key=lambda name: cases[name][0].info.name):  # neighbours share their first builds
        if "." in name and len(cases[name]) == 2:  # the sound pass is checked once, not for each mutant
            run(prepared(cases[name][0]), cases[name][1:], name)
        else:
            run(original, cases[name], name)
