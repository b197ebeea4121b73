"""The offline page: one HTML file that holds the page's scripts and the answers that a server would give."""

from __future__ import annotations

import base64
import gzip
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.functions import own_entry_names
from passlens.passes.trace import StepPath, StepStatus, depth_of
from passlens.viz.diagram.view import ViewKind, ViewRequest
from passlens.viz.diagram.views import step_of
from passlens.viz.page import messages, payloads
from passlens.viz.page.messages import Bookmark, Question, Topic
from passlens.viz.page.shell import page_html
from passlens.viz.reports.captions import source_name

MAX_STORED = 150 << 20  # bytes of answers before compression
MAX_WORK = 150_000  # in nodes drawn, not in seconds, so that the same input gives the same file
WORK_OF_AN_ANSWER = 30
MAX_HISTORIES = 5000
_SWITCHES = {
    ViewKind.GRAPH: ("glance", "misses", "repeats", "weights"),
    ViewKind.DIFF: ("glance", "whole", "weights"),
    ViewKind.NUMBERS: ("glance", "weights"),
}
_COLLAPSED = ((), ("composite", "fused"), ("region",))  # the choices of the page's menu
_STORED_IN_PARTS = (messages.ViewPayload, messages.PanePayload, messages.ExplanationPayload, messages.NodeHistory)


def initial_bookmark(analysis: TraceAnalysis, request: ViewRequest) -> Bookmark:
    """The view to open on, for a request from the command line. An empty request opens as the served page does."""
    if request == ViewRequest() or (analysis.verdicts.first and request == ViewRequest(ViewKind.NUMBERS)):
        state = payloads.initial_state(analysis)
        return Bookmark(state, ViewRequest(ViewKind(state["view"]), state["step"], function=state.get("function")))
    path = step_of(analysis, request)
    if request.kind is ViewKind.BOUNDARIES:
        request = replace(request, kind=ViewKind.GRAPH)
    against = request.against and analysis.trace.find(request.against)[0]
    request = replace(request, step=path, against=against)
    switches = {name: "1" for name in ("weights", "whole", "misses") if getattr(request, name)}
    chosen = {
        name: str(value)
        for name in ("step", "function", "against", "entry")
        if (value := getattr(request, name)) is not None
    }
    return Bookmark({"view": request.kind, **chosen, **switches}, request)


class _Store:
    """The stored answers. Most views share most of their parts, so a part is stored once and has a number."""

    def __init__(self, analysis: TraceAnalysis) -> None:
        self.payloads = payloads.Payloads(analysis, is_for_a_file=True)
        self.answers: dict[bytes, Any] = {}
        self.parts: dict[bytes, int] = {}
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
            self.work += WORK_OF_AN_ANSWER + sum(len(pane.nodes) for pane in answer.panes)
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


def _packed(data: bytes) -> str:
    return base64.b64encode(gzip.compress(data, 6, mtime=0)).decode()


def _switched(analysis: TraceAnalysis, path: StepPath, function: str | None, count: int) -> Iterator[ViewRequest]:
    """Every graph, diff and numbers view of a step that has exactly `count` switches on."""
    for kind, names in _SWITCHES.items():
        if kind is ViewKind.NUMBERS and not analysis.verdicts.steps:
            continue
        for collapsed in _COLLAPSED[: None if count else 1]:
            for on in itertools.combinations(names, count - bool(collapsed)):
                request = ViewRequest(kind, path, function=function, collapsed=collapsed)
                yield replace(request, **dict.fromkeys(on, True))


def _explanations(analysis: TraceAnalysis, path: StepPath, level: int) -> Iterator[ViewRequest]:
    """At level 0 the misses that matter; at 1 their other sites, and the matches; at 2 every miss; at 3 every site."""
    explanation, explain = analysis.explanation(path), ViewRequest(ViewKind.EXPLAIN, path)
    for listed in explanation.headline if level < 2 else explanation.listed:
        sites = range(len(listed.miss.sites) if level % 2 else 1)
        yield from (replace(explain, entry=listed.position, miss=listed.rank, site=site) for site in sites)
    for position, result in enumerate(explanation.step.explanation):
        if level == 1 and result.sites:
            yield from (replace(explain, entry=position, match=rank) for rank in range(len(result.sites)))
        if level == (1 if result.sites else 2):
            yield replace(explain, entry=position)


def _by_priority(analysis: TraceAnalysis) -> Iterator[ViewRequest]:
    """The views to store, the most useful first."""
    steps = analysis.steps
    paths = sorted(steps, key=lambda path: (steps[path].status is StepStatus.UNCHANGED, depth_of(path)))
    explained = [path for path in paths if analysis.steps[path].explanation]
    top = [path for path in paths if not depth_of(path) or analysis.steps[path].checked]

    def views(steps: list[StepPath], count: int) -> Iterator[ViewRequest]:
        return (request for path in steps for request in _switched(analysis, path, None, count))

    def of_functions(steps: list[StepPath], count: int) -> Iterator[ViewRequest]:
        for path in steps:
            snapshot = analysis.trace.snapshots[analysis.steps[path].shown]
            names = [name for name in snapshot.functions if name not in snapshot.prelude]
            for name in names if len(names) > 1 else ():
                yield from _switched(analysis, path, name, count)

    def misses(level: int) -> Iterator[ViewRequest]:
        return (request for path in explained for request in _explanations(analysis, path, level))

    yield from (ViewRequest(ViewKind.EXPLAIN, path) for path in explained)
    yield from itertools.chain(views(top, 0), misses(0), views(paths, 0), misses(1))
    yield from itertools.chain(of_functions(top, 0), views(top, 1))
    yield from itertools.chain(misses(2), views(paths, 1), of_functions(paths, 0), views(top, 2), misses(3))
    for count in range(1, 6):
        yield from itertools.chain(views(paths, count), of_functions(paths, count))


def _stable_ids(analysis: TraceAnalysis) -> Iterator[str]:
    correspondence = analysis.correspondence
    for version in correspondence.timeline.after.values():
        for name in own_entry_names(analysis.trace, version.snapshot):
            yield from correspondence.stable_ids(analysis.graph(version.snapshot, name), version)


def offline_page(analysis: TraceAnalysis, start: Bookmark, tour: list[Bookmark]) -> str:
    from plotly.offline import get_plotlyjs

    store = _Store(analysis)
    for bookmark in (start, *tour):
        store.add(Question(Topic.VIEW, bookmark.view))
    for path in dict.fromkeys(map(analysis.end_of_offloading, analysis.steps)) if analysis.offloads else ():
        store.add(Question(Topic.COVERAGE, ViewRequest(step=path)))
    for path in analysis.pass_reports.goals:
        store.add(Question(Topic.PASS_REPORT, ViewRequest(step=path)))
    store.add(Question(Topic.CHARTS, theme="light"))
    store.add(Question(Topic.CHARTS, theme="dark"))
    store.add_while_there_is_room(_by_priority(analysis))
    for stable_id in [*dict.fromkeys(_stable_ids(analysis))][:MAX_HISTORIES]:
        store.add(Question(Topic.HISTORY, stable_id=stable_id))
    summary = payloads.summary(analysis)
    summary.source, summary.initial_state, summary.tour = source_name(summary.source), start.state, tour
    return page_html(stored=store.packed(summary), plotly=_packed(get_plotlyjs().encode()))
