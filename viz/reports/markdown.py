"""Markdown in which users' text stays text, also on GitHub."""

from __future__ import annotations

import html
import itertools
import re

from passlens.passes.trace import PieceKind, Prose, plural

MAX_ROWS, TOP_ROWS = 25, 6
MAX_COMMENT = 65_536  # characters that GitHub takes
_LINKED = re.compile(r"@|#\d|://|www\.|:\w+:")  # what GitHub would turn into a mention, a reference or a link


def code(text: str) -> str:
    """In a code span nothing is markup, a link or a mention."""
    text = " ".join(text.split()).replace("|", "\\|")
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`" if text else ""


def _word(match: re.Match[str]) -> str:
    """Markup is escaped. What GitHub would link goes into a code span."""
    if _LINKED.search(match[0]):
        word = match[0].rstrip(":,") or match[0]
        return code(word) + match[0][len(word) :]
    return re.sub(r"[\\`*\[\]<>|~&#$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", match[0])


def words(text: str | Prose) -> str:
    if isinstance(text, str):
        return re.sub(r"\S+", _word, re.sub(r"\s+", " ", text))
    written = ""
    for is_text, pieces in itertools.groupby(text.pieces, lambda piece: piece.kind is PieceKind.TEXT):
        following = (words if is_text else code)("".join(piece.text for piece in pieces))
        # Two code spans that touch would read as one with a longer fence.
        written += f" {following}" if written.endswith("`") and following.startswith("`") else following
    return written


def table(header: list[str], rows: list[list[str]], limit: int = MAX_ROWS) -> list[str]:
    if not rows:
        return []
    lines = [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows[:limit])]
    return ["", *lines, *(["", f"And {len(rows) - limit} more."] if len(rows) > limit else [])]


def top_of_table(header: list[str], rows: list[list[str]]) -> list[str]:
    """The first rows, and the others folded."""
    shown = TOP_ROWS if len(rows) > TOP_ROWS + 1 else len(rows)
    return [*table(header, rows[:shown]), *details(plural(len(rows) - shown, "more row"), table(header, rows[shown:]))]


def details(summary: str, lines: list[str]) -> list[str]:
    """Nothing if there are no lines."""
    # Inside <code>, GitHub makes no mention or link.
    escaped = (html.escape(word) for word in summary.split())
    title = " ".join(f"<code>{word}</code>" if _LINKED.search(word) else word for word in escaped)
    return ["", f"<details><summary>{title}</summary>", *lines, "", "</details>"] if lines else []


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text}\n{fence}"


def folded_code(summary: str, text: str, language: str = "python") -> list[str]:
    """One block, which `document` keeps or drops whole."""
    return ["\n".join(details(summary, ["", fenced(text, language)]))]


def document(parts: list[str]) -> str:
    """Joins lines and blocks. The longest are dropped whole until the text fits a GitHub comment."""
    sizes = [len(part.encode(errors="replace")) + 1 for part in parts]  # bytes: never fewer than characters
    excess, dropped = sum(sizes) - (MAX_COMMENT - 200), set()
    for position in sorted(range(len(parts)), key=lambda at: (-sizes[at], -at)):
        if excess <= 0:
            break
        excess -= sizes[position]
        dropped.add(position)
    kept = [part for position, part in enumerate(parts) if position not in dropped]
    note = f"Left out, to fit a GitHub comment: the longest {plural(len(dropped), 'row')}. The command prints all."
    return "\n".join([*kept, *(["", note] if dropped else []), ""])
