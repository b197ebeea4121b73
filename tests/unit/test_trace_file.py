"""Stored traces open whole, and a damaged one gets a message."""

import functools
import gzip
import json
import re
import resource
import signal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from released import FREE, corrected, differences, released
from support import ROOT, TRACES, in_process

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.trace import BadInput, trace_file
from passlens.passes.trace.files import write_atomically
from passlens.viz.diagram.view import Level, ViewKind, ViewRequest
from passlens.viz.page import payloads
from passlens.viz.page.ir_text import text_payload
from passlens.viz.page.messages import Question, Topic
from passlens.viz.page.node_history import node_history
from passlens.viz.page.summary import summary_of
from passlens.viz.reports.json.steps import trace_report

OLDEST, NEWEST = TRACES / "version-1.passlens", TRACES / f"version-{trace_file.VERSION}.passlens"
WITH_NUMBERS, WITH_SYMBOLS = TRACES / "version-2-numbers.passlens", TRACES / "version-2-types-relax.passlens"


def stored(data):
    return json.loads(gzip.decompress(data))["trace"]


def as_version_2(trace):
    """Undoes the migration by another road: each type back to its two texts, and the steps' fixes to their old name."""
    trace["types"] = {key: [ty.get("text", ""), ty.get("exact", "")] for key, ty in trace["types"].items()}
    for snapshot in trace["snapshots"].values():
        for name, (_, exact) in snapshot.get("definitions", {}).items():
            snapshot["definitions"][name] = exact
    for step in trace["steps"]:
        if "fixes" in step:
            step["remedies"] = step.pop("fixes")
    del trace["first_version"]
    return trace


