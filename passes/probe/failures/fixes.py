"""Tries changes to a pipeline that raises: a pass first or left out, or another option, level or build."""

from __future__ import annotations

import inspect
from dataclasses import replace
from typing import Any, Callable, Iterator, NamedTuple

import tvm

from ...protocol.failures import Diagnosis
from ...protocol.job import DEFAULT_LEVEL
from ...protocol.kinds import FixKind, FixStatus
from ...protocol.patterns import Fix
from ...protocol.prose import Prose, code, name, say
from .. import compat
from ..catalogue import build_pass
from ..shrinking.stages import FailedPipeline, Made, Stage
from ..shrinking.trials import Trials
from .variations import assignment

_UNNAMED = ("sequential", "Sequential", "InferType")  # disabling one of these would leave out far more
# An excerpt has fresh types and no dead code, so it says nothing about these.
_FOR_THE_WHOLE = {"InferType", "Normalize", "DeadCodeElimination", "RemoveUnusedFunctions", "FoldConstant"}
_LOWERING = ("LegalizeOps", "qnn.CanonicalizeOps")  # they leave a partitioning function nothing to match
_NEEDS_QNN = "FakeQuantizationToInteger"  # after lowering it only simplifies, and so does not look idle
MAX_EARLIER = 12  # passes that are left out or given another option


class _Proposal(NamedTuple):
    words: Prose
    start: int  # the stage whose input it starts from
    stages: list[Stage]  # as far as the one that raised
    rest: list[Stage]
    passes: tuple[str, ...] = ()


