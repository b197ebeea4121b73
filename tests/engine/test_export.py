"""Pictures and comments."""

import base64
import gzip
import io
import re
from urllib.parse import unquote
from xml.etree import ElementTree

import cmarkgfm
import pytest
from pictures import Picture
from PIL import Image
from support import BLOCKS, CASES, NASTY, NASTY_SOURCE, RELAY, RESNET, ROOT, cli, record, write

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.protocol.numerics import VerifyOptions
from passlens.viz.diagram.view import Level, ViewKind, ViewRequest
from passlens.viz.diagram.views import build_view
from passlens.viz.export.files import Export, render
from passlens.viz.layout.alignment import lay_out_panes


def svg_texts(trace, **view):
    document = ElementTree.fromstring(render(TraceAnalysis(trace), Export(ViewRequest(**view)), "a.svg")["a.svg"])
    assert {element.tag.split("}")[1] for element in document.iter()} <= {"svg", "g", "rect", "path", "text"}
    return [element.text for element in document.iter() if element.tag.endswith("text")]


def test_every_kind_of_relay_node_is_drawn():
    trace = record(ROOT / "tests/engine/scripts/every_kind.txt")
    wanted = {
        "ref",
        "ref read",
        "ref write",
        "if",
        "then",
        "else",
        "fn",
        "call",
        "tuple",
        "@length",
        "Cons",
        "recursive use",
    }
    assert wanted | {"let cell"} <= set(svg_texts(trace))
    assert {"match", "rest", "@length"} <= set(svg_texts(trace, function="length"))


def test_every_kind_of_relax_node_is_drawn():
    trace = record(ROOT / "tests/engine/scripts/every_kind_relax.txt")
    assert {"dataflow", "match_cast", "copy", "@copy", "call_packed my.kernel", "if", "fn shifted"} <= set(
        svg_texts(trace)
    )
    assert "PrimFunc" in svg_texts(trace, function="copy")


def test_regions_show_as_annotations_and_after_partitioning():
    for name, legend in (("relay_annotated.txt", "→ ext, annotated"), ("relay_partitioned.txt", "→ ext")):
        texts = svg_texts(record(CASES / "inputs" / name))
        assert legend in texts
        assert not any("compiler_begin" in text for text in texts)


@pytest.mark.fresh
@pytest.mark.slow
def test_the_same_input_gives_the_same_bytes(tmp_path):
    for suffix in ("png", "html"):
        for name in "ab":
            assert cli("export", "near-miss", "--view", "explain", "-o", tmp_path / f"{name}.{suffix}").returncode == 0
        assert (tmp_path / f"a.{suffix}").read_bytes() == (tmp_path / f"b.{suffix}").read_bytes()


@pytest.mark.parametrize("kind", ["graph", "diff"])
@pytest.mark.slow
def test_a_long_model_goes_up_a_level(tmp_path, kind):
    source = f"{RELAY}\nmod = x\nfor n in range(600):\n    mod = relay.clip(mod, 0, n) + relay.exp(mod)"
    trace = record(write(tmp_path, "long.py", source), passes=["InferType", "FuseOps(0)"])
    picture = Image.open(
        io.BytesIO(render(TraceAnalysis(trace), Export(ViewRequest(ViewKind(kind))), "a.png")["a.png"])
    )
    assert picture.width <= 1800 and picture.height <= 3600
    assert len(picture.convert("L").getcolors()) > 100, "no text was drawn"
    assert any(re.search(r"\d operators|drawn once", text) for text in svg_texts(trace, kind=ViewKind(kind)))


def test_repeated_blocks_are_one_box_with_a_count():
    trace = record(f"{CASES}/diff/relay/one_block_of_many.py:before")
    assert any(text.endswith("block × 48") for text in svg_texts(trace, level=Level.MODEL))


def test_a_diff_shows_the_change_with_context_and_level():
    path = CASES / "diff/relay/one_block_of_many.py"
    view = build_view(TraceAnalysis(record(f"{path}:before", f"{path}:after")), ViewRequest(ViewKind.DIFF))
    left, right = ({box.id: box for box in layout.nodes} for layout in lay_out_panes(view))
    assert [box.labels[0].text for box in right.values() if box.style == "changed"] == ["nn.leaky_relu"]
    assert sum(not key.startswith("block:") for key in right) < 12
    assert all(left[a].y == right[b].y for a, b in view.pairs.items() if a in left and b in right)


