"""An issue for TVM's tracker, about a pass, a build or an importer that fails."""

from __future__ import annotations

from passlens.passes.analysis.failures.failure import Failure
from passlens.passes.protocol.failures import Reproducer
from passlens.passes.trace import plural
from passlens.passes.trace.module_python import script_of
from passlens.viz.diagram.view import Extent, ViewKind, ViewRequest
from passlens.viz.export.section import Section
from passlens.viz.reports import captions, failures
from passlens.viz.reports.markdown import code, fenced, folded_code, words


def bug_report(failure: Failure) -> Section:
    """The headings are those of the tracker's own form."""
    step, node, diagnosis = failure.the_pass[1], failure.node, failure.diagnosis
    is_private = step.name.startswith("_") and failure.inner_names  # such as Relax's `_pipeline`
    subject = code(failure.inner_names[-1] if is_private else step.name)
    if failure.step.failed_import:
        expected = f"{subject} imports the model."
    elif failures.blame(failure):
        expected = f"The pipeline runs. The fault may not be that of {subject}: see **Whose fault** below."
    else:
        expected = f"{subject} takes this module, or else refuses it with a message that says what it does not support."
    lines = ["", "#### Expected behavior", "", expected, "", "#### Actual behavior"]
    lines += ["", fenced(captions.error_line(failure.message))]
    if failures.has_more_text(failure.message):
        lines += folded_code("TVM's whole message", failure.message, "")
    for section in failures.sections(failure):
        title = "Workarounds" if section.title == "What to do" else section.title
        lines += ["", f"**{title}**", "", *(f"- {words(line)}" for line in section.lines)]
    environment = ", ".join(filter(None, [failure.trace.engine_line, diagnosis.environment]))
    lines += ["", "#### Environment", "", words(environment), "", "#### Steps to reproduce", ""]
    lines += _steps(failure, diagnosis.reproducer)
    opening = f"[Bug] {subject} fails" + (f" on {code(node.title)}" if node and not failure.is_at_annotation else "")
    return Section(opening, lines, pictures={"Where it fails": failure_picture(failure)})


def _steps(failure: Failure, reproducer: Reproducer | None) -> list[str]:
    if reproducer is None:
        return ["passlens has no short script for this failure. Attach the model."]
    kept = f"It keeps {plural(reproducer.own_constants, 'small constant')} of the model, which the failure needs."
    weights = kept if reproducer.own_constants else "Apart from scalars and shapes, it has none of the model's values."
    notes = [f"This script has {plural(reproducer.operators, 'operator')}. {weights}"]
    if not reproducer.still_raises:
        notes.append("The module fails as TVM holds it, but **it did not fail once it was printed as below**.")
    if reproducer.unwritten:
        notes.append(
            f"**Fill in its `...`** for {', '.join(map(code, reproducer.unwritten))}, "
            "which passlens could not write as Python."
        )
    if files := ", ".join(map(code, dict.fromkeys(reproducer.own_names.values()))):
        notes.append(f"It imports, and so runs, {files}; `passlens reduce` writes a file with a copy of what it needs.")
    elif reproducer.has_run_user_code:
        notes.append("It lacks anything that your own code registers with TVM, so run it once before you post it.")
    return [" ".join(notes), "", fenced(script_of(failure.trace.dialect, reproducer).rstrip(), "python")]


def failure_picture(failure: Failure) -> ViewRequest:
    if not (site := failure.shown):
        return ViewRequest(ViewKind.GRAPH, failure.the_pass[0], function=failure.function)
    excerpt = [site.at, *failure.others_in(site)[: failures.MAX_LISTED]]
    selected = ((*(site.graph.nodes[at].id for at in excerpt),),)
    return ViewRequest(
        ViewKind.GRAPH, site.path, function=site.graph.function, extent=Extent.SELECTION, selected=selected
    )
