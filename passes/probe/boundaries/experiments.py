"""Runs TVM's own passes again with one thing changed, each time in a child."""

from __future__ import annotations

from typing import Any, NamedTuple

import tvm

from ...protocol.boundaries import Experiment
from ...protocol.requests import ExperimentResult, TryExperiment
from .. import compat
from ..arrays import made_up_array
from ..catalogue import build_pass
from ..children import Death, in_child
from ..error_text import error_text
from ..outside_calls import OutsideCallStopped
from ..patterns.fix_trials import trial_seconds
from ..scopes import Scopes
from ..snapshots import Snapshots
from ..values import dimensions_of, dtype_of


class PassRun(NamedTuple):
    """All that it takes to run a step again."""

    name: str
    the_pass: Any  # None if TVM built it in native code
    input: Any
    scopes: Scopes


def try_experiment(
    request: TryExperiment, runs: dict[int, PassRun], snapshots: Snapshots, fix_seconds: float
) -> ExperimentResult:
    """Each experiment gets a new child, because it may register rules with TVM."""

    def work() -> ExperimentResult:
        try:
            with snapshots.dialect.diagnostics():
                mod = _result([runs[number] for number in request.steps], request.experiment, snapshots)
        except OutsideCallStopped as stopped:
            return ExperimentResult(why_untried=stopped.reason)
        except Exception as error:  # noqa: BLE001 - the user's rules run inside
            return ExperimentResult(error=error_text(error).splitlines()[-1].strip().rstrip("."))
        with snapshots.channel.reporting_faults("trying a fix"):
            return ExperimentResult(snapshots.take_aside(mod))
        return ExperimentResult()

    if not runs.keys() >= set(request.steps):  # a later run of the same pass has replaced one of them
        return ExperimentResult()
    result = in_child(work, trial_seconds(fix_seconds))
    return ExperimentResult(why_untried=f"the trial {result}") if isinstance(result, Death) else result


def _result(runs: list[PassRun], experiment: Experiment, snapshots: Snapshots) -> Any:
    dialect, first = snapshots.dialect, runs[0]

    def built(*texts: str) -> list[Any]:
        return [build_pass(text, dialect, [])[1] for text in texts]

    own = [built(run.name)[0] if run.the_pass is None else run.the_pass for run in runs]
    passes = [*built(*experiment.earlier), *(built(experiment.instead) if experiment.instead else own)]
    settings = {**first.scopes.settings, "config": dict(first.scopes.settings["config"].items())}
    if experiment.max_depth:
        settings["config"][f"{dialect.name}.FuseOps.max_depth"] = experiment.max_depth
    if experiment.opt_level:
        settings["opt_level"] = experiment.opt_level
    else:  # these did run, also if a script called them directly at a lower level
        settings["required_pass"] = [*settings["required_pass"], *(run.name for run in runs)]
    with Scopes(settings, None if experiment.lifts_argument_limit else first.scopes.target).entered():
        mod = compat.copy_module(first.input)
        if experiment.parameters:
            mod = dialect.typed(dialect.bind(mod, experiment.function, _made_up(mod, experiment, snapshots)))
        if experiment.operators:
            mod = dialect.with_support(mod, experiment.target, experiment.operators)
        return tvm.transform.Sequential([*passes, *built(*experiment.later)])(mod)


def _made_up(mod: Any, experiment: Experiment, snapshots: Snapshots) -> dict[str, Any]:
    parameters = snapshots.dialect.parameter_types(mod[experiment.function])
    return {
        name: made_up_array([int(size) for size in dimensions_of(parameters[name])], dtype_of(parameters[name]), number)
        for number, name in enumerate(experiment.parameters)
    }
