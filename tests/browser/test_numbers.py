"""The page leads from a step's mark to the first wrong node, and on to the diff."""

from xml.etree import ElementTree

import pytest
from chromium import (
    click_point,
    counts_in_view,
    double_click,
    exported,
    opened,
    place_of,
    press,
    screen,
    serving,
    settled,
    shown,
    viewer,
)
from playwright.sync_api import expect
from support import BLOCKS, CASES, cli


@pytest.fixture(scope="session")
def wrong(tmp_path_factory):
    trace = tmp_path_factory.mktemp("wrong") / "wrong.passlens"
    assert cli("verify", BLOCKS.with_name("wrong_block.py"), "-o", trace).returncode == 1
    assert cli("export", trace, "-o", trace.with_suffix(".html")).returncode == 0
    return trace


@pytest.fixture(params=["served", "offline"])
def address(request, wrong):
    if request.param == "offline":
        yield [wrong.with_suffix(".html").as_uri()]
        return
    with serving("view", wrong) as running:
        yield running


@pytest.mark.slow
def test_from_the_chart_to_the_node_and_the_diff(page, address):
    opened(page, address, "3", "overview")
    expect(page.locator('[data-step="4.1"] .verdict')).to_contain_text("≠ differs")
    expect(page.locator('[data-step="3"] .verdict')).to_have_text("= same")
    chart = page.locator(".js-plotly-plot").first
    expect(chart).to_contain_text("Error by step")
    chart.scroll_into_view_if_needed()
    click_point(page, chart.locator(".scatterlayer .point").last)
    shown(page, "numbers 4.1")
    expect(page.locator("#legend")).to_contain_text("first to differ")
    expect(page.locator("#numbers")).to_contain_text("exp became sigmoid")
    place = place_of(page, "sigmoid")
    double_click(page, place["x"], place["y"])
    shown(page, "diff 4.1")
    assert (screen(page)["title"], screen(page)["is_in_view"]) == ("sigmoid", True)


@pytest.mark.slow
def test_another_step_leads_to_the_fault_and_a_closed_block_keeps_its_mark(page, address):
    opened(page, address, "3", "numbers")
    page.get_by_text("Step 4.1 is the first that differs").click()
    shown(page, "numbers 4.1")
    opened(page, address, "3")
    press(page, "v")
    shown(page, "numbers 4.1")
    assert (screen(page)["title"], screen(page)["is_in_view"]) == ("sigmoid", True)
    page.get_by_role("button", name="Model").last.click()
    settled(page)
    assert any("differ" in chip["text"] for chip in counts_in_view(page))
    assert viewer(page, "return viewer.stage.main.layout.nodes.shapes.every((box) => box.labels[0][2] !== 'sigmoid')")


@pytest.mark.slow
def test_a_wrong_import_opens_on_the_models_node(page, tmp_path):
    file = tmp_path / "import.html"
    assert cli("verify", CASES / "numbers" / "wrong_import.onnx", "-o", file).returncode == 1
    page.goto(file.as_uri())
    expect(page.locator('[data-step="0"] .verdict')).to_contain_text("≠ differs")
    expect(page.locator("#legend")).to_contain_text("first to differ")
    expect(page.locator("#numbers")).to_contain_text("the model's node pool (LpPool)")
    expect(page.locator("#numbers")).not_to_contain_text("Show the change")


def test_a_button_executes_the_steps_and_the_picture_shows_them(page):
    with serving("view", CASES / "verify" / "relay" / "conv_bias_tanh.py") as server:
        opened(page, server, "2")
        press(page, "v")
        page.click("#verify")
        expect(page.locator("#numbers")).to_contain_text("first at", timeout=300_000)
        settled(page)
        text = "".join(ElementTree.fromstring(exported(page, None, "svg")).itertext())
    assert "first to differ" in text and "By step:" in text
