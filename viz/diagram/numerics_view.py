"""One function after a step, with each node coloured by how far its value is from what it was before."""

from __future__ import annotations

from passlens.passes.analysis.numerics.verdicts import CheckedStep
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.graph import Graph
from passlens.passes.trace import CALLS, Agreement, BadInput, NodeId, StepPath, plain
from passlens.viz.diagram.diagram import Diagram, mark
from passlens.viz.diagram.from_graph import draw
from passlens.viz.diagram.view import DrawnGraph, Mark, MarkKind, Pane, View, ViewRequest, function_to_show
from passlens.viz.reports import captions, numerics

FAR_OFF = 0.1


def step_to_show(analysis: TraceAnalysis) -> StepPath:
    """The first step that differs, or else a step that could not be checked, or else the step that drifts most."""
    verdicts = analysis.verdicts
    if not verdicts.steps:
        raise BadInput("no step of this trace was executed. Run `verify`, or give --verify.")
    steps = verdicts.main_line or verdicts.steps.values()
    worst = max(steps, key=lambda step: (step.numbers.verdict is Agreement.UNCHECKED, step.numbers.error or 0))
    return (verdicts.first or worst).path


def numbers_view(analysis: TraceAnalysis, request: ViewRequest, path: StepPath) -> View:
    step, checked = analysis.steps[path], analysis.verdicts.steps.get(path)
    first = checked.nodes[1] if checked else None
    likeliest = [first[0].function] if first else [checked.numbers.function] if checked else []
    name = function_to_show(analysis.trace, [step.shown], request.function, likeliest)
    graph, version = analysis.graph(step.shown, name), analysis.correspondence.timeline.after[path]
    drawn = DrawnGraph(graph, version, analysis.naming.names(graph))
    diagram = draw(graph, drawn.names, request.weights)
    focus = _mark_errors(analysis, checked, graph, diagram) if checked else None
    heading = "Step 0: the import" if checked and checked.numbers.model else captions.step_heading(path, step)
    view = View(path, step, name, heading, numerics.caption(analysis, path), focus=focus)
    marks = [Mark(MarkKind.DIFFERS, node.id) for node in diagram.nodes if node.style in ("first", "far", "off")]
    view.panes = [Pane(f"@{name}", diagram, drawn, marks)]
    if checked and not checked.numbers.note and any(node.style == "apart" for node in diagram.nodes):
        view.caption.append(plain("Some inner values are beyond their own limit. The results are within theirs."))
    if len(analysis.verdicts.main_line) > 1:
        view.left_out.append(f"By step: {numerics.by_step(analysis, path)}")
    return view


def _mark_errors(analysis: TraceAnalysis, checked: CheckedStep, graph: Graph, diagram: Diagram) -> NodeId | None:
    """Styles each node by its error. Returns the first node to differ, if this graph has it."""
    numbers, correspondence = checked.numbers, analysis.correspondence
    first = checked.nodes[1]
    first_place = correspondence.places(first[0])[first[1]] if first else None
    focus, index = None, diagram.index_of()
    errors: dict[int, float] = {}  # by box, which also stands for its weights and its fields
    beyond: set[int] = set()
    calls: set[int] = set()
    for node, place in zip(graph.nodes, correspondence.places(graph)):
        focus = node.id if place == first_place else focus
        if (box := index.get(node.id)) is None:
            continue
        if (error := numbers.errors.get(place.function, {}).get(place.node)) is not None:
            errors[box] = max(errors.get(box, 0), error)
            if error > numbers.limits.get(place.function, {}).get(place.node, numbers.limit or 0):
                beyond.add(box)
        elif numbers.errors and node.kind in CALLS:
            calls.add(box)
    styles = {diagram.nodes[box].id: "uncompared" for box in calls - errors.keys()}
    for box, error in errors.items():
        if error:
            styles[diagram.nodes[box].id] = _style(error, numbers.verdict) if box in beyond else "drift"
            diagram.nodes[box].chips.append((f"error {numerics.error_text(error)}", "chip.note"))
    if focus in index:
        styles[diagram.nodes[index[focus]].id] = "first"
    mark(diagram, styles)
    return focus


def _style(error: float, verdict: Agreement) -> str:
    return "apart" if verdict is not Agreement.DIFFERS else "far" if error >= FAR_OFF else "off"
