"""A debugger for Apache TVM's graph passes.

    result = passlens.explain(mod, patterns)
    result.patterns[0].misses[0].cause

`passlens.types` names the types of the objects inside a result.
"""

# pytest imports this file at every start, so the rest is loaded on first use.
from __future__ import annotations

from typing import TYPE_CHECKING

__version__ = "0.1.0"
__all__ = [
    "check", "coverage", "diff", "explain", "record", "reduce", "show", "suggest", "trace", "verify",
    "BadInput", "RecordedBlock", "Result", "types",
    "BoundariesResult", "CheckResult", "CoverageResult", "DiffResult", "ExplainResult",
    "ReduceResult", "SuggestResult", "TraceResult", "VerifyResult",
]  # fmt: skip

if TYPE_CHECKING:
    from passlens import types
    from passlens.interface.functions import (
        RecordedBlock,
        check,
        coverage,
        diff,
        explain,
        record,
        reduce,
        show,
        suggest,
        trace,
        verify,
    )
    from passlens.interface.results import (
        BoundariesResult,
        CheckResult,
        CoverageResult,
        DiffResult,
        ExplainResult,
        ReduceResult,
        Result,
        SuggestResult,
        TraceResult,
        VerifyResult,
    )
    from passlens.passes.trace import BadInput
else:  # a type checker that saw __getattr__ would accept any misspelt name

    def __getattr__(name: str) -> object:
        import importlib

        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        if name == "types":
            return importlib.import_module("passlens.types")
        return getattr(importlib.import_module("passlens.interface.functions"), name)  # it imports the other names


def __dir__() -> list[str]:
    return __all__
