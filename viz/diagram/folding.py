"""Puts one box in place of several nodes of a diagram."""

from __future__ import annotations

import dataclasses
import heapq

from passlens.passes.trace import plural
from passlens.viz.diagram.diagram import Diagram, DiagramNode

MIN_RUN = 3
Fold = tuple[list[int], DiagramNode]  # the indices of some nodes, and the box that replaces them


def replaced(diagram: Diagram, folds: list[Fold]) -> Diagram:
    """Puts each fold's box in place of its members. No value may leave a fold and come back to it."""
    unit_of = [*range(len(diagram.nodes))]  # a fold goes by the index of its last member
    boxes = dict(enumerate(diagram.nodes))
    for members, box in folds:
        nodes = [boxes.pop(member) for member in members]
        for member in members:
            unit_of[member] = members[-1]
        inputs = [source for node in nodes for source in node.inputs]
        boxes[members[-1]] = dataclasses.replace(box, inputs=inputs, operators=sum(node.operators for node in nodes))
    inputs_of = {unit: [unit_of[source] for source in box.inputs] for unit, box in boxes.items()}
    for members, _ in folds:
        inputs_of[members[-1]] = [source for source in dict.fromkeys(inputs_of[members[-1]]) if source != members[-1]]
    numbers = {unit: number for number, unit in enumerate(_in_order(inputs_of))}
    nodes = [
        dataclasses.replace(boxes[unit], inputs=[numbers[source] for source in inputs_of[unit]]) for unit in numbers
    ]
    hidden = {node.id: boxes[unit].id for node, unit in zip(diagram.nodes, unit_of) if boxes[unit].id != node.id}
    shown_as = hidden | {key: hidden.get(shown, shown) for key, shown in diagram.shown_as.items()}
    return dataclasses.replace(diagram, nodes=nodes, shown_as=shown_as)


def _in_order(inputs_of: dict[int, list[int]]) -> list[int]:
    """A topological order that keeps the given one where it can."""
    waiting = {unit: len(set(inputs)) for unit, inputs in inputs_of.items()}
    users: dict[int, list[int]] = {unit: [] for unit in inputs_of}
    for unit, inputs in inputs_of.items():
        for source in set(inputs):
            users[source].append(unit)
    ready, order = sorted(unit for unit, count in waiting.items() if not count), []
    while ready:
        order.append(heapq.heappop(ready))
        for user in users[order[-1]]:
            waiting[user] -= 1
            if not waiting[user]:
                heapq.heappush(ready, user)
    assert len(order) == len(inputs_of), "the folds form a cycle"
    return order


def operators_in(diagram: Diagram, members: list[int]) -> str:
    count = sum(diagram.nodes[member].operators for member in members)
    return plural(count, "operator") if count else plural(len(members), "node")


def _runs(diagram: Diagram, hidden: list[int]) -> list[tuple[list[int], int]]:
    """The runs of consecutive hidden nodes, each with the innermost visible cluster around it."""
    is_hidden = set(hidden)
    shown_in = {node.cluster for index, node in enumerate(diagram.nodes) if index not in is_hidden}
    visible = {number for cluster in shown_in for number in diagram.enclosing(cluster)}
    runs: list[tuple[list[int], int]] = []
    for index in hidden:
        cluster = next((number for number in diagram.enclosing(diagram.nodes[index].cluster) if number in visible), -1)
        if runs and runs[-1][0][-1] == index - 1 and runs[-1][1] == cluster:
            runs[-1][0].append(index)
        else:
            runs.append(([index], cluster))
    return runs


def fold_all_but(diagram: Diagram, keep: set[int]) -> Diagram:
    folds = []
    for run, cluster in _runs(diagram, [index for index in range(len(diagram.nodes)) if index not in keep]):
        key, title = f"fold:{diagram.nodes[run[0]].id}", f"… {operators_in(diagram, run)}"
        if len(run) >= MIN_RUN:
            folds.append((run, DiagramNode(key, title, "left out", "folded", cluster=cluster)))
    return replaced(diagram, folds)
