"""How the app and a probe talk: through two files, which works on every system and leaves a script its terminal.

The probe appends records to the channel's file, one a line. The app puts a pickled request in a file beside it, which
the probe removes. The record `Answer` ends the work on a request, and only then may the app send the next.
"""

from __future__ import annotations

import time

PICKLE_PROTOCOL = 5  # Python 3.8's newest


def request_file(channel: str) -> str:
    return f"{channel}.request"


def pause(since: float, longest: float = 0.01) -> None:
    """Sleeps between two polls: briefly at first, so that a quick reply is seen at once."""
    time.sleep(min(max((time.monotonic() - since) / 10, 0.001), longest))
