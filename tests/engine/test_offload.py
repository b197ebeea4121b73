"""Each operator on the host has one reason, and taking that reason away offloads it on real TVM."""

import json
from collections import Counter

import pytest
from support import BLOCKS, CASES, RELAY, TRACES, cli, json_of, minilm, slow, write

RESNET = """
from tvm import relay
from tvm.relay import testing

mod = relay.transform.InferType()(testing.resnet.get_workload(num_layers=18)[0])
"""
# One entry or rule for each kind of reason. With its name in `mended`, that reason is gone.
TABLE = """
import tvm
from tvm import relay
from tvm.relay.dataflow_pattern import is_op, wildcard

mended = {mended!r}
checked, missed, refused, unknown, stray = {ops!r}
tvm.ir.register_op_attr(refused, "target.npu", lambda call: len(call.args) > 5 or mended == "target_check")
if mended == "unsupported":
    tvm.ir.register_op_attr(unknown, "target.npu", lambda call: True)
wanted = is_op(missed)(None)
patterns = [
    ("npu.checked", is_op(checked)(None), lambda call: len(call.args) > 5 or mended == "check"),
    ("npu.missed", wanted if mended == "attr" else wanted.has_attr({{"axis": 7}})),
    ("npu.stray" if mended == "no_target" else "stray", is_op(stray)(None)),
]
"""
CAUSES = ["check", "attr", "target_check", "unsupported", "no_target"]
OPERATORS = {
    "resnet18": ["nn.conv2d", "nn.softmax", "nn.max_pool2d", "nn.relu", "nn.dense"],
    "minilm": ["nn.batch_matmul", "nn.softmax", "erf", "sqrt", "take"],
}


def host_causes(report):
    return {(group["op"], group["cause"]) for group in report["host"]}


@pytest.mark.parametrize("model", OPERATORS)
@pytest.mark.slow
def test_every_host_operator_has_a_reason_and_removing_it_offloads_the_operator(model, tmp_path):
    source = minilm() if model == "minilm" else [write(tmp_path, "resnet.py", RESNET)]
    passes = "--passes=MergeComposite,AnnotateTarget('npu'),MergeCompilerRegions"

    def coverage(mended):
        table = write(tmp_path, "table.py", TABLE.format(mended=mended, ops=OPERATORS[model]))
        return json_of("coverage", *source, "--patterns", table, passes)

    before = coverage(None)
    assert sum(group["count"] for group in before["host"]) == before["operators"]["total"]
    assert sum(group["work"] for group in before["host"]) == before["work"]["total"]
    assert set(zip(OPERATORS[model], CAUSES)) <= host_causes(before)
    assert {group["cause"] for group in before["host"]} == set(CAUSES)
    for op, cause in zip(OPERATORS[model], CAUSES):
        assert host_causes(before) - host_causes(coverage(cause)) == {(op, cause)}


@pytest.mark.slow
def test_the_shipped_table_on_resnet18_blames_each_operators_own_rule_or_miss():
    report = json_of("coverage", "resnet18", "--patterns", "arm_compute_lib")
    groups = {group["op"]: group for group in reversed(report["host"])}
    assert (report["host"][0]["op"], report["host"][0]["count"], report["host"][0]["cause"]) == (
        "nn.conv2d",
        21,
        "check",
    )
    assert (groups["nn.max_pool2d"]["cause"], groups["nn.max_pool2d"]["work"]) == ("target_check", 64 * 56 * 56 * 9)
    assert groups["nn.max_pool2d"]["check"]["condition"] == 'attrs.layout != "NHWC"'
    assert (groups["nn.softmax"]["cause"], groups["multiply"]["cause"]) == ("unsupported", "unsupported")
    assert 1.8e9 < report["work"]["total"] < 1.9e9


CHAIN = f"""{RELAY}
mod = tvm.IRModule.from_expr(relay.sqrt(relay.tanh(relay.abs(relay.exp(relay.nn.relu(x))))))
T = relay.transform
"""


def decided(*arguments):
    return [operator["decided_by"] for operator in json_of("explain", *arguments)["operators"]]


def test_an_operator_is_not_blamed_for_the_miss_of_its_user(tmp_path):
    source = write(tmp_path, "user.py", CHAIN + 'patterns = [("npu.a", is_op("exp")(is_op("nn.dense")(None)))]')
    assert [operator["cause"] for operator in decided(source, "--op", "nn.relu")] == ["unsupported"]


