"""Ranks the misses of all the pattern passes of one pipeline together."""

from __future__ import annotations

from collections.abc import Sequence

from passlens.passes.analysis.patterns.explanations import FAULTS, Explanation, ListedMiss, importance
from passlens.passes.trace import Place


def _last_places(explanation: Explanation, listed: ListedMiss) -> set[tuple[int, Place]]:
    """The miss's operators that stay on the host, where the pipeline leaves them. Each pass has its own places."""
    left = filter(explanation.is_left, explanation.operators_of(listed))
    found = (explanation.placements.last_seen(place, explanation.input) for place in left)
    return {(version.number, place) for version, place, _ in found}


def joint_headline(explanations: Sequence[Explanation]) -> list[tuple[Explanation, ListedMiss]]:
    """Of the misses that matter in each pass, those that tell something that a more important one has not."""
    steps = [explanation.step for explanation in explanations]
    settled = {entry.name for step in steps for entry, result in zip(step.table, step.explanation) if result.matches}
    candidates = [(explanation, listed) for explanation in explanations for listed in explanation.headline]
    chosen = []
    reported: set[tuple[int, Place]] = set()
    for explanation, listed in sorted(candidates, key=lambda pair: importance(pair[1])):
        places = _last_places(explanation, listed)
        if listed.miss.cause in FAULTS or listed.name not in settled or places - reported:
            chosen.append((explanation, listed))
            settled.add(listed.name)
            reported |= places
    return chosen


def by_importance(explanations: Sequence[Explanation]) -> list[Explanation]:
    """The passes whose misses matter come first, and then the others, from the last."""
    return [*dict.fromkeys([*(explanation for explanation, _ in joint_headline(explanations)), *explanations[::-1]])]
