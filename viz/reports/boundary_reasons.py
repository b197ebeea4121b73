"""The sentences that say why one of TVM's own passes stopped at a boundary."""

from __future__ import annotations

from passlens.passes.analysis.boundaries.pass_report import PassReport
from passlens.passes.analysis.boundaries.reasons import Boundary, Goal, NodeRef, NodeWithKind
from passlens.passes.analysis.boundaries.rules import Rule
from passlens.passes.trace import DialectName, NodeKind, Prose, joined, listed, name, plain, say
from passlens.viz.reports import nodes
from passlens.viz.reports.op_kinds import kind_words, setters
from passlens.viz.reports.targets import target_words

LISTED = 4
_KIND_RULES = {
    Rule.OPAQUE: "An opaque node is a group by itself.",
    Rule.REDUCTION: "A reduction ends its group: nothing is fused after it.",
    Rule.AFTER_ANCHOR: "An anchor, such as a convolution, takes only followers that work element by element.",
    Rule.BEFORE_ANCHOR: "Nothing is fused into the input of an anchor, such as a convolution.",
    Rule.TWO_ANCHORS: "A group holds only one anchor, such as a convolution or a matrix product.",
    Rule.INJECTIVE: "An injective operator joins only a group of elementwise, broadcast and injective operators.",
    Rule.INTO_TUPLE: "A tuple takes in its fields only once it is part of an injective group.",
    Rule.NOT_LOWERED: "Only what LegalizeOps has lowered gets a kind. It has not run, or it has left this call alone.",
    Rule.NOT_ANNOTATED: "TIR functions get their kinds from AnnotateTIROpPattern, which has not run on them all.",
}
_NOT_FOLDED = {
    Rule.NO_ARGUMENTS: "has no operands, and FoldConstant leaves such a call, to avoid making a large constant",
    Rule.STATEFUL: "is stateful (TOpIsStateful), and FoldConstant never evaluates such an operator",
    Rule.NOT_COMPUTED: "is not one that FoldConstant evaluates: it is an annotation or a copy (TNonComputational)",
    Rule.QUANTISED: "is a QNN operator, which FoldConstant evaluates only with fold_qnn=True",
    Rule.UNKNOWN_SHAPE: "needs a shape that FoldConstant does not know: it is dynamic, or no type has been inferred",
    Rule.TOO_LARGE: "makes more than 1,024 elements out of no tensor, which FoldConstant leaves to run time",
    Rule.NOT_LEGALISED: "has no FLegalize, so FoldConstant cannot evaluate it",
    Rule.NOT_A_TENSOR: "is not an operator, and FoldConstant does not look through it",
    Rule.NO_DATAFLOW: "is outside any dataflow block, where FoldConstant evaluates only a call_tir",
    Rule.IN_FUNCTION: "gets an operand through a function's parameter, and FoldConstant does not fold across a call",
    Rule.CLOSED_FUNCTION: "is in a region's function or a fused one, which FoldConstant skips. Fold earlier",
}
_NEEDS_OLD_LAYOUT = {
    Rule.NO_LAYOUT_RULE: "has no rule for inferring a layout, so it gets its operands as they were",
    Rule.NOT_DESIRED: "has a layout of its own and no entry in desired_layouts",
    Rule.WANTS_OLD_LAYOUT: "has a rule for inferring a layout, and here that rule asked for the old one",
    Rule.IS_FUNCTION: "is in a function of its own, whose parameters keep their layouts",
}


def reason(report: PassReport, boundary: Boundary) -> Prose:
    return _Sentences(report, boundary).sentences()


def some(names: tuple[str, ...]) -> Prose:
    return listed((name(text.removeprefix("relax.")) for text in names), LISTED)


