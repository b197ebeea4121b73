"""Cuts a part out of a diagram. Each wire that leaves the part ends in a stub, which says where it goes."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Collection, Mapping

from passlens.passes.trace import plural
from passlens.viz.diagram import folding
from passlens.viz.diagram.diagram import IN_PART, STUB, Cluster, Diagram, DiagramNode, shortened

SMALL_GROUP = 12  # the most nodes of a group that an excerpt draws whole
MAX_NEIGHBOURS = 3  # above a node, and as many below
MAX_INPUT_STUBS = 2  # of one box; more become a single stub
MAX_PORTS = 12  # beyond these, a box keeps only the ports that a drawn box reads


def with_neighbours(diagram: Diagram, chosen: set[int], steps: int = 1, inputs: int = MAX_NEIGHBOURS) -> set[int]:
    """Adds the first few inputs and users of each node. Further steps go on in the same direction."""
    users, above, below = diagram.users(), set(chosen), set(chosen)
    for _ in range(steps):
        above |= {source for index in above for source in diagram.nodes[index].inputs[:inputs]}
        below |= {user for index in below for user in users[index][:MAX_NEIGHBOURS]}
    return above | below


def surroundings(diagram: Diagram, chosen: set[int]) -> set[int]:
    """A single node needs a second ring of neighbours to be recognised."""
    return with_neighbours(diagram, chosen, 1 if len(chosen) > 1 else 2)


def with_small_groups(diagram: Diagram, near: set[int]) -> set[int]:
    """Adds the rest of each small group that `near` reaches into."""
    sizes = Counter(node.cluster for node in diagram.nodes)
    parents = {cluster.parent for cluster in diagram.clusters}
    touched = {diagram.nodes[index].cluster for index in near} - parents - {-1}
    small = {cluster for cluster in touched if sizes[cluster] <= SMALL_GROUP}
    return near | {index for index, node in enumerate(diagram.nodes) if node.cluster in small}


def connected_parts(diagram: Diagram) -> list[set[int]]:
    """The sets of nodes that hang together other than by a stub."""
    import networkx

    boxes = {index: node.inputs for index, node in enumerate(diagram.nodes) if node.style != STUB}
    return sorted(networkx.connected_components(networkx.Graph(boxes).subgraph(boxes)), key=min)


def ends_of(indices: Collection[int], budget: int) -> set[int]:
    """The first and the last few, if there are many more than `budget`."""
    ordered = sorted(indices)
    is_long = len(ordered) > budget + folding.MIN_RUN
    return {*ordered[: budget * 3 // 4], *ordered[-(budget // 4) :]} if is_long else set(ordered)


def excerpt(
    diagram: Diagram, keep: set[int], unfolded: set[int] | None = None, places: Mapping[int, str] | None = None
) -> Diagram:
    """The nodes of `keep`. With `unfolded`, runs of the others are folded. `places` says where a node is drawn."""
    nodes, users = diagram.nodes, diagram.users()
    keep = {index for index in keep if nodes[index].style != STUB}
    around = {number for index in keep for number in diagram.enclosing(nodes[index].cluster)}

    def stub(index: int, word: str, key: str) -> DiagramNode:
        node = nodes[index]
        cluster = next((number for number in diagram.enclosing(node.cluster) if number in around), -1)
        if node.style == STUB:
            return dataclasses.replace(node, cluster=cluster)
        title = f"{word} {shortened(_name(node), 26)}"
        return DiagramNode(f"{STUB}:{key}", title, (places or {}).get(index, ""), STUB, cluster=cluster)

    sources = sorted({source for index in keep for source in nodes[index].inputs} - keep)
    numbers = {index: number for number, index in enumerate([*sources, *sorted(keep)])}
    part = [dataclasses.replace(stub(index, "from", nodes[index].id), inputs=[]) for index in sources]
    leaving = []
    for index in sorted(keep):
        node = nodes[index]
        read = {port for user in users[index] if user in keep for port in nodes[user].reads.get(node.id, ())}
        ports = node.ports if len(node.ports) <= MAX_PORTS else [port for port in node.ports if port in read]
        part.append(dataclasses.replace(node, inputs=[numbers[source] for source in node.inputs], ports=ports))
        for user in (user for user in users[index] if user not in keep):
            end = stub(user, "to", f"{node.id} {nodes[user].id}")
            leaving.append(dataclasses.replace(end, inputs=[numbers[index]], reads=nodes[user].reads))
    cut = dataclasses.replace(diagram, nodes=[*part, *leaving], clusters=_titled_in_part(diagram, keep))
    if unfolded is not None:
        hidden = {numbers[index] for index in keep - unfolded}
        cut = folding.fold_all_but(cut, {*range(len(cut.nodes))} - hidden)
    return _with_stubs_in_place(_with_stubs_joined(cut, {stub.id for stub in nodes if stub.style == STUB}))


def _name(node: DiagramNode) -> str:
    if node.style == "constant":
        return f"constant {node.detail.partition(' ')[0]}"
    return node.title if node.bar or node.name == node.title else f"{node.name} {node.title}".strip()


def _with_stubs_in_place(diagram: Diagram) -> Diagram:
    """Each stub goes next to its box in the order of the nodes, which a narrow layout follows."""
    users = diagram.users()

    def place(index: int) -> float:
        node = diagram.nodes[index]
        return index if node.style != STUB else node.inputs[0] + 0.1 if node.inputs else users[index][0] - 0.1

    numbers = {index: number for number, index in enumerate(sorted(range(len(users)), key=place))}
    nodes = (diagram.nodes[index] for index in numbers)
    renumbered = [dataclasses.replace(node, inputs=[numbers[source] for source in node.inputs]) for node in nodes]
    return dataclasses.replace(diagram, nodes=renumbered)


def _titled_in_part(diagram: Diagram, keep: set[int]) -> list[Cluster]:
    """A frame must not seem to hold less than it does."""
    others = {node.cluster for index, node in enumerate(diagram.nodes) if index not in keep and node.style != STUB}
    in_part = {number for cluster in others for number in diagram.enclosing(cluster)}
    return [
        dataclasses.replace(cluster, title=cluster.title.removesuffix(IN_PART) + IN_PART)
        if number in in_part
        else dataclasses.replace(cluster)
        for number, cluster in enumerate(diagram.clusters)
    ]


def _with_stubs_joined(diagram: Diagram, earlier: set[str]) -> Diagram:
    """One stub for a box's many users, and one for its many inputs. The stubs of an earlier cut stay as they are."""
    nodes, users = diagram.nodes, diagram.users()
    alike: dict[tuple[tuple[int, ...], tuple[int, ...]], list[int]] = {}
    for index, node in enumerate(nodes):
        if node.style == STUB and node.id not in earlier:
            alike.setdefault((tuple(node.inputs), tuple(users[index])), []).append(index)
    folds: list[folding.Fold] = []
    for (above, below), stubs in alike.items():
        if len(stubs) > (1 if above else MAX_INPUT_STUBS):
            siblings = users[above[0]] if above else nodes[below[0]].inputs
            noun = "user" if above else "input"
            has_others = not set(stubs).issuperset(siblings)
            title = f"and {plural(len(stubs), f'other {noun}')}" if has_others else plural(len(stubs), noun)
            chains = [diagram.enclosing(nodes[index].cluster) for index in stubs]
            cluster = next((number for number in chains[0] if all(number in chain for chain in chains)), -1)
            places = {nodes[index].detail for index in stubs}
            place = places.pop() if len(places) == 1 else ""
            folds.append((stubs, DiagramNode(nodes[stubs[0]].id, title, place, STUB, cluster=cluster)))
    return folding.replaced(diagram, folds)
