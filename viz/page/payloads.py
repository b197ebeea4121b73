"""Answers the page's questions about a trace. The server and the offline file send the same payloads."""

from __future__ import annotations

import dataclasses
import functools
import hashlib

import msgspec
from msgspec.structs import replace

from passlens.passes.analysis.patterns.explanations import ListedMiss
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.correspondence import StableId
from passlens.passes.graph.diff.change import Change
from passlens.passes.graph.diff.modules import ModuleDiff
from passlens.passes.graph.functions import entry_names, is_opaque, own_entry_names
from passlens.passes.graph.graph import Graph
from passlens.passes.trace import AttrsKey, StepPath
from passlens.viz.diagram.diagram import legend_of
from passlens.viz.diagram.diff_view import sites_of
from passlens.viz.diagram.levels import at_level
from passlens.viz.diagram.view import ChosenSite, Level, View, ViewKind, ViewRequest
from passlens.viz.diagram.views import detailed_view
from passlens.viz.layout.alignment import lay_out_panes
from passlens.viz.layout.layout import Layout
from passlens.viz.page import charts, messages
from passlens.viz.page.boundaries_cards import pass_report_payload
from passlens.viz.page.ir_text import text_payload
from passlens.viz.page.messages import Question, Topic
from passlens.viz.page.node_history import node_history
from passlens.viz.page.offload_cards import coverage_payload
from passlens.viz.page.pane_tables import kernels_in, pane_tables
from passlens.viz.page.summary import summary_of
from passlens.viz.page.table_figures import table_figures
from passlens.viz.reports import captions, changes, misses, offload, titles

MAX_CHANGES = 2000
MAX_HEADLINE = 8


class Payloads:
    def __init__(self, analysis: TraceAnalysis, is_for_a_file: bool = False) -> None:
        """For a file, layouts are cached, and pass times are left out so that the same input gives the same bytes."""
        self.analysis = analysis
        self.is_for_a_file = is_for_a_file
        self._layouts: dict[bytes, list[Layout]] = {}
        self._detailed = functools.lru_cache(6)(self._detailed_view)

    def answer(self, question: Question) -> object:
        analysis = self.analysis
        match question.topic:
            case Topic.SUMMARY:
                return summary_of(analysis)
            case Topic.COVERAGE:
                return coverage_payload(analysis, question.view.step)
            case Topic.PASS_REPORT:
                return pass_report_payload(analysis, question.view.step)
            case Topic.TABLE:
                return table_figures(analysis, question.view.step)
            case Topic.CHARTS:
                return charts.figures(analysis, question.theme, with_times=not self.is_for_a_file)
            case Topic.HISTORY:
                return node_history(analysis, StableId(question.stable_id))
            case Topic.TEXT:
                return text_payload(analysis, question.view)
        return self._view(_without_missing_function(analysis, question.view))

    def _detailed_view(self, request: ViewRequest) -> tuple[View, messages.ViewPayload]:
        view = detailed_view(self.analysis, request)
        return view, _without_layouts(self.analysis, view)

    def _view(self, request: ViewRequest) -> messages.ViewPayload:
        """Opening a block costs only a layout, since all else is the same at every level."""
        detailed, payload = self._detailed(replace(request, level=None, open=(), opens_marks=True))
        view = at_level(self.analysis, detailed, request)
        panes = [  # the page finds a closed node's box by the pane's tables, so it needs only the chips and ports
            replace(tables, layout=dataclasses.replace(layout, shown_as=pane.diagram.shown_as))
            for tables, layout, pane in zip(payload.panes, self._laid_out(view), detailed.panes)
        ]
        legend = legend_of([pane.diagram for pane in view.panes])
        return replace(payload, panes=panes, legend=legend, level=view.level, opened=view.opened)

    def _laid_out(self, view: View) -> list[Layout]:
        if not self.is_for_a_file:
            return lay_out_panes(view)
        key = hashlib.sha256(msgspec.json.encode([view.pairs, [pane.diagram for pane in view.panes]])).digest()
        if key not in self._layouts:
            self._layouts[key] = lay_out_panes(view)
        return self._layouts[key]


