"""Finds the steps that fuse, merge, fold or convert layouts, and what each did with an operator that the user names."""

from __future__ import annotations

import bisect
import functools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from passlens.passes.analysis.boundaries.convert_layout import is_left_out
from passlens.passes.analysis.boundaries.pass_report import PassReport, SimilarBoundaries, ancestors, goal_of, outermost
from passlens.passes.analysis.boundaries.reasons import Boundary, Goal
from passlens.passes.analysis.boundaries.rules import Rule
from passlens.passes.analysis.offload.operators import Found, find_calls, is_operator
from passlens.passes.graph.graph import Graph
from passlens.passes.graph.names import Naming
from passlens.passes.graph.timeline import ModuleVersion, is_reached, is_within
from passlens.passes.trace import BadInput, Place, Step, StepPath, StepStatus, find_step, numbers_of

GROUPING = (Goal.FUSE, Goal.MERGE)


class Outcome(Enum):
    """What a pass did with an operator that is at no boundary."""

    REPLACED = auto()
    SKIPPED = auto()
    JOINED = auto()  # with all its neighbours
    ON_HOST = auto()  # with all its neighbours
    ADDED = auto()
    CONVERTED = auto()
    NOT_DESIRED = auto()
    UNCHANGED = auto()


@dataclass
class Answer:
    """What one pass did with the calls of the operator."""

    pass_report: PassReport
    similar: list[SimilarBoundaries]
    outcomes: dict[Outcome, int]  # the number of calls that had each outcome


@dataclass
class OperatorAnswers:
    version: ModuleVersion  # where the calls have the name that was asked for
    found: list[Found]
    answers: list[Answer]
    other: StepPath | None = None  # the step that the user named, if its pass is not one that we explain
    touched: int = 0  # how many of the calls that step changed


