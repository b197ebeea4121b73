"""Wherever the page has been taken, each picture that it offers can be pasted into a review as it is."""

import random
import re

import pytest
from chromium import exported, opened, press, screen, select, serving, settled, viewer
from pictures import Picture
from support import INT8, RESNET, TRANSFORMER, counts, slow

OPERATORS = {TRANSFORMER: ["nn.dense", "sqrt", "split"], RESNET: ["conv2d", "add"], INT8: ["conv2d", "concatenate"]}
ON_SCREEN = """const { stage } = viewer, { main, payload } = stage, pane = payload.panes.at(-1);
const corner = main.canvas.getBoundingClientRect(), near = main.layout.within(main.area).nodes;
const calls = Object.values(pane.nodes).filter((row) => row[2] === "call");
return {
  selected: stage.shown.flatMap(({ layout, selected, picked }) =>
    [layout.box(selected) ?? [], picked].flat().map((box) => box.id)),
  found: [...(viewer.state.find && main.found?.keys()) || []],
  places: near.map((box) => main.screenPlace(box))
    .filter(({ x, y }) => x > 0 && x < main.width - 40 && y > 0 && y < main.height - 20)
    .map(({ x, y }) => [corner.x + x, corner.y + y + 6]),
  names: calls.map((row) => row[1]), level: payload.level,
  caption: payload.caption[0]?.pieces.map((piece) => piece.text).join("") ?? "",
};"""


def wander(page, rng, operators):
    steps = viewer(page, "return viewer.steps.all.filter((step) => step.status !== 'unchanged').map((s) => s.path)")
    place = {"step": rng.choice(steps), "view": rng.choice(["graph", "graph", "diff"])}
    place |= {"level": rng.choice(["model", "block", "operator"]), "node": None, "picked": None, "find": None}
    viewer(page, "await viewer.go({ ...argument, frame: null, open: null })", place)
    if rng.random() < 0.3:
        page.click("#theme")
    if rng.random() < 0.7:
        select(page, rng.choice(operators), rng.randint(1, 3))
    for _ in range(rng.choice([0, 0, 1, 3])):
        page.mouse.move(600, 300)
        page.mouse.wheel(0, rng.choice([0, 500]))
        page.wait_for_timeout(400)
        for point in rng.sample(places := viewer(page, ON_SCREEN)["places"], min(len(places), 1)):
            page.keyboard.down("Shift")
            page.mouse.click(*point)
            page.keyboard.up("Shift")
    settled(page)
    extra = rng.choice(["", "", "-", "+", "zoom", "find", "explain", "explain"])
    if extra == "zoom":
        viewer(page, "viewer.stage.main.zoom(0.3); await new Promise((done) => setTimeout(done, 250))")
    elif extra == "find":
        viewer(page, "await viewer.go({ find: argument, picked: null })", rng.choice(operators))
    elif extra:
        press(page, *(["e", "n"] if extra == "explain" else [extra]))


def check(picture, subject, now, in_view):
    picture.assert_fit_for_a_review()
    said, drawn = f"{picture.title} {picture.caption}", {box.id for box in (*picture.nodes, *picture.frames)}
    outlined = {box.id for box in picture.selected}
    if subject in ("What is in view", "The selection and its neighbours", "The whole graph"):
        assert now["caption"].removesuffix(".") in said
        assert bool(outlined) == bool(now["selected"])
        assert all(key in outlined or key not in drawn or ":" in key for key in now["selected"])
    if subject == "What is in view" and sum(map(len, in_view)) <= 12:
        assert {*in_view[0], *in_view[-1], *now["selected"]} <= drawn
        assert outlined >= {*now["selected"]} or any(":" in key for key in now["selected"])
        assert {box.id for box in picture.shapes("found")} >= {*now["found"]} & {*in_view[-1]} - outlined
    if subject == "The whole graph" and now["view"] == "graph":
        (total,) = re.findall(r"(?:Now:|—) ([\d,]+) operators", said)
        assert picture.operators({*now["names"]}) == int(total) == len(now["names"])


@pytest.mark.parametrize("count", counts("PASSLENS_PICTURES", 2, 16))
@pytest.mark.parametrize("model", [TRANSFORMER, slow(RESNET), slow(INT8)], ids=lambda model: model.stem)
def test_random_exports(page, recorded, model, count):
    with serving("view", recorded(model)) as server:
        opened(page, server)
        for seed in range(count):
            wander(page, random.Random(seed), OPERATORS[model])
            shown = screen(page)
            now = viewer(page, ON_SCREEN) | {"view": shown["view"]}
            page.click("#share")
            subjects = page.locator("#export-what option").all_text_contents()
            press(page, "Escape")
            for subject in subjects:
                print(seed, subject, page.url)
                check(Picture(exported(page, subject, "svg")), subject, now, shown["in_view"])
