"""Outputs that are stored as text, for a reviewer to read. PASSLENS_UPDATE_GOLDEN=1 writes them afresh."""

import difflib
import os

from support import ROOT

GOLDEN = ROOT / "tests" / "golden"


def assert_golden(name, text, folder=GOLDEN):
    if os.environ.get("PASSLENS_UPDATE_GOLDEN"):
        (folder / name).write_text(text, encoding="utf-8")
    stored = (folder / name).read_text(encoding="utf-8")
    assert text == stored, "".join(difflib.unified_diff(stored.splitlines(True), text.splitlines(True), name, "now"))
