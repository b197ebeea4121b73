"""Tells when one of the files that a source was made from has been saved."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from passlens.passes.protocol.stamps import stamp_of


class WatchedFiles:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._stamps: dict[Path, str] = {}
        self._written: set[Path] = set()  # files that the source writes; watching them would rerun it for ever

    def add(self, paths: Iterable[Path]) -> None:
        """A link is watched as well as the file that it points to."""
        new = {spelling for path in paths for spelling in (path.parent.resolve() / path.name, path.resolve())}
        with self._lock:
            self._stamps.update({path: stamp_of(path) for path in new - self._stamps.keys()})

    def note_run(self, read: dict[Path, str], written: set[Path]) -> bool:
        """Watches the files that a run read but did not write. Returns whether a new one has changed since."""
        with self._lock:
            self._written |= {path.resolve() for path in written}
            known = self._written | self._stamps.keys()
            new = {path: stamp for path, stamp in read.items() if path.resolve() not in known}
            self.add(new)
            for path in self._written:
                self._stamps.pop(path, None)
        return any(stamp_of(path) != stamp for path, stamp in new.items())

    def _folders(self) -> set[Path]:
        with self._lock:
            return {path.parent for path in self._stamps}

    def saves(self, closing: threading.Event, is_broken: Callable[[], bool]) -> Iterator[None]:
        """Yields once at the start, and then after each save."""
        import watchfiles

        is_first = True
        while not closing.is_set():
            # Watch folders, since editors save by replacing files. After a failed run, any .py file may be the fix.
            folders = self._folders()
            changes = watchfiles.watch(
                *filter(Path.is_dir, folders),
                watch_filter=lambda _, name: Path(name) in self._stamps or (name.endswith(".py") and is_broken()),
                recursive=False,
                stop_event=closing,
                rust_timeout=50,
                yield_on_timeout=True,
                raise_interrupt=False,
                ignore_permission_denied=True,
            )
            # The first turn comes once the watcher is running. The stamps then show any save before that.
            for turn, changed in enumerate(changes):
                was_missed = (changed or not turn) and self._restamp()
                if changed or was_missed or is_first:
                    is_first = False
                    yield
                if folders != self._folders():
                    break

    def _restamp(self) -> bool:
        """Updates the stamps, and returns whether any has changed."""
        with self._lock:
            changed = {path: now for path, stamp in self._stamps.items() if (now := stamp_of(path)) != stamp}
            self._stamps.update(changed)
        return bool(changed)
