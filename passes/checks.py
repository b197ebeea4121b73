"""Faults that TVM lets through in silence, each laid at the first step that shows it."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Iterator

from passes.census import own_graphs
from passes.flatten import called_names, flatten, role_of
from passes.graph import Graph
from passes.identity import same_function
from passes.regions import annotated_regions
from passes.trace import Finding, PatternPart, Step, Trace, unquoted

# TVM's passes whose job includes changing an entry function's parameters or result.
_CHANGES_SIGNATURES = frozenset(
    """BindParams BindSymbolicVars BundleModelParams LiftTransformParams LazyTransformParams LazyGetInput LazySetOutput
    UpdateParamType UpdateVDevice RealizeVDevice ToMixedPrecision FirstOrderGradient Gradient ToCPS LazyGradientInit
    DenseToSparse Conv2dToSparse Conv2dToSparse2 SimplifyFCTranspose ExpandTupleArguments SplitLayoutRewritePreproc
    RewriteAnnotatedOps AddPreprocessNode Defunctionalization VMShapeLower""".split()  # noqa: SIM905
)
Keyed = tuple[tuple[object, ...], Finding]  # the key says when two snapshots show the same fault


def lay_findings(trace: Trace) -> None:
    checker = _Checker(trace)
    for step in trace.steps:
        checker.check(step)


class _Checker:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.in_function = functools.cache(self._in_function)

    def check(self, step: Step) -> None:
        if not step.checked or step.comparison:
            return
        for child in step.children:
            self.check(child)
        if not step.after or step.before == step.after:
            return
        known = Counter(key for key, _ in self._standing(step.before)) if step.before else Counter()
        findings = []
        if step.before:
            swapped = list(self._swapped(step))
            findings += swapped
            if not any(child.checked for child in step.children) and step.name not in _CHANGES_SIGNATURES:
                findings += self._signatures(step, {each.function for each in swapped})
        for key, finding in self._standing(step.after):
            known[key] -= 1
            is_symptom = finding.code == "ill-formed" and any(
                each.code in ("function-swapped", "free-variable") for each in findings
            )
            findings += [finding] * (known[key] < 0 and not is_symptom)
        findings += self._bad_composites(step)
        below = {each.code for child in step.children for each in child.all_findings()}
        step.findings = [each for each in findings if each.code not in below]

    def _standing(self, snapshot: str) -> list[Keyed]:
        held = self.trace.snapshots[snapshot]
        found = [each for name, key in held.functions.items() for each in self.in_function(name, key)]
        if not any(finding.code == "free-variable" for _, finding in found):
            for problem in held.problems:
                message = (
                    f"TVM finds {f'@{problem.function}' if problem.function else 'the module'} ill-formed: "
                    f"{problem.message}"
                )
                nodes = [] if problem.node is None else [problem.node]
                advice = "Mend that first: later passes take a well-formed module for granted."
                found.append(
                    (
                        ("ill-formed",),
                        Finding("ill-formed", f"{message.rstrip('.')}. {advice}", problem.function, nodes),
                    )
                )
        return found

    def _in_function(self, name: str, key: str) -> list[Keyed]:
        function = self.trace.functions[key]
        nodes = function.nodes
        found: list[Keyed] = []
        mismatched: dict[tuple[str, str], list[int]] = {}
        for region in annotated_regions(self.trace, function):
            if len(region.targets) > 1:
                mismatched.setdefault((" and ".join(region.begins), " and ".join(region.ends)), []).extend(
                    region.members
                )
        for (begins, ends), members in mismatched.items():
            what = ", ".join(dict.fromkeys(nodes[each].op or nodes[each].kind for each in members[:4])) or "a value"
            message = (
                f"In @{name}, the region around {what} begins as {begins} and ends as {ends}; "
                "a later pass will fail on it. "
                "Give AnnotateTarget all targets in one call, or pass include_non_call_ops=False each time."
            )
            found.append((("region-mismatch", begins, ends), Finding("region-mismatch", message, name, members)))
        for index, node in enumerate(nodes):
            if node.kind == "free":
                message = f"@{name} uses {node.name}, which nothing binds. Make it a parameter, or replace its uses."
                found.append((("free-variable", node.name), Finding("free-variable", message, name, [index])))
        kind, target = role_of(self.trace, nodes[-1])
        if (
            kind == "region"
            and nodes[-1].kind == "function"
            and not any(node.kind in ("call", "apply") for node in nodes)
        ):
            message = (
                f"@{name} goes to {target} and holds no operator. "
                "AnnotateTarget gave it a tuple or a field, which include_non_call_ops=False prevents."
            )
            found.append((("empty-region", name), Finding("empty-region", message, name, [len(nodes) - 1])))
        return found

    def _rewritten(self, step: Step) -> list[str]:
        before, after = (self.trace.snapshots[key].functions for key in (step.before, step.after))
        return [
            name
            for name, key in after.items()
            if name in before
            and "opaque"
            not in (self.trace.functions[key].nodes[-1].kind, self.trace.functions[before[name]].nodes[-1].kind)
            and not same_function(self.trace, before[name], key)
        ]

    def _swapped(self, step: Step) -> Iterator[Finding]:
        trace = self.trace
        before, after = (trace.snapshots[key].functions for key in (step.before, step.after))
        graph = functools.cache(lambda snapshot, name: flatten(trace, snapshot, name))

        def body(snapshot: str, name: str) -> object:
            return graph(snapshot, name).lasting_keys[-1]

        def parameters(snapshot: str, name: str) -> list[str]:
            nodes = trace.function(snapshot, name).nodes
            return [nodes[each].name for each in nodes[-1].inputs[:-1]]

        def spans(snapshot: str, name: str) -> set[str]:
            return {node.raw.span for node in graph(snapshot, name).nodes if node.kind == "call"} - {""}

        for name in self._rewritten(step) if len(before) > 1 else ():
            names = parameters(step.after, name)
            others = [each for each in before if each != name and parameters(step.before, each) == names]
            if not others or body(step.before, name) == body(step.after, name):
                continue
            inlined = called_names(trace, step.before, name)
            for other in (each for each in others if each not in inlined):
                versions = [step.before] + [step.after] * (
                    other in after and trace.functions[after[other]].nodes[-1].kind != "opaque"
                )
                if all(body(version, other) != body(step.after, name) for version in versions):
                    continue
                # Two functions may honestly simplify to the same. A swap also brings something of the other's along.
                symbol = trace.attrs_of(trace.function(step.after, name).nodes[-1].attrs).get("global_symbol", ("", ""))
                old, new = ({node.op for node in graph(each, name).nodes} for each in (step.before, step.after))
                is_foreign = not new <= old and body(step.before, other) == body(step.after, name)
                has_its_spans = spans(step.after, name) & spans(step.before, other) - spans(step.before, name)
                if parameters(step.before, name) != names or unquoted(symbol) == other or is_foreign or has_its_spans:
                    advice = (
                        "MergeComposite type-checks each function under the name main, "
                        "and never restores a main that it skips. "
                        "Take Compiler or SkipOptimization off main, or use pattern.partition on each function."
                        if step.name == "MergeComposite"
                        else (
                            "A function pass must return the function that it was given: "
                            "look for a loop that reuses its variable."
                        )
                    )
                    yield Finding(
                        "function-swapped",
                        f"@{name} now has the body of @{other}. {advice}",
                        name,
                        [len(trace.function(step.after, name).nodes) - 1],
                    )
                    break

    def _signatures(self, step: Step, swapped: set[str]) -> Iterator[Finding]:
        trace, rewritten = self.trace, self._rewritten(step)
        held = trace.snapshots[step.before]
        called = (
            {
                node.op
                for name, key in held.functions.items()
                for node in trace.functions[key].nodes
                if node.kind == "global" and node.op != name
            }
            if rewritten and rewritten != ["main"]
            else set()
        )
        for name in rewritten:
            old, new = (trace.function(key, name).nodes for key in (step.before, step.after))
            is_exported = (
                "global_symbol" in trace.attrs_of(old[-1].attrs) if trace.dialect == "relax" else name not in called
            )
            is_entry = name == "main" or (is_exported and role_of(trace, old[-1])[0] == "function")
            if name in swapped or name in held.prelude or not is_entry:
                continue
            before, after = (
                [(nodes[each].name, trace.type_text(nodes[each].type)) for each in nodes[-1].inputs[:-1]]
                for nodes in (old, new)
            )
            lost = [each for each in before if each[0] not in dict(after)]
            constants = Counter(trace.type_text(n.type) for n in new if n.kind == "const") - Counter(
                trace.type_text(n.type) for n in old if n.kind == "const"
            )
            if lost and len(before) - len(lost) == len(after) and not Counter(ty for _, ty in lost) - constants:
                continue  # they were bound
            results = [
                trace.type_text(nodes[-1].declared) or trace.type_text(nodes[nodes[-1].inputs[-1]].type)
                for nodes in (old, new)
            ]
            retyped = [(a, b) for a, b in zip(before, after) if _differ(a[1], b[1])]
            if len(before) != len(after):
                gained = [each for each in after if each[0] not in dict(before)]
                parts = [
                    f"{verb} {', '.join(n for n, _ in listed[:5])}"
                    for verb, listed in (("lost", lost), ("gained", gained))
                    if listed
                ]
                change = (
                    f"went from {len(before)} to {len(after)} parameters{': it ' if parts else ''}{' and '.join(parts)}"
                )
            elif before != after and sorted(before) == sorted(after):
                change = f"takes its parameters in another order: {', '.join(n for n, _ in after[:8])}"
            elif retyped:
                change = f"took {retyped[0][0][0]} as {retyped[0][0][1]} and now takes {retyped[0][1][1]}"
            elif _differ(*results):
                change = f"returned {results[0]} and now returns {results[1]}"
            else:
                continue
            advice = (
                "Its callers still use the old signature. Rebuild it with its own `params`, and keep its result type."
            )
            yield Finding("signature-changed", f"@{name} {change}. {advice}", name, [len(new) - 1])

    def _bad_composites(self, step: Step) -> list[Finding]:
        if not step.table:
            return []
        known = Counter(key for key, _ in self._truncated(step, step.before))
        findings: dict[object, Finding] = {}
        for key, finding in self._truncated(step, step.after):
            known[key] -= 1
            if known[key] < 0:
                findings.setdefault(key, finding)
        return list(findings.values())

    def _truncated(self, step: Step, snapshot: str) -> Iterator[Keyed]:
        for graph in own_graphs(self.trace, snapshot):
            members: dict[int, set[int]] = {}
            for index, node in enumerate(graph.nodes):
                for number in graph.enclosing(node.group):
                    members.setdefault(number, set()).add(index)
            for number, group in enumerate(graph.groups):
                patterns = [
                    entry.parts for entry in step.table if entry.name == group.title and group.kind == "composite"
                ]
                inside = members.get(number, set())
                if patterns and not any(
                    _covers(parts, len(parts) - 1, graph, index, inside) for parts in patterns for index in inside
                ):
                    calls = [graph.nodes[each] for each in sorted(inside) if graph.nodes[each].kind == "call"]
                    held = ", ".join(node.op for node in calls) or "no operator"
                    message = (
                        f"A composite named {group.title} holds only {held}, which is not what its pattern describes. "
                        "Two matches shared a node, or one crossed a dataflow block. "
                        "Refuse such matches in the entry's check."
                    )
                    yield (
                        (group.title, held),
                        Finding("bad-composite", message, group.origin[0], [node.origin[1] for node in calls]),
                    )


def _differ(before: str, after: str) -> bool:
    """Learning more about a type is no change."""
    vague = any(
        not each or "?" in each or "..." in each or "R.Any" in each or "Object" in each for each in (before, after)
    )
    return before != after and not vague


def _covers(parts: list[PatternPart], number: int, graph: Graph, index: int, inside: set[int]) -> bool:
    """Whether a pattern's operators are all in the composite. Its leaves and constraints speak of the outside."""
    part, node = parts[number], graph.nodes[index]

    def covers(child: int, target: int = index) -> bool:
        return _covers(parts, child, graph, target, inside)

    if part.kind == "op":
        return node.op == part.text
    if part.kind in ("alt", "and"):
        return (any if part.kind == "alt" else all)(map(covers, part.children))
    if part.kind in ("attr", "dtype", "shape", "type", "dominator"):
        return covers(part.children[2 if part.kind == "dominator" else 0])
    if part.kind not in ("call", "field", "tuple") or (part.kind == "tuple" and index not in inside):
        return True
    if index not in inside:
        return parts[part.children[0]].kind == "function"  # a called function is a group of its own here
    operands = part.children[1:] if part.kind == "call" else part.children
    if part.kind == "call" and not covers(part.children[0]):
        return {node.op, parts[part.children[0]].text} == {"multiply", "divide"}  # TVM reassociates these
    operands = operands[1:] if node.callee else operands
    return any(all(map(covers, operands, inputs)) for inputs in (node.inputs, node.inputs[::-1]))
