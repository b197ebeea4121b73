"""Patterns for what the host runs most, or for nodes that the user chose."""

from __future__ import annotations

import heapq
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from passlens.passes.analysis.offload.blocks import SPELLINGS, blocks_of
from passlens.passes.analysis.offload.pattern_text import ends_of, pattern_text, with_plumbing
from passlens.passes.analysis.offload.work import is_heavy, work_of
from passlens.passes.graph.graph import Graph
from passlens.passes.protocol.operators import moves_data, short_name
from passlens.passes.trace import BadInput, NodeKind

MAX_CHAIN = 6
Site = tuple[Graph, list[int]]


@dataclass(eq=False)
class Suggestion:
    name: str  # without a target
    python: str
    sites: list[Site]  # the nodes that the pattern was made for
    goes_first: bool = False  # an entry of the table already takes some of its nodes
    matches: int | None = None  # counted by real TVM, with the pattern added to the table
    matches_after_the_others: int | None = None  # with the suggestions before it added too
    costs: dict[str, int] = field(default_factory=dict)  # the matches that other entries then lose
    error: str = ""
    takes_its_site: bool | None = None
    resembles: str = ""  # an entry of the table that has the same operators, and did not take these nodes

    @property
    def size(self) -> int:
        graph, members = self.sites[0]
        return sum(graph.nodes[index].kind is NodeKind.CALL for index in members)

    @property
    def work(self) -> int:
        calls = ((graph, index) for graph, members in self.sites for index in members)
        return sum(work_of(graph, index).estimate for graph, index in calls if graph.nodes[index].kind is NodeKind.CALL)


def _name_of(graph: Graph, members: list[int]) -> str:
    ops = [graph.nodes[index].op for index in members if graph.nodes[index].kind is NodeKind.CALL]
    computing = [op for op in ops if not moves_data(op)] or ops
    return "_".join(dict.fromkeys(map(short_name, computing[:4])))


def for_nodes(graph: Graph, chosen: Collection[int], describe: dict[int, str]) -> Suggestion:
    members = with_plumbing(graph, chosen)
    if len(ends := ends_of(graph, members)) > 1:
        listed = " and ".join(describe[index] for index in ends[:4])
        raise BadInput(f"a pattern ends in one node, and these end in {listed}. Add the nodes that join them.")
    known = (name for name in SPELLINGS if members in blocks_of(graph, name, set(members)))
    name = next(known, None) or _name_of(graph, members)
    return Suggestion(name, pattern_text(graph, members), [(graph, members)])


def _next_in_chain(graph: Graph, index: int, free: set[int]) -> int | None:
    """The node's only user, looking through a tuple field. None unless that user is free."""
    users = graph.users[index]
    if len(users) == 1 and graph.nodes[users[0]].kind is NodeKind.FIELD:
        users = graph.users[users[0]]
    return users[0] if len(users) == 1 and users[0] in free else None


def _chains(graph: Graph, free: set[int]) -> Iterator[list[int]]:
    """Chains of every length. Only data movement may come before a heavy operator."""
    for start in sorted(free):
        chain: list[int] = []
        index: int | None = start
        while index is not None and len(chain) < MAX_CHAIN:
            if is_heavy(graph.nodes[index].op) and not all(moves_data(graph.nodes[member].op) for member in chain):
                break
            chain.append(index)
            yield list(chain)
            index = _next_in_chain(graph, index, free)


def for_host(free: dict[Graph, set[int]]) -> list[Suggestion]:
    """Puts each free call in one suggestion. Larger patterns come first, as they must in a table."""
    chosen: dict[str, Suggestion] = {}
    for name in SPELLINGS:
        for graph, calls in free.items():
            for block in blocks_of(graph, name, calls):
                python = pattern_text(graph, block)
                chosen.setdefault(python, Suggestion(name, python, [])).sites.append((graph, block))
    alike: dict[str, list[Site]] = {}
    for graph, calls in free.items():
        for members in (with_plumbing(graph, chain) for chain in _chains(graph, calls)):
            alike.setdefault(pattern_text(graph, members), []).append((graph, members))
    chosen.update(_covering(alike, free))
    return sorted(chosen.values(), key=lambda entry: (-entry.size, entry.python.count("wildcard("), -entry.work))


def _covering(alike: dict[str, list[Site]], free: dict[Graph, set[int]]) -> Iterator[tuple[str, Suggestion]]:
    """A greedy cover: repeatedly takes the chain that covers the most operators that are still free."""

    def available(python: str) -> list[Site]:
        sites = []
        used: set[tuple[Graph, int]] = set()
        for graph, members in alike[python]:
            calls = {(graph, index) for index in members if graph.nodes[index].kind is NodeKind.CALL}
            if all(index in free[graph] for _, index in calls) and used.isdisjoint(calls):
                sites.append((graph, members))
                used |= calls
        return sites

    def rank(python: str, sites: list[Site]) -> tuple[int, int, str]:
        size = len(alike[python][0][1])
        # A kernel saves the values between its operators, so a lone operator counts least.
        return -len(sites) * (2 * size - 1), -size, python

    queue = [rank(python, available(python)) for python in alike]
    heapq.heapify(queue)
    while queue:
        stale = heapq.heappop(queue)
        python, sites = stale[-1], available(stale[-1])
        if sites and rank(python, sites) != stale:
            heapq.heappush(queue, rank(python, sites))
        elif sites:
            for graph, members in sites:
                free[graph].difference_update(members)
            yield python, Suggestion(_name_of(*sites[0]), python, sites)
