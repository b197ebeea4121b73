"""How a sentence names nodes, as in "%3 (conv1), %7 in @helper and 5 more"."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.correspondence import LostAt
from passlens.passes.graph.diff.change import ChangeKind
from passlens.passes.graph.names import NodeName
from passlens.passes.trace import NodeId, PieceKind, Prose, joined, name, plain, say

LISTED = 4
LISTED_WITH_LAYERS = 2


def printed(node: NodeName, within: str | None) -> Prose:
    """What to look for in TVM's text, for a reader who is looking at the function `within`."""
    function = name(f"@{node.function}")
    if not node.printed:
        words = say("the result of {}", function) if node.is_result else Prose()
    else:
        words = name(node.printed) if node.function == within else say("{} in {}", name(node.printed), function)
    return Prose(tuple(replace(piece, node=NodeId(node.reference) or None) for piece in words.pieces))


def _with_layer(node: NodeName, within: str | None) -> Prose:
    words = printed(node, within)
    if words and node.layer:
        return say("{} ({})", words, name(node.short_layer))
    return words or (name(node.short_layer) if node.layer else words)


def listing(nodes: Sequence[NodeName], within: str | None, total: int | None = None) -> Prose:
    """The first few nodes, and how many more there are. Empty if none has a name."""
    limit = LISTED_WITH_LAYERS if any(node.layer for node in nodes[:LISTED]) else LISTED
    named = [words for node in nodes[:limit] if (words := _with_layer(node, within))]
    rest = (len(nodes) if total is None else total) - len(named)
    return joined(", ", named) + (f" and {rest:,} more" if named and rest > 0 else "")


def with_names(text: Prose, name_of: Callable[[NodeId], NodeName | None], within: str) -> Prose:
    """Fills in the nodes that a sentence mentions. Layers' names are long, so only the first is given."""
    parts, has_layer = [], False
    for piece in text.pieces:
        if piece.kind is not PieceKind.NODE:
            parts.append(Prose((piece,)))
        elif piece.node is not None and (node := name_of(piece.node)):
            layer = name(node.short_layer) if node.layer and not has_layer else Prose()
            has_layer |= bool(layer)
            if words := joined(", ", filter(None, [printed(node, within), layer])):
                parts.append(say(" ({})", words))
    return joined("", parts)


def lost_words(analysis: TraceAnalysis, lost_at: LostAt) -> Prose:
    if lost_at.step is None:
        return plain("This step was given another module, so the node cannot be followed to it.")
    the_pass = say("{} (step {})", name(analysis.steps[lost_at.step].name), lost_at.step)
    if lost_at.change is None:
        return say("It has no counterpart {} {}.", "after" if lost_at.is_forwards else "before", the_pass)
    verb = "made" if not lost_at.is_forwards else "removed" if lost_at.change.kind is ChangeKind.REMOVED else "replaced"
    return say("{} {} it: {}.", the_pass, verb, lost_at.change.message)
