"""What both dialects say about the constants that a dump omits."""

from __future__ import annotations

import math
from typing import Any, Iterable, Sequence

from ...protocol.errors import BadInput

MAX_PLACEHOLDER_BYTES = 4 << 30
MAX_NAMED = 4


def require_room_for(shapes: Iterable[Sequence[Any]], shown: str) -> None:
    if sum(math.prod(shape) * 4 for shape in shapes) > MAX_PLACEHOLDER_BYTES:
        raise BadInput(f"{shown}: its omitted constants exceed the limit of {MAX_PLACEHOLDER_BYTES >> 30} GB.")


def first_few(texts: Sequence[str]) -> str:
    return ", ".join(texts[:MAX_NAMED]) + (f" and {len(texts) - MAX_NAMED} more" if len(texts) > MAX_NAMED else "")
