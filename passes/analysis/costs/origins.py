"""Which of the model's operators each kernel computes, and which passes made it."""

from __future__ import annotations

import functools
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from passlens.passes.analysis.boundaries.pass_report import graphs_of
from passlens.passes.analysis.offload.operators import find_calls
from passlens.passes.graph.correspondence import LostAt
from passlens.passes.graph.graph import Graph, Group, GroupKind
from passlens.passes.graph.kernel_calls import KernelCall, kernel_calls
from passlens.passes.graph.names import Naming, NodeName
from passlens.passes.graph.timeline import ModuleVersion
from passlens.passes.protocol.operators import moves_data
from passlens.passes.trace import CALLS, BadInput, Kind, NodeKind, Place, StepPath

_WEIGHT = re.compile(r"(.+?)[._](?:q_)?(?:weight|bias|scale|gamma|beta)")
_NOT_A_WORD = re.compile(r"[\W_]+")


class Action(Kind):
    """What a pass did towards a kernel."""

    REWROTE = "rewrote"  # made or changed its operators
    LOWERED = "lowered"  # each operator to a function of its own
    GROUPED = "grouped"  # into a composite, a fused function or a region
    OUTLINED = "outlined"  # made a global function of the group
    COMPILED = "compiled"  # such a function into one kernel
    CALLED = "called"  # changed how it is called
    TRANSFORMED = "transformed"  # the kernel's own function


@dataclass(frozen=True)
class ModelOperator:
    """An operator of the module that the passes started from."""

    name: NodeName
    weights: tuple[str, ...]  # the parameters that it reads, perhaps transposed or cast

    @property
    def layer(self) -> str:
        """Relax's `nn` and `torch.export` leave no spans, but they name each weight after its layer."""
        named = (found[1] for weight in self.weights if (found := _WEIGHT.fullmatch(weight)))
        return self.name.layer or next(named, "")

    def is_in_layer(self, asked: str) -> bool:
        """`layers.0` holds `layers_0_mlp` and `/layers.0/mlp`. torch.export begins a weight's name with `p_`."""
        wanted, *names = (_NOT_A_WORD.sub("_", f"_{name}_") for name in (asked, self.layer, *self.weights))
        return wanted != "_" and any(name.startswith((wanted, f"_p{wanted}")) for name in names)


@dataclass(eq=False)
class Launch:
    """One call of a kernel."""

    graph: Graph
    call: KernelCall
    sources: dict[Place, ModelOperator]  # in the first module


@dataclass
class KernelAnswer:
    name: str
    version: ModuleVersion  # in which it has that name
    launches: list[Launch]  # those that were asked about
    calls: int  # all of them
    passes: list[tuple[StepPath, Action]]


@dataclass
class KernelAnswers:
    is_by_name: bool  # the user named the kernel, and not what it computes
    kernels: list[KernelAnswer]
    without_kernel: list[tuple[ModelOperator, LostAt | None]] = field(default_factory=list)


