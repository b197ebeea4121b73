"""The page, in a real browser."""

import io
import os
import signal
import urllib.error
import urllib.request
import zipfile
from pathlib import Path

import pytest
from chromium import (
    click_point,
    counts_in_view,
    exported,
    opened,
    place_of,
    press,
    screen,
    serving,
    settled,
    shown,
    titles,
    until,
    viewer,
)
from playwright.sync_api import expect
from support import CASES, NASTY, NASTY_SOURCE, RELAY, ROOT, cli, write


@pytest.fixture(scope="module")
def server():
    with serving() as running:
        yield running


def test_it_opens_on_the_coloured_graph_with_its_misses_marked(page, server):
    page.goto(server[0])
    shown(page, "graph 4")
    assert "token" not in page.url and "npu.conv_bias_relu" in titles(page)
    assert screen(page)["in_view"] == screen(page)["boxes"]
    expect(page.locator("#hints")).to_contain_text("Click a red label")
    check, dropout = counts_in_view(page)
    assert (check["text"], dropout["text"]) == ("The check said no", "Blocked by a dropout")
    page.mouse.click(dropout["x"], dropout["y"])
    expect(page.locator("#caption")).to_contain_text("Run SimplifyInference first")


def test_a_card_names_a_node_as_the_step_on_screen_does(page, server):
    for step in ("1", "4"):
        opened(page, server, step)
        name = page.locator("#details a.node[title^='nn.dropout']").first
        text = name.inner_text()
        name.click()
        settled(page)
        assert (screen(page)["title"], screen(page)["name"]) == ("nn.dropout", text) and text != "%8"
    press(page, "e")
    expect(page.locator("#caption")).to_contain_text("Blocked by a dropout")


def test_step_select_diff_and_download(page, server):
    opened(page, server)
    before = place_of(page, "nn.bias_add", nth=0)
    page.mouse.click(before["x"], before["y"])
    expect(page.locator("#placement")).to_contain_text("in composite npu.conv_bias_relu")
    expect(page.locator("#history")).to_contain_text("MergeComposite")
    for step in (1, 2, 3, 4):
        page.keyboard.press("ArrowRight")
        shown(page, f"graph {step}")
        after = place_of(page, "nn.bias_add", nth=0)
        assert (after["x"], after["y"]) == pytest.approx((before["x"], before["y"]), abs=1)
        assert viewer(page, "return viewer.selection.id") == after["id"]
    expect(page.locator("#inspector")).to_contain_text("partitioned region npu")
    page.reload()
    expect(page.locator("#inspector h2")).to_contain_text("nn.bias_add")
    page.go_back()
    shown(page, "graph 3")
    page.keyboard.press("d")
    page.click('[data-step="1"]')
    expect(page.locator("#details")).to_contain_text("composite npu.conv_bias_relu formed")
    page.keyboard.press("n")
    expect(page.locator("#inspector h2")).to_contain_text("nn.relu")
    assert all(viewer(page, "return viewer.stage.panes.map((pane) => pane.selected)"))
    for scope in (
        "What is in view",
        "Each distinct change once",
        "The whole graph",
        "The selection and its neighbours",
    ):
        assert exported(page, scope, "png").startswith(b"\x89PNG")
    assert zipfile.ZipFile(io.BytesIO(exported(page, None, "md"))).namelist() == ["passlens-1.png", "passlens.md"]
    if page.context.browser.browser_type.name == "firefox":
        return  # driven this way, it hands over neither a download nor the clipboard
    page.reload()
    shown(page, "diff 1")
    page.click("#share")
    with page.expect_download() as download:
        page.select_option("#export-format", "svg")
        page.click("#save")
    assert Path(download.value.path()).read_bytes().startswith(b"<svg")
    page.select_option("#export-format", "png")
    page.click("#copy")
    expect(page.locator("#export-status")).to_contain_text("Copied")
    assert page.evaluate("async () => (await navigator.clipboard.read())[0].types") == ["image/png"]