def test_names_stay_text(tmp_path):
    source = write(tmp_path, "nasty.py", NASTY_SOURCE)
    trace = record(source, explain=True)
    assert any(NASTY in text for text in svg_texts(trace))
    for kind in ("graph", "diff", "explain"):
        files = render(TraceAnalysis(trace), Export(ViewRequest(ViewKind(kind))), "comment.md")
        text = files["comment.md"].decode()
        outside_code = re.sub(r"(`+).*?(?<!`)\1(?!`)|<code>[^<]*</code>|(?<=<summary>)[^<@]*", "", text)
        assert not re.search(r"(?<!\\)(<script|\[red)|@all", outside_code), text
        assert (
            all(files[name].startswith(b"\x89PNG") for name in re.findall(r"\]\((.*\.png)\)", text)) and len(files) > 1
        )
    printed = cli("explain", source).stdout
    assert NASTY in printed and "npu.[red]b" in printed


def test_a_failing_requirement_can_leave_a_comment(tmp_path):
    source = CASES / "explain/relay/conv_cast_relu.py"
    assert cli("export", source, "-o", tmp_path / "t.passlens").returncode == 0
    assert cli("explain", tmp_path / "t.passlens", "--require", "npu.conv_relu").returncode == 1
    assert cli("export", tmp_path / "t.passlens", "--view", "explain", "-o", tmp_path / "c.md").returncode == 0
    assert "`cast` (`%1`) stands between" in (tmp_path / "c.md").read_text()
    assert (tmp_path / "c-1.png").exists()


@pytest.fixture(scope="module")
def blocks():
    return record(BLOCKS, explain=True)


def test_a_long_diff_draws_each_distinct_change_once_with_its_count(blocks):
    texts = svg_texts(blocks, kind=ViewKind.DIFF, step="2.1")
    assert {"composite npu.dense_relu formed ×12", "composite npu.exp_sum formed ×12"} <= set(texts)
    assert (texts.count("nn.dense"), texts.count("exp")) == (1, 1)


def picture_of(source, *arguments):
    output = source.with_suffix(".svg")
    result = cli("export", source, *arguments, "-o", output)
    assert result.returncode == 0, result.stderr
    picture = Picture(output.read_text())
    picture.assert_fit_for_a_review()
    return picture


def test_a_wide_graph_gets_narrower_rows_and_is_not_scaled(tmp_path):
    source = f"{RELAY}\nmod = relay.concatenate([relay.clip(x, 0, n) for n in range(14)], 0)"
    assert picture_of(write(tmp_path, "wide.py", source)).texts.count("clip") == 14


def test_the_many_users_of_an_input_become_one_stub(tmp_path):
    source = f"""{RELAY}
shared = relay.exp(x)
mod = relay.concatenate([relay.clip(shared, 0, n) for n in range(14)], 0)
"""
    picture = picture_of(write(tmp_path, "users.py", source), "--select", "exp")
    assert {"and 11 other users", "and 11 other inputs"} <= {stub.texts[0] for stub in picture.stubs}
    assert [box.texts[0] for box in picture.nodes if box.id == picture.selected[0].id] == ["exp"]


def test_a_pattern_too_large_to_draw_keeps_the_part_that_fails(tmp_path):
    source = f"""{RELAY}
mod, pattern = relay.exp(x), is_op("exp")(is_constant())
for _ in range(90):
    mod, pattern = relay.tanh(mod), is_op("tanh")(pattern)
patterns = [("npu.long", pattern)]
"""
    picture = picture_of(write(tmp_path, "long.py", source), "--view", "explain", "--fix-seconds", 0)
    assert "is_constant()" in picture.texts and "✕ fails" in picture.legend and "Only the part" in picture.footnotes


def test_a_finding_is_not_called_a_miss_and_an_empty_region_is_counted(tmp_path):
    source = f"""{RELAY}
mod = relay.Tuple([relay.exp(x), relay.tanh(x)])
patterns = [("npu.exp", is_op("exp")(wildcard()))]
"""
    path = write(tmp_path, "empty.py", source)
    legend = picture_of(path).legend
    assert "✕ finding" in legend and "✕ miss" not in legend
    analysis = TraceAnalysis(record(path, explain=True))
    formed = [change for change in analysis.diff(analysis.top_level[-1][0]).causes if change.groups[0] is None]
    assert formed and all(any(site) for change in formed for site in change.sites)


