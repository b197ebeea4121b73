"""The words for a target. A region whose begin and end annotations disagree has several, as in "dsp / default"."""

from __future__ import annotations

from passlens.passes.graph.regions import HOST, TARGET_SEPARATOR
from passlens.passes.trace import Prose, joined, name, plain


def is_disputed(target: str) -> bool:
    return TARGET_SEPARATOR in target


def target_words(target: str) -> Prose:
    """As in "npu", "the host", or "dsp or the host (the annotations disagree)"."""
    named = (plain("the host") if one in ("", HOST) else name(one) for one in target.split(TARGET_SEPARATOR))
    return joined(" or ", named) + (" (the annotations disagree)" if is_disputed(target) else "")


def target_label(target: str) -> str:
    """For a table or a legend: "npu", "host", or "dsp or host (annotations disagree)"."""
    named = " or ".join("host" if one in ("", HOST) else one for one in target.split(TARGET_SEPARATOR))
    return f"{named} (annotations disagree)" if is_disputed(target) else named
