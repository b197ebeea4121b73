"""The words for a pass report: its headline, the title of each kind of boundary, and the fixes."""

from __future__ import annotations

from collections import Counter

from passlens.passes.analysis.boundaries.pass_report import PassReport, SimilarBoundaries, count_for
from passlens.passes.analysis.boundaries.queries import OperatorAnswers, Outcome
from passlens.passes.analysis.boundaries.reasons import Goal
from passlens.passes.analysis.boundaries.rules import Rule
from passlens.passes.analysis.offload.amounts import total
from passlens.passes.protocol.boundaries import Experiment, Fix
from passlens.passes.trace import FixStatus, Prose, Step, StepPath, StepStatus, code, joined, name, plain, plural, say
from passlens.viz.reports import captions, nodes
from passlens.viz.reports.amounts import amount, size_notes
from passlens.viz.reports.boundary_reasons import some

LISTED_HOST_OPERATORS = 5
LISTED_EDGES = 2
QUESTIONS = {
    Goal.FUSE: "Why is it not fused?",
    Goal.MERGE: "Why does its region end?",
    Goal.FOLD: "Why is it not folded?",
    Goal.CONVERT: "Why is the layout transformed back?",
}
_COUNTED = {Goal.FUSE: "kernel", Goal.MERGE: "region", Goal.FOLD: "operator", Goal.CONVERT: "operator"}
_OUTCOMES = {
    Outcome.REPLACED: "{} replaced {}.",
    Outcome.SKIPPED: "{} did not run on {}.",
    Outcome.JOINED: "{} joined {} with every neighbouring operator.",
    Outcome.ON_HOST: "{} left {} on the host, with every neighbouring operator.",
    Outcome.CONVERTED: "{} converted {}, and nothing is transformed back there.",
    Outcome.NOT_DESIRED: "{} left {} alone: desired_layouts has no entry for this operator.",
    Outcome.ADDED: "{} added {}, to transform a value into a new layout.",
    Outcome.UNCHANGED: "{} left the shape of {} as it was, and nothing is transformed back there.",
}


def headline(report: PassReport) -> str:
    count = sum(len(similar.sites) for similar in report.listed)
    if report.goal is Goal.FOLD and not count:
        return "No operator is left that depends on weights and constants alone."
    if report.goal is Goal.FOLD:
        return f"{plural(count, 'operator')} left unfolded, though computed from weights and constants alone."
    if report.goal is Goal.CONVERT:
        return f"The layout is transformed back for {plural(count, 'use')}."
    groups = plural(count_for(report.goal, report.graphs), _COUNTED[report.goal])
    empty = f" ({report.empty_regions} with no operator)" if report.empty_regions else ""
    size = amount(total(similar.bytes for similar in report.listed), "B")
    crossing = f", with {size} crossing" if count else ""
    return f"{groups}{empty} and {count:,} {'boundary' if count == 1 else 'boundaries'}{crossing}."


def caveats(report: PassReport) -> list[Prose]:
    lines = []
    if report.step.status is StepStatus.SKIPPED and report.step.note:
        lines.append(report.step.note)
    if report.disagreements:
        lines.append(
            f"Our reading of the pass groups {plural(report.disagreements, 'operator')} otherwise than TVM did."
        )
    if report.goal is Goal.MERGE and report.merger and report.merger != report.path:
        merger, merged = f"{report.merger}, {report.steps[report.merger].name}", report.merged_regions
        lines.append(
            f"The regions are as step {merger}, left them."
            if merged == count_for(report.goal, report.graphs)
            else f"Step {merger}, left {plural(merged, 'region')}. The passes since then have changed that number."
        )
    if report.goal is Goal.MERGE and (back := report.taken_back):
        end, left = f"{back.end}, {report.steps[back.end].name}", plural(back.left, "offloaded operator")
        lines.append(
            f"These regions do not last. Step {end}, ends with {left}, where this step has {back.offloaded:,}."
        )
    lines += size_notes(similar.bytes for similar in report.listed)
    return [plain(line) for line in lines]


def splitters(report: PassReport) -> list[Prose]:
    """Which host operators split the regions, and how many regions TVM makes if the target supports them."""
    counted = [
        say("{} ({})", name(op.removeprefix("relax.")), count)
        for op, count in report.host_operators[:LISTED_HOST_OPERATORS]
    ]
    lines = [say("Host operators at the most boundaries: {}.", joined(", ", counted))] if counted else []
    return lines + [fix_words(report, fix) for fix in report.step.fixes if fix.experiment.operators]