def test_a_region_that_crosses_blocks_does_not_look_like_several():
    analysis = TraceAnalysis(record(RESNET, patterns="dnnl"))
    blocks = build_view(analysis, ViewRequest(level=Level.BLOCK)).panes[0].diagram.drawn_clusters()
    opened = tuple(f"operators:{block.id}" for block in blocks)
    frames = build_view(analysis, ViewRequest(level=Level.MODEL, open=opened)).panes[0].diagram.drawn_clusters()
    crossing = {frame.id.partition("#")[0] for frame in frames if "#" in frame.id}
    assert crossing and all(
        frame.title.endswith(", in part") == (frame.id.partition("#")[0] in crossing) for frame in frames
    )


def test_renames_are_drawn_once_and_a_partitioned_function_is_its_own_subject(blocks):
    texts = svg_texts(blocks, kind=ViewKind.DIFF, step="NameMangleExtFuncs")
    assert sum("renamed" in text for text in texts) == 2 and any("12 functions renamed" in text for text in texts)
    function = next(name for name in blocks.snapshots[blocks.steps[-1].after].functions if name != "main")
    texts = svg_texts(blocks, function=function)
    assert texts[0] == f"@{function} — 4 operators" and not any("Not drawn" in text for text in texts)


def test_a_comment_opens_with_the_pass_that_an_edit_broke(tmp_path):
    source = write(tmp_path, "model.py", f"{RELAY}\nmod = relay.exp(x)")
    before = write(tmp_path, "before.py", f'{RELAY}\npatterns = [("npu.exp", is_op("exp")(wildcard()))]')
    after = write(tmp_path, "after.py", f'{RELAY}\npatterns = [("npu.exp", is_op("exp")(wildcard()), lambda _: 1 / 0)]')
    result = cli("export", source, "--patterns", after, "--base-patterns", before, "-o", tmp_path / "a.md")
    assert result.returncode == 1 and "MergeComposite, failed" in result.stderr
    assert re.match(
        r"### `MergeComposite` \(step 1\) fails on `npu.exp`.*\n\n.*ZeroDivisionError", (tmp_path / "a.md").read_text()
    )


def test_a_comment_draws_a_site_that_an_edited_entry_gains(tmp_path):
    source = write(tmp_path, "model.py", f"{RELAY}\nmod = relay.clip(relay.tanh(relay.clip(x, 0, 1)), 0, 2)")
    entry = RELAY + 'patterns = [("npu.clip", is_op("clip")(wildcard()), lambda call: call.attrs.a_max < {})]'
    before, after = (write(tmp_path, f"below_{limit}.py", entry.format(limit)) for limit in (2, 3))
    cli("export", source, "--patterns", after, "--base-patterns", before, "-o", tmp_path / "a.md")
    assert re.findall(r"!\[(.*)\]", (tmp_path / "a.md").read_text()) == ["npu.clip, a new site"]


@pytest.mark.slow
def test_a_long_graph_keeps_the_first_node_to_differ_in_a_box_of_its_own():
    trace = record(BLOCKS.with_name("wrong_block.py"), verify_options=VerifyOptions())
    analysis, request = TraceAnalysis(trace), ViewRequest(ViewKind.NUMBERS)
    picture = Picture(render(analysis, Export(request), "a.svg")["a.svg"])
    picture.assert_fit_for_a_review()
    assert build_view(analysis, request).focus in {box.id for box in picture.nodes}


def test_a_folded_constant_is_not_said_to_have_other_values(tmp_path):
    source = f"{RELAY}\nmod = x + relay.broadcast_to(relay.const(np.arange(4, dtype='float32')), (4, 4))"
    analysis = TraceAnalysis(record(write(tmp_path, "fold.py", source), passes=["FoldConstant"]))
    assert "broadcast_to became a constant" in [change.message for change in analysis.diff("1").causes]


def test_a_png_is_within_the_limits_however_tall_its_graph(blocks):
    request = ViewRequest(step="0", level=Level.OPERATOR)
    picture = Image.open(io.BytesIO(render(TraceAnalysis(blocks), Export(request), "a.png")["a.png"]))
    assert picture.width <= 1800 and 2400 < picture.height <= 3600


def rendered(text):
    """As GitHub renders it, which keeps `details` and `sub`."""
    html = cmarkgfm.github_flavored_markdown_to_html(text, options=cmarkgfm.Options.CMARK_OPT_UNSAFE)
    return ElementTree.fromstring(f"<body>{html}</body>")