def test_search_level_text_and_charts(page, server):
    opened(page, server, "4")
    page.keyboard.type("/groups=16")
    expect(page.locator("#found")).to_have_text("1 found")
    page.press("#search", "Enter")
    expect(page.locator("#placement")).to_contain_text("attrs.groups != 1")
    page.click('[data-level="block"]')
    expect(page.locator("body")).to_have_attribute("data-shown", "graph 4")
    until(page, lambda: viewer(page, "return viewer.stage.main.layout.clusters.shapes.length") == 0)
    page.click('[data-view="textdiff"]')
    expect(page.locator("#text .differs").first).to_contain_text("compiler_begin")
    page.click('[data-view="overview"]')
    click_point(page, page.locator(".scatterlayer").nth(1).locator(".point").first)
    shown(page, "diff 1")
    page.click('[data-view="overview"]')
    expect(page.locator(".js-plotly-plot")).to_have_count(5)
    click_point(page, page.locator(".barlayer").first.locator(".trace").last.locator(".point").last)
    expect(page.locator("#found")).to_have_text("1 of 3")


def test_presenting(page, server):
    opened(page, server)
    page.keyboard.press("s")
    expect(page.locator("nav")).to_be_hidden()
    page.keyboard.press(" ")
    shown(page, "graph 1")
    expect(page.locator("#caption")).to_have_text("MergeComposite: 1 composite formed, 2 near misses")
    page.keyboard.press("Escape")
    expect(page.locator("nav")).to_be_visible()
    page.keyboard.press("?")
    expect(page.locator("dialog")).to_contain_text("Next step")


@pytest.mark.slow
def test_opening_a_dump_and_editing_its_pipeline_disturbs_no_other_tab(page, server):
    other = page.context.new_page()
    opened(other, server, "1")
    opened(page, server)
    for text, said in (
        ("Just words.", "no module found"),
        ((CASES / "safety/not_a_trace.passlens").read_text(), "would run it"),
    ):
        page.click("#open")
        page.fill("#pasted", text)
        page.click("#open-text")
        expect(page.locator("#open-error")).to_contain_text(said)
        expect(page.locator("#source")).to_have_text("near-miss")
        page.keyboard.press("Escape")
    page.click("#open")
    page.set_input_files("#file", CASES / "inputs/relay_print_typed.txt")
    expect(page.locator("#source")).to_have_text("relay_print_typed.txt")
    page.click("#edit")
    page.click("#add-pass")
    page.keyboard.type("InferType")
    page.click("#add-pass")
    for text, level, outcome, said in (
        ("__import__('os').getcwd()", "3", "#pipeline-error", "not the name"),
        ("FuseOp", "3", "#pipeline-error", "Did you mean FuseOps"),
        ("FuseOps(fuse_opt_level=2)", "", "#pipeline-error", "opt_level must be a whole number from 0 to 99."),
        ("FuseOps(fuse_opt_level=2)", "3", "#steps", "fused"),
    ):
        expect(page.locator("#passes input").first).to_have_value("InferType")
        page.locator("#passes input").last.fill(text)
        page.locator("dialog [type=number]").evaluate("(field, level) => (field.value = level)", level)
        page.click("#run")
        expect(page.locator(outcome)).to_contain_text(said)
    other.reload()
    expect(other.locator("#source")).to_have_text("near-miss")


def signal_workers(server, number):
    tasks = Path(f"/proc/{server[1].pid}/task")
    children = [Path("/proc", pid) for path in tasks.glob("*/children") for pid in path.read_text().split()]
    workers = [child for child in children if b"spawn_main" in (child / "cmdline").read_bytes()]
    for worker in workers:
        os.kill(int(worker.name), number)
    return workers


@pytest.mark.slow
def test_a_worker_that_died_while_idle_costs_no_answer(page):
    with serving() as server:
        opened(page, server)
        exported(page, None, "svg")
        workers = signal_workers(server, signal.SIGKILL)
        assert len(workers) >= 2
        while any(worker.exists() for worker in workers):
            page.wait_for_timeout(50)
        opened(page, server, "1", "diff")
        expect(page.locator("#alert")).to_be_hidden()
        assert exported(page, None, "svg").startswith(b"<svg")


@pytest.mark.slow
def test_a_worker_that_crashes_at_work_leaves_the_server_running(page):
    with serving() as server:
        opened(page, server)
        signal_workers(server, signal.SIGSTOP)
        page.keyboard.press("w")
        page.wait_for_timeout(5000)  # for the question to reach a worker; nothing outside the server can see that
        signal_workers(server, signal.SIGKILL)
        expect(page.locator("#alert")).to_contain_text("crashed")
        page.reload()
        shown(page, "graph 0")


