"""The part of a comment that says why patterns did not match."""

from __future__ import annotations

from msgspec.structs import replace

from passlens.passes.analysis.patterns.explanations import FAULTS, Explanation, SiteOfMiss
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.trace import joined, plain, plural
from passlens.viz.diagram.view import View, ViewRequest
from passlens.viz.export.section import Section
from passlens.viz.reports import misses, offload
from passlens.viz.reports.markdown import code, details, folded_code, table, words
from passlens.viz.reports.misses import LineRole

SHOWN_MISSES = 3


def misses_section(analysis: TraceAnalysis, request: ViewRequest, view: View) -> Section:
    """On the misses of the whole table, or of the requested entry, or on the one requested miss or match."""
    explanation, step = analysis.explanation(view.path), view.step
    headline = [SiteOfMiss(miss, 0) for miss in explanation.headline]
    matches = plural(sum(result.matches for result in step.explanation), "match")
    totals = f"{step.name} has {matches} and {plural(explanation.near_misses, 'near miss')}"
    coverage = [] if step.rewrites else [offload.coverage_line(analysis.coverage(explanation.placements.path))]
    if view.chosen and request.entry is not None:
        listed, name = _of_entry(explanation, request, view), step.table[view.chosen.entry].name
        opening = f"{code(name)} has {plural(step.explanation[view.chosen.entry].matches, 'match')}."
        is_all = [miss for miss, _ in listed] == explanation.headline
        lines = [" ".join([f"{words(totals)}."] * (is_all or not headline) + coverage)]
        folded = [] if is_all else details(f"In all, {totals}", _rows(explanation, headline))
    else:
        listed, opening = headline, f"{words(totals)}."
        lines, folded = [" ".join([opening] * bool(listed) + coverage)], []
    shown, rest = listed[:SHOWN_MISSES], listed[SHOWN_MISSES:]
    more = details(
        f"Misses at {plural(sum(miss.miss.count for miss, _ in rest), 'more site')}", _rows(explanation, rest)
    )
    pictures = {
        f"Miss {number}: {miss.name}": replace(request, entry=miss.position, miss=miss.rank, site=site)
        for number, (miss, site) in enumerate(shown, 1)
    }
    return Section(
        _opening(explanation, shown[0]) if shown else opening,
        ["", *lines, *_rows(explanation, shown)],
        [*_fixed_patterns(explanation, listed), *more, *folded],
        pictures or {"The pattern beside a site": request},
    )


def _of_entry(explanation: Explanation, request: ViewRequest, view: View) -> list[SiteOfMiss]:
    assert view.chosen
    own = explanation.misses_of(view.chosen.entry)
    near = [SiteOfMiss(miss, 0) for miss in own if explanation.matters(miss)]
    if near and request.miss is None and request.match is None:
        return near
    entry, rank, _, site, _ = view.chosen
    return [] if rank is None else [SiteOfMiss(explanation.miss_at(entry, rank), site)]


def _opening(explanation: Explanation, first: SiteOfMiss) -> str:
    listed, report = first.listed, misses.miss_report(explanation, *first)
    title, fix = words(plain(report.title).lowered()), listed.miss.fix
    what = f": {title}" if listed.miss.cause in FAULTS else f" misses {plural(listed.miss.count, 'site')} ({title})"
    if not (fix and report.with_role(LineRole.VERIFIED_FIX)):
        return f"{code(listed.name)}{what}, and has no verified fix."
    proposal = words(misses.named(explanation, listed, fix.proposal.lowered()))
    helps = f" for {fix.sites:,} of them" if fix.sites < listed.miss.count else ""
    return f"{code(listed.name)}{what}; the verified fix{helps} is to {proposal}."


def _rows(explanation: Explanation, listed: list[SiteOfMiss]) -> list[str]:
    rows = []
    for miss, site in listed:
        report = misses.miss_report(explanation, miss, site)
        why, where = (
            words(joined(" ", (line.text for line in report.with_role(role))))
            for role in (LineRole.REASON, LineRole.SITES)
        )
        fix = joined(" ", (line.labelled for line in report.with_role(LineRole.FIX, LineRole.VERIFIED_FIX)))
        sites = f"{miss.miss.count}: {where}" if where else str(miss.miss.count)
        rows.append([code(miss.name), words(report.title), sites, why, words(fix)])
    return table(["pattern", "cause", "sites", "why", "fix"], rows)


def _fixed_patterns(explanation: Explanation, listed: list[SiteOfMiss]) -> list[str]:
    reports = (misses.miss_report(explanation, *own) for own in listed)
    return [
        block
        for report in reports
        for line in report.with_role(LineRole.PYTHON)
        for block in folded_code(f"{report.name}, with the fix for: {report.title}", str(line.text))
    ]
