"""Divides the calls that are in no known block into chains, so that few patterns cover them."""

from __future__ import annotations

import heapq
from collections.abc import Iterator

from passlens.passes.analysis.suggest.free_calls import MOVES, Block, FreeCalls, callee_stem
from passlens.passes.analysis.suggest.pattern_parts import Parts, parts_of, with_plumbing
from passlens.passes.graph.graph import Graph
from passlens.passes.protocol.operators import short_name
from passlens.passes.trace import NodeKind

MAX_CHAIN = 6


def name_by_operators(graph: Graph, members: list[int]) -> str:
    calls = [index for index in members if graph.nodes[index].kind is NodeKind.CALL]
    ops = [short_name(callee_stem(graph, index) or graph.nodes[index].op) for index in calls]
    computing = [op for op in ops if op not in MOVES] or ops
    return "_".join(dict.fromkeys(computing[:4]))


def _chains(free: FreeCalls) -> Iterator[list[int]]:
    """Chains of every length."""
    for start in sorted(free.calls):
        chain: list[int] = []
        index: int | None = start
        while index is not None and len(chain) < MAX_CHAIN:
            chain.append(index)
            yield list(chain)
            index = free.only_user(index)


def chains(everywhere: list[FreeCalls]) -> Iterator[tuple[FreeCalls, Block]]:
    """A greedy cover: repeatedly takes the chain that covers the most operators that are still free."""
    by_parts: dict[Parts, list[tuple[FreeCalls, list[int]]]] = {}
    for free in everywhere:
        for chain in _chains(free):
            by_parts.setdefault(parts_of(free.graph, with_plumbing(free.graph, chain))[0], []).append((free, chain))
    alike = list(by_parts.values())

    def available(number: int) -> list[tuple[FreeCalls, list[int]]]:
        sites = []
        used: set[tuple[FreeCalls, int]] = set()
        for free, chain in alike[number]:
            calls = {(free, index) for index in chain}
            if free.calls.issuperset(chain) and used.isdisjoint(calls):
                sites.append((free, chain))
                used |= calls
        return sites

    def rank(number: int, sites: int) -> tuple[int, int, int]:
        size = len(alike[number][0][1])
        # A kernel saves the values between its operators, so a lone operator counts least.
        return -sites * (2 * size - 1), -size, number

    queue = [rank(number, len(available(number))) for number in range(len(alike))]
    heapq.heapify(queue)
    while queue:
        stale = heapq.heappop(queue)
        sites = available(number := stale[-1])
        if sites and rank(number, len(sites)) != stale:
            heapq.heappush(queue, rank(number, len(sites)))
        else:
            yield from ((free, free.take(name_by_operators(free.graph, chain), chain)) for free, chain in sites)
