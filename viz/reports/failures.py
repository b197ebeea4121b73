"""The words for a step that failed: TVM's message, where it raises, what matters, whose fault it is, and what to do."""

from __future__ import annotations

import re
from collections import Counter
from typing import NamedTuple

from passlens.passes.analysis.costs.origins import Launch
from passlens.passes.analysis.failures.failure import Failure, Site
from passlens.passes.graph.graph import GroupKind
from passlens.passes.graph.names import NodeName
from passlens.passes.protocol.failures import Matter, Unfinished
from passlens.passes.trace import (
    FindingCode,
    Fix,
    FixStatus,
    NodeId,
    NodeKind,
    PieceKind,
    Prose,
    code,
    joined,
    listed,
    mention,
    name,
    plain,
    say,
)
from passlens.viz.reports import changes, nodes
from passlens.viz.reports.captions import error_line, times

MAX_LISTED = 6
TITLE_WIDTH = 14
_UNFINISHED = {
    Unfinished.PLACE: "looking for the node",
    Unfinished.MATTERS: "trying what matters",
    Unfinished.FIXES: "trying fixes",
}


class Section(NamedTuple):
    title: str
    lines: list[Prose]


def sections(failure: Failure, is_drawn: bool = False) -> list[Section]:
    """Those that have something to say. Beside a graph, the node has the name that it has there."""
    listed = (
        Section("Where", place(failure, is_drawn)),
        Section("Unsupported", unsupported(failure)),
        Section("What matters", what_matters(failure, is_drawn)),
        Section("Whose fault", [*filter(None, [blame(failure)])]),
        Section("What to do", what_to_do(failure)),
        Section("Unfinished", [*filter(None, [unfinished(failure)])]),
    )
    return [section for section in listed if section.lines]


def as_text(failure: Failure) -> str:
    lines = (
        f"  {'' if number else section.title:{TITLE_WIDTH}}{line}"
        for section in sections(failure)
        for number, line in enumerate(section.lines)
    )
    return "\n".join([error_line(failure.message), *lines])


def caption(failure: Failure) -> list[Prose]:
    """For a picture: the node, and the first thing that matters."""
    first = [matter_words(failure, matter, is_drawn=True) for matter in failure.diagnosis.matters[:1]]
    return where(failure, is_drawn=True)[: bool(failure.site)] + first


def has_more_text(message: str) -> bool:
    """Whether the line that is shown leaves something out."""
    return re.sub(r"\W", "", message) != re.sub(r"\W", "", error_line(message))


def _called(node: NodeName, within: str) -> Prose:
    kind = "the tuple field " if node.title.startswith(".") else ""
    title = plain("a call") if node.title == NodeKind.APPLY else kind + name(node.title)
    return nodes.with_names(title + mention(NodeId("")), lambda _: node, within)


def _listed(items: list[Prose]) -> Prose:
    return listed(items, MAX_LISTED)


def the_pass(failure: Failure) -> Prose:
    """As in "InferType, inside FuseOps (step 2.3),"."""
    path, step = failure.the_pass
    own = say("{} (step {})", name(step.name), path)
    inner = next(iter(failure.inner_names[-1:]), step.name)
    return own if inner in (step.name, f"{step.name}Func") else say("{}, inside {},", name(inner), own)


def _verb(failure: Failure) -> str:
    return "crash" if failure.diagnosis.has_crashed else "raise"


def _does(failure: Failure) -> str:
    return "crashes" if failure.diagnosis.has_crashed else "raises"


def _site(failure: Failure, is_drawn: bool) -> Site | None:
    return (is_drawn and failure.shown) or failure.site


