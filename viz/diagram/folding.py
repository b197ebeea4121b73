"""Ways to show less of a diagram: collapse groups, fold runs and repeats, or cut out an excerpt."""

from __future__ import annotations

import bisect
import dataclasses
from collections import Counter
from collections.abc import Collection

from passlens.passes.trace import plural
from passlens.viz.diagram.diagram import Cluster, Diagram, DiagramNode

MIN_RUN = 3
MIN_REPEATED = 6  # nodes that a fold of repeats must save
SMALL_GROUP = 12  # the most nodes of a group that an excerpt draws whole
MAX_OUTPUTS = 6  # the most output types that a collapsed group lists
MAX_PERIODS = 40  # block lengths that `fold_repeats` tries at each node
Fold = tuple[list[int], DiagramNode]  # the indices of some nodes, and the box that replaces them


def _replaced(diagram: Diagram, folds: list[Fold]) -> Diagram:
    """Puts each fold's box where its last member stood. No outside user of a member may come before that."""
    box_of = {member: node for members, node in folds for member in members}
    last = {members[-1]: (members, node) for members, node in folds}
    result = Diagram(clusters=diagram.clusters)
    numbers: dict[int, int] = {}
    for index, node in enumerate(diagram.nodes):
        if index in last:
            members, node = last[index]
            inputs = (source for member in members for source in diagram.nodes[member].inputs)
            outside = (source for source in inputs if box_of.get(source) is not node)
            node.inputs = list(dict.fromkeys(numbers[source] for source in outside))
            node.operators = sum(diagram.nodes[member].operators for member in members)
            numbers.update(dict.fromkeys(members, len(result.nodes)))
            result.shown_as.update((diagram.nodes[member].id, node.id) for member in members)
            result.nodes.append(node)
        elif index not in box_of:
            numbers[index] = len(result.nodes)
            result.nodes.append(dataclasses.replace(node, inputs=[numbers[source] for source in node.inputs]))
    result.shown_as.update({key: result.shown_as.get(shown, shown) for key, shown in diagram.shown_as.items()})
    return result


def _operators(diagram: Diagram, members: list[int]) -> str:
    count = sum(diagram.nodes[member].operators for member in members)
    return plural(count, "operator") if count else plural(len(members), "node")


def _outermost_clusters(diagram: Diagram, clusters: Collection[str]) -> dict[int, int]:
    """For each node inside these clusters, the number of the outermost one that holds it."""
    outermost = {
        number: around[-1]
        for number in range(len(diagram.clusters))
        if (around := [outer for outer in diagram.enclosing(number) if diagram.clusters[outer].id in clusters])
    }
    return {index: outermost[node.cluster] for index, node in enumerate(diagram.nodes) if node.cluster in outermost}


def _clusters_made_contiguous(diagram: Diagram, cluster_of: dict[int, int]) -> Diagram:
    """Reorders the nodes so that each cluster's are consecutive, unless a value leaves the cluster and returns."""
    import networkx

    last = {cluster: index for index, cluster in cluster_of.items()}
    units = [last[cluster_of[index]] if index in cluster_of else index for index in range(len(diagram.nodes))]

    def between_units() -> networkx.DiGraph:
        graph = networkx.DiGraph()
        graph.add_nodes_from(units)
        pairs = ((units[source], unit) for unit, node in zip(units, diagram.nodes) for source in node.inputs)
        graph.add_edges_from((tail, head) for tail, head in pairs if tail != head)
        return graph

    components = networkx.strongly_connected_components(between_units())
    cyclic = {unit for component in components if len(component) > 1 for unit in component}
    units = [index if unit in cyclic else unit for index, unit in enumerate(units)]
    rank = {unit: place for place, unit in enumerate(networkx.lexicographical_topological_sort(between_units()))}
    numbers = {old: new for new, old in enumerate(sorted(range(len(units)), key=lambda index: rank[units[index]]))}
    reordered = (diagram.nodes[old] for old in numbers)
    nodes = [dataclasses.replace(node, inputs=[numbers[source] for source in node.inputs]) for node in reordered]
    return Diagram(nodes, diagram.clusters, diagram.shown_as)