class FixSearch:
    def __init__(self, pipeline: FailedPipeline, inputs: list[Any], trials: Trials, diagnosis: Diagnosis) -> None:
        """`inputs` has the input of each stage, as far as the one that raises."""
        self.pipeline, self.inputs, self.trials, self.diagnosis = pipeline, inputs, trials, diagnosis
        self.at = len(inputs) - 1
        self.failing, self.rest = pipeline.stages[self.at], pipeline.stages[self.at + 1 :]

    def search(self, excerpt: Callable[[], Any] | None, blamed: str) -> None:
        """One fix of each kind. Given an `excerpt` of the stage's input, what does not help there is not tried."""
        earlier, preparing = self._earlier(blamed), self.trials.dialect.preparing
        last = [text for text in preparing if excerpt and text in _FOR_THE_WHOLE]  # each costs a slow run
        for kind in (
            self._enabled(),
            self._pass_first([text for text in preparing if text not in last]),
            self._other_option(earlier),
            self._left_out(earlier),
            self._other_level(),
            self._other_build(),
            self._pass_first(last),
        ):
            for proposal in kind:
                self.diagnosis.fixes_tried += 1
                is_screened = (
                    proposal.start == self.at and proposal.stages and _FOR_THE_WHOLE.isdisjoint(proposal.passes)
                )
                if is_screened and excerpt and not self.trials.on(proposal.stages).gets_through(excerpt):
                    continue
                if not (proposal.passes and self._makes_it_idle(proposal)) and self._try(proposal):
                    break

    def _makes_it_idle(self, proposal: _Proposal) -> bool:
        """A pass that removes all that the failing pass works on is no better than leaving that one out."""
        return proposal.passes != ("InferType",) and self.trials.on(proposal.stages).leaves_idle(
            lambda: self.inputs[proposal.start]
        )

    def _try(self, proposal: _Proposal) -> bool:
        trials, stages = self.trials, proposal.stages + proposal.rest
        trials.budget.check()
        raised = trials.rerunner.outcome(lambda: self.inputs[proposal.start], stages)
        fix = Fix(FixKind.PIPELINE, FixStatus.VERIFIED, proposal.words, passes=[*proposal.passes])
        if raised is None and self.pipeline.goes_on:
            fix = replace(fix, status=FixStatus.UNTRIED, obstacle="the rest of the script was not run again")
        elif raised is not None:
            is_same_build = self.failing.is_build and raised.origin == trials.original.origin
            if raised.stage < len(proposal.stages) or is_same_build:
                return False
            later = "a later " if stages[raised.stage].name == self.failing.name else ""
            said = raised.message.splitlines()[0][:200].rstrip(". :")
            fix = replace(
                fix, status=FixStatus.FAILED, obstacle=f"then {later}{stages[raised.stage].name} fails: {said}"
            )
        self.diagnosis.fixes.append(fix)
        self.diagnosis.fixes.sort(key=lambda fix: fix.status is FixStatus.FAILED)
        return raised is None

    def _enabled(self) -> Iterator[_Proposal]:
        disabled = self.failing.scopes.settings.get("disabled_pass", ())
        for the_pass in disabled:
            rest = [other for other in disabled if other != the_pass]
            yield self._with_settings(
                say("Take {} out of {}", name(the_pass), code("disabled_pass")), disabled_pass=rest
            )

    def _with_settings(self, words: Prose, **settings: Any) -> _Proposal:
        """For all the stages that run under the failing one's context."""
        stages = [
            stage.with_settings(**settings) if stage.scopes.is_like(self.failing.scopes) else stage
            for stage in self.pipeline.stages
        ]
        return _Proposal(words, 0, stages[: self.at + 1], stages[self.at + 1 :])

    def _pass_first(self, texts: list[str]) -> Iterator[_Proposal]:
        dialect, failing = self.trials.dialect, self.failing
        useless = {failing.name, *(_LOWERING if failing.is_pipeline or failing.name == _NEEDS_QNN else ())}
        for text in (text for text in texts if text not in useless):
            if hasattr(dialect.transform, text) or "." in text:
                the_pass = build_pass(text, dialect, [])[1]
                first = Stage(text, tvm.transform.Sequential([the_pass]), failing.scopes).with_settings(opt_level=3)
                words = say("Run {} before {}", name(text), name(failing.name))
                yield _Proposal(words, self.at, [first, failing], self.rest, (text,))

    def _earlier(self, blamed: str) -> list[int]:
        """The stages that have changed the module: the one that is blamed, and then the latest."""
        changing = [at for at in reversed(range(self.at)) if not compat.structural_equal(*self.inputs[at : at + 2])]
        stages = self.pipeline.stages
        passes = (at for at in changing if not stages[at].is_binding)
        return sorted(passes, key=lambda at: stages[at].name != blamed)[:MAX_EARLIER]

    def _title(self, at: int) -> Prose:
        own, *later = self.pipeline.stages[at : self.at + 1]
        return ("the earlier " if any(stage.name == own.name for stage in later) else "") + name(own.name)

    def _other_option(self, earlier: list[int]) -> Iterator[_Proposal]:
        for at in (self.at, *earlier):
            stage, *later = self.pipeline.stages[at : self.at + 1]
            for key, value in _other_options(stage.made) if stage.made else ():
                words = say("Give {} {}", self._title(at), assignment(key, value))
                yield _Proposal(words, at, [stage.with_option(key, value), *later], self.rest)

    def _left_out(self, earlier: list[int]) -> Iterator[_Proposal]:
        stages, failing = self.pipeline.stages, self.failing
        for at in earlier:
            yield _Proposal(say("Leave out {}", self._title(at)), at, stages[at + 1 : self.at + 1], self.rest)
        running = [inner for inner in self.trials.original.passes if inner not in (*_UNNAMED, failing.name)]
        for inner in dict.fromkeys(reversed(running)):
            disabled = [*failing.scopes.settings.get("disabled_pass", ()), inner]
            words = say("Leave out {}, with {}", name(inner), code(f'PassContext(disabled_pass=["{inner}"])'))
            yield _Proposal(words, self.at, [failing.with_settings(disabled_pass=disabled)], self.rest)
        if not (failing.is_build or failing.is_pipeline):
            yield _Proposal(say("Leave out {}", name(failing.name)), self.at, [], self.rest)

    def _other_level(self) -> Iterator[_Proposal]:
        """The lower ones, and then the usual one: a pass that was skipped may have been needed."""
        own = self.failing.scopes.settings["opt_level"]
        for level in (*reversed(range(min(own, DEFAULT_LEVEL + 1))), *[DEFAULT_LEVEL] * (own < DEFAULT_LEVEL)):
            skips = say(", which skips {}", name(self.failing.name)) if level < self.failing.least_level else ""
            yield self._with_settings(say("Use {}{}", code(f"opt_level={level}"), skips), opt_level=level)

    def _other_build(self) -> Iterator[_Proposal]:
        if other := self.failing.other_build:  # as the rest, so that it is not stopped early
            yield _Proposal(say("Build with {}", name(other.name)), self.at, [], [other])


def _other_options(made: Made) -> Iterator[tuple[str, Any]]:
    """Each flag turned over, and the default of each number or word that was given. The given ones come first."""
    parameters = inspect.signature(made.function).parameters
    for key in dict.fromkeys([*made.arguments, *parameters]):
        default = parameters[key].default
        value = made.arguments.get(key, default)
        if isinstance(value, bool):
            yield key, not value
        elif isinstance(value, (int, str)) and default not in (value, inspect.Parameter.empty):
            yield key, default