def where(failure: Failure, is_drawn: bool = False) -> list[Prose]:
    culprit, diagnosis, site = failure.step.culprit, failure.diagnosis, _site(failure, is_drawn)
    node = failure.naming.name(site.graph, site.at) if site else None
    if not diagnosis.is_repeatable:
        return [plain("Run again on the same module, it does not fail in the same way, so no more can be said.")]
    subject = say("{} {}", the_pass(failure), _does(failure))
    if not culprit and diagnosis.needs_no_operator:
        return [subject + " even on a module with no operator in it."]
    if not culprit:
        return [subject + "."] if failure.step.diagnosis and failure.inner_names else []
    function = name(f"@{culprit.function}")
    if not (site and node):
        if diagnosis.needs_no_operator:
            what = "even with no operator in {}."
        elif diagnosis.takes_any_operator:
            what = "in {}, whichever operator is left in it. So no node is to blame."
        else:
            what = "in {}, and on no part of that function alone."
        return [subject + " " + say(what, function), *_other_functions(failure)]
    if facts := failure.step.failed_import:
        about = joined(", ", filter(None, [name(node.title), facts.version]))
        lines = [say("{} raises at the model's node {} ({}).", name(failure.step.name), name(node.layer), about)]
    else:
        is_placed = node.is_result and not node.printed  # "the result of @main"
        called = "an annotation of " * failure.is_at_annotation + _called(node, culprit.function)
        lines = [say("{} at {}{}.", subject, called, "" if is_placed else " in " + function)]
    if not is_drawn and site.path != failure.the_pass[0]:
        lines[0] += f" The names are those of the module that step {site.path} is given."
    lines.append(_operands(failure))
    if diagnosis.takes_any_operator:
        lines.append(plain("Other operators fail there too, so this one is not itself to blame."))
    if others := [_called(failure.naming.name(site.graph, at), culprit.function) for at in failure.others_in(site)]:
        lines.append(say("The excerpt that {} also has {}.", _does(failure), _listed(others)))
    return [*filter(None, lines), *_other_functions(failure), *filter(None, [kernel_words(failure)])]


def place(failure: Failure, is_drawn: bool = False) -> list[Prose]:
    return where(failure, is_drawn) + _source(failure)


def _source(failure: Failure) -> list[Prose]:
    diagnosis, entry = failure.diagnosis, failure.raising_entry
    earlier = [name(own) + times(count) for own, count in Counter(diagnosis.needed_passes[:-1]).items()]
    lines = [say("The excerpt {} only after {}.", _does(failure), _listed(earlier))] if earlier else []
    if entry:
        reason = nodes.with_names(entry[1].message, lambda _: None, "")
        lines.append(say("The pass was applying the entry {}. {}", name(entry[0]), reason))
    line = ": " + code(diagnosis.raising_line) if diagnosis.raising_line else "."
    return lines + [say("The error comes from {}{}", name(diagnosis.raised_from), line)] * bool(diagnosis.raised_from)


def _operands(failure: Failure) -> Prose:
    noun = "input" if failure.step.failed_import else "operand"
    types, attributes = (
        [*map(code, failure.operands)],
        [code(f"{key}={value}") for key, value in failure.attributes.items()],
    )
    parts = [say("{}", f"{noun}s are " if types[1:] else f"{noun} is ") + _listed(types)] if types else []
    parts += [say("it has {}", _listed(attributes))] if attributes else []
    return (("Its " if types else "") + joined("; ", parts)).capitalised() + "." if parts else Prose()


def _other_functions(failure: Failure) -> list[Prose]:
    others = [name(f"@{other}") for other in failure.diagnosis.other_functions]
    return [say("It does so only while the module also has {}.", _listed(others))] if others else []


def kernel_operators(launch: Launch) -> list[NodeName]:
    return [operator.name for operator in launch.sources.values()]


def kernel_words(failure: Failure) -> Prose:
    launch, node = failure.kernel, failure.node
    if not (launch and node and launch.sources):
        return Prose()
    kinds = {GroupKind.REGION: "region", GroupKind.COMPOSITE: "composite", GroupKind.FUSED: "fused function"}
    noun = kinds[launch.call.kind] if launch.call.kind else "kernel"
    kernel = say("the {} {}", noun, name(launch.call.name)) if launch.call.name else plain(f"a {noun}")
    operators = [_called(operator, node.function) for operator in kernel_operators(launch)]
    return say("By then it is in {}, which came from {}.", kernel, _listed(operators))


def unsupported(failure: Failure) -> list[Prose]:
    counts = failure.step.failed_import.unsupported if failure.step.failed_import else {}
    listed = joined(", ", (name(op) + times(count) for op, count in sorted(counts.items())))
    return [say("The importer has no converter for {}.", listed)] if counts else []


