"""The words for a miss. The terminal, the page, pictures and comments only lay them out."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from passlens.passes.analysis.patterns.explanations import Explanation, ListedMiss
from passlens.passes.graph.names import NodeName
from passlens.passes.protocol.patterns import Miss
from passlens.passes.trace import Cause, Fix, FixStatus, Kind, Prose, code, joined, plain, plural, say
from passlens.viz.reports import nodes
from passlens.viz.reports.fixes import fix_sentence
from passlens.viz.reports.titles import miss_title

NOTHING_RESEMBLES = "Nothing in the module that this entry saw resembles it."
VALUES_VARY = " Other sites have other values."
MAX_NAMED_SITES = 100


class LineRole(Kind):
    REASON = "reason"
    SITES = "sites"
    ALSO = "also"
    DETAIL = "detail"  # left out where there is little room
    FIX = "fix"
    VERIFIED_FIX = "verified_fix"
    PYTHON = "python"  # several lines, to be pasted as they are


@dataclass(frozen=True)
class Line:
    role: LineRole
    label: str
    text: Prose

    @property
    def labelled(self) -> Prose:
        return f"{self.label}: " + self.text if self.label else self.text


@dataclass
class MissReport:
    entry: int
    rank: int
    name: str
    cause: Cause
    title: str
    extent: str
    lines: list[Line]
    site: int  # which site the lines are about
    sites: int  # how many sites the trace holds
    matters: bool

    def with_role(self, *roles: LineRole) -> list[Line]:
        return [line for line in self.lines if line.role in roles]


def named(explanation: Explanation, listed: ListedMiss, text: Prose) -> Prose:
    """One of a miss's sentences, with the names that its nodes have in the pass's input."""
    function = listed.miss.function
    return nodes.with_names(text, functools.partial(explanation.name_of, listed.position, function), function)


def reason_at(explanation: Explanation, listed: ListedMiss, site: int) -> Prose:
    return named(explanation, listed, explanation.at_site(listed, site).message)


def site_names(explanation: Explanation, listed: ListedMiss) -> list[NodeName]:
    """The name of each site's root."""
    roots = (site[0] for site in listed.miss.sites[:MAX_NAMED_SITES])
    return list(filter(None, (explanation.name_of(listed.position, listed.miss.function, root) for root in roots)))


def miss_report(explanation: Explanation, listed: ListedMiss, site: int = 0) -> MissReport:
    miss, words = explanation.at_site(listed, site), functools.partial(named, explanation, listed)
    reason = words(miss.message) + (" This rests on a placeholder's made-up values." if miss.placeholder else "")
    if any(variant.check != listed.miss.check for variant in miss.variants):
        reason += VALUES_VARY
    lines = [Line(LineRole.REASON, "", reason)]
    if sites := nodes.listing(site_names(explanation, listed), miss.function, miss.count):
        lines.append(Line(LineRole.SITES, "ends at" if miss.count == 1 else "sites end at", sites))
    if miss.check:
        via = say(" (through {})", joined(" → ", map(code, miss.check.via))) if miss.check.via else ""
        lines.append(Line(LineRole.DETAIL, "check", plain(f"{miss.check.file}:{miss.check.line}") + via))
    lines += [Line(LineRole.ALSO, "also", words(text)) for text in miss.also[:3]]
    lines += [Line(LineRole.DETAIL, "other branch", words(text)) for text in miss.other_branches[:3] if not site]
    lines += _fix_lines(explanation, listed, site)
    return MissReport(
        listed.position,
        listed.rank,
        listed.name,
        miss.cause,
        miss_title(miss, is_rewrite=bool(explanation.step.rewrites)),
        _extent(miss),
        lines,
        site,
        len(listed.miss.sites),
        explanation.matters(listed),
    )


def _extent(miss: Miss) -> str:
    """How many sites there are, and how far the one described is from a match."""
    where = "" if miss.function == "main" else f" in @{miss.function}"
    sites = plural(miss.count, "site") + where
    if miss.cause in (Cause.ERROR, Cause.UNEXPLAINED):  # neither says whether the pattern fits
        return sites if miss.held else f"in @{miss.function}"
    if miss.holds == 1:
        return f"{sites}, where the pattern itself fits"
    if miss.is_far:
        return f"{sites}, far from a match"
    return f"{sites}, with {plural(1 + len(miss.also), 'mismatch')}"


def fix_words(explanation: Explanation, listed: ListedMiss, fix: Fix) -> Prose:
    return named(explanation, listed, fix_sentence(explanation.step, listed.position, listed.miss, fix))


def _fix_lines(explanation: Explanation, listed: ListedMiss, site: int) -> Iterator[Line]:
    """The best fix, then the likelier fixes that failed. If no fix is verified, all the others follow."""
    fixes, best = listed.miss.fixes, listed.miss.fix
    if best is None:
        return
    if best.verified and site in best.still_missed:
        proposal = named(explanation, listed, best.proposal.lowered())
        yield Line(LineRole.FIX, "", say("Tried: {}, but it helps only at other sites.", proposal))
        return
    role, label = (LineRole.VERIFIED_FIX, "fix, verified") if best.verified else (LineRole.FIX, "")
    yield Line(role, label, fix_words(explanation, listed, best))
    if best.python and best.status is not FixStatus.FAILED:
        yield Line(LineRole.PYTHON, "", plain(best.python))
    if len(best.parameters) > 3:
        yield Line(LineRole.DETAIL, "parameters", plain(", ".join(best.parameters)))
    others = fixes[: fixes.index(best)] if best.verified else [fix for fix in fixes if fix is not best]
    # Variants of one fix often fail for one reason.
    for _, similar in itertools.groupby(others, lambda fix: (fix.kind, fix.obstacle or fix.proposal)):
        yield Line(LineRole.DETAIL, "", fix_words(explanation, listed, next(similar)))
