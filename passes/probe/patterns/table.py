"""Explains a pattern pass, entry by entry. TVM's answers are the facts; our matcher only supplies the reasons."""

from __future__ import annotations

import functools
import itertools
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Callable, Dict

import tvm

from ...protocol.ir import SnapshotKey
from ...protocol.job import Questions
from ...protocol.kinds import Cause
from ...protocol.patterns import EntryResult, Match, MatchedConstant
from ...protocol.prose import plain, say
from ...protocol.records import StepExplained
from .. import compat
from ..error_text import TVM_ERRORS, error_text
from ..failures.culprit import find_culprit
from ..snapshots import Snapshots
from ..table import CheckAnswer, Entry
from .check_trace import ask
from .entry_errors import raised_at, raised_by_matcher
from .fix_candidates import Surroundings, advice_for, fix_candidates
from .fix_trials import Baseline, Case, FixTrials
from .matcher import Matcher
from .miss_finder import CHECK_FUNCTION, MissFinder, check_refusal
from .misses import MAX_SITES, MissedSite, merged, numbered, refused
from .pass_rules import AnswerAt, PassRules, Remark, Verdict
from .pattern import Pattern
from .reasons import Reason, Reasons
from .replay import EntryInput, PatternRun, own_check
from .sites import Site, phrase

MAX_MISSES = 50
Answers = Dict[int, CheckAnswer]  # by the handle of the candidate's root


def explain_run(
    run: PatternRun, rules: PassRules, snapshots: Snapshots, questions: Questions
) -> Callable[[], None] | None:
    """Returns the trying of its fixes, if there is any to do."""
    with tvm.transform.PassContext(**run.context), rules.dialect.diagnostics():
        result = None if run.after is None else EntryInput(run.after, rules, snapshots.values)
        if questions.only_for_host and result and not result.has_loose_operators():
            return None
        explainer = TableExplainer(run, rules, snapshots, result)
        outcomes = explainer.outcomes()
        cases = [explainer.cases(position, outcome) for position, outcome in enumerate(outcomes)]
        snapshots.channel.send(StepExplained(run.number, [explainer.result(*each) for each in zip(outcomes, cases)]))
    waiting = [case for each in cases for case in each if case.fixes and explainer.is_asked_for(case, questions)]
    if not waiting or questions.fix_seconds <= 0:
        return None
    baselines = [Baseline(outcome.given, outcome.count, outcome.has(Cause.ERROR)) for outcome in outcomes]
    return functools.partial(FixTrials(run, baselines, snapshots, questions.fix_seconds).try_all, waiting)


@dataclass
class EntryOutcome:
    given: EntryInput
    pattern: Pattern
    reasons: Reasons
    count: int = 0
    matches: list[Match] = field(default_factory=list)
    misses: list[MissedSite] = field(default_factory=list)

    def has(self, cause: Cause) -> bool:
        return any(miss.reason.cause is cause for miss in self.misses)


