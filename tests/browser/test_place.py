"""The page keeps its place, and its features work where they meet."""

import pytest
from chromium import (
    click_point,
    opened,
    place_of,
    press,
    screen,
    select,
    serving,
    settled,
    shown,
    until,
    viewer,
)
from playwright.sync_api import expect
from support import BLOCKS, CASES, RELAY, TRACES, cli, write


def test_levels_and_reload_keep_the_selection_in_view(page, either):
    opened(page, either, "4")
    select(page, "nn.relu", 9)
    chosen = screen(page)
    for action in ('[data-level="block"]', '[data-level="model"]', '[data-level="operator"]', None):
        page.click(action) if action else page.reload()
        settled(page)
        assert (screen(page)["stable_id"], screen(page)["is_in_view"]) == (chosen["stable_id"], True)
    before = page.evaluate("location.hash")
    page.mouse.move(600, 400)
    page.mouse.wheel(0, 700)
    until(page, lambda: before != page.evaluate("location.hash"))
    page.wait_for_timeout(400)
    moved = screen(page)["in_view"]
    page.reload()
    settled(page)
    assert screen(page)["in_view"] == moved


@pytest.mark.slow
def test_each_site_of_a_miss_has_its_own_values_and_leads_to_the_graph(page, either):
    opened(page, either, "2.1", "explain")
    expect(page.locator("#caption")).to_contain_text("call.attrs.a_max is 1.0")
    press(page, "p")
    expect(page.locator(".pane h2").last).to_have_text("site 12 of 12 in @main, before the pass")
    expect(page.locator("#caption")).to_contain_text("call.attrs.a_max is 2.0")
    press(page, "g")
    page.click('[data-level="model"]')
    page.click('[data-level="operator"]')
    settled(page)
    now = screen(page)
    assert (now["title"], now["is_in_view"]) == ("clip", True)
    assert place_of(page, "clip", nth=11)["id"] == viewer(page, "return viewer.selection.id")
    select(page, "clip", 7)
    press(page, "e")
    expect(page.locator(".pane h2").last).to_have_text("site 7 of 12 in @main, before the pass")
    press(page, "g")
    select(page, "clip", 5)
    page.get_by_role("button", name="Show the pattern beside it").click()
    expect(page.locator(".pane h2").last).to_have_text("site 12 of 12 in @main, before the pass")
    page.get_by_role("button", name="Show this site in the graph").click()
    page.click('[data-step="4"] b')
    shown(page, "graph 4")
    marked = "return viewer.stage.main.layout.nodes.shapes.filter((box) => box.style === 'failed').length"
    assert viewer(page, marked) == 12


@pytest.mark.slow
def test_matches_can_be_stepped_through_all_the_way_round(page, either):
    page.goto(f"{either[0]}#step=2.1&view=explain&entry=0&match=0")
    settled(page)
    press(page, *"n" * 11)
    expect(page.locator("#caption")).to_contain_text("Match 12 of 12")
    press(page, "n")
    expect(page.locator("#caption")).to_contain_text("Match 1 of 12")


@pytest.mark.slow
def test_fit_shows_a_long_chain_whole_and_comes_back(page, tmp_path):
    source = f"{RELAY}\nmod = x\nfor n in range(2000):\n    mod = relay.clip(mod, 0, n)"
    with serving("view", write(tmp_path, "long.py", source)) as running:
        opened(page, running)
        select(page, "%1500")
        before = screen(page)["in_view"]
        press(page, "f")
        assert screen(page)["in_view"] == screen(page)["boxes"] and screen(page)["is_in_view"]
        press(page, "f")
        assert screen(page)["in_view"] == before


@pytest.mark.slow
def test_a_regions_function_is_drawn_alone(page, either):
    opened(page, either, "4")
    page.select_option("#function", index=3)
    settled(page)
    assert screen(page)["function"] == page.input_value("#function") != "main"
    for words, said in (("target:host", "0 found"), ("target:npu", "4 found")):
        page.fill("#search", words)
        expect(page.locator("#found")).to_have_text(said)