def matter_words(failure: Failure, matter: Matter, is_drawn: bool = False) -> Prose:
    site = _site(failure, is_drawn)
    fact = nodes.with_names(matter.fact, lambda node: failure.name_in(site, node), site.graph.function if site else "")
    if len(failure.diagnosis.matters) == 1 and not failure.raising_entry:  # there, a change may just end the match
        return say("It {} because {}; {} it does not.", _does(failure), fact, _set_off(matter.change))
    return say("{}; {} it does not {}.", fact.capitalised(), _set_off(matter.change), _verb(failure))


def _set_off(change: Prose) -> Prose:
    return (
        change + ","
        if "," in "".join(piece.text for piece in change.pieces if piece.kind is PieceKind.TEXT)
        else change
    )


def what_matters(failure: Failure, is_drawn: bool) -> list[Prose]:
    matters, tried = failure.diagnosis.matters, failure.diagnosis.changes_tried
    if failure.diagnosis.takes_any_operator and not matters:
        return []
    if matters or unsupported(failure):
        return [matter_words(failure, matter, is_drawn) for matter in matters]
    if tried:
        return [plain(f"No single change to its operands or attributes made it pass ({tried} tried).")]
    is_searched = failure.site and failure.diagnosis.reproducer and not (failure.diagnosis.unfinished or blame(failure))
    return [plain("Not known: passlens found no valid change to its operands or attributes.")] if is_searched else []


def blame(failure: Failure) -> Prose:
    failing = name(failure.the_pass[1].name)
    if fault := failure.earlier_fault:
        path, step, finding = fault
        if finding.code is FindingCode.ILL_FORMED:  # its message would repeat TVM's
            named = nodes.listing(changes.finding_names(failure.naming, step, finding), finding.function)
            words = say("TVM finds it ill-formed, at {}.", named) if named else plain("TVM finds it ill-formed.")
        else:
            words = changes.finding_words(failure.naming, step, finding)
        if not step.before:
            return "The module was damaged from the start. " + words
        return say("{} (step {}) damaged the module before {} got it. {}", name(step.name), path, failing, words)
    if stale := failure.diagnosis.stale:
        if stale.made_by:
            return say(
                "{} did not bring the types up to date before {} got the module: {}.",
                name(stale.made_by),
                failing,
                stale.what,
            )
        return say("The module's types were not up to date from the start: {}.", stale.what)
    return Prose()


def fix_words(failure: Failure, fix: Fix) -> Prose:
    if fix.status is FixStatus.FAILED:
        return say("Tried: {}, but {}.", fix.proposal.lowered(), fix.obstacle)
    if fix.status is FixStatus.UNTRIED:
        return say("{}: that call then works. Unverified, because {}.", fix.proposal, fix.obstacle)
    result = "the model then imports" if failure.step.failed_import else "the rest of the pipeline then runs"
    return say("{}: {}.", fix.proposal, result)


def what_to_do(failure: Failure) -> list[Prose]:
    diagnosis = failure.diagnosis
    if facts := failure.step.failed_import:
        names = joined(", ", map(name, facts.open_inputs))
        advice = say("Untested hint: the shape of {} is open, so give it with {}.", names, code("--input"))
        is_untested = facts.open_inputs and not (facts.unsupported or diagnosis.fixes_tried)
        return [fix_words(failure, fix) for fix in diagnosis.fixes] or [advice] * bool(is_untested)
    working = [fix for fix in diagnosis.fixes if fix.status is not FixStatus.FAILED]
    lines = [fix_words(failure, fix) for fix in working or diagnosis.fixes[:2]]
    is_complete = failure.step.diagnosis and diagnosis.is_repeatable and not diagnosis.unfinished
    return lines or [
        plain(f"None of the {diagnosis.fixes_tried} changes to the pipeline that were tried helps.")
    ] * bool(is_complete)


def unfinished(failure: Failure) -> Prose:
    if not (part := failure.diagnosis.unfinished):
        return Prose()
    return say("The budget ran out while {}. A larger {} gives it more.", _UNFINISHED[part], code("--fix-seconds"))
