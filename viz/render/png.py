"""Rasterises an SVG with the bundled font."""

from __future__ import annotations

import hashlib
import zlib
from typing import Any

from passlens.viz.theme import FONT, font_file

PIXELS = 1600  # across a PNG, as long as that is between 1 and 2 to the point
MAX_ZOOM = 3
_END_BYTES = 12  # of the chunk that ends a PNG


def png(svg: str, least_zoom: float = 1) -> bytes:
    import resvg_py

    # The bundled font has no CJK glyphs. Only for those are the system's fonts asked.
    needs_more_glyphs = max(svg) >= "\u2e80"
    zoom = min(max(PIXELS / float(svg.partition(' width="')[2].partition('"')[0]), 1), 2)
    zoom = max(zoom, min(least_zoom, MAX_ZOOM))
    options: dict[str, Any] = {"font_files": [str(font_file())], "font_family": FONT, "monospace_family": FONT}
    picture = resvg_py.svg_to_bytes(svg_string=svg, zoom=zoom, skip_system_fonts=not needs_more_glyphs, **options)
    return _signed(bytes(picture))


def _signed(picture: bytes) -> bytes:
    """With a text chunk that holds a digest of the rest, so that a picture which was edited is no longer ours."""
    body, end = picture[:-_END_BYTES], picture[-_END_BYTES:]
    chunk = b"tEXtSoftware\0passlens " + hashlib.sha256(body).hexdigest()[:16].encode()
    return body + (len(chunk) - 4).to_bytes(4, "big") + chunk + zlib.crc32(chunk).to_bytes(4, "big") + end


def is_own_png(data: bytes) -> bool:
    """Whether passlens wrote just these bytes."""
    signature_bytes = len(_signed(b""))
    return data == _signed(data[: -signature_bytes - _END_BYTES] + data[-_END_BYTES:])
