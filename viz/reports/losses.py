"""The words for one way in which a model is worse than its baseline, and where to look at it."""

from __future__ import annotations

import os
import shlex
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from passlens.passes.analysis.baselines.baseline import Stage
from passlens.passes.analysis.baselines.losses import Loss, LossKind, ops_of
from passlens.passes.analysis.baselines.measurement import Measurement
from passlens.passes.analysis.baselines.outcomes import ModelLoss, ModelOutcome
from passlens.passes.analysis.offload.coverage import HostRow
from passlens.passes.analysis.offload.decisions import Decision
from passlens.passes.graph.names import NodeName
from passlens.passes.inputs.check_file import CheckFile
from passlens.passes.trace import Prose, StepPath, joined, listed, name, plain, plural, say
from passlens.viz.reports import (
    boundaries,
    boundary_reasons,
    captions,
    changes,
    check,
    failures,
    misses,
    nodes,
    numerics,
    offload,
)
from passlens.viz.reports.titles import finding_title

LISTED_REASONS = 3
_STAGES = {
    Stage.COMPOSITES: "in composites, but in no region",
    Stage.ANNOTATIONS: "between compiler annotations, but in no function of their target",
    Stage.FUNCTIONS: "in functions that TVM hands to their target's compiler",
}


@dataclass
class LossReport:
    title: Prose
    reasons: list[Prose]
    nodes: list[NodeName] = field(default_factory=list)
    step: StepPath | None = None  # that the page should open on, if it would not find the place by itself


def loss_report(model: ModelOutcome, loss: Loss) -> LossReport:
    if not model.measured:
        return LossReport(plain("Did not run"), [plain(loss.subject)])
    report = _of_its_kind(model, model.measured, loss)
    if model.comparison and (change := check.pipeline_change(model.comparison)):
        report.reasons.insert(0, change.capitalised() + ".")
    return report


def group_report(group: list[ModelLoss]) -> LossReport:
    """That of the first loss, with a title for them all."""
    report = loss_report(*group[0])
    return replace(report, title=_back_on_host([own.loss for own in group])) if group[0].loss.rows else report


def _back_on_host(losses: list[Loss]) -> Prose:
    holders = dict.fromkeys(loss.subject for loss in losses)
    return say("Operators of {} went back to the host", check.listing([*map(name, holders)]))


def _of_its_kind(model: ModelOutcome, measured: Measurement, loss: Loss) -> LossReport:
    analysis = measured.analysis
    if loss.kind is LossKind.OPERATORS:
        return _operators(measured, loss)
    if failure := measured.failure:
        lines = [plain(captions.error_line(failure.message)), *failures.place(failure)]
        lines = lines[1:] if failure.raising_entry else lines  # the entry's reason quotes the error
        return LossReport(
            say("{} now fails" if model.before else "{} fails", name(loss.subject)),
            lines,
            [*filter(None, [failure.node])],
        )
    if loss.kind is LossKind.FINDING:
        path, finding = measured.findings[loss.subject][0]
        step = analysis.steps[path]
        title = say("A new finding after {}: {}", name(step.name), plain(finding_title(finding.code)).lowered())
        named = changes.finding_names(analysis.naming, step, finding)
        return LossReport(title, [changes.finding_words(analysis.naming, step, finding)], named, path)
    if loss.kind is LossKind.FUNCTION:
        reason = "The model is the same, but the pipeline's result no longer has it, and less is offloaded."
        return LossReport(say("The function {} is gone", name(f"@{loss.subject}")), [plain(reason)])
    if loss.kind is LossKind.UNPARTITIONED:
        assert model.before and model.before.stage and model.after and model.after.stage
        reason = (
            f"The operators end {_STAGES[model.after.stage]}. In the baseline they end {_STAGES[model.before.stage]}."
        )
        return LossReport(
            plain("The operators are no longer partitioned"), [plain(reason)], step=measured.coverage.placements.path
        )
    if loss.kind in (LossKind.REGIONS, LossKind.CROSSING):
        return _regions(model, measured, loss)
    checked = measured.numbers[loss.subject]
    subject = plain("The import") if checked.numbers.model else name(loss.subject)
    if loss.kind is LossKind.UNCHECKED:
        return LossReport(
            subject + " can no longer be checked", [plain(numerics.step_line(checked))], step=checked.path
        )
    title = say("{} now {}", subject, numerics.what_it_does(checked.numbers))
    return LossReport(title, numerics.sentences(analysis, checked))


