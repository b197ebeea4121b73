"""A model by its layers, each pass happening, and the words around the picture."""

import pytest
from chromium import (
    counts_in_view,
    double_click,
    open_box,
    opened,
    press,
    screen,
    select,
    serving,
    settled,
    shown,
    titles,
    viewer,
)
from playwright.sync_api import expect
from support import RELAY, RESNET, TRANSFORMER, write

TOP = ["tokens", "embeddings", "from padding", "encoder/layer × 4", "head", "return"]


def test_a_large_model_opens_whole_and_a_double_click_and_the_breadcrumb_lead_in_and_out(page, address_of):
    page.goto(address_of(TRANSFORMER)[0])
    shown(page, "graph 4")
    top = screen(page)
    assert sorted(titles(page)) == sorted(TOP) and top["in_view"] == top["boxes"]
    assert "✕ 8 misses" in [chip["text"] for chip in counts_in_view(page)]
    open_box(page, "encoder/layer × 4")
    open_box(page, "encoder/layer.1")
    assert {"encoder/layer.0", "npu.dense_bias_relu", "norm1", "encoder/layer.2"} <= set(titles(page))
    open_box(page, "npu.dense_bias")
    assert "split" in titles(page) and "field 0" not in titles(page) and "→ npu" in titles(page, "clusters")
    expect(page.locator("#crumbs")).to_have_text("Model›encoder/layer × 4›encoder/layer.1")
    expect(page.locator('#levels [aria-pressed="true"]')).to_have_text("Operator")
    page.locator("#crumbs").get_by_role("button", name="encoder/layer × 4").click()
    settled(page)
    assert "encoder/layer.1" in titles(page)
    page.locator("#crumbs").get_by_role("button", name="Model").click()
    settled(page)
    assert screen(page)["in_view"] == top["in_view"]
    expect(page.locator("#crumbs")).to_be_empty()


@pytest.mark.slow
def test_a_pinch_opens_a_block_and_a_double_click_on_its_frame_closes_it(page, address_of):
    opened(page, address_of(RESNET), "4")
    top = titles(page)
    page.mouse.move(500, 400)
    page.keyboard.down("Control")
    for _ in range(3):
        page.mouse.wheel(0, -20)
    page.keyboard.up("Control")
    settled(page)
    assert len(titles(page, "clusters")) == 1
    corner = viewer(
        page,
        """const pane = viewer.stage.main, [box] = pane.layout.clusters.shapes;
        const { x, y } = pane.screenPlace({ ...box, w: 60 });
        return [x + pane.canvas.getBoundingClientRect().x, y + 10 + pane.canvas.getBoundingClientRect().y];""",
    )
    double_click(page, *corner)
    settled(page)
    assert titles(page) == top


def test_a_count_leads_through_its_misses_and_e_explains_the_marked_one(page, address_of):
    opened(page, address_of(TRANSFORMER), "4")
    [chip] = [chip for chip in counts_in_view(page) if chip["text"] == "✕ 8 misses"]
    page.mouse.click(chip["x"], chip["y"])
    settled(page)
    press(page, *"nnnnn")
    expect(page.locator("#found")).to_have_text("6 of 8 misses")
    assert titles(page, "clusters")[:2] == ["encoder/layer × 4", "encoder/layer.2"]
    name = screen(page)["name"]
    expect(page.locator("#placement a.node", has_text=name).first).to_be_visible()
    press(page, "e")
    expect(page.locator("#caption")).to_contain_text("dsp.attend: Blocked by a")
    expect(page.locator("#caption")).to_contain_text("/encoder/layer.2/")


@pytest.mark.slow
def test_search_counts_operators_and_takes_a_shape_as_tvm_prints_it(page, address_of):
    opened(page, address_of(RESNET), "4")
    for words, count in (
        ("relu", 17),
        ("conv_bias_relu", 27),
        ("relu (1, 8, 8, 8)", 4),
        ("relu Tensor[(1, 8, 8, 8), float32]", 4),
        ("relu (8, 8)", 0),
        ("conv2d strides=[2, 2]", 6),
    ):
        page.fill("#search", words)
        expect(page.locator("#found")).to_have_text(f"{count} found")


@pytest.mark.slow
def test_an_overview_card_leads_through_as_many_operators_as_it_counts(page, address_of):
    opened(page, address_of(RESNET), "4", "overview")
    page.locator("#coverage .card", has_text="nn.conv2d ×8").click(position={"x": 20, "y": 14})
    expect(page.locator("#found")).to_contain_text("1 of 24")
    assert screen(page)["is_in_view"]


TWO_FUNCTIONS = f"""{RELAY}
def module(high):
    chain = x
    for n in range(60):
        chain = relay.clip(relay.nn.dense(chain, x), 0, high if n == 40 else n)
    return tvm.IRModule({{"main": relay.Function([x], chain), "other": relay.Function([x], relay.clip(x, 0, high))}})

before, after = module(100), module(200)
"""


