"""The table of attribute defaults, with the signatures of TVM's Python functions as the judge."""

import json
import subprocess

import pytest
from support import RELAX, RELAY, SCRIPTS, record, write

from passlens.passes.engine.interpreters import interpreter
from passlens.passes.engine.listener import Listener
from passlens.passes.graph import defaults
from passlens.passes.graph.defaults import non_default_attrs
from passlens.passes.trace import DialectName, NodeKind

# The operators with attributes in MiniLM, DistilGPT-2, ResNet-50 and the models that come with onnx.
IN_REAL_MODELS = """
    cast concatenate expand_dims mean nn.avg_pool2d nn.batch_matmul nn.batch_norm nn.bias_add nn.conv2d nn.dense
    nn.dropout nn.global_avg_pool2d nn.layer_norm nn.lrn nn.max_pool2d nn.softmax reshape split squeeze strided_slice
    take transpose qnn.add qnn.conv2d qnn.dense qnn.dequantize qnn.quantize qnn.requantize
    relax.astype relax.concat relax.expand_dims relax.matmul relax.mean relax.nn.avg_pool2d relax.nn.batch_norm
    relax.nn.conv2d relax.nn.layer_norm relax.nn.max_pool2d relax.nn.pad relax.nn.softmax relax.permute_dims relax.split
    relax.squeeze relax.strided_slice relax.take
"""
UNSET = (None, "", "void")
OTHER_VALUES = [*UNSET, -1, 0, 1, 2, [0, 0], [1, 1], [1, 2], [0, 0, 0, 1], [-1, -1], [], "NHWC"]


@pytest.fixture(scope="module")
def operators(tmp_path_factory):
    found = {}
    for dialect in DialectName:
        command = [interpreter(dialect, None, Listener()), SCRIPTS / "operator_defaults.py", dialect.value]
        found |= json.loads(subprocess.check_output(command, cwd=tmp_path_factory.mktemp("cwd")))
    return found


def text_of(value):
    return json.dumps(value) if isinstance(value, str) else repr(value)


def is_hidden(op, name, value):
    return not non_default_attrs(op, {name: (text_of(value),) * 2})


def meaning(name, value):
    """One spelling for the values that TVM takes for the same."""
    if isinstance(value, list) and len(set(map(str, value))) == 1 and (len(value) == 1 or name not in ("axis", "axes")):
        return value[0]
    return None if value in UNSET else value


@pytest.mark.slow
def test_only_a_default_is_hidden(operators):
    listed = [(name, value) for name, rules in defaults._BY_OPERATOR.items() for value in rules.values()]
    listed += [*defaults._BY_NAME.items(), *(item for op in operators.values() for item in op["defaults"].items())]
    values = {}
    for name, value in listed:
        values.setdefault(name, {})[text_of(value)] = value
    wrong = []
    for op, function in operators.items():
        for name in function["parameters"]:
            default = function["defaults"].get(name)
            if name == "strides" and op.endswith(("strided_slice", "strided_set")):
                default = 1  # the function makes that of None
            for value in [*values.get(name, {}).values(), *OTHER_VALUES]:
                if value not in UNSET and is_hidden(op, name, value) and meaning(name, value) != meaning(name, default):
                    wrong.append(f"{op}: {name}={value}")
    assert len(operators) > 400 and sorted(set(wrong)) == []


@pytest.mark.slow
def test_no_default_is_shown_for_the_operators_of_real_models(operators):
    pairs = [(op, *item) for op in IN_REAL_MODELS.split() for item in operators[op]["defaults"].items()]
    shown = [(op, name) for op, name, value in pairs if value is not None and not is_hidden(op, name, value)]
    assert shown == []


RELAY_CALLS = """
image, weight = relay.var("image", shape=(1, 4, 8, 8)), relay.var("weight", shape=(4, 4, 3, 3))
pooled = relay.nn.max_pool2d(relay.nn.conv2d(image, weight), (2, 2), padding=(0, 1), layout="NHWC", ceil_mode=True)
mod = tvm.IRModule.from_expr(relay.mean(relay.nn.softmax(pooled), 1))
"""
RELAX_CALLS = """
@I.ir_module
class Module:
    @R.function
    def main(image: R.Tensor((1, 4, 8, 8), "float32"), weight: R.Tensor((4, 4, 3, 3), "float32")):
        pooled = R.nn.max_pool2d(R.nn.conv2d(image, weight), (2, 2), padding=(0, 1), layout="NHWC", ceil_mode=True)
        return R.mean(R.nn.softmax(pooled), 1)

mod = Module
"""


@pytest.mark.parametrize("text", [RELAY + RELAY_CALLS, RELAX + RELAX_CALLS], ids=["relay", "relax"])
def test_the_calls_of_a_trace_show_what_was_given(text, tmp_path):
    trace = record(write(tmp_path, "calls.py", text))
    calls = [node for node in trace.function(trace.steps[0].after, "main").nodes if node.kind is NodeKind.CALL]
    pool = {"pool_size": "[2, 2]", "padding": "[0, 1, 0, 1]", "layout": "NHWC", "ceil_mode": "True"}
    assert [non_default_attrs(call.op, trace.attrs_of(call.attrs)) for call in calls] == [{}, pool, {}, {"axis": "[1]"}]


def test_an_unknown_operator_gets_only_the_rules_that_hold_everywhere():
    assert is_hidden("Conv", "strides", [1, 1, 1]) and is_hidden("Conv", "pads", [0, 0, 0, 0])
    assert not is_hidden("ReduceMean", "keepdims", 0) and not is_hidden("Softmax", "axis", -1)
