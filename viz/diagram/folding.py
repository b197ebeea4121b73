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
SMALL_GROUP = 12
MAX_OUTPUTS = 6  # whose types a collapsed group lists
MAX_PERIODS = 40  # tried at each node
Fold = tuple[list[int], DiagramNode]


def _replaced(diagram: Diagram, folds: list[Fold]) -> Diagram:
    """Each fold stands where its last member stood; users of its members must not come before that."""
    host = {member: item for members, item in folds for member in members}
    last = {members[-1]: (members, item) for members, item in folds}
    result = Diagram(clusters=diagram.clusters)
    numbers: dict[int, int] = {}
    for index, item in enumerate(diagram.nodes):
        if index in last:
            members, item = last[index]
            outside = (
                each for member in members for each in diagram.nodes[member].inputs if host.get(each) is not item
            )
            item.inputs = list(dict.fromkeys(numbers[each] for each in outside))
            item.operators = sum(diagram.nodes[each].operators for each in members)
            numbers.update(dict.fromkeys(members, len(result.nodes)))
            result.shown_as.update((diagram.nodes[each].id, item.id) for each in members)
            result.nodes.append(item)
        elif index not in host:
            numbers[index] = len(result.nodes)
            result.nodes.append(dataclasses.replace(item, inputs=[numbers[each] for each in item.inputs]))
    result.shown_as.update({key: result.shown_as.get(shown, shown) for key, shown in diagram.shown_as.items()})
    return result


def _operators(diagram: Diagram, members: list[int]) -> str:
    count = sum(diagram.nodes[each].operators for each in members)
    return plural(count, "operator") if count else plural(len(members), "node")


def _homes(diagram: Diagram, clusters: Collection[str]) -> dict[int, int]:
    """For each node in one of these clusters, the outermost of them."""
    outermost = {
        number: around[-1]
        for number in range(len(diagram.clusters))
        if (around := [each for each in diagram.enclosing(number) if diagram.clusters[each].id in clusters])
    }
    return {index: outermost[item.cluster] for index, item in enumerate(diagram.nodes) if item.cluster in outermost}


def _gathered(diagram: Diagram, home: dict[int, int]) -> Diagram:
    """In an order that has each cluster's nodes in a row, unless a value leaves the cluster and comes back."""
    import networkx

    last = {cluster: index for index, cluster in home.items()}
    units = [last[home[index]] if index in home else index for index in range(len(diagram.nodes))]

    def between_units() -> networkx.DiGraph:
        graph = networkx.DiGraph()
        graph.add_nodes_from(units)
        pairs = ((units[each], unit) for unit, item in zip(units, diagram.nodes) for each in item.inputs)
        graph.add_edges_from((tail, head) for tail, head in pairs if tail != head)
        return graph

    tangled = set().union(*(each for each in networkx.strongly_connected_components(between_units()) if len(each) > 1))
    units = [index if unit in tangled else unit for index, unit in enumerate(units)]
    rank = {unit: place for place, unit in enumerate(networkx.lexicographical_topological_sort(between_units()))}
    numbers = {old: new for new, old in enumerate(sorted(range(len(units)), key=lambda index: rank[units[index]]))}
    items = (diagram.nodes[old] for old in numbers)
    nodes = [dataclasses.replace(item, inputs=[numbers[each] for each in item.inputs]) for item in items]
    return Diagram(nodes, diagram.clusters, diagram.shown_as)


def _early_exits(diagram: Diagram, home: dict[int, int]) -> set[int]:
    """The members that are used outside before their cluster is complete."""
    last = {cluster: index for index, cluster in home.items()}
    return {
        each
        for index, item in enumerate(diagram.nodes)
        for each in item.inputs
        if each in home and home.get(index) != home[each] and index < last[home[each]]
    }