@pytest.mark.slow
def test_the_charts_open_a_sequential_and_lead_to_the_hosts_operators(page, either):
    opened(page, either, "4", "overview")
    chart = page.locator(".js-plotly-plot").first
    expect(chart.locator(".xtick")).to_contain_text(["2.1 MergeComposite", "2.2 AnnotateTarget"])
    chart.scroll_into_view_if_needed()
    click_point(page, chart.locator(".scatterlayer .point").last)
    expect(page.locator("#found")).to_have_text("1 of 48")


def click_line(line):
    """In Firefox, Playwright's own click scrolls the start of a long line out of view."""
    line.evaluate("(line) => line.scrollIntoView({ block: 'center', inline: 'start' })")
    box = line.bounding_box()
    line.page.mouse.click(box["x"] + 40, box["y"] + 6)


def test_a_line_of_text_and_its_node_are_selected_together(page, either):
    opened(page, either, "4")
    select(page, "nn.dense", 5)
    press(page, "t")
    line = page.locator("#text [aria-current]")
    expect(line).to_contain_text(f"{screen(page)['name']} = nn.dense(")
    expect(line).to_be_in_viewport()
    click_line(page.locator("#text [data-node]", has_text="= nn.softmax(").last)
    expect(page.locator("#inspector h2")).to_contain_text("nn.softmax")
    settled(page)
    assert screen(page)["is_in_view"]
    click_line(page.locator("#text [data-node]", has_text="  nn.relu(").first)
    expect(page.locator("#inspector h2")).to_contain_text("nn.relu")
    press(page, "x")
    expect(page.locator("#text [data-side=left] [aria-current]").first).to_contain_text("nn.relu(")


@pytest.mark.slow
def test_search_and_the_keyboard(page, served):
    opened(page, served, "2.1", "explain")
    press(page, "/")
    expect(page.locator("#search")).to_be_focused()
    page.keyboard.type("add")
    expect(page.locator("#found")).to_have_text("12 found")
    press(page, "Escape")
    assert "find" not in page.url and page.input_value("#search") == ""
    page.click('[data-step="3"] b')
    shown(page, "graph 3")
    expect(page.locator('[data-step="3"]')).to_be_focused()
    press(page, "Tab", "Tab", "Enter")
    shown(page, "graph 4")


@pytest.mark.slow
def test_search_does_not_find_a_word_inside_another(page):
    with serving("view", TRACES / "version-2.passlens") as running:
        opened(page, running)
        page.fill("#search", "add")
        expect(page.locator("#found")).to_contain_text("found")
        titles = viewer(
            page,
            """const rows = Object.values(viewer.stage.payload.panes[0].nodes);
            return rows.filter(([id]) => viewer.walk.stops.some((stop) => stop.node === id)).map((row) => row[1]);""",
        )
        assert set(titles) == {"add", "nn.bias_add"}  # each convolution has a padding


@pytest.mark.parametrize("view", ["graph", "diff", "explain", "overview"])
@pytest.mark.slow
def test_at_960_pixels_nothing_is_out_of_reach(page, served, view):
    page.set_viewport_size({"width": 960, "height": 600})
    opened(page, served, "2.1", view)
    outside = """() => [...document.querySelectorAll("header > *, #tabs > *, #tools > *")].filter((control) => {
        const [own, around] = [control, control.parentElement].map((element) => element.getBoundingClientRect());
        return own.width && (own.right > around.right + 1 || own.right > innerWidth);
    }).length"""
    assert page.evaluate(outside) == 0 and page.locator("main").bounding_box()["width"] > 500


@pytest.mark.slow
def test_a_wide_pattern_is_readable_and_fit_shows_it_whole(page, tmp_path):
    source = f"""{RELAY}
mod = relay.nn.relu(relay.concatenate([relay.exp(x + relay.const(float(n))) for n in range(9)], 0))
patterns = [("npu.wide", is_op("tanh")(is_op("concatenate")(is_tuple([is_op("exp")(wildcard()) for _ in range(9)]))))]
"""
    with serving("view", write(tmp_path, "wide.py", source)) as running:
        opened(page, running, "1", "explain")
        assert viewer(page, "return viewer.stage.shown.every(({ camera }) => 11 * camera.scale >= 10)")
        press(page, "f")
        assert viewer(
            page, "return viewer.stage.shown.every(({ area, layout }) => area.left < 0 && area.right > layout.width)"
        )


