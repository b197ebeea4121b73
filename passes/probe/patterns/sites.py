"""One function as the graph that patterns are matched on, and how messages name its nodes."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Callable, NamedTuple, Optional

from ...protocol.inlining import Callee, CallFrame, Inliner
from ...protocol.ir import Node, NodeId
from ...protocol.kinds import VARIABLES, NodeKind
from ...protocol.prose import Prose, mention, name, plain, say
from .. import compat
from ..dialect import Walked
from ..values import Values, data_of

MATCHED_AS_VARIABLES = VARIABLES | {NodeKind.MATCH_CAST}


class Owner(NamedTuple):
    """The composite that holds a node."""

    call: NodeId
    name: str


@dataclass(eq=False)
class Site:
    """A node at which a pattern, or a part of one, can be tried."""

    id: NodeId
    kind: NodeKind
    op: str
    expr: Any
    node: Node
    inputs: list[Site] = field(default_factory=list)
    callee: Site | None = None
    owner: Owner | None = None
    block: Site | None = None
    typed_expr: Any = None
    aliased: bool = False  # one of its operands reaches it through `b = a`
    is_first_parameter: bool = False

    @property
    def operator(self) -> str | None:
        return self.op if self.kind in (NodeKind.CALL, NodeKind.OP) else None

    def flow_inputs(self) -> list[Site]:
        """Its inputs in TVM's dataflow graph, where parameters and bound variables are not edges."""
        if self.kind in (NodeKind.FUNCTION, NodeKind.SCOPE):
            return self.inputs[-1:]
        return self.inputs[1:] if self.kind is NodeKind.MATCH else self.inputs


CompositeName = Callable[[Any], Optional[str]]


def reaches(site: Site, targets: set[Site]) -> bool:
    seen, stack = {site}, [site]
    while stack and not seen & targets:
        fresh = [operand for operand in stack.pop().inputs if operand not in seen]
        seen.update(fresh)
        stack += fresh
    return bool(seen & targets)


def text_attribute(function: Any, key: str) -> str | None:
    found = dict(compat.attr_items(function.attrs)).get(key)
    return None if found is None else str(getattr(found, "value", found))


class _SiteBuilder(Inliner[Site, "Owner | None"]):
    def __init__(self, walks: dict[str, Walked], function: str, composite_name: CompositeName | None) -> None:
        super().__init__(function)
        self.walks = walks
        self.composite_name = composite_name
        self.sites: list[Site] = []
        self._operators: dict[str, Site] = {}

    def nodes_of(self, function: str) -> list[Node] | None:
        return self.walks[function].nodes if function in self.walks else None

    def _composite_name(self, callee: Callee) -> str | None:
        function = self.walks[callee.holder].exprs[callee.position]
        return self.composite_name(function) if self.composite_name else None

    def opens(self, callee: Callee) -> bool:
        return self._composite_name(callee) is not None

    def value_of_call(self, frame: CallFrame[Site, Owner | None], position: int, callee: Callee) -> Site:
        owner = frame.context or Owner(frame.id_of(position), str(self._composite_name(callee)))
        result = self.enter(frame, position, callee, owner).values[callee.node.inputs[-1]]
        return result.inputs[-1] if result.kind is NodeKind.SCOPE else result

    def value_of(self, frame: CallFrame[Site, Owner | None], position: int) -> Site:
        node, walked, owner = frame.nodes[position], self.walks[frame.holder], frame.context
        inputs = [frame.values[operand] for operand in node.inputs]
        if node.kind is NodeKind.ALIAS:
            return inputs[0]
        if node.kind is NodeKind.FIELD and inputs[0].kind is NodeKind.TUPLE and inputs[0].owner not in (None, owner):
            result = inputs[0].inputs[node.index]  # one of a composite's several results
            if result.kind is NodeKind.FIELD:  # Relax moves a matched field out, in front of the call
                result.owner = result.owner or inputs[0].owner
            return result
        site = Site(frame.id_of(position), node.kind, node.op, walked.exprs[position], node, inputs, owner=owner)
        site.typed_expr = (walked.typed_exprs or walked.exprs)[position]
        site.aliased = any(frame.nodes[operand].kind is NodeKind.ALIAS for operand in node.inputs)
        if node.kind is NodeKind.APPLY:
            site.callee, *site.inputs = inputs
        elif node.kind is NodeKind.CALL:
            site.callee = self._operator(site)
        elif node.kind is NodeKind.BLOCK:
            for member in inputs:
                member.block = member.block or site
        self.sites.append(site)
        return site

    def _operator(self, call: Site) -> Site:
        if call.op not in self._operators:
            self._operators[call.op] = Site(NodeId(""), NodeKind.OP, call.op, call.expr.op, Node(NodeKind.OP, call.op))
        return self._operators[call.op]