def _operators(measured: Measurement, loss: Loss) -> LossReport:
    named = [node for row in loss.rows for group in row.groups for node in group.names]
    reasons = [] if loss.has_entry else [say("The table no longer has an entry {}.", name(loss.subject))]
    if loss.were:
        were = check.listing([*map(name, loss.were)])
        reasons.append(say("Where the baseline has {}, the passes that offload now meet other operators.", were))
    alike: dict[Prose, list[HostRow]] = {}
    for row in loss.rows:
        why = offload.decision_words(measured.analysis, measured.coverage.placements, row.first.op, row.decision)
        alike.setdefault(why, []).append(row)
    for why, rows in [*alike.items()][:LISTED_REASONS]:
        where = nodes.listing([node for row in rows for node in row.first.names], "main")
        label = say("{}{}: ", check.counted(ops_of(rows)), " at " + where if where else "")
        reasons += [label + why, *_verified_fix(measured, rows[0].decision)]
    if rest := sum(row.count for rows in [*alike.values()][LISTED_REASONS:] for row in rows):
        reasons.append(plain(f"And {plural(rest, 'more operator')}, for other reasons."))
    return LossReport(_back_on_host([loss]), reasons, named)


def _verified_fix(measured: Measurement, decision: Decision) -> list[Prose]:
    if not (decision.step and decision.site and (fix := decision.site.listed.miss.fix) and fix.verified):
        return []
    return [
        "A fix, verified: " + misses.fix_words(measured.analysis.explanation(decision.step), decision.site.listed, fix)
    ]


def _regions(model: ModelOutcome, measured: Measurement, loss: Loss) -> LossReport:
    before, after = model.before, model.after
    assert before and after
    regions = f"Regions go from {before.regions:,} to {after.regions:,}. " * (before.regions != after.regions)
    crossing = f"What crosses their edges goes from {check.crossing(before)} to {check.crossing(after)}."
    reasons = [plain((regions + crossing * (before.crossing_bytes != after.crossing_bytes)).strip())]
    reasons += [say("The change has moved {}.", check.listing(moved)) for moved in filter(None, [check.moves(model)])]
    if report := measured.region_report:
        for similar in measured.telling_boundaries(model.new_on_host)[:LISTED_REASONS]:
            why = boundary_reasons.reason(report, similar.sites[0])
            reasons.append(say("A region ends at {}: {}", boundaries.edge_title(report, similar), why))
    more = "More regions" if loss.kind is LossKind.REGIONS else "More bytes crossing"
    return LossReport(
        plain(f"{more} for the same operators"), reasons, step=(report or measured.coverage.placements).path
    )


def extent(group: list[ModelLoss]) -> Prose:
    """Which models have the loss, and what each has lost."""
    lost: dict[str, Counter[str]] = {}
    for model, loss in group:
        lost.setdefault(model.name, Counter()).update(loss.ops)
    models = [name(model) + (say(" ({})", check.counted(ops)) if ops else "") for model, ops in lost.items()]
    return say("In {}.", joined("; ", models) if group[0].loss.ops else listed(models, 10))


def page_command(file: CheckFile, model: ModelOutcome, loss: Loss, report: LossReport, is_shared: bool = False) -> str:
    """From the folder in which `check` was started. A shared command keeps only the paths within the project."""
    in_file = file.models[model.name]
    words = in_file.arguments(verifies=loss.kind in (LossKind.NUMBERS, LossKind.UNCHECKED))
    folder, where = file.folder, list[str]()
    if is_shared:
        words = [os.path.basename(word) if os.path.isabs(word) else word for word in words]
        is_below = Path.cwd() in file.path.resolve().parent.parents
        folder = os.path.relpath(file.path.resolve().parent) if is_below else ""
    if loss.kind is LossKind.OPERATORS:
        node = report.nodes[0]
        where += "--op", node.printed or node.layer or (f"@{node.function}" if node.is_result else node.title)
        function = loss.rows[0].first.places[0].function
        where += ["--function", function] * (function != "main" and not in_file.function)
    elif report.step and not in_file.step:
        where += "--step", report.step
    return (f"cd {shlex.quote(folder)} && " if folder else "") + shlex.join(["passlens", "view", *words, *where])