def edge_title(report: PassReport, similar: SimilarBoundaries) -> str:
    counts: Counter[str] = Counter()
    for (producer, consumer), sites in similar.by_operators.items():
        counts[producer if report.goal is Goal.FOLD else f"{producer} → {consumer}"] += len(sites)
    listed = counts.most_common(LISTED_EDGES)
    rest = len(similar.sites) - sum(count for _, count in listed)
    return ", ".join(title + captions.times(count) for title, count in listed) + (f" and {rest:,} more" if rest else "")


def extent(similar: SimilarBoundaries) -> str:
    return amount(similar.bytes, "B") + ("" if similar.function == "main" else f", in @{similar.function}")


def places(report: PassReport, similar: SimilarBoundaries) -> Prose:
    """The producers' names. A single producer with no layer is left out, because the reason names it."""
    producers = list(dict.fromkeys(site.edge_path[0] for site in similar.sites))
    names = [report.naming.name(similar.sites[0].graph, index) for index in producers[: nodes.LISTED]]
    return nodes.listing(names, similar.function, len(producers)) if len(names) > 1 or names[0].layer else Prose()


def outcome_words(report: PassReport, outcome: Outcome, count: int, total: int) -> Prose:
    template = "{} folded {}." if outcome is Outcome.REPLACED and report.goal is Goal.FOLD else _OUTCOMES[outcome]
    words = say(template, name(report.step.name), _which(count, total))
    return words + f" {report.step.note}" if outcome is Outcome.SKIPPED else words


def _which(count: int, total: int) -> str:
    return "it" if total == 1 else "them" if count == total else f"{count:,} of them"


def other_pass_words(steps: dict[StepPath, Step], asked: OperatorAnswers) -> Prose:
    """The answer when `--step` names a pass whose rules passlens does not know."""
    if asked.other is None:
        return Prose()
    the_pass, total = name(steps[asked.other].name), len(asked.found)
    if asked.touched:
        return say(
            "{} changed {}; {} says how.", the_pass, _which(asked.touched, total), code(f"diff --step {asked.other}")
        )
    left = "it as it was" if total == 1 else "them as they were"
    return say("{} left {}. passlens does not know the rules of this pass, so it cannot say why.", the_pass, left)


def _proposal(report: PassReport, experiment: Experiment) -> Prose:
    the_pass = name(report.step.name)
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
            code(f'config={{"{report.trace.dialect}.FuseOps.max_depth": {experiment.max_depth}}}'),
        )
    if experiment.lifts_argument_limit:
        return say("use a target without {}", name("max_function_args"))
    if experiment.instead:
        return say("run {} instead", code(experiment.instead))
    passes = joined(" and then ", map(name, experiment.earlier or experiment.later))
    return say("run {} directly {} {}", passes, "before" if experiment.earlier else "after", the_pass)


def fix_status(similar: SimilarBoundaries) -> FixStatus | None:
    """The fix's status at these boundaries: a fix may be verified elsewhere and fail here."""
    if similar.fix is None or similar.fix.status is not FixStatus.VERIFIED:
        return similar.fix.status if similar.fix else None
    return FixStatus.VERIFIED if similar.sites[0].ends in similar.fix.mended else FixStatus.FAILED


def own_fix(report: PassReport, similar: SimilarBoundaries) -> Prose:
    """Empty for a fix that supports an operator, which `splitters` gives once for the whole step."""
    is_own = similar.fix and not similar.fix.experiment.operators
    return fix_words(report, similar.fix, similar) if similar.fix and is_own else Prose()


def fix_words(report: PassReport, fix: Fix, similar: SimilarBoundaries | None = None) -> Prose:
    proposal, status = _proposal(report, fix.experiment), fix_status(similar) if similar else fix.status
    if status is FixStatus.UNTRIED:
        return say("Not tried: {}{}.", proposal, f", because {fix.error}" if fix.error else "")
    if status is FixStatus.FAILED:
        unchanged = "this stays as it is" if similar else f"there are then {plural(fix.after, _COUNTED[report.goal])}"
        return say("Tried: {}, but {}.", proposal, f"TVM raises {fix.error}" if fix.error else unchanged)
    values = " (tried with made-up values)" if fix.experiment.parameters else ""
    verb = "becomes" if fix.before == 1 else "become"
    count = f"{plural(fix.before, _COUNTED[report.goal])} {verb} {fix.after:,}"
    if similar is None:
        return say("Verified: {}, and {}.", proposal, count)
    done = {Goal.FOLD: "folded", Goal.CONVERT: "no longer transformed back"}.get(report.goal, "joined")
    done = "gone" if similar.rule is Rule.INPUT else done
    which = "it is" if len(similar.sites) == 1 else f"{similar.mended:,} of these {len(similar.sites):,} are"
    return say("Verified: {}{}. Then {} {}, and {}.", proposal, values, which, done, count)
