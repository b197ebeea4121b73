"""Costs, symbolic sizes and the origins of kernels, held against what TVM prints and what its VM does."""

import json
import math
import re
import runpy

import pytest
from support import SCRIPTS, cli, in_process, slow, write

import passlens
from passlens.passes.trace import BadInput, trace_file

SIZES = {"seq_len": 9, "past_len": 5}


@pytest.fixture(scope="module")
def decoder(tmp_path_factory):
    path = tmp_path_factory.mktemp("costs") / "decoder.passlens"
    assert cli("export", SCRIPTS / "decoder.py", "-o", path, "--fix-seconds", "0").returncode == 0
    return path


def answer(*arguments):
    status, output = in_process(*arguments, "--json")
    assert status == 0
    return json.loads(output)


def all_steps(steps):
    return [inner for step in steps for inner in (step, *all_steps(step["children"]))]


def costs_by_pass(decoder, *options):
    return {step["name"]: step["cost"] for step in all_steps(answer("info", decoder, *options)["steps"])}


def sizes_in(text, call):
    """The shape that each such call is given in TVM's own text, as a number of elements."""
    shapes = re.findall(rf"{call}\(R\.shape\(\[(.*?)\]\)", text)
    return [math.prod(eval(f"[{shape}]", dict(SIZES))) for shape in shapes]


@pytest.mark.parametrize("function", [slow("prefill"), "decode"])
def test_figures_are_those_in_tvms_text(decoder, function):
    trace = trace_file.load(decoder)
    costs = costs_by_pass(decoder, "--function", function, *(f"--size={name}={size}" for name, size in SIZES.items()))

    def text(name):
        return trace.function(trace.find(name)[1].after, function).text

    for name in ("LegalizeOps", "FuseTIR", "RewriteDataflowReshape"):
        assert costs[name]["kernels"] == text(name).count("R.call_tir(")
        assert costs[name]["planned_bytes"] is None
    assert costs["FuseOps"] == costs["FuseTIR"]
    assert costs["RewriteDataflowReshape"] == costs["CallTIRRewrite"]
    assert costs["VMShapeLower"]["kernels"] == costs["CallTIRRewrite"]["kernels"]
    *inner, _result = sizes_in(text("CallTIRRewrite"), "builtin.alloc_tensor")
    assert costs["CallTIRRewrite"]["intermediate_bytes"] == 4 * sum(inner)
    for name in ("StaticPlanBlockMemory", "LowerAllocTensor", "LowerRuntimeBuiltin"):
        storages = sizes_in(text(name), "alloc_storage")
        assert (costs[name]["planned_bytes"], costs[name]["storages"]) == (sum(storages), len(storages))
    assert costs["VMShapeLower"]["planned_bytes"] is None  # the sizes are on the shape heap


@pytest.mark.slow
def test_a_size_is_given_or_else_bounded_or_else_a_formula(decoder):
    assert answer("info", decoder)["sizes"] == [
        {"name": "past_len", "value": None, "bound_of": None},
        {"name": "seq_len", "value": 128, "bound_of": "prefill"},
    ]
    bounded, given = (costs_by_pass(decoder, "--function=prefill", *size) for size in ([], ["--size=seq_len=128"]))
    assert bounded == given != costs_by_pass(decoder, "--function=prefill", "--size=seq_len=4")
    open_cost, given = (costs_by_pass(decoder, *size)["FuseOps"] for size in ([], ["--size=past_len=5"]))
    formula = open_cost["intermediate_formula"].replace(",", "").replace("×", "*")
    assert open_cost["intermediate_bytes"] is None
    assert eval(formula, dict(SIZES)) == given["intermediate_bytes"]


def test_sizes_stay_with_a_result_and_its_trace(decoder, tmp_path):
    saved = passlens.trace(decoder, sizes={"past_len": 5}).save(tmp_path / "sized.passlens")
    assert "past_len = 5 (from --size)" in in_process("info", saved)[1]
    with pytest.raises(BadInput, match="Did you mean past_len"):
        passlens.trace(decoder, sizes={"pastlen": 5})


def test_a_size_above_the_bound_that_memory_was_planned_for_is_pointed_out(decoder):
    at_bound, above = (in_process("info", decoder, f"--size=seq_len={size}")[1] for size in (128, 129))
    assert "seq_len = 128 (from --size)." in at_bound
    assert "seq_len = 129 (from --size; TVM plans memory for at most 128)." in above


