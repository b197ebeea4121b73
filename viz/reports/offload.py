"""The words for where operators end up, and why."""

from __future__ import annotations

from passlens.passes.analysis.offload.comparison import OffloadChange
from passlens.passes.analysis.offload.coverage import HOST, Coverage, HostRow
from passlens.passes.analysis.offload.decisions import Decision
from passlens.passes.analysis.placement import Ending, Placement, Placements
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.timeline import is_reached
from passlens.passes.trace import Cause, Prose, StepPath, StepStatus, joined, name, plain, plural, say
from passlens.viz.reports import captions, misses, nodes
from passlens.viz.reports.amounts import amount, percent, share, size_notes, values_note, work_amount
from passlens.viz.reports.targets import is_disputed, target_label, target_words

LISTED_ENTRIES = 3
LISTED_OPERATORS = 5
EXTERNAL_CALL = "relax.call_dps_packed"
ALLOCATIONS = {
    "relax.builtin.alloc_tensor",
    "relax.memory.alloc_tensor",
    "relax.vm.alloc_tensor",
    "memory.alloc_tensor",
}
PARTITIONED_EARLIER = (
    "The module came with regions or external calls, and an external call counts as one operator on the host. "
    "If a script partitions it, `passlens run` records those passes."
)
LOWERED = (
    "This module is lowered: the host's operators are its allocations, and not the model's. Choose an earlier step."
)
NO_REGIONS = "No pass formed regions, so each composite counts for the target in its name."


def coverage_line(coverage: Coverage, counts_regions: bool = True, has_caveats: bool = False) -> str:
    """Without `caveats` beside it, the line says itself which sizes the share of work rests on."""
    total, offloaded, regions = coverage.total, coverage.offloaded, coverage.regions.total()
    where = f", in {plural(regions, 'region')}" if regions and counts_regions else ""
    if total.operators and offloaded.operators == total.operators:
        return f"Every operator is offloaded: {total.operators:,} of {total.operators:,}{where}."
    counts = f"{offloaded.operators:,} of {plural(total.operators, 'operator')}"
    work = share(offloaded.work, total.work)
    shares = percent(offloaded.operators, total.operators) + (f", and {work} of the work" if work else "")
    sizes = "" if has_caveats or not work else values_note([total.work])
    return f"Offloaded: {counts} ({shares}){where}. {sizes}".rstrip()


def offloaded_at(analysis: TraceAnalysis, path: StepPath) -> str:
    """The coverage after a step. Empty before any pass has decided, and after the step in which lowering begins."""
    has_begun = analysis.offloads and analysis.decisions(path).placements.deciding
    is_due = has_begun and is_reached(path, analysis.end_of_offloading(path))
    return coverage_line(analysis.coverage_by(path)) if is_due else ""


def traffic_line(coverage: Coverage) -> str:
    traffic = coverage.traffic
    crossing = f"{amount(traffic.bytes, 'B')} in {plural(traffic.values, 'value')}"
    if empty := coverage.empty_regions:
        crossing += f", besides what only passes through {plural(empty, 'region')} with no operator"
    return f"Crossing the edges of regions: {crossing}." if traffic.values else ""


def caveats(coverage: Coverage) -> list[str]:
    counts_composites = not coverage.placements.has_regions and coverage.offloaded.operators
    notes = [NO_REGIONS] if counts_composites else []
    if disputed := sum(own.operators for target, own in coverage.shares.items() if is_disputed(target)):
        notes.append(f"The offloaded count includes {plural(disputed, 'operator')} whose annotations disagree.")
    placements, host = coverage.placements, {graph.nodes[index].op for graph, index in coverage.host_calls()}
    if not placements.deciding and (coverage.regions or EXTERNAL_CALL in host):
        notes.append(PARTITIONED_EARLIER)
    if host & ALLOCATIONS:
        notes.append(LOWERED)
    return notes + size_notes([coverage.total.work, coverage.traffic.bytes])


def target_rows(coverage: Coverage) -> list[list[str]]:
    """Target, operators, work and regions. The host is last."""
    return [
        [
            target_label(target),
            f"{own.operators:,}",
            work_amount(own.work) + (f" ({part})" if (part := share(own.work, coverage.total.work)) else ""),
            f"{coverage.regions[target]:,}" if coverage.regions[target] else "",
        ]
        for target, own in sorted(coverage.shares.items(), key=lambda item: (item[0] == HOST, -item[1].work.estimate))
    ]


def row_title(row: HostRow) -> str:
    listed = row.groups[:LISTED_OPERATORS]
    rest = row.count - sum(len(group.names) for group in listed)
    title = ", ".join(group.op + captions.times(len(group.names)) for group in listed)
    return title + (f" and {rest:,} more" if rest else "")


def row_extent(coverage: Coverage, row: HostRow) -> str:
    part = share(row.work, coverage.total.work)
    return work_amount(row.work) + (f", {part} of the work" if part else "")


def change_line(change: OffloadChange) -> str:
    def moved(noun: str, before: int, after: int) -> str:
        return f"{noun} {before:,} → {after:,}" if before != after else f"{noun} stay at {after:,}"

    before, after = change.before, change.after
    host = moved("Host operators", before.on_host.operators, after.on_host.operators)
    return f"{host}; {moved('regions', before.regions.total(), after.regions.total())}"


def change_rows(change: OffloadChange) -> list[list[str]]:
    """Rows of a label, the value before and the value after."""
    sides = change.before, change.after
    return [
        ["host operators", *(f"{side.on_host.operators:,} of {side.total.operators:,}" for side in sides)],
        [
            "work offloaded",
            *(share(side.offloaded.work, side.total.work) or work_amount(side.offloaded.work) for side in sides),
        ],
        ["regions", *(f"{side.regions.total():,}" for side in sides)],
        ["crossing between them", *(amount(side.traffic.bytes, "B") for side in sides)],
    ]


