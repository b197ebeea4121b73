"""The words around the reasons of one of TVM's own passes: the count, each kind of place, and the remedies."""

from __future__ import annotations

from passes.analysis.built_in.account import Account, AlikeHoldups, count_for
from passes.analysis.built_in.answers import Aside, Asked
from passes.analysis.built_in.rulings import Aim
from passes.model import (
    Experiment,
    FixStatus,
    Prose,
    Remedy,
    Step,
    StepPath,
    StepStatus,
    code,
    joined,
    name,
    plain,
    plural,
    say,
)
from viz.reports import captions, nodes
from viz.reports.holdups import some
from viz.reports.offload import amount

LISTED_HOST_OPERATORS = 5
QUESTIONS = {
    Aim.FUSE: "Why is it not fused?",
    Aim.MERGE: "Why does its region end?",
    Aim.FOLD: "Why is it not folded?",
    Aim.CONVERT: "Why is the layout transformed back?",
}
_COUNTED = {Aim.FUSE: "kernel", Aim.MERGE: "region", Aim.FOLD: "operator", Aim.CONVERT: "operator"}
_ASIDES = {
    Aside.REPLACED: "{} replaced {}.",
    Aside.SKIPPED: "{} did not run on {}.",
    Aside.JOINED: "{} joined {} with every neighbouring operator.",
    Aside.CONVERTED: "{} converted {}, and nothing is transformed back there.",
    Aside.NOT_DESIRED: "{} left {} alone: desired_layouts has no entry for this operator.",
    Aside.ADDED: "{} added {}, to transform a value into a new layout.",
    Aside.UNCHANGED: "{} left the shape of {} as it was, and nothing is transformed back there.",
}


def headline(account: Account) -> str:
    sites, size = (
        sum(len(each.sites) for each in account.listed),
        amount(sum(each.bytes for each in account.listed), "B"),
    )
    if account.aim is Aim.FOLD:
        return f"{plural(sites, 'operator')} left unfolded, though computed from weights and constants alone."
    if account.aim is Aim.CONVERT:
        return f"The layout is transformed back for {plural(sites, 'use')}."
    groups, empty = plural(count_for(account.aim, account.graphs), _COUNTED[account.aim]), account.empty_regions
    boundaries = f"{sites:,} {'boundary' if sites == 1 else 'boundaries'}" + f", with {size} crossing" * bool(sites)
    return f"{groups}{f' ({empty} with no operator)' * bool(empty)} and {boundaries}."


def caveats(account: Account) -> list[Prose]:
    doubt = f"Our reading of the pass groups {plural(account.disagreements, 'operator')} otherwise than TVM did."
    is_earlier = account.aim is Aim.MERGE and account.merger not in (None, account.path)
    decided = (
        f"The regions are as step {account.merger}, {account.steps[account.merger or account.path].name}, left them."
        if is_earlier
        else ""
    )
    skipped = account.step.note * (account.step.status is StepStatus.SKIPPED)
    return [plain(each) for each in (skipped, doubt * bool(account.disagreements), decided) if each]


def splitters(account: Account) -> list[Prose]:
    """Which host operators split the regions, and what TVM makes of a target that takes them."""
    counted = [
        say("{} ({})", name(op.removeprefix("relax.")), count)
        for op, count in account.host_operators[:LISTED_HOST_OPERATORS]
    ]
    supports = (each for each in account.step.remedies if each.experiment.operators)
    return [say("Host operators at the most boundaries: {}.", joined(", ", counted))] * bool(counted) + [
        remedy_words(account, each) for each in supports
    ]


def edge_title(account: Account, alike: AlikeHoldups) -> str:
    title = alike.producer if account.aim is Aim.FOLD else f"{alike.producer} → {alike.consumer}"
    return title + captions.times(len(alike.sites))


def extent(alike: AlikeHoldups) -> str:
    return amount(alike.bytes, "B") + ("" if alike.function == "main" else f", in @{alike.function}")


def places(account: Account, alike: AlikeHoldups) -> Prose:
    """Of the producers. Nothing for one site, which the reason names, unless that has a layer."""
    producers = list(dict.fromkeys(site.way[0] for site in alike.sites))
    names = [account.naming.name(alike.sites[0].graph, each) for each in producers[: nodes.LISTED]]
    return nodes.listing(names, alike.function, len(producers)) if len(names) > 1 or names[0].layer else Prose()


def aside_words(account: Account, aside: Aside, count: int, total: int) -> Prose:
    template = "{} folded {}." if aside is Aside.REPLACED and account.aim is Aim.FOLD else _ASIDES[aside]
    words = say(template, name(account.step.name), _which(count, total))
    return words + f" {account.step.note}" * (aside is Aside.SKIPPED)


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


def _proposal(account: Account, experiment: Experiment) -> Prose:
    the_pass = name(account.step.name)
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
            code(f'config={{"{account.trace.dialect}.FuseOps.max_depth": {experiment.max_depth}}}'),
        )
    if experiment.lifts_argument_limit:
        return say("use a target without {}", name("max_function_args"))
    if experiment.instead:
        return say("run {} instead", code(experiment.instead))
    passes = joined(" and then ", map(name, experiment.earlier or experiment.later))
    return say("run {} directly {} {}", passes, "before" if experiment.earlier else "after", the_pass)


def remedy_status(alike: AlikeHoldups) -> FixStatus | None:
    """For these places. A remedy may work elsewhere and not here."""
    if alike.remedy is None or alike.remedy.status is not FixStatus.VERIFIED:
        return alike.remedy.status if alike.remedy else None
    return FixStatus.VERIFIED if alike.sites[0].ends in alike.remedy.mended else FixStatus.FAILED


def own_remedy(account: Account, alike: AlikeHoldups) -> Prose:
    """Support for an operator is told once, for the whole step."""
    is_own = alike.remedy and not alike.remedy.experiment.operators
    return remedy_words(account, alike.remedy, alike) if alike.remedy and is_own else Prose()


def remedy_words(account: Account, remedy: Remedy, alike: AlikeHoldups | None = None) -> Prose:
    proposal, status = _proposal(account, remedy.experiment), remedy_status(alike) if alike else remedy.status
    if status is FixStatus.UNTRIED:
        return say("Not tried: {}{}.", proposal, f", because {remedy.error}" if remedy.error else "")
    if status is FixStatus.FAILED:
        unchanged = "this stays as it is" if alike else f"there are then {plural(remedy.after, _COUNTED[account.aim])}"
        return say("Tried: {}, but {}.", proposal, f"TVM raises {remedy.error}" if remedy.error else unchanged)
    values = " (tried with made-up values)" if remedy.experiment.parameters else ""
    verb = "becomes" if remedy.before == 1 else "become"
    count = f"{plural(remedy.before, _COUNTED[account.aim])} {verb} {remedy.after:,}"
    if alike is None:
        return say("Verified: {}, and {}.", proposal, count)
    done = {Aim.FOLD: "folded", Aim.CONVERT: "no longer transformed back"}.get(account.aim, "joined")
    which = "it is" if len(alike.sites) == 1 else f"{alike.mended:,} of these {len(alike.sites):,} are"
    return say("Verified: {}{}. Then {} {}, and {}.", proposal, values, which, done, count)
