"""Differences that TVM counts although the dataflow is equal: lets, aliases, kinds of variable, binding order."""

from __future__ import annotations

from collections.abc import Iterator

from passlens.passes.graph.diff.change import Change, ChangeKind
from passlens.passes.graph.diff.pairing import Pairing, increasing_run
from passlens.passes.graph.graph import Elided
from passlens.passes.trace import LEAVES, Binding, DialectName, plural

_BOUND = {
    Binding.NONE: "unbound",
    Binding.LET: "let-bound",
    Binding.DATAFLOW: "a dataflow variable",
    Binding.PLAIN: "a plain variable",
}


def form_changes(pairing: Pairing, is_regrouped: bool, is_patched: bool) -> Iterator[Change]:
    """These changes are only consequences after a regrouping, or in Relax after a patch, since both move bindings."""
    function, is_relay = pairing.right.function, pairing.right.trace.dialect is DialectName.RELAY
    words = {**_BOUND, Binding.NONE: "in graph form"} if is_relay else _BOUND
    bound = []
    for left, right in sorted(pairing.forward.items()):
        old, new = pairing.left.nodes[left], pairing.right.nodes[right]
        if old.bound != new.bound and new.kind not in LEAVES:
            message = f"a value that was {words[old.bound]} is now {words[new.bound]}"
            follows = is_regrouped or (is_patched and not is_relay)
            yield Change(ChangeKind.REGROUPED, function, message, consequence=follows, left=[left], right=[right])
        elif old.bound:
            bound.append((left, right))
    in_order = set(increasing_run([right for _, right in bound]))
    for left, right in (pair for position, pair in enumerate(bound) if position not in in_order):
        title = pairing.right.nodes[right].title
        message = f"the binding order differs: {title} moved"
        yield Change(
            ChangeKind.REGROUPED, function, message, op=title, consequence=is_regrouped, left=[left], right=[right]
        )
    for kind in Elided:
        before, after = pairing.left.elided[kind], pairing.right.elided[kind]
        if before != after:
            message, follows = _count_change(kind, before, after), is_regrouped or is_patched
            yield Change(
                ChangeKind.REGROUPED, function, message, before=str(before), after=str(after), consequence=follows
            )


def _count_change(kind: Elided, before: int, after: int) -> str:
    if before and after:
        return f"{plural(after, kind)}, where there {'was' if before == 1 else 'were'} {before:,}"
    return f"{plural(before or after, kind)} {'added' if after else 'removed'}"
