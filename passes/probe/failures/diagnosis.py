"""Finds out why a pipeline raises: where, what about that node matters, whose fault it is, and what helps."""

from __future__ import annotations

import functools
from contextlib import ExitStack, suppress
from typing import Any, Callable

from ...protocol.failures import Explained, FoundNodes, StaleType, Unfinished, outline_of
from ...protocol.ir import Node
from ...protocol.job import Job
from ...protocol.kinds import CALLS
from ..names import original_name
from ..record.listening import hear_passes
from ..shrinking.bisection import Bisection
from ..shrinking.parts import Part, Shrinker
from ..shrinking.stages import FailedPipeline, Stage
from ..shrinking.trials import Budget, Rerunner, Trials
from ..snapshots import Snapshots
from ..values import Values
from .edits import Edit, edited
from .fixes import FixSearch
from .matters import find_matters
from .reproducer import MAX_OPERATORS, reproducer_of
from .suspects import Suspects, find_suspects
from .variations import Variations

SLOW_SECONDS = 1.0  # a failure that takes longer to reach has its fixes tried on the excerpt first


def explain_pipeline(
    pipeline: FailedPipeline, explained: Explained, snapshots: Snapshots, job: Job, budget: Budget
) -> None:
    explained.diagnosis.has_crashed = pipeline.has_crashed
    rerunner = Rerunner(snapshots.dialect, budget, lambda listener: hear_passes(listener, ExitStack()))
    inputs = _inputs_until_failure(pipeline, rerunner)
    failing = pipeline.stages[len(inputs) - 1 : len(inputs)]
    budget.check()
    raised = rerunner.outcome(lambda: inputs[-1], failing) if failing else None
    if raised is None or not pipeline.is_failure(raised.origin, raised.is_death):
        explained.diagnosis.is_repeatable = False
        return
    explained.diagnosis.message = "" if raised.is_death else raised.message
    explained.diagnosis.raised_from, explained.diagnosis.raising_line = raised.source
    explained.diagnosis.innermost, explained.diagnosis.error_type = raised.innermost, raised.error_type
    _Search(pipeline, inputs, Trials(rerunner, failing, raised), explained, snapshots.values, job).run()


def _inputs_until_failure(pipeline: FailedPipeline, rerunner: Rerunner) -> list[Any]:
    """The input of each stage, as far as the one that fails. A crash is first met in a child."""
    inputs, stages = [pipeline.mod], pipeline.stages[:-1]
    if pipeline.has_crashed and stages and (raised := rerunner.outcome(lambda: pipeline.mod, stages)):
        stages = stages[: raised.stage]
    with suppress(Exception):  # a user's pass may raise anything
        for stage in stages:
            inputs.append(stage.run(inputs[-1]))
    return inputs