class PassReports:
    def __init__(self, naming: Naming, steps: dict[StepPath, Step], own_steps: dict[StepPath, Step]) -> None:
        """`own_steps` are those that questions are about."""
        self.naming, self.steps, self.trace = naming, steps, naming.correspondence.trace
        self._find = functools.partial(find_step, own_steps)
        goals = {path: goal for path, step in own_steps.items() if (goal := goal_of(self.trace, step))}
        self.goals = {path: goals[path] for path in outermost(steps, goals)}
        self._by_goal = [[path for path in self.goals if goals[path] is goal] for goal in Goal]
        self.of = functools.cache(lambda path: PassReport(naming, steps, path, self.goals[path]))

    def around(self, path: StepPath | None) -> StepPath | None:
        """The explained step that `path` is, or that holds `path` under the same name (see `outermost`)."""
        outer = (step for step in (*ancestors(path), path) if step in self.goals) if path else ()
        return next((step for step in outer if path and self.steps[step].name == self.steps[path].name), None)

    def latest(self, near: StepPath | None) -> list[StepPath]:
        """For each goal, the last step that has run by step `near`."""
        ends = (bisect.bisect(paths, False, key=lambda path: not is_reached(path, near)) for paths in self._by_goal)
        return sorted((paths[end - 1] for paths, end in zip(self._by_goal, ends) if end), key=numbers_of)

    def default(self, near: StepPath | None) -> StepPath | None:
        """The step `near` if we explain its pass, or else the last step before it that fuses or forms regions."""
        return self.around(near) or next(
            (path for path in self.latest(near)[::-1] if self.goals[path] in GROUPING), None
        )

    def chosen(self, step: str | None) -> PassReport:
        path = self.default(None if step is None else self._find(step)[0])
        if path is None:
            where = "" if step is None else f" by step {step}"
            raise BadInput(f"no pass has fused or formed regions{where}, so there are no boundaries to explain.")
        return self.of(path)

    def about(
        self,
        op: str,
        step: str | None,
        function: str | None,
        skip_obvious: bool = False,
        keeps_all: bool = False,
        named_in: Sequence[ModuleVersion] = (),
    ) -> OperatorAnswers | None:
        """None if no pass that we explain has run. Obvious answers are a last resort, which `skip_obvious` forbids.

        A node's name is looked up in `named_in` first.
        """
        near = None if step is None else self._find(step)[0]
        named, timeline = self.around(near), self.naming.correspondence.timeline
        paths = [named] if named else self.latest(near)
        other = near if near and not named and self.steps[near].before and not skip_obvious else None
        if not paths and not other:
            return None
        versions = [
            end[path] for path in filter(None, (near, *paths[::-1])) for end in (timeline.after, timeline.before)
        ]
        if other and is_operator(self.trace, op):  # the result lacks the calls that the pass removed
            versions.insert(0, timeline.before[other])
        present = [
            version
            for version in (*(() if is_operator(self.trace, op) else named_in), *versions, timeline.versions[0])
            if function in (None, *self.trace.snapshots[version.snapshot].functions)
        ]
        version, found = find_calls(self.naming, op, function, present)
        answers = [self._answer(self.of(path), version, found) for path in paths]
        shown = answers if named or keeps_all else [*filter(_is_informative, answers)]
        asked = OperatorAnswers(version, found, shown if shown or skip_obvious or other else answers, other)
        asked.touched = sum(self._is_touched(other, place, version) for _, _, place in found) if other else 0
        return asked

    def _is_touched(self, path: StepPath, place: Place, version: ModuleVersion) -> bool:
        correspondence = self.naming.correspondence
        history = correspondence.history(correspondence.everywhere(place, version))
        return any(is_within(step, path) for step, _ in history)

    def _answer(self, report: PassReport, version: ModuleVersion, found: list[Found]) -> Answer:
        correspondence, start = report.correspondence, report.correspondence.timeline.before[report.path]
        by_place: dict[Place, list[Boundary]] = {}
        for boundary in report.boundaries:
            for index in dict.fromkeys(boundary.edge_path):
                by_place.setdefault(Place(boundary.graph.function, boundary.graph.nodes[index].id), []).append(boundary)
        boundaries: dict[int, Boundary] = {}
        outcomes: Counter[Outcome] = Counter()
        for _, _, place in found:
            before, after = (correspondence.follow(place, version, end) for end in (start, report.result))
            if after.place and not after.lost_at and after.place in by_place:
                boundaries.update((id(boundary), boundary) for boundary in by_place[after.place])
            elif after.place and not after.lost_at:
                outcomes[_outcome(report, after.place)] += 1
            elif before.place and not before.lost_at:
                outcomes[Outcome.REPLACED] += 1
        return Answer(report, report.merged(boundaries.values()), outcomes)


def _outcome(report: PassReport, place: Place) -> Outcome:
    if report.step.status is StepStatus.SKIPPED:
        return Outcome.SKIPPED
    graph = report.correspondence.graph(report.result.snapshot, place.function)
    if report.goal is Goal.MERGE and not graph.target_of(graph.position[place.node]):
        return Outcome.ON_HOST
    if report.goal is not Goal.CONVERT:
        return Outcome.JOINED
    sides, index, facts = report.sides(graph), graph.position[place.node], report.step.facts
    if index not in sides.to_before:
        return Outcome.ADDED
    if _layout_of(sides.before, sides.to_before[index]) != _layout_of(graph, index):
        return Outcome.CONVERTED
    return Outcome.NOT_DESIRED if facts and is_left_out(sides, facts, index) else Outcome.UNCHANGED


def _layout_of(graph: Graph, index: int) -> list[object]:
    node, trace = graph.nodes[index].raw, graph.trace
    return [trace.type_text(node.type), *(pair for key, pair in trace.attrs_of(node.attrs).items() if "layout" in key)]


def _is_informative(answer: Answer) -> bool:
    """False for the obvious: an operator depends on the input, or has a neighbour on another target."""
    obvious = (Rule.INPUT, Rule.OTHER_TARGET)
    has_changed = answer.pass_report.goal in (Goal.FOLD, Goal.CONVERT) and answer.outcomes.keys() - {Outcome.UNCHANGED}
    return any(similar.rule not in obvious or similar.mended for similar in answer.similar) or bool(has_changed)
