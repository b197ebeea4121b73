"""The words for what a back end might support next, and for the entries that no model uses."""

from __future__ import annotations

from passlens.passes.analysis.baselines.demand import OnHost
from passlens.passes.analysis.baselines.outcomes import ModelStatus, Outcomes
from passlens.passes.trace import Prose, joined, listed, name, plain, say
from passlens.viz.reports.amounts import percent

HOST_HEADER = ["sites", "models", "mean share of a model's work"]


def unmatched_line(outcomes: Outcomes, limit: int) -> Prose:
    demand = outcomes.demand
    is_whole = all(model.demand for model in outcomes.models if model.status is not ModelStatus.REMOVED)
    models = "any model" if is_whole else "any model that ran to its end"
    if not demand.unmatched:
        return plain("Every entry matches in some model." if demand.matches else "")
    entries = listed(map(name, demand.unmatched), limit)
    count = f"{len(demand.unmatched):,} of the table's {len(demand.matches):,}"
    return say("Never matched in {}: {} ({}).", models, entries, count)


def host_title(own: OnHost) -> Prose:
    """A long chain goes by its name."""
    if len(own.ops) > 6:
        return say("{} ({} operators)", name(own.name), len(own.ops))
    return joined(" → ", map(name, own.ops))


def host_cells(outcomes: Outcomes, own: OnHost) -> list[str]:
    """For the columns of `HOST_HEADER`."""
    return [f"{own.sites:,}", f"{len(own.models):,}", percent(*outcomes.demand.mean_share(own).as_integer_ratio())]