def collapse(diagram: Diagram, clusters: Collection[str]) -> Diagram:
    """Each becomes one box; or several, if it must run both before and after something outside it."""
    home = _homes(diagram, clusters)
    if _early_exits(diagram, home):
        diagram = _gathered(diagram, home)
        home = _homes(diagram, clusters)
    ends, last = _early_exits(diagram, home), {cluster: index for index, cluster in home.items()}
    exits = {
        each for index, item in enumerate(diagram.nodes) for each in item.inputs if home.get(each) != home.get(index)
    }
    runs: dict[int, list[int]] = {}
    folds: list[Fold] = []
    for index, number in home.items():
        runs.setdefault(number, []).append(index)
        if index in ends or index == last[number]:
            run, cluster = runs.pop(number), diagram.clusters[number]
            key = cluster.id if index == last[number] else f"{cluster.id}#{index}"
            folds.append((run, _collapsed_box(diagram, cluster, key, run, exits)))
    return _replaced(diagram, folds) if folds else diagram


def _collapsed_box(diagram: Diagram, cluster: Cluster, key: str, run: list[int], exits: set[int]) -> DiagramNode:
    members = [diagram.nodes[each] for each in run]
    outputs = [diagram.nodes[each] for each in run if each in exits] or members[-1:]
    types = [
        each.detail
        for output in outputs
        for each in ([diagram.nodes[field] for field in output.inputs] if output.is_tuple else [output])
    ]
    box = DiagramNode(key, cluster.title, "".join(types), cluster.style, cluster=cluster.parent)
    box.chips = [(_operators(diagram, run), "chip.note")]
    if len(types) > 1:
        listed = [text + f" ×{count}" * (count > 1) for text, count in Counter(types).items()]
        box.detail = plural(len(types), "output")
        box.chips += [(text, "chip.note") for text in [*listed[:MAX_OUTPUTS], *["…"] * (len(listed) > MAX_OUTPUTS)]]
    box.badge = cluster.badge or next((each.badge for each in members if each.badge), None)
    box.likeness = (cluster.title, *(each.likeness for each in members))
    return box


def _runs(diagram: Diagram, hidden: list[int]) -> list[tuple[list[int], int]]:
    """Consecutive hidden nodes, each run with the innermost cluster around it that stays visible."""
    is_hidden = set(hidden)
    visible = {
        each
        for cluster in {item.cluster for i, item in enumerate(diagram.nodes) if i not in is_hidden}
        for each in diagram.enclosing(cluster)
    }
    runs: list[tuple[list[int], int]] = []
    for index in hidden:
        home = next((each for each in diagram.enclosing(diagram.nodes[index].cluster) if each in visible), -1)
        if runs and runs[-1][0][-1] == index - 1 and runs[-1][1] == home:
            runs[-1][0].append(index)
        else:
            runs.append(([index], home))
    return runs


def fold_all_but(diagram: Diagram, keep: set[int], opened: Collection[str] = (), adjective: str = "") -> Diagram:
    folds = []
    for run, home in _runs(diagram, [index for index in range(len(diagram.nodes)) if index not in keep]):
        key = f"fold:{diagram.nodes[run[0]].id}"
        if len(run) >= MIN_RUN and key not in opened:
            folds.append((run, DiagramNode(key, f"… {_operators(diagram, run)}", adjective, "folded", cluster=home)))
    return _replaced(diagram, folds)


