"""The blocks that a model is read by, and the pictures of its levels."""

import random
from collections import Counter

import pytest
from support import BLOCKS, RELAX, RELAY, RESNET, TRACES, TRANSFORMER, record, write

from benchmarks.workloads.onnx_transformer import write_transformer
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.blocks.scopes import scope_of
from passlens.passes.trace import DialectName, trace_file
from passlens.viz.diagram.levels import OPERATORS
from passlens.viz.diagram.view import Level, MarkKind, ViewKind, ViewRequest
from passlens.viz.diagram.views import build_view
from passlens.viz.layout.alignment import lay_out_panes
from passlens.viz.layout.layout import lay_out
from passlens.viz.page.charts import figures
from passlens.viz.page.ir_text import text_payload
from passlens.viz.reports import captions
from passlens.viz.theme import styles

NAMED = f"""{RELAY}
def named(call, layer):
    return relay.Call(call.op, call.args, call.attrs, span=tvm.ir.Span(tvm.ir.SourceName(layer), 0, 0, 0, 0))

y = x
for layer in LAYERS:
    y = named(relay.nn.relu(named(relay.nn.dense(y, relay.const(np.eye(4, dtype="float32"))), layer)), layer)
mod = y
"""


@pytest.fixture(scope="module")
def transformer():
    return TraceAnalysis(record(TRANSFORMER, explain=True))


def model_of(analysis, step="0"):
    version = analysis.correspondence.timeline.after[step]
    return analysis.outlines.of(analysis.graph(version.snapshot, "main"), version).model


def sections(analysis):
    return {section.title: [block.title for block in section.blocks] for section in model_of(analysis).sections}


def diagram(analysis, **request):
    return build_view(analysis, ViewRequest(**request)).panes[-1].diagram


@pytest.mark.parametrize(
    ("name", "run", "block"),
    [
        ("/model/layers.{}/mlp/fc{}/Gemm", "model/layers × 5", "model/layers.3"),
        ("layers.{}.mlp.fc{}", "layers × 5", "layers.3"),
        ("stage1_unit{}_conv{}", "stage1_unit × 5", "stage1_unit3"),
        ("/layer1/layer1.{}/conv{}/Conv", "layer1 × 5", "layer1.3"),
        ("Gemm_{}{}", "dense block × 10", "block 4"),
    ],
)
def test_blocks_come_from_each_kind_of_name(tmp_path, name, run, block):
    layers = [name.format(number, inner) for number in range(5) for inner in (1, 2)]
    found = sections(TraceAnalysis(record(write(tmp_path, "named.py", f"LAYERS = {layers}\n{NAMED}"))))
    assert list(found) == [run] and found[run][3] == block


def test_a_module_that_is_called_twice_is_two_blocks(tmp_path):
    layers = [f"/{module}/{inner}/Gemm" for module in ("shared", "middle", "shared") for inner in ("up", "down")]
    analysis = TraceAnalysis(record(write(tmp_path, "twice.py", f"LAYERS = {layers}\n{NAMED}")))
    assert [block.id for block in model_of(analysis).blocks] == ["block:shared", "block:middle", "block:shared~2"]


def test_without_spans_the_names_of_weights_give_the_blocks(tmp_path):
    source = f"""{RELAX}
y = x = relax.Var("x", T4)
weights = [relax.Var(f"decoder.layers.{{n // 2}}.fc{{n % 2}}.weight", T4) for n in range(6)]
builder = relax.BlockBuilder()
with builder.function("main", [x, *weights]):
    for weight in weights:
        y = builder.emit(relax.op.nn.relu(relax.op.matmul(y, relax.op.permute_dims(weight))))
    builder.emit_func_output(y)
mod = builder.get()
"""
    analysis = TraceAnalysis(record(write(tmp_path, "weights.py", source)))
    assert list(sections(analysis)) == ["decoder.layers × 3"]
    boxes = diagram(analysis, level=Level.MODEL, open=("section:decoder.layers.0",)).nodes
    assert [box.operators for box in boxes if box.bar] == [6, 6, 6]


