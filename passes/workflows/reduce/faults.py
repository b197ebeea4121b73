"""Finds the faults that `reduce` can keep, and decides whether a smaller case has the same fault."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph import op_counts
from passlens.passes.graph.graph import Graph, GroupKind
from passlens.passes.trace import CALLS, Cause, Kind, Mismatch, NodeId, Numbers, Prose, Step, numbers_of
from passlens.passes.workflows.recording import Recording


class FaultKind(Kind):
    """In the order in which they are looked for."""

    FAILURE = "failure"
    NUMBERS = "numbers"
    FINDING = "finding"
    MISS = "miss"


@dataclass
class Fault:
    kind: FaultKind
    number: int  # of its step
    step: Step
    identity: tuple[object, ...]
    subject: str = ""  # a finding's code, or an entry's name
    message: Prose = Prose()
    operators: frozenset[str] = frozenset()  # at the first wrong value, before and after
    near: list[int] = field(default_factory=list)  # the fault's nodes, in the entry function of the step's input
    numbers: Numbers | None = None
    has_other_matches: bool = False

    def is_kept_by(self, other: Fault) -> bool:
        """Whether `other` is this fault. Random inputs can make a sound rewrite look wrong, so operators count too."""
        same_operators = not self.operators or bool(self.operators & other.operators)
        same_step = self.step.name == other.step.name
        return self.kind is other.kind and same_step and self.identity == other.identity and same_operators


def faults_in(recording: Recording, kind: FaultKind) -> Iterator[Fault]:
    entry = recording.built.entry if recording.built else ""
    if kind is FaultKind.FAILURE:
        return _failures(recording, entry)
    analysis = TraceAnalysis(recording.trace)
    if kind is FaultKind.FINDING:
        return _findings(analysis)
    return _wrong_numbers(analysis, entry) if kind is FaultKind.NUMBERS else _misses(analysis, entry)


def _in_entry(entry: str, function: str, nodes: list[NodeId]) -> list[int]:
    """The nodes' positions in the entry function. A node inside a call counts as that call."""
    outermost = (node.partition("/")[0].partition("+")[0] for node in nodes)
    return [int(position) for position in outermost if position.isdecimal()] if function == entry else []


def _failures(recording: Recording, entry: str) -> Iterator[Fault]:
    steps = recording.trace.steps
    if steps and steps[-1].error and not recording.interrupted:
        culprit = steps[-1].culprit
        is_placed = culprit and culprit.node and not culprit.snapshot
        near = (
            _in_entry(entry, culprit.function, [culprit.node, *culprit.others])
            if is_placed and culprit and culprit.node
            else []
        )
        identity = recording.raised_at, recording.death, recording.timed_out
        yield Fault(FaultKind.FAILURE, len(steps) - 1, steps[-1], identity, near=near)


def _wrong_numbers(analysis: TraceAnalysis, entry: str) -> Iterator[Fault]:
    for checked in analysis.verdicts.faulty:
        if checked.numbers.since:
            continue
        number, before = numbers_of(checked.path)[0], checked.nodes[0]
        titles = frozenset(graph.nodes[index].title for graph, index in filter(None, checked.nodes))
        near = _in_entry(entry, before[0].function, [before[0].nodes[before[1]].id]) if before else []
        step = analysis.trace.steps[number]
        lost = checked.numbers.function if checked.numbers.mismatch is Mismatch.LOST_FUNCTION else ""
        identity = checked.numbers.mismatch, lost
        yield Fault(FaultKind.NUMBERS, number, step, identity, operators=titles, near=near, numbers=step.numbers)


def _findings(analysis: TraceAnalysis) -> Iterator[Fault]:
    for number, step in enumerate(analysis.trace.steps):
        for finding in step.all_findings():
            yield Fault(FaultKind.FINDING, number, step, (finding.code,), finding.code, finding.message)


def _has_composite(graphs: list[Graph], name: str) -> bool:
    return name in op_counts.group_counts(graphs, GroupKind.COMPOSITE)


def _misses(analysis: TraceAnalysis, entry: str) -> Iterator[Fault]:
    for path in (path for path in reversed(analysis.pattern_steps) if not analysis.steps[path].rewrites):
        explanation, number = analysis.explanation(path), numbers_of(path)[0]
        step = analysis.trace.steps[number]
        made = op_counts.own_graphs(analysis.trace, step.shown)
        near_misses = (listed for listed in explanation.listed if not listed.miss.is_far)
        for listed in dict.fromkeys([*explanation.headline, *near_misses]):
            miss, graph = listed.miss, explanation.graph_of(listed.position, listed.miss.function)
            indices = (graph.find(node) for node in miss.sites[0])
            calls = [index for index in indices if index is not None and graph.nodes[index].kind in CALLS]
            places = filter(None, (explanation.places_at_input(listed.position, miss.function)[call] for call in calls))
            found = miss.found if miss.cause is Cause.VALUE else ""  # a made-up value would be another miss
            yield Fault(
                FaultKind.MISS,
                number,
                step,
                identity=(listed.name, miss.cause, miss.at, miss.expected, miss.size, len(miss.also), found),
                subject=listed.name,
                message=miss.message,
                near=[position for place in places for position in _in_entry(entry, place.function, [place.node])],
                has_other_matches=_has_composite(made, listed.name),
            )
