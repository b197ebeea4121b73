"""Plays stops as a GIF, with the page's transitions between them."""

from __future__ import annotations

import io
from collections import Counter
from collections.abc import Hashable, Iterator

import numpy
from PIL import Image

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.viz.diagram.diagram import STUB
from passlens.viz.export.figure import Sheet, sheet_of
from passlens.viz.export.stops import Stop
from passlens.viz.layout.transition import DURATION_MS, Scene, Transition
from passlens.viz.page.pane_tables import stable_ids_of
from passlens.viz.render.png import png
from passlens.viz.render.svg import Svg

FRAME_MS = 30
MAX_MOVING_FRAMES = 160  # in all; a long animation gets fewer in each transition
COLOURS, FILLS = 127, 40


def gif(analysis: TraceAnalysis, stops: list[Stop]) -> bytes:
    width, height = max(stop.sheet.width for stop in stops), max(stop.sheet.height for stop in stops)
    sheets = [sheet_of(analysis, own.figure, own.words.theme, width, height - own.height) for own, _ in stops]
    scenes = [_scene(analysis, sheet) for sheet in sheets]
    transitions = [Transition(before, after) for before, after in zip(scenes, scenes[1:])]
    moving = sum(not transition.is_still for transition in transitions)
    count = min(DURATION_MS // FRAME_MS, MAX_MOVING_FRAMES // max(moving, 1) + 1)
    frames = [(sheets[0].svg(height), stops[0].milliseconds)]
    for transition, sheet, stop in zip(transitions, sheets[1:], stops[1:]):
        for number in () if transition.is_still else range(1, count):
            frames.append((_moment(transition, number / count, sheet, height), DURATION_MS // count))
        frames.append((sheet.svg(height), stop.milliseconds))
    first, *others = _in_one_palette([svg for svg, _ in frames], [sheet.svg(height) for sheet in sheets])
    data = io.BytesIO()
    first.save(data, "GIF", save_all=True, append_images=others, duration=[time for _, time in frames], loop=0)
    return data.getvalue()


def _pixels(svg: str) -> numpy.ndarray:
    """Each as one number, with red in its lowest byte."""
    return numpy.asarray(Image.open(io.BytesIO(png(svg))).convert("RGBA")).view("<u4")[..., 0] & 0xFFFFFF


def _channels(colours: numpy.ndarray) -> numpy.ndarray:
    return (colours[:, None] >> [0, 8, 16] & 0xFF).astype(numpy.int32)


def _in_one_palette(svgs: list[str], samples: list[str]) -> Iterator[Image.Image]:
    """What stands still then keeps its exact pixels, which a GIF need not store again.

    Pillow's own mapping rounds colours, and would turn the faint tints into paper.
    """
    counts: Counter[int] = Counter()
    for svg in samples:
        counts.update(dict(zip(*numpy.unique(_pixels(svg), return_counts=True))))
    colours = _channels(numpy.array([colour for colour, _ in counts.most_common()], dtype=numpy.int64))
    palette = colours[:1]
    for colour in colours:
        # Fills come first, and must be exact. The shades at the edges of letters need only be near.
        least = 1 if len(palette) < FILLS else 24**2
        if len(palette) < COLOURS and ((palette - colour) ** 2).sum(1).min() >= least:
            palette = numpy.vstack([palette, colour])
    nearest = numpy.full(1 << 24, -1, numpy.int16)
    for pixels in map(_pixels, svgs):
        new = numpy.unique(pixels[nearest[pixels] < 0]).astype(numpy.int64)
        nearest[new] = ((_channels(new)[:, None] - palette) ** 2).sum(2).argmin(1)
        image = Image.fromarray(nearest[pixels].astype(numpy.uint8))
        image.putpalette(palette.astype(numpy.uint8).tobytes())
        yield image


def _moment(transition: Transition, progress: float, sheet: Sheet, height: float) -> str:
    svg = Svg(sheet.words.theme, sheet.words.parts)
    highlights = {key: style for column in sheet.columns for key, style in column.diagram.highlights.items()}
    for box, opacity in transition.boxes_at(progress, are_frames=True):
        svg.box(box, "frame", opacity)
    for edge, opacity in transition.edges_at(progress):
        with svg.group("edges", opacity=opacity):
            svg.edge(edge)
    for box, opacity in transition.boxes_at(progress, are_frames=False):
        svg.box(box, "node", opacity)
        if opacity == 1 and box.id in highlights:
            svg.outline(box, highlights[box.id])
    return svg.document(sheet.width, height)


def _scene(analysis: TraceAnalysis, sheet: Sheet) -> Scene:
    scene = Scene()
    for column in sheet.columns:
        stable, node_for = stable_ids_of(analysis, column.drawn) if column.drawn else ({}, {})

        def key(own: str, stable: dict[str, str] = stable, pane: int = column.pane) -> Hashable:
            if own.startswith(f"{STUB}:"):  # it goes by the nodes at its two ends
                return pane, STUB, *(stable.get(end, end) for end in own.partition(":")[2].split(" "))
            return pane, stable.get(own.partition("#")[0], own)

        for boxes, placed in ((scene.frames, column.layout.clusters), (scene.nodes, column.layout.nodes)):
            for box in placed:  # a frame or a stub may be there several times
                boxes[(key(box.id), len(boxes)) if key(box.id) in boxes else key(box.id)] = box
        scene.edges += ((edge, key(edge.source), key(edge.target)) for edge in column.layout.edges)
        scene.node_for |= {key(box.id): key(node_for[box.id]) for box in column.layout.nodes if box.id in node_for}
        scene.holders |= {key(node): column.layout.nodes[at] for node, at in column.diagram.index_of().items()}
    return scene
