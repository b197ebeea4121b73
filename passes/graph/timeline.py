"""Which module each module of a trace was made from: a tree, along which a node is followed."""

from __future__ import annotations

import functools
from dataclasses import dataclass

from passlens.passes.graph.equality import same_module
from passlens.passes.trace import SnapshotKey, Step, StepPath, Trace, numbers_of


@dataclass(eq=False)
class ModuleVersion:
    """A module at one point of the run, and its link to the moment that it is compared with."""

    number: int
    snapshot: SnapshotKey
    parent: ModuleVersion | None = None
    step: StepPath | None = None  # the pass that lies between the two
    precedes_parent: bool = False
    is_aside: bool = False  # inside a pass, and not what that pass handed on
    depth: int = 0

    def path_to(self, other: ModuleVersion) -> list[tuple[ModuleVersion, bool]] | None:
        """The moments whose links lead there, each with whether its link is taken away from the parent."""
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
    """A pipeline is crossed through its passes. The inner passes of any other pass hang off to the side."""

    def __init__(self, trace: Trace) -> None:
        self.versions: list[ModuleVersion] = []
        self.before: dict[StepPath, ModuleVersion] = {}
        self.after: dict[StepPath, ModuleVersion] = {}  # of a pass that failed: what it was given
        self._is_same = functools.cache(lambda left, right: left == right or same_module(trace, left, right))
        self._seen_by_entries: dict[tuple[StepPath, SnapshotKey], ModuleVersion] = {}
        latest: dict[SnapshotKey, ModuleVersion] = {}
        for path, step in trace.top_level():
            given = step.before or step.after
            # A script may hand a pass any module. Unless an earlier step had it, nothing is known of its past.
            self._add_step(path, step, self._add(given, latest.get(given)))
            latest[given], latest[step.shown] = self.before[path], self.after[path]
        for path, step in trace.walk():
            for snapshot in dict.fromkeys(result.snapshot for result in step.explanation):
                self._seen_by_entries[path, snapshot] = self._add(snapshot, self.before[path], path, is_aside=True)

    def seen_by_entry(self, path: StepPath, snapshot: SnapshotKey) -> ModuleVersion:
        """Part way through a pattern pass."""
        return self._seen_by_entries[path, snapshot]

    def _add(
        self,
        snapshot: SnapshotKey,
        parent: ModuleVersion | None,
        step: StepPath | None = None,
        *,
        precedes_parent: bool = False,
        is_aside: bool = False,
    ) -> ModuleVersion:
        version = ModuleVersion(len(self.versions), snapshot, parent, step, precedes_parent, is_aside)
        if parent:
            version.depth, version.is_aside = parent.depth + 1, is_aside or parent.is_aside
        self.versions.append(version)
        return version

    def _add_step(self, path: StepPath, step: Step, before: ModuleVersion) -> ModuleVersion:
        self.before[path] = last = before
        children = step.nested(path)
        if self._chain(step):
            for inner, child in children:
                last = self._add_step(inner, child, self._add(child.before, last))
            self.after[path] = self._add(step.shown, last)
        else:
            self.after[path] = self._add(step.shown, before, path)
            self._add_aside(path, children)
        return self.after[path]

    def _chain(self, step: Step) -> bool:
        """Whether its inner passes do all of its work."""
        given = [step.before, *(child.shown for child in step.children)]
        taken = [*(child.before for child in step.children), step.shown]
        return bool(step.children) and all(map(self._is_same, given, taken))

    def _add_aside(self, path: StepPath, children: list[tuple[StepPath, Step]]) -> None:
        """Those that lead up to the pass's result, as Relay's closing InferType does, are reached from there."""
        following = self.after[path]
        while children and self._is_same(children[-1][1].shown, following.snapshot):
            inner, child = children.pop()
            self.after[inner] = self._add(child.shown, following, is_aside=True)
            self.before[inner] = following = self._add(child.before, self.after[inner], inner, precedes_parent=True)
            self._add_aside(inner, child.nested(inner))
        last = self.before[path]
        for inner, child in children:
            made_by = None if self._is_same(last.snapshot, child.before) else path
            before = self._add(child.before, self.before[path] if made_by else last, made_by, is_aside=True)
            last = self._add_step(inner, child, before)


def is_reached(path: StepPath, by: StepPath | None) -> bool:
    """Whether a step has begun by the end of another, or of the run."""
    return by is None or numbers_of(path)[: len(numbers_of(by))] <= numbers_of(by)