def with_ends_only(diagram: Diagram, budget: int) -> Diagram:
    """Leaves out the middle of one that has more nodes."""
    count = len(diagram.nodes)
    if count <= budget + MIN_RUN:
        return diagram
    return fold_all_but(diagram, {*range(budget * 3 // 4), *range(count - budget // 4, count)}, (), "left out")


def with_neighbours(diagram: Diagram, chosen: set[int], steps: int = 1) -> set[int]:
    for _ in range(steps):
        above = {each for index in chosen for each in diagram.nodes[index].inputs[:12]}
        users: dict[int, list[int]] = {}
        for index, item in enumerate(diagram.nodes):
            for each in chosen.intersection(item.inputs):
                users.setdefault(each, []).append(index)
        chosen = chosen | above | {index for found in users.values() for index in found[:6]}
    return chosen


def surroundings(diagram: Diagram, chosen: set[int]) -> set[int]:
    return with_small_groups(diagram, with_neighbours(diagram, chosen, 1 if len(chosen) > 1 else 2))


def with_small_groups(diagram: Diagram, near: set[int]) -> set[int]:
    """A small group is whole, or its box would seem to hold less than it does."""
    sizes = Counter(node.cluster for node in diagram.nodes)
    parents = {cluster.parent for cluster in diagram.clusters}
    small = {each for index in near if sizes[each := diagram.nodes[index].cluster] <= SMALL_GROUP} - parents - {-1}
    return near | {index for index, node in enumerate(diagram.nodes) if node.cluster in small}


def excerpt(diagram: Diagram, keep: set[int]) -> Diagram:
    numbers = {old: new for new, old in enumerate(sorted(keep))}
    items = []
    for item in (diagram.nodes[old] for old in numbers):
        kept = [position for position, each in enumerate(item.inputs) if each in numbers]
        operands = [item.operands[position] for position in kept] if item.operands else []
        items.append(dataclasses.replace(item, inputs=[numbers[item.inputs[each]] for each in kept], operands=operands))
    used = {each for item in items for each in diagram.enclosing(item.cluster)}
    collapsed = {item.id.partition("#")[0] for item in items}
    used |= {number for number, cluster in enumerate(diagram.clusters) if cluster.id in collapsed}
    clusters = [
        dataclasses.replace(cluster) if number in used else dataclasses.replace(cluster, meaning="", hue=None)
        for number, cluster in enumerate(diagram.clusters)
    ]
    return Diagram(items, clusters, diagram.shown_as)


def fold_repeats(diagram: Diagram, opened: Collection[str] = ()) -> Diagram:
    """Keeps the first of several equal blocks in a row, and puts one box with a count in place of the rest."""
    items = diagram.nodes
    titles = [
        tuple(diagram.clusters[each].title for each in diagram.enclosing(number))
        for number in range(len(diagram.clusters))
    ]
    signatures = [
        hash(
            (item.likeness, item.style, item.badge, len(item.inputs), titles[item.cluster] if item.cluster >= 0 else ())
        )
        for item in items
    ]
    places: dict[int, list[int]] = {}
    for index, signature in enumerate(signatures):
        places.setdefault(signature, []).append(index)

    def repeats(index: int, period: int, start: int) -> bool:
        earlier = index - period
        return signatures[index] == signatures[earlier] and all(
            each in (twin, twin + period) or twin < start
            for each, twin in zip(items[index].inputs, items[earlier].inputs)
        )

    blocks: list[tuple[int, int, int]] = []
    start = 0
    while start < len(items):
        best, same = (0, 0), places[signatures[start]]
        following = bisect.bisect(same, start)
        for period in (each - start for each in same[following : following + MAX_PERIODS]):
            end = start + period
            if best[0] and period % best[1] == 0 and end <= start + best[0]:
                continue
            while end < len(items) and repeats(end, period, start):
                end += 1
            best = max(best, (((end - start) // period - 1) * period, period), key=lambda each: each[0])
        saved, period = best
        if saved >= MIN_REPEATED:
            blocks.append((start, period, saved))
        start += period + saved if saved >= MIN_REPEATED else 1
    folds = []
    for start, period, saved in blocks:
        run, key = list(range(start + period, start + period + saved)), f"fold:{items[start + period].id}"
        shared = set(diagram.enclosing(items[run[0]].cluster)) & set(diagram.enclosing(items[run[-1]].cluster))
        title = f"× {saved // period} more"
        detail = f"of the {plural(period, 'node')} from {items[start].title}"
        if key not in opened:
            folds.append((run, DiagramNode(key, title, detail, "folded", cluster=max(shared, default=-1))))
    return _replaced(diagram, folds)
