"""The signals by which CI, or a terminal that closes, asks a program to end."""

from __future__ import annotations

import signal


def endings() -> list[signal.Signals]:
    """Leaves out a signal that is ignored, as SIGHUP is under nohup."""
    known = (getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name))
    return [number for number in known if signal.getsignal(number) is not signal.SIG_IGN]
