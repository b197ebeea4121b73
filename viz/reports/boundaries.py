"""The words around the reasons of one of TVM's own passes: the count, each kind of place, and the remedies."""

from __future__ import annotations

from passlens.passes.analysis.boundaries.answers import Aside, Asked
from passlens.passes.analysis.boundaries.pass_report import PassReport, SimilarBoundaries, count_for
from passlens.passes.analysis.boundaries.reasons import Goal
from passlens.passes.protocol.boundaries import Experiment, Fix
from passlens.passes.trace import FixStatus, Prose, Step, StepPath, StepStatus, code, joined, name, plain, plural, say
from passlens.viz.reports import captions, nodes
from passlens.viz.reports.boundary_reasons import some
from passlens.viz.reports.offload import amount

LISTED_HOST_OPERATORS = 5
QUESTIONS = {
    Goal.FUSE: "Why is it not fused?",
    Goal.MERGE: "Why does its region end?",
    Goal.FOLD: "Why is it not folded?",
    Goal.CONVERT: "Why is the layout transformed back?",
}
_COUNTED = {Goal.FUSE: "kernel", Goal.MERGE: "region", Goal.FOLD: "operator", Goal.CONVERT: "operator"}
_ASIDES = {
    Aside.REPLACED: "{} replaced {}.",
    Aside.SKIPPED: "{} did not run on {}.",
    Aside.JOINED: "{} joined {} with every neighbouring operator.",
    Aside.CONVERTED: "{} converted {}, and nothing is transformed back there.",
    Aside.NOT_DESIRED: "{} left {} alone: desired_layouts has no entry for this operator.",
    Aside.ADDED: "{} added {}, to transform a value into a new layout.",
    Aside.UNCHANGED: "{} left the shape of {} as it was, and nothing is transformed back there.",
}


def headline(pass_report: PassReport) -> str:
    sites, size = (
        sum(len(each.sites) for each in pass_report.listed),
        amount(sum(each.bytes for each in pass_report.listed), "B"),
    )
    if pass_report.goal is Goal.FOLD:
        return f"{plural(sites, 'operator')} left unfolded, though computed from weights and constants alone."
    if pass_report.goal is Goal.CONVERT:
        return f"The layout is transformed back for {plural(sites, 'use')}."
    groups, empty = (
        plural(count_for(pass_report.goal, pass_report.graphs), _COUNTED[pass_report.goal]),
        pass_report.empty_regions,
    )
    boundaries = f"{sites:,} {'boundary' if sites == 1 else 'boundaries'}" + f", with {size} crossing" * bool(sites)
    return f"{groups}{f' ({empty} with no operator)' * bool(empty)} and {boundaries}."


def caveats(pass_report: PassReport) -> list[Prose]:
    doubt = f"Our reading of the pass groups {plural(pass_report.disagreements, 'operator')} otherwise than TVM did."
    is_earlier = pass_report.goal is Goal.MERGE and pass_report.merger not in (None, pass_report.path)
    merger = pass_report.steps[pass_report.merger or pass_report.path]
    decided = f"The regions are as step {pass_report.merger}, {merger.name}, left them." if is_earlier else ""
    skipped = pass_report.step.note * (pass_report.step.status is StepStatus.SKIPPED)
    return [plain(each) for each in (skipped, doubt * bool(pass_report.disagreements), decided) if each]


def splitters(pass_report: PassReport) -> list[Prose]:
    """Which host operators split the regions, and what TVM makes of a target that takes them."""
    counted = [
        say("{} ({})", name(op.removeprefix("relax.")), count)
        for op, count in pass_report.host_operators[:LISTED_HOST_OPERATORS]
    ]
    supports = (each for each in pass_report.step.remedies if each.experiment.operators)
    return [say("Host operators at the most boundaries: {}.", joined(", ", counted))] * bool(counted) + [
        fix_words(pass_report, each) for each in supports
    ]


def edge_title(pass_report: PassReport, alike: SimilarBoundaries) -> str:
    title = alike.producer if pass_report.goal is Goal.FOLD else f"{alike.producer} → {alike.consumer}"
    return title + captions.times(len(alike.sites))


def extent(alike: SimilarBoundaries) -> str:
    return amount(alike.bytes, "B") + ("" if alike.function == "main" else f", in @{alike.function}")


