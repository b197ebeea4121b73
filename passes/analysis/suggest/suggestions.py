"""Patterns for what the host runs, the costliest first, or for nodes that the user chose."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from passlens.passes.analysis.offload.amounts import Amount, total
from passlens.passes.analysis.offload.work import work_of
from passlens.passes.analysis.suggest.chains import chains, name_by_operators
from passlens.passes.analysis.suggest.decomposed import SPELLINGS, spelled_out
from passlens.passes.analysis.suggest.free_calls import Block, FreeCalls
from passlens.passes.analysis.suggest.language_blocks import attentions, gated_mlps, rotary_embeddings
from passlens.passes.analysis.suggest.layers import layers
from passlens.passes.analysis.suggest.pattern_parts import (
    Parts,
    calls_matched,
    ends_of,
    groups_of,
    parts_of,
    with_plumbing,
)
from passlens.passes.analysis.suggest.pattern_text import pattern_text
from passlens.passes.graph.graph import Graph
from passlens.passes.trace import BadInput, DialectName, NodeKind

Call = tuple[Graph, int]


@dataclass(eq=False)
class Suggestion:
    name: str  # without a target
    parts: Parts
    sites: list[tuple[Graph, list[int]]]  # the nodes that the pattern was made for, one for each part
    work: Amount = Amount()  # that it takes off the host: at its sites, or where TVM matched it once that is known
    ahead_of: Suggestion | None = None  # which would take some of its nodes if it came first
    goes_first: bool = False  # an entry of the table already takes some of its nodes
    matches: int | None = None  # counted by real TVM, with the pattern added to the table
    matches_after_the_others: int | None = None  # with the suggestions before it added too
    costs: dict[str, int] = field(default_factory=dict)  # the matches that other entries then lose
    left_out: list[str] = field(default_factory=list)  # the entries that raise, without which it was counted
    error: str = ""
    takes_its_site: bool | None = None
    resembles: str = ""  # an entry of the table that has the same operators, and did not take these nodes

    @property
    def ops(self) -> list[str]:
        return [part.op for part in self.parts if part.kind is NodeKind.CALL]

    @property
    def calls(self) -> list[Call]:
        """Those of its sites."""
        own = [at for at, part in enumerate(self.parts) if part.kind is NodeKind.CALL]
        return [(graph, nodes[at]) for graph, nodes in self.sites for at in own]

    @property
    def groups(self) -> dict[int, set[int]]:
        grouped = (at for at, part in enumerate(self.parts) if part.grouping)
        return {at: {groups_of(graph, nodes[at]) or 1 for graph, nodes in self.sites} for at in grouped}

    @property
    def python(self) -> str:
        return pattern_text(self.sites[0][0].trace.dialect, self.parts, self.groups)


def work_in(calls: Iterable[Call]) -> Amount:
    return total(work_of(graph, index) for graph, index in calls)


def _blocks(free: FreeCalls) -> Iterator[Block]:
    """A block comes before the blocks that it contains."""
    yield from attentions(free)
    yield from gated_mlps(free)
    yield from rotary_embeddings(free)
    for name in SPELLINGS:
        yield from spelled_out(free, name)
    yield from layers(free)


def for_nodes(graph: Graph, chosen: Collection[int], describe: dict[int, str]) -> Suggestion:
    members = with_plumbing(graph, chosen)
    if len(ends := ends_of(graph, members)) > 1:
        listed = " and ".join(describe[index] for index in ends[:4])
        raise BadInput(f"a pattern ends in one node, and these end in {listed}. Add the nodes that join them.")
    parts, nodes = parts_of(graph, members)
    known = (block.name for block in _blocks(FreeCalls(graph, chosen)) if set(block.nodes).issuperset(chosen))
    return Suggestion(next(known, None) or name_by_operators(graph, members), parts, [(graph, nodes)])


def _members(free: FreeCalls, block: Block) -> list[int]:
    """In Relay, a block that gives a tuple ends in the one field that is used. Relax matches no pattern at a field."""
    graph, users = free.graph, free.users(block.nodes[-1])
    is_one_field = len(users) == 1 and graph.nodes[users[0]].kind is NodeKind.FIELD
    return with_plumbing(graph, block.nodes + users * (is_one_field and graph.trace.dialect is DialectName.RELAY))


def for_host(host: dict[Graph, set[int]]) -> list[Suggestion]:
    """Puts each call in one suggestion, and the suggestions in the order for a table."""
    everywhere = [FreeCalls(graph, calls) for graph, calls in host.items()]
    blocks = [(free, block) for free in everywhere for block in _blocks(free)]
    has_groups = any((groups_of(graph, index) or 1) > 1 for graph in host for index in range(len(graph.nodes)))
    alike: dict[Parts, Suggestion] = {}
    names: dict[Parts, Counter[str]] = {}
    for free, block in [*blocks, *chains(everywhere)]:
        parts, nodes = parts_of(free.graph, _members(free, block), has_groups)
        alike.setdefault(parts, Suggestion("", parts, [])).sites.append((free.graph, nodes))
        names.setdefault(parts, Counter())[block.name] += 1
    for parts, suggestion in alike.items():
        [(suggestion.name, _)] = names[parts].most_common(1)
        suggestion.work = work_in(suggestion.calls)
    return _in_table_order(sorted(alike.values(), key=lambda entry: (-entry.work.estimate, -len(entry.calls))))


def _in_table_order(by_work: list[Suggestion]) -> list[Suggestion]:
    """The first entry that fits takes the nodes, so each pattern waits for those whose nodes it fits too."""
    owners = {call: suggestion for suggestion in by_work for call in suggestion.calls}
    by_op: dict[str, list[Call]] = {}
    for graph, index in owners:
        by_op.setdefault(graph.nodes[index].op, []).append((graph, index))

    rank = {suggestion: number for number, suggestion in enumerate(by_work)}
    ordered: dict[Suggestion, None] = {}
    seen: set[Suggestion] = set()  # also those that still wait

    def rivals(suggestion: Suggestion) -> Iterator[Suggestion]:
        """For each place where it still fits the nodes of others, the costliest of those. One is enough to stop it."""
        parts, groups = suggestion.parts, suggestion.groups
        parts = parts[:-1] if parts[-1].kind is NodeKind.FIELD else parts
        places = []
        for graph, root in by_op[parts[-1].op]:
            calls = [(graph, index) for index in calls_matched(parts, groups, graph, root)]
            if all(call in owners for call in calls) and (others := {owners[call] for call in calls} - {suggestion}):
                places.append(sorted(others, key=rank.__getitem__))
        for place in sorted(places, key=lambda place: rank[place[0]]):
            if not any(other in ordered for other in place):
                yield from [other for other in place if other not in seen][:1]

    for leader in by_work:
        waiting = [] if leader in seen else [(leader, rivals(leader))]
        while waiting:
            suggestion, its_rivals = waiting[-1]
            seen.add(suggestion)
            if rival := next(its_rivals, None):
                rival.ahead_of = suggestion
                waiting.append((rival, rivals(rival)))
            else:
                ordered[waiting.pop()[0]] = None
    return list(ordered)


def costliest(ordered: list[Suggestion], count: int) -> list[Suggestion]:
    """The first few, and then as far as the costlier patterns that those are only ahead of."""
    while count < len(ordered) and ordered[count - 1].ahead_of:
        count += 1
    return ordered[:count]