def test_an_earlier_pattern_pass_and_a_later_pass_decide_too(tmp_path):
    passes = """
@relay.transform.function_pass(opt_level=0, name="Negate")
def negate(function, module, context):
    return function if "Compiler" in (function.attrs or {}) else relay.Function(function.params, -function.body)

first = [("npu.exp", is_op("exp")(None), lambda call: len(call.args) > 1)]
passes = [T.InferType(), T.MergeComposite(first), T.MergeComposite([("npu.tanh", is_op("tanh")(None))]),
          T.AnnotateTarget("npu"), T.PartitionGraph(), negate]
"""
    source = write(tmp_path, "twice.py", CHAIN + passes)
    host = {group["op"]: (group["cause"], group["step"]) for group in json_of("coverage", source)["host"]}
    assert (host["exp"], host["negative"]) == (("check", "2"), ("later_pass", "6"))
    [inside] = json_of("explain", source, "--op", "tanh", "--function", "tvmgen_default_npu_main_0")["operators"]
    assert (inside["ending"], inside["decided_by"]) == ("composite", None)


def test_a_node_by_its_name_with_the_ir_around_it():
    printed = cli("explain", CASES / "offload/conv_clip_relu.py", "--op", "%1").stdout
    assert "> %1 = clip(%0" in printed and "  %0 = nn.conv2d(" in printed
    assert "No entry mentions clip" in printed and "also keeps npu.conv_relu from matching" in printed


def test_a_rule_that_answers_otherwise_when_asked_again_is_unexplained(tmp_path):
    rule = """
answers = [True, False]
tvm.ir.register_op_attr("exp", "target.npu", lambda call: answers.pop())
passes = [T.InferType(), T.AnnotateTarget("npu")]
"""
    assert [operator["cause"] for operator in decided(write(tmp_path, "state.py", CHAIN + rule), "--op", "exp")] == [
        "unexplained"
    ]


def test_a_version_1_trace_does_not_claim_that_there_is_no_rule():
    causes = host_causes(json_of("coverage", TRACES / "version-1-resnet18-acl.passlens"))
    assert ("nn.conv2d", "check") in causes and "unsupported" not in dict(causes).values()


def test_at_least_and_the_bytes_that_cross():
    source = CASES / "offload/conv_pool.py"
    assert [cli("coverage", source, "--at-least", share).returncode for share in (66, 67)] == [0, 1]
    assert json_of("coverage", source)["crossing"] == {"values": 1, "bytes": 4 * 8 * 8 * 4}


def tables(folder, *entries):
    rows = (", ".join(f'("npu.{op}", is_op("{op}")(None))' for op in ops) for ops in entries)
    return [write(folder, f"table{number}.py", f"{RELAY}\npatterns = [{text}]") for number, text in enumerate(rows)]


def test_success_is_three_lines(tmp_path):
    [table] = tables(tmp_path, ["sqrt", "tanh", "abs", "exp", "nn.relu"])
    lines = cli("explain", write(tmp_path, "chain.py", CHAIN), "--patterns", table).stdout.splitlines()
    assert lines.pop(1).endswith("passlens added MergeComposite.")
    assert (len(lines), lines[2]) == (3, "Every operator is offloaded: 5 of 5.")


def test_a_miss_whose_operators_a_later_entry_takes_is_marked_and_not_printed(tmp_path):
    table = """
patterns = [("npu.pair", is_op("tanh")(is_op("abs")(None)) | is_op("sigmoid")(is_op("nn.relu")(None))),
            ("npu.checked", is_op("exp")(None) | is_op("sqrt")(None), lambda call: call.op.name == "sqrt"),
            ("npu.exp", is_op("exp")(None))]
"""
    source = write(tmp_path, "noise.py", CHAIN + table)
    [miss] = [miss for miss in json_of("explain", source)["patterns"][1]["misses"] if miss["cause"] == "check"]
    assert (miss["near"], miss["matters"]) == (True, False)
    assert ["said no" in cli("explain", source, *flags).stdout for flags in ([], ["--all"])] == [False, True]