@pytest.mark.slow
def test_each_operator_is_in_one_launch_of_its_own_layer(decoder):
    trace = trace_file.load(decoder)
    kernels = answer("explain", decoder, "--op", "matmul")["kernels"]
    calls = [(kernel["name"], call) for kernel in kernels for call in kernel["calls"]]
    for function in ("prefill", "decode"):
        before, after = (trace.function(step.after, function).text for step in (trace.steps[0], trace.steps[-1]))
        own = [(name, call["operators"]) for name, call in calls if call["function"] == function]
        traced = [(op["name"], name) for name, operators in own for op in operators if op["op"] == "relax.matmul"]
        assert sorted(op for op, _ in traced) == sorted(re.findall(r"(\w+): .* = R\.matmul\(", before))
        assert sorted(name for _, name in traced) == sorted(re.findall(r"(\w*matmul\w*)\(", after))
        gated = [operators[0]["layer"] for name, operators in own if "silu" in name]
        assert gated == ["layers.0.gate_proj", "layers.1.gate_proj"]


def test_from_a_layer_to_its_kernel_and_back(decoder):
    by_layer = answer("explain", decoder, "--op", "layers.1.down_proj", "--function", "decode")["kernels"]
    (fused,) = (kernel["name"] for kernel in by_layer if kernel["name"].startswith("fused_"))
    (kernel,) = answer("explain", decoder, "--op", fused)["kernels"]
    assert kernel["layers"] == ["layers.0.down_proj", "layers.1.down_proj"]
    assert [[op["op"] for op in call["operators"]] for call in kernel["calls"]] == [["relax.matmul", "relax.add"]] * 2
    assert [(made["name"], made["action"]) for made in kernel["passes"] if made["action"] != "transformed"] == [
        ("LegalizeOps", "lowered"),
        ("FuseOps", "grouped"),
        ("FuseTIR", "compiled"),
        ("CallTIRRewrite", "called"),
    ]


@pytest.mark.slow
def test_figures_are_what_the_vm_does(decoder):
    import numpy as np
    import tvm
    from tvm import relax

    source = runpy.run_path(str(SCRIPTS / "decoder.py"))
    fused = source["passes"][0](source["mod"])
    vm = relax.VirtualMachine(relax.build(fused, "llvm", relax_pipeline="default_build"), tvm.cpu())
    calls = []

    def instrument(function, name, is_before, result, *arguments):
        if is_before:
            calls.append((name, arguments[1][0] if name == "vm.builtin.alloc_storage" else None))

    vm.set_instrument(instrument)
    for function in ("prefill", "decode"):
        calls.clear()
        types = [param.ty for param in fused[function].params]
        shapes = [[SIZES.get(str(size)) or int(size) for size in ty.shape.values] for ty in types]
        vm[function](*(tvm.runtime.tensor(np.zeros(shape, str(ty.dtype.dtype))) for shape, ty in zip(shapes, types)))
        sizes = [f"--size={name}={size}" for name, size in SIZES.items()]
        cost = costs_by_pass(decoder, "--function", function, *sizes)["LowerRuntimeBuiltin"]
        assert cost["kernels"] == sum(not name.startswith(("vm.builtin.", "shape_func")) for name, _ in calls)
        assert cost["planned_bytes"] == sum(size for _, size in calls if size)


RELAY_BUILD = """
import sys
import numpy as np
import tvm
from tvm import relay
from tvm.relay.frontend.common import set_span

y = relay.var("x", shape=(1, 8))
for block in range(2):
    y = set_span(relay.nn.dense(y, relay.const(np.full((8, 8), block, "float32"))), f"block{block}/dense")
    y = set_span(relay.nn.relu(y), f"block{block}/relu")
mod, target = tvm.IRModule.from_expr(y), "llvm -mtriple=x86_64-linux-gnu"
relay.build(mod, target) if sys.argv[1] == "graph" else relay.vm.VMCompiler().optimize(mod, target)
"""


@pytest.mark.slow
@pytest.mark.parametrize(("executor", "planned"), [("graph", None), ("vm", 64)])
def test_relay_is_followed_through_its_build(tmp_path, executor, planned):
    trace = tmp_path / "build.passlens"
    assert cli("run", "-o", trace, write(tmp_path, "build.py", RELAY_BUILD), executor).returncode == 0
    cost = answer("info", trace)["costs"]["main"]
    assert (cost["kernels"], cost["intermediate_bytes"], cost["planned_bytes"]) == (2, 32, planned)
    (kernel,) = answer("explain", trace, "--op", "block1/relu")["kernels"]
    assert (kernel["count"], kernel["layers"]) == (2, ["block1/dense", "block1/relu"])
    assert [made["name"] for made in kernel["passes"] if made["action"] in ("grouped", "compiled")] == [
        "FuseOps",
        "LowerTE",
    ]


@pytest.mark.slow
def test_a_misspelt_kernel_gets_a_near_name(decoder):
    with pytest.raises(BadInput, match="Did you mean fused_matmul3_add"):
        in_process("explain", decoder, "--op", "fused_matmul3_ad")
