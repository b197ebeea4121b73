"""Asking the page why one of TVM's own passes stopped."""

import json
from pathlib import Path

import pytest
from chromium import exported, opened, place_of, press, screen, select, serving, settled, shown, viewer
from playwright.sync_api import expect
from support import BLOCKS, CASES, cli, slow

from passlens.passes.analysis.boundaries.rules import Rule
from passlens.viz.reports.titles import boundary_title

FUSED = BLOCKS.with_name("fused.py")


@pytest.fixture(scope="module")
def fused(tmp_path_factory, browser):
    """A server for each browser, because a server keeps its tour."""
    trace = tmp_path_factory.mktemp("fused") / "fused.passlens"
    assert cli("export", FUSED, "-o", trace).returncode == 0
    assert cli("export", trace, "-o", trace.with_suffix(".html")).returncode == 0
    with serving("view", trace) as running:
        yield {"served": running, "offline": [trace.with_suffix(".html").as_uri()]}


def click_edge(page, source, target):
    """Just above its arrow, or for `target` None just below where it leaves."""
    point = viewer(
        page,
        """const [source, target] = argument, pane = viewer.stage.main, { layout } = pane;
        const is = (id, title) => layout.box(id)?.labels[0][2].includes(title);
        const piece = layout.edges.shapes.find((one) => is(one.source, source) && (!target || is(one.target, target)));
        const [x, y] = target ? piece.points.at(-1) : piece.points[0];
        pane.put({ x, y, w: 0 }, { x: pane.width / 2, y: pane.height / 2 });
        const corner = pane.canvas.getBoundingClientRect();
        return { x: corner.x + pane.width / 2, y: corner.y + pane.height / 2 + (target ? -5 : 5) };""",
        [source, target],
    )
    page.mouse.click(point["x"], point["y"])
    settled(page)


def marked(page):
    return viewer(
        page,
        """const pane = viewer.stage.main, ids = [...(pane.found?.keys() ?? [])];
        return [ids.map((id) => pane.layout.box(id).labels[0][2]).sort(), pane.cut.length];""",
    )


@pytest.mark.parametrize("where", ["served", slow("offline")])
def test_an_edge_between_two_groups_says_why_and_marks_what_it_names(page, fused, where):
    opened(page, fused[where], "2.3")
    expect(page.locator("#details")).to_contain_text("Where FuseOps stopped")
    click_edge(page, "nn.relu", "add")
    expect(page.locator("#why")).to_contain_text("Another path cannot be fused")
    titles, pieces = marked(page)
    assert titles == ["add", "nn.dense", "nn.relu"] and pieces >= 2
    first = page.locator("#why").text_content()
    press(page, "n")
    expect(page.locator("#inspector")).to_contain_text("Place 2 of 2")
    assert page.locator("#why").text_content() != first
    page.reload()
    expect(page.locator("#inspector")).to_contain_text("Place 2 of 2")
    page.check("#unchanged")
    page.click('[data-step="3"]')
    shown(page, "graph 3")
    click_edge(page, "sort", None)
    expect(page.locator("#why")).to_contain_text("sort → nn.relu")
    click_edge(page, "nn.dense", "exp")  # inside one group
    expect(page.locator("#why")).to_have_count(0)
    assert marked(page) == [[], 0]


@pytest.mark.slow
def test_closed_groups_have_the_same_edges_and_an_export_has_the_reason(page, fused):
    opened(page, fused["served"], "2.3")
    page.click('[data-level="block"]')
    settled(page)
    click_edge(page, "fused", None)
    expect(page.locator("#why")).to_contain_text("An opaque node fuses with nothing")
    assert marked(page)[0] == ["fused", "fused"]
    for scope in ("This reason, with the nodes that it names", "What is in view"):
        svg = exported(page, scope, "svg").decode()
        assert "sort → nn.relu ×2: An opaque node" in svg and "left apart" in svg and 'stroke-width="3"' in svg


@pytest.mark.slow
def test_a_node_answers_whichever_question_applies(page, fused):
    opened(page, fused["served"], "3")
    select(page, "transpose")
    expect(page.locator("#node-boundaries")).to_contain_text("Why is it not folded? · FoldConstant")
    expect(page.locator("#node-boundaries .good")).to_contain_text("if second is a weight, bind it")
    expect(page.locator("#node-boundaries")).to_contain_text("Why is it not fused? · FuseOps")
    select(page, "exp")
    expect(page.locator("#node-boundaries")).to_be_empty()
    page.locator("#inspector").get_by_role("button", name="fused").click()
    expect(page.locator("#node-boundaries")).to_contain_text("nn.relu → nn.dense")
    page.locator("#details").get_by_role("button", name="2.3 FuseOps").click()
    expect(page.locator("#details")).to_contain_text("Where FuseOps stopped")
    opened(page, fused["served"], "2.1")  # which changed nothing
    select(page, "exp")
    expect(page.locator("#node-boundaries")).to_contain_text("known only at run time")


@pytest.mark.slow
def test_a_region_boundary_inside_partitioned_functions(page):
    with serving("view", CASES / "boundaries" / "relay" / "gate_beside_host.py") as running:
        opened(page, running, "5")
        expect(page.locator("#details")).to_contain_text("support erf on npu, and 2 regions become 1")
        click_edge(page, "nn.relu", "multiply")
        expect(page.locator("#why")).to_contain_text(boundary_title(Rule.CYCLE))
        assert marked(page)[0] == ["erf", "multiply", "nn.relu"]


@pytest.mark.slow
def test_a_call_tir_is_the_operator_that_it_came_from(page):
    with serving("view", CASES / "field" / "not_fused.py") as running:
        opened(page, running)
        place = place_of(page, "permute_dims")
        page.mouse.click(place["x"], place["y"])
        settled(page)
        press(page, "ArrowRight", "ArrowRight")
        expect(page.locator("#inspector h2")).to_contain_text("permute_dims")
        expect(page.locator("#loss")).to_have_count(0)
        expect(page.locator("#inspector")).to_contain_text("@transpose, injective (op_pattern 2)")
        expect(page.locator("#tir")).to_contain_text("T_transpose")
        assert place_of(page, "permute_dims")["id"] == viewer(page, "return viewer.selection.id")


@pytest.mark.slow
def test_a_tour_that_the_released_version_saved_opens_whole(page, fused):
    saved = Path(__file__).with_name("released_tour.json")
    opened(page, fused["served"])
    page.click("#tour")
    page.set_input_files("#tour-file", saved)
    expect(page.locator("#bookmarks .row")).to_have_count(2)
    page.click("#play")
    shown(page, "graph 2.3")
    for stop, released in zip(viewer(page, "return viewer.tour.stops"), json.loads(saved.read_text()), strict=True):
        kept = {name: value for name, value in released["state"].items() if name not in ("camera", "collapse")}
        assert stop["text"] == released["text"] and stop["state"].items() >= kept.items()
    expect(page.locator("#said")).to_have_text("1/2  The second residual")
    assert (screen(page)["title"], marked(page)[0]) == ("add", ["add", "nn.dense", "nn.relu"])
    assert viewer(page, "return viewer.boundary.site") == 1
    press(page, "ArrowRight")
    shown(page, "diff 2.3")
    assert screen(page)["title"] == "transpose"
    assert any(box.startswith("group:") for box in screen(page)["boxes"][-1]), "the fused groups are not collapsed"