class Origins:
    def __init__(self, naming: Naming) -> None:
        self.naming, self.correspondence = naming, naming.correspondence
        self.trace = self.correspondence.trace
        self._graphs_of = functools.cache(functools.partial(graphs_of, self.correspondence))
        self._calls = functools.cache(kernel_calls)
        self._operator = functools.cache(self._model_operator)
        self._launch = functools.cache(self._traced_back)
        self._launches = functools.cache(self._index)
        self._passes = functools.cache(self._passes_of)
        self._counts = functools.cache(lambda version: Counter(name for _, _, name in self._named_calls(version)))

    def _graphs(self, version: ModuleVersion, function: str | None = None) -> list[Graph]:
        return [graph for graph in self._graphs_of(version.snapshot) if function in (None, graph.function)]

    def _named_calls(self, version: ModuleVersion, function: str | None = None) -> Iterator[tuple[Graph, int, str]]:
        for graph in self._graphs(version, function):
            yield from ((graph, number, call.name) for number, call in enumerate(self._calls(graph)) if call.name)

    def _members(self, graph: Graph, call: KernelCall) -> list[Place]:
        places = self.correspondence.places(graph)
        return [places[index] for index in call.members]

    def _traced_back(self, version: ModuleVersion, graph: Graph, number: int) -> Launch:
        call = self._calls(graph)[number]
        *_, (start, places) = self.correspondence.sources_along(self._members(graph, call), version)
        found = ((place, self._operator(start, place)) for place in places)
        return Launch(graph, call, {place: operator for place, operator in found if operator})

    def _model_operator(self, version: ModuleVersion, place: Place) -> ModelOperator | None:
        found = self.correspondence.node_at(version, place)
        if not found or found[0].nodes[found[1]].kind not in CALLS:
            return None
        return ModelOperator(self.naming.name(*found), _weights_of(*found))

    def _index(self, version: ModuleVersion) -> tuple[dict[Place, Launch], dict[Place, list[Launch]]]:
        """The launches of named kernels: by their own nodes, and by the model's operators."""
        by_member: dict[Place, Launch] = {}
        by_source: dict[Place, list[Launch]] = {}
        for graph, number, _ in self._named_calls(version):
            launch = self._launch(version, graph, number)
            by_member.update(dict.fromkeys(self._members(graph, launch.call), launch))
            for place in launch.sources:
                by_source.setdefault(place, []).append(launch)
        return by_member, by_source

    def names(self, end: ModuleVersion) -> set[str]:
        return {name for version in end.lineage() for _, _, name in self._named_calls(version)}

    def is_gone(self, answer: KernelAnswer, end: ModuleVersion) -> bool:
        """Whether a later pass removed the kernel, or every call to it."""
        had, has = (self.trace.snapshots[version.snapshot].functions for version in (answer.version, end))
        calls = self._counts(end)  # none in a module that holds only the kernels
        return answer.name in had and (answer.name not in has or (bool(calls) and answer.name not in calls))

    def about(
        self, asked: str, function: str | None, end: ModuleVersion, named_in: list[ModuleVersion]
    ) -> KernelAnswers | None:
        """For a kernel, or for an operator, a node of `named_in` or a layer. None if no kernel has a name."""
        nodes = (node for function in self.trace.functions.values() for node in function.nodes)
        is_operator = any(node.kind is NodeKind.CALL and f".{node.op}".endswith(f".{asked}") for node in nodes)
        if not is_operator and (answers := self._of_kernel(asked.removeprefix("@"), end, function)):
            return answers
        if not any(self._named_calls(end)):
            return None
        *_, start = end.lineage()
        with suppress(BadInput):
            version, found = find_calls(self.naming, asked, function, [*named_in, start])
            return self.of_nodes([place for _, _, place in found], version, end)
        places = (place for graph in self._graphs(start, function) for place in self.correspondence.places(graph))
        chosen = [place for place in places if (op := self._operator(start, place)) and op.is_in_layer(asked)]
        return self.of_nodes(chosen, start, end, lists_rest=True) if chosen else None

    def _of_kernel(self, name: str, end: ModuleVersion, function: str | None) -> KernelAnswers | None:
        """Looks at `end`, and then at the modules before it, since later passes merge and remove kernels."""
        for version in end.lineage():
            if named := [call[:2] for call in self._named_calls(version, function) if call[2] == name]:
                return KernelAnswers(True, self._answers(version, [self._launch(version, *call) for call in named]))
        return None

    def of_nodes(
        self, places: list[Place], version: ModuleVersion, end: ModuleVersion, lists_rest: bool = False
    ) -> KernelAnswers | None:
        """The kernels at `end` that some nodes are, or become part of."""
        by_member, by_source = self._launches(end)
        if not by_member:
            return None
        is_compiled = any(launch.call.kind is None for launch in by_member.values())
        launches: list[Launch] = []
        without_kernel = []
        for place in places:
            followed = self.correspondence.follow(place, version, end)
            own = [by_member[followed.place]] if followed.place in by_member else []
            *_, (start, sources) = self.correspondence.sources_along([place], version)
            if followed.lost_at and sources:
                own = [launch for source in sources for launch in by_source.get(source, ())]
            launches += own
            if not own and (lists_rest or (is_compiled and followed.lost_at)):
                operators = filter(None, (self._operator(start, source) for source in sources))
                without_kernel += [(operator, followed.lost_at) for operator in operators]
        kernels = self._answers(end, [*dict.fromkeys(launches)])
        return KernelAnswers(False, kernels, without_kernel) if kernels or without_kernel else None

    def launch_of(self, place: Place, version: ModuleVersion, end: ModuleVersion) -> Launch | None:
        """The launch at `end` that a node is part of, even if its kernel has no name yet."""
        if (answers := self.of_nodes([place], version, end)) and answers.kernels:
            return answers.kernels[0].launches[0]
        followed = self.correspondence.follow(place, version, end)
        *_, (_, sources) = self.correspondence.sources_along([place], version)
        for graph in self._graphs(end):
            for number, call in enumerate(self._calls(graph)):
                if followed.place in self._members(graph, call):
                    launch = self._launch(end, graph, number)
                    # A node that was deleted is followed to a neighbour.
                    return None if followed.lost_at and launch.sources.keys().isdisjoint(sources) else launch
        return None

    def _answers(self, version: ModuleVersion, launches: list[Launch]) -> list[KernelAnswer]:
        by_name: dict[str, list[Launch]] = {}
        for launch in launches:
            by_name.setdefault(launch.call.name, []).append(launch)
        return [
            KernelAnswer(name, version, own, self._counts(version)[name], self._passes(version, *own))
            for name, own in by_name.items()
        ]

    def _passes_of(self, end: ModuleVersion, *launches: Launch) -> list[tuple[StepPath, Action]]:
        members = [place for launch in launches for place in self._members(launch.graph, launch.call)]
        path = [*self.correspondence.sources_along(members, end)]
        found: dict[StepPath, Action] = {}
        for (version, after), (parent, before) in reversed([*zip(path, path[1:])]):
            is_changed = version.step and version.snapshot != parent.snapshot
            if is_changed and (action := _action(self._form(parent, before), self._form(version, after))):
                found.setdefault(self.correspondence.timeline.pass_of(version), action)
        return [*found.items()]

    def _form(self, version: ModuleVersion, places: list[Place]) -> _Form:
        form, functions = _Form(), self.trace.snapshots[version.snapshot].functions
        groups: set[Group] = set()
        for graph, index in filter(None, (self.correspondence.node_at(version, place) for place in places)):
            node, name = graph.nodes[index], graph.nodes[index].callee.removeprefix("@")
            around = (graph.groups[number] for number in graph.enclosing(node.group))
            groups.update(group for group in around if group.kind is not GroupKind.DATAFLOW)
            if name:
                form.calls.add(node.op)
                form.kernels[name] = functions.get(name, "")
            else:
                form.operators.add(graph.labels[index])
        form.groups.update(group.kind for group in groups)
        form.has_name = any(group.function for group in groups)
        return form


