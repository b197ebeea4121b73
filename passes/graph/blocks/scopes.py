"""Finds a model's blocks in its own layer names.

/encoder/layer.3/attention/self/query/MatMul   is in the block encoder/layer.3
layers.0.mlp.fc1                               is in the block layers.0
stage2_unit1_conv1                             is in the block stage2_unit1
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from passlens.passes.graph.blocks.roles import ANCHOR, is_anchor
from passlens.passes.graph.graph import Graph
from passlens.passes.graph.names import layer_in
from passlens.passes.trace import CALLS, NodeKind

MAX_ANCHORS = 24  # of one block
MAX_DEPTH = 32
Scope = tuple[str, ...]  # the parts of a name; each but the first begins with its separator
_PARTS = {"/": r"/?[^/]+", ".": r"\.?[^.]+(?:\.\d+(?![^.]))*", "_": r"_?[^_]+(?:_\d+(?![^_]))*"}
_NUMBER = re.compile(r"[._]?\d+[a-z]?$")


@functools.lru_cache(maxsize=1 << 16)
def scope_of(layer: str) -> Scope:
    """The modules around an operator. After a slash, the last part names the operator itself."""
    names = re.split(r";|, ", layer)  # TFLite's converter and TVM's passes join the names of what they merge
    anchors = [own for own in reversed(names) if ANCHOR.search(own.rpartition("/")[2].replace("depthwise", "conv"))]
    # A constant that several layers share bears the name of one of them, which then stands alone among the names.
    module_of = {own: own.rpartition("/")[0] for own in names}
    name = max(anchors, key=lambda own: [*module_of.values()].count(module_of[own]), default=names[0]).lstrip("/")
    separator = next((mark for mark in "/." if mark in name), "_")
    parts = tuple(re.findall(_PARTS[separator], name)[:MAX_DEPTH])
    if layer.startswith("/") or separator == "/":
        return parts[:-1]
    return parts if len(parts) > 1 or not _NUMBER.search(name) else ()  # Conv_12 only counts operators


def scopes_in(graph: Graph) -> list[Scope | None]:
    """Each call's scope, or None if it has no name. Without spans, a call is named after its weight."""
    if any(layer_in(node.raw.span) for node in graph.nodes if node.kind in CALLS):
        layers = (layer_in(node.raw.span) if node.kind in CALLS else "" for node in graph.nodes)
        return [scope_of(layer) if layer else None for layer in layers]
    weights: list[Scope | None] = []
    for index, node in enumerate(graph.nodes):
        is_weight = node.kind is NodeKind.PARAM and index not in graph.parameters[:1]
        weights.append((scope_of(node.name)[:-1] or None) if is_weight else None)
    return [
        next(filter(None, (weights[operand] for operand in node.inputs)), None) if node.kind in CALLS else None
        for node in graph.nodes
    ]


def text_of(scope: Scope, limit: int = 26) -> str:
    """The last two parts, if they fit. torchvision's `layer1/layer1.0` says the first of them twice."""
    last, both = ("".join(scope[-count:]).lstrip("/._") for count in (1, 2))
    is_one_name = len(scope) > 1 and scope[-1].startswith("_")
    is_redundant = len(scope) > 1 and last.startswith(scope[-2].lstrip("/._"))
    return last if is_redundant or (len(both) > limit and not is_one_name) else both


def without_number(scope: Scope) -> Scope:
    return (*scope[:-1], _NUMBER.sub("", scope[-1]))


@dataclass
class _Module:
    anchors: int = 0
    children: dict[str, _Module] = field(default_factory=dict)


def block_scopes(graph: Graph, scopes: list[Scope | None]) -> set[Scope]:
    root = _Module()
    for node, scope in zip(graph.nodes, scopes):
        modules = [root]
        for part in scope or ():
            modules.append(modules[-1].children.setdefault(part, _Module()))
        for module in modules if is_anchor(node) else ():
            module.anchors += 1
    return set(_blocks_in(root, (), root.anchors))


def _blocks_in(module: _Module, scope: Scope, all_anchors: int) -> Iterator[Scope]:
    for part, child in module.children.items():
        is_whole_model = child.anchors > 0.9 * all_anchors or len(module.children) == 1 and not scope
        if is_whole_model or child.anchors > MAX_ANCHORS or _holds_blocks(child):
            yield from _blocks_in(child, (*scope, part), all_anchors)
        elif child.anchors > 1 or len(child.children) > 1:
            yield (*scope, part)


def _holds_blocks(module: _Module) -> bool:
    """Whether it is mostly a list of like modules with several layers each, as an encoder or a stage is."""
    lists: dict[str, list[_Module]] = {}
    for part, child in module.children.items():
        if child.anchors > 0.9 * module.anchors and _holds_blocks(child):
            return True
        if _NUMBER.search(part) and child.anchors > 1:
            lists.setdefault(_NUMBER.sub("", part), []).append(child)
    return any(
        len(members) > 1 and _are_alike(*members[-2:]) and 2 * sum(own.anchors for own in members) >= module.anchors
        for members in lists.values()
    )


def _are_alike(first: _Module, second: _Module) -> bool:
    """T5 numbers its attention and its feed-forward part as `layer.0` and `layer.1`, which are no list."""
    names, others = first.children.keys(), second.children.keys()
    return 2 * len(names & others) >= len(names | others)
