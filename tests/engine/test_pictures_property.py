"""Whatever the command line is asked to draw, the picture can be pasted into a review as it is."""

import functools
import json
import random
import re

import pytest
from pictures import Picture
from support import INT8, RESNET, TRANSFORMER, cli, counts, in_process, slow

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.trace import NodeKind, trace_file
from passlens.viz.diagram.view import ViewKind, ViewRequest
from passlens.viz.diagram.views import detailed_view
from passlens.viz.page.summary import summary_of


class Model:
    def __init__(self, path):
        self.path, self.analysis = path, TraceAnalysis(trace_file.load(path))
        rows = summary_of(self.analysis).steps
        for row in rows:
            rows += row.children
        self.page = {row.path: row.summary for row in rows}

    def json(self, *arguments):
        return json.loads(in_process(*arguments, self.path, "--json")[1])

    def exported(self, suffix, *arguments):
        output = self.path.with_suffix(suffix)
        assert in_process("export", self.path, "-o", output, *arguments)[0] == 0, arguments
        return output.read_text()


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    @functools.cache
    def record(*arguments):
        path = tmp_path_factory.mktemp("model") / "model.passlens"
        assert cli("export", *arguments, "--fix-seconds", 0, "-o", path).returncode == 0
        return Model(path)

    return record


def numbers_in(text, noun):
    return [int(number.replace(",", "")) for number in re.findall(rf"(\d[\d,]*) {noun}", text)]


def check_wires(picture, view):
    """Every box that has inputs or users in the graph has a wire for them."""
    diagram = view.panes[-1].diagram
    index, users = {node.id: at for at, node in enumerate(diagram.nodes)}, diagram.users()
    for box in (box for box in picture.nodes if box.id in index):
        at = index[box.id]
        assert (picture.has_wire(box, -1), picture.has_wire(box, 0)) == (
            bool(diagram.nodes[at].inputs),
            bool(users[at]),
        )


def check_graph_or_diff(model, rng, kind, shared):
    step = rng.choice([*model.page])
    view = detailed_view(model.analysis, ViewRequest(ViewKind(kind), step, weights="--weights" in shared))
    graph, _, names = view.panes[-1].drawn
    calls = {
        name.printed: node for node, name in zip(graph.nodes, names) if node.kind is NodeKind.CALL and name.printed
    }
    chosen = rng.sample(sorted(calls), min(rng.choice([0, 0, 1, 2, 9]), len(calls)))
    level, marks_misses = rng.choice([None, None, "model", "block", "operator"]), rng.random() < 0.5
    is_whole = rng.random() < 0.25 or not (chosen or (kind == "diff" and not level))
    arguments = ["--view", kind, "--step", step, *shared, *(f"--select={name}" for name in chosen)]
    arguments += ["--whole"] * is_whole + ["--misses"] * marks_misses + ["--level", level] * bool(level)
    print(arguments)
    picture = Picture(model.exported(".svg", *arguments))
    picture.assert_fit_for_a_review()
    said = f"{picture.title} {picture.caption}"
    assert str(view.caption[0]).removesuffix(".") in said
    if model.analysis.steps[step].checked:
        assert model.page[step].removesuffix(".") in said

    drawn, outlined = {box.id for box in picture.nodes}, {box.id for box in picture.selected}
    assert bool(outlined) == bool(chosen) and outlined <= drawn
    on_the_right = {group.get("data-id") for group in picture.groups("graph")[-1]}
    for node in map(calls.get, chosen):
        assert node.id in outlined or (node.id not in on_the_right and any(":" in key for key in outlined))
    operators = model.json("info", "--step", step)["module"]["operators"]
    operators = {name: count for name, count in operators.items() if not name.startswith("annotation.")}
    if kind == "graph":
        check_wires(picture, view)
        total, counted = sum(operators.values()), picture.operators(operators)
        part = re.search(r"([\d,]+) of ([\d,]+) operators", picture.footnotes)
        assert not (is_whole and part)
        elsewhere = sum(numbers_in(picture.footnotes.partition("Not drawn")[2], "operator"))
        assert [counted, total - elsewhere] == ([*map(int, part.groups())] if part else [total - elsewhere] * 2)
        assert numbers_in(said, "operator")[0] == total - sum(
            numbers_in(picture.footnotes.partition("nothing")[2], "operator")
        )
        if is_whole and marks_misses and numbers_in(model.page[step], "near miss"):
            assert "✕ miss" in picture.legend
    elif not chosen and view.diff.causes and any(change.left or change.right for change in view.diff.causes):
        has_count = any(re.fullmatch(r"~ [\d,]+ changes?", text) for text in picture.texts)
        assert has_count or {"+ added", "− removed", "~ changed", "regrouped"} & picture.legend.keys()
    comment = model.exported(".md", *arguments, "--no-pictures")
    assert numbers_in(comment, "near miss")[:1] == numbers_in(said, "near miss")[:1] or kind == "graph"


def check_explanation(model, rng, shared):
    report = model.json("explain")
    entry = rng.choice([None, *(entry for entry in report["patterns"] if entry["misses"] or entry["matches"])])
    arguments = ["--view", "explain", *shared, *(["--pattern", entry["name"]] if entry else [])]
    print(arguments)
    picture = Picture(model.exported(".svg", *arguments))
    picture.assert_fit_for_a_review()
    assert {"√ holds", "✕ fails"} & picture.legend.keys()
    comment = model.exported(".md", *arguments, "--no-pictures")
    (near,) = {*numbers_in(comment, "near miss"), *numbers_in(model.page[report["step"]], "near miss")}
    assert near == report["near_misses"]
    sites = [int(count) for count in re.findall(r"^\| `[^|]+\| [^|]+\| (\d+)", comment, re.M)]
    assert numbers_in(comment.splitlines()[0], "site") == sites[:1] or not entry or not entry["misses"]
    assert entry or sum(sites) == near


@pytest.mark.parametrize("count", counts("PASSLENS_PICTURES", 8, 50))
@pytest.mark.parametrize(
    "source",
    [[RESNET], [TRANSFORMER], [INT8], slow(["resnet18"]), slow(["resnet18", "--patterns", "arm_compute_lib"])],
    ids=["small resnet", "transformer", "int8", "resnet18", "resnet18 for acl"],
)
def test_random_views(models, source, count):
    model = models(*source)
    for seed in range(count):
        rng = random.Random(seed)
        shared = ["--theme", rng.choice(["light", "dark"]), *["--weights"] * (rng.random() < 0.2)]
        kind = rng.choice(["graph", "graph", "diff", "diff", "explain"])
        if kind == "explain":
            check_explanation(model, rng, shared)
        else:
            check_graph_or_diff(model, rng, kind, shared)
