"""`export`: writes a picture, an animation, a comment, an offline page or a trace."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from passlens.commands.common import Inputs, exit_status, writing
from passlens.commands.streams import tell
from passlens.commands.verify import numbers_status
from passlens.passes.analysis.trace_analysis import entry_positions
from passlens.passes.inputs.options import Options
from passlens.passes.inputs.sources import open_source
from passlens.passes.protocol.boundaries import FixScope
from passlens.passes.protocol.numerics import VerifyOptions
from passlens.passes.protocol.plan import Plan
from passlens.passes.trace import BadInput
from passlens.viz.diagram.selection import with_selection
from passlens.viz.diagram.view import Extent, Level, ViewKind, ViewRequest
from passlens.viz.export.files import Export, FileFormat, format_of, write
from passlens.viz.reports.captions import error_line


def export(
    sources: list[str],
    options: Options,
    step: str | None,
    output: Path,
    strict: bool,
    view: str | None,
    pattern: str | None,
    theme: str,
    pictures: bool,
    level: str | None,
    select: tuple[str, ...],
    whole: bool,
    **switches: Any,
) -> int:
    file_format, kind = format_of(output, sources), ViewKind(view) if view else None
    if file_format is FileFormat.GIF and (kind not in (None, ViewKind.GRAPH) or pattern or level or select):
        raise BadInput("an animation chooses its own views, so it takes no --view, --pattern, --level or --select.")
    verify = options.verify_options or (VerifyOptions() if kind is ViewKind.NUMBERS else None)
    kind = kind or (ViewKind.NUMBERS if verify and not pattern else None)
    holds_everything = file_format in (FileFormat.HTML, FileFormat.TRACE)
    is_comment = file_format is FileFormat.MARKDOWN
    is_pair, is_boundaries = len(sources) == 2 or bool(options.base_patterns), kind is ViewKind.BOUNDARIES
    shows_fixes = holds_everything or kind is ViewKind.EXPLAIN or bool(pattern)
    all_fixes = FixScope() if holds_everything else None
    plan = Plan(
        partitions=kind is ViewKind.EXPLAIN or is_boundaries,
        fuses=is_boundaries and step is None,
        explains=shows_fixes or switches["misses"] or (is_comment and (is_pair or not kind)),
        counts_funnels=holds_everything,
        locates_parts=holds_everything,
        asks_targets=holds_everything or is_pair,
        tries_fixes=shows_fixes or is_boundaries,
        fixes_for_entry=None if holds_everything else pattern,
        fixes_for_success=holds_everything or bool(pattern),
        pass_fixes=FixScope(step, only_boundaries=True) if is_boundaries else all_fixes,
        verify=verify,
    )
    inputs = Inputs([open_source(source) for source in sources], options)
    recording = inputs.record(plan, step, needs_module=kind not in (None, ViewKind.GRAPH) or bool(pattern))
    analysis, step = inputs.analysis_of(recording), None if is_pair else step
    kind = kind or (ViewKind.DIFF if analysis.first_comparison() else ViewKind.EXPLAIN if pattern else ViewKind.GRAPH)
    if analysis.sides and kind is ViewKind.EXPLAIN and (pattern or not (is_comment and analysis.offload_change)):
        analysis = analysis.sides[1]  # one picture explains one run
    if analysis.sides and kind is ViewKind.BOUNDARIES:
        analysis = analysis.sides[1]
    entry = None
    if pattern:
        explanation = analysis.chosen_explanation(step, pattern)
        entry, step = entry_positions(explanation, pattern)[0], explanation.path if kind is ViewKind.EXPLAIN else step
    extent = Extent.WHOLE if whole or (level and not select) else Extent.SELECTION if select else None
    request = ViewRequest(kind, step, entry=entry, level=Level(level) if level else None, extent=extent, **switches)
    request = with_selection(analysis, request, select) if select else request
    is_of_a_step = file_format is FileFormat.GIF and step is not None  # and so not of the trace's tour
    export = Export(request, theme, has_pictures=pictures, tour=[] if is_of_a_step else None)
    with writing(output):
        written = [*write(analysis, export, output, recording.files)]
    for path in written:
        tell(f"Wrote {path}")
    for steps in recording.trace.runs or [recording.trace.steps]:
        for number, failed in (pair for pair in enumerate(steps) if pair[1].error):
            tell(f"passlens: step {number}, {failed.name}, failed: {error_line(failed.error)}")
    return (numbers_status(analysis) if verify and strict else 0) or exit_status(recording, strict)
