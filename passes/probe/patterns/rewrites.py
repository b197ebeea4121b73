"""Explains a rewrite. TVM rewrites until nothing changes, so what each pattern saw last is the result."""

from __future__ import annotations

import dataclasses
from contextlib import suppress
from typing import Any, Callable

import tvm

from ...protocol.kinds import Cause
from ...protocol.prose import plain
from ...protocol.records import StepExplained
from .. import compat
from ..children import in_child
from ..error_text import TVM_ERRORS
from ..snapshots import Snapshots
from ..table import CheckAnswer, Entry
from .check_trace import ask
from .linked_patterns import LinkedMatcher
from .matcher import Matcher
from .pass_rules import AnswerAt, PassRules, Remark, Verdict
from .replay import EntryInput, PatternRun
from .table import Answers, EntryOutcome, TableExplainer, miss_at_no_site

MAX_SECONDS = 120
_TOO_LATE = (
    "The pattern matches here in the result, but the rewrite had stopped. Run it again, or without rewrite_once."
)


def explain_rewrite(run: PatternRun, rules: PassRules, snapshots: Snapshots) -> None:
    """In a child, because it calls the user's callbacks again to hear why they leave a match alone."""

    def work() -> None:
        channel, dialect = snapshots.channel, rules.dialect
        with channel.reporting_faults(f"explaining {run.name}"), tvm.transform.PassContext(**run.context):
            mod = run.before if run.after is None else run.after
            with suppress(*TVM_ERRORS):  # patterns also match expressions that have no types
                mod = dialect.typed(mod)
            seen = dataclasses.replace(run, before=mod, snapshot=snapshots.take_aside(mod))
            explainer = RewriteExplainer(seen, rules, snapshots, run.before)
            outcomes = explainer.outcomes()
            cases = [explainer.cases(position, outcome) for position, outcome in enumerate(outcomes)]
            channel.send(StepExplained(run.number, [explainer.result(*each) for each in zip(outcomes, cases)]))

    in_child(work, MAX_SECONDS)


class RewriteExplainer(TableExplainer):
    refuser = ("The callback", "left the match as it was")

    def __init__(self, seen: PatternRun, rules: PassRules, snapshots: Snapshots, given: Any) -> None:
        super().__init__(seen, rules, snapshots)
        self._input = given

    def _explain_entry(self, entry: Entry, given_in_real_pass: list[CheckAnswer], outcome: EntryOutcome) -> EntryInput:
        answers: Answers = {}

        def hear(root: Any, call_back: Callable[[], Any], is_rewrite: Callable[[Any], bool]) -> None:
            def note(answer: CheckAnswer) -> None:
                answers[compat.handle(root)] = answer

            with suppress(Exception):  # the answer holds the error
                ask(lambda _: call_back(), None, note, is_rewrite)

        given = outcome.given
        for name in given.walks:
            assert entry.dry_run
            with suppress(*TVM_ERRORS):  # the real rewrite then raised too, which is reported below
                entry.dry_run(given.functions[name], hear)
        if entry.links is None:
            outcome.count = sum(answer.accepted for answer in answers.values())
            self._read_functions(outcome, answers)
        else:
            for name in given.walks:
                matcher = LinkedMatcher(Matcher(outcome.pattern, given.graph(name), self.rules), outcome.reasons, entry)
                outcome.misses += matcher.misses(answers, self.refuser)
        return given

    def _verdicts(self, matcher: Matcher, answer: AnswerAt) -> list[Verdict]:
        verdicts = self.rules.rewrite_verdicts(matcher, answer)
        for verdict in verdicts if self.run.after is not None else ():
            if not verdict.refusal:
                verdict.refuse(Cause.SKIPPED, Remark(plain(_TOO_LATE)))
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
