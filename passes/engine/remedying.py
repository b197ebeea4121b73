"""Chooses the remedies that the engine tries on TVM's own passes, and writes their outcomes into the trace."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import suppress

from passes.analysis.built_in import remedies
from passes.analysis.built_in.account import Account
from passes.analysis.built_in.answers import Accounts
from passes.analysis.built_in.rulings import Holdup
from passes.analysis.trace_analysis import TraceAnalysis
from passes.engine.recording import Recording
from passes.model import BadInput, FixStatus, Remedy
from passes.probe.protocol.built_in import RemedyQuestion, RemedyScope
from passes.probe.protocol.records import RemedyTried

# The work allowed is counted, not timed, so that a busy machine tries the same remedies. In seconds:
COST_OF_A_NODE, COST_OF_FOLDING = 0.0004, 0.05
Trying = Generator[RemedyQuestion, RemedyTried | None, None]


def try_remedies(recording: Recording, scope: RemedyScope, allowance: float) -> Trying:
    """Each question is answered with its result, or with None if the engine no longer holds that step."""
    numbers = recording.step_numbers
    for account, holdups in _asked(TraceAnalysis(recording.trace).accounts, scope):
        for remedy in remedies.proposals(account, holdups):
            account.step.remedies.append(remedy)
            paths = remedies.steps_to_run(account, remedy.experiment)
            if allowance <= 0 or not all(path in numbers for path in paths):
                continue
            allowance -= _cost(account, remedy, len(paths))
            tried = yield RemedyQuestion([numbers[path] for path in paths], remedy.experiment)
            if tried and tried.result:
                remedies.settle(account, remedy, tried.result)
            elif tried and tried.error:
                remedy.status, remedy.error = FixStatus.FAILED, tried.error
            elif tried:
                remedy.error = tried.why_untried


def _asked(accounts: Accounts, scope: RemedyScope) -> list[tuple[Account, list[Holdup]]]:
    with suppress(BadInput):  # the command says so, once the trace is whole
        if scope.operator:
            asked = accounts.about(scope.operator, scope.step, scope.function)
            answers = asked.answers if asked else []
            return [(each.account, [site for alike in each.alike for site in alike.sites]) for each in answers]
        chosen = (
            [accounts.chosen(scope.step)] if scope.only_boundaries else map(accounts.of, accounts.latest(None)[::-1])
        )
        return [(account, account.holdups) for account in chosen]
    return []


def _cost(account: Account, remedy: Remedy, passes: int) -> float:
    nodes, experiment = sum(len(graph.nodes) for graph in account.graphs), remedy.experiment
    folded = len(remedy.meant_for) if experiment.parameters else 0
    return nodes * COST_OF_A_NODE * (passes + len(experiment.earlier) + 1) + folded * COST_OF_FOLDING
