"""The words for a check: its verdict, a row for each model, and what to support next."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from passlens.passes.analysis.baselines.baseline import Baseline
from passlens.passes.analysis.baselines.comparison import Comparison
from passlens.passes.analysis.baselines.losses import LossKind
from passlens.passes.analysis.baselines.outcomes import ModelOutcome, ModelStatus, Outcomes
from passlens.passes.trace import Agreement, Prose, code, joined, listed, name, plain, plural, say
from passlens.viz.reports import captions
from passlens.viz.reports.amounts import percent, rounded

UPDATE = "passlens check --update"
HEADER = ["model", "", "offloaded", "of the work", "regions", "crossing"]
LISTED = 3
_STATUS_WORDS = {ModelStatus.NOT_RUN: "did not run", ModelStatus.NEW: "no baseline", ModelStatus.REMOVED: "not listed"}
_IN_SHORT = {
    LossKind.FAILURE: "a pass fails",
    LossKind.FUNCTION: "a function is gone",
    LossKind.UNPARTITIONED: "operators are no longer partitioned",
    LossKind.REGIONS: "there are more regions",
    LossKind.CROSSING: "more bytes cross",
    LossKind.FINDING: "there is a new finding",
    LossKind.NUMBERS: "the numbers differ",
    LossKind.UNCHECKED: "the numbers can no longer be checked",
}


def listing(items: list[Prose], limit: int = LISTED) -> Prose:
    return listed(items, limit)


def counted(ops: Counter[str]) -> Prose:
    return listing([name(op) + captions.times(count) for op, count in ops.most_common()])


def _names(models: list[ModelOutcome]) -> Prose:
    return listing([name(model.name) for model in models])


def _of(count: int, total: int, verbs: tuple[str, str]) -> str:
    whole = {1: "The model", 2: "Both models"}.get(total, f"All {total} models")
    whole = whole if count == total else f"{count} of {total} models"
    return f"{whole} {verbs[count > 1]}"


def verdict(outcomes: Outcomes) -> Prose:
    """One sentence."""
    total = len(outcomes.models) - len(outcomes.that_are(ModelStatus.REMOVED))
    worse, not_run, better, new = (
        len(outcomes.that_are(status))
        for status in (ModelStatus.WORSE, ModelStatus.NOT_RUN, ModelStatus.BETTER, ModelStatus.NEW)
    )
    if worse:
        losses = [loss for model in outcomes.models for loss in model.losses]
        lost = sum(loss.ops.total() for loss in losses)
        what = [f"{plural(lost, 'operator')} went back to the host"] * bool(lost)
        what += (words for kind, words in _IN_SHORT.items() if any(loss.kind is kind for loss in losses))
        rest = f"; {not_run} did not run" if not_run else ""
        is_compared = any(model.before for model in outcomes.that_are(ModelStatus.WORSE))
        subject = _of(worse, total, ("is", "are")) + " worse than the baseline"
        subject = subject if is_compared else _of(worse, total, ("fails", "fail")) + " the check, with no baseline yet"
        return say("{}: {}{}.", subject, listing([*map(plain, what)]), rest)
    if not_run == total:
        return plain("No model ran.")
    if not_run:
        return plain(f"{not_run} of {total} models did not run, and no other is worse.")
    if new == total:
        return plain("Nothing was compared, because no model has a baseline yet.")
    but = ", but " + str(listed(limits, len(limits))) if (limits := _limits(outcomes)) else ""
    if better:
        return plain(f"{_of(better, total, ('is', 'are'))} better than the baseline, and none is worse{but}.")
    if outcomes.that_are(ModelStatus.CHANGED) or new:
        return plain(f"No model is worse than the baseline{but}.")
    return plain(f"{_of(total, total, ('is', 'are'))} as in the baseline{but}.")


def _limits(outcomes: Outcomes) -> list[str]:
    """What a reviewer must not miss in a check that passes."""
    compared = [model.comparison for model in outcomes.models if model.comparison and model.comparison.has_figures]
    shrunk = (own for own in compared if own.has_other_model and len(own.after.offloaded) < len(own.before.offloaded))
    new, removed = (len(outcomes.that_are(status)) for status in (ModelStatus.NEW, ModelStatus.REMOVED))
    clauses = (
        (new, "model", "there is no baseline for {}"),
        (removed, "model", "the file no longer lists {}"),
        (len(outcomes.failing), "model", "a pass still fails in {}"),
        (len([*shrunk]), "changed model", "less is offloaded in {}"),
        (sum(own.changes_target for own in compared), "operator", "{} went to another target"),
    )
    return [template.format(plural(count, noun)) for count, noun, template in clauses if count]


def status_word(model: ModelOutcome) -> str:
    if model.after and model.after.failed:
        return "fails" if model.losses else "still fails"
    return _STATUS_WORDS.get(model.status, str(model.status))


def crossing(own: Baseline) -> str:
    return f"({own.crossing_formula}) B" if own.crossing_formula else rounded(own.crossing_bytes, "B")


def _percent(share: float | None) -> str:
    return "" if share is None else percent(*share.as_integer_ratio())


def figures(model: ModelOutcome) -> list[str]:
    """For the columns of `HEADER` after the status. A figure that has changed reads "9 → 6"."""
    before, after = model.before, model.after
    if not after or after.failed:
        return [""] * 4
    sides = [before, after] if before and not before.failed else [after]

    def cell(text: Callable[[Baseline], str]) -> str:
        return " → ".join(dict.fromkeys(text(side) or "?" for side in sides))

    if len({len(side.operators) for side in sides}) == 1:
        offloaded = f"{cell(lambda own: f'{len(own.offloaded):,}')} of {len(after.operators):,}"
    else:
        offloaded = cell(lambda own: f"{len(own.offloaded):,} of {len(own.operators):,}")
    return [offloaded, cell(lambda own: _percent(own.work_share)), cell(lambda own: f"{own.regions:,}"), cell(crossing)]


def moves(model: ModelOutcome) -> list[Prose]:
    moved = model.comparison.moved.most_common() if model.comparison else []
    return [say("{} from {} to {}", plural(count, "operator"), name(old), name(new)) for (old, new), count in moved]


def pipeline_change(comparison: Comparison) -> Prose:
    """A clause, or nothing."""
    before, after = comparison.before.passes, comparison.after.passes
    if before == after or not comparison.has_figures:
        return Prose()
    gone, added = Counter(before) - Counter(after), Counter(after) - Counter(before)
    kinds = (
        ("no longer runs", Counter(own for own in gone if own not in after)),
        ("has fewer runs of", Counter(own for own in gone if own in after)),
        ("has more runs of", Counter(own for own in added if own in before)),
        ("now runs", Counter(own for own in added if own not in before)),
    )
    parts = [say("{} {}", verb, counted(own)) for verb, own in kinds if own]
    return "the pipeline " + (joined(", and ", parts) or plain("runs its passes in another order"))


def other_changes(model: ModelOutcome) -> list[Prose]:
    """What is different, and no loss. Each is a clause."""
    if not (comparison := model.comparison):
        return []
    before, after = comparison.before, comparison.after
    clauses = [say("it is {} in the baseline", name(model.earlier_name))] * bool(model.earlier_name)
    clauses += [plain("the model itself has changed")] * comparison.has_other_model
    clauses += [] if model.losses else filter(None, [pipeline_change(comparison)])  # a loss says so itself
    if not comparison.has_figures:
        return clauses + [say("{} no longer fails", name(before.failed))] * (not after.failed)
    if before.counted != after.counted:
        old, new = (", ".join(map("=".join, side.counted.items())) or "no option" for side in (before, after))
        clauses.append(plain(f"it is counted with {new}, and in the baseline with {old}"))
    clauses += [say("gained {}", counted(comparison.gained))] * bool(comparison.gained)
    clauses += [say("moved {}", listing(moves(model)))] * bool(comparison.moved)
    clauses += [say("now also has {} on the host", counted(comparison.new_on_host))] * bool(comparison.new_on_host)
    gone = [plain(key) for key, count in before.findings.items() if after.findings.get(key, 0) < count]
    clauses += [say("has fewer findings ({})", listing(gone))] * bool(gone)
    if (before.numbers is None) != (after.numbers is None):
        clauses.append(plain("is no longer verified" if after.numbers is None else "is now verified"))
    return clauses


def change_lines(outcomes: Outcomes) -> list[Prose]:
    changed = ((model, other_changes(model)) for model in outcomes.models)
    return [say("{}: {}.", name(model.name), joined("; ", clauses)) for model, clauses in changed if clauses]


def remarks(outcomes: Outcomes) -> list[Prose]:
    """What limits the verdict."""
    lines = []
    engines: dict[tuple[str, str], list[ModelOutcome]] = {}
    for model in outcomes.from_other_engines:
        assert model.before and model.after
        engines.setdefault((model.before.engine, model.after.engine), []).append(model)
    for (old, new), models in engines.items():
        template = "The baseline of {} is from another TVM: {}, where this run has {}. That alone may cause a change."
        lines.append(say(template, _names(models), old, new))
    if removed := outcomes.that_are(ModelStatus.REMOVED):
        lines.append(say("The baseline also has {}, which the file no longer lists.", _names(removed)))
    for model in (model for model in outcomes.models if model.after and not model.losses):
        assert model.after
        if model.after.failed:
            lines.append(say("{} still fails in {}, as in the baseline.", name(model.name), name(model.after.failed)))
        for wanted, words in ((Agreement.DIFFERS, "still differ"), (Agreement.UNCHECKED, "are unchecked")):
            if passes := [name(key) for key, own in (model.after.numbers or {}).items() if own is wanted]:
                lines.append(say("The numbers of {} {} at {}.", name(model.name), words, listing(passes)))
    return lines


def advice(outcomes: Outcomes, is_strict: bool = False) -> Prose:
    if outcomes.is_up_to_date or outcomes.has_fault:
        return Prose()
    if outcomes.distinct_losses:
        return say("If that is intended, run {} and commit the baseline.", code(UPDATE))
    why = ", which fails a strict check" * is_strict
    return say("The baseline is out of date{}. Run {} and commit it.", why, code(UPDATE))


def notes(outcomes: Outcomes) -> list[Prose]:
    """What passlens assumed or added, each once."""
    having: dict[str, list[ModelOutcome]] = {}
    for model in outcomes.models:
        for note in model.notes:
            having.setdefault(note, []).append(model)
    ran = [model for model in outcomes.models if model.after]
    return [plain(note) if models == ran else say("{}: {}", _names(models), note) for note, models in having.items()]


def engines(outcomes: Outcomes) -> str:
    return ", ".join(sorted({model.after.engine for model in outcomes.models if model.after}))
