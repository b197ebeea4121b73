"""Picks the one reason why an operator is on the host."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from passlens.passes.analysis.patterns.explanations import Explanation, SiteOfMiss
from passlens.passes.analysis.placement import Placements
from passlens.passes.graph.graph import Graph, GroupKind
from passlens.passes.graph.names import Naming, NodeName
from passlens.passes.graph.timeline import ModuleVersion
from passlens.passes.trace import Cause, CheckReason, FixKind, PartKind, Place, RuleAnswer, Step, StepPath


@dataclass(frozen=True)
class Decision:
    cause: Cause
    step: StepPath | None  # the pass that decided, if any did
    site: SiteOfMiss | None = None
    rule: RuleAnswer | None = None
    names: tuple[str, ...] = ()  # the entries that mention the operator, or the composite that holds it
    obstructs: tuple[StepPath, SiteOfMiss] | None = None  # a miss that the operator causes and is not part of
    was_offloaded: bool = False  # for LATER_PASS: the pass took the operator back, and did not create it
    varies: bool = False  # the decision covers several operators, at which the check saw different values

    @property
    def check(self) -> CheckReason | None:
        if not self.site:
            return self.rule.check if self.rule else None
        miss = self.site.listed.miss
        return next((variant.check for variant in miss.variants if self.site.number in variant.sites), miss.check)

    def joined_by(self, other: Decision) -> Decision:
        """This decision, extended to one more operator with the same `likeness`."""
        return replace(self, varies=True) if self.check != other.check else self

    @property
    def likeness(self) -> tuple[object, ...]:
        """Equal for decisions that one change would undo."""
        asked = self.rule and (
            self.rule.target,
            self.rule.accepted,
            self.check and (self.check.line, self.check.condition),
        )
        return (
            self.cause,
            self.step,
            self.site and self.site.listed,
            asked,
            self.names,
            self.obstructs and self.obstructs[1].listed,
        )


class _PassInput(NamedTuple):
    """An operator's place in the input of one deciding pass."""

    path: StepPath
    step: Step
    place: Place


