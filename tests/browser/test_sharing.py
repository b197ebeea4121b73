"""An export shows what the page showed."""

import io
import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
from chromium import choose_export, exported, opened, press, screen, select, serving, settled, shown, viewer
from pictures import Picture
from PIL import Image
from playwright.sync_api import expect
from support import slow


def texts_of(svg):
    return [element.text for element in ElementTree.fromstring(svg).iter() if element.tag.endswith("text")]


@pytest.mark.parametrize(("view", "step", "sides"), [slow("graph", "4", 1), ("diff", "2.1", 2)])
def test_a_selected_composite_with_its_neighbours(page, served, view, step, sides):
    opened(page, served, step, view)
    select(page, "nn.dense", 3)
    page.locator("#inspector").get_by_role("button", name="composite npu.dense_relu").click()
    expect(page.locator("#inspector h2")).to_contain_text("composite npu.dense_relu")
    texts = texts_of(exported(page, "The selection and its neighbours", "svg"))
    assert (texts.count("nn.dense"), texts.count("nn.relu"), texts.count("clip")) == (sides, sides, 0)


@pytest.mark.slow
def test_what_is_in_view_after_fit_is_all_of_it(page, served):
    opened(page, served, "4")
    press(page, "f")
    boxes = viewer(page, "return viewer.stage.main.layout.nodes.shapes.map((box) => box.labels[0][2])")
    assert set(boxes) <= set(texts_of(exported(page, "What is in view", "svg")))
    picture = Image.open(io.BytesIO(exported(page, "What is in view", "png")))
    assert picture.height < 2 * picture.width


def test_the_comment_is_about_the_chosen_site(page, served):
    opened(page, served, "2.1", "explain")
    press(page, "p")
    archive = zipfile.ZipFile(io.BytesIO(exported(page, None, "md")))
    assert archive.namelist() == ["passlens-1.png", "passlens.md"]
    text = archive.read("passlens.md").decode()
    assert text.startswith("### `npu.clip` misses 12 sites (the check said no)") and "is 2.0" in text


def test_an_explanation_is_exported_with_its_selection(page, served):
    opened(page, served, "2.1")
    select(page, "clip", 2)
    press(page, "e")
    picture = Picture(exported(page, None, "svg"))
    picture.assert_fit_for_a_review()
    assert picture.stubs and "clip" in [box.texts[0] for box in picture.nodes if box.id == picture.selected[-1].id]


def test_the_preview_is_the_file_that_is_saved_and_copied(page, served):
    opened(page, served, "2.1", "explain")
    choose_export(page, None, "png")
    assert page.locator("#dialog button").all_text_contents() == ["Copy", "Save", "Close"]
    previewed = page.evaluate("async () => (await (await fetch(preview.firstChild.src)).bytes()).toHex()")
    page.select_option("#export-format", "md")
    expect(page.locator("#preview img")).to_have_count(1)
    text = page.locator("#preview pre").text_content()
    if page.context.browser.browser_type.name == "chromium":
        page.click("#copy")
        expect(page.locator("#export-status")).to_contain_text("Copied")
        copied = page.evaluate("navigator.clipboard.readText()")
        assert copied == re.sub(r"\n!\[.*\n", "", text) != text
    press(page, "Escape")
    assert exported(page, None, "png").hex() == previewed
    assert zipfile.ZipFile(io.BytesIO(exported(page, None, "md"))).read("passlens.md").decode() == text


@pytest.fixture
def without_a_tour(blocks):
    with serving("view", blocks) as running:
        yield running


@pytest.mark.slow
def test_the_offline_file_opens_on_the_exported_view_and_plays_the_tour(page, without_a_tour, tmp_path):
    opened(page, without_a_tour, "2.1", "explain")
    press(page, "n", "b")
    page.keyboard.type("The <b>clip</b> is refused\n")
    settled(page)
    press(page, "d")
    page.click('[data-step="4"] b')
    select(page, "nn.dense", 4)
    press(page, "-")
    press(page, "b")
    page.keyboard.type("So each block is cut\n")
    before = screen(page)
    Path(tmp_path, "a.html").write_bytes(exported(page, None, "html"))
    for address in (None, (tmp_path / "a.html").as_uri()):
        if address:
            page.goto(address)
            settled(page)
            assert {**screen(page), "colours": 0} == {**before, "colours": 0}
        page.click("#tour")
        page.click("#play")
        shown(page, "explain 2.1")
        expect(page.locator("#said")).to_have_text("1/2  The <b>clip</b> is refused")
        expect(page.locator(".pane h2").last).to_have_text("site 2 of 12 in @main, before the pass")
        press(page, "ArrowRight", "ArrowRight")
        expect(page.locator("#said")).to_have_text("2/2  So each block is cut")
        assert (screen(page)["boxes"], screen(page)["is_in_view"]) == (before["boxes"], True)
        press(page, "Escape")
        expect(page.locator("nav")).to_be_visible()
