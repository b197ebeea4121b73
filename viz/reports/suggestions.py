"""The words for a suggested pattern, and for what a model has in place of an entry's operator."""

from __future__ import annotations

import json
import shlex

from passlens.passes.analysis.offload.blocks import in_place_of
from passlens.passes.analysis.offload.suggestions import Suggestion
from passlens.passes.analysis.patterns.explanations import Explanation
from passlens.passes.graph.functions import own_entry_names
from passlens.passes.trace import NodeKind, PartKind, Prose, code, joined, name, plural, say

NOT_COUNTED = "Not counted: that needs the source, and a trace holds no weights."


def result_line(suggestion: Suggestion) -> str:
    if suggestion.matches is None:
        return f"It could not be counted. {suggestion.error}" if suggestion.error else NOT_COUNTED
    line = f"{plural(suggestion.matches, 'match')} on TVM, {plural(suggestion.matches * suggestion.size, 'operator')}."
    if suggestion.matches_after_the_others != suggestion.matches:
        line += f" The patterns above leave it {plural(suggestion.matches_after_the_others or 0, 'match')}."
    if suggestion.takes_its_site is False:
        line += " These very nodes are not among them: add the entry, and `explain` says why."
    if suggestion.resembles:
        line += f" {suggestion.resembles} has the same operators: this also takes what its check or constraints refuse."
    if suggestion.goes_first:
        line += " It goes ahead of the table, which already takes some of its nodes."
    costs = ", ".join(f"{entry} loses {lost}" for entry, lost in suggestion.costs.items())
    return f"{line} {costs}." if costs else line


def as_python(suggestions: list[Suggestion], target: str) -> str:
    """To append to a file that defines `patterns`."""
    imports: dict[str, set[str]] = {}
    lines = []
    for each in (each for each in suggestions if each.matches_after_the_others != 0 or len(suggestions) == 1):
        first, *statements = each.python.splitlines()
        module, _, names = first.partition(" import ")
        imports.setdefault(module, set()).update(names.split(", "))
        row = f"({json.dumps(f'{target}.{each.name}')}, pattern)"
        adding = f"patterns.insert(0, {row})" if each.goes_first else f"patterns.append({row})"
        # What raises would break the table that it is appended to.
        lines += [
            "",
            "# " + " ".join(result_line(each).split()),
            *("# " * bool(each.error) + line for line in (*statements, adding)),
        ]
    return "\n".join([*(f"{module} import {', '.join(sorted(names))}" for module, names in imports.items()), *lines])


def what_is_in_its_place(explanation: Explanation, position: int) -> Prose:
    """For an entry that asks for an operator which the module lacks. Nothing if no other spelling is there either."""
    correspondence, snapshot = explanation.correspondence, explanation.input.snapshot
    graphs = [correspondence.graph(snapshot, each) for each in own_entry_names(correspondence.trace, snapshot)]
    present = {node.op for graph in graphs for node in graph.nodes if node.kind is NodeKind.CALL}
    wanted = (part.text for part in explanation.step.table[position].parts if part.kind is PartKind.OP)
    for op in (each for each in wanted if each not in present):
        if found := [(graph, block) for graph in graphs for block in in_place_of(graph, op)]:
            graph, block = found[0]
            ops = joined(", ", (name(graph.nodes[index].op) for index in block))
            spelled = say("{}: {}", plural(len(block), "operator"), ops) if len(block) > 1 else ops
            names = [explanation.naming.name(graph, index) for index in block]
            listed = ",".join(each.printed or f"@{each.function}" for each in names)
            command = code(f"passlens suggest --nodes {shlex.quote(listed)}")
            template = "The module has no {}. In {}, it has what that is often imported as, {}. {} prints that pattern."
            return say(template, name(op), plural(len(found), "place"), spelled, command)
    return Prose()
