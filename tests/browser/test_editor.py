"""The table's editor in Explain."""

import pytest
from chromium import opened, press, select, serving, settled, viewer
from editing import LAYERS, counted_on_bare_tvm
from playwright.sync_api import expect
from support import write

OPERATORS = {"relay": ("nn.dense", "nn.relu"), "relax": ("relax.matmul", "relax.nn.relu")}


def funnel(page):
    return page.locator("#funnel li > :first-child")


def finished(page):
    """Waits until the newest edit has run, with its fixes."""
    expect(page.locator("#editor")).to_have_attribute("aria-busy", "false")
    expect(page.locator("#progress")).to_be_hidden()
    settled(page)


def copied(page, button):
    page.evaluate("() => { navigator.clipboard.writeText = async (text) => (window.copied = text); }")
    page.click(button)
    expect(page.locator("#editor-status")).to_contain_text("on the clipboard")
    return page.evaluate("copied")


def pointed_at(page, words):
    """The titles of the marked boxes in each pane. A later trace of the edit clears them until the pointer moves."""
    for attempt in range(20):
        page.locator(".code-box pre span", has_text=words).first.hover(
            position={"x": 5 + attempt % 2, "y": 5}, force=True
        )
        marked = viewer(page, "return viewer.stage.shown.map((pane) => pane.picked.map((box) => box.labels[0][2]))")
        if any(marked):
            break
        settled(page)
    return marked


@pytest.mark.parametrize("dialect", list(LAYERS))
def test_a_pattern_typed_from_nothing_goes_to_all_sites_by_the_funnel_and_one_fix(page, dialect, tmp_path):
    model, (first, last) = write(tmp_path, "model.py", LAYERS[dialect]), OPERATORS[dialect]
    with serving("view", model) as server:
        opened(page, server)
        press(page, "e")
        page.keyboard.type("layer = is_o")
        page.keyboard.press("Tab")
        page.keyboard.type(first.rpartition(".")[2][:3])
        expect(page.locator("#completions li").first).to_have_text(f"{first}3 in the model")
        press(page, "Tab", "End")
        page.keyboard.type(f'(wildcard(), wildcard())\nis_op("{last}")(leyer)')
        expect(page.locator("#editor-status")).to_contain_text("Line 2: leyer is not defined. Did you mean layer?")
        expect(page.locator(".code-box .mistake")).to_have_text("leyer")
        press(page, *["Backspace"] * 5)
        page.keyboard.type("ayer)")
        expect(funnel(page)).to_have_text([f"3{first} in the model", f"0followed by {last}−3", "0taken"])
        finished(page)
        short = first.removeprefix("relax.")
        assert pointed_at(page, first) == [[short], [short]]

        page.click("#funnel button")
        expect(page.locator("#funnel p")).to_contain_text("lost site 1 of 3")
        settled(page)
        press(page, "n")
        expect(page.locator("#funnel p")).to_contain_text("lost site 2 of 3")
        expect(page.locator("#caption")).to_contain_text("stands between")
        typed = page.input_value("#pattern-text")
        page.dblclick("#details .apply")
        expect(page.locator("#applied")).to_contain_text("Its matches go from 0 to 3")
        expect(page.locator("#entry-list .count")).to_have_text("3")
        expect(page.locator("#entries-coverage")).to_contain_text("Offloaded: 0 → 9 of 10 operators")
        finished(page)
        fixed = page.input_value("#pattern-text")
        page.press("#pattern-text", "Control+z")
        assert page.input_value("#pattern-text") == fixed != typed
        lit = viewer(page, "return viewer.stage.main.layout.nodes.shapes.filter((box) => box.style === 'held').length")
        assert lit == 9
        assert counted_on_bare_tvm(dialect, model, copied(page, "#copy-table"), tmp_path) == {"npu.new": 3}

        page.click("#undo")
        expect(page.locator("#pattern-text")).to_have_value(typed)
        expect(page.locator("#entry-list .count")).to_have_text("0")
        assert model.read_text() == LAYERS[dialect]


