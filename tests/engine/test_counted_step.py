"""Operators are counted in the module that the pipeline goes on with, however its passes are nested."""

import pytest
from support import RELAX, RELAY, cli, json_of, write

LOWERING = f"""{RELAX}
@I.ir_module
class mod:
    @R.function
    def main(x: T4):
        with R.dataflow():
            y = R.abs(R.sigmoid(R.tanh(R.exp(x))))
            R.output(y)
        return y

@tvm.register_global_func("relax.ext.npu")
def generate(functions, options, constants):
    return []

Sequential = tvm.transform.Sequential
table = [("npu." + op, is_op("relax." + op)(wildcard())) for op in ("exp", "tanh", "sigmoid")]
fuse, merge = relax.transform.FuseOpsByPattern(table), relax.transform.MergeCompositeFunctions()
legalize, codegen = relax.transform.LegalizeOps(), relax.transform.RunCodegen()

def annotating(entries):
    return relax.transform.FuseOpsByPattern(entries, annotate_codegen=True)

def own(inner):
    return tvm.transform.module_pass(lambda mod, _: inner(mod).with_attr("owner", 1), 0, "Own")
"""
OWN_PASS = f"""{RELAY}
scale = relay.var("scale", shape=(4, 4))
mod = tvm.IRModule.from_expr(relay.Function([x, scale], relay.tanh(relay.exp(relay.abs(x))) * scale))
table = [("npu." + op, is_op(op)(wildcard())) for op in ("abs", "exp", "tanh")]
T = relay.transform
usual = [T.MergeComposite(table), T.AnnotateTarget("npu"), T.MergeCompilerRegions(), T.PartitionGraph()]
partition = tvm.transform.Sequential([T.InferType(), *usual])
probe = tvm.IRModule.from_expr(relay.exp(relay.var("probe", shape=(1,))))

def bound(mod):
    main = relay.build_module.bind_params_by_name(mod["main"], {{"scale": np.ones((4, 4), "float32")}})
    return tvm.IRModule.from_expr(main)

def own(work):
    return tvm.transform.module_pass(lambda mod, _: work(mod), 0, "Own")
"""


def counted(folder, source, passes, *options):
    report = json_of("coverage", write(folder, "model.py", f"{source}\npasses = [{passes}]"), *options)
    causes = {row["op"]: row["cause"] for row in report["host"]}
    return report["operators"]["offloaded"], sum(report["regions"].values()), causes


@pytest.mark.parametrize(
    "passes",
    [
        "fuse, merge, legalize",
        "Sequential([fuse, merge, legalize])",
        "Sequential([fuse, merge, codegen])",
        "fuse, Sequential([Sequential([merge, codegen]), legalize])",
        "own(Sequential([fuse, merge, legalize]))",
    ],
)
def test_the_count_is_taken_before_lowering(tmp_path, passes):
    assert counted(tmp_path, LOWERING, passes) == (3, 1, {"relax.abs": "unsupported"})


@pytest.mark.parametrize(
    "passes",
    [
        "own(lambda mod: partition(bound(mod)))",
        "own(lambda mod: partition(bound(mod)).with_attr('owner', tvm.runtime.String('npu')))",
        "partition, own(lambda mod: partition(probe) and mod)",
    ],
)
def test_a_pass_that_partitions_inside_itself_counts_as_its_result(tmp_path, passes):
    assert counted(tmp_path, OWN_PASS, passes) == (3, 1, {"multiply": "unsupported"})


@pytest.mark.parametrize("discarded", ["bound(mod)", "probe"])
def test_a_partitioning_that_is_thrown_away_offloads_nothing(tmp_path, discarded):
    offloaded, regions, host = counted(tmp_path, OWN_PASS, f"own(lambda mod: partition({discarded}) and bound(mod))")
    assert (offloaded, regions, host.keys()) == (0, 0, {"abs", "exp", "tanh", "multiply"})


def partitioned(folder, body):
    function = f"{LOWERING}\ndef partition(mod):\n    {body}"
    return counted(folder, function, "", "--partition", f"{folder / 'model.py'}:partition")


@pytest.mark.parametrize("lowered", ["legalize(codegen(mod))", "legalize(mod)", "legalize(mod).with_attr('owner', 1)"])
def test_what_a_function_lowers_counts_and_not_what_it_throws_away(tmp_path, lowered):
    assert partitioned(tmp_path, f"merge(fuse(mod)); return {lowered}")[:2] == (0, 0)


def test_a_build_that_a_function_throws_away_is_not_blamed(tmp_path):
    found = partitioned(tmp_path, "mod = annotating(table[:1])(mod); legalize(mod); return mod")
    assert found == (1, 1, dict.fromkeys(["relax.tanh", "relax.sigmoid", "relax.abs"], "unsupported"))


