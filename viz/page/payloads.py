"""Answers the page's questions about a trace. The server and the offline file send the same payloads."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from passlens.passes.analysis.boundaries.forward_graph import kernel_kind
from passlens.passes.analysis.numerics.verdicts import CheckedStep
from passlens.passes.analysis.patterns.explanations import ListedMiss
from passlens.passes.analysis.patterns.several_tables import joint_headline
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.correspondence import StableId
from passlens.passes.graph.diff.change import Change
from passlens.passes.graph.diff.groups import describe
from passlens.passes.graph.diff.modules import ModuleDiff
from passlens.passes.graph.functions import entry_names
from passlens.passes.graph.graph import Graph, GraphNode, Group
from passlens.passes.trace import AttrsKey, FindingCode, FunctionKey, NodeKind, Step, StepPath, StepStatus
from passlens.viz.diagram.diagram import group_id, joint_legend
from passlens.viz.diagram.view import ChosenSite, DrawnGraph, Pane, View, ViewKind, ViewRequest
from passlens.viz.diagram.views import build_view, step_of
from passlens.viz.layout.alignment import lay_out_panes
from passlens.viz.layout.layout import Layout
from passlens.viz.page import charts, messages
from passlens.viz.page.boundaries_cards import pass_report_payload
from passlens.viz.page.ir_text import text_payload
from passlens.viz.page.messages import Question, Topic
from passlens.viz.page.node_history import node_history
from passlens.viz.page.offload_cards import coverage_payload
from passlens.viz.reports import captions, changes, misses, numerics
from passlens.viz.reports.op_kinds import KIND_NAMES

MAX_CHANGES = 2000
MAX_HEADLINE = 8


class Payloads:
    def __init__(self, analysis: TraceAnalysis, is_for_a_file: bool = False) -> None:
        """For a file, layouts are cached, and pass times are left out so that the same input gives the same bytes."""
        self.analysis = analysis
        self.is_for_a_file = is_for_a_file
        self._layouts: dict[bytes, list[Layout]] = {}

    def answer(self, question: Question) -> object:
        analysis = self.analysis
        match question.topic:
            case Topic.SUMMARY:
                return summary(analysis)
            case Topic.COVERAGE:
                return coverage_payload(analysis, question.view.step)
            case Topic.PASS_REPORT:
                return pass_report_payload(analysis, question.view.step)
            case Topic.CHARTS:
                return charts.figures(analysis, question.theme, with_times=not self.is_for_a_file)
            case Topic.HISTORY:
                return node_history(analysis, StableId(question.stable_id))
            case Topic.TEXT:
                return text_payload(analysis, question.view)
        view = build_view(analysis, _without_missing_function(analysis, question.view))
        return _view_payload(analysis, view, self._laid_out(view, question.view.glance))

    def _laid_out(self, view: View, at_a_glance: bool) -> list[Layout]:
        if not self.is_for_a_file:
            return lay_out_panes(view, at_a_glance)
        diagrams = [pane.diagram for pane in view.panes]
        key = hashlib.sha256(msgspec.json.encode([at_a_glance, view.pairs, diagrams])).digest()
        if key not in self._layouts:
            self._layouts[key] = lay_out_panes(view, at_a_glance)
        return self._layouts[key]


def _findings(analysis: TraceAnalysis, path: StepPath, step: Step) -> list[messages.FindingCard]:
    """The findings of a step and of the passes inside it."""
    cards = [card for inner in step.nested(path) for card in _findings(analysis, *inner)]
    for finding in step.findings:
        stable_id = ""
        if marked := changes.finding_nodes(analysis.naming, step, finding):
            graph, index = marked[0]
            stable_id = analysis.correspondence.stable_ids(graph, analysis.correspondence.timeline.after[path])[index]
        words = changes.finding_words(analysis.naming, step, finding)
        cards.append(messages.FindingCard(finding.code, words, path, finding.function, stable_id))
    return cards


def _selection_state(analysis: TraceAnalysis, checked: CheckedStep, side: int) -> dict[str, str]:
    """The page state that selects the first node to differ, before (side 0) or after (side 1) the step."""
    timeline, node = analysis.correspondence.timeline, checked.nodes[side]
    if node is None:
        return {}
    version = timeline.after[checked.path] if side else timeline.before[StepPath(checked.numbers.since or checked.path)]
    state = {"function": node[0].function, "node": analysis.correspondence.stable_ids(node[0], version)[node[1]]}
    return state if side else {**state, "side": "left"}


def _numbers(analysis: TraceAnalysis, path: StepPath) -> messages.NumbersCard | None:
    checked = analysis.verdicts.steps.get(path)
    if checked is None:
        return None
    return messages.NumbersCard(
        verdict=analysis.verdicts.shown_verdict(path),
        mark=numerics.mark_text(analysis, checked),
        line=numerics.verdict_line(analysis, checked),
        details=numerics.details(analysis, checked),
        is_executed=checked.numbers.limit is not None,
        in_graph=_selection_state(analysis, checked, 1),
        in_diff=_selection_state(analysis, checked, checked.blamed_side),
    )


def _step(analysis: TraceAnalysis, path: StepPath, step: Step) -> messages.StepRow:
    is_cheap = step.comparison or step.status is not StepStatus.CHANGED
    is_worth_a_diff = is_cheap or (step.checked and len(analysis.trace.functions) < 2000)
    module = analysis.module_at(path)
    return messages.StepRow(
        path=path,
        name=step.name,
        status=step.status,
        summary=captions.what_happened(analysis, path)
        if is_worth_a_diff
        else captions.functions_line(analysis.trace, step),
        error=step.error,
        culprit=changes.culprit_words(analysis.naming, step),
        findings=_findings(analysis, path, step),
        explained=bool(step.explanation),
        explained_by=analysis.pattern_step(path),
        placed_by=analysis.end_of_offloading(path) if analysis.offloads else None,
        pass_report=analysis.pass_reports.around(path),
        pass_reports=[*analysis.pass_reports.latest(path)],
        module=captions.module_heading(module) if module and "." not in path else "",
        comparison=step.comparison,
        unrecorded=step.unrecorded,
        is_pipeline=any(child.checked for child in step.children),
        numbers=_numbers(analysis, path),
        children=[_step(analysis, *child) for child in step.nested(path)],
    )


def _first_fault(analysis: TraceAnalysis) -> dict[str, str] | None:
    first = analysis.verdicts.first
    return {"view": ViewKind.NUMBERS, "step": first.path, **_selection_state(analysis, first, 1)} if first else None


def initial_state(analysis: TraceAnalysis) -> dict[str, str]:
    if fault := _first_fault(analysis):
        return fault
    if compared := analysis.first_comparison():
        partings = analysis.steps[compared].nested(compared)
        return {"view": ViewKind.DIFF, "step": partings[0][0] if partings else compared}
    # Open on the first finding, since what follows it is suspect. An empty region only wastes a call.
    for path, step in analysis.steps.items():
        if any(finding.code is not FindingCode.EMPTY_REGION for finding in step.findings):
            return {"view": ViewKind.GRAPH, "step": path}
    for module in analysis.modules or [analysis]:
        explained = [module.explanation(path) for path in module.pattern_steps if module.steps[path].explanation]
        for explanation, _ in joint_headline(explained):
            return {"view": ViewKind.EXPLAIN, "step": explanation.path}
    return {"view": ViewKind.GRAPH, "step": step_of(analysis, ViewRequest())}


def summary(analysis: TraceAnalysis) -> messages.Summary:
    trace = analysis.trace
    steps = [_step(analysis, path, step) for path, step in trace.top_level()]
    return messages.Summary(
        trace.source, captions.engine_line(trace), trace.notes, steps, initial_state(analysis), _first_fault(analysis)
    )


def _pane(analysis: TraceAnalysis, pane: Pane, layout: Layout) -> messages.PanePayload:
    if pane.drawn is None:
        return messages.PanePayload(pane.title, layout)
    graph, version, names = pane.drawn
    stable_ids = analysis.correspondence.stable_ids(graph, version)
    nodes = {
        node.id: messages.NodeRow(
            stable_id=stable_ids[index],
            title=name.title,
            kind=node.kind,
            printed=name.printed,
            printed_in=name.function,
            layer=name.short_layer,
            type=graph.trace.type_of(node.raw.type).pair,
            attrs=node.raw.attrs,
            span=node.raw.span,
            inputs=[graph.nodes[operand].id for operand in node.inputs],
            group=node.group,
            target=target,
            is_placeholder=node.raw.placeholder,
            kernel=_kernel(graph, node),
            full_layer="" if name.layer == name.short_layer else name.layer,
        )
        for index, (node, name, target) in enumerate(zip(graph.nodes, names, _targets(analysis, pane.drawn)))
    }
    groups = [
        _group(group, stable_ids[members[-1]] if members else "") for group, members in zip(graph.groups, graph.members)
    ]
    return messages.PanePayload(pane.title, layout, nodes, groups)


def _targets(analysis: TraceAnalysis, drawn: DrawnGraph) -> list[str]:
    """The target of each node. An outlined function that is drawn alone takes its targets from its caller."""
    graph, correspondence = drawn.graph, analysis.correspondence
    if not correspondence.caller_of(graph):
        return [graph.target_of(index) for index in range(len(graph.nodes))]
    found = (correspondence.node_at(drawn.version, place) for place in correspondence.places(graph))
    return [node[0].target_of(node[1]) if node else "" for node in found]


def _group(group: Group, last_member: str) -> messages.GroupRow:
    """A group is the same at another step if it has the same kind and the same last node."""
    stable_id = f"{group.kind} {last_member}" if last_member else group_id(group)
    return messages.GroupRow(
        group_id(group), stable_id, group.kind, describe(group), group.parent, group.attrs, group.function
    )


def _change(analysis: TraceAnalysis, diff: ModuleDiff, change: Change) -> messages.ChangeCard:
    def last(side: int, indices: list[int]) -> str | None:
        if not indices or not change.drawn_in:
            return None
        return diff.graph_diff(change.drawn_in).graphs[side].nodes[indices[-1]].id

    fields = ("kind", "count", "drawn_in", "op", "name", "before", "after", "message", "consequence", "text_diff")
    return messages.ChangeCard(
        **{name: getattr(change, name) for name in fields},
        place=changes.change_place(analysis.naming, diff, change),
        sites=[(last(0, left), last(1, right)) for left, right in change.sites if left or right],
    )


def _explanation(analysis: TraceAnalysis, path: StepPath, chosen: ChosenSite) -> messages.ExplanationPayload:
    explanation, step = analysis.explanation(path), analysis.steps[path]

    def report(listed: ListedMiss) -> misses.MissReport:
        is_drawn = (listed.position, listed.rank) == (chosen.entry, chosen.miss)
        return misses.miss_report(explanation, listed, chosen.site if is_drawn else 0)

    return messages.ExplanationPayload(
        **chosen._asdict(),
        entries=[
            messages.EntryRow(entry.name, result.matches, len(result.misses))
            for entry, result in zip(step.table, step.explanation)
        ],
        headline=[*map(report, explanation.headline[:MAX_HEADLINE])],
        misses=[*map(report, explanation.misses_of(chosen.entry))],
        drawn_matches=len(step.explanation[chosen.entry].sites),
        source=step.table[chosen.entry].source,
    )


def _without_missing_function(analysis: TraceAnalysis, request: ViewRequest) -> ViewRequest:
    """The page keeps asking for one function while it steps. A step that lacks the function shows its default."""
    step = analysis.trace.find(request.step)[1]
    snapshots = filter(None, [step.shown, step.before] if request.kind is ViewKind.DIFF else [step.shown])
    is_there = any(request.function in analysis.trace.snapshots[snapshot].functions for snapshot in snapshots)
    return request if is_there else replace(request, function=None)


def _attribute_keys(graph: Graph) -> set[AttrsKey]:
    return {node.raw.attrs for node in graph.nodes} | {group.attrs for group in graph.groups}


def _kernel(graph: Graph, node: GraphNode) -> str:
    """The content key of the node's TIR function. In a diff, one name may mean two different functions."""
    name = graph.function if node.kind is NodeKind.OPAQUE else node.kernel
    return graph.trace.snapshots[graph.snapshot].functions.get(name, "")