def test_without_names_repeats_and_shapes_give_the_blocks():
    assert list(sections(TraceAnalysis(record(BLOCKS, passes=[])))) == ["dense block × 12"]
    model = model_of(TraceAnalysis(record(RESNET, passes=[])))
    assert [len(block.nodes) for block in model.blocks][1:8] == [7, 7, 9, 7, 9, 7, 9] and len(model.sections) <= 7


def test_the_first_block_is_whole_when_its_residual_comes_from_the_input(tmp_path):
    model = write_transformer(tmp_path / "model.onnx", 160)
    assert list(sections(TraceAnalysis(record(model, dialect=DialectName.RELAX)))) == ["matmul block × 4"]


def test_the_model_level_says_who_takes_each_blocks_work_as_coverage_does(transformer):
    view = build_view(transformer, ViewRequest())
    [pane], counts = view.panes, Counter()
    for segment in (segment for node in pane.diagram.nodes for segment in node.bar):
        counts[segment.target.name if segment.target else ""] += segment.operators
    assert counts == {target: share.operators for target, share in transformer.coverage().shares.items()}
    assert view.level is Level.MODEL and len(counts) == 3
    misses = sum(listed.miss.count for listed in transformer.explanation("1").headline)
    assert sum(mark.kind is MarkKind.MISS for mark in pane.marks) == misses > 0


def test_a_target_has_one_hue_and_its_composites_are_shades_of_it(transformer):
    clusters = diagram(transformer, level=Level.OPERATOR).clusters
    look = {cluster.title: styles("light")[cluster.style] for cluster in clusters}
    npu = [look[name] for name in ("→ npu", "npu.dense_bias", "npu.dense_bias_relu")]
    assert len({style["stroke"] for style in npu}) == 1 and len({style["fill"] for style in npu}) == 3
    assert look["dsp.root_mean"]["stroke"] == look["→ dsp"]["stroke"] != look["→ npu"]["stroke"]


def test_a_box_has_its_unusual_attributes_and_a_port_for_each_field(transformer):
    drawn = diagram(transformer, step="0", level=Level.OPERATOR)
    by_title = {node.title: node for node in drawn.nodes}
    assert by_title["nn.softmax"].lines == [] and "axis=1" in " ".join(by_title["split"].lines)
    assert by_title["split"].ports == ["0", "1", "2"] and not any(
        title.startswith((".", "field")) for title in by_title
    )
    leaving = [edge for edge in lay_out(drawn).edges if edge.source == by_title["split"].id and edge.leaves_node]
    assert len({edge.points[0][0] for edge in leaving}) == 3


def assert_every_operator_is_in_one_box(analysis, rng):
    for path in analysis.steps:
        for kind in (ViewKind.GRAPH, ViewKind.DIFF):
            whole = build_view(analysis, ViewRequest(kind, path, level=Level.OPERATOR))
            graph, version, _ = next(pane.drawn for pane in whole.panes if pane.drawn)
            model = analysis.outlines.of(graph, version).model
            ids = [key for block in model.blocks for key in (block.id, OPERATORS + block.id)]
            request = ViewRequest(
                kind,
                path,
                level=rng.choice([Level.MODEL, Level.BLOCK]),
                open=tuple(rng.sample(ids, 2)),
                weights=rng.random() < 0.3,
            )
            view = build_view(analysis, request)
            for own, full, layout in zip(view.panes, whole.panes, lay_out_panes(view)):
                assert sum(node.operators for node in own.diagram.nodes) == sum(
                    node.operators for node in full.diagram.nodes
                )
                assert len({box.id for box in layout.nodes}) == len(layout.nodes)
                frames = [box.id for box in layout.clusters if box.style == "block.open"]
                assert len(set(frames)) == len(frames), "a block is drawn in pieces"


@pytest.mark.parametrize("trace", sorted(TRACES.glob("*.passlens")), ids=lambda path: path.stem)
def test_every_level_of_the_stored_traces_holds_every_operator(trace):
    assert_every_operator_is_in_one_box(TraceAnalysis(trace_file.load(trace)), random.Random(0))


