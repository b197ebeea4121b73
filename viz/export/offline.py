"""The offline page: one HTML file that holds the page's scripts and the answers that a server would give."""

from __future__ import annotations

import base64
import gzip
import itertools
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.functions import own_entry_names
from passlens.passes.trace import BadInput, Bookmark, StepPath, StepStatus, depth_of
from passlens.viz.diagram.levels import OPERATORS
from passlens.viz.diagram.view import Level, ViewKind, ViewRequest
from passlens.viz.page import messages, payloads
from passlens.viz.page.messages import BlockKind, Question, Topic
from passlens.viz.page.shell import page_html
from passlens.viz.page.states import request_of
from passlens.viz.page.summary import summary_of
from passlens.viz.reports.captions import source_name

MAX_STORED = 150 << 20  # bytes of answers before compression
MAX_WORK = 150_000  # in nodes drawn, not in seconds, so that the same input gives the same file
WORK_OF_AN_ANSWER = 30
MAX_HISTORIES = 5000
_KINDS = (ViewKind.GRAPH, ViewKind.DIFF, ViewKind.NUMBERS)
_STORED_IN_PARTS = (messages.ViewPayload, messages.PanePayload, messages.ExplanationPayload, messages.NodeHistory)


class _Store:
    """The stored answers. Most views share most of their parts, so a part is stored once and has a number."""

    def __init__(self, analysis: TraceAnalysis) -> None:
        self.payloads = payloads.Payloads(analysis, is_for_a_file=True)
        self.answers: dict[bytes, Any] = {}
        self.parts: dict[bytes, int] = {}
        self.views: dict[ViewRequest, tuple[Level, list[str], list[str]]] = {}  # its level, `opened` and blocks
        self.size = self.work = 0

    def _part(self, value: object) -> int:
        encoded = msgspec.json.encode(value)
        self.size += 0 if encoded in self.parts else len(encoded)
        return self.parts.setdefault(encoded, len(self.parts))

    def _in_parts(self, value: object) -> Any:
        if isinstance(value, _STORED_IN_PARTS):
            return {name: self._in_parts(part) for name, part in msgspec.structs.asdict(value).items()}
        if isinstance(value, list) and value and isinstance(value[0], messages.PanePayload):
            return [*map(self._in_parts, value)]
        return self._part(value)

    def add(self, question: Question) -> None:
        key = msgspec.json.encode(question)
        if key in self.answers:
            return
        answer = self.payloads.answer(question)
        self.answers[key] = self._in_parts(answer)
        if isinstance(answer, messages.ViewPayload):
            self.work += WORK_OF_AN_ANSWER + sum(len(pane.layout.nodes) + len(pane.nodes) // 8 for pane in answer.panes)
            if not question.view.open:
                self.views[question.view] = answer.level, answer.opened, _openable(answer)
            if question.view.kind in (ViewKind.GRAPH, ViewKind.DIFF):
                view = question.view
                self.add(Question(Topic.TEXT, ViewRequest(view.kind, view.step, view.against, answer.function)))

    def add_while_there_is_room(self, requests: Iterable[ViewRequest]) -> None:
        for request in itertools.takewhile(lambda _: self.size < MAX_STORED and self.work < MAX_WORK, requests):
            self.add(Question(Topic.VIEW, request))

    def packed(self, summary: messages.Summary) -> str:
        answers = [(msgspec.Raw(key), answer) for key, answer in self.answers.items()]
        data = msgspec.json.encode({"summary": summary, "answers": answers, "parts": [*map(msgspec.Raw, self.parts)]})
        return _packed(data)


def _openable(view: messages.ViewPayload) -> list[str]:
    rows = {key: row for pane in view.panes for key, row in pane.blocks.items() if row.kind is not BlockKind.LAYER}
    return [*rows, *(OPERATORS + key for key, row in rows.items() if row.kind is BlockKind.BLOCK)]


def _packed(data: bytes) -> str:
    return base64.b64encode(gzip.compress(data, 6, mtime=0)).decode()


def _levels(request: ViewRequest) -> Iterator[ViewRequest]:
    yield from (replace(request, level=level) for level in Level)
    if request.kind is not ViewKind.GRAPH:
        yield replace(request, level=Level.MODEL, opens_marks=False)


def _each_block_open(store: _Store, request: ViewRequest) -> Iterator[ViewRequest]:
    """The file holds one open block at a time, besides those that a diff opens by itself."""
    at_the_top = replace(request, level=Level.MODEL)
    _, opened, blocks = store.views.get(at_the_top, (None, [], []))
    closed = replace(at_the_top, opens_marks=request.kind is ViewKind.GRAPH)
    yield from (replace(closed, open=tuple(ids)) for ids in (opened, *([key] for key in blocks)))


def _explanations(analysis: TraceAnalysis, path: StepPath, level: int) -> Iterator[ViewRequest]:
    """At level 0 the misses that matter; at 1 their other sites, and the matches; at 2 every miss; at 3 every site."""
    explanation, explain = analysis.explanation(path), ViewRequest(ViewKind.EXPLAIN, path)
    for listed in explanation.headline if level < 2 else explanation.listed:
        sites = range(len(listed.miss.sites) if level % 2 else 1)
        yield from (replace(explain, entry=listed.position, miss=listed.rank, site=site) for site in sites)
    for position, result in enumerate(explanation.step.explanation):
        if level == 1 and result.sites:
            yield from (replace(explain, entry=position, match=rank) for rank in range(len(result.sites)))
            yield replace(explain, entry=position, all_matches=True)
        if level == 2:
            first = (stage.lost[0] for stage in result.funnel if stage.lost)
            yield from (replace(explain, entry=position, miss=rank, site=site) for rank, site in first)
        if level == (1 if result.sites else 2):
            yield replace(explain, entry=position)


def _by_priority(analysis: TraceAnalysis, store: _Store) -> Iterator[ViewRequest]:
    """The views to store, the most useful first."""
    steps = analysis.steps
    paths = sorted(steps, key=lambda path: (steps[path].status is StepStatus.UNCHANGED, depth_of(path)))
    explained = [path for path in paths if analysis.steps[path].explanation]
    top = [path for path in paths if not depth_of(path) or analysis.steps[path].checked]
    kinds = [kind for kind in _KINDS if kind is not ViewKind.NUMBERS or analysis.verdicts.steps]

    def views(chosen: list[StepPath]) -> list[ViewRequest]:
        return [ViewRequest(kind, path) for kind in kinds for path in chosen]

    def of_functions(chosen: list[StepPath]) -> Iterator[ViewRequest]:
        for request in views(chosen):
            snapshot = analysis.trace.snapshots[analysis.trace.find(request.step)[1].shown]
            names = [name for name in snapshot.functions if name not in snapshot.prelude]
            yield from (replace(request, function=name) for name in names if len(names) > 1)

    def in_depth(requests: Iterable[ViewRequest]) -> Iterator[ViewRequest]:
        listed = [*requests]
        yield from (variant for request in listed for variant in _levels(request))
        yield from (variant for request in listed for variant in _each_block_open(store, request))

    def misses(level: int) -> Iterator[ViewRequest]:
        return (request for path in explained for request in _explanations(analysis, path, level))

    yield from (ViewRequest(ViewKind.EXPLAIN, path) for path in explained)
    yield from itertools.chain(views(top), misses(0), views(paths), in_depth(views(top)), misses(1))
    yield from itertools.chain(of_functions(top), in_depth(views(paths)), misses(2), of_functions(paths), misses(3))
    with_weights = [replace(request, weights=True) for request in views(paths)]
    yield from itertools.chain(with_weights, in_depth(with_weights), in_depth(of_functions(paths)))


def _stable_ids(analysis: TraceAnalysis) -> Iterator[str]:
    correspondence = analysis.correspondence
    for version in correspondence.timeline.after.values():
        for name in own_entry_names(analysis.trace, version.snapshot):
            yield from correspondence.stable_ids(analysis.graph(version.snapshot, name), version)


def offline_page(analysis: TraceAnalysis, start: dict[str, str], tour: list[Bookmark]) -> str:
    from plotly.offline import get_plotlyjs

    store = _Store(analysis)
    for state in (start, *(stop.state for stop in tour)):
        with suppress(BadInput):  # a bookmark from another run may name a step that is gone
            store.add(Question(Topic.VIEW, request_of(state)))
    for path in dict.fromkeys(map(analysis.end_of_offloading, analysis.steps)) if analysis.offloads else ():
        store.add(Question(Topic.COVERAGE, ViewRequest(step=path)))
    for path in analysis.pass_reports.goals:
        store.add(Question(Topic.PASS_REPORT, ViewRequest(step=path)))
    store.add(Question(Topic.CHARTS, theme="light"))
    store.add(Question(Topic.CHARTS, theme="dark"))
    store.add_while_there_is_room(_by_priority(analysis, store))
    for stable_id in [*dict.fromkeys(_stable_ids(analysis))][:MAX_HISTORIES]:
        store.add(Question(Topic.HISTORY, stable_id=stable_id))
    summary = summary_of(analysis)
    summary.source, summary.initial_state, summary.tour = source_name(summary.source), start, tour
    return page_html(stored=store.packed(summary), plotly=_packed(get_plotlyjs().encode()))