class _Sentences:
    def __init__(self, report: PassReport, boundary: Boundary) -> None:
        self.report = report
        self.boundary = boundary
        self.reason = boundary.reason
        self.graph = boundary.graph
        step = report.steps[report.merger] if report.goal is Goal.MERGE and report.merger else report.step
        self.the_pass = name(step.name)
        self.first, self.last = (NodeRef(end, "") for end in (boundary.edge_path[0], boundary.edge_path[-1]))
        self._introduced: set[NodeRef] = set()

    def call(self, ref: NodeRef | None) -> Prose:
        """A node's title. At its first mention, or if another node has that title, also the name that TVM prints."""
        assert ref
        title = self.report.title(self.graph, ref)
        if ref.node is None:
            return plain(title) if " " in title else name(title)
        node, key = self.graph.nodes[ref.node], NodeRef(ref.node, "")
        label = {NodeKind.TUPLE: plain("the tuple"), NodeKind.FIELD: plain(f"field {node.op[1:]}")}.get(
            node.kind, name(title)
        )
        printed = nodes.printed(self.report.naming.name(self.graph, ref.node), self.graph.function)
        is_new = key not in self._introduced
        self._introduced.add(key)
        has_twin = any(other != key and self.report.title(self.graph, other) == title for other in self._introduced)
        return say("{} ({})", label, printed) if printed and (is_new or has_twin) else label

    def sentences(self) -> Prose:
        rule = self.reason.rule
        if rule is Rule.NOT_RECORDED:
            return say("This trace does not hold what {} read. Record it again from its source.", self.the_pass)
        if rule is Rule.SKIPPED_PASS:
            return say("{} did not run. {}", self.the_pass, self.report.step.note)
        by_goal = {Goal.FUSE: self._not_fused, Goal.MERGE: self._not_merged, Goal.FOLD: self._not_folded}
        return by_goal.get(self.report.goal, self._transformed_back)().capitalised()

    def _with_kind(self, node: NodeWithKind) -> Prose:
        own = say("{} is {}", self.call(node.ref), kind_words(node))
        if node.anchor is None:
            return own
        giver = self.call(node.anchor.ref), kind_words(node.anchor)
        return say("{} but in the group of {}, which is {}", own, *giver)

    def _kinds(self) -> Prose:
        return joined("; ", map(self._with_kind, self.reason.kinds)) + "." + setters(self.report, self.reason.kinds)

    def _not_fused(self) -> Prose:
        rule, reason, facts = self.reason.rule, self.reason, self.report.step.facts
        if rule in _KIND_RULES:
            return say("{} Here, {}", _KIND_RULES[rule], self._kinds())
        if rule is Rule.BROADCASTS:
            return say("{} Here, {}", self._broadcast(), self._kinds())
        if rule in (Rule.BLOCKED_PATH, Rule.PATHS_NEVER_MEET):
            return self._other_user()
        if rule is Rule.LEVEL:
            whose = "its fuse_opt_level" if facts and facts.level_is_own else "the PassContext's opt_level"
            return say("{} fuses nothing at level 0, which is {}.", self.the_pass, whose)
        if rule is Rule.SKIPPED_FUNCTION:
            return say(
                "{} skips {}, which has the attribute {}.",
                self.the_pass,
                name(f"@{reason.names[0]}"),
                name(reason.names[1]),
            )
        return self._limit() if reason.numbers else self._barrier()

    def _broadcast(self) -> Prose:
        before, after = (name(shape or "a scalar") for shape in self.reason.names)
        template = "A follower must keep the shape, and the value is broadcast from {} to {}."
        differ = " To TVM, equal sizes of different integer types differ." if self.reason.only_widths_differ else ""
        return say(template, before, after) + differ

    def _other_user(self) -> Prose:
        reason = self.reason
        opening = say("{} feeds {}, and also {}.", self.call(self.first), self.call(self.last), self.call(reason.at))
        if reason.rule is Rule.PATHS_NEVER_MEET:
            return opening + " The paths from it never meet where they could be fused, and a group has only one result."
        template = "{} Those paths meet at {}, and all on them must fuse or none. {} cannot: {}{}"
        broadcast = " " + self._broadcast() if reason.names else ""
        return say(
            template,
            opening,
            self.call(reason.post_dominator),
            self.call(reason.kinds[-1].ref).capitalised(),
            self._kinds(),
            broadcast,
        )

    def _limit(self) -> Prose:
        (limit, wanted), pair = self.reason.numbers, say("{} and {}", self.call(self.first), self.call(self.last))
        if self.reason.rule is Rule.DEPTH:
            setting = name(f"{self.report.trace.dialect}.FuseOps.max_depth")
            return say(
                "By TVM's count, a group with {} would have {} nodes, and {} is {}.", pair, wanted, setting, limit
            )
        if self.reason.rule is Rule.ARGUMENTS:
            template = (
                "By TVM's count, a kernel with {} would have {} arguments and results, and the target's {} is {}."
            )
            return say(template, pair, wanted, name("max_function_args"), limit)
        template = "The target's {} is {}. To count them, TVM put off fusing {}, and afterwards did not."
        return say(template, name("max_function_args"), limit, pair)

    def _barrier(self) -> Prose:
        rule, at = self.reason.rule, self.reason.at
        first, last = self.call(self.first), self.call(self.last)
        if rule is Rule.STOPPED:
            return say(
                "The value goes from {} to {} by way of {}, which nothing is fused with.", first, last, self.call(at)
            )
        if rule is Rule.REBOUND:
            template = "An alias or a match_cast stands between {} and {}, and {} does not look through that."
            return say(template, first, last, self.the_pass)
        templates = {
            Rule.LET: "A let holds the result of {} for {}, and {} does not go through a let.",
            Rule.CONTROL_FLOW: "Control flow takes the result of {} or holds {}, and {} does not go through it.",
            Rule.NO_DATAFLOW: "{} and {} are not both in a dataflow block, and {} works only inside one.",
            Rule.BLOCK_ENDS: "The result of {} leaves its dataflow block, apart from {}: {} works within one block.",
            Rule.THROUGH_TUPLE: "A tuple holds the result of {} for {}, and {} cannot take that tuple in.",
        }
        disagreement = (
            "{} and {} are apart in the result of {}. Our reading of the pass does not give that, so we cannot say why."
        )
        return say(templates.get(rule, disagreement), first, last, self.the_pass)

    def _not_merged(self) -> Prose:
        rule, targets = self.reason.rule, self.reason.names
        if rule is Rule.OTHER_TARGET:
            return say(
                "{} is on {}, and {} on {}.",
                self.call(self.first),
                target_words(targets[0]),
                self.call(self.last),
                target_words(targets[1]),
            )
        if rule is Rule.EMPTY_REGION:
            template = (
                "{} and {} are both on the host, but the value passes through a region of {} that has no operator."
            )
            return say(template, self.call(self.first), self.call(self.last), name(targets[0]))
        if rule not in (Rule.NOT_MERGED, Rule.ALREADY_WRAPPED, Rule.TUPLE_ELSEWHERE, Rule.CYCLE, Rule.CYCLE_OF_GROUPS):
            return self._barrier()
        both = say(
            "{} and {} are both on {}",
            self.call(self.first),
            self.call(self.last),
            target_words(self.graph.target_of(self.boundary.edge_path[0])),
        )
        if rule is Rule.ALREADY_WRAPPED:
            return say("{}, but one was a region's function already, and {} does not open those.", both, self.the_pass)
        if rule is Rule.NOT_MERGED and self.report.trace.dialect is DialectName.RELAX:
            advice = "MergeCompositeFunctions merges composites that were made without it."
            return say("{}, but annotate_codegen makes a region of each match. {}", both, advice)
        if rule is Rule.NOT_MERGED:
            return say("{}, but MergeCompilerRegions has not run, so each is a region by itself.", both)
        if rule is Rule.TUPLE_ELSEWHERE:
            return say("{}, but {} between them is on {}.", both, self.call(self.reason.at), target_words(targets[1]))
        return self._cycle(both)

    def _cycle(self, both: Prose) -> Prose:
        path = self.reason.path
        shown = [self.call(ref) for ref in (path if len(path) <= LISTED + 1 else (*path[: LISTED - 1], path[-1]))]
        if len(shown) < len(path):
            shown.insert(-1, plain(f"{len(path) - LISTED} more"))
        edge_path, elsewhere = joined(" → ", shown), target_words(self.reason.names[1])
        if self.reason.rule is Rule.CYCLE:
            template = (
                "{}, but another path between their regions goes through {}: {}. "
                "As one region, they would have to run both before and after it."
            )
            return say(template, both, elsewhere, edge_path)
        template = (
            "{}, and no value goes from the one's region to the other's through {}. "
            "But TVM takes each region as a whole, also the host's, and so sees a cycle through {}."
        )
        return say(template, both, elsewhere, edge_path)

    def _not_folded(self) -> Prose:
        reason, own = self.reason, self.call(self.first)
        if reason.rule is Rule.INPUT:
            return say(
                "{} keeps {}, which depends on {}: that is known only at run time.",
                self.the_pass,
                own,
                some(reason.names),
            )
        if reason.rule is Rule.FREE_PARAMETER:
            noun = "parameter" if len(reason.names) == 1 else "parameters"
            return say("{} keeps {}, which depends on the free {} {}.", self.the_pass, own, noun, some(reason.names))
        why = _NOT_FOLDED.get(
            reason.rule,
            "has only constants for operands. Our reading of the pass would fold it, so we cannot say why it is kept",
        )
        also = say(" It also depends on what is not bound: {}.", some(reason.names)) if reason.names else ""
        if reason.at and reason.at.node == self.first.node:
            return say("{} {}.{}", own, why, also)
        return say("{} depends on {}, which {}.{}", own, self.call(reason.at), why, also)

    def _transformed_back(self) -> Prose:
        layouts = self.reason.names[1:]
        between = say(" from {} to {}", *map(name, layouts)) if layouts else ""
        opening = say(
            "The result of {} is transformed back{} by {}", self.call(self.first), between, self.call(self.reason.at)
        )
        if self.reason.rule is Rule.KEEPS_RESULT:
            return opening + ", because what leaves a function, a dataflow block or a branch keeps its layout."
        return say("{}, because {} {}.", opening, self.call(self.last), _NEEDS_OLD_LAYOUT[self.reason.rule])