def test_blocks_stay_through_passes_that_rewrite_and_fuse(transformer):
    passes = ["SimplifyInference", "FoldConstant", "SimplifyExpr", "EliminateCommonSubexpr", "FuseOps", "ToANormalForm"]
    analysis = TraceAnalysis(record(TRANSFORMER, passes=passes))
    assert_every_operator_is_in_one_box(analysis, random.Random(1))
    for path, _ in analysis.top_level:
        boxes = diagram(analysis, step=path, level=Level.MODEL, open=("section:encoder/layer.0",)).nodes
        sizes = [box.operators for box in boxes if box.id.startswith("block:encoder")]
        assert len(sizes) == 4 and max(sizes) - min(sizes) <= 6, path


def differing_lines(analysis, step):
    blocks = text_payload(analysis, ViewRequest(ViewKind.DIFF, step, function="main")).blocks
    return [
        [line.text for block in blocks if not block.is_equal for line in getattr(block, side)]
        for side in ("before", "after")
    ]


def test_the_text_diff_marks_no_line_whose_numbers_or_spans_have_only_shifted(tmp_path):
    source = f"""{RELAY}
def module(first, weight, swaps):
    y = relay.nn.dense(relay.exp(first), relay.const(np.eye(4, dtype="float32")))
    pair = [relay.tanh(y), relay.nn.dense(y, relay.const(np.full((4, 4), weight, "float32")))]
    return tvm.IRModule.from_expr(relay.sqrt(relay.subtract(*pair[::-1] if swaps else pair)))

plain, other_weight, swapped = module(x, 1, False), module(x, 2, False), module(x, 1, True)
longer = module(relay.nn.dense(x, relay.const(np.ones((4, 4), "float32"))), 1, False)
"""
    path = write(tmp_path, "lines.py", source)

    def after(name):
        return differing_lines(TraceAnalysis(record(f"{path}:plain", f"{path}:{name}")), "1")[1]

    assert [line.split("(")[0].split()[-1] for line in after("longer")] == ["nn.dense", "exp"]
    assert [line.split("(")[0].split()[-1] for line in after("other_weight")] == ["nn.dense"]
    assert any("subtract(" in line for line in after("swapped"))


def test_a_run_with_no_pass_gets_no_chart_of_passes(transformer):
    def titles(analysis):
        return {figure["layout"]["title"]["text"] for figure in figures(analysis, "light", with_times=False)}

    rewrites = {title for title in titles(transformer) if "function" in title}
    assert rewrites and not rewrites & titles(TraceAnalysis(record(BLOCKS, passes=[])))


def test_the_closed_blocks_stand_in_one_column_below_the_inputs(tmp_path):
    model = write_transformer(tmp_path / "m.onnx", 200)
    for analysis in (TraceAnalysis(record(model, passes=[])), TraceAnalysis(record(TRANSFORMER, passes=[]))):
        boxes = lay_out(diagram(analysis, level=Level.MODEL, open=())).nodes
        blocks = [box for box in boxes if box.style == "block"]
        assert len({box.x for box in blocks}) == 1
        assert all(box.y < blocks[0].y for box in boxes if box.style == "parameter")


def test_lowering_marks_every_block_and_a_fused_kernel_keeps_a_layer(tmp_path):
    model, passes = (
        write_transformer(tmp_path / "m.onnx", 80),
        ["LegalizeOps", "AnnotateTIROpPattern", "FuseOps", "FuseTIR"],
    )
    analysis = TraceAnalysis(record(model, dialect=DialectName.RELAX, passes=passes))
    lowered = diagram(analysis, step="1", level=Level.MODEL, open=("section:~1",))
    assert [bool(node.chips) for node in lowered.nodes if node.bar] == [True, True]
    assert "functions added" in captions.what_happened(analysis, "1")
    kernels = [node for node in diagram(analysis, step="4", level=Level.OPERATOR).nodes if "fused_" in node.title]
    assert kernels and all(node.layer for node in kernels)


def test_a_tflite_layer_is_not_named_after_a_constant_that_it_shares():
    names = ["net/act/Relu", "net/dw_1/depthwise", "net/dw_1/BiasAdd", "net/conv_4/Conv2D", "net/dw_1/BiasAdd/resource"]
    assert scope_of(";".join(names)) == ("net", "/dw_1")
    assert scope_of("net/act/Relu;net/conv_1/BiasAdd;net/conv_4/Conv2D;net/conv_1/Conv2D") == ("net", "/conv_1")
