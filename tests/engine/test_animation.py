"""The steps, or a tour, as a GIF."""

import dataclasses
import io

import pytest
from pictures import Picture
from PIL import Image, ImageChops, ImageSequence
from support import RELAY, TRANSFORMER, cli, record, write

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.trace import Bookmark
from passlens.viz.diagram.view import ViewRequest
from passlens.viz.export import stops
from passlens.viz.export.files import Export, render
from passlens.viz.layout.boxes import Box
from passlens.viz.layout.transition import Scene, Transition


@pytest.fixture(scope="module")
def transformer():
    return TraceAnalysis(record(TRANSFORMER, explain=True, fix_seconds=0))


def pictures_of(played):
    pictures = [Picture(stop.sheet.svg()) for stop in played]
    for picture in pictures:
        picture.assert_fit_for_a_review()
    return pictures


def test_each_step_that_changes_something_is_shown_before_and_after(transformer):
    first, *pictures, last = pictures_of(stops.of_steps(transformer, ViewRequest(), "light"))
    names = [picture.title.split()[2] for picture in pictures]
    assert names[::2] == names[1::2] == ["MergeComposite", "AnnotateTarget", "MergeCompilerRegions", "PartitionGraph"]
    before, after = ({frame.texts[0] for frame in picture.frames} for picture in pictures[:2])
    assert not before and any(title.startswith(("npu.", "dsp.")) for title in after)
    assert "input" in first.title and "Offloaded:" in last.caption


def test_a_tour_shows_each_stop_with_its_text_and_its_selection(transformer):
    graph, version = transformer.graph(transformer.trace.steps[0].after, "main"), transformer.correspondence.timeline
    stable_ids = transformer.correspondence.stable_ids(graph, version.after["0"])
    softmax = next(key for key, node in zip(stable_ids, graph.nodes) if node.op == "nn.softmax")
    tour = [
        Bookmark(text="The <b>dropout</b> is in the way", state={"step": "1", "view": "explain", "node": softmax}),
        Bookmark(text="So this stays", state={"step": "4", "view": "graph", "level": "operator", "node": softmax}),
    ]
    miss, node = pictures_of(stops.of_tour(transformer, tour, "dark"))
    assert miss.title == "1/2 The <b>dropout</b> is in the way" and "✕ fails" in miss.legend
    assert [box.texts[0] for box in node.nodes if box.id == node.selected[0].id] == ["nn.softmax"]
    with_tour = TraceAnalysis(dataclasses.replace(transformer.trace, tour=tour))
    frames = ImageSequence.all_frames(Image.open(io.BytesIO(render(with_tour, Export(), "a.gif")["a.gif"])))
    assert sum(frame.info["duration"] > 1000 for frame in frames) == 2


def test_a_frame_closes_around_nodes_that_glide_while_another_fades():
    def box(key, y, height=20):
        return Box(key, 0, y, 50, height, "node", [], [])

    before = Scene(nodes={"a": box("a", 0), "gone": box("gone", 40), "b": box("b", 80)})
    after = Scene(frames={"f": box("f", 0, 80)}, nodes={"a": box("a", 10), "b": box("b", 40)})
    transition = Transition(before, after)
    nodes = {box.id: (box.y, round(opacity, 2)) for box, opacity in transition.boxes_at(0.5, are_frames=False)}
    assert nodes == {"gone": (40, 0.2), "a": (5, 1), "b": (60, 1)}
    ((frame, opacity),) = transition.boxes_at(0.5, are_frames=True)
    assert frame.y < 0 and frame.y + frame.h > 100 and opacity == 0.5


def test_the_file_moves_between_its_stops_and_needs_no_browser(tmp_path):
    source = write(tmp_path, "model.py", f"{RELAY}\nmod = relay.exp(relay.nn.dropout(x))")
    assert cli("export", source, "--passes", "SimplifyInference", "-o", tmp_path / "a.gif").returncode == 0
    frames = ImageSequence.all_frames(Image.open(tmp_path / "a.gif"))
    held = [number for number, frame in enumerate(frames) if frame.info["duration"] > 1000]
    assert len(held) == 4 and held[2] - held[1] > 5
    moving = [frame.convert("RGB") for frame in frames[held[1] : held[2]]]
    assert all(ImageChops.difference(*pair).getbbox() for pair in zip(moving, moving[1:]))
    refused = cli("export", source, "--view", "diff", "-o", tmp_path / "b.gif")
    assert refused.returncode == 2 and "chooses its own views" in refused.stderr


@pytest.mark.slow
@pytest.mark.parametrize("table", ["dnnl", "arm_compute_lib"])
def test_resnet18_fits_in_a_comment(tmp_path, table):
    assert cli("export", "resnet18", "--patterns", table, "-o", tmp_path / "a.gif").returncode == 0
    assert (tmp_path / "a.gif").stat().st_size < 10_000_000 and Image.open(tmp_path / "a.gif").n_frames > 100
