"""The page opens before the engine has anything, and shows what there is. Files stand in for slow work."""

import subprocess
import sys
from urllib.request import urlopen

import pytest
from chromium import screen, serving, settled, shown, titles, until, viewer
from playwright.sync_api import expect
from support import CASES, RELAY, TRACES, slow, write

from benchmarks.workloads.onnx_transformer import write_transformer

GATED = f"""{RELAY}
import os, time

def wait_for(name):
    while not os.path.exists(name):
        time.sleep(0.02)

wait_for("load")
mod = tvm.IRModule.from_expr(relay.tanh(relay.exp(relay.abs(x))))
patterns = [("npu.a", is_op("exp")(is_op("abs")(wildcard()))), ("npu.b", is_op("tanh")(is_op("sqrt")(wildcard())))]
passes = [
    relay.transform.MergeComposite(patterns),
    tvm.transform.module_pass(lambda mod, _: wait_for("finish") or mod, 0, "Slow"),
]
"""


def early(page, what):
    page.wait_for_selector(f'body[data-early="{what}"][aria-busy="false"]')


@pytest.mark.parametrize("is_touched", [False, slow(True)])
def test_steps_are_drawn_as_they_end(page, tmp_path, is_touched):
    with serving("view", write(tmp_path, "gated.py", GATED), cwd=tmp_path) as (url, _):
        page.goto(f"{url}#step=2&view=diff")
        expect(page.locator("#progress")).to_contain_text("Loading")
        (tmp_path / "load").touch()
        early(page, "graph 1")
        assert titles(page, "clusters") == ["npu.a"]
        expect(page.locator("#progress")).to_contain_text("Slow")
        expect(page.locator("#share")).to_be_disabled()
        if is_touched:
            page.keyboard.press("e")
            expect(page.locator("#caption")).to_contain_text("need the whole run")
        (tmp_path / "finish").touch()
        shown(page, "explain 1" if is_touched else "diff 2")
        expect(page.locator("#share")).to_be_enabled()


def test_a_source_that_cannot_be_loaded_tells_the_page_and_the_terminal(page, tmp_path):
    source = write(tmp_path, "broken.py", f"{GATED}\nraise ValueError('no such layer')")
    with serving("view", source, cwd=tmp_path, stderr=subprocess.PIPE) as (url, process):
        page.goto(url)
        expect(page.locator("#progress")).to_contain_text("Loading")
        (tmp_path / "load").touch()
        assert process.wait(120) == 2
        assert "no such layer" in process.stderr.read()
        expect(page.locator("#alert")).to_contain_text("no such layer")


def gated_python(folder, then):
    python = write(folder, "python", f"#!/bin/sh\nuntil [ -e {folder / 'start'} ]; do sleep .05; done\n{then}")
    python.chmod(0o755)
    return python


def test_an_onnx_file_is_drawn_before_tvm_starts_and_step_0_takes_its_place(page, tmp_path):
    model, python = (
        write_transformer(tmp_path / "model.onnx", 160),
        gated_python(tmp_path, f'exec {sys.executable} "$@"'),
    )
    with serving("view", model, "--dialect", "relax", "--python", python) as (url, _):
        page.goto(url)
        early(page, "graph 0")
        expect(page.locator("#engine")).to_have_text("The file's own graph")
        page.keyboard.type("/softmax")
        expect(page.locator("#found")).to_have_text("4 found")
        for number in (1, 2):
            page.keyboard.press("Enter")
            expect(page.locator("#found")).to_have_text(f"{number} of 4")
        layer, frames = page.locator("#inspector td").nth(2).inner_text(), titles(page, "clusters")
        (tmp_path / "start").touch()
        shown(page, "graph 0")
        assert (screen(page)["title"], screen(page)["is_in_view"]) == ("relax.nn.softmax", True)
        assert titles(page, "clusters")[1:] == frames[1:] == ["block 2"]
        expect(page.locator("#inspector")).to_contain_text(layer)


@pytest.mark.slow
def test_the_files_own_graph_beside_an_error_says_that_it_is_not_the_import(page, tmp_path):
    model, python = write_transformer(tmp_path / "model.onnx", 40), gated_python(tmp_path, "exit 1")
    with serving("view", model, "--dialect", "relax", "--python", python, "--watch") as (url, _):
        page.goto(url)
        early(page, "graph 0")
        (tmp_path / "start").touch()
        expect(page.locator("#alert")).to_contain_text("Showing only what had been loaded before")


