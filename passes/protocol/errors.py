"""The one error that users see: its text is the whole message, and the exit status is 2."""

from __future__ import annotations

import difflib
from typing import Iterable


class BadInput(Exception):
    pass


class BadOption(BadInput):
    """The value of one option cannot be used. `check` then gives the line that sets it."""

    def __init__(self, option: str, text: str) -> None:
        super().__init__(text)
        self.option = option  # as passlens.toml spells it


class OpenShapes(BadInput):
    """A model's inputs have symbolic sizes, and the page asks the user for their values."""

    def __init__(self, text: str, inputs: dict[str, list[int | str]]) -> None:
        super().__init__(text)
        self.inputs = inputs  # an open size goes by its name


def near_name(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing."""
    by_lower = {candidate.lower(): candidate for candidate in known}
    near = difflib.get_close_matches(name.lower(), by_lower, 1)
    return f" Did you mean {by_lower[near[0]]}?" if near else ""