def _change(analysis: TraceAnalysis, view: View, diff: ModuleDiff, change: Change) -> messages.ChangeCard:
    correspondence, function = analysis.correspondence, change.drawn_in or ""
    after = correspondence.timeline.after
    versions = after[view.against] if view.against else correspondence.timeline.before[view.path], after[view.path]
    sites = [
        messages.Site(function, correspondence.stable_ids(graph, versions[side])[index], not side, index)
        for side, index in (sites_of(change) if function else ())
        for graph in [diff.graph_diff(function).graphs[side]]
    ]
    fields = ("kind", "count", "drawn_in", "op", "name", "before", "after", "message", "consequence", "text_diff")
    return messages.ChangeCard(
        **{name: getattr(change, name) for name in fields},
        title=titles.change_title(change.kind),
        place=changes.change_place(analysis.naming, diff, change),
        sites=sites,
    )


def _explanation(analysis: TraceAnalysis, path: StepPath, chosen: ChosenSite) -> messages.ExplanationPayload:
    explanation, step = analysis.explanation(path), analysis.steps[path]

    def report(listed: ListedMiss) -> misses.MissReport:
        is_drawn = (listed.position, listed.rank) == (chosen.entry, chosen.miss)
        return misses.miss_report(explanation, listed, chosen.site if is_drawn else 0)

    entry, result = step.table[chosen.entry], step.explanation[chosen.entry]
    listed = explanation.misses_of(chosen.entry)
    if chosen.miss is not None and chosen.miss >= len(listed):
        listed.append(explanation.miss_at(chosen.entry, chosen.miss))
    return messages.ExplanationPayload(
        **chosen._asdict(),
        entries=[messages.EntryRow(row.name, own.matches) for row, own in zip(step.table, step.explanation)],
        headline=[*map(report, explanation.headline[:MAX_HEADLINE])],
        misses=[*map(report, listed)],
        drawn_matches=len(result.sites),
        is_pending=result.is_pending,
        source=entry.source,
        spans=entry.spans,
        funnel=result.funnel,
    )


def _without_missing_function(analysis: TraceAnalysis, request: ViewRequest) -> ViewRequest:
    """The page keeps asking for one function while it steps. A step that lacks the function shows its default."""
    step = analysis.trace.find(request.step)[1]
    snapshots = filter(None, [step.shown, step.before] if request.kind is ViewKind.DIFF else [step.shown])
    is_there = any(request.function in analysis.trace.snapshots[snapshot].functions for snapshot in snapshots)
    return request if is_there else replace(request, function=None)


def _attribute_keys(graph: Graph) -> set[AttrsKey]:
    return {node.raw.attrs for node in graph.nodes} | {group.attrs for group in graph.groups}


def _without_layouts(analysis: TraceAnalysis, view: View) -> messages.ViewPayload:
    trace, diff = analysis.trace, view.diff
    snapshot = trace.snapshots[view.step.shown]
    functions = [*entry_names(trace, view.step.shown), *snapshot.functions, *(diff.functions.removed if diff else ())]
    keys = {key for pane in view.panes if pane.drawn for key in _attribute_keys(pane.drawn.graph)}
    cards = [_change(analysis, view, diff, change) for change in diff.changes[:MAX_CHANGES]] if diff else []
    why_none = changes.why_no_change(diff, view.step, bool(view.against)) if diff else ""
    return messages.ViewPayload(
        path=view.path,
        function=view.function,
        functions=list(dict.fromkeys(functions)),
        entries=[
            name for name in own_entry_names(trace, view.step.shown) if not is_opaque(trace, view.step.shown, name)
        ],
        prelude=snapshot.prelude,
        heading=view.heading,
        caption=view.caption,
        legend=[],
        warning=captions.PLACEHOLDER_NOTE if trace.has_placeholders(view.step.shown) else "",
        panes=[pane_tables(analysis, pane) for pane in view.panes],
        pairs=view.pairs,
        attrs={key: trace.attrs[key] for key in sorted(keys) if key},
        kernels={name: card for pane in view.panes if pane.drawn for name, card in kernels_in(pane.drawn.graph)},
        diff=messages.DiffPayload(cards, diff.functions, why_none) if diff else None,
        explanation=_explanation(analysis, view.path, view.chosen) if view.chosen else None,
        focus=view.focus,
        level=Level.OPERATOR,
        opened=[],
        coverage="" if diff or view.chosen else offload.offloaded_at(analysis, view.path),
        misses=[(found.path, misses.miss_report(found, listed)) for found, listed in view.misses[:MAX_HEADLINE]],
    )
