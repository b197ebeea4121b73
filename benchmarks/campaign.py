"""Plants wrong passes in small models, and counts how many `verify` finds. Bare TVM says which ones change a result.

`python -m benchmarks.campaign --help` lists the options for running a part of the campaign.
"""

from __future__ import annotations

import json
import os
import shlex
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from benchmarks.measure import WORKLOADS, Row, print_table
from benchmarks.record import ROOT, engine_python
from benchmarks.usage import usage_of
from benchmarks.verify import PASSLENS

SCRIPTS = WORKLOADS / "mutants"
DIALECTS = ("relay", "relax")
# To save time, each dialect gets one of these halves. An odd seed swaps them.
FLOAT_MODELS = (
    ("cnn-float16", "transformer-bfloat16", "cnn-float32"),
    ("transformer-float16", "cnn-bfloat16", "transformer-float32"),
)
WRONG_PASS = "Planted"


@dataclass
class Case:
    """One pipeline: a mutant, or a control that has only sound passes."""

    dialect: str
    model: str
    name: str
    change: float | None  # a mutant's largest change on bare TVM, as a share of the largest result
    steps: list[dict[str, Any]]  # from `verify --json`
    status_alone: int | None = None  # the exit status of `verify` on a mutant that was missed

    @property
    def is_found(self) -> bool:
        return [step["name"] for step in self.steps if step["verdict"] == "differs"][:1] == [WRONG_PASS]

    def sound_steps(self, *verdicts: str) -> list[dict[str, Any]]:
        return [step for step in self.steps if step["name"] != WRONG_PASS and step["verdict"] in verdicts]

    def command(self) -> str:
        source = (SCRIPTS / "alone.py").relative_to(ROOT)
        setting = shlex.quote(f"{self.model}:{self.name}")
        return f"PASSLENS_CASE={setting} passlens verify {source} --dialect {self.dialect}"


def cases_of(dialect: str, model: str, kinds: Sequence[str], seed: int) -> list[Case]:
    """Runs all of a model's pipelines in one process. The controls run only if no kinds are named."""
    bare = usage_of(engine_python(dialect), "-B", SCRIPTS / "truth.py", model, seed, *kinds)
    assert not bare.status, bare.errors
    truth = json.loads(bare.output)
    changes = {name: change for name, change in truth["changes"].items() if change}
    if not (names := [*changes, *([] if kinds else truth["controls"])]):
        return []
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "all.passlens")
        options = ("--verify", "--dialect", dialect, "--fix-seconds", 0, "-o", trace)
        recording = usage_of(*PASSLENS, "run", *options, SCRIPTS / "pipelines.py", model, *names)
        report = usage_of(*PASSLENS, "verify", trace, "--json")
    pipelines = {step["name"]: step["steps"] for step in json.loads(report.output or "{}").get("steps", ())}
    assert pipelines.keys() >= {*names}, recording.errors
    cases = [Case(dialect, model, name, changes.get(name), steps) for name, steps in pipelines.items()]
    runs = [bare, recording, report]
    for case in (case for case in cases if case.change and not case.is_found):
        alone = (*PASSLENS, "verify", SCRIPTS / "alone.py", "--dialect", dialect)
        runs.append(usage_of(*alone, variables={"PASSLENS_CASE": f"{model}:{case.name}"}))
        case.status_alone = runs[-1].status
    found, seconds = sum(case.is_found for case in cases), sum(run.cpu_seconds for run in runs)
    equal = f"{len(truth['changes']) - len(changes)} more change nothing"
    progress = f"{dialect}, {Path(model).name}: {found} of {len(changes)} found, {equal}, {seconds:.0f} s of CPU"
    print(progress, file=sys.stderr, flush=True)
    return cases


def describe(step: dict[str, Any]) -> str:
    return f"{step['name']} is {step['verdict']} (error {step['error']}). {step['note'] or ''}"


def print_problems(case: Case) -> None:
    problems = [f"false alarm: {describe(step)}" for step in case.sound_steps("differs")]
    problems += [f"sound step: {describe(step)}" for step in case.sound_steps("unchecked")]
    if case.status_alone is not None:
        planted = next(step for step in case.steps if step["name"] == WRONG_PASS)
        problems.append(f"miss: bare TVM's results move by {case.change:.2g}, and {describe(planted)}")
        problems.append(f"alone, the exit status is {case.status_alone}")
    if problems:
        print(case.command(), *problems, sep="\n    ", file=sys.stderr, flush=True)


def models_of(dialect: str, seed: int) -> list[str]:
    """Only Relay's importer is used for TFLite files."""
    folder = os.environ.get("PASSLENS_TFLITE_MODELS") if dialect == "relay" else None
    files = sorted(Path(folder).resolve().glob("*.tflite")) if folder else []
    return [*FLOAT_MODELS[(DIALECTS.index(dialect) + seed) % 2], "qdq", "int8", *map(str, files)]


def campaign(
    dialects: Sequence[str] = DIALECTS, model_text: str = "", kinds: Sequence[str] = (), seed: int = 0
) -> Iterator[Row]:
    cases = []
    for dialect in dialects:
        for model in (model for model in models_of(dialect, seed) if model_text in Path(model).name):
            for case in cases_of(dialect, model, kinds, seed):
                print_problems(case)
                cases.append(case)
    if not (mutants := [case for case in cases if case.change]):
        raise click.UsageError("No such mutant changes a result.")
    found, passed = sum(case.is_found for case in mutants), sum(case.status_alone == 0 for case in mutants)
    kind_count = len({case.name.partition(".")[0] for case in mutants})
    figures = f"{found} of {len(mutants)}, of {kind_count} kinds"
    yield Row("wrong passes that are `differs` at the right pass", found / len(mutants), 0.99, figures, at_least=True)
    yield Row("wrong passes with exit status 0", passed / len(mutants), 0, f"{passed} of {len(mutants)}")
    alarms, unchecked, same = (
        sum(len(case.sound_steps(verdict)) for case in cases) for verdict in ("differs", "unchecked", "same")
    )
    total = alarms + unchecked + same
    yield Row("sound passes that are `differs`", alarms / total, 0, f"{alarms} of {total}; {unchecked} unchecked")


@click.command()
@click.option("--dialect", type=click.Choice(DIALECTS), multiple=True, default=DIALECTS)
@click.option("--model", default="", help="Only the models whose names contain this, such as cnn or int8.")
@click.option("--kind", multiple=True, help="Only this function of workloads/mutants/rewrites.py, and no controls.")
@click.option("--seed", default=0, help="Of the sites, the sound passes, and which dialect gets which float models.")
def main(dialect: tuple[str, ...], model: str, kind: tuple[str, ...], seed: int) -> None:
    """Runs the mutation campaign, or a part of it. Exits with 1 if a target is missed."""
    sys.exit(not print_table(campaign(dialect, model, kind, seed)))


if __name__ == "__main__":
    main()
