"""Rasterises an SVG with the bundled font."""

from __future__ import annotations

import hashlib
import zlib
from typing import Any

from passlens.viz.theme import FONT, font_file

_END_BYTES = 12  # of the chunk that ends a PNG


def png(svg: str, zoom: float = 1) -> bytes:
    import resvg_py

    # The bundled font has no CJK glyphs. System fonts are loaded only for those.
    needs_more_glyphs = max(svg) >= "\u2e80"
    options: dict[str, Any] = {"font_files": [str(font_file())], "font_family": FONT, "monospace_family": FONT}
    picture = resvg_py.svg_to_bytes(svg_string=svg, zoom=zoom, skip_system_fonts=not needs_more_glyphs, **options)
    return _signed(bytes(picture))


def _signed(picture: bytes) -> bytes:
    """Adds a text chunk with a digest of the picture, by which `is_own_png` notices any edit."""
    body, end = picture[:-_END_BYTES], picture[-_END_BYTES:]
    chunk = b"tEXtSoftware\0passlens " + hashlib.sha256(body).hexdigest()[:16].encode()
    return body + (len(chunk) - 4).to_bytes(4, "big") + chunk + zlib.crc32(chunk).to_bytes(4, "big") + end


def is_own_png(data: bytes) -> bool:
    """Whether passlens wrote this picture, and nobody has edited it since."""
    signature_bytes = len(_signed(b""))
    return data == _signed(data[: -signature_bytes - _END_BYTES] + data[-_END_BYTES:])
