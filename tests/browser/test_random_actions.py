"""Whatever is done in whatever order, the page keeps its selection, and its URL restores it."""

import os
import random

import pytest
from chromium import opened, press, screen, select, settled, until, viewer
from support import counts

OPERATORS = ["nn.dense", "nn.relu", "sum", "softmax", "clip", "tanh"]


def act(page, rng):
    def choose(selector):
        found = page.locator(f"{selector}:visible")
        if count := found.count():
            found.nth(rng.randrange(count)).click()

    def from_menu(selector):
        if page.is_visible(selector):
            values = page.locator(f"{selector} option:enabled").evaluate_all("(all) => all.map((item) => item.value)")
            page.select_option(selector, rng.choice(values))

    def open_box():
        ids = viewer(page, "return [...viewer.stage.main.layout.byId.keys()]")
        if ids := [node_id for node_id in ids if node_id.startswith(("fold:", "group:"))]:
            viewer(page, "await viewer.toggle(argument)", rng.choice(ids))

    def search():
        press(page, "/")
        page.keyboard.type(rng.choice(OPERATORS))
        settled(page)
        viewer(page, "viewer.stage.focus()")

    def back():
        before = page.evaluate("location.href")
        if page.evaluate("navigation.canGoBack"):
            page.evaluate("history.back()")
            until(page, lambda: page.evaluate("location.href") != before)

    actions = {
        "step": lambda: press(page, rng.choice(["ArrowLeft", "ArrowRight"])),
        "any step": lambda: choose(".step b"),
        "nest": lambda: choose(".step button"),
        "select": lambda: select(page, rng.choice(OPERATORS), rng.randint(1, 3)),
        "collapse": lambda: from_menu("#collapse"),
        "switch": lambda: choose("#tools [type=checkbox]"),
        "open a box": open_box,
        "fit": lambda: press(page, "f"),
        "search": search,
        "function": lambda: from_menu("#function"),
        "view": lambda: press(page, rng.choice("ggddetxo")),
        "reload": page.reload,
        "back": back,
    }
    name = rng.choice(list(actions))
    actions[name]()
    settled(page)
    return name


@pytest.mark.parametrize("actions", counts("PASSLENS_ACTIONS", 6, 200))
def test_random_actions(page, either, actions):
    rng, done = random.Random(int(os.environ.get("PASSLENS_SEED", "0"))), []
    opened(page, either, "4")
    select(page, "nn.dense", 2)
    # A window of its own: a tab in the background gets a frame a second.
    chosen, other = screen(page), page.context.browser.new_page(viewport=page.viewport_size)
    opened(other, either)
    known = {chosen["stable_id"]: chosen["title"]}
    for _ in range(actions):
        done.append(act(page, rng))
        state, now, story = viewer(page, "return viewer.state"), screen(page), f"{done[-6:]} to {page.url}"
        if done[-1] == "select" and now["stable_id"]:
            known[now["stable_id"]] = now["title"]
        if done[-1] in ("select", "back") and state.get("node", "") in known:
            chosen = {"stable_id": state["node"], "title": known[state["node"]]}
        if "node" not in state:  # Back has gone to before the first selection
            select(page, "nn.dense", 2)
            chosen = screen(page)
            known[chosen["stable_id"]] = chosen["title"]
            continue
        if chosen["stable_id"] is None:  # that function had none, and Explain has now selected its own
            continue
        assert state["node"] == chosen["stable_id"], story
        alert = page.inner_text("#alert span") if page.is_visible("#alert") else ""
        assert not alert or (either[0].startswith("file:") and "This file holds no more" in alert), story
        if not page.is_visible("#stage"):
            continue
        assert now["colours"] > 3, story
        if now["title"] is None:
            assert now["function"] != "main" or now["view"] == "explain", story
        else:
            assert (now["stable_id"], now["title"]) == (chosen["stable_id"], chosen["title"]), story
            assert now["view"] == "explain" or (now["has_box"] and now["is_in_view"]), story
        if len(done) % 10 == 1:  # otherwise the other tab goes there from wherever it was
            other.goto("about:blank")
        other.goto(page.evaluate("location.href"))
        settled(other)
        restored = screen(other)
        assert {**restored, "colours": 0} == {**now, "colours": 0}, story
    other.close()
    assert len(set(done)) == 13 or actions < 200  # a full run draws every kind of action
