"""People read titles and programs read codes. The docs lead from one to the other."""

import re

import pytest
from support import ROOT

from passlens.passes.analysis.boundaries.rules import Rule
from passlens.passes.analysis.offload.decisions import Decision
from passlens.passes.graph.diff.change import ChangeKind
from passlens.passes.protocol.patterns import NO_PART, Miss
from passlens.passes.trace import Cause, FindingCode, Prose
from passlens.viz.reports.targets import target_label, target_words
from passlens.viz.reports.titles import boundary_title, change_title, finding_title, host_title, miss_title

HOST_CAUSES = (Cause.TARGET_CHECK, Cause.UNSUPPORTED, Cause.NO_TARGET, Cause.LATER_PASS)


def miss(cause, at=None, expected="", found="", **fields):
    return Miss(cause, 1, "main", at, expected, found, Prose(), 1, 1, [], **fields)


TITLES = [
    *((cause, miss_title(miss(cause)), "causes") for cause in Cause if cause not in HOST_CAUSES),
    *((cause, host_title(Decision(cause, None)), "offloading") for cause in HOST_CAUSES),
    *((rule.cause, boundary_title(rule), "boundaries") for rule in Rule),
    *((code, finding_title(code), "changes") for code in FindingCode),
    *((kind, change_title(kind), "changes") for kind in ChangeKind),
]


@pytest.mark.parametrize(("code", "title", "page"), TITLES)
def test_each_code_has_a_short_title_that_the_docs_give_beside_it(code, title, page):
    assert title != code and re.fullmatch(r"[A-Z][^.]{4,33}", title)
    text = (ROOT / "docs" / f"{page}.md").read_text()
    # These two causes have a paragraph, and no row.
    passages = [text] if page == "boundaries" and code in ("layout", "unexplained") else text.splitlines()
    assert any(title in passage and f"`{code}`" in passage for passage in passages)


@pytest.mark.parametrize(
    ("op", "words"),
    [
        ("nn.dropout", "a dropout"),
        ("relax.astype", "an astype"),
        ("nn.lrn", "an lrn"),
        ("rsqrt", "an rsqrt"),
        ("nn.upsampling", "an upsampling"),
        ("unique", "a unique"),
        ("one_hot", "a one_hot"),
    ],
)
def test_an_operator_in_the_way_gets_the_article_for_its_sound(op, words):
    assert miss_title(miss(Cause.OP, op, "add", op, is_obstructed=True)) == f"Blocked by {words}"


@pytest.mark.parametrize(
    ("missed", "title"),
    [
        (miss(Cause.OP, "cast", "add", "copy and cast", is_obstructed=True), "Blocked by a cast and more"),
        (miss(Cause.KIND, is_obstructed=True), "Blocked by a node in between"),
        (miss(Cause.OP, "clip", "nn.relu"), "Expected a relu"),
        (miss(Cause.OP, "qnn.conv2d", "nn.conv2d"), "Expected nn.conv2d"),
        (miss(Cause.OP, "relax.exp", "anything but relax.exp"), "Expected another operator"),
        (miss(Cause.ATTR, "nn.conv2d", "strides=[1, 1]"), "Attribute strides does not match"),
        (miss(Cause.OVERLAP, failed=[(NO_PART, "1")]), "It overlaps another match"),
        (miss(Cause.OVERLAP, failed=[(2, "1")]), "One node depends on another"),
    ],
)
def test_a_title_says_only_what_the_miss_shows(missed, title):
    assert miss_title(missed) == title


def test_a_region_whose_annotations_disagree_is_not_given_one_target():
    assert str(target_words("dsp / default")) == "dsp or the host (the annotations disagree)"
    assert [*map(target_label, ("dsp / default", "npu", ""))] == ["dsp or host (annotations disagree)", "npu", "host"]
