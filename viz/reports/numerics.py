"""The words for what `verify` found: each step's verdict, and the first node whose value differs."""

from __future__ import annotations

from passlens.passes.analysis.numerics.verdicts import CheckedStep
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.names import NodeName
from passlens.passes.trace import (
    BOUNDLESS,
    Agreement,
    Difference,
    Mismatch,
    NodeId,
    Numbers,
    Prose,
    StepPath,
    Steps,
    StepStatus,
    mention,
    name,
    plain,
    plural,
    say,
)
from passlens.viz.reports import nodes

SIGNS = {Agreement.SAME: "=", Agreement.DIFFERS: "≠", Agreement.UNCHECKED: "?"}
_MISMATCHES = {
    Mismatch.RESULTS: "changes the results",
    Mismatch.FAILURE: "makes the module fail when it runs",
    Mismatch.LOST_FUNCTION: "loses a public function",
    Mismatch.EFFECTS: "changes the side effects",
}
_LISTED_CHANGES = 2
_LISTED_BUILDS = 3
_LISTED_STEPS = 10
_NO_BIAS = 0.01  # steps


def error_text(error: float | None) -> str:
    if error is None:
        return ""
    if error == BOUNDLESS:
        return "unbounded"
    return f"{error:.3g}" if error >= 0.001 or not error else f"{error:.1e}".replace(".0e", "e").replace("e-0", "e-")


def _limit_text(limit: float) -> str:
    """A measured limit is good to about one digit."""
    return error_text(float(f"{limit:.1g}") if limit < BOUNDLESS else limit)


def _in_steps(gap: Difference, steps: Steps) -> str:
    if not steps.count:
        return f"0 of {gap.size:,} elements are a whole step off, with a bias of {steps.bias:+.2g}"
    count = f"{steps.count:,} of {plural(gap.size, 'element')} {'is' if steps.count == 1 else 'are'}"
    off = "1 step off" if steps.most <= 1 else f"up to {steps.most:,} steps off"
    if abs(steps.outward) > max(2 * abs(steps.bias), _NO_BIAS):
        where = "far from" if steps.outward > 0 else "near"
        return f"{count} {off}, on average {abs(steps.outward):.2f} too {where} the middle of their range"
    if abs(steps.bias) < _NO_BIAS:
        return f"{count} {off}, with a bias below {_NO_BIAS}"
    return f"{count} {off}, on average {abs(steps.bias):.2f} too {'high' if steps.bias > 0 else 'low'}"


def step_line(checked: CheckedStep) -> str:
    """The words after a step's verdict, as in "Error 0.42, limit 1e-4"."""
    numbers, error = checked.numbers, error_text(checked.numbers.error)
    if numbers.verdict is Agreement.DIFFERS and numbers.limit is None:
        return f"It {what_it_does(numbers)}."
    if numbers.verdict is Agreement.UNCHECKED or numbers.limit is None:
        is_skipped = checked.step.status is StepStatus.SKIPPED
        return numbers.note or (checked.step.note if is_skipped else "The module is unchanged.")
    limit = f", limit {_limit_text(numbers.limit)}" if numbers.limit else ""
    if numbers.gap and numbers.gap.steps:
        measured = f"{_in_steps(numbers.gap, numbers.gap.steps)}."
    elif numbers.divergence and not numbers.gap:  # the results hide it
        inner = numbers.divergence.gap
        measured = (
            f"At one node, {_in_steps(inner, inner.steps) if inner.steps else f'error {error_text(inner.error)}'}."
        )
    elif numbers.verdict is Agreement.DIFFERS:
        measured = f"Error {error}{limit}."
    else:
        measured = f"Drift {error}{limit}." if numbers.error else "Identical results."
    since = f"Against the input of step {numbers.since}." if numbers.since else ""
    since = f"Against {_reference(numbers)}." if numbers.model else since
    return " ".join(filter(None, [measured, since, numbers.note if numbers.verdict is Agreement.SAME else ""]))


def what_it_does(numbers: Numbers) -> str:
    """The verb for a pass that differs, as in "changes the results"."""
    if numbers.model and numbers.mismatch is Mismatch.FAILURE:
        return "gives a module that fails when it runs"
    return _MISMATCHES[numbers.mismatch]


def _reference(numbers: Numbers) -> str:
    return (numbers.model and numbers.model.reference) or "the model's own framework"


def title_of(checked: CheckedStep) -> str:
    return "the import" if checked.numbers.model else checked.step.name


