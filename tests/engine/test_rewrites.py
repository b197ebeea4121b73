"""Matchers that are not pattern passes are explained like one."""

import pytest
from support import RELAX, RELAY, cli, json_of, record, write

from passlens.passes.inputs.options import Options
from passlens.passes.protocol.plan import Plan
from passlens.passes.workflows.runner import Runner

RELAY_CALLBACK = f"""{RELAY}
class Fuse(DFPatternCallback):
    def __init__(self):
        super().__init__(require_type=True)
        self.calls, self.x = 0, wildcard()
        self.pattern = is_op("nn.relu")(is_op("nn.softmax")(self.x))

    def callback(self, pre, post, node_map):
        self.calls += 1
        if pre.args[0].attrs.axis != 1:
            return post
        return relay.sigmoid(node_map[self.x][0])

nn = relay.nn
heads = [nn.relu(nn.softmax(x, 1)), nn.relu(nn.softmax(x, 0)), nn.relu(relay.exp(nn.softmax(relay.abs(x), 1)))]
function, fuse = relay.Function([x], relay.Tuple(heads)), Fuse()
"""
RELAX_FUNCTION = f"""{RELAX}
@R.function
def function(x: T4, w: T4, v: T4):
    with R.dataflow():
        a = R.nn.relu(R.nn.softmax(x, axis=1))
        b = R.nn.relu(R.nn.softmax(x, axis=0))
        c = R.nn.relu(R.exp(R.nn.softmax(w, axis=1)))
        q, k = R.matmul(a, w), R.matmul(a, v)
        result = (b, c, q, k, R.tanh(q))
        R.output(result)
    return result

value = wildcard()
softmax = is_op("relax.nn.softmax")(value)
pattern = is_op("relax.nn.relu")(softmax)

def fuse(expr, matches):
    return R.sigmoid(matches[value]) if matches[softmax].attrs.axis == 1 else expr

def product(operand=None):
    return is_op("relax.matmul")(operand or wildcard(), wildcard())
"""


def results_of(trace):
    assert trace.notes == []
    return [result for _, step in trace.walk() if step.rewrites for result in step.explanation]


def script(folder, text):
    return results_of(
        Runner(Options(), Plan(explains=True)).record_script([str(write(folder, "script.py", text))]).trace
    )


def assert_is_explained(result):
    declined, obstructed = result.misses
    assert (result.matches, declined.cause, obstructed.cause) == (1, "check", "op")
    assert "axis" in declined.check.condition and list(declined.check.values.values()) == ["0"]
    assert "exp stands between" in str(obstructed.message)


def test_a_relay_callback_is_explained_and_the_script_sees_only_the_real_calls(tmp_path):
    text = f"""{RELAY_CALLBACK}
import atexit
rewrite(fuse, function)
atexit.register(lambda: open({str(tmp_path / "calls")!r}, "w").write(str(fuse.calls)))
"""
    [result] = script(tmp_path, text)
    assert_is_explained(result)
    assert (tmp_path / "calls").read_text() == "3"  # two sites, and the declined one again in the last round


def test_a_rewrite_inside_a_sources_own_pass(tmp_path):
    own = "mod = function\npasses = [relay.transform.function_pass(lambda f, *_: rewrite(fuse, f), opt_level=0)]"
    [result] = results_of(record(write(tmp_path, "own.py", RELAY_CALLBACK + own), explain=True))
    assert_is_explained(result)


def test_relax_rewrite_call_and_a_rewriter_alone_and_as_a_pass(tmp_path):
    calls = """
rewrite_call(pattern, fuse, function)
rewriter = PatternMatchingRewriter.from_pattern(pattern, fuse)
rewriter(function)
tvm.transform.Sequential([rewriter])(tvm.IRModule({"function": function}))
"""
    results = script(tmp_path, RELAX_FUNCTION + calls)
    assert len(results) == 3
    for result in results:
        assert_is_explained(result)


@pytest.fixture(scope="module")
def contexts(tmp_path_factory):
    calls = """
block = function.body.blocks[0]
with PatternContext() as context:
    shared = wildcard()
    heads = [product(shared) for _ in range(3)]
    rewrite_bindings(context, lambda matches, bindings: {}, function)
with PatternContext() as context:
    inner = product()
    inner.only_used_by(is_op("relax.tanh")(inner))
    assert not context.match_dfb(block)
with PatternContext() as context:
    is_op("relax.tanh")(product())
    assert context.match_dfb(block)
"""
    return script(tmp_path_factory.mktemp("contexts"), RELAX_FUNCTION + calls)


def test_a_context_that_wants_one_more_branch(contexts):
    assert (contexts[0].matches, "one more relax.matmul" in str(contexts[0].misses[0].message)) == (0, True)


def test_only_used_by_is_the_cause_and_without_it_tvm_matches(contexts):
    assert [(result.matches, [miss.cause for miss in result.misses[:1]]) for result in contexts[1:]] == [
        (0, ["escape"]),
        (1, []),
    ]


def test_an_operator_is_told_what_the_callback_said_and_what_it_made_is_no_miss(tmp_path):
    text = RELAY_CALLBACK.replace("relay.sigmoid(node_map[self.x][0])", "relay.clip(post.args[0], 0, 1)")
    cli("run", "-o", tmp_path / "a.passlens", write(tmp_path, "script.py", f"{text}\nrewrite(fuse, function)"))
    said = [
        operator["decided_by"]["message"]
        for operator in json_of("explain", tmp_path / "a.passlens", "--op", "relu")["operators"]
    ]
    assert any("The callback left the match as it was" in sentence for sentence in said)
    assert "clip" not in cli("explain", tmp_path / "a.passlens").stdout
