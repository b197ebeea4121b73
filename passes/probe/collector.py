"""Python's cycle collector, set for a program that builds large graphs and few cycles."""

import gc


def collect_rarely() -> None:
    """At the default setting the collector rescans every node many times over, and time grows faster than the graph."""
    gc.set_threshold(200_000, 20, 20)
