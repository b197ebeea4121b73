"""The comment of a check: the verdict, the models that changed, each loss with its picture, and the rest folded."""

from __future__ import annotations

from urllib.parse import quote

from passlens.passes.analysis.baselines.losses import Loss, LossKind
from passlens.passes.analysis.baselines.measurement import Measurement
from passlens.passes.analysis.baselines.outcomes import ModelLoss, ModelOutcome, ModelStatus, Outcomes
from passlens.passes.inputs.check_file import CheckFile
from passlens.passes.trace import Prose, name, plural, say
from passlens.viz.diagram.view import ChosenBoundary, Extent, ViewKind, ViewRequest
from passlens.viz.export.bug_report import failure_picture
from passlens.viz.export.figure import figure_png
from passlens.viz.reports import check, losses
from passlens.viz.reports.demand import HOST_HEADER, host_cells, host_title, unmatched_line
from passlens.viz.reports.markdown import code, details, document, fenced, table, words

MAX_PICTURES, MAX_LOSSES, MAX_MODELS = 8, 25, 200
LISTED_ON_HOST, LISTED_ENTRIES = 8, 40


def check_comment(file: CheckFile, outcomes: Outcomes, stem: str | None, url: str) -> tuple[str, dict[str, bytes]]:
    """The Markdown, and its pictures by file name. The text finds them under `url`. With no `stem`, there are none."""
    same = outcomes.that_are(ModelStatus.SAME)
    changed = [model for model in outcomes.models if model not in same]
    lines = [f"### {words(check.verdict(outcomes))}", *_models(changed)]
    lines += _bullets(check.change_lines(outcomes) + check.remarks(outcomes))
    pictures: dict[str, bytes] = {}
    for group in outcomes.distinct_losses[:MAX_LOSSES]:
        (model, loss), report = group[0], losses.group_report(group)
        lines += _loss(file, group, report)
        if (
            stem
            and model.measured
            and len(pictures) < MAX_PICTURES
            and (request := _picture(model, model.measured, loss))
        ):
            picture = f"{stem}-{len(pictures) + 1}.png"
            pictures[picture] = figure_png(
                model.measured.analysis, request, "light", _title(model.measured, loss, request)
            )
            address = (quote(url.rstrip("/"), safe=":/%") + "/" if url else "") + quote(picture)
            lines += ["", f"![{words(report.title)}]({address})"]
    if rest := outcomes.distinct_losses[MAX_LOSSES:]:
        lines += ["", f"The command prints the other {plural(len(rest), 'loss')}."]
    lines += ["", words(advice)] if (advice := check.advice(outcomes)) else []
    lines += details(f"{plural(len(same), 'model')} unchanged", _models(same))
    lines += details("What to support next", _demand(outcomes))
    lines += details("Notes", _bullets(check.notes(outcomes)))
    credit = " · ".join(filter(None, [code(file.path.name), words(check.engines(outcomes)), "passlens check"]))
    return document([*lines, "", f"<sub>{credit}</sub>"]), pictures


def _bullets(lines: list[Prose]) -> list[str]:
    return ["", *(f"- {words(line)}" for line in lines)] if lines else []


def _models(models: list[ModelOutcome]) -> list[str]:
    rows = [
        [
            code(model.name),
            ("**{}**" if model.losses else "{}").format(check.status_word(model)),
            *map(words, check.figures(model)),
        ]
        for model in models
    ]
    return table(check.HEADER, rows, MAX_MODELS)


def _loss(file: CheckFile, group: list[ModelLoss], report: losses.LossReport) -> list[str]:
    model, loss = group[0]
    example = say(" For {}:", name(model.name)) if group[1:] and model.measured else ""
    command = losses.page_command(file, model, loss, report, is_shared=True)
    opening = ["", f"#### {words(report.title)}", "", words(losses.extent(group) + example)]
    return [*opening, *_bullets(report.reasons), "", fenced(command, "sh")]


def _picture(model: ModelOutcome, measured: Measurement, loss: Loss) -> ViewRequest | None:
    if measured.failure:
        return failure_picture(measured.failure)
    end = measured.coverage.placements.path
    if (decision := loss.decision) and decision.site and not decision.site.listed.miss.is_far:
        listed, site = decision.site
        return ViewRequest(ViewKind.EXPLAIN, decision.step, entry=listed.position, miss=listed.rank, site=site)
    if loss.rows:
        function = loss.rows[0].first.places[0].function
        firsts = (group.places[0] for row in loss.rows for group in row.groups)
        selected = tuple(place.node for place in firsts if place.function == function)
        return ViewRequest(
            step=end, function=function, extent=Extent.SELECTION, selected=(selected,), is_loss=True, misses=False
        )
    if loss.kind is LossKind.FINDING:
        return ViewRequest(step=measured.findings[loss.subject][0][0], misses=False)
    if loss.kind is LossKind.NUMBERS:
        return ViewRequest(ViewKind.NUMBERS, measured.numbers[loss.subject].path)
    if loss.kind in (LossKind.UNCHECKED, LossKind.FUNCTION):
        return None
    telling = [] if loss.kind is LossKind.UNPARTITIONED else measured.telling_boundaries(model.new_on_host)
    if telling and (report := measured.region_report):
        rank = report.listed.index(telling[0])
        return ViewRequest(ViewKind.BOUNDARIES, report.path, boundary=ChosenBoundary(report.path, rank, 0))
    return ViewRequest(step=end, misses=False)


def _title(measured: Measurement, loss: Loss, request: ViewRequest) -> str:
    """Only a picture of the last module does not say by itself what was lost. That module numbers its nodes afresh."""
    if request.extent is not Extent.SELECTION or not loss.rows:
        return ""
    analysis, first = measured.analysis, loss.rows[0].first
    graph = analysis.graph(measured.coverage.placements.end.snapshot, first.places[0].function)
    in_text, here = first.names[0].printed, analysis.naming.name(graph, graph.position[first.places[0].node]).printed
    ops = "".join(piece.text for piece in check.counted(loss.ops).pieces)
    renamed = f" ({in_text} before the passes, {here} here)" if in_text and here and in_text != here else ""
    return f"Back on the host, from {loss.subject}: {ops}{renamed}"


def _demand(outcomes: Outcomes) -> list[str]:
    demand, lines = outcomes.demand, []
    for title, listed in (("operator", demand.operators), ("chain", demand.chains)):
        rows = [[words(host_title(own)), *map(words, host_cells(outcomes, own))] for own in listed]
        lines += table([f"{title} on the host", *HOST_HEADER], rows, LISTED_ON_HOST)
    unmatched = unmatched_line(outcomes, LISTED_ENTRIES)
    return lines + (["", words(unmatched)] if unmatched else [])