@pytest.mark.slow
def test_a_diff_with_no_change_says_why_and_who_judged(page, tmp_path):
    misses = "relay.transform.MergeComposite([('npu.abs', is_op('abs')(wildcard()))])"
    passes = f"[{misses}, tvm.transform.module_pass(lambda mod, _: 1 / 0, 0, 'Raises')]"
    source = f"{RELAY}\nmod = relay.transform.InferType()(tvm.IRModule.from_expr(relay.exp(x)))\npasses = {passes}"
    with serving("view", write(tmp_path, "same.py", source)) as running:
        for step, words in enumerate(("This is the input", "by TVM's structural_equal", "The pass failed")):
            opened(page, running, str(step), "diff")
            expect(page.locator("aside")).to_contain_text(words)
        page.goto(f"{running[0]}#step=2&view=diff&against=0")
        expect(page.locator("aside")).to_contain_text("reading of the stored modules. The pass failed")
        assert "Raises failed; its input" in viewer(page, "return viewer.stage.payload.panes[1].title")
        opened(page, running, "2", "overview")
        expect(page.locator("main")).to_contain_text("Before step 2")


@pytest.mark.slow
def test_a_diff_of_two_files_of_one_name(page, tmp_path):
    source = f"""{RELAY}
def composite(value):
    a = relay.var("a", shape=(4, 4))
    return relay.Function([a], relay.exp(a)).with_attr("Composite", "npu.exp").with_attr("tiling", SIDE * 60)(value)
mod = tvm.IRModule({{f"f{{n}}": relay.Function([x], relay.clip(x, 0, len(SIDE))) for n in range(6)}})
mod["main"] = relay.Function([x], composite(x))
"""
    for side in ("old", "newer"):
        (tmp_path / side).mkdir()
        write(tmp_path / side, "model.py", f"SIDE = {side!r}\n{source}")
    with serving("view", tmp_path / "old/model.py", tmp_path / "newer/model.py") as running:
        page.goto(f"{running[0]}#step=1&view=diff&function=main")
        settled(page)
        expect(page.locator(".pane h2")).to_have_text(["old/model.py: @main", "newer/model.py: @main"])
        assert page.evaluate(
            "(({ scrollWidth, clientWidth }) => scrollWidth <= clientWidth)(document.querySelector('aside'))"
        )
        assert viewer(page, "return viewer.stage.main.layout.clusters.shapes[0].labels.at(-1)[2]") == "~"
        page.get_by_role("button", name="@f5", exact=True).click()
        expect(page.locator(".pane h2").last).to_have_text("newer/model.py: @f5")


@pytest.mark.slow
def test_a_finding_is_shown_at_its_node_and_named_when_presenting(page, tmp_path):
    source = f"""{RELAY}
y = x
for n in range(40):
    y = relay.clip(y, 0, n)
mod = tvm.IRModule.from_expr(y)

@tvm.transform.module_pass(opt_level=0)
def Leak(mod, context):
    return tvm.IRModule({{"main": relay.Function([x], y + relay.var("stray", shape=(4, 4)))}})

passes = [Leak]
"""
    with serving("view", write(tmp_path, "leak.py", source)) as running:
        opened(page, running, "1")
        page.get_by_role("button", name="Show @main").first.click()
        expect(page.locator("#inspector h2")).to_contain_text("stray")
        settled(page)
        assert screen(page)["is_in_view"]
        press(page, "s")
        expect(page.locator("#caption p").first).to_contain_text("A variable is not bound")
        assert page.locator("#caption").evaluate("(caption) => caption.scrollWidth <= caption.clientWidth")


