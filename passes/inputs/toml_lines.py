"""Finds the line of a value in a TOML file, whose reader keeps no positions."""

from __future__ import annotations

import functools
import operator

import msgspec

Keys = tuple[str | int, ...]  # the way from the top of the file to a value


def line_of(text: str, keys: Keys) -> int:
    """The line after the longest start of the file that lacks the value."""
    lines, found = text.split("\n"), 1
    for count in range(1, len(lines) + 1):
        try:
            functools.reduce(operator.getitem, keys, msgspec.toml.decode("\n".join(lines[:count]) + "\n"))
        except LookupError:
            found = count + 1
        except msgspec.DecodeError:  # it ends inside a value
            continue
        else:
            return found
    return 1
