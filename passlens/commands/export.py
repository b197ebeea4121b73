from __future__ import annotations

from pathlib import Path
from typing import Any

from passlens.commands.common import exit_status, record
from passlens.commands.streams import tell
from passlens.commands.verify import numbers_status
from passlens.passes.analysis.trace_analysis import TraceAnalysis, entry_positions
from passlens.passes.inputs.options import Options
from passlens.passes.protocol.boundaries import FixScope
from passlens.passes.protocol.job import Questions
from passlens.passes.protocol.numerics import VerifyOptions
from passlens.viz.diagram.view import ViewKind, ViewRequest
from passlens.viz.export.files import Export, FileFormat, format_of, write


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
    **switches: Any,
) -> int:
    file_format, kind = format_of(output, sources), ViewKind(view) if view else None
    if kind is ViewKind.NUMBERS and not options.verify_options:
        options.verify_options = VerifyOptions()
    kind = kind or (ViewKind.NUMBERS if options.verify_options and not pattern else None)
    options.always_partition = kind is ViewKind.EXPLAIN
    holds_everything, is_comment = (
        file_format in (FileFormat.HTML, FileFormat.TRACE),
        file_format is FileFormat.MARKDOWN,
    )
    options.shows_fixes = holds_everything or kind is ViewKind.EXPLAIN or bool(pattern)
    is_pair = len(sources) == 2 or bool(options.base_patterns)
    options.explain = options.shows_fixes or switches["misses"] or (is_comment and (is_pair or not kind))
    if not holds_everything:
        options.scope = Questions(asks_targets=is_pair, fixes_for_entry=pattern, fixes_for_success=bool(pattern))
    if kind is ViewKind.BOUNDARIES:
        options.always_partition, options.always_fuse, options.shows_fixes = True, step is None, True
    if holds_everything or kind is ViewKind.BOUNDARIES:
        options.scope.remedies = FixScope(step, only_boundaries=True) if kind is ViewKind.BOUNDARIES else FixScope()
    recording = record(sources, options, step)
    analysis, step = TraceAnalysis(recording.trace), None if is_pair else step
    kind = kind or (ViewKind.DIFF if analysis.first_comparison() else ViewKind.EXPLAIN if pattern else ViewKind.GRAPH)
    if analysis.sides and kind is ViewKind.EXPLAIN and (pattern or not (is_comment and analysis.offload_change)):
        analysis = analysis.sides[1]  # one picture explains one run
    if analysis.sides and kind is ViewKind.BOUNDARIES:
        analysis = analysis.sides[1]
    entry = None
    if pattern:
        explanation = analysis.chosen_explanation(step, pattern)
        entry, step = entry_positions(explanation, pattern)[0], explanation.path if kind is ViewKind.EXPLAIN else step
    request = ViewRequest(kind, step, entry=entry, **switches)
    for path in write(analysis, Export(request, theme, has_pictures=pictures), output, recording.files):
        tell(f"Wrote {path}")
    for number, failed in enumerate(recording.trace.steps):
        if failed.error:
            tell(f"passlens: step {number}, {failed.name}, failed: {failed.error}")
    return (numbers_status(analysis) if options.verify_options and strict else 0) or exit_status(recording, strict)
