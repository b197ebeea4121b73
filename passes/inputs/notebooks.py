"""What a notebook's cells printed, as one text."""

from __future__ import annotations

import html
import itertools
import re
from collections.abc import Iterator
from typing import Any


def printed_in(notebook: dict[str, Any]) -> str:
    texts = (text for cell in _dicts(notebook.get("cells")) for text in _texts(_dicts(cell.get("outputs"))))
    return "\n```\n".join(texts)  # a fence ends a dump


def _texts(outputs: list[dict[str, Any]]) -> Iterator[str]:
    """Joins each stream's pieces. Jupyter may cut a stream anywhere, and interleave stdout with stderr."""
    for is_stream, group in itertools.groupby(outputs, lambda output: "name" in output):
        run = list(group)
        if is_stream:
            names = dict.fromkeys(str(output["name"]) for output in run)
            yield from ("".join(_text_of(output) for output in run if str(output["name"]) == name) for name in names)
        else:
            yield from map(_text_of, run)


def _dicts(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _text_of(output: dict[str, Any]) -> str:
    shown = next(iter(_dicts([output.get("data")])), {})
    if "text/html" in shown:  # as `mod.show()` gives it
        return html.unescape(re.sub(r"<[^>]*>", "", _joined(shown["text/html"])))
    return _joined(output.get("text") or shown.get("text/plain")) or _joined(output.get("traceback"), "\n")


def _joined(lines: object, between: str = "") -> str:
    return between.join(map(str, lines)) if isinstance(lines, list) else str(lines or "")
