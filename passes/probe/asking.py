"""Waits for the app's next question, which only the app can choose because it can follow nodes."""

from __future__ import annotations

import os
import time
from typing import Any, Callable

from ..protocol.records import Record
from .channel import Channel
from .checkpoint import JobReader

POLL_SECONDS = 0.002


def next_question(channel: Channel, path: str, awaited: Callable[[str], Record]) -> Any:
    """None when there are no more."""
    if os.path.exists(path):
        os.remove(path)
    channel.send(awaited(path))
    if channel.is_broken:
        return None
    while not os.path.exists(path):
        time.sleep(POLL_SECONDS)
    with open(path, "rb") as file:
        return JobReader(file).load()
