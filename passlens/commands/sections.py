"""An answer that has a section for each of the modules that a script worked on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Generic, TextIO, TypeVar

from passlens.commands.common import Outcome, open_terminal
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.trace import BadInput
from passlens.passes.workflows.recording import Recording
from passlens.viz.reports import captions

if TYPE_CHECKING:
    from passlens.viz.reports.json.boundaries import BoundariesReport
    from passlens.viz.reports.json.explain import ExplainReport
    from passlens.viz.reports.json.offload import CoverageReport
    from passlens.viz.reports.terminal.console import Terminal

ReportT = TypeVar("ReportT", "CoverageReport", "ExplainReport", "BoundariesReport")


@dataclass(frozen=True)
class Section(Generic[ReportT]):
    analysis: TraceAnalysis
    report: Callable[[], ReportT]
    print_text: Callable[[Terminal], object]
    unmet: Sequence[str] = ()  # the gates that it fails


def asked_about(
    analysis: TraceAnalysis, step: str | None, has_answer: Callable[[TraceAnalysis], object]
) -> list[TraceAnalysis]:
    """Every module that has an answer, unless --module or --step has chosen."""
    return [module for module in analysis.modules if not step and has_answer(module)] or [analysis]


def answered(
    modules: list[TraceAnalysis], section: Callable[[TraceAnalysis], Section[ReportT]]
) -> list[Section[ReportT]]:
    """Leaves out a module that lacks the operator, function or entry that was named, unless all of them do."""
    sections, errors = [], []
    for module in modules:
        try:
            sections.append(section(module))
        except BadInput as error:
            errors.append(error)
    if not sections:
        raise errors[-1]
    return sections


def outcome_of(
    recording: Recording, whole: TraceAnalysis, sections: Sequence[Section[ReportT]], status: int
) -> Outcome[ReportT]:
    """The report is that of the last section, and holds all of them in `modules`."""
    has_several = len(sections) > 1

    def report() -> ReportT:
        reports = [replace(section.report(), module=section.analysis.module) for section in sections]
        return replace(reports[-1], modules=reports if has_several else [])

    def print_text(file: TextIO) -> None:
        terminal = open_terminal(whole, file)
        for section in sections:
            if section.analysis.module:
                terminal.say()
                terminal.say((captions.module_heading(section.analysis), "bold underline"))
            section.print_text(terminal)

    messages = [
        f"passlens: module {section.analysis.module}: {gate}" if has_several else f"passlens: {gate}"
        for section in sections
        for gate in section.unmet
    ]
    return Outcome(int(bool(messages)) or status, report, print_text, messages, recording=recording)
