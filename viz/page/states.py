"""The page's state, as its URL holds it: where the page opens, and how a state and a request for a view correspond."""

from __future__ import annotations

import re

from msgspec.structs import replace

from passlens.passes.analysis.failures.failure import Failure
from passlens.passes.analysis.numerics.verdicts import CheckedStep
from passlens.passes.analysis.patterns.explanations import Explanation, ListedMiss
from passlens.passes.analysis.patterns.several_tables import joint_headline
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.functions import entry_names
from passlens.passes.trace import FindingCode, NodeKind, StepPath
from passlens.viz.diagram.graph_view import misses_at
from passlens.viz.diagram.levels import SMALL_MODEL
from passlens.viz.diagram.view import ChosenBoundary, Extent, Level, ViewKind, ViewRequest
from passlens.viz.diagram.views import build_view, step_of
from passlens.viz.page.pane_tables import stable_ids_of

State = dict[str, str]
OPERATORS_ON_A_SCREEN = 4
_KINDS = {"diff": ViewKind.DIFF, "textdiff": ViewKind.DIFF, "explain": ViewKind.EXPLAIN, "numbers": ViewKind.NUMBERS}


def selection_state(analysis: TraceAnalysis, checked: CheckedStep, side: int) -> State:
    """The page state that selects the first node to differ, before (side 0) or after (side 1) the step."""
    timeline, node = analysis.correspondence.timeline, checked.nodes[side]
    if node is None:
        return {}
    version = timeline.after[checked.path] if side else timeline.before[StepPath(checked.numbers.since or checked.path)]
    state = {"function": node[0].function, "node": analysis.correspondence.stable_ids(node[0], version)[node[1]]}
    return state if side else {**state, "side": "left"}


def first_fault(analysis: TraceAnalysis) -> State | None:
    first = analysis.verdicts.first
    return {"view": ViewKind.NUMBERS, "step": first.path, **selection_state(analysis, first, 1)} if first else None


def failure_state(analysis: TraceAnalysis, failure: Failure) -> State:
    if not (site := failure.shown):
        state: State = {"view": ViewKind.GRAPH, "step": failure.the_pass[0]}
        return {**state, "function": failure.function} if failure.function else state
    node = analysis.correspondence.stable_ids(site.graph, site.version)[site.at]
    return {"view": ViewKind.GRAPH, "step": site.path, "function": site.graph.function, "node": node}


def operator_state(analysis: TraceAnalysis, op: str, near: StepPath, function: str | None) -> State:
    """The miss that keeps the operator on the host, or else the graph with it selected. Names are as for `explain`."""
    path = analysis.pattern_step(near)
    explanation = analysis.explanation(path) if path else None
    versions = analysis.versions_for_names(near, explanation)
    report = analysis.operator_reports(near, explanation).reports(op, function, versions)[0]
    if (decision := report.decision) and decision.site and not decision.site.listed.miss.is_far:
        listed, site = decision.site
        fields = {"step": decision.step, "entry": listed.position, "miss": listed.rank, "site": site}
        return {"view": ViewKind.EXPLAIN, **{name: str(value) for name, value in fields.items()}}
    node = report.names[0].reference.partition(" ")[2]
    return {"view": ViewKind.GRAPH, "step": analysis.end_of_offloading(near), "function": report.function, "node": node}


def initial_state(analysis: TraceAnalysis) -> State:
    if fault := first_fault(analysis):
        return fault
    if compared := analysis.first_comparison():
        partings = analysis.steps[compared].nested(compared)
        return {"view": ViewKind.DIFF, "step": partings[0][0] if partings else compared}
    for failure in analysis.failures.values():
        if failure.step.diagnosis or failure.step.failed_import:
            return failure_state(analysis, failure)
    # Open on the first finding, since what follows it is suspect. An empty region only wastes a call.
    for path, step in analysis.steps.items():
        if any(finding.code is not FindingCode.EMPTY_REGION for finding in step.findings):
            return {"view": ViewKind.GRAPH, "step": path}
    for module in analysis.modules or [analysis]:
        explained = [module.explanation(path) for path in module.pattern_steps if module.steps[path].explanation]
        for explanation, listed in joint_headline(explained):
            return _with_miss_marked(analysis, explanation, listed)
    return {"view": ViewKind.GRAPH, "step": step_of(analysis, ViewRequest())}


