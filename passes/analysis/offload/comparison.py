"""What a change to a table, or to a model, does to offloading."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from passlens.passes.analysis.offload.coverage import Coverage
from passlens.passes.graph.graph import Graph, Group, GroupKind


class EntryChange(NamedTuple):
    name: str
    before: int | None  # the entry's matches; None if that side's table lacks the entry
    after: int | None
    is_edited: bool


def _patterns(coverage: Coverage) -> dict[str, list[str]]:
    """The source of each entry, by name. Names repeat in TVM's own tables."""
    found: dict[str, list[str]] = {}
    for step in coverage.placements.deciding.values():
        for entry in step.table:
            found.setdefault(entry.name, []).append(entry.source)
    return found


@dataclass
class OffloadChange:
    before: Coverage
    after: Coverage

    @cached_property
    def entries(self) -> list[EntryChange]:
        """Entries that changed come first."""
        old, new = _patterns(self.before), _patterns(self.after)
        had, has = self.before.composites, self.after.composites
        entries = [
            EntryChange(
                name,
                had[name] if name in old or had[name] else None,
                has[name] if name in new or has[name] else None,
                name in old and name in new and old[name] != new[name],
            )
            for name in {**new, **has, **old, **had}
        ]
        return sorted(entries, key=lambda entry: entry.before == entry.after and not entry.is_edited)

    @property
    def differs(self) -> bool:
        has_other_entries = any(entry.before != entry.after or entry.is_edited for entry in self.entries)
        return (
            has_other_entries
            or self.before.regions != self.after.regions
            or bool(self.new_composites)
            or self.before.shares != self.after.shares
        )

    @cached_property
    def host(self) -> list[tuple[str, int, int]]:
        """The operators of which the host has more or fewer, with both counts."""
        had, has = (
            Counter(graph.nodes[index].op for graph, index in side.host_calls()) for side in (self.before, self.after)
        )
        changed = [(op, had[op], has[op]) for op in {**had, **has} if had[op] != has[op]]
        return sorted(changed, key=lambda row: -abs(row[2] - row[1]))

    @cached_property
    def new_composites(self) -> list[tuple[Graph, Group]]:
        """One example of each new composite: a new name, or new operators under a known name."""
        known = _composites(self.before)
        return [composite for key, composite in _composites(self.after).items() if key not in known]


def _composites(coverage: Coverage) -> dict[tuple[str, ...], tuple[Graph, Group]]:
    found: dict[tuple[str, ...], tuple[Graph, Group]] = {}
    for graph in coverage.graphs:
        for group, members in zip(graph.groups, graph.members):
            if group.kind is GroupKind.COMPOSITE:
                found.setdefault((group.title, *sorted(graph.nodes[member].op for member in members)), (graph, group))
    return found
