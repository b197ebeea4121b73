"""A node, followed through every step and back, is itself. TVM's spans are the oracle, and are also hidden from us."""

import copy
import json
import re
from collections import Counter

import pytest
from support import SCRIPTS, cli, counts, slow

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.op_counts import own_graphs
from passlens.passes.inputs.options import Options
from passlens.passes.trace import DialectName, NodeKind, StepStatus
from passlens.passes.workflows.runner import Runner

NETWORKS = [
    slow(("relay", "resnet18")),
    ("relay", "transformer"),
    ("relax", "resnet18"),
    slow(("relax", "transformer")),
]


@pytest.fixture(scope="module", params=counts("PASSLENS_PIPELINES", 1, 4))
def pipelines(request):
    return request.param


@pytest.fixture(scope="module", params=NETWORKS, ids="-".join)
def run(request, pipelines, tmp_path_factory):
    output = tmp_path_factory.mktemp("pipelines") / "printed"
    command = [str(SCRIPTS / "random_pipelines.py"), *request.param, "5", str(pipelines), str(output)]
    recording = Runner(Options(dialect=DialectName(request.param[0]))).record_script(command)
    assert not recording.ended_badly
    return recording.trace, json.loads(output.read_text())


def without_spans(trace):
    bare = copy.deepcopy(trace)
    for function in bare.functions.values():
        for node in function.nodes:
            node.span = ""
    return bare


def is_lowered(call, op, types):
    """LegalizeOps names each TIR function after its operator, and keeps the type that it has by then."""
    name = op.rpartition(".")[2].replace("permute_dims", "transpose")
    return bool(re.fullmatch(rf"(tir_)?{name}\d*", call.kernel)) and call.raw.type in types


@pytest.mark.parametrize("hides_spans", [True, False])
def test_each_operator_is_itself_or_the_pass_that_ended_it_is_named(run, pipelines, hides_spans):
    trace = run[0]
    truth = TraceAnalysis(trace).correspondence
    ours = TraceAnalysis(without_spans(trace) if hides_spans else trace).correspondence
    timeline, wrong, kept = ours.timeline, [], 0
    start = timeline.before[next(path for path, step in trace.top_level() if step.name == "Drawn")]
    tags = {
        path: Counter((node.op, node.raw.span) for graph in own_graphs(trace, version.snapshot) for node in graph.nodes)
        for path, version in timeline.after.items()
    }
    graph = truth.graph(start.snapshot, "main")
    for node, place in zip(graph.nodes, truth.places(graph)):
        everywhere = ours.everywhere(place, start) if node.kind is NodeKind.CALL else {}
        seen = (
            truth.node_at(version, followed.place)
            for version, followed in everywhere.items()
            if followed.lost_at is None
        )
        types = {there.nodes[index].raw.type for there, index in seen if there.nodes[index].op == node.op}
        for path, version in timeline.after.items() if everywhere else ():
            followed = everywhere[version]
            if followed.lost_at is None:
                there, index = truth.node_at(version, followed.place)
                tag = there.nodes[index].op, there.nodes[index].raw.span
                # Relax gives equal composites the spans of one of them.
                is_right = tag[0] == node.op or is_lowered(there.nodes[index], node.op, types)
                is_right &= tag[1] in ("", node.raw.span) or tags[path][tag] > 1
                is_right &= ours.follow(followed.place, version, start) == everywhere[start]
                kept += 1
            elif followed.lost_at.is_forwards:
                is_right = (
                    followed.lost_at.step is not None and (node.op, node.raw.span) not in tags[followed.lost_at.step]
                )
                is_right = is_right and trace.find(followed.lost_at.step)[1].status is StepStatus.CHANGED
            if not is_right:
                wrong.append((node.op, node.raw.span, path, trace.find(path)[1].name, followed))
                break
    assert not wrong, f"{len(wrong)} operators, such as {wrong[:3]}"
    assert kept > 250 * min(pipelines, 4)


def test_each_name_is_the_one_that_tvm_prints(run, pipelines):
    trace, printed = run
    analysis, named = TraceAnalysis(trace), 0
    steps = [step for step in trace.steps if step.name == "Drawn" and step.after]
    for step, text in zip(steps, printed, strict=True):
        for function in trace.snapshots[step.after].functions:
            own = re.search(rf"^ *def @?{function}\(.*?(?=^(def |    @[RT]\.)|\Z)", text, re.M | re.S)[0]
            lines = set(re.findall(r"^ *(?:let )?(%?\w+)(?::.*?)? = (?:R\.)?([\w.]+)\(", own, re.M))
            graph = analysis.graph(step.after, function)
            for index, node in enumerate(graph.nodes):
                name = analysis.naming.name(graph, index)
                if (
                    node.kind is NodeKind.CALL
                    and name.function == function
                    and not node.returned_by
                    and not name.is_result
                ):
                    assert (name.printed, node.op.removeprefix("relax.")) in lines
                    named += 1
    assert named > 125 * min(pipelines, 4)


@pytest.mark.slow
def test_an_operator_below_a_rewrite_is_not_said_to_be_rewritten():
    arguments = ["resnet18", "--patterns", "arm_compute_lib", "--op", "nn.softmax", "--fix-seconds", "0", "--json"]
    [softmax] = json.loads(cli("explain", *arguments).stdout)["operators"]
    assert softmax["ended_up"] == "It stays on the host."
