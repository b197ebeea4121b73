"""Runs an importer in a child, and says whether it raises as it did on the whole model."""

from __future__ import annotations

from typing import Any, Callable

from ...error_text import origin_of
from ...shrinking.trials import Budget


class ImportTrials:
    def __init__(self, error: BaseException, budget: Budget) -> None:
        self.origin, self.budget = origin_of(error), budget

    def origin_with(self, work: Callable[[], Any]) -> Any:
        """None if it does not raise."""

        def origin() -> str | None:
            try:
                work()
            except Exception as error:  # noqa: BLE001 - an importer raises anything
                return origin_of(error)
            return None

        return self.budget.in_child(origin)

    def raises_at_any_cost(self, work: Callable[[], Any]) -> bool:
        return bool(self.origin_with(work) == self.origin)

    def still_raises(self, work: Callable[[], Any]) -> bool:
        self.budget.check()
        return self.raises_at_any_cost(work)

    def gets_through(self, work: Callable[[], Any]) -> bool:
        self.budget.check()
        return self.origin_with(work) is None