@dataclass
class _Form:
    """How the parts of a kernel are written in one module."""

    operators: set[int] = field(default_factory=set)  # their labels
    groups: Counter[GroupKind] = field(default_factory=Counter)
    has_name: bool = False  # a group is a global function
    calls: set[str] = field(default_factory=set)  # the operators that call `kernels`
    kernels: dict[str, str] = field(default_factory=dict)  # the digest of each function


def _action(before: _Form, after: _Form) -> Action | None:
    if after.kernels.keys() - before.kernels.keys():
        if before.groups - after.groups:
            return Action.COMPILED
        return Action.LOWERED if before.operators - after.operators else Action.REWROTE
    if after.groups - before.groups or 0 < after.groups[GroupKind.REGION] < before.groups[GroupKind.REGION]:
        return Action.GROUPED
    if after.has_name and not before.has_name:
        return Action.OUTLINED
    if after.operators != before.operators:
        return Action.REWROTE
    if after.calls != before.calls:
        return Action.CALLED
    return Action.TRANSFORMED if after.kernels != before.kernels else None


def _weights_of(graph: Graph, index: int) -> tuple[str, ...]:
    """Weights come after the function's `num_input` parameters. Without that attribute, their names tell them."""
    count, _ = graph.trace.attrs_of(graph.nodes[-1].raw.attrs).get("num_input", ("", ""))
    inputs = graph.parameters[: int(count)] if count.isdecimal() else None
    found, pending = [], graph.nodes[index].inputs[::-1]
    while pending:
        node = graph.nodes[at := pending.pop()]
        if node.kind is NodeKind.PARAM and (_WEIGHT.fullmatch(node.name) if inputs is None else at not in inputs):
            found.append(node.name)
        elif node.kind is NodeKind.FIELD and node.name and graph.nodes[node.inputs[0]].kind is NodeKind.PARAM:
            found += [node.name] if inputs is not None and node.inputs[0] not in inputs else []  # packed weights
        elif moves_data(node.op):
            pending += node.inputs[:1]
        elif node.kind is NodeKind.TUPLE and graph.nodes[index].callee and at in graph.nodes[index].inputs:
            pending += node.inputs[::-1]
    return tuple(found)
