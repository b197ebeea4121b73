"""One step that failed, with its nodes found in the trace: where it raises, in which kernel, and after which pass."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

from passlens.passes.analysis.costs.origins import Launch, Origins
from passlens.passes.analysis.lints.snapshot import SnapshotFindings
from passlens.passes.graph.defaults import non_default_attrs
from passlens.passes.graph.graph import Graph
from passlens.passes.graph.names import Naming, NodeName
from passlens.passes.graph.timeline import ModuleVersion, is_within
from passlens.passes.protocol.failures import Diagnosis
from passlens.passes.trace import (
    VARIABLES,
    Cause,
    Finding,
    FindingCode,
    Miss,
    NodeId,
    Place,
    Step,
    StepPath,
    numbers_of,
)


class Site(NamedTuple):
    path: StepPath  # of the step that is given the module, or that shows it
    version: ModuleVersion
    graph: Graph
    at: int  # the node's index in the graph


class Failure:
    def __init__(self, naming: Naming, origins: Origins, path: StepPath, step: Step) -> None:
        """`step` is a top-level one."""
        self.naming, self.origins, self.path, self.step = naming, origins, path, step
        self.correspondence, self.trace = naming.correspondence, naming.correspondence.trace
        self.diagnosis = step.diagnosis or Diagnosis()
        self.chain = [(path, step)]  # the failed steps, each inside the one before
        while failed := [inner for inner in self.chain[-1][1].nested(self.chain[-1][0]) if inner[1].error][-1:]:
            self.chain += failed

    @cached_property
    def the_pass(self) -> tuple[StepPath, Step]:
        """The innermost step that is part of the pipeline. Steps inside that one are its own work."""
        return next((inner for inner in reversed(self.chain) if inner[1].checked), self.chain[0])

    @property
    def message(self) -> str:
        return self.diagnosis.message or self.step.error

    @property
    def inner_names(self) -> list[str]:
        """The passes inside the step that were running, the innermost last. A pass on TIR has no step."""
        names = [step.name for _, step in self.chain[1:]]
        innermost = self.diagnosis.innermost
        return names + [innermost] * bool(innermost and innermost not in (self.step.name, *names))

    @cached_property
    def site(self) -> Site | None:
        culprit = self.step.culprit
        if not (culprit and culprit.node):
            return None
        snapshot, earlier = culprit.snapshot or self.step.before, self.trace.walk(range(1, int(self.path) + 1))
        holders = [path for path, step in earlier if step.before == snapshot and (step.checked or "." not in path)]
        path = next((path for path, _ in reversed(self.chain) if path in holders), next(iter(holders), self.path))
        graph = self.correspondence.graph(snapshot, culprit.function)
        index = graph.find(culprit.node)
        return None if index is None else Site(path, self.correspondence.timeline.before[path], graph, index)

    @property
    def function(self) -> str | None:
        """The one in which it raises, if the failing pass's input has it."""
        name = self.step.culprit.function if self.step.culprit else None
        return name if name in self.trace.snapshots[self.the_pass[1].shown].functions else None

    @property
    def node(self) -> NodeName | None:
        return self.naming.name(self.site.graph, self.site.at) if self.site else None

    @property
    def is_at_annotation(self) -> bool:
        """Then `site` has the annotation's operand, because a graph leaves annotations out."""
        culprit = self.step.culprit
        if not (culprit and culprit.node and self.site):
            return False
        key = self.trace.snapshots[self.site.graph.snapshot].functions[culprit.function]
        return self.trace.functions[key].nodes[int(culprit.node)].op.startswith("annotation.compiler")

    def index_in(self, site: Site, node: NodeId) -> int | None:
        """Of a node of the excerpt, in a graph that shows the failure."""
        at = self.site.graph.find(node) if self.site else None
        if at is None or not self.site or site.version == self.site.version:
            return at
        followed = self.correspondence.follow(self._place(self.site._replace(at=at)), self.site.version, site.version)
        found = followed.place and not followed.lost_at and self.correspondence.node_at(site.version, followed.place)
        return found[1] if found and found[0].function == site.graph.function else None

    def name_in(self, site: Site | None, node: NodeId) -> NodeName | None:
        at = self.index_in(site, node) if site else None
        return self.naming.name(site.graph, at) if site and at is not None else None

    def others_in(self, site: Site) -> list[int]:
        """The other calls of the smallest excerpt."""
        # An annotation is not in the graph, and its id leads to its operand.
        found = dict.fromkeys(
            self.index_in(site, node) for node in (self.step.culprit.others if self.step.culprit else ())
        )
        return [at for at in found if at is not None and at != site.at and site.graph.nodes[at].kind not in VARIABLES]

    @property
    def others(self) -> list[NodeName]:
        return [self.naming.name(self.site.graph, at) for at in self.others_in(self.site)] if self.site else []

    @property
    def operands(self) -> list[str]:
        """Their types."""
        nodes = self.site.graph.nodes if self.site else []
        inputs = nodes[self.site.at].inputs if self.site else []
        return [self.trace.type_text(nodes[operand].raw.type) or "unknown" for operand in inputs]

    @property
    def attributes(self) -> dict[str, str]:
        """Of a model file's node, all that it has. Of TVM's, those that differ from their defaults."""
        if not self.site:
            return {}
        node = self.site.graph.nodes[self.site.at]
        attrs = self.trace.attrs_of(node.raw.attrs)
        return (
            {key: pair[0] for key, pair in attrs.items()}
            if self.step.failed_import
            else non_default_attrs(node.op, attrs)
        )

    def _place(self, site: Site) -> Place:
        return self.correspondence.places(site.graph)[site.at]

    def place_in(self, version: ModuleVersion) -> Place | None:
        """The node, or what has taken its place, in another module of the run."""
        return (
            self.correspondence.follow(self._place(self.site), self.site.version, version).place if self.site else None
        )

    @cached_property
    def shown(self) -> Site | None:
        """Where to look at the node: in the module that names it, or else in the last one that has it."""
        if not self.site:
            return None
        timeline, op = self.correspondence.timeline, self.site.graph.nodes[self.site.at].op
        earlier = (path for path, _ in reversed(self.trace.top_level()[: int(self.path)]))
        version = self.site.version
        for path in sorted(
            (self.the_pass[0], *earlier), key=lambda path: timeline.after[path].snapshot != version.snapshot
        ):
            followed = self.correspondence.follow(self._place(self.site), version, timeline.after[path])
            found = (
                followed.place
                and not followed.lost_at
                and self.correspondence.node_at(timeline.after[path], followed.place)
            )
            if found and found[0].nodes[found[1]].op == op:
                return Site(path, timeline.after[path], *found)
        return None

    @cached_property
    def raising_entry(self) -> tuple[str, Miss] | None:
        """If a pattern pass has raised: the entry that it was applying, and the reason that was found."""
        step = self.the_pass[1]
        misses = ((entry, miss) for entry, result in zip(step.table, step.explanation) for miss in result.misses)
        return next(((entry.name, miss) for entry, miss in misses if miss.cause is Cause.ERROR), None)

    @cached_property
    def kernel(self) -> Launch | None:
        """The kernel that has the node when the failure comes."""
        if not self.site:
            return None
        timeline = self.correspondence.timeline
        earlier = (timeline.before[path] for path, _ in reversed(self.trace.top_level()[1 : int(self.path)]))
        ends = (timeline.before[self.the_pass[0]], *earlier)
        end = next((version for version in ends if self.site.version.path_to(version) is not None), None)
        return self.origins.launch_of(self._place(self.site), self.site.version, end) if end else None

    def _may_be_needed(self, path: StepPath) -> bool:
        """False if the failure has been seen without this step."""
        needed = self.diagnosis.needed_passes
        around = (step for at, step in self.trace.walk() if is_within(path, at))
        return not needed or any(step.name in needed or not step.before for step in around)

    @cached_property
    def earlier_fault(self) -> tuple[StepPath, Step, Finding] | None:
        """A finding that the failing pass's input still has, with the step that brought it about."""
        path, step = self.the_pass
        codes = {finding.code for _, finding in SnapshotFindings(self.trace).of(step.before)} - {
            FindingCode.EMPTY_REGION
        }
        if codes & {FindingCode.ILL_FORMED}:  # these are what is reported in its place
            codes |= {FindingCode.FUNCTION_SWAPPED, FindingCode.FREE_VARIABLE}
        earlier = [
            (at, own) for at, own in self.trace.walk() if numbers_of(at) < numbers_of(path) and self._may_be_needed(at)
        ]
        found = (
            (at, own, finding) for at, own in reversed(earlier) for finding in own.findings if finding.code in codes
        )
        return next(found, None)
