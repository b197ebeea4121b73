"""Reads an exported SVG as its reader would, by its shapes and words, and asserts what every picture owes."""

import itertools
import re
from typing import NamedTuple
from xml.etree import ElementTree

from passlens.viz.theme import styles

SVG = "{http://www.w3.org/2000/svg}"
# What a box's own words explain, so that the legend need not.
PLAIN = ("node", "plumbing", "folded", "block", "block.open", "function", "dataflow", "stub")


class Shape(NamedTuple):
    kind: str
    id: str
    left: float
    top: float
    right: float
    bottom: float
    texts: list
    looks: list  # the fill and the stroke of each of its rectangles

    def has(self, x, y, slack=1.0):
        return self.left - slack <= x <= self.right + slack and self.top - slack <= y <= self.bottom + slack


def _look(element):
    return element.get("fill"), element.get("stroke")


def _shape(group):
    rects = group.findall(f"{SVG}rect")
    x, y, w, h = (float(rects[0].get(name)) for name in ("x", "y", "width", "height"))
    texts = [text.text for text in group.iter(f"{SVG}text")]
    return Shape(group.get("class"), group.get("data-id"), x, y, x + w, y + h, texts, [*map(_look, rects)])


def _extent(text):
    size, xs = float(text.get("font-size")), [*map(float, text.get("x").split())]
    width = 0.6 * size * len(text.text)
    left = xs[0] - width / 2 if text.get("text-anchor") == "middle" else xs[0]
    return left, float(text.get("y")) - size, left + width, float(text.get("y"))


def _ends(path):
    """The first and the last point of a wire."""
    steps = [(step[0], [*map(float, step[1:].split())]) for step in re.findall(r"[MVC][^MVC]+", path.get("d"))]
    points = [tuple(steps[0][1])]
    for letter, numbers in steps[1:]:
        points.append((points[-1][0], numbers[0]) if letter == "V" else tuple(numbers[-2:]))
    return points


class Picture:
    def __init__(self, svg):
        self.root = ElementTree.fromstring(svg)
        self.width, self.height = (float(self.root.get(name)) for name in ("width", "height"))
        self.title, self.caption, self.footnotes = map(self._words, ("title", "caption", "footnotes"))
        self.nodes, self.stubs, self.frames, self.selected = map(self.shapes, ("node", "stub", "frame", "selected"))
        self.texts = [text.text for text in self.root.iter(f"{SVG}text")]
        self.theme = "light" if self.root[0].get("fill") == styles("light")["paper"]["fill"] else "dark"

    def groups(self, kind):
        return self.root.findall(f".//{SVG}g[@class='{kind}']")

    def shapes(self, kind):
        return [*map(_shape, self.groups(kind))]

    def _words(self, kind):
        return " ".join(text.text for text in self.groups(kind)[0].iter(f"{SVG}text"))

    @property
    def legend(self):
        """The look of each swatch, by its words."""
        parts = [*self.groups("legend")[0]]
        return {text.text: _look(swatch) for swatch, text in zip(parts[::2], parts[1::2], strict=True)}

    @property
    def wires(self):
        paths = (path for group in self.groups("edges") for path in group)
        return [_ends(path) for path in paths if path.get("fill") == "none"]

    def operators(self, names):
        """How many its boxes account for, by their words alone. `names` are those of the model's operators."""
        short, total = {name.rpartition(".")[2] for name in names}, 0
        for box in self.nodes:
            if box.id.startswith(("section:", "block:")):
                total += sum(
                    int(n.replace(",", "")) for n in re.findall(r"^([\d,]+) operators?", "\n".join(box.texts), re.M)
                )
            elif box.id.startswith(("layer:", "group:")):
                for item in (item for text in box.texts for item in text.split(", ")):
                    name, _, times = item.partition(" ×")
                    more = re.fullmatch(r"\+(\d+) more", item)
                    total += int(more[1]) if more else int(times or 1) if name in short else 0
            else:
                total += box.texts[0] in names
        return total

    def assert_fit_for_a_review(self):
        self._assert_readable()
        self._assert_nothing_is_cut()
        self._assert_understood_alone()

    def _assert_readable(self):
        assert self.width <= 1800 and self.height <= 3600
        assert min(float(text.get("font-size")) for text in self.root.iter(f"{SVG}text")) * 900 / self.width >= 9
        assert not any({"transform", "clip-path"} & element.attrib.keys() for element in self.root.iter())

    def _assert_nothing_is_cut(self):
        paper = Shape("", "", 0, 0, self.width, self.height, [], [])
        boxes = [*self.nodes, *self.stubs]
        extents = [*map(_extent, self.root.iter(f"{SVG}text")), *(box[2:6] for box in (*boxes, *self.frames))]
        assert all(paper.has(*extent[:2], 0) and paper.has(*extent[2:], 0) for extent in extents)
        for a, b in itertools.combinations(boxes, 2):
            assert a.right <= b.left or b.right <= a.left or a.bottom <= b.top or b.bottom <= a.top, (a, b)
        wires = self.wires

        def goes_on(x, y, own):
            runs = (run for wire in wires if wire is not own for run in itertools.pairwise(wire))
            return any(min(x0, x1) - 1 <= x <= max(x0, x1) + 1 and y0 - 1 <= y <= y1 + 1 for (x0, y0), (x1, y1) in runs)

        for wire in wires:
            for x, y in wire[0], wire[-1]:
                assert any(box.has(x, y, 6) for box in boxes) or goes_on(x, y, wire), f"a wire ends at {x}, {y}"
        for stub in self.stubs:
            assert re.fullmatch(r"(from|to) \S.*|(and )?\d+ (other )?(user|input)s", stub.texts[0]), stub
            assert self.has_wire(stub, 0) != self.has_wire(stub, -1), stub

    def has_wire(self, box, end):
        """Whether a wire leaves the box (`end` is 0) or arrives at it (-1)."""
        y = box.top - 5 if end else box.bottom
        return any(box.left <= wire[end][0] <= box.right and abs(wire[end][1] - y) < 1.5 for wire in self.wires)

    def _assert_understood_alone(self):
        assert re.search(r"\S — \S|\S: \S|^\d+/\d+ \S", self.title), self.title
        table, legend = styles(self.theme), self.legend
        shapes = [*self.nodes, *self.frames, *self.selected, *self.shapes("found"), *self.shapes("enlarged")]
        drawn = {look for shape in shapes for look in shape.looks}
        colours = {colour for look in drawn for colour in look}
        colours |= {path.get("stroke") for group in self.groups("edges") for path in group}
        for words, (fill, stroke) in legend.items():  # a target and a sign have their colour in several styles
            assert (fill, stroke) in drawn or (stroke or fill) in colours, f"nothing is drawn as {words!r}"
        explained = {colour for look in legend.values() for colour in look}
        plain = {
            (table[name]["fill"] or "none", table[name]["stroke"] if table[name]["width"] else None) for name in PLAIN
        }
        for shape in (shape for shape in shapes if shape.looks[0] not in plain):
            assert shape.looks[0][1] in explained, f"the legend lacks {shape}"
