"""What the terminal, a comment and a picture say about stored traces."""

from xml.etree import ElementTree

import pytest
from golden_files import assert_golden
from support import TRACES, in_process

NEAR_MISS, FOLDED = (TRACES / f"version-2{suffix}.passlens" for suffix in ("", "-onnx"))
TERMINAL = {
    "info": (0, "info", NEAR_MISS),
    "info-finding": (1, "info", TRACES / "version-1-failed.passlens"),
    "explain": (0, "explain", NEAR_MISS),
    "explain-layers": (0, "explain", FOLDED),
    "explain-op": (0, "explain", NEAR_MISS, "--op", "conv2d"),
    "diff": (1, "diff", FOLDED, "--step", "1"),
    "diff-against": (1, "diff", NEAR_MISS, "--step", "4", "--against", "0"),
    "diff-equal": (0, "diff", NEAR_MISS, "--step", "4", "--against", "4"),
}


@pytest.mark.parametrize("name", TERMINAL)
def test_terminal(name):
    status, output = in_process(*TERMINAL[name][1:])
    assert status == TERMINAL[name][0]
    assert_golden(f"{name}.txt", output)


@pytest.mark.parametrize("suffix", ["md", "svg"])
@pytest.mark.parametrize(("view", "step"), [("graph", "4"), ("diff", "1"), ("explain", "1")])
def test_export(tmp_path, view, step, suffix):
    path = tmp_path / f"{view}.{suffix}"
    assert in_process("export", NEAR_MISS, "--view", view, "--step", step, "-o", path)[0] == 0
    assert_golden(path.name, path.read_text(encoding="utf-8"))


def test_a_picture_sets_code_on_a_tint_and_shows_no_backtick(tmp_path):
    in_process("export", NEAR_MISS, "--view", "explain", "-o", tmp_path / "a.svg")
    texts = [node.text for node in ElementTree.parse(tmp_path / "a.svg").iter() if node.tag.endswith("text")]
    assert any("attrs.groups != 1 is true" in text for text in texts)
    assert [text for text in texts if "`" in text] == []
