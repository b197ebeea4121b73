"""Finds the node at which some work on a module raises, where nothing more is asked."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, Callable

from ...protocol.ir import Culprit, NodeId
from ..children import Death, in_child
from ..names import original_name
from ..scopes import Scopes
from ..snapshots import Snapshots
from .parts import Shrinker
from .stages import Stage
from .trials import Budget, OutOfBudget, Rerunner, Trials

MAX_SECONDS = 60


def first_node_to_raise(snapshots: Snapshots, mod: Any, attempt: Callable[[Any], Any]) -> Culprit | None:
    """None if `attempt` raises whatever the module holds."""

    def search() -> Culprit | None:
        rerunner, stages = Rerunner(snapshots.dialect, Budget(MAX_SECONDS)), [Stage("", attempt, Scopes.current())]
        with snapshots.channel.reporting_faults("looking for the place of an error"), suppress(OutOfBudget):
            if raised := rerunner.outcome(lambda: mod, stages):
                shrinker = Shrinker(mod, Trials(rerunner, stages, raised), snapshots.values)
                if shrinker.shrink() and (name := shrinker.guilty):
                    part = shrinker.parts[name]
                    last = NodeId(str((part.calls or part.kept)[-1])) if part else None
                    return Culprit(original_name(part.home if part else name), last)
        return None

    found = in_child(search, 2 * MAX_SECONDS)
    return None if isinstance(found, Death) else found