def _with_miss_marked(analysis: TraceAnalysis, explanation: Explanation, listed: ListedMiss) -> State:
    """The graph at the end of the offloading, at a level at which one screen has all of its misses."""
    end = explanation.placements.path
    path = end if (explanation, listed) in misses_at(analysis, end, looks_ahead=False) else explanation.path
    state: State = {"view": ViewKind.GRAPH, "step": path}
    snapshot = analysis.steps[path].shown
    first, *others = entry_names(analysis.trace, snapshot)
    if listed.miss.function in others:
        state["function"] = listed.miss.function
    nodes = analysis.graph(snapshot, state.get("function", first)).nodes
    if OPERATORS_ON_A_SCREEN < sum(node.kind is NodeKind.CALL for node in nodes) <= SMALL_MODEL:
        state["level"] = Level.BLOCK
    return state


def state_of(analysis: TraceAnalysis, request: ViewRequest) -> State:
    """The state to open on, for a request from the command line. An empty request opens as the served page does."""
    usual = replace(request, misses=None)
    if usual == ViewRequest() or (analysis.verdicts.first and usual == ViewRequest(ViewKind.NUMBERS)):
        return initial_state(analysis)
    fields = {
        "view": ViewKind.GRAPH if request.kind is ViewKind.BOUNDARIES else request.kind,
        "step": step_of(analysis, request),
        "against": request.against and analysis.trace.find(request.against)[0],
        "function": request.function,
        "entry": request.entry,
        "weights": "1" if request.weights else None,
        "level": request.level or (Level.OPERATOR if request.extent is Extent.WHOLE else None),
    }
    return {name: str(value) for name, value in fields.items() if value is not None}


def request_of(state: State) -> ViewRequest:
    """The view that a state needs, as `viewOf` in assets/state.mjs asks for it."""
    kind, step = _KINDS.get(state.get("view", ""), ViewKind.GRAPH), state.get("step")
    if kind is ViewKind.EXPLAIN:
        texts = (state.get(name, "") for name in ("entry", "miss", "match", "site"))
        entry, miss, match, site = (int(text) if re.fullmatch(r"[0-9]{1,9}", text) else None for text in texts)
        request = ViewRequest(kind, step, entry=entry, miss=miss, match=match, site=site or 0)
        if "all" not in state:
            return request
        graph = request_of({**state, "view": "graph"})
        return replace(request, all_matches=True, level=graph.level, open=graph.open)
    is_fit = state.get("fit") == Level.MODEL
    level = Level.MODEL if is_fit else next((level for level in Level if level == state.get("level")), None)
    return ViewRequest(
        kind,
        step,
        against=state.get("against") if kind is ViewKind.DIFF else None,
        function=state.get("function"),
        weights="weights" in state,
        level=level,
        open=() if is_fit or level is not Level.MODEL else tuple(filter(None, state.get("open", "").split(","))),
        opens_marks=kind is ViewKind.GRAPH or not (is_fit or (level is Level.MODEL and state.get("chosen") == step)),
    )


def picture_of(analysis: TraceAnalysis, state: State) -> ViewRequest:
    """The picture of what a state has on screen: its selection, and the boxes that it frames."""
    request = request_of(state)
    if why := re.fullmatch(r"([0-9.]+)_([0-9]{1,9})_([0-9]{1,9})", state.get("why", "")):
        request = replace(request, boundary=ChosenBoundary(why[1], int(why[2]), int(why[3])))
    view = build_view(analysis, request)
    selected, in_view = [], []
    for pane in view.panes:
        own = {stable: key for key, stable in stable_ids_of(analysis, pane.drawn)[0].items()} if pane.drawn else {}
        chosen, framed = (
            [own[key] for name in names for key in state.get(name, "").split(",") if key in own]
            for names in (("node", "picked"), () if "fit" in state else ("frame",))
        )
        index = pane.diagram.index_of()
        ends = [index[key] for key in framed if key in index]  # a frame lists only its outermost boxes
        selected.append(tuple(chosen))
        in_view.append(tuple(node.id for node in pane.diagram.nodes[min(ends, default=0) : max(ends, default=-1) + 1]))
    extent = Extent.IN_VIEW if any(in_view) else Extent.SELECTION if any(selected) else Extent.WHOLE
    return replace(request, level=view.level, extent=extent, selected=tuple(selected), in_view=tuple(in_view))