@pytest.mark.slow
def test_watch_keeps_the_place_through_edits_typos_and_an_edited_pipeline(page, tmp_path):
    text = BLOCKS.read_text()
    path = write(tmp_path, "model.py", text)
    with serving("view", path, "--watch") as running:
        opened(page, running, "2.1", "explain")
        press(page, "b", "Enter")
        text = text.replace("    steps.InferType(),\n", "    steps.SimplifyInference(),\n    steps.InferType(),\n")
        path.write_text(text)
        shown(page, "explain 3.1")
        expect(page.locator("#caption")).to_contain_text("npu.clip: The check said no")
        assert viewer(page, "return viewer.tour.own[0].state.step") == "3.1"
        press(page, "g")
        select(page, "softmax", 7)
        before = screen(page)["name"]
        text = text.replace('y = relay.var("x", shape=(2, 8))', 'y = relay.abs(relay.var("x", shape=(2, 8)))')
        path.write_text(text)
        expect(page.locator('[data-step="0"]')).to_contain_text("97 operators")
        settled(page)
        assert screen(page)["is_in_view"] and screen(page)["name"] == f"%{int(before[1:]) + 1}"
        for _ in range(2):
            path.write_text(text.replace("call.attrs.a_max", "cal.attrs.a_max"))
            expect(page.locator("#alert")).to_contain_text("name 'cal' is not defined")
            expect(page.locator('[data-step="5"]')).to_contain_text("12 regions partitioned")
            page.click('#alert [aria-label="Dismiss"]')
        path.write_text(text.replace("call.attrs.a_max", "kall.attrs.a_max"))
        page.get_by_role("button", name="Show the failed run").click()
        expect(page.locator(".step.failed").first).to_be_visible()
        path.write_text(text)
        expect(page.locator('[data-step="5"]')).to_contain_text("12 regions partitioned")
        expect(page.locator("#alert")).to_be_hidden()
        page.click('[data-step="3.1"] b')
        page.click("#edit")
        page.locator('#passes [aria-label="Remove"]').first.click()
        page.click("#run")
        shown(page, "graph 2.1")
        assert screen(page)["title"] == "nn.softmax"
        text = text.replace("    steps.InferType(),\n", "    steps.InferType(),\n    steps.DeadCodeElimination(),\n")
        path.write_text(text.replace("== 0.5", "== 1"))
        expect(page.locator('[data-step="3.1"]')).to_contain_text("30 composites formed")
        expect(page.locator('[data-step="5"]')).to_contain_text("PartitionGraph")


HOLD_THE_STATE = """() => {
    const send = window.fetch, gate = new Promise((open) => (window.release = open));
    window.fetch = async (address, options) => {
        if (options?.body?.includes('"topic":"states"') && !window.isHeld) await ((window.isHeld = true), gate);
        return send(address, options);
    };
}"""


@pytest.mark.slow
def test_what_is_selected_while_a_new_run_arrives_stays_selected(page, tmp_path):
    text = f"{RELAY}\nmod = tvm.IRModule.from_expr(relay.tanh(relay.exp(x)))"
    path = write(tmp_path, "model.py", text)
    with serving("view", path, "--watch") as running:
        opened(page, running)
        select(page, "exp")
        page.evaluate(HOLD_THE_STATE)
        path.write_text(text.replace("(x)", "(relay.abs(x))"))
        until(page, lambda: page.evaluate("window.isHeld"))
        select(page, "tanh")
        page.evaluate("release()")
        expect(page.locator('[data-step="0"]')).to_contain_text("3 operators")
        settled(page)
        assert screen(page)["title"] == "tanh"


@pytest.mark.slow
def test_a_dropped_trace_opens_beside_a_table_and_a_cut_dump_says_so(page, tmp_path):
    with serving("view", CASES / "inputs/relay_print_typed.txt", "--patterns", "dnnl", "--fix-seconds", "0") as running:
        opened(page, running, "1")
        page.click("#open")
        page.set_input_files("#file", TRACES / "version-1.passlens")
        expect(page.locator("#source")).to_have_text("near-miss")
        page.click("#open")
        page.fill("#pasted", (CASES / "inputs/relay_print_typed.txt").read_text()[:-120])
        page.click("#open-text")
        expect(page.locator("#open-error")).to_contain_text("the dump is cut short")


@pytest.mark.slow
def test_an_offline_file_explains_a_nested_pass_that_matched_nothing(page, tmp_path):
    source = f"""{RELAY}
mod = relay.tanh(relay.exp(x))
table = [("npu.a", is_op("nn.relu")(is_op("exp")(None)))]
passes = [relay.transform.InferType(), tvm.transform.Sequential([relay.transform.MergeComposite(table)])]
"""
    assert cli("export", write(tmp_path, "none.py", source), "-o", tmp_path / "a.html").returncode == 0
    page.goto((tmp_path / "a.html").as_uri())
    shown(page, "graph 2")
    press(page, "e")
    shown(page, "explain 2.1")
    assert screen(page)["colours"] > 3 and not page.is_visible("#alert")