def test_watch_keeps_the_view_and_the_last_good_result(page, tmp_path):
    source = (
        f"{RELAY}\nmod = tvm.IRModule.from_expr(relay.tanh(relay.exp(x)))\npatterns "
        '= [("npu.a", is_op("abs")(is_op("exp")(None)))]'
    )
    path = write(tmp_path, "watched.py", source)
    with serving("view", path, "--watch") as running:
        opened(page, running, "1", "explain")
        expect(page.locator("#caption")).to_contain_text("Expected abs")
        path.write_text(source + "\nbroken(")
        expect(page.locator("#alert")).to_contain_text("SyntaxError")
        expect(page.locator("#caption")).to_contain_text("Expected abs")
        path.write_text(source.replace('"abs"', '"tanh"'))
        expect(page.locator("#caption")).to_contain_text("npu.a: 1 match")
        expect(page.locator("#alert")).to_be_hidden()


def test_the_offline_file_steps_diffs_and_explains_with_names_as_text(page, tmp_path):
    assert cli("export", write(tmp_path, "nasty.py", NASTY_SOURCE), "-o", tmp_path / "a.html").returncode == 0
    page.goto((tmp_path / "a.html").as_uri())
    expect(page.locator("#details")).to_contain_text("Expected a constant")
    page.keyboard.press("d")
    expect(page.locator("#details")).to_contain_text(f"composite {NASTY} formed")
    assert page.locator("main script, aside script, nav script").count() == 0
    page.keyboard.press("ArrowLeft")
    shown(page, "diff 0")


def test_the_server_answers_only_its_own_page():
    with serving("view", ROOT / "tests/traces/version-1.passlens") as (url, _):

        def status(address, **headers):
            try:
                return urllib.request.urlopen(urllib.request.Request(address, headers=headers)).status
            except urllib.error.HTTPError as error:
                return error.code

        root = url.split("?")[0]
        assert (status(url), status(url, Origin=root.rstrip("/"))) == (200, 200)
        refused = [
            status(root + path)
            for path in ("", "?token=wrong", "api/main/status", "charts/_dash-layout", "assets/main.mjs")
        ]
        refused += [
            status(url, Host=host) for host in ("example.test", "localhost.example.test", "127.0.0.1.example.test")
        ]
        refused += [status(url, Origin=origin) for origin in ("http://example.test", "null", "http://127.0.0.1:1")]
        assert set(refused) == {403}


@pytest.mark.slow
def test_the_selection_follows_its_node_into_nested_passes_and_other_functions(page, server, tmp_path):
    assert cli("export", "near-miss", "-o", tmp_path / "a.html").returncode == 0
    for address in (server[0], (tmp_path / "a.html").as_uri()):
        opened(page, [address], "4")
        page.keyboard.type("/nn.conv2d target:npu\n")
        expect(page.locator("#inspector")).to_contain_text("@tvmgen_default_npu_main_0")
        page.click('[data-step="4"] button')
        for step, where in (("4.3", "@npu_main_0"), ("1", "@main"), ("0", "%0"), ("4.4", "@tvmgen_default_npu_main_0")):
            viewer(page, "await viewer.actions.goToStep(argument)", step)
            expect(page.locator("#inspector h2")).to_contain_text("nn.conv2d")
            expect(page.locator("#inspector table").first).to_contain_text(where)
            expect(page.locator("#inspector")).to_contain_text("16x3x3x3")
        expect(page.locator("#history")).to_contain_text("composite npu.conv_bias_relu formed")


@pytest.mark.slow
def test_a_node_that_a_pass_replaced_says_so_and_is_itself_again_before_it(page):
    with serving("view", ROOT / "tests/traces/version-2-onnx.passlens") as running:
        opened(page, running)
        page.keyboard.type("/bias_add /conv/Conv\n")
        expect(page.locator("#inspector h2")).to_contain_text("nn.bias_add")
        page.click('[data-step="3"]')
        expect(page.locator("#loss")).to_contain_text("CanonicalizeOps (step 1.2) replaced it")
        page.click('[data-step="0"]')
        expect(page.locator("#inspector h2")).to_contain_text("nn.bias_add")
        expect(page.locator("#loss")).to_have_count(0)
