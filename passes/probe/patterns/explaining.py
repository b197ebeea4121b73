"""Explains one run of a pattern pass, and lines up the trials of its fixes.

For a table that is being edited, the edited entry is explained at once, and the others once the pipeline has ended.
"""

from __future__ import annotations

import functools

from ...protocol.kinds import Cause, Phase
from ...protocol.patterns import EntryResult
from ...protocol.plan import Plan
from ...protocol.records import Activity, StepExplained
from ..snapshots import Snapshots
from .fix_trials import Baseline, Case, FixTrials
from .pass_rules import PassRules
from .replay import EntryInput, PatternRun
from .table import TableExplainer


class RunExplainer:
    def __init__(self, run: PatternRun, rules: PassRules, snapshots: Snapshots, plan: Plan) -> None:
        self.run, self.rules, self.snapshots, self.plan = run, rules, snapshots, plan
        self._results: list[EntryResult] = []
        self._cases: list[Case] = []
        self.postponed: list[int] = []

    @functools.cached_property
    def _result(self) -> EntryInput | None:
        return None if self.run.after is None else EntryInput(self.run.after, self.rules, self.snapshots.values)

    @functools.cached_property
    def _explainer(self) -> TableExplainer:
        return TableExplainer(self.run, self.rules, self.snapshots, self._result, self.plan.counts_funnels)

    def begin(self) -> None:
        run, edit = self.run, self.run.table.edit
        with run.scopes.entered(), self.rules.dialect.diagnostics():
            if self.plan.only_for_host and self._result and not self._result.has_loose_operators():
                return
            outcomes = self._explainer.outcomes()
        self._results = [EntryResult(run.snapshot, outcome.count, is_pending=True) for outcome in outcomes]
        known = edit.explained if edit and edit.explained_input == run.snapshot and run.after is not None else 0
        due = range(known, len(outcomes))
        if edit:
            self.postponed = [at for at in due if at != edit.focus and not outcomes[at].has(Cause.ERROR)]
        self._explain([position for position in due if position not in self.postponed])

    def finish(self) -> None:
        self._explain(self.postponed)

    def _explain(self, positions: list[int]) -> None:
        run, channel = self.run, self.snapshots.channel
        with run.scopes.entered(), self.rules.dialect.diagnostics():
            for position in positions:
                channel.show(Activity(Phase.EXPLAINING, f"{run.name}, entry {position + 1} of {len(self._results)}"))
                self._results[position], cases = self._explainer.explained(position)
                self._cases += cases
        channel.send(StepExplained(run.number, self._results))

    @functools.cached_property
    def cases_to_try(self) -> list[Case]:
        """Read this only once every entry is explained."""
        return [case for case in self._cases if case.fixes and self._is_asked_for(case)]

    def try_fixes(self, seconds: float) -> None:
        baselines = [Baseline(own.input, own.count, own.has(Cause.ERROR)) for own in self._explainer.outcomes()]
        FixTrials(self.run, baselines, self.snapshots, seconds).try_all(self.cases_to_try)

    def _is_asked_for(self, case: Case) -> bool:
        """Whether the report will show this case's fix."""
        entry, op = self.plan.fixes_for_entry, self.plan.fixes_for_operator
        if entry is not None and self.run.table.entries[case.position].name != entry:
            return False
        if op is not None and self._has_operator(op):
            sites = (site for miss in (case.miss, *case.miss.similar) for site in miss.nodes)
            return any(f".{site.op}".endswith(f".{op}") for site in sites)
        return self.plan.fixes_for_success or not self._results[case.position].matches or self._leaves_operators

    def _has_operator(self, op: str) -> bool:
        """False if `op` names a node and not an operator."""
        walks = self._explainer.first.walks.values()
        return any(f".{node.op}".endswith(f".{op}") for walked in walks for node in walked.nodes)

    @functools.cached_property
    def _leaves_operators(self) -> bool:
        return self._explainer.last.has_loose_operators()
