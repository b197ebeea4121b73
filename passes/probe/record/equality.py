"""Whether a pass has changed its module."""

from __future__ import annotations

from typing import Any

from ...protocol.ir import SnapshotKey
from ...protocol.records import Equality
from .. import compat
from ..error_text import TVM_ERRORS
from ..snapshots import Snapshots
from .shared_nodes import shared_nodes


def compare_modules(
    snapshots: Snapshots, before: Any, before_key: SnapshotKey, after: Any, after_key: SnapshotKey, thorough: bool
) -> Equality:
    """TVM's structural_equal, unless the pass edited its input so that there is nothing left to compare with."""
    try:
        if not compat.structural_equal(before, after):
            mismatch = compat.mismatch_path(before, after)[-300:] if thorough else ""
            return Equality(False, mismatch, shared_nodes(snapshots, before, after))
    except TVM_ERRORS:  # some objects in a module have no structural equality
        return Equality()
    if thorough and before_key != after_key and snapshots.take(before, thorough=True) != before_key:
        snapshots.take(after, thorough=True)
        return Equality()
    return Equality(True)


def same_functions(earlier: Any, mod: Any) -> bool:
    old, new = compat.functions_of(earlier), compat.functions_of(mod)
    has_more_than_functions = any(
        compat.attr_items(module.attrs)
        or compat.module_part(module, "global_infos")
        or compat.module_part(module, "type_definitions")
        for module in (earlier, mod)
    )
    return (
        not has_more_than_functions and old.keys() == new.keys() and all(old[name].same_as(new[name]) for name in old)
    )
