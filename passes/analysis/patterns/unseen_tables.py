"""Pattern passes that ran, but whose tables were not recorded and cannot be read back from TVM."""

from __future__ import annotations

from passlens.passes.trace import StepStatus, Trace

_PATTERN_PASSES = ("MergeComposite", "FuseOpsByPattern")


def unseen_tables(trace: Trace) -> list[str]:
    """A warning for each such pass."""
    ran = (step for _, step in trace.walk() if step.status is not StepStatus.SKIPPED)
    return [
        f"{name} was not made while passlens listened, so its table is not known and its misses cannot be explained. "
        f'Make it inside `record()`, a test, or a function given as `passes`; or write "{name}" in its place, and give '
        "`patterns`."
        for name in sorted({step.name for step in ran if step.name in _PATTERN_PASSES and not step.table})
    ]
