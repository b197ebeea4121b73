"""Explains a pattern pass, entry by entry. TVM decides what matches; the Python matcher only supplies the reasons."""

from __future__ import annotations

import functools
import itertools
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Dict

from ...protocol.ir import SnapshotKey
from ...protocol.kinds import Cause
from ...protocol.patterns import EntryResult, FunnelStage, Match, MatchedConstant
from ...protocol.prose import plain, say
from .. import compat
from ..error_text import TVM_ERRORS, error_text
from ..shrinking.first_node import first_node_to_raise
from ..snapshots import Snapshots
from ..table import CheckAnswer, Entry
from .check_trace import call_traced
from .entry_errors import raised_at, raised_by_matcher
from .fix_candidates import FixContext, advice_for, fix_candidates
from .fix_trials import Case
from .funnel import Funnel, Searched
from .funnel_stages import has_funnel
from .matcher import Matcher
from .miss_finder import CHECK_FUNCTION, MissFinder, check_refusal
from .misses import MAX_SITES, MissedSite, merged, numbered, refused
from .pass_rules import AnswerAt, Note, PassRules, Verdict
from .pattern import Pattern
from .reasons import Reason, Reasons
from .replay import EntryInput, PatternRun, own_check
from .sites import Site, phrase

MAX_MISSES = 50
Answers = Dict[int, CheckAnswer]  # by the handle of the candidate's root


@dataclass(eq=False)
class EntryOutcome:
    """One entry's matches and misses, while they are being collected."""

    input: EntryInput
    pattern: Pattern
    reasons: Reasons
    count: int = 0
    answers: Answers | None = None  # of its check, while its sites have yet to be collected
    replayed: int = 0  # the count before it is corrected by the real pass's result
    searched: list[Searched] = field(default_factory=list)
    matches: list[Match] = field(default_factory=list)
    misses: list[MissedSite] = field(default_factory=list)

    def has(self, cause: Cause) -> bool:
        return any(miss.reason.cause is cause for miss in self.misses)


