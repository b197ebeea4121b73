"""What the numbers of all steps come to, and the change of the diff at the node where they first go wrong."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from passlens.passes.graph.correspondence import Correspondence
from passlens.passes.graph.diff.change import Change
from passlens.passes.graph.graph import Graph
from passlens.passes.trace import LEAVES, Agreement, Numbers, Place, SnapshotKey, Step, StepPath, StepStatus

Located = tuple[Graph, int]


@dataclass
class CheckedStep:
    correspondence: Correspondence
    path: StepPath
    step: Step
    numbers: Numbers

    @cached_property
    def snapshots(self) -> tuple[SnapshotKey, SnapshotKey]:
        first = self.correspondence.trace.find(self.numbers.since)[1] if self.numbers.since else self.step
        return first.before, self.step.shown

    def _located(self, side: int, place: Place | None) -> Located | None:
        if place is None or place.function not in self.correspondence.trace.snapshots[self.snapshots[side]].functions:
            return None
        graph = self.correspondence.graph(self.snapshots[side], place.function)
        index = graph.find(place.node)
        return None if index is None else (graph, index)

    @cached_property
    def nodes(self) -> tuple[Located | None, Located | None]:
        """Where the values first differ, before and after."""
        found = self.numbers.divergence
        return (self._located(0, found.before), self._located(1, found.after)) if found else (None, None)

    @property
    def blamed_side(self) -> int:
        """The later node, unless the pass only took one away."""
        is_dropped = self.numbers.divergence and self.numbers.divergence.is_dropped
        return int(self.nodes[1] is not None and not (is_dropped and self.nodes[0]))

    @cached_property
    def changes(self) -> list[Change]:
        """At those nodes and their constants."""
        found: list[Change] = []
        for side in (1, 0) if self.blamed_side else (0,):
            if located := self.nodes[side]:
                graph, index = located
                around = [index, *(each for each in graph.nodes[index].inputs if graph.nodes[each].kind in LEAVES)]
                places, crossing = self.correspondence.places(graph), self.correspondence.crossing(*self.snapshots)
                found += (change for each in around for change in crossing.changes_at(places[each], side))
        causes = {change.message: change for change in found if not change.consequence and not change.regrouping}
        return [*causes.values()]


class Verdicts:
    def __init__(self, correspondence: Correspondence) -> None:
        walk = correspondence.trace.walk()
        self.steps = {
            path: CheckedStep(correspondence, path, step, step.numbers) for path, step in walk if step.numbers
        }

    def _inside(self, checked: CheckedStep) -> list[CheckedStep]:
        return [self.steps[path] for path, _ in checked.step.nested(checked.path) if path in self.steps]

    def shown_verdict(self, path: StepPath) -> Agreement:
        """Of a pipeline: the gravest of its own and its passes'."""
        own = self.steps[path]
        found = {
            own.numbers.verdict,
            *(self.shown_verdict(each.path) for each in self._inside(own) if each.step.checked),
        }
        return next(each for each in (Agreement.DIFFERS, Agreement.UNCHECKED, Agreement.SAME) if each in found)

    @cached_property
    def faulty(self) -> list[CheckedStep]:
        """The innermost passes that change the numbers, in order. Neither a rewrite nor a namesake is another pass."""
        differing = [each for each in self.steps.values() if each.numbers.verdict is Agreement.DIFFERS]
        wrapped = {
            inner.path
            for each in differing
            for inner in self._inside(each)
            if not inner.step.checked
            and (inner.step.table or inner.step.name in (each.step.name, f"{each.step.name}Func"))
        }
        named = [each for each in differing if each.path not in wrapped]
        return [each for each in named if not any(other.path.startswith(f"{each.path}.") for other in named)]

    @property
    def first(self) -> CheckedStep | None:
        return next(iter(self.faulty), None)

    @cached_property
    def main_line(self) -> list[CheckedStep]:
        """The passes of the pipeline that changed the module or failed, without the Sequentials around them."""
        return [
            each
            for each in self.steps.values()
            if (each.step.checked or "." not in each.path)
            and not any(inner.step.checked for inner in self._inside(each))
            and (
                each.step.status not in (StepStatus.UNCHANGED, StepStatus.SKIPPED)
                or each.step.comparison
                or each.numbers.note
            )
        ]

    def count(self, verdict: Agreement) -> int:
        return sum(each.numbers.verdict is verdict for each in self.main_line)

    @property
    def verdict(self) -> Agreement:
        if self.faulty:
            return Agreement.DIFFERS
        return Agreement.SAME if self.steps and not self.count(Agreement.UNCHECKED) else Agreement.UNCHECKED

    @property
    def is_blank(self) -> bool:
        """Nothing could be checked."""
        return self.verdict is Agreement.UNCHECKED and not self.count(Agreement.SAME)
