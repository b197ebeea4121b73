"""A fix is verified only if it works as printed, in the user's own context, at the site that it is offered for."""

import json
import subprocess

import pytest
from support import CASES, RELAX, RELAY, SCRIPTS, cli, explained, slow, write

from passlens.passes.engine.interpreters import interpreter
from passlens.passes.engine.listener import Listener
from passlens.passes.inputs.options import Options
from passlens.passes.protocol.plan import Plan
from passlens.passes.trace import DialectName
from passlens.passes.workflows.runner import Runner


@pytest.mark.parametrize(
    ("case", "name", "words"),
    [
        ("relay/conv_weight_param.py", "npu.conv_tanh", "Bind the parameter stem_filters"),
        ("relay/dense_let_relu.py", "npu.dense_relu", "ToGraphNormalForm"),
        ("relay/dense_two_entries.py", "npu.biased_fc", "Move this entry above npu.plain_fc"),
        ("relay/conv_same_padding.py", "npu.conv_same", '"padding": [1, 1, 1, 1]'),
        ("relay/batch_norm_relu.py", "npu.bn_relu", "is_tuple_get_item"),
        ("relay/conv_bias_clip.py", "npu.conv_bias_relu", "Allow clip"),
        ("relay/pad_pool.py", "npu.pad_pool", "2 arguments"),
        ("relay/pool_in_helper.py", "npu.max_pool", "ConvertLayout"),
        ("relax/plain_bindings.py", "dsp.exp_sum", "ConvertToDataflow"),
        ("relax/matmul_weight_param.py", "npu.matmul_gelu", "Bind the parameter proj_weight"),
        ("relax/matmul_wide_output.py", "gpu.half_matmul_tanh", 'has_dtype("float32")'),
        ("relax/concat_three.py", "dma.concat_pair", "3 fields"),
    ],
)
def test_fixes_are_verified(case, name, words):
    results = explained(CASES / "explain" / case)
    fix = results[name].misses[0].fix
    assert (fix.verified, fix.counts[list(results).index(name)]) == (True, 1)
    assert words in str(fix.proposal)


def first_fix(*arguments):
    return json.loads(cli("explain", *arguments, "--json").stdout)["patterns"][0]["misses"][0]["fix"]


def test_a_fix_that_was_not_tried_says_so():
    fix = first_fix(CASES / "explain/relay/conv_bias_clip.py", "--fix-seconds", "0")
    assert (fix["verified"], fix["status"]) == (False, "untried") and fix["text"].startswith("Not tried")


def test_a_pass_that_the_level_leaves_out_is_no_fix():
    report = json.loads(cli("explain", CASES / "explain/relay/pool_in_helper.py", "--opt-level", "2", "--json").stdout)
    miss = report["patterns"][0]["misses"][0]
    [convert, *_] = [fix for fix in [miss["fix"], *miss["other_fixes"]] if fix["passes"]]
    assert convert["status"] == "failed" and "needs opt_level 3" in convert["text"]
    assert (miss["fix"]["verified"], miss["fix"]["kind"]) == (True, "pattern")


def test_an_input_of_the_model_is_never_to_be_bound(tmp_path):
    source = f"""{RELAY}
ids = relay.var("input_ids", shape=(4,), dtype="int64")
mod = relay.add(relay.exp(x), relay.take(relay.const(np.ones((9, 4), "float32")), ids, axis=0))
patterns = [("npu.biased", is_op("add")(is_op("exp")(wildcard()), is_constant()))]
"""
    [miss] = explained(write(tmp_path, "ids.py", source))["npu.biased"].misses
    assert (miss.cause, [fix.parameters for fix in miss.fixes]) == ("constant", [[]])


