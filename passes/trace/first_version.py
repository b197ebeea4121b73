"""Version 1 kept less of what TVM compares. Beside such a trace, the rest would read as differences."""

from __future__ import annotations

from passlens.passes.protocol.ir import FURTHER, WHOLE, WITHOUT_ATTRS, Counted
from passlens.passes.trace.trace import Trace


def forget_later_fields(trace: Trace) -> None:
    later = set(Counted)
    for key, (read, exact) in trace.types.items():
        trace.types[key] = read, exact.partition(FURTHER)[0]
    for name, attrs in trace.attrs.items():
        kept = [WHOLE] if WITHOUT_ATTRS in attrs else [each for each in attrs if each not in later]
        trace.attrs[name] = {each: attrs[each] for each in kept}
    for snapshot in trace.snapshots.values():
        for type_name, text in snapshot.definitions.items():
            snapshot.definitions[type_name] = text.partition(FURTHER)[0]
