"""One trace, with a cache of everything computed from it. Reports, pictures and the page share this object."""

from __future__ import annotations

import copy
import functools

from passlens.passes.analysis.boundaries.queries import PassReports
from passlens.passes.analysis.costs.origins import Origins
from passlens.passes.analysis.costs.steps import Costs
from passlens.passes.analysis.failures.failure import Failure
from passlens.passes.analysis.numerics.verdicts import Verdicts
from passlens.passes.analysis.offload.comparison import OffloadChange
from passlens.passes.analysis.offload.coverage import Coverage
from passlens.passes.analysis.offload.decisions import Decisions
from passlens.passes.analysis.offload.operators import OperatorReports
from passlens.passes.analysis.patterns.explanations import Explanation
from passlens.passes.analysis.patterns.several_tables import by_importance
from passlens.passes.analysis.patterns.unseen_tables import unseen_tables
from passlens.passes.analysis.placement import Placements, end_of_pipeline
from passlens.passes.analysis.runs.partings import Parting, RunComparison, compared_runs
from passlens.passes.graph.blocks.outline import Outlines
from passlens.passes.graph.correspondence import Correspondence
from passlens.passes.graph.diff.modules import ModuleDiff
from passlens.passes.graph.names import Naming
from passlens.passes.graph.script_modules import steps_by_module
from passlens.passes.graph.timeline import ModuleVersion, is_reached
from passlens.passes.trace import (
    BadInput,
    BadOption,
    Step,
    StepPath,
    Trace,
    depth_of,
    find_step,
    near_name,
    numbers_of,
    plural,
)