class _Search:
    def __init__(
        self,
        pipeline: FailedPipeline,
        inputs: list[Any],
        trials: Trials,
        explained: Explained,
        values: Values,
        job: Job,
    ) -> None:
        self.pipeline, self.inputs, self.trials, self.values, self.job = pipeline, inputs, trials, values, job
        self.dialect, self.budget = trials.dialect, trials.budget
        self.explained, self.diagnosis = explained, explained.diagnosis
        self.is_slow = self.budget.spent > SLOW_SECONDS
        self.stages = pipeline.stages[: len(inputs)]
        self.suspects: dict[Shrinker, Suspects] = {}  # of the excerpt whose nodes are named
        self.named: Node | None = None

    def run(self) -> None:
        """`unfinished` says how far it has come, in case the budget runs out."""
        diagnosis = self.diagnosis
        diagnosis.stale = self._stale_type()
        own = shrunk = self._shrunk(self.inputs[-1], self.stages[-1:])
        if self.stages[1:] and not (own and self._tells_all(own)):
            shrunk = self._from_the_start() or own
        if self.job.plan.only_excerpt:
            return
        diagnosis.unfinished = Unfinished.MATTERS
        if shrunk and (name := shrunk.guilty) and (part := shrunk.parts[name]) and not diagnosis.stale:
            self._vary(shrunk, name, part)
            if diagnosis.takes_any_operator and not diagnosis.matters and self.explained.found:
                self.explained.found.positions = []
        diagnosis.unfinished = Unfinished.FIXES
        fixes = FixSearch(self.pipeline, self.inputs, self.trials, diagnosis)
        fixes.search(own.module if own and self.is_slow else None, diagnosis.stale.made_by if diagnosis.stale else "")

    def _stale_type(self) -> StaleType | None:
        """Missing types count only if the pass needs them."""
        stale_in = functools.partial(self.dialect.stale_type, values=self.values)
        if not (stale := stale_in(self.inputs[-1])):
            return None
        if stale.can_be_inferred and self.trials.still_raises(lambda: self.dialect.typed(self.inputs[-1])):
            return None
        if stale.node:  # an excerpt has fresh types, so the search cannot find this node
            nodes = self.dialect.walk(self.inputs[-1][stale.node[0]], self.values).nodes
            self.explained.found = FoundNodes(original_name(stale.node[0]), [*map(outline_of, nodes)], [stale.node[1]])
        sound = next((at for at in reversed(range(len(self.inputs) - 1)) if not stale_in(self.inputs[at])), None)
        if sound is None and stale.is_missing:
            return StaleType("", stale.what)
        return StaleType(self.stages[sound or 0].name if self.stages[1:] else "", stale.what)

    def _tells_all(self, shrunk: Shrinker) -> bool:
        """Otherwise the source's own operators tell more than what the earlier passes made of them."""
        part = shrunk.parts[name] if (name := shrunk.guilty) else None
        reproducer = self.diagnosis.reproducer
        return self.diagnosis.needs_no_operator or bool(
            part and part.is_plain and reproducer and reproducer.still_raises
        )

    def _from_the_start(self) -> Shrinker | None:
        shrunk = self._shrunk(self.inputs[0], self.stages)
        if shrunk is None:
            return None
        stages = Bisection(range(len(self.stages)), lambda kept: self._on(kept).still_raises(shrunk.module))
        stages.drop_others()
        shrunk.trials = self._on(stages.kept)
        self.diagnosis.needed_passes = [self.stages[at].name for at in stages.kept]
        self._write_out(shrunk)
        return shrunk

    def _on(self, kept: list[int]) -> Trials:
        return self.trials.on([self.stages[at] for at in kept])

    def _shrunk(self, mod: Any, stages: list[Stage]) -> Shrinker | None:
        shrinker = Shrinker(mod, self.trials.on(stages), self.values)
        try:
            if not shrinker.shrink():
                return None
            self._note_place(shrinker)
        finally:
            self._write_out(shrinker)
        return shrinker

    def _write_out(self, shrunk: Shrinker) -> None:
        earlier = self.diagnosis.reproducer
        if shrunk.parts and shrunk.operators <= MAX_OPERATORS:
            new = reproducer_of(shrunk, self.job)
            is_cut = any(shrunk.parts.values())
            if new and (earlier is None or (new.still_raises and (is_cut or not earlier.still_raises))):
                self.diagnosis.reproducer = new

    def _note_place(self, shrunk: Shrinker) -> None:
        """A node that was found in the failing pass's own input usually stays."""
        name, earlier = shrunk.guilty, self.explained.found
        if earlier and earlier.positions and not self._is_better_place(shrunk):
            return
        self.diagnosis.needs_no_operator = name is None
        if earlier and (name is None or shrunk.parts[name] is None):
            return
        name = name or [*shrunk.parts][-1]
        part = shrunk.parts[name]
        self.diagnosis.other_functions = [original_name(other) for other in shrunk.parts if other != name]
        if not (part and part.kept):
            is_told_apart = part is None or self.diagnosis.other_functions
            self.explained.found = FoundNodes(original_name(name), [], []) if is_told_apart else None
            return
        suspects = self.suspects[shrunk] = find_suspects(shrunk, name, part)
        self.diagnosis.takes_any_operator = suspects.takes_any_operator
        self._blame(part, suspects.culprit())

    def _is_better_place(self, shrunk: Shrinker) -> bool:
        """Whether the excerpt has the model's own operators, and the call that has been named is not one of them."""
        part, named = shrunk.parts[name] if (name := shrunk.guilty) else None, self.named
        operators = {part.walked.nodes[call].op for call in part.calls} if part and part.is_plain else set()
        is_call = named and named.kind in CALLS and not named.op.startswith("annotation.")
        return bool(operators and named and is_call and named.op not in operators)

    def _blame(self, part: Part, culprit: int) -> None:
        self.named = part.walked.nodes[culprit]
        others = [position for position in part.calls or part.kept if position != culprit]
        self.explained.found = FoundNodes(
            original_name(part.home), [*map(outline_of, part.walked.nodes)], [culprit, *others]
        )

    def _vary(self, shrunk: Shrinker, name: str, part: Part) -> None:
        def module(edit: Edit) -> Callable[[], Any]:
            return shrunk.module_with(name, edited(part, edit, self.dialect))

        suspects = self.suspects.get(shrunk)
        culprit = suspects.culprit() if suspects else part.kept[-1]
        may_bind = any(stage.is_pipeline for stage in shrunk.trials.stages)
        helping = find_matters(
            Variations(part, culprit, self.dialect, self.values, may_bind, may_mention=bool(suspects)).all(),
            lambda edit: self.dialect.require_valid(module(edit)()),
            lambda edit: shrunk.trials.gets_through(module(edit)),
            self.diagnosis,
            self.budget,
        )
        if suspects:
            self._blame(part, suspects.culprit(helping))
