"""Tells whether a file has changed, without reading it."""

from __future__ import annotations

import os


def stamp_of(path: str | os.PathLike[str]) -> str:
    """Empty for a file that is not there."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return ""
    return f"{status.st_mtime_ns} {status.st_size} {status.st_ino}"