def as_version_1(value):
    """Undoes the migration by another road: prose back to its string, and a fix back to its two fields."""
    if isinstance(value, list):
        return [as_version_1(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "pieces" in value:
        return "".join(f"`{piece['text']}`" if "kind" in piece else piece.get("text", "") for piece in value["pieces"])
    fix = {}
    for new in value.get("fixes", ()):
        fix["fix"] = {"text": new["released_text"], "verified": new["status"] == "verified"}
    return {**fix, **{key: as_version_1(item) for key, item in value.items() if key not in ("fixes", "is_far")}}


@pytest.mark.parametrize("path", sorted(TRACES.glob("version-1*")), ids=lambda path: path.stem)
def test_version_1_opens_whole(path):
    trace = trace_file.load(path)
    assert as_version_1(as_version_2(stored(trace_file.encode(trace)))) == stored(path.read_bytes())
    assert_every_view_shows(trace)


@pytest.mark.parametrize("path", sorted(TRACES.glob("version-2*")), ids=lambda path: path.stem)
def test_version_2_opens_whole(path):
    trace = trace_file.load(path)
    assert as_version_2(stored(trace_file.encode(trace))) == stored(path.read_bytes())
    assert_every_view_shows(trace)


def test_the_fixes_of_version_2_are_still_reported():
    found = json.loads(in_process("explain", TRACES / "version-2-fixes.passlens", "--boundaries", "--json")[1])
    assert '"verified"' in json.dumps(found)


def test_the_current_version_is_stored_as_it_was_read():
    assert stored(trace_file.encode(trace_file.load(NEWEST))) == stored(NEWEST.read_bytes())


def with_every_type(path, ty, folder):
    data = json.loads(gzip.decompress(path.read_bytes()))
    data["trace"]["types"] = dict.fromkeys(data["trace"]["types"], ty)
    (folder / "changed.passlens").write_bytes(gzip.compress(json.dumps(data).encode(), 1))
    return folder / "changed.passlens"


def tensor(*shape):
    return {"kind": "tensor", "shape": shape}


def nested(depth, inner, wrap):
    return functools.reduce(lambda value, _: wrap(value), range(depth), inner)


@pytest.mark.parametrize(
    ("ty", "message"),
    [
        (["4 float32", "4 float32"], "Expected `object`"),
        (tensor("4"), "Expected `int | object`"),
        (tensor({"kind": "Pow"}), "Invalid enum value 'Pow'"),
        (tensor({"kind": "Add", "operands": [1]}), "a dimension has the wrong operands"),
        (tensor(1 << 63), "a dimension does not fit in 64 bits"),
        (tensor(nested(50, 1, lambda size: {"kind": "Add", "operands": [size, 1]})), "a dimension nests too deeply"),
        (nested(50, tensor(), lambda ty: {"kind": "tuple", "fields": [ty]}), "a type nests too deeply"),
        ({"kind": "tuple", "shape": []}, "a type that is no tensor has a shape"),
        ({**tensor(), "fields": [tensor()]}, "a tensor has fields"),
        ({**tensor(), "bits": -8}, "impossible number of bits"),
    ],
)
def test_a_malformed_type_is_refused(ty, message, tmp_path):
    with pytest.raises(BadInput, match=re.escape(message)):
        trace_file.load(with_every_type(NEWEST, ty, tmp_path))


@pytest.mark.parametrize(
    ("path", "ty"),
    [
        (NEWEST, tensor(*[1 << 62] * 5000)),
        (NEWEST, tensor({"kind": "FloorDiv", "operands": [1, 0]}, -1, 0)),
        (WITH_SYMBOLS, ["(" * 5000 + ")" * 5000] * 2),
        (WITH_SYMBOLS, ["n float32", "Add(" * 5000 + "symbol0" + ", int64(1))" * 5000 + " float32"]),
        (WITH_SYMBOLS, ["x" * 5000, "x".join(["symbol0"] * 2000)]),
    ],
    ids=["huge", "no value", "deep tuple", "deep dimension", "many names"],
)
def test_an_extreme_type_is_measured_and_shown(path, ty, tmp_path):
    changed = with_every_type(path, ty, tmp_path)
    assert "work" in in_process("coverage", changed)[1]
    assert_every_view_shows(trace_file.load(changed))


@pytest.mark.parametrize("command", released("traces"))
def test_version_1_gives_the_released_answers_without_an_engine(command, monkeypatch):
    monkeypatch.chdir(ROOT)
    status, output = in_process(*command.split(), "--json", "--python", "/no/such/python")
    old = released("traces")[command]
    assert (status, list(differences(old["json"], json.loads(output), FREE | corrected(command)))) == (
        old["status"],
        [],
    )


def test_a_write_that_fails_half_way_leaves_the_old_file(tmp_path):
    path = tmp_path / "kept.passlens"
    path.write_bytes(b"old")
    handler, limits = signal.signal(signal.SIGXFSZ, signal.SIG_IGN), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(BadInput, match="cannot write .* File too large"):
            write_atomically(path, b"new" * 1000)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"old")


def test_a_trace_that_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(trace_file, "MAX_UNPACKED", 1000)
    with pytest.raises(BadInput, match="limit"):
        trace_file.load(OLDEST)


def assert_every_view_shows(trace):
    analysis = TraceAnalysis(trace)
    assert len(trace_report(analysis, trace.steps[-1]).steps) == len(summary_of(analysis).steps) - 1
    has_explanation = analysis.pattern_steps and analysis.steps[analysis.pattern_steps[-1]].explanation
    has = {ViewKind.EXPLAIN: has_explanation, ViewKind.NUMBERS: analysis.verdicts.steps}
    has[ViewKind.BOUNDARIES] = analysis.pass_reports.default(None) and analysis.pass_reports.chosen(None).listed
    for kind in (kind for kind in ViewKind if has.get(kind, True)):
        view = ViewRequest(kind, misses=True, level=Level.MODEL, site=1, entry=0)
        shown = payloads.Payloads(analysis).answer(Question(Topic.VIEW, view))
        text_payload(analysis, ViewRequest(kind, shown.path, function=shown.function))
        pane = shown.panes[-1]
        assert pane.layout.nodes
        for node in list(pane.nodes.values())[-2:]:
            node_history(analysis, node.stable_id)


def places(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [path, *(place for key, child in children for place in places(child, (*path, key)))]


PLACES = [
    (path, place)
    for path in (OLDEST, NEWEST, WITH_NUMBERS, WITH_SYMBOLS)
    for place in places(json.loads(gzip.decompress(path.read_bytes())))[1:]
]
OTHER_VALUES = [None, -1, 0, 1, 10**6, "", "x", "function", "apply", "field", "output", [], [0], [[]], {}]


def test_a_trace_with_one_value_changed_is_refused_on_opening_or_else_shows(tmp_path):
    outcomes = []

    @settings(derandomize=True, deadline=None, max_examples=400, database=None)
    @given(st.sampled_from(PLACES), st.sampled_from(OTHER_VALUES))
    def change_one(where, value):
        holder = data = json.loads(gzip.decompress(where[0].read_bytes()))
        *path, last = where[1]
        for key in path:
            holder = holder[key]
        holder[last] = value
        (tmp_path / "changed").write_bytes(gzip.compress(json.dumps(data).encode(), 1))
        try:
            trace = trace_file.load(tmp_path / "changed")
        except BadInput:
            outcomes.append("refused")
        else:
            assert_every_view_shows(trace)
            outcomes.append("shown")

    change_one()
    assert min(outcomes.count("refused"), outcomes.count("shown")) > 30


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(st.data())
def test_damaged_bytes_are_refused(tmp_path_factory, data):
    content = OLDEST.read_bytes()
    at = data.draw(st.integers(10, len(content) - 1))
    path = tmp_path_factory.getbasetemp() / "damaged.passlens"
    path.write_bytes(content[:at] + data.draw(st.sampled_from([b"", bytes([content[at] ^ 0x55]) + content[at + 1 :]])))
    with pytest.raises(BadInput, match="damaged"):
        trace_file.load(path)