@pytest.mark.slow
def test_an_example_does_not_wait_for_a_run_and_a_wrong_step_costs_no_trace(page, tmp_path):
    (tmp_path / "load").touch()
    with serving("view", write(tmp_path, "gated.py", GATED), "--step", "Nope", cwd=tmp_path) as (url, _):
        page.goto(url)
        early(page, "graph 1")
        page.select_option("#examples", "near-miss-relax")
        expect(page.locator("#source")).to_have_text("near-miss-relax")
        (tmp_path / "finish").touch()
        page.goto("about:blank")
        page.goto(url)
        expect(page.locator("#alert")).to_contain_text("no step Nope")
        expect(page.locator("#steps")).to_contain_text("Slow")
        expect(page.locator("#share")).to_be_enabled()


@pytest.mark.slow
def test_stopping_a_load_leaves_the_server_running(page, tmp_path):
    with serving("view", write(tmp_path, "gated.py", GATED), cwd=tmp_path) as (url, _):
        page.goto(url)
        expect(page.locator("#progress")).to_contain_text("Loading")
        page.click("#stop")
        expect(page.locator("#alert")).to_contain_text("Stopped before")
        page.select_option("#examples", "near-miss-relax")
        shown(page, "graph 2")


def test_a_recorded_script_is_not_waited_for(tmp_path):
    script = write(tmp_path, "script.py", f"{RELAY}\nrelay.transform.InferType()(tvm.IRModule.from_expr(relay.exp(x)))")
    with serving("run", "--no-browser", script) as (url, _):
        assert b"InferType" in urlopen(url.replace("?", "api/main/ask?"), b'{"topic": "summary"}', timeout=120).read()


def paste(page, text):
    if not page.is_visible("#pasted"):
        page.click("#open")
    page.fill("#pasted", text)
    page.click("#open-text")


def test_a_pasted_relax_dump_opens_and_one_with_code_is_refused(page, tmp_path):
    with serving("view", TRACES / "version-2.passlens", cwd=tmp_path) as (url, _):
        page.goto(url)
        settled(page)
        paste(page, refused := (CASES / "safety" / "log_with_code.txt").read_text())
        expect(page.locator("#open-error")).to_contain_text("pasted text:9: it uses")
        expect(page.locator("#pasted")).to_have_value(refused)
        assert not list(tmp_path.iterdir())
        paste(page, (CASES / "inputs" / "relax_script.py").read_text())
        expect(page.locator("#source")).to_have_text("pasted text")
        expect(page.locator("#engine")).to_contain_text("Relax")


def test_a_paste_gets_the_same_table_whatever_is_open(page, tmp_path):
    table = write(tmp_path, "table.py", f'{RELAY}\npatterns = [("npu.exp", is_op("exp")(wildcard()))]')
    dump = "def @main(%x: Tensor[(4), float32]) { exp(%x) }"
    with serving("view", write(tmp_path, "first.txt", dump), "--patterns", table, "--fix-seconds", 0) as (url, _):
        page.goto(url)
        settled(page)
        paste(page, (CASES / "inputs" / "relax_script.py").read_text())
        expect(page.locator("#table")).to_have_text("with no table: table.py is for Relay")
        paste(page, dump)
        expect(page.locator("#table")).to_have_text("with table.py")
        expect(page.locator("#steps")).to_contain_text("1 composite formed")
        page.click("#table")
        page.select_option("#open-table", "none")
        page.click("#open-text")
        expect(page.locator("#table")).to_have_text("with no table")
        expect(page.locator("#steps")).not_to_contain_text("MergeComposite")


def test_a_dropped_folder_is_told_that_it_is_one(page, served, tmp_path):
    if page.context.browser.browser_type.name != "chromium":
        pytest.skip("only Chromium can be given a real drop")
    page.goto(served[0])
    settled(page)
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(tmp_path)], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "x": 600, "y": 300, "data": data})
    expect(page.locator("#alert")).to_contain_text(f"{tmp_path.name} is a folder")


@pytest.mark.slow
def test_a_dropped_model_with_open_shapes_asks_for_them(page):
    with serving("view", TRACES / "version-2.passlens") as (url, _):
        page.goto(url)
        settled(page)
        page.click("#open")
        page.set_input_files("#file", CASES / "inputs" / "convnet_dynamic_batch.onnx")
        page.get_by_label("batch").fill("7")
        page.keyboard.press("Enter")
        expect(page.locator("#source")).to_have_text("convnet_dynamic_batch.onnx")
        until(page, lambda: "7x5 float32" in viewer(page, "return JSON.stringify(viewer.stage.payload)"))
