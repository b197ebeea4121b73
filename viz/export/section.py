"""What a comment is made of."""

from __future__ import annotations

from dataclasses import dataclass, field

from passlens.viz.diagram.view import ViewRequest


@dataclass
class Section:
    """Its texts are Markdown."""

    opening: str  # one sentence that a reviewer can act on
    lines: list[str] = field(default_factory=list)  # what has changed, or is at fault
    folded: list[str] = field(default_factory=list)  # the rest, in `details`
    pictures: dict[str, ViewRequest] = field(default_factory=dict)  # by what each shows

    def followed_by(self, other: Section) -> Section:
        lines = [*self.lines, "", f"#### {other.opening}", *other.lines]
        return Section(self.opening, lines, [*self.folded, *other.folded], self.pictures | other.pictures)