def test_bare_expressions_without_types_get_reasons_and_no_findings(tmp_path):
    script = f"""{RELAY}
a, b = relay.var("a"), relay.var("b")
is_op("add")(wildcard(), is_constant()).partition(relay.add(a, b))
is_op("add")(wildcard(), wildcard()).partition(relay.exp(a + a))
"""
    trace = Runner(Options(), Plan(explains=True)).record_script([str(write(tmp_path, "bare.py", script))]).trace
    assert (trace.notes, trace.has_findings()) == ([], False)
    assert trace.steps[1].explanation[0].misses[0].cause == "constant"


def test_a_fix_says_what_it_costs_the_other_entries():
    report = json.loads(cli("explain", CASES / "explain/relay/dense_two_entries.py", "--json").stdout)
    assert "But npu.plain_fc goes from 1 to 0" in report["patterns"][1]["misses"][0]["fix"]["text"].replace("`", "")


def test_what_is_found_does_not_depend_on_how_long_it_takes(tmp_path):
    source = f"""{RELAY}
import time
mod = relay.Tuple([relay.clip(relay.exp(x), 0, 6), relay.clip(relay.tanh(x), 0, 6)])
slow = lambda call: time.sleep(0.7) is None
patterns = [(op, is_op("nn.relu")(is_op(op)(wildcard())), slow) for op in ("exp", "tanh")]
"""
    results = explained(write(tmp_path, "slow.py", source), fix_seconds=0.5)
    assert [result.misses[0].fix.verified for result in results.values()] == [True, True]


def test_a_fix_with_which_the_entrys_own_code_raises_is_not_verified(tmp_path):
    source = f"""{RELAX}
@I.ir_module
class mod:
    @R.function
    def main(x: T4):
        with R.dataflow():
            y = R.exp(x)
            R.output(y)
        return y

relu = is_op("relax.nn.relu")(is_op("relax.exp")(wildcard()))
patterns = [("npu.exp", relu, {{"relu": relu}}, None, lambda found: {{"last": found["relu"].op.name}})]
"""
    [miss] = explained(write(tmp_path, "getter.py", source))["npu.exp"].misses
    assert (miss.fix.status, "KeyError" in miss.fix.obstacle) == ("failed", True)


NETWORK = """
import sys
sys.path.insert(0, {folder!r})
from networks import NETWORKS, Builder
from tvm.{patterns} import *

mod = NETWORKS[{network!r}](Builder({dialect!r}))

def op(names, *operands):
    name = names.split()[0] if {dialect!r} == "relay" else "relax." + names.split()[-1]
    return is_op(name)(*[wildcard() if operand is ... else operand for operand in operands])

product = op("nn.dense matmul", ..., ...)
patterns = [
    ("npu.product", op("nn.batch_matmul matmul", ..., op("transpose permute_dims", ...))),
    ("npu.conv_relu", op("nn.relu", op("nn.conv2d", ..., ...))),
    ("npu.softmax", op("nn.softmax", op("add", ..., ...)).has_attr({{"axis": 0}})),
    ("npu.scores", op("divide", op("nn.batch_matmul matmul", ..., ...), ...)),
    ("npu.fc_relu", op("nn.relu", op("add", product, ...))),
    ("npu.norm", op("divide", op("sqrt", ...), op("subtract", ..., ...))),
]
"""


@pytest.mark.parametrize("network", [slow("resnet18"), "transformer"])
@pytest.mark.parametrize("dialect", list(DialectName))
def test_every_verified_fix_on_a_network_gives_the_stated_counts(dialect, network, tmp_path):
    patterns = "relay.dataflow_pattern" if dialect is DialectName.RELAY else "relax.dpl"
    text = NETWORK.format(folder=str(SCRIPTS), dialect=dialect.value, network=network, patterns=patterns)
    source = write(tmp_path, "source.py", text)
    report = write(tmp_path, "report.json", cli("explain", source, "--dialect", dialect, "--json").stdout)
    command = [interpreter(dialect, None, Listener()), SCRIPTS / "apply_fixes.py", source, report]
    results = json.loads(subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, check=True).stdout)
    assert len(results) >= 2
    assert [result["text"] for result in results if not result["holds"]] == []
