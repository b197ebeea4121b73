"""Which target each operator has, once the passes that decide it have run."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from passlens.passes.graph.compiled_regions import CompiledRegion, compiled_regions, external_functions, operators_of
from passlens.passes.graph.correspondence import Correspondence, LostAt
from passlens.passes.graph.functions import is_opaque, own_entry_names, role_of
from passlens.passes.graph.graph import Graph, GroupKind
from passlens.passes.graph.timeline import ModuleVersion
from passlens.passes.trace import Kind, Place, SnapshotKey, Step, StepPath, Trace, depth_of, numbers_of


class Ending(Kind):
    COMPOSITE = "composite"
    OFFLOADED = "offloaded"  # by itself, in no composite
    HOST = "host"
    REWRITTEN = "rewritten"  # on the host, until a later pass replaced or removed it
    RAISED = "raised"  # the pattern pass raised an error


@dataclass
class Placement:
    ending: Ending
    composite: str = ""  # after a raise: the entry that would have taken it
    target: str = ""  # of its region
    lost_at: LostAt | None = None
    is_on_host: bool = True


def end_of_pipeline(correspondence: Correspondence, path: StepPath) -> StepPath:
    """The last step that continues from this step's result, stopping before lowering removes the operators."""
    trace, timeline = correspondence.trace, correspondence.timeline
    if timeline.before[path].on_side_branch:
        return path

    def is_lowered(step: Step) -> bool:
        return _lowered(trace, step.shown) > _lowered(trace, timeline.after[path].snapshot)

    def last_of(steps: Iterable[tuple[StepPath, Step]], end: StepPath) -> StepPath:
        for own, step in steps:
            so_far = timeline.after[end].snapshot
            if not is_lowered(step):
                end = end if depth_of(own) and timeline.is_same(step.shown, so_far) else own
                continue
            inner = _last_passes_of(correspondence, own, step, timeline.after[path])
            if any(is_lowered(child) for _, child in inner):
                return last_of(inner, end)
            return end if timeline.is_same(step.before, so_far) else own  # Python has chosen what is lowered
        return end

    return last_of(_pipeline_from(trace, numbers_of(path)[0]), path)


def _last_passes_of(
    correspondence: Correspondence, path: StepPath, step: Step, since: ModuleVersion
) -> list[tuple[StepPath, Step]]:
    """The inner passes that make a step's result, back as far as `since`, or as the last edit made in Python."""
    snapshots, timeline = correspondence.trace.snapshots, correspondence.timeline
    passes: list[tuple[StepPath, Step]] = []
    following = step.shown
    for inner, child in reversed(step.nested(path)):
        if timeline.after[inner].on_side_branch:
            continue
        is_next = (
            timeline.is_same(child.shown, following)
            or snapshots[child.shown].functions == snapshots[following].functions
        )
        if not is_next or timeline.after[inner].number <= since.number:
            break
        passes.insert(0, (inner, child))
        following = child.before
    return passes


def _pipeline_from(trace: Trace, number: int) -> Iterator[tuple[StepPath, Step]]:
    """A top-level step and those after it, for as long as each takes the result of the one before."""
    steps = trace.top_level()[number:]
    yield steps[0]
    for (_, last), (path, step) in itertools.pairwise(steps):
        if step.before != last.shown or step.comparison:
            return
        yield path, step


def _lowered(trace: Trace, snapshot: SnapshotKey) -> int:
    names = trace.snapshots[snapshot].functions
    return external_functions(trace, snapshot) + sum(is_opaque(trace, snapshot, name) for name in names)


class Placements:
    """The placement of each operator in the result of the step at `path`."""

    def __init__(self, correspondence: Correspondence, path: StepPath) -> None:
        self.correspondence = correspondence
        self.trace = correspondence.trace
        self.path = path
        self.end = correspondence.timeline.after[path]

    @functools.cached_property
    def deciding(self) -> dict[StepPath, Step]:
        """The pattern passes and AnnotateTarget steps that led to this result, in order."""
        timeline, past = self.correspondence.timeline, set()
        version: ModuleVersion | None = self.end
        while version:
            past.add(version)
            version = version.parent
        steps = ((path, step) for path, step in self.trace.walk() if step.decides_targets)
        return {path: step for path, step in steps if timeline.after[path] in past or self._is_just_inside(path, past)}

    def _is_just_inside(self, path: StepPath, past: set[ModuleVersion]) -> bool:
        """Whether the step ran inside a user's pass that is on the way here, and that went on to change its result."""
        timeline, outer = self.correspondence.timeline, StepPath(str(numbers_of(path)[0]))
        return timeline.before[path].on_side_branch and not self.end.on_side_branch and timeline.after[outer] in past

    @functools.cached_property
    def graphs(self) -> list[Graph]:
        names = own_entry_names(self.trace, self.end.snapshot)
        return [self.correspondence.graph(self.end.snapshot, name) for name in names]

    @functools.cached_property
    def compiled(self) -> dict[tuple[Graph, int], CompiledRegion]:
        return compiled_regions(self.correspondence, self.end)

    @functools.cached_property
    def has_regions(self) -> bool:
        """Whether the pipeline forms regions. If it does not, a composite counts for the target in its name."""
        is_formed = any(group.kind is GroupKind.REGION for graph in self.graphs for group in graph.groups)
        return is_formed or bool(self.compiled) or any(step.annotates and step.after for step in self.deciding.values())

    def calls(self) -> Iterator[tuple[Graph, int]]:
        return operators_of(self.graphs, self.compiled)

    def version_of(self, graph: Graph) -> ModuleVersion:
        return next((region.version for region in self.compiled.values() if region.graph is graph), self.end)

    def target_of(self, graph: Graph, index: int) -> str:
        """The operator's target, or "" for the host."""
        if region := self.compiled.get((graph, index)):
            return region.target
        kind, own_target = role_of(self.trace, graph.nodes[-1].raw)
        named = "" if self.has_regions else graph.title_around(index, GroupKind.COMPOSITE).partition(".")[0]
        return graph.target_of(index) or (own_target if kind is GroupKind.REGION else named)

    def last_seen(self, place: Place, start: ModuleVersion) -> tuple[ModuleVersion, Place, LostAt | None]:
        """Where the node is at the end, or else just before the pass that replaced it."""
        last = start, place
        for version, followed in self.correspondence.follow_along(place, start, self.end):
            if followed.lost_at or not followed.place:
                return (*last, followed.lost_at)
            last = version, followed.place
        return (*last, None)

    def placement_of(self, place: Place, start: ModuleVersion) -> Placement:
        version, place, lost_at = self.last_seen(place, start)
        found = self.correspondence.node_at(version, place)
        composite = found[0].title_around(found[1], GroupKind.COMPOSITE) if found else ""
        target = found[0].target_of(found[1]) if found else ""
        if found and (composite or target):
            ending = Ending.COMPOSITE if composite else Ending.OFFLOADED
            return Placement(ending, composite, target, is_on_host=not self.target_of(*found))
        return Placement(Ending.REWRITTEN if lost_at else Ending.HOST, lost_at=lost_at)
