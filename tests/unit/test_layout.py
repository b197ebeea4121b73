"""The layout's invariants, on seeded random graphs with nested groups."""

import itertools
import random

import pytest

from passlens.viz.layout.nested import Block, Enclosure, place_blocks


def random_graph(seed):
    rng = random.Random(seed)
    enclosures, blocks, group = [], [], -1
    for index in range(rng.choice([1, 5, 30, 150])):
        roll = rng.random()
        if roll < 0.15:
            enclosures.append(Enclosure(group, rng.randint(20, 200), 21))
            group = len(enclosures) - 1
        elif roll < 0.33 and group >= 0:
            group = enclosures[group].parent
        elif roll < 0.36 and enclosures:
            group = rng.randrange(len(enclosures))  # a value may leave a group and come back
        reach = rng.choice([2, 2, 6, 60])
        inputs = [
            rng.randrange(max(0, index - reach), index) for _ in range(rng.choice([0, 1, 1, 1, 2, 3]) * bool(index))
        ]
        blocks.append(Block(rng.randint(40, 220), rng.randint(25, 80), inputs, group))
    return blocks, enclosures


def overlap(a, b):
    return all(a[i] < b[i] + b[i + 2] - 0.5 and b[i] < a[i] + a[i + 2] - 0.5 for i in (0, 1))


def holds(outer, inner):
    return all(outer[i] <= inner[i] and inner[i] + inner[i + 2] <= outer[i] + outer[i + 2] for i in (0, 1))


def ancestors(enclosures, group):
    return [] if group < 0 else [group, *ancestors(enclosures, enclosures[group].parent)]


@pytest.mark.parametrize("seed", range(60))
def test_invariants(seed):
    blocks, enclosures = random_graph(seed)
    layout = place_blocks(blocks, enclosures)
    boxes = [(*corner, block.width, block.height) for corner, block in zip(layout.corners, blocks, strict=True)]
    frames = [(each.number, (each.x, each.y, each.width, each.height)) for each in layout.enclosures]
    assert not any(overlap(a, b) for a, b in itertools.combinations(boxes, 2))
    assert all(holds((0, 0, layout.width, layout.height), box) for box in boxes)
    for block, box in zip(blocks, boxes, strict=True):
        assert all(boxes[each][1] + boxes[each][3] < box[1] for each in block.inputs), "an edge points upward"
        touching = [(number, frame) for number, frame in frames if overlap(frame, box)]
        assert sorted(number for number, _ in touching) == sorted(ancestors(enclosures, block.group))
        assert all(holds(frame, box) for _, frame in touching)
    titles = [(each.x + each.title_x, each.y, *enclosures[each.number][1:]) for each in layout.enclosures]
    for wire in layout.wires:
        for (x0, y0), (x1, y1) in itertools.pairwise(wire.points):
            assert y0 <= y1
            swept = (min(x0, x1) - 1, y0, abs(x1 - x0) + 2, y1 - y0)
            assert not any(overlap(swept, box) for box in boxes + titles), "a wire crosses a node or a title"
    arrivals = {(wire.source, wire.target) for wire in layout.wires if wire.target is not None}
    assert arrivals == {(each, index) for index, block in enumerate(blocks) for each in block.inputs}


def test_every_value_of_a_long_chain_going_to_the_end_stays_affordable():
    blocks = [Block(80, 30, [index - 1] * bool(index), -1) for index in range(1500)]
    layout = place_blocks([*blocks, Block(80, 30, list(range(1500)), -1)], [])
    assert any(wire.is_stub for wire in layout.wires)
    assert sum(len(wire.points) for wire in layout.wires) < 100 * len(blocks)
