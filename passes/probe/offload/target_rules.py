"""Asks a target's rules about each operator, as AnnotateTarget did, and notes why they said no."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, Iterator

from ...protocol.inlining import is_annotation
from ...protocol.ir import NodeId
from ...protocol.kinds import NodeKind
from ...protocol.patterns import RuleAnswer
from ...protocol.prose import Prose, name, say
from ...protocol.records import RulesAsked
from .. import compat
from ..children import in_child
from ..dialect import Walked
from ..error_text import TVM_ERRORS
from ..names import original_name
from ..patterns.check_messages import rejection_message
from ..patterns.check_trace import call_traced
from ..patterns.sites import text_attribute
from ..snapshots import Snapshots
from ..table import CheckAnswer

MAX_SECONDS = 120


def explain_targets(number: int, mod: Any, targets: list[str], snapshots: Snapshots) -> None:
    """Asks in a child, because the rules have already run once in the real pass and may keep state."""
    dialect, channel = snapshots.dialect, snapshots.channel

    def work() -> None:
        with channel.reporting_faults("asking the targets' rules"), suppress(*TVM_ERRORS):  # it may not type-check
            prelude = set(dialect.prelude_names(mod))
            answers: list[RuleAnswer] = []
            for key, function in compat.functions_of(dialect.typed(mod)).items():
                if isinstance(function, dialect.function_class) and key not in prelude:
                    walked = dialect.walk(function, snapshots.values)
                    answers += _answers(original_name(key), walked, targets, snapshots)
            channel.send(RulesAsked(number, answers))

    in_child(work, MAX_SECONDS)


def _answers(function: str, walked: Walked, targets: list[str], snapshots: Snapshots) -> Iterator[RuleAnswer]:
    for position in _loose_calls(walked):
        call, op = walked.exprs[position], walked.nodes[position].op
        for target in targets:
            rule = snapshots.dialect.target_rule(op, target)
            if rule is None:
                continue
            replies: list[CheckAnswer] = []
            with suppress(Exception):  # the answer holds the error
                call_traced(rule, call, replies.append)
            who, [answer] = say("{}'s rule for {}", name(target), name(op)), replies
            message = Prose() if answer.accepted else rejection_message(answer, who)
            if answer.accepted and not isinstance(answer.returned, int):  # as a comparison of TVM's numbers does
                message = say("{} returned an object ({}), not a bool.", who, compat.class_name(answer.returned))
            yield RuleAnswer(function, NodeId(str(position)), target, answer.accepted, message, answer.reason)


def _loose_calls(walked: Walked) -> list[int]:
    """The calls to operators that are in no composite."""
    nodes, found, stack = walked.nodes, set(), [len(walked.nodes) - 1]
    while stack:
        position = stack.pop()
        is_composite = nodes[position].kind is NodeKind.FUNCTION and text_attribute(walked.exprs[position], "Composite")
        if position not in found and not is_composite:
            found.add(position)
            stack += nodes[position].inputs
    return sorted(at for at in found if nodes[at].kind is NodeKind.CALL and not is_annotation(nodes[at]))