def count_text(count: int | None) -> str:
    return "not there" if count is None else f"{count:,}"


def placement_words(analysis: TraceAnalysis, placement: Placement, pattern_pass: str) -> Prose:
    if placement.ending is Ending.RAISED:
        would = say(" {} would have taken it.", name(placement.composite)) if placement.composite else ""
        return say("{} raised, so nothing was offloaded.{}", name(pattern_pass), would)
    if is_disputed(placement.target):
        inside = say(" in composite {}, and", name(placement.composite)) if placement.composite else ""
        return say("It is{} in a region of {}.", inside, target_words(placement.target))
    if placement.ending is Ending.COMPOSITE:
        on_host = ", on the host" if placement.is_on_host else ""
        target = ", offloaded to " + name(placement.target) if placement.target else on_host
        return say("It is in composite {}{}.", name(placement.composite), target)
    if placement.ending is Ending.OFFLOADED:
        template = "It is offloaded to {} without a composite: that target takes this operator by itself."
        return say(template, name(placement.target))
    if placement.lost_at:
        return "It is not offloaded. " + nodes.lost_words(analysis, placement.lost_at)
    return plain("It stays on the host.")


def decision_words(analysis: TraceAnalysis, placements: Placements, op: str, decision: Decision) -> Prose:
    reason = _reason(analysis, placements, op, decision) + (misses.VALUES_VARY if decision.varies else "")
    if not decision.obstructs:
        return reason
    path, (listed, number) = decision.obstructs
    miss = misses.reason_at(analysis.explanation(path), listed, number)
    return say("{} It also keeps {} from matching: {}", reason, name(listed.name), miss)


def _reason(analysis: TraceAnalysis, placements: Placements, op: str, decision: Decision) -> Prose:
    step = analysis.steps[decision.step] if decision.step else None
    the_pass = say("{} (step {})", name(step.name), str(decision.step)) if step else plain("A later pass")
    if decision.site and decision.step:
        return _missed(analysis, placements, op, decision)
    if decision.cause is Cause.TARGET_CHECK and decision.rule:
        return decision.rule.message
    if decision.cause is Cause.ERROR:
        culprit = " on " + joined(" and ", map(name, decision.names)) if decision.names else ""
        rule_said = " " + decision.rule.message if decision.rule and decision.rule.message else ""
        return say("{} raised{}, so it offloaded nothing.{}", the_pass, culprit, rule_said)
    if decision.cause is Cause.LATER_PASS and step and step.status is StepStatus.UNCHANGED:
        return say("{} returns the module that it was given.", the_pass)
    if decision.cause is Cause.LATER_PASS:
        did = "took it back from its target" if decision.was_offloaded else "made it, after the passes that offload"
        return say("{} {}.", the_pass, did)
    if decision.cause is Cause.NO_TARGET:
        return _without_target(decision.names[0], step.targets if step else None)
    if decision.cause is Cause.UNEXPLAINED and decision.rule:
        template = (
            "{}'s rule accepts it when asked again, and TVM left it on the host. TVM is right; we cannot say why."
        )
        return say(template, name(decision.rule.target))
    if decision.cause is Cause.UNEXPLAINED:
        return say("This trace does not hold why {} left it. Record it again from its source.", the_pass)
    rule = _no_rule(placements, decision)
    if decision.names:
        more = f" and {len(decision.names) - LISTED_ENTRIES} more" if len(decision.names) > LISTED_ENTRIES else ""
        entries = joined(", ", map(name, decision.names[:LISTED_ENTRIES])) + more
        verb = "does" if len(decision.names) == 1 else "do"
        return say("The table has {} only in {}, which {} not match here{}.", name(op), entries, verb, rule)
    if any(deciding.table for deciding in placements.deciding.values()):
        return say("No entry mentions {}{}.", name(op), rule)
    return say("No pattern pass ran{}.", rule) if rule else plain("No pass that offloads was recorded.")


def _missed(analysis: TraceAnalysis, placements: Placements, op: str, decision: Decision) -> Prose:
    assert decision.site and decision.step
    listed, number = decision.site
    reason = misses.reason_at(analysis.explanation(decision.step), listed, number)
    others = len(listed.miss.also) if listed.miss.holds < 1 else 0  # or else they are remarks
    more = f" {plural(others, 'more thing')} {'differs' if others == 1 else 'differ'}." if others else ""
    if listed.miss.is_far:
        template = "No entry matches it{}. The nearest is {}: {}{}"
        return say(template, _no_rule(placements, decision), name(listed.name), reason, more)
    return say("{} misses it. {}{}", name(listed.name), reason, more)


def _no_rule(placements: Placements, decision: Decision) -> Prose:
    """A clause such as ", and npu has no rule for it". Empty if no target's rules were asked."""
    asked = (step for step in placements.deciding.values() if step.annotates and step.rules is not None)
    targets = list(dict.fromkeys(target for step in asked for target in step.targets))
    if not targets:
        return Prose()
    return say(
        ", and {} {} no rule for it", joined(" and ", map(name, targets)), "has" if len(targets) == 1 else "have"
    )


def _without_target(composite: str, targets: list[str] | None) -> Prose:
    opening, (target, dot, _) = say("It is in composite {}, ", name(composite)), composite.partition(".")
    if targets is None:
        return opening + "and no later pass puts that in a region."
    if not dot:
        return opening + say(
            "whose name does not begin with a target, as {} does.", name(f"{''.join(targets[:1])}.{composite}")
        )
    if target not in targets and targets:
        return opening + say("and AnnotateTarget was given {}, not {}.", joined(", ", map(name, targets)), name(target))
    return opening + "which AnnotateTarget left on the host."