def _subject(checked: CheckedStep) -> Prose:
    step, since = checked.step, checked.numbers.since
    if checked.numbers.model:
        return plain("The import (step 0)")
    if since:
        return say("The stretch from step {} to step {}", since, checked.path)
    return say("{} (step {})", name(step.name), checked.path)


def headline(analysis: TraceAnalysis) -> Prose:
    verdicts, imported = analysis.verdicts, analysis.verdicts.imported
    if imported is None or verdicts.first:
        return _headline_of_steps(analysis)
    if imported.numbers.verdict is Agreement.SAME:
        own = plain(f"The import agrees with {_reference(imported.numbers)}.")
    else:
        own = plain("The import was not checked.")
    if verdicts.passes:
        return own + " " + _headline_of_steps(analysis)
    return own + ("" if len(analysis.trace.steps) > 1 else " No pass ran.")


def _headline_of_steps(analysis: TraceAnalysis) -> Prose:
    verdicts = analysis.verdicts
    same, left = verdicts.count(Agreement.SAME), verdicts.count(Agreement.UNCHECKED)
    if first := verdicts.first:
        if first.step.comparison:
            return plain("The two modules give different results.")
        return say("{} {}.", _subject(first), what_it_does(first.numbers))
    if verdicts.nothing_checked and verdicts.skipped and not left:
        return plain("No pass was checked, because each was skipped or changed nothing.")
    if verdicts.nothing_checked and verdicts.imported:
        return plain("No pass could be checked.")
    if verdicts.nothing_checked:
        has_steps = len(analysis.trace.steps) > 1
        return plain(
            "Nothing could be checked."
            + ("" if has_steps else " No pass ran: give --passes or a second source, or define `passes`.")
        )
    if left:
        return plain(f"Of {same + left} steps, {same} kept the results and {left} could not be checked.")
    count = len(verdicts.skipped)
    skipped = f" {'1 pass was' if count == 1 else f'{count} passes were'} skipped, and not checked." if count else ""
    if not same:
        return plain(f"No step changed the module.{skipped}")
    measure = f"with a drift of at most {error_text(verdicts.drift)}" if verdicts.drift else "bit for bit"
    if analysis.trace.runs:
        return plain(f"The two modules give the same results, {measure}.")
    if all(step.numbers for step in analysis.trace.steps[1:]):
        return plain(f"Every {'pass' if verdicts.imported else 'step'} keeps the results, {measure}.{skipped}")
    return say("{} keeps the results, {}.", _subject(next(iter(verdicts.steps.values()))), measure)


def _region(gap: Difference) -> str:
    return ", ".join(str(first) if first == last else f"{first}:{last + 1}" for first, last in gap.box)


def gap_words(gap: Difference, is_of_model: bool = False) -> str:
    both = ("the model has {} and TVM has {}" if is_of_model else "it was {} and is {}").format(*gap.values)
    if gap.is_of_forms:
        return both
    place = f"at {gap.index} " if gap.index else ""
    values = place + both if any(gap.values) else f"most {place}".strip()
    if gap.size == 1 and gap.beyond:
        return values if gap.error == BOUNDLESS else f"error {error_text(gap.error)}; {values}"
    within = f", all within [{_region(gap)}]" if gap.box and gap.beyond > 1 else ""
    if not gap.beyond:
        return f"error {error_text(gap.error)}, which later operators enlarge"
    count = f"{gap.beyond:,} of {plural(gap.size, 'element')} {'differs' if gap.beyond == 1 else 'differ'}{within}"
    if gap.steps:
        return f"{_in_steps(gap, gap.steps)}{within}; {values}"
    return f"{count}; {values}" if gap.error == BOUNDLESS else f"error {error_text(gap.error)}; {count}; {values}"


def node_names(analysis: TraceAnalysis, checked: CheckedStep) -> list[NodeName | None]:
    return [analysis.naming.name(*node) if node else None for node in checked.nodes]


def _node_words(node: NodeName) -> Prose:
    return nodes.with_names(name(node.title) + mention(NodeId("")), lambda _: node, "main")


def _first_node(analysis: TraceAnalysis, checked: CheckedStep) -> Prose:
    old, new = (node and _node_words(node) for node in node_names(analysis, checked))
    if model := checked.numbers.model:
        own = say("the model's node {} ({})", name(model.node), name(model.op))
        return say("{}, which in TVM ends at {}", own, new) if new else own
    if old and not checked.blamed_side:
        return say("{} is gone, and {} stands in for it", old, new or "an input")
    return say("{}, which was {}", new, old) if old and new and old != new else new or Prose()


