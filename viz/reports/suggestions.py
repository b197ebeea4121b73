"""The words for a suggested pattern, and for what a model has in place of an entry's operator."""

from __future__ import annotations

import json
import shlex

from passlens.passes.analysis.offload.amounts import Amount
from passlens.passes.analysis.patterns.explanations import Explanation
from passlens.passes.analysis.suggest.decomposed import in_place_of
from passlens.passes.analysis.suggest.suggestions import Suggestion
from passlens.passes.graph.functions import own_entry_names
from passlens.passes.trace import NodeKind, PartKind, Prose, code, joined, name, plural, say
from passlens.viz.reports.amounts import percent, share, size_notes, work_amount

NOT_COUNTED = "Not counted: that needs the source, and a trace holds no weights."


def _work_words(work: Amount, whole: Amount) -> str:
    if exact := share(work, whole):
        return f"{exact} of the work"
    return f"{work_amount(work)} ({percent(work.estimate, whole.estimate)} of the work, with each open size as 1)"


def result_line(suggestion: Suggestion, target: str, whole: Amount) -> str:
    """The count is that with the patterns above it in the table, as the user will paste them."""
    matches, work = suggestion.matches_after_the_others, _work_words(suggestion.work, whole)
    if suggestion.error:
        return f"It could not be counted. {suggestion.error}"
    if matches is None:
        line = f"Made for {plural(len(suggestion.sites), 'place')}, with {work}. {NOT_COUNTED}"
    else:
        line = f"{plural(matches, 'match')} on TVM, {plural(matches * len(suggestion.ops), 'operator')}, {work}."
    if suggestion.matches != matches:
        alone = "raises" if suggestion.matches is None else f"has {plural(suggestion.matches, 'match')}"
        line += f" Without the patterns above, it {alone}."
    if suggestion.ahead_of:
        line += f" Keep it ahead of {target}.{suggestion.ahead_of.name}, which fits some of the same operators."
    if suggestion.takes_its_site is False:
        line += " These very nodes are not among them: add the entry, and `explain` says why."
    if suggestion.resembles:
        line += f" {suggestion.resembles} has the same operators: this also takes what its check or constraints refuse."
    if suggestion.goes_first:
        line += " It goes ahead of the table, which already takes some of its nodes."
    if suggestion.left_out:
        line += f" Counted without {', '.join(suggestion.left_out)}, on which the pass raises."
    costs = ", ".join(f"{entry} loses {lost}" for entry, lost in suggestion.costs.items())
    return f"{line} {costs}." if costs else line


def as_python(suggestions: list[Suggestion], target: str, whole: Amount) -> str:
    """Python to append to a file that defines `patterns`. `whole` is the work of the module."""
    imports: dict[str, set[str]] = {}
    lines = [f"# {note}" for note in size_notes([whole])]
    if whole.exact is None and len(suggestions) > 1:
        lines.append("# For the order of the patterns, each open size counts as 1.")
    for suggestion in suggestions:
        if suggestion.matches_after_the_others == 0 and len(suggestions) > 1:
            continue
        first, *statements = suggestion.python.splitlines()
        module, _, names = first.partition(" import ")
        imports.setdefault(module, set()).update(names.split(", "))
        row = f"({json.dumps(f'{target}.{suggestion.name}')}, pattern)"
        adding = f"patterns.insert(0, {row})" if suggestion.goes_first else f"patterns.append({row})"
        prefix = "# " if suggestion.error else ""  # a pattern that raises would break the user's table
        lines += ["", "# " + " ".join(result_line(suggestion, target, whole).split())]
        lines += [prefix + line for line in (*statements, adding)]
    return "\n".join([*(f"{module} import {', '.join(sorted(names))}" for module, names in imports.items()), *lines])


def what_is_in_its_place(explanation: Explanation, position: int) -> Prose:
    """If the module lacks an entry's operator, names the operators that importers write for it. Else empty."""
    correspondence, snapshot = explanation.correspondence, explanation.input.snapshot
    graphs = [correspondence.graph(snapshot, entry) for entry in own_entry_names(correspondence.trace, snapshot)]
    present = {node.op for graph in graphs for node in graph.nodes if node.kind is NodeKind.CALL}
    wanted = (part.text for part in explanation.step.table[position].parts if part.kind is PartKind.OP)
    for op in (op for op in wanted if op not in present):
        if found := [(graph, block) for graph in graphs for block in in_place_of(graph, op)]:
            graph, block = found[0]
            ops = joined(", ", (name(graph.nodes[index].op) for index in block))
            spelled = say("{}: {}", plural(len(block), "operator"), ops) if len(block) > 1 else ops
            names = [explanation.naming.name(graph, index) for index in block]
            listed = ",".join(node.printed or f"@{node.function}" for node in names)
            command = code(f"passlens suggest --nodes {shlex.quote(listed)}")
            template = "The module has no {}. In {}, it has what that is often imported as, {}. {} prints that pattern."
            return say(template, name(op), plural(len(found), "place"), spelled, command)
    return Prose()
