"""Sums up the numerical checks of all steps, and finds the change in the diff at the node where values first differ."""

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
        return first.before or self.step.shown, self.step.shown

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
        """1 for the node after the pass; 0 for the node before it, if the pass only removed a node."""
        is_dropped = self.numbers.divergence and self.numbers.divergence.is_dropped
        return int(self.nodes[1] is not None and not (is_dropped and self.nodes[0]))

    @cached_property
    def changes(self) -> list[Change]:
        """The diff's changes at those nodes and at their constants."""
        found: list[Change] = []
        if self.numbers.model:
            return found
        for side in (1, 0) if self.blamed_side else (0,):
            if located := self.nodes[side]:
                graph, index = located
                around = [index, *(at for at in graph.nodes[index].inputs if graph.nodes[at].kind in LEAVES)]
                places, node_map = self.correspondence.places(graph), self.correspondence.node_map(*self.snapshots)
                found += (change for at in around for change in node_map.changes_at(places[at], side))
        causes = {change.message: change for change in found if not change.consequence and not change.regrouping}
        return [*causes.values()]


def _is_of_pipeline(step: Step) -> bool:
    return step.checked or step.status is StepStatus.SKIPPED


class Verdicts:
    def __init__(self, correspondence: Correspondence) -> None:
        walk = correspondence.trace.walk()
        self.steps = {
            path: CheckedStep(correspondence, path, step, step.numbers) for path, step in walk if step.numbers
        }

    @property
    def imported(self) -> CheckedStep | None:
        """Step 0, if it was to be compared with a model file."""
        return next((checked for checked in self.steps.values() if checked.numbers.model), None)

    def _inside(self, checked: CheckedStep) -> list[CheckedStep]:
        return [self.steps[path] for path, _ in checked.step.nested(checked.path) if path in self.steps]

    def shown_verdict(self, path: StepPath) -> Agreement:
        """For a pipeline, the worst of its own verdict and those of its passes."""
        own = self.steps[path]
        found = {
            own.numbers.verdict,
            *(self.shown_verdict(inner.path) for inner in self._inside(own) if inner.step.checked),
        }
        return next(verdict for verdict in (Agreement.DIFFERS, Agreement.UNCHECKED, Agreement.SAME) if verdict in found)

    @cached_property
    def faulty(self) -> list[CheckedStep]:
        """The innermost passes that change the numbers. A rewrite or same-named inner pass is part of its parent."""
        differing = [checked for checked in self.steps.values() if checked.numbers.verdict is Agreement.DIFFERS]
        wrapped = {
            inner.path
            for outer in differing
            for inner in self._inside(outer)
            if not inner.step.checked
            and (inner.step.table or inner.step.name in (outer.step.name, f"{outer.step.name}Func"))
        }
        named = [checked for checked in differing if checked.path not in wrapped]
        return [checked for checked in named if not any(other.path.startswith(f"{checked.path}.") for other in named)]

    @property
    def first(self) -> CheckedStep | None:
        return next(iter(self.faulty), None)

    def _is_only_a_container(self, outer: CheckedStep) -> bool:
        inner = [checked.step for checked in self._inside(outer)]
        is_unchanged = outer.step.status is StepStatus.UNCHANGED
        return any(step.checked or (is_unchanged and step.status is StepStatus.SKIPPED) for step in inner)

    @cached_property
    def _innermost(self) -> list[CheckedStep]:
        """The passes of the pipeline, without the Sequentials around them."""
        return [
            checked
            for checked in self.steps.values()
            if (_is_of_pipeline(checked.step) or checked.path.rpartition(".")[0] not in self.steps)
            and not self._is_only_a_container(checked)
        ]

    @cached_property
    def main_line(self) -> list[CheckedStep]:
        """The passes of the pipeline that changed the module or failed."""
        return [
            checked
            for checked in self._innermost
            if checked.step.status not in (StepStatus.UNCHANGED, StepStatus.SKIPPED)
            or checked.step.comparison
            or (checked.numbers.note and checked.step.status is not StepStatus.SKIPPED)
        ]

    def count(self, verdict: Agreement) -> int:
        """Of the passes."""
        return sum(checked.numbers.verdict is verdict for checked in self.main_line if not checked.numbers.model)

    @property
    def passes(self) -> list[CheckedStep]:
        return [checked for checked in self._innermost if not checked.numbers.model]

    @property
    def verdict(self) -> Agreement:
        """An import whose reference is not installed counts only if there is nothing else."""
        if self.faulty:
            return Agreement.DIFFERS
        if numbers := self.imported and self.imported.numbers:
            is_excused = numbers.model and numbers.model.lacks_reference
            if not self.passes or (numbers.verdict is Agreement.UNCHECKED and not is_excused):
                return numbers.verdict
        return self.verdict_on_passes

    @property
    def verdict_on_passes(self) -> Agreement:
        """If none differs."""
        # Beside a skipped pass, passes that left the module unchanged do not count as having run.
        has_run = self.count(Agreement.SAME) if self.skipped else self.passes
        return Agreement.SAME if has_run and not self.count(Agreement.UNCHECKED) else Agreement.UNCHECKED

    @property
    def nothing_checked(self) -> bool:
        """Whether no pass could be checked."""
        return not self.faulty and self.verdict_on_passes is Agreement.UNCHECKED and not self.count(Agreement.SAME)

    @cached_property
    def skipped(self) -> list[CheckedStep]:
        return [checked for checked in self._innermost if checked.step.status is StepStatus.SKIPPED]

    @property
    def drift(self) -> float:
        """The largest error of a step, or of several steps together."""
        numbers = [checked.numbers for checked in self.main_line if not checked.numbers.model]
        together = [checked.numbers.built_ends for checked in self.steps.values()]
        return max((found.error or 0 for found in (*numbers, *together) if found), default=0)
