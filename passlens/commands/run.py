"""`run`: records the passes of an unmodified script."""

from __future__ import annotations

from pathlib import Path

from passlens.commands.streams import tell
from passlens.commands.verify import numbers_status
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.engine.listener import Listener
from passlens.passes.engine.own_engines import cache_folder
from passlens.passes.inputs.options import Options
from passlens.passes.protocol.boundaries import FixScope
from passlens.passes.protocol.plan import Plan
from passlens.passes.trace import BadInput
from passlens.passes.workflows.runner import Runner
from passlens.viz.diagram.view import ViewKind, ViewRequest
from passlens.viz.export.files import Export, FileFormat, format_of, write
from passlens.viz.reports import failures, numerics


def run(command: list[str], options: Options, output: Path | None, strict: bool, port: int, browser: bool) -> int:
    if command == ["-m"]:
        raise BadInput("-m needs the name of a module.")
    file_format = format_of(output) if output else FileFormat.TRACE
    shows_fixes = file_format in (FileFormat.TRACE, FileFormat.HTML)
    plan = Plan(
        explains=shows_fixes or file_format is FileFormat.MARKDOWN,
        tries_fixes=shows_fixes,
        pass_fixes=FixScope(),
        verify=options.verify_options,
    )
    recording = Runner(options, plan, Listener(announce=tell)).record_script(command)
    trace = recording.trace
    if not trace.steps:
        nothing = f"passlens: the script ran no pass on a {trace.dialect.title()} module, so there is no trace."
        tell(" ".join([nothing, *trace.notes]))
        return 1 if recording.ended_badly else 2
    for note in trace.notes:
        tell(f"passlens: {note}")
    analysis = TraceAnalysis(trace)
    for number, step in analysis.steps.items():
        if step is recording.stopped_in:
            tell(f"passlens: step {number}: {step.error}")
    for failure in analysis.failures.values():
        if failure.step.diagnosis:
            tell(f"passlens: {failure.the_pass[1].name} failed: {failures.as_text(failure)}")
    if recording.ended_by and not output:  # nobody is there to look at a page
        output = cache_folder() / "interrupted.passlens"
        output.parent.mkdir(parents=True, exist_ok=True)
    if options.verify_options:
        first = analysis.verdicts.first
        lines = [numerics.headline(analysis), *(numerics.sentences(analysis, first) if first else ())]
        tell("passlens: " + "\n  ".join(map(str, lines)))
    if output:
        kind = ViewKind.DIFF if analysis.first_comparison() else ViewKind.GRAPH
        request = ViewRequest(ViewKind.NUMBERS if options.verify_options else kind)
        for path in write(analysis, Export(request), output, recording.files):
            tell(f"passlens: wrote {path}")
    else:
        from passlens.viz.server.app import serve
        from passlens.viz.server.workspace import Workspace

        with Workspace(options, tell) as workspace:
            serve(workspace, workspace.adopt(recording), port, browser, needs_source=False)
    # A script that catches a pass's error, as a test may, has not failed.
    has_failed = recording.ended_badly or (strict and trace.has_findings())
    return int(has_failed) or (numbers_status(analysis) if options.verify_options else 0)
