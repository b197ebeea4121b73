"""How each model stands against its baseline, and how all of them do."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from passlens.passes.analysis.baselines.baseline import Baseline
from passlens.passes.analysis.baselines.comparison import Comparison
from passlens.passes.analysis.baselines.demand import Demand, demand_of, together
from passlens.passes.analysis.baselines.losses import Loss, LossKind, losses_of
from passlens.passes.analysis.baselines.measurement import Measurement
from passlens.passes.trace import Kind


class ModelStatus(Kind):
    """Reports list the models in this order."""

    NOT_RUN = "not_run"
    WORSE = "worse"
    BETTER = "better"
    CHANGED = "changed"
    NEW = "new"
    REMOVED = "removed"
    SAME = "same"


@dataclass(eq=False)
class ModelOutcome:
    name: str
    before: Baseline | None
    after: Baseline | None = None
    comparison: Comparison | None = None
    losses: list[Loss] = field(default_factory=list)
    demand: Demand | None = None
    notes: list[str] = field(default_factory=list)
    measured: Measurement | None = None  # kept only to explain the losses
    earlier_name: str = ""  # in the baseline, if the model has been renamed
    is_refused: bool = False  # it did not run because its input is bad, and not because it hung

    @staticmethod
    def of(name: str, before: Baseline | None, measured: Measurement) -> ModelOutcome:
        after = measured.baseline
        comparison = Comparison(before, after) if before else None
        losses = losses_of(measured, comparison)
        demand = None if after.failed else demand_of(name, measured.coverage)
        return ModelOutcome(
            name, before, after, comparison, losses, demand, measured.trace.notes, measured if losses else None
        )

    @staticmethod
    def not_run(name: str, before: Baseline | None, why: str, is_refused: bool) -> ModelOutcome:
        return ModelOutcome(name, before, losses=[Loss(LossKind.NOT_RUN, why)], is_refused=is_refused)

    @property
    def new_on_host(self) -> Counter[str]:
        return self.comparison.new_on_host if self.comparison else Counter()

    @property
    def status(self) -> ModelStatus:
        if self.losses:
            return ModelStatus.WORSE if self.after else ModelStatus.NOT_RUN
        if not self.comparison:
            return ModelStatus.NEW if self.after else ModelStatus.REMOVED
        if self.comparison.is_same and not self.earlier_name:
            return ModelStatus.SAME
        return ModelStatus.BETTER if self.comparison.is_better else ModelStatus.CHANGED


class ModelLoss(NamedTuple):
    model: ModelOutcome
    loss: Loss


class Outcomes:
    def __init__(self, models: list[ModelOutcome]) -> None:
        self.models = sorted(models, key=lambda model: ([*ModelStatus].index(model.status), model.name))
        self.demand = together(model.demand for model in self.models if model.demand)

    def that_are(self, *statuses: ModelStatus) -> list[ModelOutcome]:
        return [model for model in self.models if model.status in statuses]

    @property
    def failing(self) -> list[ModelOutcome]:
        """Those in which a pass fails, whether the baseline knows of it or not."""
        return [model for model in self.models if model.after and model.after.failed]

    @property
    def has_fault(self) -> bool:
        return any(loss.is_fault for model in self.models for loss in model.losses)

    @property
    def from_other_engines(self) -> list[ModelOutcome]:
        return [own for own in self.models if own.before and own.after and own.before.engine != own.after.engine]

    @property
    def is_up_to_date(self) -> bool:
        return self.that_are(ModelStatus.SAME) == self.models and not self.from_other_engines

    @cached_property
    def distinct_losses(self) -> list[list[ModelLoss]]:
        """The gravest first. Of the models that share a loss, the one that loses most is first."""
        alike: dict[object, list[ModelLoss]] = {}
        for model in self.models:
            for loss in model.losses:
                alike.setdefault(loss.likeness, []).append(ModelLoss(model, loss))
        groups = [sorted(group, key=lambda own: -own.loss.ops.total()) for group in alike.values()]
        return sorted(
            groups,
            key=lambda group: ([*LossKind].index(group[0].loss.kind), -sum(own.loss.ops.total() for own in group)),
        )

    @property
    def new_baselines(self) -> dict[str, Baseline]:
        """A model that did not run keeps the baseline that it had."""
        kept = (model for model in self.models if model.status is not ModelStatus.REMOVED)
        return {model.name: own for model in kept if (own := model.after or model.before)}
