"""Finds blocks where names do not: cuts the graph where only one value passes, and looks for repeats among the cuts."""

from __future__ import annotations

import bisect
import itertools

from passlens.passes.graph.blocks.roles import is_anchor
from passlens.passes.graph.graph import Graph
from passlens.passes.trace import CALLS

MAX_SEGMENT = 150  # nodes with no cut between them; more are cut evenly
MAX_LOOSE = 24  # nodes after which a block that does not repeat ends
MIN_REPEATED = 12  # nodes in all the repeats of a block that has no anchor
MAX_PERIODS = 40  # lengths that are tried at each segment


def blocks_by_structure(graph: Graph, nodes: list[int]) -> list[list[int]]:
    """Cuts the nodes into consecutive blocks."""
    segments = _segments(graph, nodes)
    anchors = [sum(is_anchor(graph.nodes[index]) for index in segment) for segment in segments]
    repeats = _Repeats(graph, segments, anchors)
    blocks: list[list[int]] = []
    start, held = 0, None  # `held` counts the anchors of the last block, if that may still grow
    while start < len(segments):
        period, times = repeats.at(start)
        if times > 1:
            firsts = range(start, start + period * times, period)
            blocks += [[*itertools.chain(*segments[first : first + period])] for first in firsts]
            start, held = start + period * times, None
            continue
        if held is None or (anchors[start] and held and held + anchors[start] > 2) or len(blocks[-1]) >= MAX_LOOSE:
            blocks.append([])
            held = 0
        blocks[-1] += segments[start]
        start, held = start + 1, held + anchors[start]
    return blocks


def _segments(graph: Graph, nodes: list[int]) -> list[list[int]]:
    """A residual connection holds its nodes together. A value that is used much later, as in a U-Net, does not."""
    position = {index: at for at, index in enumerate(nodes)}
    reach = max(len(nodes) // 2, MIN_REPEATED)

    def last_use(index: int, at: int) -> int:
        uses = (position[user] for user in graph.users[index] if user in position)
        return max((use for use in uses if use - at <= min(reach, MAX_SEGMENT)), default=-1)

    segments: list[list[int]] = []
    needed_until = -1  # the last use of any value before the previous node's
    previous_until = max((last_use(source, 0) for source in graph.nodes[nodes[0]].inputs[:1]), default=-1)
    for at, index in enumerate(nodes):
        is_cut = needed_until < at and graph.nodes[index].kind in CALLS
        if not segments or is_cut or len(segments[-1]) >= MAX_SEGMENT:
            segments.append([])
        segments[-1].append(index)
        needed_until = max(needed_until, previous_until)
        previous_until = last_use(index, at)
    return segments


class _Repeats:
    def __init__(self, graph: Graph, segments: list[list[int]], anchors: list[int]) -> None:
        self.anchors = anchors
        self.has_anchors = any(anchors)
        self.ends = [0, *itertools.accumulate(map(len, segments))]
        self.signatures = [
            hash(tuple((graph.nodes[index].title, graph.nodes[index].raw.type) for index in segment))
            for segment in segments
        ]
        self.occurrences: dict[int, list[int]] = {}
        for number, signature in enumerate(self.signatures):
            self.occurrences.setdefault(signature, []).append(number)

    def at(self, start: int) -> tuple[int, int]:
        """The period and the count of the longest repeat that begins here. A block begins with its anchor."""
        best, signatures = (1, 1), self.signatures
        if self.has_anchors and not self.anchors[start]:
            return best
        same = self.occurrences[signatures[start]]
        following = bisect.bisect(same, start)
        for period in (other - start for other in same[following : following + MAX_PERIODS]):
            end = start + period
            if self.ends[end] - self.ends[start] < 2 or (best[1] > 1 and period % best[0] == 0):
                continue
            while end < len(signatures) and signatures[end] == signatures[end - period]:
                end += 1
            times = (end - start) // period
            is_enough = self.has_anchors or self.ends[start + period * times] - self.ends[start] >= MIN_REPEATED
            if times > 1 and is_enough and period * times > best[0] * best[1]:
                best = period, times
        return best
