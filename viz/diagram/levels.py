"""Shows a view at a level of detail. This is the one way in which a large graph is made small.

At the model level, a box is a section or a block. A block that is opened shows its layers, and then its operators.
"""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections import Counter
from collections.abc import Collection

from passlens.passes.analysis.offload.amounts import Amount
from passlens.passes.analysis.offload.work import work_of
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.blocks.layers import Layer
from passlens.passes.graph.blocks.model_blocks import Block
from passlens.passes.graph.blocks.outline import Outline
from passlens.passes.graph.blocks.scopes import text_of
from passlens.passes.graph.blocks.sections import Section
from passlens.passes.graph.graph import NO_GROUP, Graph, GroupKind
from passlens.passes.trace import NodeId, NodeKind
from passlens.viz.diagram import closed_boxes, folding
from passlens.viz.diagram.colours import Colours
from passlens.viz.diagram.diagram import IN_PART, Cluster, Diagram, DiagramNode, Room, group_id, shortened
from passlens.viz.diagram.view import DrawnGraph, Level, Mark, MarkKind, Pane, View, ViewKind, ViewRequest

SMALL_MODEL = 40  # operators, up to which a graph opens at the operator level
SMALL_DIFF = 14  # nodes, up to which a diff does
MAX_OPENED = 80  # nodes that a diff opens by itself, once it has opened its first change
SCREEN_LINES, SECTION_LINES = 24, 4  # of text: what a small screen has for the sections, and what a plain one takes
MAX_INPUTS, MAX_ROWS_WITH_INPUTS = 3, 5  # beyond these, the inputs and the result are inside their blocks
OPERATORS = "operators:"  # before a block's id, it opens the block down to its operators


def layer_id(graph: Graph, layer: Layer) -> str:
    return (
        f"layer:{graph.nodes[layer.nodes[-1]].id}" if layer.group == NO_GROUP else group_id(graph.groups[layer.group])
    )


def layer_title(outline: Outline, layer: Layer) -> str:
    """Its name within its block."""
    scope = outline.model.blocks[layer.block].scope
    return text_of(layer.scope[len(scope) :] if layer.scope[: len(scope)] == scope else layer.scope, 30)


def ids_that_open(outline: Outline, block: Block) -> list[str]:
    """Its section, its layers and its operators."""
    return [outline.model.section_of[block].id, block.id, OPERATORS + block.id]


def at_level(analysis: TraceAnalysis, view: View, request: ViewRequest) -> View:
    if request.kind is ViewKind.BOUNDARIES or (view.chosen and not view.chosen.is_whole):
        return view
    level = request.level or _default_level(analysis, view)
    if level is Level.OPERATOR:
        return view
    sides = [_Side(analysis, view, pane, pane.drawn) if pane.drawn else None for pane in view.panes]
    is_led = level is Level.MODEL and request.opens_marks and request.kind not in (ViewKind.GRAPH, ViewKind.EXPLAIN)
    opened = _around_marks(view, [*filter(None, sides)]) if is_led else []
    panes = [
        dataclasses.replace(pane, diagram=side.diagram_at(level, {*request.open, *opened})) if side else pane
        for pane, side in zip(view.panes, sides)
    ]
    return dataclasses.replace(view, panes=panes, level=level, opened=opened, left_out=[*view.left_out])


def _default_level(analysis: TraceAnalysis, view: View) -> Level:
    """It goes by the size of the input, so that it does not change from one step to the next."""
    pane = max(view.panes, key=lambda pane: (bool(pane.drawn), len(pane.diagram.nodes)))
    nodes = len(pane.diagram.nodes)
    if not pane.drawn or nodes <= SMALL_DIFF // 2:
        return Level.OPERATOR
    graph, version, _ = pane.drawn
    operators = (
        nodes if analysis.correspondence.caller_of(graph) else analysis.outlines.of(graph, version).model.operators
    )
    is_long_diff = view.diff and nodes > SMALL_DIFF and any(side.marks for side in view.panes)
    return Level.MODEL if is_long_diff or operators > SMALL_MODEL or nodes > 10 * SMALL_MODEL else Level.OPERATOR


