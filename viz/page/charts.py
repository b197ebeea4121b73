"""The overview: error by step, costs, operators per target, time per pass, and which pass rewrote which function."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from html import escape
from typing import Any

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph import op_counts
from passlens.passes.graph.diff.modules import changed_functions
from passlens.passes.graph.graph import Graph
from passlens.passes.trace import Agreement, Step, StepPath, StepStatus
from passlens.viz.diagram.colours import Colours
from passlens.viz.page.cost_charts import cost_charts
from passlens.viz.reports.numerics import step_line
from passlens.viz.reports.targets import target_label
from passlens.viz.theme import PALETTE, Style, styles

MAX_FUNCTIONS = 60
NO_ERROR, ANY_ERROR = 1e-9, 100
_PATTERNS = ("", "/", ".", "x", "\\", "-")


def _passes(steps: list[tuple[StepPath, Step]]) -> Iterator[tuple[StepPath, Step]]:
    """The steps, with each Sequential replaced by the passes in it."""
    for path, step in steps:
        yield from _passes(step.nested(path)) if any(child.checked for child in step.children) else [(path, step)]


def _operators_of(target: str, path: StepPath, graphs: list[Graph]) -> dict[str, str | None]:
    """The page state that shows a target's operators, in the first function that has any."""
    function = next((graph.function for graph in graphs if op_counts.operators_by_target([graph])[target]), None)
    return {"view": "graph", "step": path, "function": function, "find": f"target:{target or 'host'}"}


def _errors(analysis: TraceAnalysis, look: dict[str, Style]) -> Any:
    """The chart of error by step. The log scale's floor stands for no error, and its ceiling for a huge one."""
    import plotly.graph_objects as go

    steps = analysis.verdicts.main_line
    labels = {checked.path: _label(checked.path, checked.step) for checked in steps}
    figure = go.Figure(layout={"title": "Error by step", "showlegend": True})
    limits = [checked.numbers.limit or None for checked in steps]
    line = {"color": look["edge"]["stroke"], "width": 1.5}
    figure.add_scatter(
        x=[*labels.values()],
        y=limits,
        name="limit",
        mode="markers",
        hoverinfo="skip",
        marker={"symbol": "line-ew", "size": 34, "line": line},
    )
    for verdict, symbol, style in (
        (Agreement.SAME, "circle", "held"),
        (Agreement.DIFFERS, "x", "failed"),
        (Agreement.UNCHECKED, "diamond-open", "changed"),
    ):
        matching = [checked for checked in steps if checked.numbers.verdict is verdict]
        figure.add_scatter(
            x=[labels[checked.path] for checked in matching],
            y=[min(max(checked.numbers.error or 0, NO_ERROR), ANY_ERROR) for checked in matching],
            name=verdict.value,
            mode="markers",
            marker={"symbol": symbol, "size": 14, "color": look[style]["stroke"]},
            hovertext=["<br>".join(map(escape, textwrap.wrap(step_line(checked), 70))) for checked in matching],
            hoverinfo="text",
            customdata=[{"view": "numbers", "step": checked.path} for checked in matching],
        )
    ticks = {NO_ERROR: "none", 1e-7: "1e-7", 1e-4: "1e-4", 1e-2: "0.01", 1: "1", ANY_ERROR: "more"}
    figure.update_yaxes(title_text="difference ÷ largest value")
    figure.update_yaxes(type="log", range=[-9.7, 2.7], tickvals=[*ticks], ticktext=[*ticks.values()])
    return figure


def _label(path: StepPath, step: Step) -> str:
    return escape(f"{path} {step.name[:28]}")  # Plotly reads some HTML in text


