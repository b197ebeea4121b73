"""`view`: serves the page."""

from __future__ import annotations

from passlens.commands.streams import tell
from passlens.passes.engine.interpreters import can_be_had
from passlens.passes.inputs.options import Options
from passlens.passes.trace import BadInput, DialectName
from passlens.viz.server.workspace import Workspace


def view(
    sources: list[str],
    options: Options,
    step: str | None,
    function: str | None,
    op: str | None,
    port: int,
    browser: bool,
    watch: bool,
) -> int:
    if op and sources[1:]:
        raise BadInput("--op opens the page on an operator of one source, and two were given.")
    opening_example = "near-miss" if can_be_had(DialectName.RELAY) else "near-miss-relax"
    with Workspace(options, tell) as workspace:
        document = workspace.open(sources or [opening_example], step, function, watch, op)
        from passlens.viz.server.app import serve  # while the engine starts

        return serve(workspace, document, port, browser, needs_source=bool(sources))
