"""`check`: holds a back end's models against their baseline."""

from __future__ import annotations

import itertools
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from passlens.commands.common import Answer, ReportFlags
from passlens.commands.streams import tell
from passlens.passes.analysis.baselines.baseline import Baseline, DamagedBaseline, encode_baselines, read_baselines
from passlens.passes.analysis.baselines.outcomes import ModelOutcome, ModelStatus, Outcomes
from passlens.passes.engine.listener import Listener
from passlens.passes.inputs.check_file import CheckFile, Settings, read_check_file
from passlens.passes.trace import BadInput, Prose, listed, name, plural, say
from passlens.passes.trace.files import write_atomically
from passlens.passes.workflows.check import Check, cores
from passlens.viz.reports import check as words
from passlens.viz.reports.json.check import CheckReport, check_report

OnDone = Callable[[ModelOutcome], object]


@dataclass(frozen=True)
class CommentFile:
    path: Path
    has_pictures: bool = True
    pictures_url: str = ""

    def require_writable(self) -> None:
        if self.path.suffix.lower() != ".md":
            raise BadInput(f"`check` writes a comment, so name {self.path} .md.")
        if not self.path.parent.is_dir():
            raise BadInput(f"cannot write {self.path}: there is no folder {self.path.parent}.")


@dataclass(frozen=True, kw_only=True)
class CheckAnswer(Answer[CheckReport]):
    write_comment: Callable[[CommentFile], list[Path]]


def check(
    path: str,
    flags: ReportFlags,
    overrides: Settings,
    update: bool = False,
    jobs: int | None = None,
    comment: CommentFile | None = None,
    shows_progress: bool = True,
) -> CheckAnswer:
    if comment:
        comment.require_writable()
    if os.sep in overrides.get("python", ""):
        overrides = {**overrides, "python": os.path.abspath(overrides["python"])}
    shown = os.path.join(path, "passlens.toml") if os.path.isdir(path) else path
    absolute = Path(shown).absolute()
    with _inside(absolute.parent if absolute.is_file() else Path.cwd()):
        file = read_check_file(absolute, shown, overrides)
        run = Check(file, _baselines(file, update), Listener(announce=tell))
        with _progress([*file.models], shows_progress) as on_done:
            outcomes = run.run(jobs or cores(), on_done)
    closing = _update(file, outcomes) if update else words.advice(outcomes, flags.strict)

    def print_text(output: TextIO) -> None:
        from passlens.viz.reports.terminal.check import print_check
        from passlens.viz.reports.terminal.console import Lines

        print_check(Lines(output), file, outcomes, closing, flags.shows_all)

    def write_comment(to: CommentFile) -> list[Path]:
        from passlens.viz.export.check_comment import check_comment
        from passlens.viz.export.files import write_files

        to.require_writable()
        text, pictures = check_comment(file, outcomes, to.path.stem if to.has_pictures else None, to.pictures_url)
        return [*write_files({**pictures, to.path.name: text.encode(errors="replace")}, to.path, run.files_read)]

    messages = (f"Wrote {written}" for to in filter(None, [comment]) for written in write_comment(to))
    status = _status(outcomes, update, flags.strict)
    return CheckAnswer(status, lambda: check_report(file, outcomes), print_text, messages, write_comment=write_comment)


def _baselines(file: CheckFile, update: bool) -> dict[str, Baseline]:
    try:
        return read_baselines(file.baseline, file.shown_baseline)
    except DamagedBaseline:
        if not update:
            raise
        tell(f"{file.shown_baseline} is damaged, so nothing is compared with it.")
        return {}


def _update(file: CheckFile, outcomes: Outcomes) -> Prose:
    ran = sum(model.after is not None for model in outcomes.models)
    if not ran:
        return say("{} is left as it was.", name(file.shown_baseline))
    write_atomically(file.baseline, encode_baselines(outcomes.new_baselines))
    kept = " What it had for the others is kept." * any(own.before for own in outcomes.that_are(ModelStatus.NOT_RUN))
    is_faulty = any(loss.is_fault for model in outcomes.that_are(ModelStatus.WORSE) for loss in model.losses)
    fails = " From now on, the failing pass or the wrong numbers above will not fail the check." * is_faulty
    template = "Wrote {}, which now holds this run of {}.{}{}"
    return say(template, name(file.shown_baseline), plural(ran, "model"), fails, kept)


def _status(outcomes: Outcomes, update: bool, strict: bool) -> int:
    """If every model is refused, the fault is most likely in what they share, such as the table."""
    if all(model.is_refused for model in outcomes.models if model.status is not ModelStatus.REMOVED):
        return 2
    if update:
        return int(outcomes.has_fault)
    return int(bool(outcomes.distinct_losses) or (strict and not outcomes.is_up_to_date))


@contextmanager
def _inside(folder: Path) -> Iterator[None]:
    """Users' code, too, then finds its files and modules beside passlens.toml."""
    earlier = os.getcwd()
    os.chdir(folder)
    try:
        yield
    finally:
        os.chdir(earlier)


@contextmanager
def _progress(names: list[str], is_shown: bool) -> Iterator[OnDone]:
    """A bar on a terminal, and a line for each model in a log."""
    if not (is_shown and sys.stderr.isatty()):
        numbers = itertools.count(1)
        yield lambda model: tell(f"{next(numbers)} of {len(names)}: {model.name}") if is_shown else None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    waiting = TextColumn("{task.description}", markup=False)
    columns = SpinnerColumn(), BarColumn(20), MofNCompleteColumn(), TimeElapsedColumn(), waiting
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        left, task = dict.fromkeys(names), bar.add_task(str(listed(names, 1)), total=len(names))

        def on_done(model: ModelOutcome) -> None:
            del left[model.name]
            bar.update(task, advance=1, description=str(listed(left, 1)))

        yield on_done