@pytest.mark.parametrize("way", ["two tables", slow("two traces")])
def test_the_comment_for_a_change_to_a_table(tmp_path, way):
    source = write(tmp_path, "chain.py", CHAIN)
    old, new = tables(tmp_path, ["sqrt", "abs", "nn.relu"], ["sqrt", "tanh", "abs", "exp", "nn.relu"])
    arguments = [source, "--base-patterns", old, "--patterns", new]
    if way == "two traces":
        arguments = [tmp_path / "old.passlens", tmp_path / "new.passlens"]
        for table, trace in zip((old, new), arguments):
            cli("export", source, "--patterns", table, "-o", trace)
    for view in ([], ["--view", "explain"]):
        assert cli("export", *arguments, *view, "-o", tmp_path / "comment.md").returncode == 0
        text = (tmp_path / "comment.md").read_text()
        assert text.startswith(
            "### This change leaves 2 fewer operators on the host (`exp` -1, `tanh` -1), and regions"
        )
        assert "| `npu.tanh` | not there | 1 |" in text and text.count("new composite") == 2
    assert (tmp_path / "comment-2.png").read_bytes().startswith(b"\x89PNG")
    assert json_of("coverage", *arguments)["before"]["operators"] == {"total": 5, "offloaded": 3}


@pytest.mark.slow
def test_no_command_runs_a_check_for_what_it_does_not_show(tmp_path):
    table = f"""
def check(call):
    print("asked", file=open({str(tmp_path / "calls")!r}, "a"), flush=True)
    return True

patterns = [("npu.pair", is_op("tanh")(is_op("exp")(None)), check)]
"""
    source, calls = write(tmp_path, "lazy.py", CHAIN + table), []
    for command in (["coverage"], ["export", "-o", tmp_path / "a.md"], ["explain", "--op", "sqrt"], ["explain"]):
        (tmp_path / "calls").write_text("")
        cli(command[0], source, *command[1:])
        calls.append(bool((tmp_path / "calls").read_text()))
    assert calls == [False, False, False, True]  # only a fix makes the pattern reach its check


@pytest.mark.parametrize("dialect", ["relay", "relax"])
@pytest.mark.slow
def test_suggestions_take_minilm_from_an_empty_table_to_full_offload(dialect, tmp_path):
    table = write(tmp_path, "table.py", "patterns = []\n")
    arguments = [*minilm(), "--dialect", dialect, "--patterns", table]
    suggestions = json_of("suggest", *arguments, "--all")["suggestions"]
    table.write_text(table.read_text() + cli("suggest", *arguments, "--all").stdout)
    result = cli("coverage", *arguments, "--at-least", "100", "--json")
    assert result.returncode == 0
    stated = Counter(
        {f"npu.{suggestion['name']}": suggestion["matches_after_the_others"] for suggestion in suggestions}
    )
    assert json.loads(result.stdout)["composites"] == +stated
    found = {suggestion["name"]: suggestion for suggestion in suggestions}
    assert (found["layer_norm"]["matches"], found["layer_norm"]["operators"]) == (13, 117)
    assert found["attention"]["matches"] == 6 and "matmul" in suggestions[0]["name"]


@pytest.mark.slow
def test_an_entry_that_nothing_resembles_is_shown_what_the_model_has_in_its_place(tmp_path):
    table = write(tmp_path, "table.py", f'{RELAY}\npatterns = [("npu.norm", is_op("nn.layer_norm")(None))]')
    arguments = [*minilm(), "--patterns", table]
    words = json_of("explain", *arguments)["patterns"][0]["in_its_place"]
    assert "13 places" in words and "9 operators" in words
    [suggestion] = json_of("suggest", *arguments, "--nodes", words.split("--nodes ")[1].split("`")[0])["suggestions"]
    assert (suggestion["matches"], suggestion["takes_its_nodes"]) == (13, True)


def test_a_pattern_for_named_nodes_has_their_shared_values_constants_and_costs(tmp_path):
    source = f"""{RELAY}
def swish(value, gate):
    return value * relay.sigmoid(gate * relay.const(1.7))
inner = relay.exp(x)
mod = relay.Tuple([swish(x, x), swish(x, inner), inner])
patterns = [("dsp.sigmoid", is_op("sigmoid")(None))]
"""
    path = write(tmp_path, "swish.py", source)
    [made] = json_of("suggest", path, "--nodes", "%0,%1,%5")["suggestions"]
    assert "x = wildcard()" in made["python"] and "is_constant()" in made["python"]
    assert (made["matches"], made["goes_first"], made["costs"]) == (1, True, {"dsp.sigmoid": 1})
    [escaping] = json_of("suggest", path, "--nodes", "%2,%3")["suggestions"]
    assert (escaping["matches"], escaping["takes_its_nodes"]) == (0, False)
    refused = cli("suggest", path, "--nodes", "%0,%2")
    assert (refused.returncode, "ends in one node" in refused.stderr) == (2, True)


def test_a_suggestion_from_a_trace_is_not_given_a_count():
    suggestions = json_of("suggest", TRACES / "version-1.passlens")["suggestions"]
    assert suggestions and {suggestion["matches"] for suggestion in suggestions} == {None}


