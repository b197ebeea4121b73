"""The words for a fix: what to do, and what TVM did with it."""

from __future__ import annotations

from passlens.passes.trace import Fix, FixKind, FixStatus, Miss, Prose, Step, joined, name, plain, say

LISTED_COSTS = 4


def fix_sentence(step: Step, position: int, miss: Miss, fix: Fix) -> Prose:
    if fix.released_text:
        return plain(fix.released_text)
    if fix.status is FixStatus.FAILED:
        return say("Tried: {}, but {}.", fix.proposal.lowered(), fix.obstacle)
    if fix.status is FixStatus.UNTRIED and fix.obstacle:
        return say("Not tried: {}, because {}.", fix.proposal, fix.obstacle)
    if fix.status is FixStatus.UNTRIED:
        return say("{}: {}.", "Untested hint" if fix.kind is FixKind.ADVICE else "Not tried", fix.proposal)
    before, after = step.explanation[position].matches, fix.counts[position]
    values = " (tried with made-up values)" if fix.parameters else ""
    sites = f", at {fix.sites:,} of these {miss.count:,} sites" if fix.sites < miss.count else ""
    gain = f"matches go from {before} to {after} (+{after - before}){sites}"
    sentence = say("{}{}: {}.{}", fix.proposal, values, gain, _other_entries(step, position, fix))
    raising = joined(" and ", (name(entry.name) for at, entry in enumerate(step.table) if at in fix.without))
    return sentence + say(" This leaves out {}, on which the pass still raises.", raising) if raising else sentence


def applied_sentence(step: Step, position: int, fix: Fix) -> Prose:
    proposal = Prose(tuple(piece for piece in fix.proposal.lowered().pieces if not piece.node))
    values = ", with made-up values" if fix.parameters else ""
    gain = f"Its matches go from {step.explanation[position].matches} to {fix.counts[position]}"
    template = "Applied for {}: {}{}. {}.{}"
    return say(template, name(step.table[position].name), proposal, values, gain, _other_entries(step, position, fix))


def _other_entries(step: Step, position: int, fix: Fix) -> Prose:
    """How the fix changes the other entries' match counts, losses first."""
    changes = [
        (after > result.matches, say("{} goes from {} to {}", name(entry.name), result.matches, after))
        for number, (entry, result, after) in enumerate(zip(step.table, step.explanation, fix.counts))
        if number != position and after != result.matches
    ]
    if not changes and len(fix.counts) < len(step.table):
        return plain(" It was tried before the entries further down were edited.")
    if not changes:
        return plain(" No other count in this table changes." if len(step.table) > 1 else "")
    changes.sort(key=lambda change: change[0])
    rest = f", and {len(changes) - LISTED_COSTS} more change" if len(changes) > LISTED_COSTS else ""
    listed = joined(", ", (words for _, words in changes[:LISTED_COSTS]))
    has_loss = not changes[0][0]
    # The loss may be the work of a required pass, which a direct call would not run.
    how = " That is in a Sequential, which also runs the required passes." if has_loss and fix.passes else ""
    return say(" {} {}{}.{}", "But" if has_loss else "Also,", listed, rest, how)
