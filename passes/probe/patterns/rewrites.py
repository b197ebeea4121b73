"""Explains a pattern rewrite. TVM rewrites to a fixed point, so the misses are looked for in the result."""

from __future__ import annotations

import dataclasses
from contextlib import suppress
from typing import Any, Callable

from ...protocol.kinds import Cause
from ...protocol.prose import plain
from ...protocol.records import StepExplained
from .. import compat
from ..children import in_child
from ..error_text import TVM_ERRORS
from ..snapshots import Snapshots
from ..table import CheckAnswer, Entry
from .check_trace import call_traced
from .matcher import Matcher
from .pass_rules import AnswerAt, Note, PassRules, Verdict
from .pattern_context import GraphMatcher
from .replay import EntryInput, PatternRun
from .table import Answers, EntryOutcome, TableExplainer, miss_at_no_site

MAX_SECONDS = 120
_TOO_LATE = (
    "The pattern matches here in the result, but the rewrite had stopped. Run it again, or without rewrite_once."
)


def explain_rewrite(run: PatternRun, rules: PassRules, snapshots: Snapshots) -> None:
    """Runs in a child process, because it calls the user's callbacks again to see why they decline a match."""

    def work() -> None:
        channel, dialect = snapshots.channel, rules.dialect
        with channel.reporting_faults(f"explaining {run.name}"), run.scopes.entered():
            mod = run.before if run.after is None else run.after
            with suppress(*TVM_ERRORS):  # patterns also match expressions that have no types
                mod = dialect.typed(mod)
            on_result = dataclasses.replace(run, before=mod, snapshot=snapshots.take_aside(mod))
            explainer = RewriteExplainer(on_result, rules, snapshots, run.before)
            results = [explainer.explained(position)[0] for position in range(len(run.table.entries))]
            channel.send(StepExplained(run.number, results))

    in_child(work, MAX_SECONDS)


class RewriteExplainer(TableExplainer):
    rejected_by = ("The callback", "left the match as it was")

    def __init__(self, run: PatternRun, rules: PassRules, snapshots: Snapshots, original: Any) -> None:
        super().__init__(run, rules, snapshots)
        self._input = original

    def _apply_entry(self, entry: Entry, real_answers: list[CheckAnswer], outcome: EntryOutcome) -> EntryInput:
        answers: Answers = {}

        def on_match(root: Any, call_back: Callable[[], Any], is_rewrite: Callable[[Any], bool]) -> None:
            def keep(answer: CheckAnswer) -> None:
                answers[compat.handle(root)] = answer

            with suppress(Exception):  # the answer holds the error
                call_traced(lambda _: call_back(), None, keep, is_rewrite)

        module = outcome.input
        for name in module.walks:
            assert entry.dry_run
            with suppress(*TVM_ERRORS):  # the real rewrite then raised too, which is reported below
                entry.dry_run(module.functions[name], on_match)
        if entry.links is None:
            outcome.count = outcome.replayed = sum(answer.accepted for answer in answers.values())
            self._collect_sites(outcome, answers)
        else:
            for name in module.walks:
                matcher = GraphMatcher(Matcher(outcome.pattern, module.graph(name), self.rules), outcome.reasons, entry)
                outcome.misses += matcher.misses(answers, self.rejected_by)
        return module

    def _verdicts(self, matcher: Matcher, answer: AnswerAt) -> list[Verdict]:
        verdicts = self.rules.rewrite_verdicts(matcher, answer)
        for verdict in verdicts if self.run.after is not None else ():
            if not verdict.refusal:
                verdict.refuse(Cause.SKIPPED, Note(plain(_TOO_LATE)))
        return verdicts

    def _compare_with_real_pass(self, last: EntryInput) -> None:
        run, outcomes = self.run, self._outcomes
        assert run.table.rewriting
        counts = run.table.rewriting.counts(self._input) if run.after is not None else [0] * len(outcomes)
        for outcome, count in zip(outcomes, counts or [0] * len(outcomes)):
            outcome.count, outcome.matches = count, []
        if run.after is None and not any(outcome.has(Cause.ERROR) for outcome in outcomes):
            message = f"TVM raised: {run.error}"
            outcomes[0].misses.append(miss_at_no_site(last, Cause.ERROR, message, "an answer", run.error))
        if not counts:
            message = "Run again with counting, the rewriter gives another result, so its matches are not counted."
            outcomes[0].misses.append(miss_at_no_site(last, Cause.UNEXPLAINED, message, "a count", "none"))