def _kernels(graph: Graph) -> Iterator[tuple[str, messages.KernelCard]]:
    for key, node in {_kernel(graph, node): node for node in graph.nodes}.items():
        if key:
            kind = kernel_kind(graph.trace, graph.snapshot, node.kernel or graph.function)
            words = "no op_pattern" if kind is None else f"{KIND_NAMES[kind]} (op_pattern {kind.value})"
            text = graph.trace.functions[FunctionKey(key)].text
            yield key, messages.KernelCard(node.kernel or graph.function, words, text)


def _view_payload(analysis: TraceAnalysis, view: View, layouts: list[Layout]) -> messages.ViewPayload:
    trace, diff = analysis.trace, view.diff
    snapshot = trace.snapshots[view.step.shown]
    functions = [*entry_names(trace, view.step.shown), *snapshot.functions, *(diff.functions.removed if diff else ())]
    keys = {key for pane in view.panes if pane.drawn for key in _attribute_keys(pane.drawn.graph)}
    cards = [_change(analysis, diff, change) for change in diff.changes[:MAX_CHANGES]] if diff else []
    why_none = changes.why_no_change(diff, view.step, bool(view.against)) if diff else ""
    return messages.ViewPayload(
        path=view.path,
        function=view.function,
        functions=list(dict.fromkeys(functions)),
        prelude=snapshot.prelude,
        heading=view.heading,
        caption=view.caption,
        legend=joint_legend([pane.diagram for pane in view.panes]),
        warning=captions.PLACEHOLDER_NOTE if trace.has_placeholders(view.step.shown) else "",
        panes=[_pane(analysis, pane, layout) for pane, layout in zip(view.panes, layouts)],
        pairs=view.pairs,
        attrs={key: trace.attrs[key] for key in sorted(keys) if key},
        kernels={name: card for pane in view.panes if pane.drawn for name, card in _kernels(pane.drawn.graph)},
        diff=messages.DiffPayload(cards, diff.functions, why_none) if diff else None,
        explanation=_explanation(analysis, view.path, view.chosen) if view.chosen else None,
        focus=view.focus,
    )