@pytest.mark.parametrize("kind", list(ViewKind))
def test_a_comment_renders_as_tables_or_lists_and_pictures_with_names_as_text(tmp_path, kind):
    verify_options = VerifyOptions() if kind is ViewKind.NUMBERS else None
    source = NASTY_SOURCE + "passes = [relay.transform.FuseOps(0)]" * (kind is ViewKind.BOUNDARIES)
    trace = record(write(tmp_path, "nasty.py", source), explain=True, verify_options=verify_options)
    files = render(TraceAnalysis(trace), Export(ViewRequest(kind)), "my comment.md")
    page = rendered(files["my comment.md"].decode())
    tags = {"body", "h3", "p", "table", "thead", "tbody", "tr", "th", "td", "code", "img", "sub"}
    needed = {"ul", "li", "img"} if kind is ViewKind.BOUNDARIES else {"table", "img"}
    assert needed <= {element.tag for element in page.iter()} <= tags | needed | {"details", "summary", "pre"}
    assert all(unquote(image.get("src")) in files for image in page.iter("img"))
    assert all("".join(cell.itertext()) for row in page.iter("tr") for cell in row[:3])
    assert kind is not ViewKind.DIFF or NASTY in "".join(page.itertext())


def test_a_comment_fits_github_however_long_its_rows_are(tmp_path):
    source = f"""{RELAY}
mod = relay.exp(relay.abs(x))
patterns = [(f"npu.k{{n}}" + "x" * 4000, is_op("exp")(is_op("abs")(is_constant()))) for n in range(24)]
"""
    cli("export", write(tmp_path, "long.py", source), "--view", "explain", "--no-pictures", "-o", tmp_path / "a.md")
    text = (tmp_path / "a.md").read_text()
    assert 50_000 < len(text) <= 65_536 and "Left out, to fit a GitHub comment" in text
    assert rendered(text).find("table") is not None and "![" not in text and not list(tmp_path.glob("*.png"))


def test_a_comment_on_one_entry_counts_and_draws_that_entry(tmp_path):
    cli("export", BLOCKS, "--pattern", "npu.exp_sum", "-o", tmp_path / "a.md")
    text = (tmp_path / "a.md").read_text()
    shown, _, folded = text.partition("<details>")
    assert shown.startswith("### `npu.exp_sum` has 12 matches.\n") and "clip" not in shown
    assert "In all, MergeComposite has 24 matches and 12 near misses" in folded


def test_a_comment_on_a_table_lists_only_the_entries_that_changed(tmp_path):
    source = write(tmp_path, "model.py", f"{RELAY}\nmod = relay.tanh(relay.exp(x))")
    table = RELAY + 'patterns = [(f"npu.k{n}", is_op("abs")(wildcard())) for n in range(23)]\n'
    before = write(
        tmp_path,
        "before.py",
        'from tvm.relay.dataflow_pattern import *\npatterns = [("npu.tanh", is_op("tanh")(wildcard()))]',
    )
    after = write(tmp_path, "after.py", table + 'patterns += [("npu.exp", is_op("exp")(wildcard()))]')
    cli("export", source, "--patterns", after, "--base-patterns", before, "-o", tmp_path / "a.md")
    shown, _, folded = (tmp_path / "a.md").read_text().partition("<details>")
    assert shown.startswith("### This change leaves as many operators on the host as before, 1 (`tanh` +1, `exp` -1).")
    assert re.findall(r"^\| `(npu\.\w+)`", shown, re.M) == ["npu.exp", "npu.tanh"] and "`npu.k22`" in folded


@pytest.mark.parametrize("suffix", ["passlens", "html", "md", "svg"])
def test_no_shared_file_holds_a_path_of_this_machine(tmp_path, suffix):
    folder = tmp_path / "my work"
    folder.mkdir()
    table = """
def check(call):
    return open(__file__.replace(".py", ".cfg"))

mod = relay.Call(relay.op.get("exp"), [x], span=tvm.ir.Span(tvm.ir.SourceName("/enc/l.0/Exp"), 0, 0, 0, 0))
patterns = [("npu.a", is_op("exp")(wildcard()), check)]
"""
    cli("export", write(folder, "model.py", RELAY + table), "--view", "explain", "-o", tmp_path / f"a.{suffix}")
    data = (tmp_path / f"a.{suffix}").read_bytes()
    if suffix == "html":
        data = base64.b64decode(re.search(rb'"stored": "([^"]*)', data)[1])
    text = (gzip.decompress(data) if suffix in ("html", "passlens") else data).decode()
    assert "model.py" in text and "model.cfg" in text and "/enc/l.0/Exp" in text
    assert tmp_path.name not in text and "my work" not in text


def test_a_relax_trace_holds_no_path_either(tmp_path):
    cli("export", ROOT / "examples/near_miss_relax.py", "-o", tmp_path / "a.passlens")
    text = gzip.decompress((tmp_path / "a.passlens").read_bytes()).decode()
    assert "near_miss_relax.py" in text and str(ROOT) not in text