def _early_exits(diagram: Diagram, cluster_of: dict[int, int]) -> set[int]:
    """The nodes that are used outside their cluster before the cluster's last node."""
    last = {cluster: index for index, cluster in cluster_of.items()}
    return {
        source
        for index, node in enumerate(diagram.nodes)
        for source in node.inputs
        if source in cluster_of and cluster_of.get(index) != cluster_of[source] and index < last[cluster_of[source]]
    }


def collapse(diagram: Diagram, clusters: Collection[str]) -> Diagram:
    """Draws each cluster as one box, or as several if it must run both before and after a node outside it."""
    cluster_of = _outermost_clusters(diagram, clusters)
    if _early_exits(diagram, cluster_of):
        diagram = _clusters_made_contiguous(diagram, cluster_of)
        cluster_of = _outermost_clusters(diagram, clusters)
    ends, last = _early_exits(diagram, cluster_of), {cluster: index for index, cluster in cluster_of.items()}
    exits = {
        source
        for index, node in enumerate(diagram.nodes)
        for source in node.inputs
        if cluster_of.get(source) != cluster_of.get(index)
    }
    runs: dict[int, list[int]] = {}
    folds: list[Fold] = []
    for index, number in cluster_of.items():
        runs.setdefault(number, []).append(index)
        if index in ends or index == last[number]:
            run, cluster = runs.pop(number), diagram.clusters[number]
            key = cluster.id if index == last[number] else f"{cluster.id}#{index}"
            folds.append((run, _collapsed_box(diagram, cluster, key, run, exits)))
    return _replaced(diagram, folds) if folds else diagram


def _collapsed_box(diagram: Diagram, cluster: Cluster, key: str, run: list[int], exits: set[int]) -> DiagramNode:
    members = [diagram.nodes[index] for index in run]
    outputs = [diagram.nodes[index] for index in run if index in exits] or members[-1:]
    types = [
        value.detail
        for output in outputs
        for value in ([diagram.nodes[field] for field in output.inputs] if output.is_tuple else [output])
    ]
    box = DiagramNode(key, cluster.title, "".join(types), cluster.style, cluster=cluster.parent)
    box.chips = [(_operators(diagram, run), "chip.note")]
    if len(types) > 1:
        listed = [f"{text} ×{count}" if count > 1 else text for text, count in Counter(types).items()]
        if len(listed) > MAX_OUTPUTS:
            listed[MAX_OUTPUTS:] = ["…"]
        box.detail = plural(len(types), "output")
        box.chips += [(text, "chip.note") for text in listed]
    box.badge = cluster.badge or next((member.badge for member in members if member.badge), None)
    box.signature = (cluster.title, *(member.signature for member in members))
    return box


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


def fold_all_but(diagram: Diagram, keep: set[int], opened: Collection[str] = (), adjective: str = "") -> Diagram:
    folds = []
    for run, cluster in _runs(diagram, [index for index in range(len(diagram.nodes)) if index not in keep]):
        key = f"fold:{diagram.nodes[run[0]].id}"
        if len(run) >= MIN_RUN and key not in opened:
            folds.append((run, DiagramNode(key, f"… {_operators(diagram, run)}", adjective, "folded", cluster=cluster)))
    return _replaced(diagram, folds)