GATED = f"""{RELAY}
def conv(value):
    weight, bias = relay.const(np.ones((4, 4, 1, 1), "float32")), relay.const(np.ones(4, "float32"))
    return relay.nn.bias_add(relay.nn.conv2d(value, weight), bias)

def conv_then(op, *rest):
    return is_op(op)(is_op("nn.bias_add")(is_op("nn.conv2d")(wildcard(), is_constant()), is_constant()), *rest)

y = conv(relay.var("image", shape=(1, 4, 2, 2)))
y = y * relay.sigmoid(y)
y = y * relay.sigmoid(conv(relay.nn.global_avg_pool2d(y)))
mod = relay.concatenate([relay.erf(conv(y)), relay.clip(conv(y), 0, 6)], 1)
"""


def gated(tmp_path, rest):
    return write(tmp_path, "gated.py", GATED + rest)


def test_a_fix_that_mends_only_later_sites_says_so(tmp_path):
    [entry] = json_of("explain", gated(tmp_path, 'patterns = [("npu.a", conv_then("nn.relu"))]'))["patterns"]
    [fix] = [miss["fix"] for miss in entry["misses"] if "sigmoid" in miss["found"]]
    assert not fix["verified"] and "only 1 of these 2 sites match, and not the first" in fix["text"]


def test_a_gate_is_not_taken_for_a_silu(tmp_path):
    suggested = json_of("suggest", gated(tmp_path, "patterns = []"), "--all")["suggestions"]
    assert [suggestion["operators"] for suggestion in suggested if suggestion["name"].startswith("silu")] == [2]


def test_what_suggest_prints_for_a_concatenate_runs_and_says_what_it_overrules(tmp_path):
    source = gated(tmp_path, 'patterns = [("npu.a", is_op("concatenate")(is_tuple([wildcard()] * 2)))]\n')
    printed = cli("suggest", source, "--all").stdout
    source.write_text(source.read_text() + printed)
    assert "raises" not in printed and cli("coverage", source, "--at-least", "100").returncode == 0
    refused = gated(tmp_path, 'patterns = [("npu.a", is_op("erf")(None), lambda call: False)]')
    assert "npu.a has the same operators" in cli("suggest", refused, "--all").stdout


def test_each_site_is_told_once_and_no_unrelated_entry_is_blamed(tmp_path):
    table = """
patterns = [("npu.a", conv_then("sigmoid")), ("npu.b", conv_then("clip").has_attr({"a_max": 6}))]
"""
    source = gated(tmp_path, table)
    printed = cli("explain", source).stdout
    assert printed.count("✗") == 2 and "Allow clip beside sigmoid" not in printed
    assert {group["op"]: group["cause"] for group in json_of("coverage", source)["host"]}["erf"] == "unsupported"


def test_explain_gives_no_count_of_unmerged_regions_and_tells_of_a_rule_that_raises(tmp_path):
    rule = (
        'tvm.ir.register_op_attr("multiply", "target.npu", lambda call: {})\npatterns = [("npu.a", conv_then("erf"))]'
    )
    assert "region" not in cli("explain", gated(tmp_path, rule.format(True))).stdout
    raising = gated(tmp_path, rule.format("call.checked_type.shape[1] <= 64"))
    assert "AnnotateTarget raises" in cli("explain", raising).stdout
    assert "returned an object (IntImm), not a bool" in cli("explain", raising, "--op", "multiply").stdout


def test_after_a_raise_no_operator_is_said_to_be_taken(tmp_path):
    table = """
patterns = [("npu.a", conv_then("erf")), ("npu.b", is_op("erf")(None)), ("npu.c", conv_then("clip"), lambda _: 1 / 0)]
"""
    host = json_of("coverage", gated(tmp_path, table))["host"]
    assert {group["cause"] for group in host} == {"error"}
    assert all("npu.c" in group["message"] for group in host)


@pytest.mark.slow
def test_each_operator_is_told_the_values_that_the_check_saw_at_its_own_site():
    first, last = (json_of("explain", BLOCKS, "--op", name)["operators"][0] for name in ("%5", "%93"))
    assert [list(operator["decided_by"]["check"]["values"].values()) for operator in (first, last)] == [
        ["1.0"],
        ["2.0"],
    ]
    assert "is 2.0" in last["decided_by"]["message"]
    [clips] = [group for group in json_of("coverage", BLOCKS)["host"] if group["op"] == "clip"]
    assert clips["count"] == 12 and clips["message"].endswith("is 1.0. Other sites have other values.")
