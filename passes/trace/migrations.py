"""Brings a stored trace, as plain JSON, up to the current version. A released migration never changes."""

from __future__ import annotations

from typing import Any

Json = dict[str, Any]


def migrated(trace: Json, version: int) -> Json:
    trace.setdefault("first_version", version)
    for migrate in _MIGRATIONS[version - 1 :]:
        migrate(trace)
    return trace


def _to_version_2(trace: Json) -> None:
    """Messages were strings with code between backticks, and a fix told its kind and status by its first words."""
    steps = list(trace.get("steps", ()))
    for step in steps:  # grows by the children
        steps += step.get("children", ())
        for finding in step.get("findings", ()):
            finding["message"] = _prose(finding["message"])
        for miss in (miss for result in step.get("explanation", ()) for miss in result.get("misses", ())):
            miss["message"] = _prose(miss["message"])
            for key in {"also", "other_branches"} & miss.keys():
                miss[key] = [_prose(text) for text in miss[key]]
            if fix := miss.pop("fix", None):
                miss["fixes"] = [_fix(fix["text"], fix["verified"])]
            miss["is_far"] = miss["holds"] < 0.5


def _prose(text: str) -> Json:
    parts = text.split("`") if text.count("`") % 2 == 0 else [text]
    return {"pieces": [{"text": part, "kind": "code" if at % 2 else "text"} for at, part in enumerate(parts)]}


def _fix(text: str, verified: bool) -> Json:
    proposal = text.removeprefix("Untested hint: ").removeprefix("Tried, and it gives no more matches: ")
    kinds = {
        "run": "pipeline",
        "bind": "pipeline",
        "move": "order",
        "allow": "pattern",
        "make": "pattern",
        "drop": "pattern",
    }
    return {
        "kind": kinds.get(proposal.partition(" ")[0].lower(), "advice"),
        "status": "verified" if verified else "failed" if text.startswith("Tried") else "untried",
        "proposal": _prose(proposal),
        "released_text": text,
    }


_MIGRATIONS = [_to_version_2]
VERSION = len(_MIGRATIONS) + 1
