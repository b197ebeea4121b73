"""Whether a pass has changed its module."""

from __future__ import annotations

from typing import Any

from ...protocol.ir import SnapshotKey
from ...protocol.records import Equality
from .. import compat
from ..error_text import TVM_ERRORS
from ..snapshots import Snapshots


def judge(
    snapshots: Snapshots, before: Any, before_key: SnapshotKey, after: Any, after_key: SnapshotKey, thorough: bool
) -> Equality:
    """TVM's structural_equal, unless the pass edited its input so that there is nothing left to compare with."""
    try:
        if not compat.structural_equal(before, after):
            return Equality(False, compat.mismatch_path(before, after)[-300:] if thorough else "")
    except TVM_ERRORS:  # some objects in a module have no structural equality
        return Equality()
    if thorough and before_key != after_key and snapshots.take(before, thorough=True) != before_key:
        snapshots.take(after, thorough=True)
        return Equality()
    return Equality(True)


def same_functions(held: Any, mod: Any) -> bool:
    old, new = compat.functions_of(held), compat.functions_of(mod)
    holds_more = any(
        compat.attr_items(each.attrs)
        or compat.module_part(each, "global_infos")
        or compat.module_part(each, "type_definitions")
        for each in (held, mod)
    )
    return not holds_more and old.keys() == new.keys() and all(old[name].same_as(new[name]) for name in old)
