"""A tour belongs to its document."""

import gzip
import json
from pathlib import Path
from urllib.parse import unquote

import pytest
from chromium import exported, opened, press, screen, select, serving, settled, shown, titles, until, viewer
from playwright.sync_api import expect
from support import CASES, RELAY, RESNET, TRANSFORMER, cli, write

SMALL = f"{RELAY}\nmod = tvm.IRModule.from_expr(relay.tanh(relay.exp(relay.abs(x))))"


def bookmark(page, text):
    press(page, "b")
    page.keyboard.type(f"{text}\n")
    viewer(page, "await viewer.tour.read()")


def texts(page):
    return viewer(page, "return (await viewer.tour.read()).map((stop) => stop.text)")


def play(page):
    page.click("#tour")
    page.click("#play")
    expect(page.locator("#said")).to_contain_text("1/")
    settled(page)


def load(page, path, text):
    path.write_text(text, encoding="utf-8")
    page.set_input_files("#tour-file", path)


def test_the_steps_that_change_something_are_a_tour_from_the_start(page, address_of):
    opened(page, address_of(TRANSFORMER), "4")
    play(page)
    shown(page, "graph 0")
    press(page, "ArrowRight")
    expect(page.locator("#said")).to_have_text("2/5")
    expect(page.locator("#caption")).to_contain_text("MergeComposite: 27 composites formed")


@pytest.mark.slow
def test_two_tabs_add_to_one_tour_which_outlasts_the_server_but_not_the_model(page, tmp_path):
    source, tours = write(tmp_path, "model.py", SMALL), tmp_path / "data"
    with serving("view", source, tours=tours) as running:
        other = page.context.browser.new_page()
        for tab in (page, other):
            opened(tab, running)
        select(page, "exp")
        bookmark(page, "First")
        bookmark(other, "Second")
        other.close()
        assert texts(page) == ["First", "Second"]
        page.click("#open")
        page.fill("#pasted", (CASES / "inputs/relay_print_typed.txt").read_text())
        page.click("#open-text")
        expect(page.locator("#source")).to_have_text("pasted text")
        until(page, lambda: page.is_enabled("#tour"))
        assert texts(page) == []
    source.write_text(SMALL.replace("(x)", "(relay.sqrt(x))"))
    with serving("view", source, tours=tours) as running:
        opened(page, running)
        play(page)
        assert texts(page) == ["First", "Second"] and screen(page)["title"] == "exp"
    source.write_text(f"{RELAY}\nmod = tvm.IRModule.from_expr(relay.nn.softmax(relay.nn.dense(x, x)))")
    with serving("view", source, tours=tours) as running:
        opened(page, running)
        assert texts(page) == []


@pytest.mark.slow
def test_an_exported_trace_holds_the_tour_and_a_new_offline_file_plays_its_own(page, tmp_path):
    trace, offline = tmp_path / "a.passlens", tmp_path / "a.html"
    with serving("view", write(tmp_path, "model.py", SMALL)) as running:
        opened(page, running)
        bookmark(page, "Exported")
        trace.write_bytes(exported(page, None, "passlens"))
        bookmark(page, "Later")
        later = exported(page, None, "html")
    assert json.loads(gzip.decompress(trace.read_bytes()))["trace"]["tour"][0]["text"] == "Exported"
    assert cli("export", trace, "-o", offline).returncode == 0
    opened(page, [offline.as_uri()])
    bookmark(page, "Added offline")
    page.reload()
    settled(page)
    assert texts(page) == ["Exported", "Added offline"]
    offline.write_bytes(later)
    page.reload()
    settled(page)
    assert texts(page) == ["Exported", "Later"]


@pytest.mark.slow
def test_a_bookmark_frames_its_nodes_on_a_smaller_screen_and_after_a_fix_and_its_undoing(page):
    def stable_ids():
        [shown_ids] = screen(page)["in_view"]
        return {viewer(page, "return viewer.stage.payload.panes[0].nodes[argument][0]", key) for key in shown_ids}

    with serving("view", "near-miss") as running:
        page.set_viewport_size({"width": 1900, "height": 1200})
        opened(page, running, "4")
        select(page, "global_avg_pool2d")
        framed = stable_ids()
        bookmark(page, "The end")
        page.set_viewport_size({"width": 1280, "height": 720})
        play(page)
        assert len(framed) > 5 and stable_ids() >= framed
        press(page, "Escape")
        opened(page, running, "1", "explain")
        page.get_by_role("button", name="Apply this fix", exact=True).click()
        until(page, lambda: page.locator('[data-step="5"]').count() and page.is_hidden("#progress"))
        play(page)
        assert screen(page)["step"] == "5" and len(stable_ids()) >= len(framed) - 1 and screen(page)["is_in_view"]
        press(page, "Escape")
        bookmark(page, "With the fix")
        page.goto(f"{running[0]}#step=0&view=graph")
        until(page, lambda: not page.locator('[data-step="5"]').count())
        play(page)
        assert texts(page) == ["The end", "With the fix"] and stable_ids() >= framed


def test_a_saved_tour_loads_for_its_own_model_only(page, recorded, tmp_path):
    opened(page, [recorded(TRANSFORMER).with_suffix(".html").as_uri()], "1")
    select(page, "softmax", 2)
    bookmark(page, "The second softmax")
    page.evaluate("HTMLAnchorElement.prototype.click = function () { window.saved = this.href; }")
    page.click("#tour")
    page.click("#save-tour")
    saved = unquote(page.evaluate("saved").partition(",")[2])
    for text, outcome, said in (
        ('{"step": 1}', "dialog .bad", "JSON of another kind"),
        (json.dumps({**json.loads(saved), "model": "0"}), "dialog .bad", "made for another model"),
        ('[{"text": "a", "state": {"step": "9"}}]', "dialog .bad", "step 9, which this run lacks"),
        ('\ufeff[{"text": "a", "state": {"view": "diff", "step": "3"}}]', "#bookmarks", "diff 3"),
    ):
        load(page, tmp_path / "tour.json", text)
        expect(page.locator(outcome)).to_contain_text(said)
    load(page, tmp_path / "tour.json", saved)
    expect(page.locator("#bookmarks .row")).to_have_count(3)


@pytest.mark.slow
def test_the_folds_of_a_released_tour_become_levels(page, recorded, tmp_path):
    stops = [{"glance": "1"}, {"collapse": "region"}, {"camera": "0_900_1"}, {"repeats": "1", "node": "0:main:20"}]
    opened(page, [recorded(RESNET).with_suffix(".html").as_uri()])
    page.click("#tour")
    saved = [{"text": "", "state": {"step": "4", "view": "graph", **state}} for state in stops]
    load(page, Path(tmp_path, "tour.json"), json.dumps(saved))
    expect(page.locator("#bookmarks .row")).to_have_count(4)
    page.click("#play")
    shown(page, "graph 4")
    assert len(titles(page)) <= 7
    press(page, "ArrowRight")
    assert "npu.conv_bias_relu" in titles(page)
    press(page, "ArrowRight")
    assert "npu.conv_bias_relu" in titles(page, "clusters") and viewer(page, "return viewer.stage.main.camera.y") == 900
    press(page, "ArrowRight")
    assert screen(page)["is_in_view"]
