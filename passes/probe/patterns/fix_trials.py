"""Tries fixes with real TVM, as they are worded: on the nodes around the site, and then on the whole module."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any, NamedTuple

import tvm

from ...protocol.errors import BadInput
from ...protocol.ir import NO_SNAPSHOT, SnapshotKey
from ...protocol.kinds import Cause, FixKind, FixStatus, NodeKind, Phase
from ...protocol.patterns import Fix
from ...protocol.records import Activity, FixTried
from .. import compat
from ..catalogue import build_pass, with_made_up_values
from ..children import Death, Worker
from ..error_text import TVM_ERRORS, error_text
from ..excerpt import REBUILT, excerpt, module_of
from ..outside_calls import OutsideCallStopped
from ..snapshots import Snapshots
from ..table import Entry
from .misses import MAX_SITES, MissedSite
from .pattern import Pattern
from .pattern_source import evaluated
from .replay import EntryInput, PatternRun, own_check
from .sites import Site

SMALL_FUNCTION = 80  # nodes; trying a fix on all of it is as cheap as on a part
NEIGHBOURHOOD = 4  # operators above a site that its excerpt keeps
# The work allowed is counted, not timed, so that a busy machine finds the same fixes. In seconds for each node:
COST_OF_MATCHING, COST_OF_REWRITING = 0.00002, 0.0004


def trial_seconds(fix_seconds: float) -> float:
    """The time after which one trial counts as hung."""
    return 3 * fix_seconds + 10


@dataclass
class Case:
    position: int
    rank: int
    miss: MissedSite
    pattern: Pattern
    fixes: list[Fix]


class Baseline(NamedTuple):
    """One entry without any fix."""

    module: EntryInput
    matches: int
    raises: bool


class Outcome(NamedTuple):
    counts: list[int]
    errors: dict[int, str]  # by the position of the entry that raised
    mod: Any


class TrialResult(NamedTuple):
    fix: Fix
    result: SnapshotKey  # what the pass makes with the fix, if the entry then has more matches
    allowance: float  # that is left


class Refuted(Exception):
    """The fix does not work. The text says what happened."""


class FixTrials:
    def __init__(self, run: PatternRun, baselines: list[Baseline], snapshots: Snapshots, seconds: float) -> None:
        self.run = run
        self.entries = run.table.entries
        self.baselines = baselines
        self.snapshots = snapshots
        self.allowance, self.time_limit = seconds, trial_seconds(seconds)
        self.rules = baselines[0].module.rules
        self._pipelines: dict[tuple[Any, ...], Outcome] = {}
        self._stored: dict[int, tuple[Any, SnapshotKey]] = {}

    def try_all(self, cases: list[Case]) -> None:
        """Tries each case's fixes until one gives more matches. The app then says whether they are at the very site."""
        focus = self.run.table.edit.focus if self.run.table.edit else None
        cases = sorted(cases, key=lambda case: (case.position != focus, case.miss.rank[0], -len(case.miss.similar)))
        channel = self.snapshots.channel

        def answer(request: tuple[int, int, float]) -> TrialResult:
            index, choice, self.allowance = request
            return self._try(cases[index], cases[index].fixes[choice])

        channel.send(Activity(Phase.FIXING))
        with Worker(answer) as worker:
            for index, case in enumerate(cases):
                channel.show(Activity(Phase.FIXING, f"for miss {index + 1} of {len(cases)}"))
                misses = (case.miss, *case.miss.similar)[:MAX_SITES]
                sites = [[site.id for site in miss.partial.anchors] for miss in misses]
                for choice, fix in enumerate(case.fixes):
                    if self.allowance <= 0:
                        return
                    trial = worker.ask((index, choice, self.allowance), self.time_limit)
                    fix, result, self.allowance = self._after_death(fix, trial) if isinstance(trial, Death) else trial
                    channel.send(FixTried(self.run.number, case.position, case.rank, choice, fix, result, sites))
                    if result:
                        break

    def _after_death(self, fix: Fix, death: Death) -> TrialResult:
        """A trial that ran out of time has shown nothing."""
        status = FixStatus.UNTRIED if death.timeout else FixStatus.FAILED
        return TrialResult(
            dataclasses.replace(fix, status=status, obstacle=f"the trial {death}"), NO_SNAPSHOT, self.allowance
        )

    def _try(self, case: Case, fix: Fix) -> TrialResult:
        result, context = NO_SNAPSHOT, self.run.scopes.entered()
        with self.snapshots.channel.reporting_faults("trying a fix"), context, self.rules.dialect.diagnostics():
            try:
                outcome = self._trial(case, fix)
                fix.counts, result = outcome.counts, self._snapshot(outcome.mod)
            except Refuted as refuted:
                fix.status, fix.obstacle = FixStatus.FAILED, str(refuted)
            except OutsideCallStopped as stopped:
                fix.obstacle = stopped.reason
            except BadInput as error:  # this TVM lacks the pass
                fix.obstacle = str(error).partition(". ")[0].rstrip(".")
        return TrialResult(fix, result, self.allowance)

    def _trial(self, case: Case, fix: Fix) -> Outcome:
        trial = {FixKind.PATTERN: self._with_pattern, FixKind.ORDER: self._reordered, FixKind.PIPELINE: self._prepared}
        outcome = trial[fix.kind](case, fix)
        if case.position in outcome.errors:
            raise Refuted(f"this entry then raises {outcome.errors[case.position]}")
        if outcome.counts[case.position] <= self.baselines[case.position].matches:
            raise Refuted("it gives no more matches")
        for position in (position for position in outcome.errors if not self.baselines[position].raises):
            raise Refuted(f"though this entry then matches, the pass raises on {self.entries[position].name}")
        fix.without = sorted(outcome.errors)
        return outcome

    def _with_pattern(self, case: Case, fix: Fix) -> Outcome:
        names, position = evaluated(case.pattern, fix.python), case.position
        entry = dataclasses.replace(
            self.entries[position], pattern=names["pattern"], annotations=names.get("annotations", {})
        )
        graph = self.baselines[position].module.graph(case.miss.function)
        self._charge(len(graph.sites), COST_OF_MATCHING)
        try:
            if not case.miss.root.owner and not self.rules.matches(graph)(entry.pattern, case.miss.root):
                raise Refuted("the pattern then still does not match here")
        except TVM_ERRORS as error:
            raise Refuted(f"this entry then raises {_last_line(error)}") from None
        return self._from(position, {position: entry, **dict(list(enumerate(self.entries))[position + 1 :])})

    def _reordered(self, case: Case, fix: Fix) -> Outcome:
        first = fix.position or 0
        order = [case.position, *(other for other in range(first, len(self.entries)) if other != case.position)]
        return self._from(first, {position: self.entries[position] for position in order})

    def _from(self, first: int, entries: dict[int, Entry]) -> Outcome:
        """The entries before `first` do as they did."""
        later = self._apply(self.baselines[first].module, entries)
        earlier = self.baselines[:first]
        errors = {position: "" for position, baseline in enumerate(earlier) if baseline.raises}
        return Outcome([baseline.matches for baseline in earlier] + later.counts, {**errors, **later.errors}, later.mod)

    def _prepared(self, case: Case, fix: Fix) -> Outcome:
        key = (*fix.passes, *fix.parameters, case.miss.function if fix.parameters else "")
        if key not in self._pipelines:
            prepare = self._before_function if self.run.enclosing else self._before_pass
            try:
                prepared = prepare(case, fix)
            except TVM_ERRORS as error:
                raise Refuted(f"TVM raises {_last_line(error)}") from None
            self._pipelines[key] = self._apply(prepared, dict(enumerate(self.entries)))
        return self._pipelines[key]

    def _before_pass(self, case: Case, fix: Fix) -> EntryInput:
        passes = self._passes(fix)
        if self._fails_near_the_site(case, fix, passes):
            raise Refuted("the nodes around the site then have no more matches")
        return self._after(self.baselines[0].module, case.miss.function, fix, passes)

    def _before_function(self, case: Case, fix: Fix) -> EntryInput:
        enclosing, first = self.run.enclosing, self.baselines[0].module
        assert enclosing
        with enclosing.scopes.entered():
            given = EntryInput(enclosing.input, self.rules, first.values, first.size)
            mod = self._after(given, case.miss.function, fix, self._passes(fix)).mod
            self._charge(first.size * len(self.entries), COST_OF_MATCHING)
            try:
                mod = enclosing.prepare(mod)
            except Exception as error:  # noqa: BLE001 - the function may be the user's
                raise Refuted(f"{enclosing.name} then raises {_last_line(error)}") from None
        if mod is None:
            raise Refuted(f"{enclosing.name} then does not run this pass")
        return EntryInput(mod, self.rules, first.values, first.size)

    def _passes(self, fix: Fix) -> list[Any]:
        """They run in the user's own PassContext, which may leave them out."""
        context = tvm.transform.PassContext.current()
        passes = dict(build_pass(text, self.rules.dialect, []) for text in fix.passes)
        for name, the_pass in passes.items():
            needed = max(inner.info.opt_level for inner in (the_pass, *getattr(the_pass, "passes", ())))
            if name in map(str, context.disabled_pass):
                raise Refuted(f"{name} is disabled in the PassContext")
            if needed > context.opt_level and name not in map(str, context.required_pass):
                raise Refuted(f"{name} needs opt_level {needed}, and the level is {context.opt_level}")
        return list(passes.values())

    def _after(self, module: EntryInput, function: str, fix: Fix, passes: list[Any]) -> EntryInput:
        mod = compat.copy_module(module.mod)
        if fix.parameters:
            mod = with_made_up_values(mod, self.rules.dialect, function, fix.parameters)
        self._charge(module.size * (len(passes) + 1), COST_OF_REWRITING)
        return EntryInput(tvm.transform.Sequential(passes)(mod), self.rules, module.values, module.size)

    def _fails_near_the_site(self, case: Case, fix: Fix, passes: list[Any]) -> bool:
        """False also where the site cannot be cut out, or TVM will not take the excerpt."""
        miss, module = case.miss, self.baselines[case.position].module
        walked = module.walk(miss.function)
        if len(walked.nodes) <= SMALL_FUNCTION or miss.reason.cause in (Cause.SKIPPED, Cause.ERROR):
            return False
        if any(site.owner or site.kind not in (*REBUILT, NodeKind.PARAM, NodeKind.CONST) for site in miss.nodes):
            return False
        dialect, entries = self.rules.dialect, {case.position: self.entries[case.position]}
        try:
            function = excerpt(dialect, walked, {int(site.id) for site in _neighbourhood(miss.nodes)})
            mod = dialect.typed(module_of(dialect, module.values, module.mod, "main", function))
            part = EntryInput(mod, self.rules, module.values)
            prepared = self._after(part, "main", fix, passes)
            before, after = self._apply(part, entries), self._apply(prepared, entries)
        except TVM_ERRORS:
            return False
        return not after.errors and after.counts <= before.counts

    def _apply(self, module: EntryInput, entries: dict[int, Entry]) -> Outcome:
        counts, errors = {}, {}
        for position, entry in entries.items():
            try:
                module, counts[position] = module.after(entry, own_check(entry), self.run.table.options, self.run.order)
            except Exception as error:  # noqa: BLE001 - the user's check runs inside
                counts[position], errors[position] = 0, _last_line(error)
            self._charge(module.size, COST_OF_REWRITING if counts[position] else COST_OF_MATCHING)
        return Outcome([counts[position] for position in sorted(counts)], errors, module.mod)

    def _snapshot(self, mod: Any) -> SnapshotKey:
        if id(mod) not in self._stored:
            self._charge(self.baselines[0].module.size, COST_OF_REWRITING)
            self._stored[id(mod)] = mod, self.snapshots.take_aside(mod)
        return self._stored[id(mod)][1]

    def _charge(self, nodes: int, seconds_each: float) -> None:
        self.allowance -= nodes * seconds_each


def _neighbourhood(sites: list[Site]) -> set[Site]:
    """A site and what lies just above it, short of other composites."""

    def can_keep(site: Site) -> bool:
        return site.kind in REBUILT and site.kind is not NodeKind.APPLY and not site.owner

    kept = layer = set(filter(can_keep, sites))
    for _ in range(NEIGHBOURHOOD):
        layer = {operand for site in layer for operand in site.inputs if can_keep(operand)} - kept
        kept = kept | layer
    return kept


def _last_line(error: BaseException) -> str:
    return error_text(error).splitlines()[-1].strip().rstrip(".")