class TableExplainer:
    refuser = CHECK_FUNCTION

    def __init__(
        self, run: PatternRun, rules: PassRules, snapshots: Snapshots, real_result: EntryInput | None = None
    ) -> None:
        self.run = run
        self.real_result = real_result
        self.rules = rules
        self.snapshots = snapshots
        self.values = snapshots.values
        self.first = EntryInput(compat.copy_module(run.before), rules, self.values)
        self.last = self.first
        self._lend_types(self.first)
        self._outcomes: list[EntryOutcome] = []
        self._keys: dict[EntryInput, SnapshotKey] = {self.first: run.snapshot}

    def _lend_types(self, given: EntryInput) -> None:
        """The first entry may meet an untyped module, whose types TVM's matcher infers as it goes."""
        dialect = self.rules.dialect
        untyped = [name for name in given.walks if not dialect.is_typed(given.functions[name])]
        if not untyped:
            return
        try:
            typed = dialect.typed(given.mod)
        except TVM_ERRORS:  # a module that does not type-check makes the real pass raise
            return
        twin = EntryInput(typed, self.rules, self.values)
        for name in untyped:
            given.walks[name].borrow_types(twin.walks[name])

    def outcomes(self) -> list[EntryOutcome]:
        given = self.first
        for position, entry in enumerate(self.run.table.entries):
            pattern = Pattern(entry.pattern, self.rules.dialect, self.values)
            self._outcomes.append(EntryOutcome(given, pattern, Reasons(self.rules, self.values, pattern.literals)))
            given = self._explain_entry(
                entry, [*itertools.chain(*self.run.table.answers[position : position + 1])], self._outcomes[-1]
            )
        self.last = given
        self._compare_with_real_pass(given)
        return self._outcomes

    def cases(self, position: int, outcome: EntryOutcome) -> list[Case]:
        entries = self.run.table.entries
        earlier = [entry.name for entry in entries[:position]]
        around = Surroundings(self.rules, entries[position], outcome.pattern, earlier, self.run.weights_are_bound)
        listed = enumerate(merged(outcome.misses)[:MAX_MISSES])
        return [Case(position, rank, miss, outcome.pattern, fix_candidates(miss, around)) for rank, miss in listed]

    def is_asked_for(self, case: Case, questions: Questions) -> bool:
        """Whether its fix will be shown."""
        entry, op = questions.fixes_for_entry, questions.fixes_for_operator
        if entry is not None and self.run.table.entries[case.position].name != entry:
            return False
        if op is not None and self._has_operator(op):
            sites = (site for each in (case.miss, *case.miss.twins) for site in each.nodes)
            return any(f".{site.op}".endswith(f".{op}") for site in sites)
        return questions.fixes_for_success or not self._outcomes[case.position].count or self._leaves_operators

    def _has_operator(self, op: str) -> bool:
        """Otherwise it is the name of a node."""
        return any(f".{node.op}".endswith(f".{op}") for walked in self.first.walks.values() for node in walked.nodes)

    @functools.cached_property
    def _leaves_operators(self) -> bool:
        return self.last.has_loose_operators()

    def result(self, outcome: EntryOutcome, cases: list[Case]) -> EntryResult:
        misses = [case.miss.as_miss(case.fixes or advice_for(case.miss)) for case in cases]
        given = outcome.given if outcome.matches or misses else self.first
        if given not in self._keys:
            self._keys[given] = self.snapshots.take_aside(given.mod, given.walks)
        return EntryResult(self._keys[given], outcome.count, outcome.matches[:MAX_SITES], misses)

    def _explain_entry(self, entry: Entry, given_in_real_pass: list[CheckAnswer], outcome: EntryOutcome) -> EntryInput:
        """Fills in the outcome, and returns what the next entry is applied to."""
        answers: Answers = {}
        recorded = iter(given_in_real_pass)

        def check(root: Any, argument: Any) -> Any:
            # The user's check ran in the real pass. It runs here only for what that pass, having raised, never reached.
            heard = [CheckAnswer(True)] if entry.check is None else list(itertools.islice(recorded, 1))
            if not heard and entry.check is not None:
                with suppress(Exception):  # its answer holds the error
                    ask(entry.check, argument, heard.append)
            answers[compat.handle(root)] = heard[0]
            return heard[0].returned

        error = ""
        try:
            following, count = outcome.given.after(
                replace(entry, attrs_getter=None), check, self.run.table.options, self.run.order
            )
        except TVM_ERRORS as raised:
            error = error_text(raised)
            last = next(reversed(answers.values()), None)
            if last and not isinstance(last.returned, int):
                kind = "None" if last.returned is None else f"a {compat.class_name(last.returned)}"
                last.error = f"it returned {kind}, and TVM raises on anything but a bool."
        if error or any(answer.error for answer in answers.values()):
            outcome.misses = self._errors(entry, outcome, answers, error)
            return outcome.given
        outcome.count = count
        self._read_functions(outcome, answers)
        return following

    def _claimant(self, composite: str) -> str:
        earlier = [
            str(position)
            for position, (entry, outcome) in enumerate(zip(self.run.table.entries, self._outcomes[:-1]))
            if entry.name == composite and outcome.count
        ]
        return f"entry {' or '.join(earlier)} of the table" if earlier else "a composite from before this pass"

    def _read_functions(self, outcome: EntryOutcome, answers: Answers) -> None:
        pattern, options, given = outcome.pattern, self.run.table.options, outcome.given
        expected, unseen = 0, set(answers)

        def answer(site: Site) -> CheckAnswer:
            return answers.get(compat.handle(site.expr)) or CheckAnswer(True)

        # Prelude is read only if TVM found something there.
        for name in sorted(given.functions, key=lambda each: (each in given.prelude, each)):
            if (name in given.prelude and not unseen) or self.rules.composite_name(given.functions[name]) is not None:
                continue
            opened = given.graph(name, opens_composites=not pattern.wants_functions)
            finder = MissFinder(Matcher(pattern, opened, self.rules), outcome.reasons, self._claimant, self.refuser)
            skip = None if self.run.table.rewriting else self.rules.why_skipped(name, given.functions[name], options)
            if skip:
                outcome.misses += finder.in_skipped_function(skip)
                continue
            sites = given.graph(name).sites
            verdicts = self._verdicts(Matcher(pattern, given.graph(name), self.rules), answer)
            theirs = {site for site in sites if answers and compat.handle(site.expr) in answers}
            disputed = theirs ^ {verdict.root for verdict in verdicts if verdict.reaches_check}
            unseen -= {compat.handle(site.expr) for site in theirs}
            outcome.misses += [self._dispute(name, site, site in theirs) for site in sites if site in disputed]
            verdicts = [verdict for verdict in verdicts if verdict.root not in disputed]
            expected += sum(verdict.composites for verdict in verdicts)
            outcome.matches += [_as_match(name, verdict) for verdict in verdicts if not verdict.refusal]
            outcome.misses += finder.refusals(verdicts, answer)
            if name not in given.prelude:
                silenced = {site.id for site in disputed}
                outcome.misses += [miss for miss in finder.near_misses(verdicts) if miss.root.id not in silenced]
        if expected != outcome.count and not outcome.has(Cause.UNEXPLAINED):
            outcome.misses.append(_miscount(given, "Our reading of this entry", expected, outcome.count))

    def _verdicts(self, matcher: Matcher, answer: AnswerAt) -> list[Verdict]:
        return self.rules.verdicts(matcher, answer, self.run.table.options)

    def _dispute(self, function: str, site: Site, tvm_matched: bool) -> MissedSite:
        ours, theirs = ("no match", "a match") if tvm_matched else ("a match", "no match")
        template = "At {}, TVM finds {} and our reading finds {}. TVM is right; we cannot say why."
        message = say(template, phrase(site, self.values), theirs, ours)
        return refused(function, site, {}, Reason(Cause.UNEXPLAINED, site, message, ours, theirs))

    def _compare_with_real_pass(self, last: EntryInput) -> None:
        run, outcomes = self.run, self._outcomes
        if run.after is None and outcomes and not any(outcome.has(Cause.ERROR) for outcome in outcomes):
            outcomes[0].misses.append(_unlocated(self.first, run.error))  # between entries, where it type-checks
        if self.real_result is None or not self.rules.keeps_call_sites(run.table.options):
            return
        real, replayed = self.real_result.composite_calls(), last.composite_calls()
        before = self.first.composite_calls()
        for name in {*real, *replayed}:
            outcome = next((each for entry, each in zip(run.table.entries, outcomes) if entry.name == name), None)
            if outcome and real[name] != replayed[name]:
                ours, theirs = replayed[name] - before[name], real[name] - before[name]
                outcome.misses.append(_miscount(outcome.given, "Applying the entries one at a time", ours, theirs))
                outcome.count = max(0, outcome.count + theirs - ours)

    def _errors(self, entry: Entry, outcome: EntryOutcome, answers: Answers, error: str) -> list[MissedSite]:
        given, misses, options = outcome.given, [], self.run.table.options
        visited = [name for name in given.walks if not self.rules.why_skipped(name, given.functions[name], options)]
        matchers = [Matcher(outcome.pattern, given.graph(name), self.rules) for name in visited]

        def miss_at(matcher: Matcher, site: Site, reason: Reason) -> MissedSite:
            return refused(matcher.graph.function, site, matcher.match(site) or {}, reason)

        for matcher in matchers:
            asked = ((site, answers.get(compat.handle(site.expr))) for site in matcher.graph.sites)
            misses += [
                miss_at(matcher, site, check_refusal(answer, site)) for site, answer in asked if answer and answer.error
            ]
        if misses:
            return misses
        for matcher in matchers:
            if found := raised_by_matcher(matcher, self.rules, outcome.reasons, error):
                return [miss_at(matcher, *found)]
            if known := self.rules.raising_match(matcher):
                return [miss_at(matcher, known[0], raised_at(known[0], error, outcome.reasons, known[1]))]
        return [self._by_leaving_out(entry, outcome, error)]

    def _by_leaving_out(self, entry: Entry, outcome: EntryOutcome, error: str) -> MissedSite:
        def attempt(mod: Any) -> None:
            self.rules.apply(mod, entry, own_check(entry), self.run.table.options, list(compat.functions_of(mod)))

        culprit = find_culprit(self.snapshots, outcome.given.mod, attempt)
        sites = outcome.given.graph(culprit.function).sites if culprit else []
        site = next((site for site in sites if culprit and site.id == culprit.node), None)
        if culprit is None or site is None:
            return _unlocated(outcome.given, error, culprit.function if culprit else None)
        remark = Remark(plain("Without this node, and what follows it, the entry does not raise."))
        return refused(culprit.function, site, {}, raised_at(site, error, outcome.reasons, remark))


def miss_at_no_site(
    given: EntryInput, cause: Cause, message: str, expected: str, found: str, function: str | None = None
) -> MissedSite:
    function = function or ("main" if "main" in given.functions else next(iter(given.functions)))
    root = given.graph(function).root
    return refused(function, root, {}, Reason(cause, root, plain(message), expected, found))


def _miscount(given: EntryInput, what: str, ours: int, theirs: int) -> MissedSite:
    message = f"{what} gives {ours} composites, and TVM made {theirs}. TVM is right; we cannot say why."
    return miss_at_no_site(given, Cause.UNEXPLAINED, message, str(ours), str(theirs))


def _unlocated(given: EntryInput, error: str, function: str | None = None) -> MissedSite:
    where = f" in @{function}" if function else ""
    return miss_at_no_site(given, Cause.ERROR, f"TVM raised{where}: {error}", "an answer", error, function)


def _as_match(function: str, verdict: Verdict) -> Match:
    return Match(
        function,
        nodes=[site.id for site in dict.fromkeys([verdict.root, *verdict.members])],
        held=numbered({part: sites[0] for part, sites in verdict.bound.items()}),
        constants=[MatchedConstant(use.site.id, use.part.number, use.embedded, use.why) for use in verdict.constants],
    )