class Decisions:
    def __init__(self, placements: Placements, explanation: Callable[[StepPath], Explanation]) -> None:
        self.placements = placements
        self.correspondence = placements.correspondence
        self.explanation = explanation
        self._answers = functools.cache(self._answers_by_place)
        self._mentions = functools.cache(self._entries_by_operator)

    def of(self, place: Place, version: ModuleVersion) -> Decision:
        """The decision for an operator that is on the host in this module version."""
        found = self.correspondence.node_at(version, place)
        assert found
        graph, index = found
        inputs = list(self._pass_inputs(place, version))
        if later := self._later_pass(place, version, inputs):
            return later
        annotating = [seen for seen in inputs if seen.step.annotates]
        if composite := graph.title_around(index, GroupKind.COMPOSITE):
            return Decision(
                Cause.NO_TARGET, next((seen.path for seen in reversed(annotating)), None), names=(composite,)
            )
        op = self.lowered_from(graph, index, version) or graph.nodes[index].op
        missed = sorted(self._missed(op, inputs), key=lambda pair: pair[1].importance)
        refusal = next(filter(None, map(self._refusal, reversed(annotating))), None)
        by_miss = next((Decision(site.listed.miss.cause, path, site) for path, site in missed), None)
        # A target's refusal outranks a miss, unless a small change would turn the miss into a match.
        if by_miss and (not refusal or (by_miss.site and by_miss.site.is_decisive)):
            return by_miss
        explained = (
            (path, self.explanation(path).obstacles.get(place))
            for path, step, place in inputs
            if step.explanation and step.after
        )
        obstructs = next(((path, site) for path, site in explained if site), None)
        return replace(refusal or self._unmatched(op, inputs), obstructs=obstructs)

    def lowered_from(self, graph: Graph, index: int, version: ModuleVersion) -> str:
        """For the call of a kernel, the operator that the deciding passes saw in its place, if they saw one."""
        if not graph.nodes[index].kernel:
            return ""
        before = self.correspondence.timeline.before
        inputs = self._pass_inputs(Place(graph.function, graph.nodes[index].id), version)
        found = filter(None, (self.correspondence.node_at(before[seen.path], seen.place) for seen in inputs))
        return next((own.nodes[at].op for own, at in found if not own.nodes[at].kernel), "")

    def name_of(self, place: Place, version: ModuleVersion, naming: Naming) -> NodeName:
        """The operator's name in the input of the last pattern pass, or else of AnnotateTarget."""
        inputs = sorted(self._pass_inputs(place, version), key=lambda seen: bool(seen.step.table))
        at = (self.correspondence.timeline.before[inputs[-1].path], inputs[-1].place) if inputs else (version, place)
        found = self.correspondence.node_at(*at)
        assert found
        return naming.name(*found)

    def _pass_inputs(self, place: Place, version: ModuleVersion) -> Iterator[_PassInput]:
        for path, step in self.placements.deciding.items():
            followed = self.correspondence.follow(place, version, self.correspondence.timeline.before[path])
            if followed.place and not followed.lost_at:
                yield _PassInput(path, step, followed.place)

    def _later_pass(self, place: Place, version: ModuleVersion, inputs: list[_PassInput]) -> Decision | None:
        if not self.placements.deciding:
            return None
        start = self.correspondence.timeline.before[next(iter(self.placements.deciding))]
        newer = version
        for earlier, followed in self.correspondence.follow_along(place, version, start):
            if followed.lost_at or not followed.place:
                maker = followed.lost_at.step if followed.lost_at else None
                is_later = maker and not inputs and maker not in self.placements.deciding
                return Decision(Cause.LATER_PASS, maker) if is_later else None
            found = self.correspondence.node_at(earlier, followed.place)
            if found and found[0].target_of(found[1]):
                return Decision(Cause.LATER_PASS, newer.step, was_offloaded=True)
            newer = earlier
        return None

    def _missed(self, op: str, inputs: list[_PassInput]) -> Iterator[tuple[StepPath, SiteOfMiss]]:
        """The misses that would have taken the operator, except those whose pattern wants an unrelated operator."""
        for path, step, place in inputs:
            for site in self.explanation(path).would_take.get(place, ()) if step.explanation else ():
                miss = site.listed.miss
                is_mentioned = site.listed.name in self._mentions(path).get(op, ())
                is_similar = not miss.is_far and any(fix.kind is FixKind.PATTERN for fix in miss.fixes)
                if (is_mentioned or miss.cause is not Cause.OP or is_similar) and (
                    step.after or miss.cause is Cause.ERROR
                ):
                    yield path, site

    def _refusal(self, seen: _PassInput) -> Decision | None:
        if seen.step.rules is None:
            return None
        answers = self._answers(seen.path).get(seen.place, [])
        if accepted := next((answer for answer in answers if answer.accepted), None):
            return Decision(Cause.UNEXPLAINED if seen.step.after else Cause.ERROR, seen.path, rule=accepted)
        return next((Decision(Cause.TARGET_CHECK, seen.path, rule=answer) for answer in answers), None)

    def _answers_by_place(self, path: StepPath) -> dict[Place, list[RuleAnswer]]:
        step = self.placements.deciding[path]
        found: dict[Place, list[RuleAnswer]] = {}
        for answer in step.rules or ():
            graph = self.correspondence.graph(step.before, answer.function)
            if (index := graph.find(answer.node)) is not None:
                found.setdefault(Place(graph.function, graph.nodes[index].id), []).append(answer)
        return found

    def _unmatched(self, op: str, inputs: list[_PassInput]) -> Decision:
        for path, step, _ in reversed(inputs):
            if not step.after:
                results = zip(step.table, step.explanation)
                raising = (
                    entry.name for entry, result in results if any(miss.cause is Cause.ERROR for miss in result.misses)
                )
                return Decision(Cause.ERROR, path, names=tuple(dict.fromkeys(raising)))
            was_examined = step.rules is not None if step.annotates else bool(step.explanation)
            if not was_examined:
                return Decision(Cause.UNEXPLAINED, path)  # the pass was not examined, so nothing can be ruled out
        for path, _, _ in reversed(inputs):
            if entries := self._mentions(path).get(op):
                return Decision(Cause.OP, path, names=tuple(entries))
        return Decision(Cause.UNSUPPORTED, inputs[-1].path if inputs else None)

    def _entries_by_operator(self, path: StepPath) -> dict[str, dict[str, None]]:
        found: dict[str, dict[str, None]] = {}
        for entry in self.placements.deciding[path].table:
            for part in (part for part in entry.parts if part.kind is PartKind.OP):
                found.setdefault(part.text, {})[entry.name] = None
        return found