class TableExplainer:
    rejected_by = CHECK_FUNCTION

    def __init__(
        self,
        run: PatternRun,
        rules: PassRules,
        snapshots: Snapshots,
        real_result: EntryInput | None = None,
        counts_funnels: bool = False,
    ) -> None:
        self.counts_funnels = counts_funnels
        self.run = run
        self.real_result = real_result
        self.rules = rules
        self.snapshots = snapshots
        self.values = snapshots.values
        self.first = EntryInput(compat.copy_module(run.before), rules, self.values)
        self.last = self.first
        self._add_types(self.first)
        self._outcomes: list[EntryOutcome] = []
        self._keys: dict[EntryInput, SnapshotKey] = {self.first: run.snapshot}

    def _add_types(self, module: EntryInput) -> None:
        """Adds types to an untyped module's walks, since TVM's matcher infers them as it goes."""
        dialect = self.rules.dialect
        untyped = [name for name in module.walks if not dialect.is_typed(module.functions[name])]
        if not untyped:
            return
        try:
            typed = dialect.typed(module.mod)
        except TVM_ERRORS:  # a module that does not type-check makes the real pass raise
            return
        typed_module = EntryInput(typed, self.rules, self.values)
        for name in untyped:
            module.walks[name].borrow_types(typed_module.walks[name])

    def outcomes(self) -> list[EntryOutcome]:
        """Applies the table with TVM, once. That gives each entry's input and count, and the errors."""
        if self._outcomes:
            return self._outcomes
        module = self.first
        for position, entry in enumerate(self.run.table.entries):
            pattern = Pattern(entry.pattern, self.rules.dialect, self.values)
            pattern.variables = entry.parsed.variables if entry.parsed else {}
            self._outcomes.append(EntryOutcome(module, pattern, Reasons(self.rules, self.values, pattern.literals)))
            real_answers = [*itertools.chain(*self.run.table.answers[position : position + 1])]
            module = self._apply_entry(entry, real_answers, self._outcomes[-1])
        self.last = module
        self._compare_with_real_pass(module)
        return self._outcomes

    def explained(self, position: int) -> tuple[EntryResult, list[Case]]:
        """One entry's matches, misses and funnel, and the fixes to try for each miss."""
        outcome, entries = self.outcomes()[position], self.run.table.entries
        if outcome.answers is not None:
            self._collect_sites(outcome, outcome.answers)
        earlier = [entry.name for entry in entries[:position]]
        when = plain(f"before {self.run.enclosing.name}" if self.run.enclosing else "first")
        context = FixContext(self.rules, entries[position], outcome.pattern, earlier, self.run.weights_are_bound, when)
        listed = merged(outcome.misses)[:MAX_MISSES]
        cases = [
            Case(position, rank, miss, outcome.pattern, fix_candidates(miss, context))
            for rank, miss in enumerate(listed)
        ]
        misses = [case.miss.as_miss(case.fixes or advice_for(case.miss)) for case in cases]
        stages: list[FunnelStage] = []
        is_understood = not (outcome.has(Cause.ERROR) or outcome.has(Cause.UNEXPLAINED))
        if self.counts_funnels and is_understood and has_funnel(outcome.pattern):
            funnel = Funnel(outcome.pattern, outcome.searched, self.rules.refusals, bool(entries[position].check))
            stages, further = funnel.stages(listed)
            misses += [replace(miss.as_miss([]), is_far=True, only_in_funnel=True) for miss in further]
        module = outcome.input if outcome.matches or misses else self.first
        if module not in self._keys:
            self._keys[module] = self.snapshots.take_aside(module.mod, module.walks)
        outcome.searched.clear()
        return EntryResult(self._keys[module], outcome.count, outcome.matches[:MAX_SITES], misses, stages), cases

    def _apply_entry(self, entry: Entry, real_answers: list[CheckAnswer], outcome: EntryOutcome) -> EntryInput:
        """Begins the outcome, and returns what the next entry is applied to."""
        answers: Answers = {}
        recorded = iter(real_answers)

        def check(root: Any, argument: Any) -> Any:
            # Reuse the real pass's answers. The check runs again only on matches that a pass that raised never reached.
            replies = [CheckAnswer(True)] if entry.check is None else list(itertools.islice(recorded, 1))
            if not replies and entry.check is not None:
                with suppress(Exception):  # its answer holds the error
                    call_traced(entry.check, argument, replies.append)
            answers[compat.handle(root)] = replies[0]
            return replies[0].returned

        error = ""
        try:
            following, count = outcome.input.after(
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
            return outcome.input
        outcome.count = outcome.replayed = count
        outcome.answers = answers
        return following

    def _describe_owner(self, before: int, composite: str) -> str:
        earlier = [
            str(position)
            for position, (entry, outcome) in enumerate(zip(self.run.table.entries, self._outcomes[:before]))
            if entry.name == composite and outcome.count
        ]
        return f"entry {' or '.join(earlier)} of the table" if earlier else "a composite from before this pass"

    def _collect_sites(self, outcome: EntryOutcome, answers: Answers) -> None:
        """Collects the entry's matches and misses. A site on which TVM and our matcher disagree is `unexplained`."""
        pattern, options, module = outcome.pattern, self.run.table.options, outcome.input
        expected, unseen = 0, set(answers)
        describe_owner = functools.partial(self._describe_owner, self._outcomes.index(outcome))

        def answer(site: Site) -> CheckAnswer:
            return answers.get(compat.handle(site.expr)) or CheckAnswer(True)

        # Prelude is read only if TVM found something there.
        for name in sorted(module.functions, key=lambda name: (name in module.prelude, name)):
            if (name in module.prelude and not unseen) or self.rules.composite_name(module.functions[name]) is not None:
                continue
            opened = module.graph(name, opens_composites=not pattern.wants_functions)
            matcher = Matcher(pattern, opened, self.rules)
            finder = MissFinder(matcher, outcome.reasons, describe_owner, self.rejected_by)
            skip = None if self.run.table.rewriting else self.rules.why_skipped(name, module.functions[name], options)
            if skip:
                outcome.misses += finder.in_skipped_function(skip)
                outcome.searched.append(Searched(finder, [], answer, skip))
                continue
            sites = module.graph(name).sites
            verdicts = self._verdicts(Matcher(pattern, module.graph(name), self.rules), answer)
            tvm_roots = {site for site in sites if answers and compat.handle(site.expr) in answers}
            disputed = tvm_roots ^ {verdict.root for verdict in verdicts if verdict.reaches_check}
            unseen -= {compat.handle(site.expr) for site in tvm_roots}
            outcome.misses += [self._disagreement(name, site, site in tvm_roots) for site in sites if site in disputed]
            verdicts = [verdict for verdict in verdicts if verdict.root not in disputed]
            expected += sum(verdict.composites for verdict in verdicts)
            outcome.matches += [_as_match(name, verdict) for verdict in verdicts if not verdict.refusal]
            outcome.misses += finder.refusals(verdicts, answer)
            outcome.searched.append(Searched(finder, verdicts, answer))
            if name not in module.prelude:
                disputed_ids = {site.id for site in disputed}
                outcome.misses += [miss for miss in finder.near_misses(verdicts) if miss.root.id not in disputed_ids]
        if expected != outcome.replayed and not outcome.has(Cause.UNEXPLAINED):
            outcome.misses.append(_miscount(module, "Our reading of this entry", expected, outcome.replayed))

    def _verdicts(self, matcher: Matcher, answer: AnswerAt) -> list[Verdict]:
        return self.rules.verdicts(matcher, answer, self.run.table.options)

    def _disagreement(self, function: str, site: Site, tvm_matched: bool) -> MissedSite:
        ours, theirs = ("no match", "a match") if tvm_matched else ("a match", "no match")
        template = "At {}, TVM finds {} and our reading finds {}. TVM is right; we cannot say why."
        message = say(template, phrase(site, self.values), theirs, ours)
        return refused(function, site, {}, Reason(Cause.UNEXPLAINED, site, message, ours, theirs))

    def _compare_with_real_pass(self, last: EntryInput) -> None:
        run, outcomes = self.run, self._outcomes
        if run.after is None and outcomes and not any(outcome.has(Cause.ERROR) for outcome in outcomes):
            outcomes[0].misses.append(_unlocated(self.first, run.error))  # the pass raised while type-checking
        if self.real_result is None or not self.rules.keeps_call_sites(run.table.options):
            return
        real, replayed = self.real_result.composite_calls(), last.composite_calls()
        before = self.first.composite_calls()
        for name in {*real, *replayed}:
            outcome = next((outcome for entry, outcome in zip(run.table.entries, outcomes) if entry.name == name), None)
            if outcome and real[name] != replayed[name]:
                ours, theirs = replayed[name] - before[name], real[name] - before[name]
                outcome.misses.append(_miscount(outcome.input, "Applying the entries one at a time", ours, theirs))
                outcome.count = max(0, outcome.count + theirs - ours)

    def _errors(self, entry: Entry, outcome: EntryOutcome, answers: Answers, error: str) -> list[MissedSite]:
        module, misses, options = outcome.input, [], self.run.table.options
        visited = [name for name in module.walks if not self.rules.why_skipped(name, module.functions[name], options)]
        matchers = [Matcher(outcome.pattern, module.graph(name), self.rules) for name in visited]

        def miss_at(matcher: Matcher, site: Site, reason: Reason) -> MissedSite:
            return refused(matcher.graph.function, site, matcher.match(site) or {}, reason)

        for matcher in matchers:
            asked = ((site, answers.get(compat.handle(site.expr))) for site in matcher.graph.sites)
            failed = ((site, answer) for site, answer in asked if answer and answer.error)
            misses += [miss_at(matcher, site, check_refusal(answer, site)) for site, answer in failed]
        if misses:
            return misses
        for matcher in matchers:
            if found := raised_by_matcher(matcher, self.rules, outcome.reasons, error):
                return [miss_at(matcher, *found)]
            if known := self.rules.raising_match(matcher):
                return [miss_at(matcher, known[0], raised_at(known[0], error, outcome.reasons, known[1]))]
        return [self._locate_error(entry, outcome, error)]

    def _locate_error(self, entry: Entry, outcome: EntryOutcome, error: str) -> MissedSite:
        """Locates an error by removing nodes until the entry no longer raises."""

        def attempt(mod: Any) -> None:
            self.rules.apply(mod, entry, own_check(entry), self.run.table.options, list(compat.functions_of(mod)))

        culprit = first_node_to_raise(self.snapshots, outcome.input.mod, attempt)
        sites = outcome.input.graph(culprit.function).sites if culprit else []
        site = next((site for site in sites if culprit and site.id == culprit.node), None)
        if culprit is None or site is None:
            return _unlocated(outcome.input, error, culprit.function if culprit else None)
        note = Note(plain("It is the last node of the smallest excerpt on which the entry raises."))
        return refused(culprit.function, site, {}, raised_at(site, error, outcome.reasons, note))


def miss_at_no_site(
    module: EntryInput, cause: Cause, message: str, expected: str, found: str, function: str | None = None
) -> MissedSite:
    function = function or ("main" if "main" in module.functions else next(iter(module.functions)))
    root = module.graph(function).root
    return refused(function, root, {}, Reason(cause, root, plain(message), expected, found))


def _miscount(module: EntryInput, what: str, ours: int, theirs: int) -> MissedSite:
    message = f"{what} gives {ours} composites, and TVM made {theirs}. TVM is right; we cannot say why."
    return miss_at_no_site(module, Cause.UNEXPLAINED, message, str(ours), str(theirs))


def _unlocated(module: EntryInput, error: str, function: str | None = None) -> MissedSite:
    where = f" in @{function}" if function else ""
    return miss_at_no_site(module, Cause.ERROR, f"TVM raised{where}: {error}", "an answer", error, function)


def _as_match(function: str, verdict: Verdict) -> Match:
    return Match(
        function,
        nodes=[site.id for site in dict.fromkeys([verdict.root, *verdict.members])],
        held=numbered({part: sites[0] for part, sites in verdict.bound.items()}),
        constants=[MatchedConstant(use.site.id, use.part.number, use.embedded, use.why) for use in verdict.constants],
    )
