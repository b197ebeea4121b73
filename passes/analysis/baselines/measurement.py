"""Measures one run of a model in the terms of a baseline."""

from __future__ import annotations

import functools
import hashlib
from collections import Counter
from collections.abc import Container

from passlens.passes.analysis.baselines.baseline import ON_HOST, Baseline, PlacedOperator, Stage
from passlens.passes.analysis.boundaries.pass_report import PassReport, SimilarBoundaries
from passlens.passes.analysis.boundaries.reasons import Goal
from passlens.passes.analysis.numerics.verdicts import CheckedStep
from passlens.passes.analysis.offload.coverage import Coverage
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.functions import is_opaque, own_entry_names, require_function
from passlens.passes.graph.graph import Graph, GroupKind
from passlens.passes.graph.names import layer_in, short_layers
from passlens.passes.trace import Agreement, Finding, NodeKind, Step, StepPath, StepStatus

THE_IMPORT = "the import"


class Measurement:
    def __init__(self, analysis: TraceAnalysis, step: str | None, function: str | None) -> None:
        self.analysis, self.trace = analysis, analysis.trace
        self.failure = next(iter(analysis.failures.values()), None)
        self._step, self._function = step, function
        self._labels = functools.cache(self._labels_of)

    @functools.cached_property
    def coverage(self) -> Coverage:
        coverage = self.analysis.coverage(self.analysis.find(self._step)[0] if self._step else None, self._function)
        require_function(self.trace, self._function, coverage.placements.end.snapshot)
        return coverage

    @functools.cached_property
    def baseline(self) -> Baseline:
        engine = self.trace.engine_line
        if self.failure:
            return Baseline(engine, self._digest(), failed=self.failure.the_pass[1].name)
        coverage = self.coverage
        counted = {"step": self._step, "function": self._function, "module": self.analysis.module, **self.trace.sizes}
        work = coverage.offloaded.work.share_of(coverage.total.work)
        return Baseline(
            engine,
            self._digest(),
            counted={key: str(value) for key, value in sorted(counted.items()) if value},
            functions=sorted(
                own.function for own in coverage.graphs if not is_opaque(self.trace, own.snapshot, own.function)
            ),
            passes=self._passes(),
            stage=self._stage(),
            work_share=None if work is None else float(f"{float(work):.9g}"),
            regions=coverage.regions.total(),
            crossing_bytes=coverage.traffic.bytes.estimate,
            crossing_formula=coverage.traffic.bytes.formula or "",
            findings={key: len(found) for key, found in sorted(self.findings.items())},
            numbers={key: own.numbers.verdict for key, own in sorted(self.numbers.items())}
            if self.analysis.verdicts.steps
            else None,
            operators=[operator for operator, _ in self.operators],
        )

    @functools.cached_property
    def findings(self) -> dict[str, list[tuple[StepPath, Finding]]]:
        found: dict[str, list[tuple[StepPath, Finding]]] = {}
        for path, step in self.analysis.own_steps.items():
            for finding in step.findings:
                found.setdefault(f"{finding.code} after {step.name}", []).append((path, finding))
        return found

    @functools.cached_property
    def numbers(self) -> dict[str, CheckedStep]:
        """For each pass, its run with the worst verdict."""
        verdicts, order = self.analysis.verdicts, [Agreement.SAME, Agreement.UNCHECKED, Agreement.DIFFERS]
        checked = sorted([*verdicts.main_line, *verdicts.faulty], key=lambda own: order.index(own.numbers.verdict))
        return {THE_IMPORT if own.numbers.model else own.step.name: own for own in checked}

    @functools.cached_property
    def operators(self) -> list[tuple[PlacedOperator, tuple[Graph, int]]]:
        """Sorted, and each with its call in the last module that has it."""
        placements = self.coverage.placements
        nodes = {graph: self._model_nodes(graph) for graph in {graph for graph, _ in self.coverage.calls}}
        listed = [
            (
                PlacedOperator(
                    nodes[graph][index],
                    self.coverage.title_of(graph, index),
                    placements.target_of(graph, index) or ON_HOST,
                    graph.title_around(index, GroupKind.COMPOSITE),
                ),
                (graph, index),
            )
            for graph, index in self.coverage.calls
        ]
        return sorted(listed, key=lambda pair: pair[0])

    @functools.cached_property
    def region_report(self) -> PassReport | None:
        reports = self.analysis.pass_reports
        paths = [path for path in reports.latest(self.coverage.placements.path) if reports.goals[path] is Goal.MERGE]
        return reports.of(paths[0]) if paths else None

    def telling_boundaries(self, new_on_host: Container[str]) -> list[SimilarBoundaries]:
        """Those between two regions, or at a new operator. The others were there in the baseline too."""

        def is_new(similar: SimilarBoundaries) -> bool:
            site = similar.sites[0]
            ends = (site.edge_path[end] for end in (0, -1))
            return all(site.graph.target_of(end) or site.graph.nodes[end].op in new_on_host for end in ends)

        listed = self.region_report.listed if self.region_report else []
        return [*filter(is_new, listed)] or listed

    def _passes(self) -> list[str]:
        ran = (
            step for step in self.analysis.own_steps.values() if step.checked and step.status is not StepStatus.SKIPPED
        )
        return [step.name for step in ran if step.before and step.name.lower() not in ("infertype", "sequential")]

    def _stage(self) -> Stage | None:
        coverage = self.coverage
        regions = [group for graph in coverage.graphs for group in graph.groups if group.kind is GroupKind.REGION]
        if not coverage.offloaded.operators:
            return None
        if coverage.placements.compiled or any(group.is_function for group in regions):
            return Stage.FUNCTIONS
        return Stage.ANNOTATIONS if regions else Stage.COMPOSITES

    def _model_nodes(self, graph: Graph) -> list[str]:
        """For each node, the label of the model's node that it comes from, or else of itself where it first appears."""
        correspondence, end = self.analysis.correspondence, self.coverage.placements.version_of(graph)
        places, versions = correspondence.places(graph), correspondence.timeline.versions
        *_, first = end.lineage()
        found = (
            (origin and correspondence.node_at(first, origin))
            or correspondence.node_at(versions[seen.version], seen.place)
            for origin, seen in zip(correspondence.origins(places, end), correspondence.first_seen(places, end))
        )
        return [self._labels(own[0])[own[1]] if own else "" for own in found]

    def _labels_of(self, graph: Graph) -> list[str]:
        """A layer's name outlasts edits to the model. So, mostly, do a type and the order among nodes of that type."""
        layers = [layer_in(node.raw.span) for node in graph.nodes]
        short, seen, labels = short_layers({*layers} - {""}), Counter[tuple[str, str]](), []
        for node, layer in zip(graph.nodes, layers):
            label = short[layer] if layer else f"{node.title} {self.trace.type_text(node.raw.type)}".rstrip()
            seen[label, node.title] += 1
            number = f" #{seen[label, node.title]}" if seen[label, node.title] > 1 else ""
            labels.append(("" if graph.function == "main" else f"@{graph.function} ") + label + number)
        return labels

    def _digest(self) -> str:
        first: Step = self.analysis.top_level[0][1]
        snapshot = first.before or first.after
        graphs = (self.analysis.graph(snapshot, name) for name in sorted(own_entry_names(self.trace, snapshot)))
        nodes = (node for graph in graphs for node in graph.nodes if node.kind in (NodeKind.CALL, NodeKind.PARAM))
        text = "\n".join(node.op or self.trace.type_text(node.raw.type) for node in nodes)
        return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]
