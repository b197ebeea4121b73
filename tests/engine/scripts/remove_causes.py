"""Removes from random cases the causes that passlens stated for a site, and runs the real pass again.

Usage: remove_causes.py relay|relax CLAIMS OUTPUT
"""

import json
import os
import sys
from pathlib import Path

from random_cases import DIALECT, IS_RELAY, Case, build, calls_in, ir, site_of

sys.path.append(str(Path(__file__).parents[3]))
from passlens.passes.probe.channel import Channel
from passlens.passes.probe.dialects import load_rules
from passlens.passes.probe.patterns.pattern import Pattern, call_to, wildcard
from passlens.passes.probe.patterns.pattern_source import evaluated, source_of, with_import
from passlens.passes.probe.values import Values
from passlens.passes.protocol.kinds import CONSTRAINTS, DialectName, PartKind

dialect, values = load_rules(DialectName(DIALECT)).dialect, Values(Channel(os.devnull))


def tvm_matches(pattern, module, span):
    call = next(call for call in calls_in(module["main"]) if site_of(call) == span)
    return bool(pattern.match(call) if IS_RELAY else pattern.match(call, ir.analysis.get_var2val(module["main"])))


def mended(part, children, claim):
    """What a user would write in place of a part, having read the reason."""
    if part.kind in CONSTRAINTS:
        return children[0]
    if part.kind is PartKind.DOMINATOR:
        if "neither the path" in claim["message"] and claim["arity"]:
            allowed = call_to(claim["op"], [wildcard() for _ in range(claim["arity"])])
            return part.with_children([children[0], children[1] | allowed, children[2]])
        return children[2]
    if "other way round" in claim["message"]:
        return part.with_children([children[0], children[2], children[1]])
    if "there is none" in claim["message"] or "whose result" in claim["message"]:
        operands = [child for child in children[part.kind is PartKind.CALL :] if child.size >= 1]
        return operands[0] if len(operands) == 1 else operands[0] | operands[1]
    if claim["cause"] == "index":
        return part.with_children(children, text="-1")
    return wildcard() if claim["is_open"] else call_to(claim["op"], [wildcard() for _ in range(claim["arity"])])


def without(part, failing, claim, built):
    if part not in built or part is failing:  # each use of the mended part gets its own
        children = [without(child, failing, claim, built) for child in part.children]
        built[part] = mended(part, children, claim) if part is failing else part.with_children(children)
    return built[part]


def remove_from_pattern(entry, claim):
    pattern = Pattern(entry.pattern, dialect, values)
    failing = pattern.stored[claim["part"]]
    claim["is_open"] = failing is not bare(pattern.root) or not claim["arity"]
    root = without(pattern.root, failing, claim, {})
    entry.pattern = evaluated(pattern, with_import(pattern, source_of(pattern, root)))["pattern"]


def bare(part):
    return bare(part.children[0]) if part.kind in CONSTRAINTS else part


def detach(case, claim):
    """The other node no longer takes anything from the site."""
    nodes = {
        node.span: node for old_node in case.nodes for node in (old_node, *old_node.inputs) if hasattr(node, "span")
    }
    culprit, others = nodes.get(claim["span"]), [nodes[claim["other"]]] if claim["other"] else []
    if not others:  # the function's result, or a let
        others = [
            candidate
            for candidate in nodes.values()
            if culprit in candidate.inputs and candidate.span not in claim["site"]
        ]
        case.outputs = [output for output in case.outputs if output is not culprit]
    for other in others:
        other.inputs = [case.nodes[0] if operand.op != "tuple" else operand for operand in other.inputs]
    case.outputs.append(nodes[claim["root"]])


def remove(case, claim):
    entry, cause = case.table[claim["position"]], claim["cause"]
    module = build(case.outputs)
    matched_before = tvm_matches(entry.pattern, module, claim["root"])
    if cause == "check":
        accepts = entry.accepts
        entry.accepts = lambda call: site_of(call) == claim["root"] or accepts(call)
    elif cause == "claimed" or (cause == "escape" and claim["found"].startswith("a call to test.")):
        next(entry for entry in case.table if claim["found"].endswith(entry.name)).accepts = lambda _: False
    elif cause == "overlap" and not IS_RELAY:
        accepts = entry.accepts  # Relax asks the check before it gives out the nodes
        entry.accepts = lambda call: site_of(call) != claim["other"] and accepts(call)
    elif cause in ("escape", "overlap"):
        detach(case, claim)
        module = build(case.outputs)
    else:
        remove_from_pattern(entry, claim)
    return {"matched_before": matched_before, "composites": case.composites(module)}


results = [remove(Case(number), claim) for number, claim in json.loads(Path(sys.argv[2]).read_text())]
Path(sys.argv[3]).write_text(json.dumps(results))