def details(analysis: TraceAnalysis, checked: CheckedStep) -> list[tuple[str, Prose]]:
    """Labelled lines on what was compared, and where it differs."""
    numbers, lines = checked.numbers, []
    if numbers.divergence and (node := _first_node(analysis, checked)):
        lines += [("first at", node), ("its value", plain(gap_words(numbers.divergence.gap, bool(numbers.model))))]
    elif (
        numbers.gap
        and not numbers.gap.is_of_forms
        and numbers.verdict is Agreement.DIFFERS
        and not (numbers.model or numbers.compared)
    ):
        lines += [("first at", plain("no node can be named, because only the whole modules show it"))]
    if checked.changes:
        lines += [("the change", plain("; ".join(change.message for change in checked.changes[:_LISTED_CHANGES])))]
    if numbers.gap:
        which = "result" if numbers.output is None else f"output {numbers.output}"
        of = f"{numbers.compared}: " if numbers.compared else ""
        lines += [
            (which, say("in {}, {}", name(f"@{numbers.function}"), of + gap_words(numbers.gap, bool(numbers.model))))
        ]
    note = numbers.note if numbers.verdict is Agreement.DIFFERS else ""
    return lines + [(label, plain(text)) for label, text in (("inputs", numbers.inputs), ("note", note)) if text]


def how_checked(analysis: TraceAnalysis) -> list[tuple[str, str]]:
    """Labelled lines on what was built and on which inputs, for a run in which nothing differs."""
    steps = analysis.verdicts.steps.values()
    ends = [(checked.path, checked.numbers.built_ends) for checked in steps if checked.numbers.built_ends]
    used = [*(checked.numbers.inputs for checked in analysis.verdicts.main_line), *(found.inputs for _, found in ends)]
    inputs = [text for text in dict.fromkeys(used) if text and not any(other.startswith(f"{text};") for other in used)]
    built = [f"before step {found.since} and after step {path}" for path, found in ends]
    listed = "; ".join(built[:_LISTED_BUILDS]) + ("; and others" if len(built) > _LISTED_BUILDS else "")
    lines = [("built whole", f"the modules {listed}, which agree" if built else ""), ("inputs", "; ".join(inputs))]
    return [(label, text) for label, text in lines if text]


def sentences(analysis: TraceAnalysis, checked: CheckedStep) -> list[Prose]:
    return [
        f"{label.capitalize()}: " + words + ("" if label == "note" else ".")
        for label, words in details(analysis, checked)
    ]


def verdict_line(analysis: TraceAnalysis, checked: CheckedStep) -> str:
    return inner_note(analysis, checked) or step_line(checked)


def mark_text(analysis: TraceAnalysis, checked: CheckedStep) -> str:
    """A few characters, for a list of steps."""
    verdict, error = analysis.verdicts.shown_verdict(checked.path), checked.numbers.error
    measure = f", {error_text(error)}" if error and verdict is checked.numbers.verdict else ""
    return f"{SIGNS[verdict]} {verdict}{measure}"


def by_step(analysis: TraceAnalysis, path: StepPath) -> str:
    """The verdicts of the steps around `path`, for a picture, which has no list of steps beside it."""
    steps = analysis.verdicts.main_line
    at = next((number for number, checked in enumerate(steps) if checked.path == path), 0)
    start = max(min(at - _LISTED_STEPS // 2, len(steps) - _LISTED_STEPS), 0)
    marks = [
        f"{checked.path} {title_of(checked)} {mark_text(analysis, checked)}"
        for checked in steps[start:][:_LISTED_STEPS]
    ]
    return ("… · " if start else "") + " · ".join(marks) + (" · …" if start + _LISTED_STEPS < len(steps) else "")


def caption(analysis: TraceAnalysis, path: StepPath) -> list[Prose]:
    checked = analysis.verdicts.steps.get(path)
    if checked is None:
        return [
            plain(
                "This step was not executed." if analysis.steps[path].before else "The input, which no step has made."
            )
        ]
    line = plain(f"{analysis.verdicts.shown_verdict(path).capitalize()}. {verdict_line(analysis, checked)}")
    return [line, *(sentences(analysis, checked) if checked.numbers.verdict is Agreement.DIFFERS else ())]


def inner_note(analysis: TraceAnalysis, checked: CheckedStep) -> str:
    """The note for a pipeline that takes its verdict from a pass inside it."""
    shown = analysis.verdicts.shown_verdict(checked.path)
    if shown is checked.numbers.verdict:
        return ""
    if shown is Agreement.DIFFERS:
        return "A pass inside changes the results."
    return "As a whole it keeps the results, but a pass inside could not be checked."