class TraceAnalysis:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.steps = dict(trace.walk())
        self.correspondence = Correspondence(trace)
        self.naming = Naming(self.correspondence)
        self.outlines = Outlines(self.correspondence)
        self.costs = Costs(self.correspondence)
        self.origins = Origins(self.naming)
        self.graph = self.correspondence.graph
        self.explanation = functools.cache(lambda path: Explanation(self.naming, path, self.steps[path]))
        self._end_of_pipeline = functools.cache(functools.partial(end_of_pipeline, self.correspondence))
        self.decisions = functools.cache(
            lambda path: Decisions(Placements(self.correspondence, path), self.explanation)
        )
        self._look_at(None, self.steps)

    def _look_at(self, module: int | None, steps: dict[StepPath, Step]) -> None:
        self.module = module  # its number, if this analysis is of one of several modules
        self.own_steps = steps
        self.top_level = [(path, step) for path, step in steps.items() if not depth_of(path)]
        self.pattern_steps = [path for path, step in steps.items() if step.table]
        self._deciding = [path for path, step in steps.items() if step.decides_targets]

    @functools.cached_property
    def modules(self) -> list[TraceAnalysis]:
        """If a script worked on several modules, an analysis of each. They share this one's caches."""
        modules = []
        for number, own in enumerate([] if self.module else steps_by_module(self.trace), 1):
            module = copy.copy(self)
            vars(module).pop("pass_reports", None)
            module._look_at(number, dict(self.trace.walk(own)))
            modules.append(module)
        return modules

    def of_module(self, number: int | None) -> TraceAnalysis:
        if number is None or (number == 1 and not self.modules):
            return self
        if number > len(self.modules):
            raise BadOption(
                "module", f"there is no module {number}. The source has {plural(len(self.modules) or 1, 'module')}."
            )
        return self.modules[number - 1]

    def module_at(self, path: StepPath) -> TraceAnalysis | None:
        return self._modules_by_step.get(path)

    @functools.cached_property
    def _modules_by_step(self) -> dict[StepPath, TraceAnalysis]:
        return {path: module for module in self.modules for path in module.own_steps}

    def find(self, choice: str | None) -> tuple[StepPath, Step]:
        return find_step(self.own_steps, choice)

    def diff(self, path: StepPath, against: StepPath | None = None) -> ModuleDiff:
        """A step against its input, or against what another step shows."""
        step = self.steps[path]
        if against:
            return self.correspondence.diff(self.steps[against].shown, step.shown)
        return self.correspondence.diff(step.before or step.after, step.shown, step.equal, step.mismatch)

    def pattern_step(self, near: StepPath | None = None, entry: str | None = None) -> StepPath | None:
        """The pattern pass that the user means: the latest in or before step `near`, or else the first after it.

        Passes whose table has `entry` are preferred. A rewrite is the last choice, unless it is step `near` itself.
        """
        having = [path for path in self.pattern_steps if any(own.name == entry for own in self.steps[path].table)]
        matching = [path for path in self.pattern_steps if not self.steps[path].rewrites or path == near]
        earlier = [
            [path for path in paths if is_reached(path, near)] for paths in (having, matching, self.pattern_steps)
        ]
        return next(iter(earlier[0][-1:] or earlier[1][-1:] or earlier[2][-1:] or self.pattern_steps), None)

    def end_of_offloading(self, near: StepPath | None = None) -> StepPath:
        """The step that shows where operators end up, in the pipeline that a step is part of."""
        is_aside = near is not None and self.correspondence.timeline.before[near].on_side_branch
        deciding = [path for path in self._deciding if is_aside or not self._is_thrown_away(path)]
        last = next((path for path in reversed(deciding) if is_reached(path, near)), next(iter(deciding), None))
        return self._end_of_pipeline(last) if last else near or self.top_level[-1][0]

    def _is_thrown_away(self, path: StepPath) -> bool:
        """Whether the step ran on a scratch module, inside a pass that went on to return another."""
        outer = self.trace.steps[numbers_of(path)[0]]
        return self.correspondence.timeline.before[path].on_side_branch and bool(outer.after)

    def placements(self, near: StepPath | None = None) -> Placements:
        return self.decisions(self.end_of_offloading(near)).placements

    def coverage(self, at: StepPath | None = None, function: str | None = None) -> Coverage:
        return Coverage(self.decisions(at or self.end_of_offloading()), self.naming, function)

    def coverage_by(self, path: StepPath) -> Coverage:
        """At this step, or just before lowering if that has begun: kernels no longer say which operators they were."""
        end, after = self.end_of_offloading(path), self.correspondence.timeline.after
        return self.coverage(end if after[end] in after[path].lineage() else path)

    def versions_for_names(self, near: StepPath | None, explanation: Explanation | None) -> list[ModuleVersion]:
        """Where a node's name is looked up if the pipeline offloads: in the modules that messages refer to."""
        timeline, placements = self.correspondence.timeline, self.placements(near)
        deciding = [timeline.before[path] for path in reversed(placements.deciding)]
        return [*([explanation.input] if explanation else []), *deciding, placements.end]

    def operator_reports(self, near: StepPath | None, explanation: Explanation | None) -> OperatorReports:
        return OperatorReports(self.decisions(self.end_of_offloading(near)), self.naming, explanation)

    @functools.cached_property
    def sides(self) -> list[TraceAnalysis]:
        """When two sources are compared, the analysis of each one's own run."""
        return [TraceAnalysis(self.trace.run_of(side)) for side in range(len(self.trace.runs))]

    @functools.cached_property
    def run_comparison(self) -> RunComparison | None:
        return compared_runs(self.trace)

    def parting_at(self, path: StepPath) -> Parting | None:
        """The comparison of two sources has a step inside it for each parting of their runs."""
        outer, *inner = numbers_of(path)
        partings = self.run_comparison.partings if self.run_comparison and outer == 1 else []
        return next((parting for number, parting in enumerate(partings, 1) if [number] == inner), None)

    def parting_diff(self, parting: Parting, function: str | None = None) -> ModuleDiff:
        diff = self.correspondence.any_diff(*parting.modules)
        return diff.within(function) if function else diff

    @functools.cached_property
    def offload_change(self) -> OffloadChange | None:
        """When two sources are compared and either offloads, the difference in coverage."""
        sides = self.sides
        return OffloadChange(*(side.coverage() for side in sides)) if any(side.offloads for side in sides) else None

    @functools.cached_property
    def pass_reports(self) -> PassReports:
        return PassReports(self.naming, self.steps, self.own_steps)

    @functools.cached_property
    def failures(self) -> dict[StepPath, Failure]:
        """By the top-level step."""
        failed = ((path, step) for path, step in self.trace.top_level() if step.error)
        return {path: Failure(self.naming, self.origins, path, step) for path, step in failed}

    def failure_at(self, path: StepPath) -> Failure | None:
        """That of a step which failed, or of which one of its inner steps failed."""
        return self.failures.get(StepPath(path.partition(".")[0])) if self.steps[path].error else None

    def failures_shown_at(self, path: StepPath) -> list[Failure]:
        """The step's own, or else those of later steps whose node is best seen here."""
        own = self.failure_at(path)
        return [own] if own else [other for other in self.failures.values() if other.shown and other.shown.path == path]

    @functools.cached_property
    def verdicts(self) -> Verdicts:
        return Verdicts(self.correspondence)

    @property
    def offloads(self) -> bool:
        return bool(self._deciding)

    def chosen_explanation(self, step: str | None, entry: str | None = None) -> Explanation:
        """The explanation that `--step` and `--pattern` select. A pattern pass after `--step` is never chosen."""
        near = None if step is None else self.find(step)[0]
        path = self.pattern_step(near, entry)
        if path is None and (unseen := unseen_tables(self.trace)):
            raise BadInput(unseen[0])
        if path is None or not is_reached(path, near):
            raise BadInput(
                "no pattern pass ran, so there is nothing to explain. "
                "Give --patterns, or define `patterns` in the source. --boundaries asks about fusion."
            )
        return self.explanation(path)

    def explanations(self) -> list[Explanation]:
        """Of the passes that match a table in the last module that has any. Rewrites count only if there is no such."""
        last = self.chosen_explanation(None)
        paths = (self.module_at(last.path) or self).pattern_steps
        explained = (self.explanation(path) for path in paths if self.steps[path].explanation)
        return [last] if last.step.rewrites else [found for found in explained if not found.step.rewrites] or [last]

    def main_explanation(self) -> Explanation:
        """That of the pass whose miss matters most, or else of the last pass."""
        return by_importance(self.explanations())[0]

    def first_comparison(self) -> StepPath | None:
        return next((path for path, step in self.own_steps.items() if step.comparison), None)


def entry_positions(explanation: Explanation, name: str) -> list[int]:
    """All positions of the entry, since names repeat in TVM's own tables."""
    names = [entry.name for entry in explanation.step.table]
    if name not in names:
        raise BadInput(f"the table has no entry named {name}.{near_name(name, names)}")
    return [position for position, other in enumerate(names) if other == name]
