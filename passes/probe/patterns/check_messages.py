"""The message for a rejection by the user's code: a check function, a target's rule or a rewrite's callback."""

from __future__ import annotations

import os

from ...protocol.patterns import CheckReason
from ...protocol.prose import Prose, Words, code, joined, say
from ..table import CheckAnswer


def place_of(check: CheckReason | None) -> str:
    return f"{os.path.basename(check.file)}:{check.line}" if check else ""


def describe_condition(check: CheckReason) -> Prose:
    found = code(check.condition) + {True: " is true", False: " is false", None: ""}[check.outcome]
    outermost = [
        code(text) + f" is {value}"
        for text, value in check.values.items()
        if not any(f"({text}" in other or f"{text}[" in other for other in check.values)
    ]
    return found + ", where " + joined(" and ", outermost) if outermost else found


def rejection_message(answer: CheckAnswer, who: Words, did: str = "said no") -> Prose:
    check, place = answer.reason, place_of(answer.reason)
    if answer.error:
        return say("{} failed{}: {}", who, f" at {place}" if place else "", answer.error)
    if not check:
        return say("{} {}. It is not Python that can be read.", who, did)
    call = next((", in " + code(text) for text in check.via[-1:] if len(text) < 60), Prose())
    return say("{} {} at {}{}: {}.", who, did, place, call, describe_condition(check))
