"""The overview's charts of what each pass cost or saved."""

from __future__ import annotations

import textwrap
from html import escape
from typing import Any

from passlens.passes.analysis.costs.steps import CostRow
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.viz.reports import costs
from passlens.viz.reports.amounts import amount
from passlens.viz.theme import PALETTE, Style

_HEADROOM = 1.4  # for the legend, and the figure above the tallest bar


def cost_charts(analysis: TraceAnalysis, look: dict[str, Style]) -> list[Any]:
    """Memory and kernels, at the input and after each pass that changed either."""
    import plotly.graph_objects as go

    rows = [*analysis.costs.rows(analysis.top_level)]
    labels = [escape(f"{row.path} {row.name[:28]}") for row in rows]  # Plotly reads some HTML in text
    cells = [costs.cells(row) for row in rows]
    bars = {
        "x": labels,
        "textposition": "outside",
        "constraintext": "none",
        "cliponaxis": False,
        "hoverinfo": "text",
        "customdata": [{"view": "diff" if row.before else "graph", "step": row.path} for row in rows],
    }
    kernels = go.Figure(layout={"title": "Kernels launched, after each pass that changed a cost"})
    counts = [row.cost.kernels for row in rows]
    texts = [own[0] for own in cells]
    hovers = [f"kernels: {text}" if text else "" for text in texts]
    kernels.add_bar(y=counts, text=texts, hovertext=hovers, marker_color=PALETTE[0], **bars)
    kernels.update_yaxes(title_text="kernels", range=[0, max(filter(None, counts), default=1) * _HEADROOM])

    memory = go.Figure(layout={"title": _memory_title(rows), "showlegend": True, "height": 340})
    columns = [[row.cost.intermediate for row in rows], [row.cost.planned for row in rows]]
    for column, values in enumerate(columns, 1):
        is_large = column == 2 and any(costs.has_large_plan(row.cost) for row in rows)
        if any(values):
            memory.add_bar(
                name=costs.COLUMNS[column],
                y=[value and value.exact for value in values],
                text=[amount(value, "B") if value else "" for value in values],
                hovertext=[escape(own[column]) for own in cells],
                marker_color=look["failed"]["stroke"] if is_large else PALETTE[column - 1],
                marker_pattern_shape="/" if column == 2 else "",
                **bars,
            )
    tallest = max((value.exact or 0 for values in columns for value in values if value), default=0)
    memory.update_yaxes(title_text="bytes", range=[0, (tallest or 1) * _HEADROOM], tickformat="~s", ticksuffix="B")
    memory.update_layout(legend={"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yanchor": "top"})
    for chart in (memory, kernels):
        chart.update_xaxes(showgrid=False)
    has_formula = any(value.formula for row in rows for value in row.cost.amounts)
    if has_formula:
        memory = _formula_table(rows, labels, look)
    return [chart for chart, has_figures in ((memory, has_formula or tallest), (kernels, any(counts))) if has_figures]


def _formula_table(rows: list[CostRow], labels: list[str], look: dict[str, Style]) -> Any:
    """A formula has no height, so a table stands in for the bars."""
    import plotly.graph_objects as go

    values = [[escape(costs.cells(row)[column]) or "-" for row in rows] for column in (1, 2)]
    style = {"align": "left", "fill_color": look["paper"]["fill"], "line_color": look["unreached"]["stroke"]}
    table = go.Table(
        header={"values": ["", *costs.COLUMNS[1:]], **style},
        cells={"values": [labels, *values], "height": 26, **style},
        columnwidth=[3, 4, 4],
    )
    return go.Figure(table, layout={"title": _memory_title(rows), "height": 175 + 46 * len(rows)})


def _memory_title(rows: list[CostRow]) -> dict[str, Any]:
    planned = [row.cost for row in rows if row.cost.planned]
    title = "Memory" + (f": the plan has {costs.plan_words(planned[-1])}" if planned else " for intermediate values")
    notes = textwrap.wrap(" ".join(costs.caveats(row.cost for row in rows)), 100, max_lines=2)
    return {"text": escape(title), "subtitle": {"text": "<br>".join(map(escape, notes))}}
