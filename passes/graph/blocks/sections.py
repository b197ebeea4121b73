"""Gathers blocks into so few sections that one screen shows the whole model."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass

from passlens.passes.graph.blocks.model_blocks import Block
from passlens.passes.graph.blocks.roles import is_anchor
from passlens.passes.graph.blocks.scopes import Scope, text_of, without_number
from passlens.passes.graph.graph import Graph
from passlens.passes.protocol.operators import short_name
from passlens.passes.trace import CALLS

MAX_SECTIONS = 7
MIN_SECTIONS = 3  # a rule that would leave fewer says too little about the model


@dataclass(eq=False)
class Section:
    """Consecutive blocks, such as a run of equal ones or a stage. A block that stands alone is its own section."""

    id: str
    title: str
    blocks: list[Block]


def sections_of(graph: Graph, blocks: list[Block]) -> list[Section]:
    signatures = {block: _signature(graph, block) for block in blocks}
    runs = [[*run] for _, run in itertools.groupby(blocks, signatures.__getitem__)]
    rules: list[Callable[[list[Block]], Hashable]] = [  # what makes a stage: one module, or one result type
        lambda run: run[-1].scope[:-1] or run[-1].id,
        lambda run: graph.nodes[run[-1].nodes[-1]].raw.type or run[-1].id,
    ]
    for rule in rules:
        merged = [[*itertools.chain(*same)] for _, same in itertools.groupby(runs, rule)]
        if len(runs) > MAX_SECTIONS and len(merged) >= MIN_SECTIONS:
            runs = merged
    runs = _with_smallest_merged(runs)
    sections = []
    for run in runs:
        if len(run) == 1:
            sections.append(Section(run[0].id, run[0].title, run))
            continue
        is_equal = len({signatures[block] for block in run}) == 1
        title = f"{_kind(graph, run[0])} × {len(run)}" if is_equal else _title(run, blocks)
        sections.append(Section(run[0].id.replace("block:", "section:", 1), title, run))
    return sections


def _signature(graph: Graph, block: Block) -> Hashable:
    """Named blocks are compared by their anchors: an exporter leaves one-off work, such as a mask, in the first."""
    calls = [graph.nodes[index] for index in block.nodes if graph.nodes[index].kind in CALLS]
    compared = [*filter(is_anchor, calls)] if block.scope else []
    types = (
        (node.title, node.raw.type, *(graph.nodes[operand].raw.type for operand in node.inputs[1:2]))
        for node in compared or calls
    )
    return block.scope and without_number(block.scope), frozenset(Counter(types).items())


def _with_smallest_merged(runs: list[list[Block]]) -> list[list[Block]]:
    if len(runs) > 8 * MAX_SECTIONS:
        each = -(-len(runs) // (8 * MAX_SECTIONS))
        runs = [[*itertools.chain(*runs[first : first + each])] for first in range(0, len(runs), each)]
    while len(runs) > MAX_SECTIONS:
        sizes = [sum(len(block.nodes) for block in run) for run in runs]
        at = min(range(len(runs) - 1), key=lambda at: sizes[at] + sizes[at + 1])
        runs = [*runs[:at], runs[at] + runs[at + 1], *runs[at + 2 :]]
    return runs


def _kind(graph: Graph, block: Block) -> str:
    if block.scope:
        return text_of(without_number(block.scope), 22)
    calls = [graph.nodes[index] for index in block.nodes if graph.nodes[index].kind in CALLS]
    titles = Counter(node.kernel or short_name(node.title) for node in [*filter(is_anchor, calls)] or calls)
    return " ".join([*(title for title, _ in titles.most_common(1)), "block"])


def _title(run: list[Block], blocks: list[Block]) -> str:
    """The module that holds exactly these blocks, or else the first and the last of them."""
    parent: Scope = run[0].scope[:-1]
    if parent and run == [block for block in blocks if block.scope[: len(parent)] == parent]:
        return text_of(parent)
    first, last = (blocks.index(block) + 1 for block in (run[0], run[-1]))
    if (run[0].title, run[-1].title) == (f"block {first}", f"block {last}"):
        return f"blocks {first} to {last}"
    ends = [text_of(block.scope, 12) or block.title for block in (run[0], run[-1])]
    return f"{ends[0].partition(' … ')[0]} … {ends[1].rpartition(' … ')[2]}"
