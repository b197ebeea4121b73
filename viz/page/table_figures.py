"""What the editor shows beside a table: the coverage, and the model's operators for completion."""

from __future__ import annotations

from collections import Counter

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.functions import own_entry_names
from passlens.passes.trace import NodeKind
from passlens.viz.page.editor_messages import ModelOperator, TableFigures
from passlens.viz.reports.amounts import share
from passlens.viz.reports.captions import failure_line

MAX_VALUES = 6  # of one attribute


def table_figures(analysis: TraceAnalysis, choice: str | None) -> TableFigures:
    trace, (path, step) = analysis.trace, analysis.find(choice)
    snapshot = step.before if step.table else step.shown
    graphs = (analysis.graph(snapshot, name) for name in own_entry_names(trace, snapshot))
    calls = Counter((node.op, node.raw.attrs) for graph in graphs for node in graph.nodes if node.kind is NodeKind.CALL)
    operators: dict[str, ModelOperator] = {}
    for (op, attrs), count in calls.most_common():
        operator = operators.setdefault(op, ModelOperator(0, {}))
        operator.calls += count
        for name, (text, _) in trace.attrs.get(attrs, {}).items():
            values = operator.attributes.setdefault(name, [])
            if text not in ("None", *values) and len(values) < MAX_VALUES:
                values.append(text)
    coverage = analysis.coverage(analysis.end_of_offloading(path))
    offloaded, total = coverage.offloaded, coverage.total
    failure = failure_line(analysis) if any(top.error for top in trace.steps) else ""
    return TableFigures(
        operators, offloaded.operators, total.operators, share(offloaded.work, total.work) or "", failure
    )
