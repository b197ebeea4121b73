"""Finds a few items, among many that are in order, that are enough for a failure."""

from __future__ import annotations

from typing import Callable, Generic, Iterable, Sequence, TypeVar

Item = TypeVar("Item")
FEW = 8


class Bisection(Generic[Item]):
    """`kept` is always a list with which `fails` was true, also after `fails` has raised."""

    def __init__(self, items: Sequence[Item], fails: Callable[[list[Item]], bool]) -> None:
        self.kept = [*items]
        self._fails = fails
        self._passing: set[tuple[Item, ...]] = set()

    def take(self, items: Iterable[Item]) -> bool:
        candidate = [*items]
        if candidate != self.kept and ((*candidate,) in self._passing or not self._fails(candidate)):
            self._passing.add((*candidate,))
            return False
        self.kept = candidate
        return True

    def halve(self) -> None:
        """All the halves together cost about as much as the whole, where each prefix may cost that much."""
        while len(items := self.kept) > FEW:
            half, quarter = len(items) // 2, len(items) // 4
            if not any(map(self.take, (items[:half], items[quarter : quarter + half], items[half:]))):
                return

    def drop_last(self) -> None:
        """Leaves the shortest prefix that fails. Its last item is then the first one with which it fails."""
        items, passing = self.kept, 0
        while len(self.kept) - passing > 1:
            middle = (passing + len(self.kept)) // 2
            passing = passing if self.take(items[:middle]) else middle

    def drop_others(self, needed: int = 1) -> None:
        """Drops runs that halve in length, of all but the last `needed` items."""
        length = len(self.kept) - needed
        while length > 0:
            start = 0
            while start < (end := min(start + length, len(self.kept) - needed)):
                start = start if self.take(self.kept[:start] + self.kept[end:]) else end
            length = min(length // 2, len(self.kept) - needed)
