"""The layout's invariants, on seeded random graphs with nested clusters."""

import itertools
import random

import pytest

from passlens.viz.layout.nested import Cluster, Node, place_nodes


def random_graph(seed):
    rng = random.Random(seed)
    clusters, nodes, cluster = [], [], -1
    for index in range(rng.choice([1, 5, 30, 150])):
        roll = rng.random()
        if roll < 0.15:
            clusters.append(Cluster(cluster, rng.randint(20, 200), 21))
            cluster = len(clusters) - 1
        elif roll < 0.33 and cluster >= 0:
            cluster = clusters[cluster].parent
        elif roll < 0.36 and clusters:
            cluster = rng.randrange(len(clusters))  # a value may leave a cluster and come back
        reach = rng.choice([2, 2, 6, 60])
        inputs = [
            rng.randrange(max(0, index - reach), index) for _ in range(rng.choice([0, 1, 1, 1, 2, 3]) * bool(index))
        ]
        nodes.append(Node(rng.randint(40, 220), rng.randint(25, 80), inputs, cluster))
    return nodes, clusters


def overlap(a, b):
    return all(a[i] < b[i] + b[i + 2] - 0.5 and b[i] < a[i] + a[i + 2] - 0.5 for i in (0, 1))


def holds(outer, inner):
    return all(outer[i] <= inner[i] and inner[i] + inner[i + 2] <= outer[i] + outer[i + 2] for i in (0, 1))


def ancestors(clusters, cluster):
    return [] if cluster < 0 else [cluster, *ancestors(clusters, clusters[cluster].parent)]


@pytest.mark.parametrize("seed", range(60))
def test_invariants(seed):
    nodes, clusters = random_graph(seed)
    layout = place_nodes(nodes, clusters)
    boxes = [(*corner, node.width, node.height) for corner, node in zip(layout.corners, nodes, strict=True)]
    frames = [(cluster.number, (cluster.x, cluster.y, cluster.width, cluster.height)) for cluster in layout.clusters]
    assert not any(overlap(a, b) for a, b in itertools.combinations(boxes, 2))
    assert all(holds((0, 0, layout.width, layout.height), box) for box in boxes)
    for node, box in zip(nodes, boxes, strict=True):
        assert all(boxes[operand][1] + boxes[operand][3] < box[1] for operand in node.inputs), "an edge points upward"
        touching = [(number, frame) for number, frame in frames if overlap(frame, box)]
        assert sorted(number for number, _ in touching) == sorted(ancestors(clusters, node.cluster))
        assert all(holds(frame, box) for _, frame in touching)
    titles = [(cluster.x + cluster.title_x, cluster.y, *clusters[cluster.number][1:]) for cluster in layout.clusters]
    for edge in layout.edges:
        for (x0, y0), (x1, y1) in itertools.pairwise(edge.points):
            assert y0 <= y1
            swept = (min(x0, x1) - 1, y0, abs(x1 - x0) + 2, y1 - y0)
            assert not any(overlap(swept, box) for box in boxes + titles), "an edge crosses a node or a title"
    arrivals = {(edge.source, edge.target) for edge in layout.edges if edge.target is not None}
    assert arrivals == {(operand, index) for index, node in enumerate(nodes) for operand in node.inputs}


def test_every_value_of_a_long_chain_going_to_the_end_stays_affordable():
    nodes = [Node(80, 30, [index - 1] * bool(index), -1) for index in range(1500)]
    layout = place_nodes([*nodes, Node(80, 30, list(range(1500)), -1)], [])
    assert any(edge.is_stub for edge in layout.edges)
    assert sum(len(edge.points) for edge in layout.edges) < 100 * len(nodes)
