"""A result as a notebook's output."""

from __future__ import annotations

import base64
import html

PAGE_HEIGHT = 640
_SHOW_THE_PAGE = "this.style.display='block';this.previousElementSibling.style.display='none'"


def bundle(text: str, picture: bytes, page: str) -> dict[str, str]:
    """The page replaces the picture once it loads. An untrusted notebook loads no page, so the picture stays."""
    png = base64.b64encode(picture).decode()
    markup = (
        f'<div><img src="data:image/png;base64,{png}" alt="passlens" style="max-width:100%">'
        f'<iframe title="passlens" srcdoc="{html.escape(page)}" onload="{_SHOW_THE_PAGE}" allowfullscreen '
        f'style="display:none;width:100%;height:{PAGE_HEIGHT}px;border:1px solid #8884"></iframe></div>'
    )
    return {"text/plain": text, "image/png": png, "text/html": markup}
