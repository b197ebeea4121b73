"""One function as a matcher meets it, and the words for its nodes."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .. import compat
from ..dialect import Walked
from ..values import Values, data_of

VARIABLES = ("param", "free", "let", "unpacked", "recursion", "match_cast")
CALLS = ("call", "apply")


@dataclass(eq=False)
class Site:
    id: str  # the node's call path and number, as in the flattened graph
    kind: str
    op: str
    expr: Any
    node: dict[str, Any]
    inputs: list[Site] = field(default_factory=list)
    callee: Site | None = None
    owner: tuple[str, str] | None = None  # the composite that holds it: its call's id, and its name
    block: Site | None = None
    typed_expr: Any = None
    aliased: bool = False  # one of its operands reaches it through `b = a`

    def flow_inputs(self) -> list[Site]:
        """Its inputs in TVM's dataflow graph, where parameters and bound variables are not edges."""
        if self.kind in ("function", "scope"):
            return self.inputs[-1:]
        return self.inputs[1:] if self.kind == "match" else self.inputs


def composite_name(function: Any) -> str | None:
    attrs = dict(compat.attr_items(function.attrs))
    name = attrs.get("Composite", attrs.get("PartitionedFromPattern"))
    return None if name is None else str(getattr(name, "value", name))


class View:
    """With `see_through`, calls to composites are replaced by their contents, which remember their owner."""

    def __init__(self, walks: dict[str, Walked], name: str, see_through: bool) -> None:
        self.sites: list[Site] = []
        self.users: dict[Site, list[Site]] = {}
        self._walks = walks
        self._see_through = see_through
        self._operators: dict[str, Site] = {}
        walked = walks[name]
        self.root = self._add(walked, len(walked.nodes) - 1, {}, "", None)
        for site in self.sites:
            for operand in site.flow_inputs() + ([site.callee] if site.kind == "apply" and site.callee else []):
                self.users.setdefault(operand, []).append(site)
        self._dominators: dict[Site, Site | None] | None = None
        self._dominated: dict[Site, list[Site]] = {}

    def _composite(self, walked: Walked, index: int) -> tuple[Walked, int, str] | None:
        node = walked.nodes[index]
        if not self._see_through or node["kind"] != "apply":
            return None
        target = node["inputs"][0]
        if walked.nodes[target]["kind"] == "global" and walked.nodes[target]["op"] in self._walks:
            walked = self._walks[walked.nodes[target]["op"]]
            target = len(walked.nodes) - 1
        name = composite_name(walked.exprs[target]) if walked.nodes[target]["kind"] == "function" else None
        return None if name is None else (walked, target, name)

    def _add(self, walked: Walked, top: int, known: dict[int, Site], path: str, owner: tuple[str, str] | None) -> Site:
        wanted, stack, inlined = {top}, [top], {}
        while stack:
            index = stack.pop()
            inputs = walked.nodes[index].get("inputs", [])
            inlined[index] = self._composite(walked, index)
            fresh = [each for each in (inputs[1:] if inlined[index] else inputs) if each not in wanted]
            wanted.update(fresh)
            stack += fresh
        for index in sorted(wanted.difference(known)):
            node, composite = walked.nodes[index], inlined[index]
            numbers = node.get("inputs", [])
            inputs = [known[each] for each in (numbers[1:] if composite else numbers)]
            if composite:
                inner, function, name = composite
                *params, body = inner.nodes[function]["inputs"]
                result = self._add(
                    inner, body, dict(zip(params, inputs)), f"{path}{index}/", owner or (f"{path}{index}", name)
                )
                known[index] = result.inputs[-1] if result.kind == "scope" else result
            elif node["kind"] == "alias":
                known[index] = inputs[0]
            elif node["kind"] == "field" and inputs[0].kind == "tuple" and inputs[0].owner not in (None, owner):
                known[index] = inputs[0].inputs[int(node["op"][1:])]  # one of a composite's several results
            else:
                known[index] = site = self._site(f"{path}{index}", node, walked.exprs[index], inputs, owner)
                site.typed_expr = (walked.typed_exprs or walked.exprs)[index]
                site.aliased = any(walked.nodes[each]["kind"] == "alias" for each in numbers)
                for each in numbers if node["kind"] == "block" else ():
                    known[each].block = known[each].block or site
        return known[top]

    def _site(self, key: str, node: dict[str, Any], expr: Any, inputs: list[Site], owner: Any) -> Site:
        site = Site(key, node["kind"], node.get("op", ""), expr, node, inputs, owner=owner)
        if site.kind == "apply":
            site.callee, *site.inputs = inputs
        elif site.kind == "call":
            if site.op not in self._operators:
                self._operators[site.op] = Site("", "op", site.op, expr.op, {})
            site.callee = self._operators[site.op]
        self.sites.append(site)
        return site

    def _post_dominators(self) -> dict[Site, Site | None]:
        if self._dominators is None:
            parents: dict[Site, Site | None] = {}
            order = {site: position for position, site in enumerate(self.sites)}
            for site in reversed(self.sites):
                users = self.users.get(site, [])
                common: Site | None = users[0] if users else None
                for user in users[1:]:
                    other: Site | None = user
                    while common is not other and common is not None and other is not None:
                        common, other = (
                            (parents[common], other) if order[common] < order[other] else (common, parents[other])
                        )
                    common = common if common is other else None
                parents[site] = common
                if common is not None:
                    self._dominated.setdefault(common, []).append(site)
            self._dominators = parents
        return self._dominators

    def post_dominates(self, root: Site, site: Site) -> bool:
        parents = self._post_dominators()
        above = parents[site]
        while above is not None and above is not root:
            above = parents[above]
        return above is root

    def dominated_by(self, site: Site) -> list[Site]:
        self._post_dominators()
        return self._dominated.get(site, [])


def phrase(site: Site, values: Values) -> str:
    """How a sentence names a node."""
    name = site.node.get("name", "")
    if site.kind in ("call", "op"):
        return site.op
    if site.kind == "const":
        array = data_of(site.expr)
        text = values.tensor_text(array)
        return (
            f"the constant {text}" if len(text) < 24 else f"a constant of shape {[int(each) for each in array.shape]}"
        )
    if site.kind == "apply" and site.callee:
        composite = composite_name(site.callee.expr) if site.callee.kind == "function" else None
        return f"a call to {composite or site.callee.op or 'a function'}"
    if site.kind == "field":
        return f"tuple field {site.op[1:]} of {phrase(site.inputs[0], values)}"
    if site.kind == "value":
        return f"the value {values.pair(site.expr)[0]}"
    phrases = {
        "param": f"the parameter {name}",
        "free": f"the free variable {name}",
        "let": f"the let-bound variable {name}",
        "unpacked": f"the clause variable {name}",
        "recursion": f"the variable {name}",
        "match_cast": f"the match_cast that binds {name}",
        "tuple": f"a tuple of {len(site.inputs)}",
        "scope": "a let expression",
        "if": "an if",
    }
    return phrases.get(site.kind) or f"a {site.kind.replace('_', ' ')} {site.op}".rstrip()