def with_ends_only(diagram: Diagram, budget: int) -> Diagram:
    """Folds the middle of a diagram that has more than `budget` nodes."""
    count = len(diagram.nodes)
    if count <= budget + MIN_RUN:
        return diagram
    return fold_all_but(diagram, {*range(budget * 3 // 4), *range(count - budget // 4, count)}, (), "left out")


def with_neighbours(diagram: Diagram, chosen: set[int], steps: int = 1) -> set[int]:
    for _ in range(steps):
        above = {source for index in chosen for source in diagram.nodes[index].inputs[:12]}
        users: dict[int, list[int]] = {}
        for index, node in enumerate(diagram.nodes):
            for source in chosen.intersection(node.inputs):
                users.setdefault(source, []).append(index)
        chosen = chosen | above | {index for found in users.values() for index in found[:6]}
    return chosen


def surroundings(diagram: Diagram, chosen: set[int]) -> set[int]:
    return with_small_groups(diagram, with_neighbours(diagram, chosen, 1 if len(chosen) > 1 else 2))


def with_small_groups(diagram: Diagram, near: set[int]) -> set[int]:
    """Adds the rest of each small group, whose box would otherwise seem to hold less than it does."""
    sizes = Counter(node.cluster for node in diagram.nodes)
    parents = {cluster.parent for cluster in diagram.clusters}
    touched = {diagram.nodes[index].cluster for index in near} - parents - {-1}
    small = {cluster for cluster in touched if sizes[cluster] <= SMALL_GROUP}
    return near | {index for index, node in enumerate(diagram.nodes) if node.cluster in small}


def excerpt(diagram: Diagram, keep: set[int]) -> Diagram:
    numbers = {old: new for new, old in enumerate(sorted(keep))}
    nodes = []
    for node in (diagram.nodes[old] for old in numbers):
        kept = [position for position, source in enumerate(node.inputs) if source in numbers]
        operands = [node.operands[position] for position in kept] if node.operands else []
        inputs = [numbers[node.inputs[position]] for position in kept]
        nodes.append(dataclasses.replace(node, inputs=inputs, operands=operands))
    used = {number for node in nodes for number in diagram.enclosing(node.cluster)}
    collapsed = {node.id.partition("#")[0] for node in nodes}
    used |= {number for number, cluster in enumerate(diagram.clusters) if cluster.id in collapsed}
    clusters = [
        dataclasses.replace(cluster) if number in used else dataclasses.replace(cluster, meaning="", colour_key=None)
        for number, cluster in enumerate(diagram.clusters)
    ]
    return Diagram(nodes, clusters, diagram.shown_as)


def fold_repeats(diagram: Diagram, opened: Collection[str] = ()) -> Diagram:
    """Keeps the first of several equal blocks in a row, and puts one box with a count in place of the rest."""
    nodes = diagram.nodes
    titles = {
        number: tuple(diagram.clusters[outer].title for outer in diagram.enclosing(number))
        for number in range(-1, len(diagram.clusters))
    }
    signatures = [
        hash((node.signature, node.style, node.badge, len(node.inputs), titles[node.cluster])) for node in nodes
    ]
    occurrences: dict[int, list[int]] = {}
    for index, signature in enumerate(signatures):
        occurrences.setdefault(signature, []).append(index)

    def repeats(index: int, period: int, start: int) -> bool:
        earlier = index - period
        return signatures[index] == signatures[earlier] and all(
            source in (twin, twin + period) or twin < start
            for source, twin in zip(nodes[index].inputs, nodes[earlier].inputs)
        )

    blocks: list[tuple[int, int, int]] = []
    start = 0
    while start < len(nodes):
        best, same = (0, 0), occurrences[signatures[start]]
        following = bisect.bisect(same, start)
        for period in (other - start for other in same[following : following + MAX_PERIODS]):
            end = start + period
            if best[0] and period % best[1] == 0 and end <= start + best[0]:
                continue
            while end < len(nodes) and repeats(end, period, start):
                end += 1
            best = max(best, (((end - start) // period - 1) * period, period), key=lambda pair: pair[0])
        saved, period = best
        if saved >= MIN_REPEATED:
            blocks.append((start, period, saved))
        start += period + saved if saved >= MIN_REPEATED else 1
    folds = []
    for start, period, saved in blocks:
        run, key = list(range(start + period, start + period + saved)), f"fold:{nodes[start + period].id}"
        shared = set(diagram.enclosing(nodes[run[0]].cluster)) & set(diagram.enclosing(nodes[run[-1]].cluster))
        title = f"× {saved // period} more"
        detail = f"of the {plural(period, 'node')} from {nodes[start].title}"
        if key not in opened:
            folds.append((run, DiagramNode(key, title, detail, "folded", cluster=max(shared, default=-1))))
    return _replaced(diagram, folds)
