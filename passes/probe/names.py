"""Reversibly encodes the names that importers make and TVM's parser refuses, such as `input.1`."""

from __future__ import annotations

import re

_ENCODED = re.compile(r"passlens_((?:[0-9a-f]{2})+)_")


def parseable_name(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z_]\w*|\d+", name, re.ASCII) else f"passlens_{name.encode().hex()}_"


def original_name(text: str) -> str:
    """Restores every encoded name in a text."""
    if "passlens_" not in text:
        return text
    return _ENCODED.sub(lambda match: bytes.fromhex(match[1]).decode(errors="replace"), text)