def test_entries_come_from_selected_nodes_and_are_reordered_switched_off_and_kept_over_a_reload(page, tmp_path):
    table = 'patterns = [("npu.cast_relu", is_op("nn.relu")(is_op("cast")(wildcard())))]'
    with serving("view", write(tmp_path, "model.py", LAYERS["relay"] + table)) as server:
        opened(page, server)
        select(page, "nn.dense")
        page.get_by_role("button", name="Match this operator").click()
        page.get_by_role("button", name="Add to the table and edit").click()
        counts = page.locator("#entry-list .count")
        expect(counts).to_have_text(["3", "3"])
        page.fill("#pattern-text", 'is_op("cast")(is_op("nn.dense")(None)).has_attr({"')
        page.keyboard.type("d")
        expect(page.locator("#completions li").first).to_contain_text('dtype"float32"')
        press(page, "Tab", "Tab")
        assert page.input_value("#pattern-text").endswith('{"dtype": "float32"')
        page.fill("#pattern-text", 'is_op("cast")(is_op("nn.dense")(None))')
        expect(counts).to_have_text(["3", "0"])
        page.click("#entry-up")
        expect(counts).to_have_text(["3", "3 → 0"])
        page.locator("#entry-list input").first.uncheck()
        expect(counts).to_have_text(["–", "3"])
        typed = page.input_value("#pattern-text")
        page.click("#entry-remove")
        expect(counts).to_have_text(["3"])
        page.get_by_role("button", name="Undo").click()
        expect(page.locator("#pattern-text")).to_have_value(typed)
        finished(page)
        page.reload()
        expect(counts).to_have_text(["–", "3"])
        page.go_back()
        expect(counts).to_have_text(["3"])
        page.click("#entry-duplicate")
        expect(counts).to_have_text(["3", "3 → 0"])


def test_with_no_source_the_text_can_be_read_and_pointed_at_and_the_funnel_leads_to_its_sites(
    page, address_of, tmp_path
):
    table = 'patterns = [("npu.fc", is_op("nn.relu")(is_op("nn.dense")(wildcard(), is_constant())))]'
    opened(page, address_of(write(tmp_path, "unedited.py", LAYERS["relay"] + table)), "1", "explain")
    expect(page.locator("#pattern-text")).not_to_be_editable()
    expect(page.locator("#copy-table")).to_be_hidden()
    assert pointed_at(page, "is_constant") == [["is_constant()"], ["constant"]]
    expect(page.locator("#funnel code")).to_have_text(["nn.dense", "nn.relu"])
    page.click("#funnel button")
    expect(page.locator("#funnel p")).to_contain_text("lost site 1 of 3")
    settled(page)
    line = page.locator("#details p.good").bounding_box()
    page.mouse.move(line["x"], line["y"] + 8)
    page.mouse.down()
    page.mouse.move(line["x"] + 150, line["y"] + 8, steps=3)
    page.mouse.up()
    settled(page)
    assert page.evaluate("String(getSelection())").startswith("fix, verified")


@pytest.mark.slow
def test_when_a_watched_table_changes_in_its_file_the_page_says_so_and_keeps_what_was_typed(page, tmp_path):
    def saved(name):
        table = f'[("{name}", is_op("exp")(wildcard()))]'
        return write(tmp_path, "model.py", LAYERS["relay"] + f"passes = [relay.transform.MergeComposite({table})]")

    with serving("view", saved("npu.exp"), "--watch") as server:
        opened(page, server, "1", "explain")
        page.fill("#pattern-text", 'is_op("cast")(wildcard())')
        expect(page.locator("#entry-list .count")).to_have_text(["1 → 3"])
        finished(page)
        saved("npu.renamed")
        expect(page.locator("#alert")).to_contain_text("changed in its file")
        expect(page.locator("#entry-list .name")).to_have_text(["npu.renamed", "npu.exp"])
        expect(funnel(page)).to_have_text(["1exp in the model", "1taken"])


@pytest.mark.slow
def test_a_page_that_is_too_late_for_one_trace_of_an_edit_shows_the_next(page, tmp_path):
    def once_gone(route):
        status = route.fetch().json()
        if status["editing"] and status["revision"] and not refused:
            refused.append(status := {**status, "revision": 999})
        route.fulfill(json=status)

    refused = []
    table = 'patterns = [("npu.fc", is_op("exp")(wildcard()))]'
    with serving("view", write(tmp_path, "model.py", LAYERS["relay"] + table)) as server:
        opened(page, server, "1", "explain")
        finished(page)
        page.route("**/status", once_gone)
        page.fill("#pattern-text", 'is_op("nn.relu")(is_op("nn.dense")(None))')
        expect(page.locator("#details .apply")).to_be_visible()
        expect(page.locator("#alert")).to_be_hidden()
        assert refused
        page.unroute_all(behavior="ignoreErrors")
