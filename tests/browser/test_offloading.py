"""Coverage, suggestions and fixes in the page."""

import pytest
from chromium import opened, place_of, serving, shown
from playwright.sync_api import expect
from support import CASES, RELAY, cli, write


@pytest.fixture(scope="module")
def server():
    with serving("view", "near-miss") as running:
        yield running


def click(page, title, nth=0, modifier=None):
    place = place_of(page, title, nth=nth)
    if modifier:
        page.keyboard.down(modifier)
    page.mouse.click(place["x"], place["y"])
    if modifier:
        page.keyboard.up(modifier)


@pytest.mark.parametrize(
    ("op", "view", "part", "words"),
    [("add", "graph 4", "#inspector h2", "add"), ("%3", "explain 1", "#caption", "attrs.groups != 1")],
)
def test_op_opens_the_page_on_an_operator_or_on_its_miss(page, op, view, part, words):
    with serving("view", "near-miss", "--op", op) as (url, _):
        page.goto(url)
        shown(page, view)
        expect(page.locator(part)).to_contain_text(words)


def test_the_overview_lists_the_host_by_reason_and_leads_to_the_operator(page, server):
    opened(page, server, "4", "overview")
    expect(page.locator("#coverage h2")).to_contain_text("Offloaded: 3 of")
    page.locator("#coverage .card", has_text="attrs.groups != 1").first.click(position={"x": 20, "y": 14})
    shown(page, "graph 4")
    expect(page.locator("#inspector h2")).to_contain_text("nn.conv2d")
    expect(page.locator("#placement")).to_contain_text("attrs.groups != 1")


def test_shift_clicked_nodes_give_a_pattern_with_its_count(page, server):
    opened(page, server)
    click(page, "nn.conv2d")
    expect(page.locator("#suggest")).to_contain_text("Match this operator")
    click(page, "nn.bias_add", modifier="Shift")
    page.get_by_role("button", name="Match these 2 operators").click()
    expect(page.locator("#suggest pre")).to_contain_text("3 matches on TVM")
    expect(page.locator("#suggest pre")).to_contain_text('pattern = is_op("nn.bias_add")(conv2d, is_constant())')


@pytest.mark.slow
def test_a_fix_to_the_pipeline_is_applied_with_a_button(page, server):
    opened(page, server, "1", "explain")
    page.get_by_role("button", name="Apply this fix", exact=True).click()
    expect(page.locator('[data-step="1"]')).to_contain_text("SimplifyInference")
    expect(page.locator('[data-step="2"]')).to_contain_text("2 composites formed")


@pytest.mark.slow
def test_the_offline_file_has_the_coverage_and_each_operators_reason(page, tmp_path):
    cli("export", CASES / "offload/conv_pool.py", "-o", tmp_path / "a.html")
    page.goto((tmp_path / "a.html").as_uri() + "#step=5&view=overview")
    page.locator("#coverage .card").click()
    expect(page.locator("#placement")).to_contain_text("npu's rule for nn.max_pool2d said no")
    assert page.locator("#suggest button, button.apply").count() == 0


@pytest.mark.slow
def test_watch_shows_the_counts_before_the_fixes_and_follows_an_import_in_a_subfolder(page, tmp_path):
    gate = tmp_path / "gate"
    (tmp_path / "kernels").mkdir()
    names = write(tmp_path / "kernels", "names.py", 'LAST = "abs"')
    table = f"""{RELAY}
import os, time
from kernels.names import LAST

def wait(call):
    while not os.path.exists({str(gate)!r}):
        time.sleep(0.05)
    return True

patterns = [("npu.a", is_op(LAST)(None)), ("npu.b", is_op("nn.relu")(is_op("exp")(None)), wait)]
"""
    model = write(tmp_path, "model.py", f"{RELAY}\nmod = relay.sqrt(relay.tanh(relay.exp(x)))")
    with serving("view", model, "--patterns", write(tmp_path, "table.py", table), "--watch") as running:
        opened(page, running, "1", "explain")
        expect(page.locator("#details")).to_contain_text("Not tried: Allow tanh")
        gate.touch()
        expect(page.locator("#details")).to_contain_text("fix, verified")
        names.write_text('LAST = "sqrt"')
        expect(page.locator("#entry-list li").first).to_have_text("npu.a1")


FUSED_NAMES = f"""{RELAY}
def call(op, value, name):
    return relay.Call(relay.op.get(op), [value], span=tvm.ir.Span(tvm.ir.SourceName(name), 0, 0, 0, 0))

y = call("nn.relu", relay.nn.dense(x, x), "net/act_1/Relu;net/dense/MatMul")
mod = tvm.IRModule.from_expr(call("exp", y, "net/act_2/Exp;net/dense/MatMul"))
patterns = [("npu.tanh", is_op("tanh")(wildcard()))]
"""


@pytest.mark.slow
def test_the_overview_suggests_by_work_and_search_takes_a_layers_short_and_whole_name(page, tmp_path):
    with serving("view", write(tmp_path, "fused.py", FUSED_NAMES)) as running:
        opened(page, running, "4", "overview")
        expect(page.locator("#coverage")).to_contain_text("(act_1/Relu)")
        page.get_by_role("button", name="Suggest patterns for these").click()
        expect(page.locator("#coverage pre")).to_contain_text("1 match on TVM, 2 operators, 83.3% of the work.")
        opened(page, running, "4")
        for words, count in (("dense/MatMul", 2), ("act_1/Relu", 1), ("net/act_2/Exp;net/dense/MatMul", 1)):
            page.fill("#search", words)
            expect(page.locator("#found")).to_have_text(f"{count} found")
        page.press("#search", "Enter")
        expect(page.locator("#inspector")).to_contain_text("net/act_2/Exp;net/dense/MatMul")