def test_a_compiled_region_counts_as_its_operators(tmp_path):
    early, late = "annotating(table[:2]), codegen, annotating(table[2:])", "annotating(table)"
    reports = [
        json_of("coverage", write(tmp_path, "model.py", f"{LOWERING}\npasses = [{own}]")) for own in (early, late)
    ]
    for field in ("operators", "work", "regions", "targets", "composites", "crossing"):
        assert reports[0][field] == reports[1][field]
    assert counted(tmp_path, LOWERING, "fuse, merge, codegen", "--step", 3) == (3, 1, {"relax.abs": "unsupported"})


def test_check_sees_a_loss_of_a_target_that_is_compiled_first(tmp_path):
    passes = "passes = [annotating(table[{}:2]), codegen, annotating(table[2:]), codegen]"
    write(tmp_path, "passlens.toml", '[[model]]\nsource = "model.py"')
    write(tmp_path, "model.py", LOWERING + passes.format(0))
    assert cli("check", "--update", cwd=tmp_path).returncode == 0
    write(tmp_path, "model.py", LOWERING + passes.format(1))
    result = cli("check", "-o", "comment.md", cwd=tmp_path)
    assert result.returncode == 1 and "Operators of npu.exp went back to the host" in result.stdout


def test_the_boundaries_say_that_a_later_pass_takes_operators_back(tmp_path):
    source = write(tmp_path, "model.py", f"{OWN_PASS}\npasses = [own(lambda mod: partition(mod) and bound(mod))]")
    assert (
        "Step 1, Own, ends with 0 offloaded operators, where this step has 3"
        in cli("explain", source, "--boundaries").stdout
    )


def test_check_refuses_a_model_on_which_nothing_runs(tmp_path):
    write(tmp_path, "model.py", f"{LOWERING}\nmod = codegen(annotating(table)(mod))")
    write(tmp_path, "passlens.toml", '[[model]]\nsource = "model.py"')
    result = cli("check", "--update", cwd=tmp_path)
    assert result.returncode == 2 and "nothing to check" in result.stdout + result.stderr


def test_the_comment_on_a_lowered_module_names_the_operators_on_the_host(tmp_path):
    source = write(tmp_path, "model.py", f"{LOWERING}\npasses = [Sequential([fuse, merge, codegen, legalize])]")
    cli("export", source, "-o", tmp_path / "comment.md")
    assert (
        (tmp_path / "comment.md")
        .read_text()
        .startswith("### 1 of 4 operators is on the host; look first at `relax.abs`")
    )


@pytest.mark.parametrize(("kept", "offloaded"), [("first", 3), ("second", 1), ("mod", 0)])
def test_the_candidate_that_a_function_keeps_is_counted(tmp_path, kept, offloaded):
    candidates = "first, second = (codegen(annotating(own)(mod)) for own in (table, table[:1]))"
    *counts, host = partitioned(tmp_path, f"{candidates}; return legalize({kept})")
    assert counts == [offloaded, offloaded] and host["relax.abs"] == "unsupported"


def test_a_suggestions_share_is_of_the_whole_model(tmp_path):
    passes = "passes = [annotating(table[:2]), codegen, annotating(table[2:])]"
    merged = (
        LOWERING.replace("R.exp(x)", "R.matmul(x, x)")
        .replace('"exp"', '"matmul"')
        .replace("(wildcard())", "(*[wildcard()] * (1 + (op == 'matmul')))")
    )
    shares = [
        json_of("suggest", write(tmp_path, "model.py", merged + own))["work"]
        for own in (passes, passes.replace("codegen, ", ""))
    ]
    assert shares[0] == shares[1]


def test_coverage_says_when_the_hosts_operators_are_not_the_models(tmp_path):
    compiled = write(tmp_path, "compiled.py", f"{LOWERING}\nmod = codegen(annotating(table)(mod))")
    assert "an external call counts as one operator" in cli("coverage", compiled).stdout
    passes = "passes = [fuse, merge, codegen, legalize, own.ToNonDataflow(), own.CallTIRRewrite()]"
    lowered = write(tmp_path, "lowered.py", f"{LOWERING}\nown = relax.transform\n{passes}")
    assert "This module is lowered" in cli("coverage", lowered, "--step", 6).stdout
    assert "This module is lowered" not in cli("coverage", lowered).stdout


def test_a_function_that_fails_to_bind_the_weights_is_told_that_they_are_bound(tmp_path):
    source = f"""{OWN_PASS}
params = {{"scale": np.ones((4, 4), "float32")}}

def offload(mod):
    return partition(mod) if mod["main"].params[1] else mod
"""
    path = write(tmp_path, "model.py", source)
    result = cli("info", path, "--partition", f"{path}:offload")
    assert "passlens bound the source's `params` before offload ran" in result.stdout + result.stderr


def test_a_relax_pattern_is_drawn_in_relaxs_words(tmp_path):
    table = 'patterns = [("npu.exp", is_op("relax.exp")(is_const()))]'
    cli("export", write(tmp_path, "model.py", f"{LOWERING}\n{table}"), "--view", "explain", "-o", tmp_path / "miss.svg")
    assert ">is_const()<" in (tmp_path / "miss.svg").read_text()