def _around_marks(view: View, sides: list[_Side]) -> list[str]:
    """The blocks with the first changes, or the block of the first node to differ, each down to its operators."""
    wanted: dict[Block, _Side] = {}
    for side in sides:
        keys = [mark.node for mark in side.pane.marks] if view.diff else [*filter(None, [view.focus])]
        wanted |= {side.outline.block_at(side.graph.position[NodeId(key)]): side for key in keys}
    opened: list[str] = []
    size = 0
    for block, side in sorted(wanted.items(), key=lambda pair: pair[1].outline.model.blocks.index(pair[0])):
        size += len(side.members.get(block, ()))
        if opened and size > MAX_OPENED:
            break
        opened = [*ids_that_open(side.outline, block), *opened]
    return [*dict.fromkeys(opened)]  # the first block counts as the one that was opened last


@functools.lru_cache(4)
def _works(graph: Graph) -> list[Amount]:
    return [work_of(graph, index) if node.kind is NodeKind.CALL else Amount() for index, node in enumerate(graph.nodes)]


class _Side:
    """One pane, whose diagram has every operator."""

    def __init__(self, analysis: TraceAnalysis, view: View, pane: Pane, drawn: DrawnGraph) -> None:
        self.pane, self.whole, self.graph = pane, pane.diagram, drawn.graph
        self.outline = analysis.outlines.of(drawn.graph, drawn.version)
        self.colours = Colours(analysis.trace)
        self.is_diff, self.is_narrow = view.diff is not None, len(view.panes) > 1
        after = analysis.correspondence.timeline.after
        paths = (path for path in (view.path, *after) if after[path].snapshot == drawn.version.snapshot)
        self.placements = analysis.decisions(next(paths, view.path)).placements
        self.indices = [self.graph.position[NodeId(node.id)] for node in self.whole.nodes]
        self.marks: dict[int, list[Mark]] = {}
        numbers = self.whole.index_of()
        for mark in (mark for mark in pane.marks if mark.node in numbers):
            self.marks.setdefault(numbers[mark.node], []).append(mark)
        self.members: dict[Block, list[int]] = {}
        self.outside = self._inputs_and_result()
        for number, index in enumerate(self.indices):
            if number not in self.outside:
                self.members.setdefault(self.outline.block_at(index), []).append(number)

    def _inputs_and_result(self) -> set[int]:
        """Those that there is room for, above the first block and below the last. Any other input is in its block."""
        first = {index for index in self.graph.parameters if not self.outline.layer_of[index].block}
        inputs = {number for number, index in enumerate(self.indices) if index in first}
        has_room = len(inputs) <= MAX_INPUTS and len(self.outline.model.sections) <= MAX_ROWS_WITH_INPUTS
        return {*inputs, len(self.indices) - 1} if has_room else set()

    def diagram_at(self, level: Level, opened: Collection[str]) -> Diagram:
        nodes = [dataclasses.replace(node, cluster=-1) for node in self.whole.nodes]
        diagram = Diagram(nodes, [], self.whole.shown_as, self.whole.marked_path)
        has_frames = level is Level.MODEL or self.outline.model.operators > SMALL_MODEL
        folds: list[folding.Fold] = []
        firsts = []
        for section in self.outline.model.sections:
            blocks = [block for block in section.blocks if block in self.members]
            if not blocks:
                continue
            ids = [section.id, *(key for block in blocks for key in (block.id, OPERATORS + block.id))]
            if level is Level.MODEL and not any(key in opened for key in ids):
                folds.append(
                    self._closed(section, sorted(number for own in blocks for number in self.members[own]), -1)
                )
                firsts.append(self.members[blocks[0]][0])
                continue
            outer = _add_frame(diagram, section, -1) if level is Level.MODEL and len(section.blocks) > 1 else -1
            for block in blocks:
                members, shows_operators = (
                    self.members[block],
                    level is Level.MODEL and OPERATORS + block.id in opened,
                )
                firsts.append(members[0])
                if level is Level.MODEL and not shows_operators and block.id not in opened:
                    folds.append(self._closed(block, members, outer))
                    continue
                frame = _add_frame(diagram, block, outer) if has_frames else -1
                if shows_operators:
                    self._add_groups(diagram, members, frame)
                else:
                    folds += self._layers(members, frame)
        diagram = folding.replaced(diagram, folds)
        diagram.room = Room.NARROW if self.is_narrow else Room.WIDE if opened else _room_for(diagram)
        if level is Level.MODEL:  # an input beside a block would make the whole too wide for a screen
            column = [diagram.shown_as.get(key, key) for key in (self.whole.nodes[number].id for number in firsts)]
            inputs = (self.whole.nodes[number].id for number in sorted(self.outside)[:-1])
            diagram.stacked = [*itertools.product(inputs, column[:1]), *itertools.pairwise(column)]
        return diagram

    def _marks_of(self, members: list[int]) -> list[Mark]:
        return [mark for number in members for mark in self.marks.get(number, ())]

    def _closed(self, part: Section | Block, members: list[int], frame: int) -> folding.Fold:
        works, calls = _works(self.graph), (number for number in members if self.whole.nodes[number].operators)
        operators = [
            (self.whole.nodes[number].title, self.placements.target_of(self.graph, index), works[index])
            for number in calls
            for index in [self.indices[number]]
        ]
        extent = folding.operators_in(self.whole, members)
        box = closed_boxes.block_box(part.id, part.title, extent, operators, self.colours)
        box.cluster, box.chips = frame, closed_boxes.count_chips(self._marks_of(members), names_one=False)
        results = [self.graph.nodes[self.indices[number]] for number in members if self.whole.nodes[number].operators]
        box.name = self.graph.trace.type_of(results[-1].raw.type).shape_text if results else ""
        return members, box

    def _layers(self, members: list[int], frame: int) -> list[folding.Fold]:
        by_layer: dict[Layer, list[int]] = {}
        for number in members:
            by_layer.setdefault(self.outline.layer_of[self.indices[number]], []).append(number)
        folds = [(own, self._layer_box(layer, own)) for layer, own in by_layer.items()]
        for own, box in folds:
            # In a graph, the transition shows what changed; a chip on every layer would hide the misses.
            marks = [mark for mark in self._marks_of(own) if self.is_diff or mark.kind is not MarkKind.CHANGE]
            box.cluster, box.chips = frame, closed_boxes.count_chips(marks, names_one=True)
        return folds

    def _layer_box(self, layer: Layer, members: list[int]) -> DiagramNode:
        title, target = layer_title(self.outline, layer), self.colours.of_target(layer.target) if layer.target else None
        if layer.group != NO_GROUP:
            return closed_boxes.function_box(self.whole, layer.group, members, title)
        return closed_boxes.layer_box(self.whole, layer_id(self.graph, layer), title, members, target)

    @functools.cached_property
    def _group_sizes(self) -> Counter[int]:
        return Counter(group for node in self.whole.nodes for group in self.whole.enclosing(node.cluster))

    def _add_groups(self, diagram: Diagram, members: list[int], frame: int) -> None:
        """Draws the groups inside a block's frame. A region that crosses blocks gets a piece in each."""
        pieces: dict[int, int] = {}
        taken = {cluster.id for cluster in diagram.clusters}
        here = Counter(group for at in members for group in self.whole.enclosing(self.whole.nodes[at].cluster))
        for number in members:
            parent = frame
            for group in reversed(self.whole.enclosing(self.whole.nodes[number].cluster)):
                own = self.whole.clusters[group]
                if group not in pieces and self.graph.groups[group].kind is not GroupKind.DATAFLOW:
                    pieces[group] = len(diagram.clusters)
                    key = f"{own.id}#{frame}" if own.id in taken else own.id
                    title = own.title + IN_PART if here[group] < self._group_sizes[group] else own.title
                    diagram.clusters.append(dataclasses.replace(own, id=key, title=title, parent=parent))
                parent = pieces.get(group, parent)
            diagram.nodes[number].cluster = parent


def _room_for(diagram: Diagram) -> Room:
    bars = [node.bar for node in diagram.nodes if node.bar]
    lines = sum(SECTION_LINES + (len(bar) if bar[0].target else 0) for bar in bars)
    return Room.AMPLE if lines <= SCREEN_LINES else Room.WIDE


def _add_frame(diagram: Diagram, part: Section | Block, parent: int) -> int:
    diagram.clusters.append(Cluster(part.id, shortened(part.title, 30), "block.open", parent))
    return len(diagram.clusters) - 1
