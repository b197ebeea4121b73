"""What a command wants worked out. Each thing costs time, so a command asks only for what it shows or stores.

Runner(options, Plan(explains=True, tries_fixes=False, partitions=True)).record(sources)
"""

from __future__ import annotations

from dataclasses import dataclass

from .boundaries import FixScope
from .numerics import VerifyOptions


@dataclass(frozen=True)
class Plan:
    """The default records the steps and nothing else."""

    # Passes that passlens may add to the source's pipeline.
    partitions: bool = False  # the usual partitioning, if no pass takes the table
    only_matching: bool = False  # of that partitioning, just the pattern pass
    fuses: bool = False  # the usual fusion, if no pass fuses or forms regions

    records_inner_steps: bool = True  # of TVM's own passes
    pass_timeout: float | None = None  # for passes alone, in place of the user's timeout

    # Why patterns matched or missed. The fields after `explains` narrow it.
    explains: bool = False
    explains_at_once: bool = True  # as each pattern pass ends
    only_for_host: bool = False  # skip a table that leaves no operator on the host
    counts_funnels: bool = True
    asks_targets: bool = True  # also why AnnotateTarget's rules refused an operator

    locates_parts: bool = False  # in the source of each entry
    is_editable: bool = False  # also what the page needs in order to edit a table

    # Fixes, for the misses that are explained and for the passes in `pass_fixes`.
    tries_fixes: bool = True
    fixes_for_entry: str | None = None
    fixes_for_operator: str | None = None
    fixes_for_success: bool = True  # also where the entry has matches, and no operator is outside a composite
    fixes_come_last: bool = False  # so that all the steps can be shown first
    pass_fixes: FixScope | None = None  # for TVM's own passes, such as FuseOps
    only_excerpt: bool = False  # of a failure: find its place, and not what matters or what helps

    verify: VerifyOptions | None = None  # execute each step's modules and compare their results
    verifies_import: bool = True  # also compare step 0 with its model file, if it has one