def figures(analysis: TraceAnalysis, theme: str, with_times: bool) -> list[dict[str, Any]]:
    """The charts as Plotly JSON. A point's custom data is the page state that a click on it opens."""
    import plotly.graph_objects as go

    trace, look = analysis.trace, styles(theme)
    passes = [*_passes(trace.top_level())]
    steps = [(path, step) for path, step in passes if step.status is not StepStatus.UNCHANGED or len(passes) <= 30]
    labels = [_label(path, step) for path, step in steps]
    graphs = [op_counts.own_graphs(trace, step.shown) for _, step in steps]
    counts = [*map(op_counts.operators_by_target, graphs)]
    targets = go.Figure(layout={"title": "Operators per target", "barmode": "stack", "showlegend": True})
    targets.update_yaxes(title_text="operators")
    names = sorted({target for count in counts for target in count})
    colours = Colours(trace)
    for number, target in enumerate(names):
        states = [_operators_of(target, path, step_graphs) for (path, _), step_graphs in zip(steps, graphs)]
        targets.add_bar(
            x=labels,
            y=[count[target] for count in counts],
            name=escape(target_label(target)),
            hovertemplate="%{x}<br>operators: %{y:,}",
            legendgroup=str(number),
            marker={
                "color": look[f"bar{colours.of_target(target).hue}"]["fill"] if target else look["edge"]["stroke"],
                "pattern_shape": _PATTERNS[number % len(_PATTERNS)],
            },
            customdata=states,
        )
        if not target and len(names) > 1:  # the host's bar is often too thin to see or to click
            targets.update_layout(title="Operators per target, with the host's count on top", xaxis_showgrid=False)
            top = max(count.total() for count in counts) * 1.15
            targets.add_scatter(
                x=labels,
                y=[top] * len(steps),
                text=[count[target] for count in counts],
                name="host",
                legendgroup=str(number),
                showlegend=False,
                mode="markers+text",
                hovertemplate="%{x}<br>operators: %{text}",  # y is only where the count is drawn
                marker={
                    "size": 30,
                    "color": look["constant"]["fill"],
                    "line": {"width": 1, "color": look["edge"]["stroke"]},
                },
                cliponaxis=False,
                customdata=states,
            )
    times = go.Figure(layout={"title": "Time per pass"})
    times.update_yaxes(title_text="ms")
    milliseconds = [round(step.seconds * 1000, 1) for _, step in steps[1:]]
    times.add_bar(
        x=labels[1:],
        y=milliseconds,
        hovertemplate="%{x}<br>%{y:,} ms<extra></extra>",
        marker_color=PALETTE[0],
        customdata=[{"view": "diff", "step": path} for path, _ in steps[1:]],
    )
    changes = [changed_functions(trace, step) for _, step in steps]
    touched = (name for changed in changes for name in (*changed.rewritten, *changed.added, *changed.removed))
    names = list(dict.fromkeys(touched))
    title = "Which pass rewrote which function"
    if len(names) > MAX_FUNCTIONS:
        title += f" (the first {MAX_FUNCTIONS} of {len(names)})"
    rows = names[:MAX_FUNCTIONS]
    rewrites = go.Figure(layout={"title": title, "height": 190 + 24 * len(rows), "showlegend": True})
    rewrites.update_xaxes(categoryorder="array", categoryarray=labels[1:], range=[-0.5, len(labels) - 1.5])
    rewrites.update_xaxes(side="top" if len(rows) > 12 else "bottom")
    rewrites.update_yaxes(type="category", categoryorder="array", categoryarray=[*map(escape, reversed(rows))])
    for verb, symbol, style in (
        ("rewritten", "square", "changed"),
        ("added", "cross", "added"),
        ("removed", "x", "removed"),
    ):
        cells = [
            (path, label, name)
            for (path, _), label, changed in zip(steps, labels, changes)
            for name in getattr(changed, verb)
            if name in rows
        ]
        rewrites.add_scatter(
            x=[label for _, label, _ in cells],
            y=[escape(name) for _, _, name in cells],
            name=verb,
            mode="markers",
            marker={"symbol": symbol, "size": 15, "color": look[style]["stroke"]},
            customdata=[{"view": "diff", "step": path, "function": name} for path, _, name in cells],
        )
    has_errors = any(checked.numbers.verdict is not Agreement.UNCHECKED for checked in analysis.verdicts.main_line)
    shown = [_errors(analysis, look)] if has_errors else []
    costs = cost_charts(analysis, look)
    operators = [targets] if any(count.total() for count in counts) else []
    shown += [*operators, *costs] if len(targets.data) > 1 else [*costs, *operators]  # the host alone says little
    shown += [rewrites] if rows else []
    shown += [times] if with_times and any(milliseconds) else []
    for figure in shown:
        paper, grid = look["paper"]["fill"], look["unreached"]["stroke"]
        figure.update_layout(
            template="none", paper_bgcolor=paper, plot_bgcolor=paper, font_color=look["title"]["fill"], dragmode=False
        )
        figure.update_layout(
            title_x=0.01,
            margin={"t": 95 if figure.layout.title.subtitle.text else 50, "b": 40, "l": 60},
            height=figure.layout.height or 300,
        )
        figure.update_xaxes(type="category", automargin=True, gridcolor=grid)
        figure.update_yaxes(automargin=True, gridcolor=grid)
    return [figure.to_plotly_json() for figure in shown]
