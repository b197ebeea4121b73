"""The JSON of `check`."""

from __future__ import annotations

from dataclasses import dataclass

from passlens.passes.analysis.baselines.baseline import Baseline
from passlens.passes.analysis.baselines.demand import Demand, OnHost
from passlens.passes.analysis.baselines.losses import Loss, LossKind
from passlens.passes.analysis.baselines.outcomes import ModelOutcome, ModelStatus, Outcomes
from passlens.passes.inputs.check_file import CheckFile
from passlens.passes.trace import Agreement, Cause
from passlens.viz.reports import check, losses
from passlens.viz.reports.json.common import MAX_NODES, JsonObject, Node, node


@dataclass
class ModelFigures(JsonObject):
    """One run of a model. If a pass has failed, the counts are 0."""

    engine: str  # The dialect, and the TVM that ran the passes.
    failed: str | None  # The pass that failed.
    operators: int  # All the calls to operators.
    offloaded: int  # Those that are not on the host.
    regions: int  # The regions of all targets.
    crossing_bytes: int  # What crosses the edges of regions. A symbolic size with no value counts as 1.
    findings: dict[str, int]  # How many there are of each code, after each pass.
    numbers: dict[str, Agreement] | None  # The verdict on each pass, if the model is verified.


@dataclass
class ModelLoss(JsonObject):
    """One way in which a model is worse than its baseline."""

    kind: LossKind  # What was lost.
    title: str  # In a few words.
    entry: str | None  # For `operators`, the entry that had them, or their target if they were in no composite.
    operators: dict[str, int]  # For `operators`, how many of each went back to the host.
    cause: Cause | None  # For `operators`, why the first of them is on the host.
    nodes: list[Node]  # Where it is, up to 100.
    reasons: list[str]  # Why, as the other commands would say it.
    command: str  # Opens the page on the loss.


@dataclass
class CheckedModel(JsonObject):
    """One model of the file, or of the baseline."""

    name: str  # Its `name`, or else its source.
    status: ModelStatus  # How it stands against the baseline. `new` means that it has none.
    before: ModelFigures | None  # As in the baseline.
    after: ModelFigures | None  # As it is now.
    gained: dict[str, int]  # How many of each operator have left the host.
    losses: list[ModelLoss]  # Empty unless the status is `worse` or `not_run`.
    notes: list[str]  # What passlens assumed, added or left out.


@dataclass
class HostDemand(JsonObject):
    """An operator, or a chain of them, that models leave on the host."""

    ops: list[str]  # The operator, or those of the chain.
    sites: int  # In all the models together.
    work: int  # Their estimated work, in element ops.
    mean_share: float  # Of a model's work, from 0 to 1, over all the models that ran.
    models: list[str]  # Those that have it.


@dataclass
class CheckReport(JsonObject):
    """How a back end's models stand against their baseline. It does not have the fields of the other reports."""

    verdict: str  # In one sentence.
    passed: bool  # No model is worse, and all of them ran.
    up_to_date: bool  # The baseline that was read says just what this run found.
    baseline: str  # The baseline's file.
    models: list[CheckedModel]  # The worst first.
    remarks: list[str]  # What limits the verdict, such as a baseline from another TVM.
    unmatched_entries: list[str]  # Those that match in no model.
    host_operators: list[HostDemand]  # By `mean_share`, the largest first.
    host_chains: list[HostDemand]  # Likewise. Each is what one pattern of `suggest` would take.


def _figures(own: Baseline | None) -> ModelFigures | None:
    if own is None:
        return None
    counts = len(own.operators), len(own.offloaded), own.regions, own.crossing_bytes
    return ModelFigures(own.engine, own.failed or None, *counts, {**own.findings}, own.numbers and {**own.numbers})


def _loss(file: CheckFile, model: ModelOutcome, loss: Loss) -> ModelLoss:
    report = losses.loss_report(model, loss)
    return ModelLoss(
        loss.kind,
        str(report.title),
        loss.subject if loss.rows else None,
        dict(loss.ops),
        loss.rows[0].decision.cause if loss.rows else None,
        [*map(node, report.nodes[:MAX_NODES])],
        [*map(str, report.reasons)],
        losses.page_command(file, model, loss, report),
    )


def _model(file: CheckFile, model: ModelOutcome) -> CheckedModel:
    gained = dict(model.comparison.gained) if model.comparison else {}
    own = [_loss(file, model, loss) for loss in model.losses]
    return CheckedModel(
        model.name, model.status, _figures(model.before), _figures(model.after), gained, own, [*model.notes]
    )


def _on_host(demand: Demand, listed: list[OnHost]) -> list[HostDemand]:
    return [HostDemand([*own.ops], own.sites, own.work, demand.mean_share(own), sorted(own.models)) for own in listed]


def check_report(file: CheckFile, outcomes: Outcomes) -> CheckReport:
    return CheckReport(
        str(check.verdict(outcomes)),
        not outcomes.distinct_losses,
        outcomes.is_up_to_date,
        file.shown_baseline,
        [_model(file, model) for model in outcomes.models],
        [*map(str, check.remarks(outcomes))],
        outcomes.demand.unmatched,
        _on_host(outcomes.demand, outcomes.demand.operators),
        _on_host(outcomes.demand, outcomes.demand.chains),
    )