def places(pass_report: PassReport, alike: SimilarBoundaries) -> Prose:
    """Of the producers. Nothing for one site, which the reason names, unless that has a layer."""
    producers = list(dict.fromkeys(site.edge_path[0] for site in alike.sites))
    names = [pass_report.naming.name(alike.sites[0].graph, each) for each in producers[: nodes.LISTED]]
    return nodes.listing(names, alike.function, len(producers)) if len(names) > 1 or names[0].layer else Prose()


def aside_words(pass_report: PassReport, aside: Aside, count: int, total: int) -> Prose:
    template = "{} folded {}." if aside is Aside.REPLACED and pass_report.goal is Goal.FOLD else _ASIDES[aside]
    words = say(template, name(pass_report.step.name), _which(count, total))
    return words + f" {pass_report.step.note}" * (aside is Aside.SKIPPED)


def _which(count: int, total: int) -> str:
    return "it" if total == 1 else "them" if count == total else f"{count:,} of them"


def other_pass_words(steps: dict[StepPath, Step], asked: Asked) -> Prose:
    """Of a pass that was asked about, and whose rules passlens does not know."""
    if asked.other is None:
        return Prose()
    the_pass, total = name(steps[asked.other].name), len(asked.found)
    if asked.touched:
        return say(
            "{} changed {}; {} says how.", the_pass, _which(asked.touched, total), code(f"diff --step {asked.other}")
        )
    left = "it as it was" if total == 1 else "them as they were"
    return say("{} left {}. passlens does not know the rules of this pass, so it cannot say why.", the_pass, left)


def _proposal(pass_report: PassReport, experiment: Experiment) -> Prose:
    the_pass = name(pass_report.step.name)
    if experiment.operators:
        return say("support {} on {}", some(experiment.operators), name(experiment.target))
    if experiment.parameters:
        verb = "is a weight, bind it" if len(experiment.parameters) == 1 else "are weights, bind them"
        return say("if {} {} before {}", some(experiment.parameters), verb, the_pass)
    if experiment.opt_level:
        return say("run {} at opt_level {}", the_pass, experiment.opt_level)
    if experiment.max_depth:
        return say(
            "set {} in the PassContext",
            code(f'config={{"{pass_report.trace.dialect}.FuseOps.max_depth": {experiment.max_depth}}}'),
        )
    if experiment.lifts_argument_limit:
        return say("use a target without {}", name("max_function_args"))
    if experiment.instead:
        return say("run {} instead", code(experiment.instead))
    passes = joined(" and then ", map(name, experiment.earlier or experiment.later))
    return say("run {} directly {} {}", passes, "before" if experiment.earlier else "after", the_pass)


def fix_status(alike: SimilarBoundaries) -> FixStatus | None:
    """For these places. A remedy may work elsewhere and not here."""
    if alike.fix is None or alike.fix.status is not FixStatus.VERIFIED:
        return alike.fix.status if alike.fix else None
    return FixStatus.VERIFIED if alike.sites[0].ends in alike.fix.mended else FixStatus.FAILED


def own_fix(pass_report: PassReport, alike: SimilarBoundaries) -> Prose:
    """Support for an operator is told once, for the whole step."""
    is_own = alike.fix and not alike.fix.experiment.operators
    return fix_words(pass_report, alike.fix, alike) if alike.fix and is_own else Prose()


def fix_words(pass_report: PassReport, fix: Fix, alike: SimilarBoundaries | None = None) -> Prose:
    proposal, status = _proposal(pass_report, fix.experiment), fix_status(alike) if alike else fix.status
    if status is FixStatus.UNTRIED:
        return say("Not tried: {}{}.", proposal, f", because {fix.error}" if fix.error else "")
    if status is FixStatus.FAILED:
        unchanged = (
            "this stays as it is" if alike else f"there are then {plural(fix.after, _COUNTED[pass_report.goal])}"
        )
        return say("Tried: {}, but {}.", proposal, f"TVM raises {fix.error}" if fix.error else unchanged)
    values = " (tried with made-up values)" if fix.experiment.parameters else ""
    verb = "becomes" if fix.before == 1 else "become"
    count = f"{plural(fix.before, _COUNTED[pass_report.goal])} {verb} {fix.after:,}"
    if alike is None:
        return say("Verified: {}, and {}.", proposal, count)
    done = {Goal.FOLD: "folded", Goal.CONVERT: "no longer transformed back"}.get(pass_report.goal, "joined")
    which = "it is" if len(alike.sites) == 1 else f"{alike.mended:,} of these {len(alike.sites):,} are"
    return say("Verified: {}{}. Then {} {}, and {}.", proposal, values, which, done, count)