class SiteGraph:
    """A function's sites. With `composite_name`, composites are inlined and each of their nodes gets an `owner`."""

    def __init__(self, walks: dict[str, Walked], function: str, composite_name: CompositeName | None) -> None:
        builder, nodes = _SiteBuilder(walks, function, composite_name), walks[function].nodes
        frame: CallFrame[Site, Owner | None] = CallFrame(function, nodes, path="", values={}, context=None)
        builder.evaluate(frame, [len(nodes) - 1])
        self.function = function
        self.root = frame.values[len(nodes) - 1]
        self.sites = builder.sites
        self.root.inputs[0].is_first_parameter = len(self.root.inputs) > 1
        self.users: dict[Site, list[Site]] = {}
        for site in self.sites:
            callees = [site.callee] if site.kind is NodeKind.APPLY and site.callee else []
            for operand in site.flow_inputs() + callees:
                self.users.setdefault(operand, []).append(site)
        self._dominators: dict[Site, Site | None] | None = None
        self._dominated: dict[Site, list[Site]] = {}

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
                        if order[common] < order[other]:
                            common = parents[common]
                        else:
                            other = parents[other]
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


_VARIABLE_PHRASES = {
    NodeKind.PARAM: "the parameter {}",
    NodeKind.FREE: "the free variable {}",
    NodeKind.LET: "the let-bound variable {}",
    NodeKind.UNPACKED: "the clause variable {}",
    NodeKind.RECURSION: "the variable {}",
    NodeKind.MATCH_CAST: "the match_cast that binds {}",
}
_NOUNS = {NodeKind.SCOPE: "a let expression", NodeKind.IF: "an if"}


def phrase(site: Site, values: Values) -> Prose:
    """How a sentence names a node."""
    if site.kind is NodeKind.OP:
        return name(site.op)
    if site.kind is NodeKind.CALL:
        return name(site.op) + mention(site.id)
    if site.kind in _VARIABLE_PHRASES:
        return say(_VARIABLE_PHRASES[site.kind], name(site.node.name))
    if site.kind is NodeKind.CONST:
        array = data_of(site.expr)
        text, shape = values.tensor_text(array), [int(size) for size in array.shape]
        return plain(f"the constant {text}" if len(text) < 24 else f"a constant of shape {shape}")
    if site.kind is NodeKind.VALUE:
        return plain(f"the value {values.pair(site.expr)[0]}")
    if site.kind is NodeKind.FIELD:
        return say("tuple field {} of {}", site.node.index, phrase(site.inputs[0], values))
    if site.kind is NodeKind.APPLY and site.callee:
        composite = site.callee.kind is NodeKind.FUNCTION and text_attribute(site.callee.expr, "Composite")
        called = composite or site.callee.op
        return say("a call to {}{}", name(called) if called else "a function", mention(site.id))
    if site.kind is NodeKind.TUPLE:
        return f"a tuple of {len(site.inputs)}" + mention(site.id)
    return plain(_NOUNS.get(site.kind) or f"a {site.kind.replace('_', ' ')} {site.op}".rstrip())
