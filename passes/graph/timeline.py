"""The tree of module versions in a trace: which module each one was made from. Nodes are followed along its links."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass

from passlens.passes.graph.equality import same_module
from passlens.passes.graph.functions import own_entry_names
from passlens.passes.trace import SnapshotKey, Step, StepPath, Trace, numbers_of


@dataclass(eq=False)
class ModuleVersion:
    """A module at one point of the run, linked to the parent version that it is diffed with."""

    number: int
    snapshot: SnapshotKey
    parent: ModuleVersion | None = None
    step: StepPath | None = None  # the pass between this version and its parent
    precedes_parent: bool = False  # the parent was made from this version
    on_side_branch: bool = False  # an intermediate module inside a pass, off the pipeline's main line
    depth: int = 0

    def lineage(self) -> Iterator[ModuleVersion]:
        """This version, its parent, and so on."""
        version: ModuleVersion | None = self
        while version:
            yield version
            version = version.parent

    def path_to(self, other: ModuleVersion) -> list[tuple[ModuleVersion, bool]] | None:
        """The versions whose links lead to `other`, each with True if the link is crossed from parent to child."""
        up: list[tuple[ModuleVersion, bool]] = []
        down: list[tuple[ModuleVersion, bool]] = []
        here, there = self, other
        while here is not there:
            if here.depth >= there.depth and here.parent:
                up.append((here, False))
                here = here.parent
            elif there.parent:
                down.append((there, True))
                there = there.parent
            else:
                return None
        return up + down[::-1]


class Timeline:
    """The main line runs through the passes of each pipeline. The inner passes of any other pass form a side branch."""

    def __init__(self, trace: Trace) -> None:
        self.versions: list[ModuleVersion] = []
        self.before: dict[StepPath, ModuleVersion] = {}
        self.after: dict[StepPath, ModuleVersion] = {}  # for a pass that failed, its input
        self._trace = trace
        self.is_same = functools.cache(lambda left, right: left == right or same_module(trace, left, right))
        self._seen_by_entries: dict[tuple[StepPath, SnapshotKey], ModuleVersion] = {}
        self._pipelines: set[StepPath] = set()  # the steps that stand for their inner passes
        latest: dict[SnapshotKey, ModuleVersion] = {}
        last: ModuleVersion | None = None
        for path, step in trace.top_level():
            start = step.before or step.after
            # A script may give a pass any module. Its parent is known only if an earlier step had that module.
            parent = latest.get(start)
            if not parent and last and trace.snapshots[last.snapshot].functions == trace.snapshots[start].functions:
                parent = last  # relay.build moves its function to a module without attributes
            last = self._add_step(path, step, self._add(start, parent))
            latest[start], latest[step.shown] = self.before[path], self.after[path]
        for path, step in trace.walk():
            for snapshot in dict.fromkeys(result.snapshot for result in step.explanation):
                self._seen_by_entries[path, snapshot] = self._add(
                    snapshot, self.before[path], path, on_side_branch=True
                )

    def seen_by_entry(self, path: StepPath, snapshot: SnapshotKey) -> ModuleVersion:
        """The module that one entry of a pattern table saw, part way through the pattern pass."""
        return self._seen_by_entries[path, snapshot]

    def passes(self, steps: list[tuple[StepPath, Step]]) -> Iterator[tuple[StepPath, Step]]:
        """The steps, with each pipeline replaced by the passes in it."""
        for path, step in steps:
            yield from self.passes(step.nested(path)) if path in self._pipelines else [(path, step)]

    def pass_of(self, version: ModuleVersion) -> StepPath:
        """The one of `passes` that made a version."""
        numbers = (version.step or "0").split(".")
        paths = [StepPath(".".join(numbers[: depth + 1])) for depth in range(len(numbers))]
        return next((path for path in paths if path not in self._pipelines), paths[-1])

    def _add(
        self,
        snapshot: SnapshotKey,
        parent: ModuleVersion | None,
        step: StepPath | None = None,
        *,
        precedes_parent: bool = False,
        on_side_branch: bool = False,
    ) -> ModuleVersion:
        version = ModuleVersion(len(self.versions), snapshot, parent, step, precedes_parent, on_side_branch)
        if parent:
            version.depth, version.on_side_branch = parent.depth + 1, on_side_branch or parent.on_side_branch
        self.versions.append(version)
        return version

    def _add_step(self, path: StepPath, step: Step, before: ModuleVersion) -> ModuleVersion:
        self.before[path] = last = before
        children = step.nested(path)
        if self._is_pipeline(step):
            # TVM's FuseTIR and PartitionGraph are pipelines around a pass of nearly the same name, and count as one.
            if step.name.lower() == "sequential" or not any(
                inner.name.startswith(step.name) for inner in step.children
            ):
                self._pipelines.add(path)
            for inner, child in children:
                last = self._add_step(inner, child, self._add(child.before, last))
            self.after[path] = self._add(step.shown, last)
        else:
            on_the_way = self._partitioning_in(step, children)
            for inner, child in on_the_way:
                made_by = None if self.is_same(last.snapshot, child.before) else path
                last = self._add_step(inner, child, self._add(child.before, last, made_by))
            self.after[path] = self._add(step.shown, last, path)
            self._add_side_branch(path, [child for child in children if child[0] not in self.after])
        return self.after[path]

    def _partitioning_in(self, step: Step, children: list[tuple[StepPath, Step]]) -> list[tuple[StepPath, Step]]:
        """The passes with which a function partitions its module, between changes that it makes in Python.

        They come in runs, in which each takes the result of the one before. Other runs may be on scratch modules.
        """
        runs: list[list[tuple[StepPath, Step]]] = []
        for path, child in children if step.after and _offloads(step) else ():
            if not (runs and self.is_same(runs[-1][-1][1].shown, child.before)):
                runs.append([])
            runs[-1].append((path, child))
        kept = [
            pair
            for run in runs
            if self._is_given_the_module(run[0][1], step)
            and (any(_offloads(child) for _, child in run) or self.is_same(run[-1][1].shown, step.after))
            for pair in run
        ]
        # Once a pass has made the step's result, any later ones are on the side, as a trial build is.
        first = next((at for at, (_, child) in enumerate(kept) if _offloads(child)), len(kept))
        results = (at + 1 for at in range(first, len(kept)) if self.is_same(kept[at][1].shown, step.after))
        return kept[: max(results, default=None)] if kept[first:] else []

    def _is_given_the_module(self, inner: Step, outer: Step) -> bool:
        """An edit in Python may bind parameters, but a scratch module has parameters of its own."""
        if inner.checked or self.is_same(outer.before, inner.before):
            return True
        given, own = (_parameters(self._trace, step.before) for step in (inner, outer))
        return bool(given) and given <= own

    def _is_pipeline(self, step: Step) -> bool:
        """Whether the step's inner passes do all of its work, each taking the result of the one before."""
        produced = [step.before, *(child.shown for child in step.children)]
        consumed = [*(child.before for child in step.children), step.shown]
        return bool(step.children) and all(map(self.is_same, produced, consumed))

    def _add_side_branch(self, path: StepPath, children: list[tuple[StepPath, Step]]) -> None:
        """Inner passes that end in the outer pass's result, like Relay's final InferType, branch from that result."""
        following = self.after[path]
        while children and self.is_same(children[-1][1].shown, following.snapshot):
            inner, child = children.pop()
            self.after[inner] = self._add(child.shown, following, on_side_branch=True)
            self.before[inner] = following = self._add(child.before, self.after[inner], inner, precedes_parent=True)
            self._add_side_branch(inner, child.nested(inner))
        last = self.before[path]
        for inner, child in children:
            made_by = None if self.is_same(last.snapshot, child.before) else path
            before = self._add(child.before, self.before[path] if made_by else last, made_by, on_side_branch=True)
            last = self._add_step(inner, child, before)


def _parameters(trace: Trace, snapshot: SnapshotKey) -> set[tuple[str, str]]:
    """The function and the name of each parameter of the module."""
    functions = ((name, trace.function(snapshot, name).nodes) for name in own_entry_names(trace, snapshot))
    return {(name, nodes[at].name) for name, nodes in functions for at in nodes[-1].inputs[:-1]}


def _offloads(step: Step) -> bool:
    return step.decides_targets or any(map(_offloads, step.children))


def is_within(path: str, outer: str) -> bool:
    """Whether a step is `outer` itself, or one of the steps inside it."""
    return f"{path}.".startswith(f"{outer}.")


def is_reached(path: StepPath, by: StepPath | None) -> bool:
    """Whether step `path` has begun by the end of step `by`. None means the end of the run."""
    return by is None or numbers_of(path)[: len(numbers_of(by))] <= numbers_of(by)
