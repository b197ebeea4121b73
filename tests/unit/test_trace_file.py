"""Stored traces open whole, and a damaged one gets a message."""

import gzip
import json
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
from passlens.passes.trace.migrations import VERSION
from passlens.viz.diagram.view import ViewKind, ViewRequest
from passlens.viz.page import payloads
from passlens.viz.page.ir_text import text_payload
from passlens.viz.page.messages import Question, Topic
from passlens.viz.page.trail import trail
from passlens.viz.reports.json_reports import info_json

OLDEST, NEWEST = TRACES / "version-1.passlens", TRACES / f"version-{VERSION}.passlens"
WITH_NUMBERS = TRACES / "version-2-numbers.passlens"


def stored(data):
    return json.loads(gzip.decompress(data))["trace"]


def as_version_1(value):
    """Undoes the migration by another road: prose back to its string, and a fix back to its two fields."""
    if isinstance(value, list):
        return [as_version_1(each) for each in value]
    if not isinstance(value, dict):
        return value
    if "pieces" in value:
        return "".join(f"`{each['text']}`" if "kind" in each else each.get("text", "") for each in value["pieces"])
    fix = {}
    for each in value.get("fixes", ()):
        fix["fix"] = {"text": each["released_text"], "verified": each["status"] == "verified"}
    added = ("fixes", "is_far", "first_version")
    return {**fix, **{key: as_version_1(each) for key, each in value.items() if key not in added}}


@pytest.mark.parametrize("path", sorted(TRACES.glob("version-1*")), ids=lambda path: path.stem)
def test_version_1_opens_whole(path):
    trace = trace_file.load(path)
    assert as_version_1(stored(trace_file.encode(trace))) == stored(path.read_bytes())
    assert_every_view_shows(trace)


@pytest.mark.parametrize("path", [NEWEST, WITH_NUMBERS], ids=lambda path: path.stem)
def test_the_current_version_is_stored_as_it_was_read(path):
    assert stored(trace_file.encode(trace_file.load(path))) == stored(path.read_bytes())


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
    assert len(info_json(analysis, trace.steps[-1])["steps"]) == len(payloads.summary(analysis).steps) - 1
    has_explanation = analysis.pattern_steps and analysis.steps[analysis.pattern_steps[-1]].explanation
    has = {ViewKind.EXPLAIN: has_explanation, ViewKind.NUMBERS: analysis.verdicts.steps}
    has[ViewKind.BOUNDARIES] = analysis.pass_reports.default(None) and analysis.pass_reports.chosen(None).listed
    for kind in (each for each in ViewKind if has.get(each, True)):
        view = ViewRequest(kind, misses=True, glance=True, site=1, entry=0)
        shown = payloads.Payloads(analysis).answer(Question(Topic.VIEW, view))
        text_payload(analysis, ViewRequest(kind, shown.path, function=shown.function))
        pane = shown.panes[-1]
        assert pane.layout.nodes
        for node in list(pane.nodes.values())[-2:]:
            trail(analysis, node.lasting)


def places(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [path, *(each for key, child in children for each in places(child, (*path, key)))]


PLACES = [
    (path, place)
    for path in (OLDEST, NEWEST, WITH_NUMBERS)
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
