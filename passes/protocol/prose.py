"""Sentences that mark their names and code, so that the terminal, Markdown and the page can each style them.

say("Expected {}, found {}.", name("nn.relu"), name("clip"))
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Callable, Iterable, Union

from .ir import NodeId
from .kinds import Kind


class PieceKind(Kind):
    TEXT = "text"
    NAME = "name"  # of an operator, a variable, an entry or a pass
    CODE = "code"  # an expression, which plain text must set off from the words around it
    NODE = "node"  # has no text: a report inserts the node's name in the reader's module


@dataclass(frozen=True)
class Piece:
    text: str = ""
    kind: PieceKind = PieceKind.TEXT
    node: NodeId | None = None  # in a report, set on every piece of the words that name a node


@dataclass(frozen=True)
class Prose:
    pieces: tuple[Piece, ...] = ()

    def __add__(self, other: Words) -> Prose:
        return joined("", (self, other))

    def __radd__(self, other: str) -> Prose:
        return joined("", (other, self))

    def __bool__(self) -> bool:
        return bool(self.pieces)

    def __str__(self) -> str:
        """For JSON and pipes, where only backticks can mark code."""
        return "".join(f"`{piece.text}`" if piece.kind is PieceKind.CODE else piece.text for piece in self.pieces)

    def capitalised(self) -> Prose:
        return self._opening_with(str.upper)

    def lowered(self) -> Prose:
        return self._opening_with(str.lower)

    def _opening_with(self, change: Callable[[str], str]) -> Prose:
        """Changes the first letter's case, unless the sentence starts with a name or code."""
        if not self.pieces or self.pieces[0].kind is not PieceKind.TEXT:
            return self
        text = self.pieces[0].text
        return Prose((Piece(change(text[:1]) + text[1:], node=self.pieces[0].node), *self.pieces[1:]))


Words = Union[Prose, str, int]


def joined(separator: str, parts: Iterable[Words]) -> Prose:
    pieces: list[Piece] = []
    for position, part in enumerate(parts):
        own = part.pieces if isinstance(part, Prose) else (Piece(str(part)),)
        for piece in (Piece(separator), *own) if position else own:
            if pieces and piece.kind is pieces[-1].kind is PieceKind.TEXT and piece.node == pieces[-1].node:
                pieces[-1] = Piece(pieces[-1].text + piece.text, node=piece.node)
            elif piece.text or piece.kind is PieceKind.NODE:
                pieces.append(piece)
    return Prose(tuple(pieces))


def listed(items: Iterable[Words], limit: int) -> Prose:
    """As in "a, b and c", or "a, b and 5 more". One item is never hidden behind "1 more"."""
    own = [*items]
    shown = own if len(own) <= limit + 1 else [*own[:limit], f"{len(own) - limit:,} more"]
    return joined(" and ", filter(None, [joined(", ", shown[:-1]), *shown[-1:]]))


def say(template: str, *parts: Words) -> Prose:
    """Puts one part in place of each `{}`. Users' text belongs in the parts, never in the template."""
    *fragments, last = template.split("{}")
    assert len(fragments) == len(parts), template
    return joined("", [*(words for pair in zip(fragments, parts) for words in pair), last])


def plain(text: str) -> Prose:
    return joined("", [text])


def name(text: str) -> Prose:
    return Prose((Piece(text, PieceKind.NAME),))


def code(text: str) -> Prose:
    return Prose((Piece(text, PieceKind.CODE),))


def mention(node: NodeId) -> Prose:
    return Prose((Piece("", PieceKind.NODE, node),))


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith(('s', 'ch', 'x')) else 's'}"