@pytest.mark.slow
def test_a_diff_opens_on_its_change_and_n_goes_on_into_another_function(page, tmp_path):
    source = write(tmp_path, "two.py", TWO_FUNCTIONS)
    with serving("view", f"{source}:before", f"{source}:after") as (url, _):
        page.goto(url)
        settled(page)
        changed = viewer(page, "return viewer.stage.main.layout.nodes.shapes.find((box) => box.style === 'changed').id")
        assert changed in screen(page)["in_view"][1] and titles(page).count("clip") == 1
        press(page, "n", "n")
        assert (screen(page)["function"], screen(page)["title"]) == ("other", "clip")


HALFWAY = """await viewer.actions.stepBy(1);
const { transition } = viewer.stage.main;
const [start, middle] = [0, 150].map((time) => transition?.(performance.now() + time));
const of = (shapes, kind, title) => shapes?.[kind].find((box) => box.labels[0][2] === title);
return transition && {
  isOver: transition(performance.now() + 301) === null,
  ...Object.fromEntries(Object.entries(argument).map(([title, kind]) =>
    [title, [start, middle].map((shapes) => of(shapes, kind, title))])),
};"""
PASSES = f"""{RELAY}
mod = tvm.IRModule.from_expr(relay.tanh(relay.exp(relay.nn.dropout(relay.sqrt(x)))))
steps = relay.transform
passes = [steps.SimplifyInference(), steps.MergeComposite([("npu.a", is_op("tanh")(is_op("exp")(wildcard())))])]
"""


def test_nodes_glide_and_fade_and_a_composite_closes_around_its_members(page, tmp_path):
    with serving("view", write(tmp_path, "passes.py", PASSES)) as running:
        opened(page, running)
        seen = viewer(page, HALFWAY, {"nn.dropout": "nodes", "tanh": "nodes"})
        assert seen["isOver"] and seen["nn.dropout"][1]["alpha"] < 0.5 < seen["nn.dropout"][0]["alpha"]
        assert seen["tanh"][0]["y"] > seen["tanh"][1]["y"] and seen["tanh"][1]["alpha"] == 1
        start, middle = viewer(page, HALFWAY, {"npu.a": "clusters"})["npu.a"]
        assert start["h"] > middle["h"] and start["alpha"] < middle["alpha"]
        if page.context.browser.browser_type.name == "chromium":  # a stock Firefox cannot be told to emulate it
            page.emulate_media(reduced_motion="reduce")
            opened(page, running)
            assert viewer(page, HALFWAY, {}) is None


def test_typing_in_the_search_box_fires_no_shortcut_while_presenting(page, address_of):
    opened(page, address_of(TRANSFORMER), "4")
    press(page, "s", "/")
    page.keyboard.type("dense softmax")
    expect(page.locator("#search")).to_have_value("dense softmax")
    expect(page.locator("nav")).to_be_hidden()
    shown(page, "graph 4")


@pytest.mark.slow
def test_a_node_leads_to_its_own_line_in_a_named_function(page, address_of):
    opened(page, address_of(RESNET), "4")
    select(page, "nn.relu", 1)
    press(page, "t")
    line = page.locator("#text [aria-current]")
    expect(line).to_contain_text("nn.relu(")
    expect(line).to_be_in_viewport()
    expect(line.locator("xpath=preceding-sibling::*[@class='heading'][1]")).to_contain_text("@tvmgen_default_npu_main")


@pytest.mark.slow
def test_the_breadcrumb_says_where_the_user_is_and_fit_twice_does_not_jump_to_the_selection(page, address_of):
    opened(page, address_of(TRANSFORMER), "4", level="operator")
    select(page, "softmax", 3)
    expect(page.locator("#crumbs")).to_contain_text("encoder/layer.2")
    page.mouse.move(600, 300)
    page.mouse.wheel(0, -3000)
    expect(page.locator("#crumbs")).to_contain_text("encoder/layer.1")
    before = screen(page)["in_view"]
    press(page, "f", "f")
    assert screen(page)["in_view"] == before
    opened(page, address_of(RESNET), "1", "diff")
    assert page.inner_text("#crumbs").endswith("block 1")


def test_minus_closes_the_selected_block_when_the_last_one_opened_is_out_of_view(page, served):
    opened(page, served, "4", "diff")
    select(page, "nn.dense", 4)
    press(page, "-")
    assert screen(page)["is_in_view"] and page.inner_text("#crumbs").endswith("block 4")
    assert page.inner_text("[aria-label='Level of detail'] [aria-pressed=true]") == "Block"


def test_an_offloaded_operator_tells_of_the_miss_that_is_marked_on_it(page, tmp_path):
    source = f"""{RELAY}
mod = tvm.IRModule.from_expr(relay.tanh(relay.sqrt(relay.exp(x))))
patterns = [("npu.a", is_op("tanh")(is_op("exp")(wildcard()))), ("npu.b", is_op("sqrt")(wildcard()))]
"""
    with serving("view", write(tmp_path, "taken.py", source)) as running:
        opened(page, running, "4")
        expect(page.locator("aside")).to_contain_text("fix, verified")  # the steps are drawn before their misses
        settled(page)
        press(page, "n")
        expect(page.locator("#placement")).to_contain_text("offloaded to npu")
        expect(page.locator("#placement")).to_contain_text("npu.a fails here")
