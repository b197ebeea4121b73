"""Work that waits until a pass has returned: explanations and fixes."""

from __future__ import annotations

import functools
from typing import Any, Callable

from ...protocol.boundaries import EXPLAINED_PASSES, ExplainedPass
from ...protocol.job import Job
from ...protocol.kinds import Phase
from ...protocol.records import Activity, PassRead
from ..boundaries.experiments import PassRun
from ..boundaries.pass_facts import facts_of
from ..offload.target_rules import explain_targets
from ..patterns.explaining import RunExplainer
from ..patterns.pass_rules import PassRules
from ..patterns.replay import PatternRun
from ..patterns.rewrites import explain_rewrite
from ..snapshots import Snapshots


class FollowUps:
    def __init__(self, rules: PassRules, snapshots: Snapshots, job: Job) -> None:
        self.rules = rules
        self.snapshots = snapshots
        self.channel = snapshots.channel
        self.job = job
        self.weights_are_bound = False
        self.pass_runs: dict[int, PassRun] = {}  # by step
        self._explanations: list[tuple[str, Callable[[], None]]] = []
        self._begun: list[RunExplainer] = []
        self._with_fixes: list[RunExplainer] = []

    def after_pattern_run(self, run: PatternRun) -> None:
        if self.job.plan.explains or (run.error and self.job.fix_seconds and not self.job.plan.only_excerpt):
            self._explanations.append((run.name, functools.partial(self._explain_table, run)))

    def after_annotation(self, number: int, name: str, mod: Any, targets: list[str]) -> None:
        if self.job.plan.explains and self.job.plan.asks_targets:
            work = functools.partial(explain_targets, number, mod, targets, self.snapshots)
            self._explanations.append((name, work))

    def before_explained_pass(self, number: int, run: PassRun, arguments: tuple[Any, ...]) -> PassRead:
        facts = facts_of(EXPLAINED_PASSES[run.name], arguments, self.rules.dialect.name, self.snapshots.operators)
        facts.stops_at_tuples = (
            run.name == ExplainedPass.MERGE_COMPOSITES and self.rules.dialect.merging_stops_at_tuples()
        )
        facts.weights_are_bound = self.weights_are_bound
        needed = run.the_pass.info.opt_level if run.the_pass else 0
        facts.needed_level = needed if needed > run.scopes.settings["opt_level"] else 0
        if not (self.job.plan.pass_fixes and self.job.plan.pass_fixes.step):  # keep only the last run of each pass
            self.pass_runs = {at: held for at, held in self.pass_runs.items() if held.name != run.name}
        self.pass_runs[number] = run
        return PassRead(number, facts)

    def _explain_table(self, run: PatternRun) -> None:
        if run.table.rewriting:
            explain_rewrite(run, self.rules, self.snapshots)
        else:
            explainer = RunExplainer(run, self.rules, self.snapshots, self.job.plan)
            explainer.begin()
            self._begun.append(explainer)

    def explain(self, has_ended: bool = False) -> bool:
        """Explains the steps that have ended, now, because a later pass may crash. True if fixes are left to try."""
        self._send_explanations()
        for explainer in [begun for begun in self._begun if has_ended or not begun.postponed]:
            self._begun.remove(explainer)
            if explainer.postponed:
                self._explanations.append((explainer.run.name, explainer.finish))
                self._send_explanations()
            if self.job.fix_allowance > 0 and self.job.plan.explains and explainer.cases_to_try:
                self._with_fixes.append(explainer)
        if not self.job.plan.fixes_come_last:
            self.try_fixes()
        return bool(self._with_fixes)

    def explain_meanwhile(self, running: str = "") -> None:
        """Explains while the user's pipeline or script waits. Fixes take long, so they are left for later."""
        if self._explanations and self.job.plan.explains_at_once:
            self._send_explanations()
            self.channel.send(Activity(Phase.RUNNING, running) if running else Activity(Phase.RECORDING))

    def _send_explanations(self) -> None:
        while self._explanations:
            name, work = self._explanations.pop(0)
            self.channel.send(Activity(Phase.EXPLAINING, name))
            with self.channel.reporting_faults(f"explaining {name}"):
                work()

    def try_fixes(self) -> None:
        while self._with_fixes:
            self._with_fixes.pop(0).try_fixes(self.job.fix_allowance)
