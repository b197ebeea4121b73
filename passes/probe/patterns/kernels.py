"""Patterns over `call_tir`, in a module whose operators have not been lowered to kernels yet."""

from __future__ import annotations

import re
from typing import Iterator

from ...protocol.kinds import CONSTRAINTS, Cause, NodeKind, PartKind
from ...protocol.operators import short_name
from ...protocol.prose import name, say
from .misses import MissedSite, refused
from .pass_rules import Obstacle
from .pattern import Part, global_name
from .reasons import Reason, Reasons
from .sites import SiteGraph

CALL_TIR = "relax.call_tir"
_RENAMED = {"permute_dims": "transpose", "astype": "cast", "concat": "concatenate", "negative": "tir_negative"}


def _kernel_names(part: Part) -> Iterator[str]:
    """Of the kernels at which the pattern may end. An empty name stands for any kernel."""
    if part.kind is PartKind.ALT or part.kind in CONSTRAINTS:
        yield from (found for child in part.children for found in _kernel_names(child))
    elif part.kind is PartKind.CALL and CALL_TIR in part.operators:
        yield global_name(part.children[1].obj) if len(part.children) > 1 else ""


def _becomes(op: str, kernel: str) -> bool:
    """LegalizeOps names a kernel after its operator, and FuseTIR after the last of several. A number may follow."""
    own = _RENAMED.get(short_name(op), short_name(op))
    return not kernel or bool(re.fullmatch(rf"(tir_|fused_(\w+_)?)?{re.escape(own)}\d*", kernel))


def unlowered(root: Part, graph: SiteGraph, reasons: Reasons) -> Iterator[MissedSite]:
    kernels = [*_kernel_names(root)]
    calls = [site for site in graph.sites if site.kind is NodeKind.CALL] if kernels else []
    if any(site.op == CALL_TIR for site in calls):
        kernels = [*filter(None, kernels)]  # any operator would be a site
    for site in (site for site in calls if site.op != CALL_TIR and not site.owner):
        for kernel in [kernel for kernel in kernels if _becomes(site.op, kernel)][:1]:
            expected, found = say("a call_tir of {}", name(kernel) if kernel else "any kernel"), reasons.phrase(site)
            message = say("Expected {}, found {}, which is not lowered to a kernel yet.", expected, found)
            obstacle = Obstacle.NOT_FUSED if kernel.startswith("fused_") else None
            reason = Reason(Cause.OP, site, message, expected, found, root, site.op, obstacle=obstacle, merge_key="")
            miss = refused(graph.function, site, {}, reason)
            miss.partial.missed = miss.partial.weight  # only the operator is known to be the right one
            yield miss
