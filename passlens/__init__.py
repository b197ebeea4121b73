"""A debugger for Apache TVM's graph passes: `explain`, `trace`, `diff`, `verify`, `show` and `record`."""

# pytest imports this file at every start, so the rest is loaded on first use.
from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from passlens.interface.functions import BadInput, RecordedBlock, Result, diff, explain, record, show, trace, verify

__version__ = "0.1.0"
__all__ = ["BadInput", "RecordedBlock", "Result", "diff", "explain", "record", "show", "trace", "verify"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from passlens.interface import functions

    return getattr(functions, name)


def __dir__() -> list[str]:
    return __all__
