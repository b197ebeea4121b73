"""The page's HTML, with its scripts either served or written into it."""

from __future__ import annotations

import base64
import json
from pathlib import Path

from passlens.passes.inputs import examples
from passlens.viz.theme import FONT, font_file, styles

ASSETS = Path(__file__).resolve().parents[2] / "assets"
NOTICES = ASSETS.parent / "THIRD_PARTY_NOTICES.md"


def _data_url(kind: str, path: Path) -> str:
    return f"data:{kind};base64,{base64.b64encode(path.read_bytes()).decode()}"


def page_html(stored: str = "", plotly: str = "") -> str:
    """With `stored` answers, the page needs no server and holds everything that it loads."""
    modules = {
        f"passlens/{name.removesuffix('.mjs')}": _data_url("text/javascript", ASSETS / name)
        if stored
        else f"/assets/{name}"
        for name in sorted(path.relative_to(ASSETS).as_posix() for path in ASSETS.rglob("*.mjs"))
    }
    settings = {
        "styles": {theme: styles(theme) for theme in ("light", "dark")},
        "font": FONT,
        "examples": {} if stored else {name: example.title for name, example in examples.catalogue().items()},
        "stored": stored,
        "plotly": plotly,
    }
    font = _data_url("font/ttf", font_file()) if stored else "/font.ttf"
    head = [
        f'<style>@font-face{{font-family:"{FONT}";font-weight:100 800;src:url({font})}}',
        f"{(ASSETS / 'page.css').read_text(encoding='utf-8')}</style>",
        f'<script type="importmap">{json.dumps({"imports": modules})}</script>',
        '<script type="application/json" id="settings">' + json.dumps(settings).replace("<", "\\u003c") + "</script>",
    ]
    if stored:  # the licences of the font and of plotly.js ask that their notices go with every copy
        head += [f'<script type="text/plain" id="third-party-notices">{NOTICES.read_text(encoding="utf-8")}</script>']
    else:  # fetch all modules at once, rather than one level of imports after another
        head += [f'<link rel="modulepreload" href="{url}">' for url in modules.values()]
    page = (ASSETS / "page.html").read_text(encoding="utf-8")
    return page.replace("<!--head-->", "\n".join(head))
