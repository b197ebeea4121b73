"""The steps, what each changed, and the module at one of them."""

from __future__ import annotations

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.trace import Step, StepPath, StepStatus, depth_of, plural
from passlens.viz.reports import captions, changes
from passlens.viz.reports.failures import sections
from passlens.viz.reports.json.steps import module_summary
from passlens.viz.reports.targets import target_label
from passlens.viz.reports.terminal.console import Terminal
from passlens.viz.reports.terminal.costs import print_costs, print_module_cost
from passlens.viz.reports.titles import finding_title

_STYLES = {
    StepStatus.CHANGED: "green",
    StepStatus.UNCHANGED: "dim",
    StepStatus.SKIPPED: "yellow",
    StepStatus.FAILED: "bold red",
}


def print_info(
    terminal: Terminal, analysis: TraceAnalysis, path: StepPath, function: str | None, shows_all: bool
) -> None:
    terminal.say()
    _StepList(terminal, analysis, shows_all).print(analysis.top_level)
    for number, failure in ((number, analysis.failures.get(number)) for number, _ in analysis.top_level):
        if failure and sections(failure):
            terminal.say()
            terminal.say((f"Why step {number} failed", "bold"))
            terminal.diagnosis(failure, indent=2)
    if analysis.trace.is_unimported:
        return
    terminal.say()
    _print_module(terminal, analysis, path, function, shows_all)
    print_costs(terminal, analysis, analysis.steps[path].shown, function)


def _print_module(
    terminal: Terminal, analysis: TraceAnalysis, path: StepPath, function: str | None, shows_all: bool
) -> None:
    trace, step = analysis.trace, analysis.steps[path]
    module, prelude = module_summary(trace, step.shown, function), trace.snapshots[step.shown].prelude
    terminal.say((f"Module at step {path}" if step.after else f"Module before step {path}", "bold"))
    functions = [name for name in module.functions if name not in prelude]
    if len(functions) > 6 and not shows_all:
        functions[5:] = [f"and {len(functions) - 5} more"]
    if prelude:
        functions.append(f"{len(prelude)} from Prelude")
    terminal.say(("functions   ", "dim"), ", ".join(functions), indent=2)
    for key, counts in (
        ("operators", module.operators),
        ("composites", module.composites),
        ("regions", {target_label(target): count for target, count in module.regions.items()}),
    ):
        if counted := ", ".join(name + captions.times(count) for name, count in counts.items()):
            terminal.say((f"{key:12}", "dim"), counted, indent=2)
    print_module_cost(terminal, analysis, step.shown, function, shows_all)
    if module.placeholders:
        terminal.say(("Omitted constants are placeholders: results that rest on their values prove nothing.", "yellow"))


class _StepList:
    def __init__(self, terminal: Terminal, analysis: TraceAnalysis, shows_all: bool) -> None:
        self.terminal = terminal
        self.analysis = analysis
        self.shows_all = shows_all
        self.path_width = max(7, *(len(path) for path in analysis.steps if shows_all or depth_of(path) < 4))
        self.width = min(40, max(len(step.name) + 2 * depth_of(path) for path, step in analysis.steps.items()))

    def print(self, steps: list[tuple[StepPath, Step]], is_nested: bool = False) -> None:
        folds = not self.shows_all and (is_nested or len(steps) > 20)
        listed = [(path, step) for path, step in steps if not (folds and _is_quiet(step))]
        previous = None
        for path, step in listed:
            if not is_nested and (module := self.analysis.module_at(path)) and module is not previous:
                self.terminal.say((captions.module_heading(previous := module), "bold underline"))
            self._print_step(path, step)
            if self.shows_all or any(_adds_to(step, child) for child in step.children):
                self.print(step.nested(path), is_nested=True)
        if len(listed) < len(steps) and not is_nested:
            folded = plural(len(steps) - len(listed), "step")
            self.terminal.say((f"{folded} changed nothing; --all lists them.", "dim"), indent=9)

    def _print_step(self, path: StepPath, step: Step) -> None:
        say, trace, indent = self.terminal.say, self.analysis.trace, "  " * depth_of(path)
        status, time = step.status.value, f"{step.seconds * 1000:7.0f} ms"
        if step.status is StepStatus.INPUT:
            status, time, summary = "", "", captions.module_line(self.analysis, step.after)
        elif step.status is StepStatus.SKIPPED:
            time, summary = "", step.note
        else:
            summary = captions.functions_line(trace, step)
        name = (f"{indent + step.name:{self.width}}  ", "" if indent else "bold")
        say(
            f"{path:>{self.path_width}}  ",
            name,
            (f"{status:9}", _STYLES.get(step.status, "")),
            (f"{time:10}  ", "dim"),
            summary,
        )
        if (failure := self.analysis.failure_at(path)) and not any(child.error for child in step.children):
            is_last = path == failure.chain[-1][0]
            message = failure.message if is_last else step.error
            say((message if self.shows_all else captions.error_line(message), "red"), indent=11)
        for finding in step.findings:
            words = changes.finding_words(self.analysis.naming, step, finding)
            say((f"! {finding_title(finding.code)}: ", "bold yellow"), words, indent=11)


def _is_quiet(step: Step) -> bool:
    return step.status is StepStatus.UNCHANGED and not step.all_findings() and not step.table


def _adds_to(step: Step, child: Step) -> bool:
    """Whether a nested step is worth listing. Many of TVM's passes only wrap a pass of nearly the same name."""
    is_namesake = (child.name == step.name and not child.error) or child.name == f"{step.name}Func"
    return child.status is not StepStatus.UNCHANGED and not is_namesake
