"""Edits and fixes as the page sends them, on a real engine. tests/browser/test_editor.py has the page itself."""

import time
from contextlib import contextmanager

import msgspec
import pytest
from editing import LAYERS, counted_on_bare_tvm
from support import RELAY, cli, explained, slow, write

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.inputs.options import Options
from passlens.passes.trace import BadInput, trace_file
from passlens.viz.diagram.view import ViewKind, ViewRequest
from passlens.viz.export.files import Export, render
from passlens.viz.page.editor_messages import EditRequest, FixRequest, PythonRequest, TableRow
from passlens.viz.server.edited_documents import EditedDocuments
from passlens.viz.server.editing import as_python, table_payload
from passlens.viz.server.workspace import Workspace

DENSE = 'is_op("nn.dense")(wildcard(), wildcard())'
# Of 6 dense layers, 5 have a constant weight, 4 of those a bias, and 3 of those a relu. One is too wide for the check.
NARROWING = f"""{RELAY}
def layer(x, size, units=4, is_bound=True, bias=True, relu=True):
    weight = relay.const(np.ones((units, size), "float32")) if is_bound else relay.var("w", shape=(units, size))
    y = relay.nn.dense(x, weight, units)
    y = relay.nn.bias_add(y, relay.const(np.ones(units, "float32"))) if bias else relay.tanh(y)
    return relay.nn.relu(y) if relu else relay.sigmoid(y)

y = layer(layer(layer(x, 4, is_bound=False), 4, bias=False), 4, relu=False)
mod = relay.transform.InferType()(tvm.IRModule.from_expr(layer(layer(layer(y, 4), 4), 4, units=8)))
dense = is_op("nn.dense")(wildcard(), is_constant())
whole = is_op("nn.relu")(is_op("nn.bias_add")(dense, wildcard()))

def is_narrow(relu):
    return int(relu.checked_type.shape[1]) < 8
"""


def ended(document):
    deadline = time.monotonic() + 200
    while document.is_running and time.monotonic() < deadline:
        time.sleep(0.01)
    assert (document.is_running, document.error) == (False, "")
    return document


@contextmanager
def opened(source, **options):
    with Workspace(Options(**options), print) as workspace:
        yield EditedDocuments(workspace), ended(workspace.open([str(source)], None, None, watch=False))


def edited(documents, document, position, **changes):
    table = table_payload(document, None)
    rows = [*table.rows]
    rows[position] = msgspec.structs.replace(rows[position], **changes)
    return documents.edit(document, EditRequest(table.key, rows, rows[position].id))


def step_of(document):
    return trace_file.load(document.trace_path()).find(table_payload(document, None).step)[1]


def with_fix(documents, document, position):
    misses = step_of(document).explanation[position].misses
    rank = next(rank for rank, miss in enumerate(misses) if miss.fix and miss.fix.verified)
    request = FixRequest(table_payload(document, None).step, position, rank)
    applied = documents.apply_fix(document, document.revision, request)
    assert documents.apply_fix(document, document.revision, request) is applied
    assert [result.matches for result in step_of(ended(applied)).explanation] in (
        misses[rank].fix.counts,
        misses[rank].fix.counts[::-1],
    )
    return applied


def copied(document, entry=None):
    return as_python(document, PythonRequest(table_payload(document, None).key, entry))


def test_the_funnel_counts_the_sites_that_survive_each_part_and_leads_to_each_lost_one(tmp_path):
    result = explained(write(tmp_path, "model.py", NARROWING + 'patterns = [("npu.fc", whole, is_narrow)]'))["npu.fc"]
    assert [
        (stage.sites, str(stage.text), [result.misses[rank].cause for rank, _ in stage.lost]) for stage in result.funnel
    ] == [
        (6, "nn.dense in the model", []),
        (5, "with a constant as operand 1", ["constant"]),
        (4, "followed by nn.bias_add", ["op"]),
        (3, "followed by nn.relu", ["op"]),
        (2, "past the check", ["check"]),
        (2, "taken", []),
    ]


def test_a_site_whose_user_matches_by_its_other_operand_is_not_said_to_lack_that_user(tmp_path):
    text = """
mod = tvm.IRModule.from_expr(relay.exp(x) + relay.exp(relay.abs(x)))
patterns = [("npu.a", is_op("add")(is_op("exp")(wildcard()), wildcard()))]
"""
    funnel = explained(write(tmp_path, "model.py", RELAY + text))["npu.a"].funnel
    assert [(stage.sites, str(stage.text)) for stage in funnel[1:-1]] == [
        (2, "followed by add"),
        (1, "that overlap no other match"),
    ]


def test_edits_keep_the_check_and_the_reasons_above_them_and_a_mistake_has_its_place(tmp_path):
    table = 'patterns = [("npu.fc", whole, lambda relu: is_narrow(relu)), ("npu.tanh", is_op("tanh")(wildcard()))]'
    model = write(tmp_path, "my-model.py", NARROWING + table)
    with opened(model) as (documents, first):
        draft = edited(documents, first, 1, text='is_op("exp")(wildcard())')
        assert edited(documents, draft, 1, text='x = wildcard()\nis_op("sigmod")(x)') is draft
        assert ended(draft).editing.mistake.start == 21 and "Did you mean sigmoid?" in draft.editing.mistake.message
        ended(edited(documents, draft, 1, text=DENSE))
        assert (draft.editing.mistake, draft.editing.shown, table_payload(draft, None).matches) == (None, 3, [2, 4])
        kept, before = step_of(draft).explanation[0], step_of(first).explanation[0]
        assert [miss.message for miss in kept.misses] == [miss.message for miss in before.misses]
        assert {len(fix.counts) for miss in kept.misses for fix in miss.fixes if fix.verified} == {1}  # not tried again
        ended(edited(documents, draft, 0, text=f'is_op("nn.bias_add")({DENSE}, wildcard())', name="dsp.fc"))
        assert table_payload(draft, None).matches == [4, 2] and table_payload(draft, None).matches_before == [2, 1]
        assert not any(result.is_pending for result in step_of(draft).explanation)
        assert counted_on_bare_tvm("relay", model, copied(draft).python, tmp_path) == {"dsp.fc": 4, "npu.tanh": 2}
        assert trace_file.load(draft.trace_path()).find("AnnotateTarget")[1].targets == ["dsp", "npu"]
        assert table_payload(ended(edited(documents, draft, 0, is_on=False)), None).matches == [6]
        assert table_payload(first, None).matches == [2, 1] and model.read_text().endswith(table)


def test_a_pass_goes_inside_a_sequential_and_a_parameter_is_bound_and_an_entry_moves(tmp_path):
    text = f"""{RELAY}
y = relay.nn.relu(relay.nn.dropout(relay.nn.dense(x, relay.const(np.ones((4, 4), "float32")))))
mod = tvm.IRModule.from_expr(relay.tanh(relay.exp(relay.abs(y) * relay.var("w", shape=(4, 4)))))
weights = [{{"w": np.ones((4, 4), "float32")}}]
rows = [
    ("npu.exp", is_op("exp")(wildcard())),
    ("npu.exp_tanh", is_op("tanh")(is_op("exp")(wildcard()))),
    ("npu.fc", is_op("nn.relu")({DENSE})),
    ("npu.scale", is_op("multiply")(is_op("abs")(wildcard()), is_constant())),
]
passes = [tvm.transform.Sequential([relay.transform.InferType(), relay.transform.MergeComposite(rows)], name="mine")]
"""
    model = write(tmp_path, "model.py", text)
    with opened(model) as (documents, document):
        document = with_fix(documents, with_fix(documents, document, 2), 3)
        inner = trace_file.load(document.trace_path()).find("mine")[1].children
        assert [step.name for step in inner if step.name != "InferType"] == [
            "SimplifyInference",
            "BindMadeUpValues",
            "MergeComposite",
        ]
        assert "with made-up values" in str(document.editing.applied)
        moved = ended(
            documents.apply_fix(document, document.revision, FixRequest(table_payload(document, None).step, 1, 0))
        )
        assert [(entry.name, own.matches) for entry, own in zip(step_of(moved).table, step_of(moved).explanation)][
            :2
        ] == [("npu.exp_tanh", 1), ("npu.exp", 0)]
        assert counted_on_bare_tvm("relay", model, copied(moved).python, tmp_path) == {
            "npu.exp_tanh": 1,
            "npu.fc": 1,
            "npu.scale": 1,
        }
        with pytest.raises(BadInput, match="no verified fix"):
            documents.apply_fix(moved, moved.revision, FixRequest(table_payload(moved, None).step, 0, 7))


RELAX_TABLE = """
from tvm.relax.transform import FusionPattern

def table():
    def is_first(context):
        return isinstance(context.annotated_expr["x"], relax.Var)

    x = wildcard()
    return [FusionPattern("npu.matmul", is_op("relax.matmul")(x, wildcard()), {"x": x}, is_first)]

passes = [relax.transform.FuseOpsByPattern(table())]
"""


def test_a_relax_entry_keeps_its_annotations_and_a_check_that_has_no_name_of_its_own(tmp_path):
    model = write(tmp_path, "model.py", LAYERS["relax"] + RELAX_TABLE)
    with opened(model) as (documents, document):
        [row] = table_payload(document, None).rows
        draft = ended(edited(documents, document, 0, text=row.text + '\npattern = is_op("relax.astype")(pattern)'))
        assert table_payload(draft, None).matches == [1]
        assert counted_on_bare_tvm("relax", model, copied(draft, row.id).python, tmp_path) == {"npu.matmul": 1}


@pytest.mark.parametrize("table", ["arm_compute_lib", slow("dnnl")])
def test_a_table_that_tvm_ships_is_edited_inside_its_own_pipeline(table, tmp_path):
    model = write(tmp_path, "model.py", NARROWING)
    with opened(model, patterns=table, fix_seconds=0) as (documents, document):
        payload = table_payload(document, None)
        rows = [TableRow(1000, f"{table}.tanh", 'is_op("tanh")(wildcard())', None, True), *payload.rows]
        draft = ended(documents.edit(document, EditRequest(payload.key, rows, 1000)))
        counts = {row.name: count for row, count in zip(rows, table_payload(draft, None).matches) if count}
        assert counts[f"{table}.tanh"] == 1 and (reply := copied(draft)).warning == ""
        assert counted_on_bare_tvm("relay", model, reply.python, tmp_path) == counts


def test_a_table_that_a_users_own_pass_builds_is_edited_and_a_check_with_no_name_is_said(tmp_path):
    text = """
@tvm.transform.module_pass(opt_level=0)
def mine(mod, _):
    return relay.transform.MergeComposite([("npu.fc", whole, lambda _: True)])(relay.transform.InferType()(mod))

passes = [mine]
"""
    with opened(write(tmp_path, "model.py", NARROWING + text), fix_seconds=0) as (documents, document):
        draft = ended(edited(documents, document, 0, text=DENSE))
        assert table_payload(draft, None).matches == [6]
        assert "npu.fc" in copied(draft).warning and "YOUR_FUNCTION" in copied(draft).python


def test_what_was_typed_stays_in_the_editor_when_the_table_changes_in_its_file(tmp_path):
    model = write(tmp_path, "model.py", NARROWING + 'patterns = [("npu.fc", whole)]')
    with opened(model, fix_seconds=0) as (documents, document):
        draft = ended(edited(documents, document, 0, text=DENSE))
        write(tmp_path, "model.py", NARROWING + 'patterns = [("npu.fc", dense)]')
        table = table_payload(ended(documents.workspace.start(draft)), None)
        assert ([row.is_on for row in table.rows], table.rows[1].text, table.matches) == ([True, False], DENSE, [5])
        assert table_payload(ended(edited(documents, draft, 1, is_on=True)), None).matches == [5, 1]
        assert not any("left out" in note for note in trace_file.load(draft.trace_path()).notes)


def test_a_fix_keeps_the_users_names_and_comments_and_an_export_says_that_the_table_was_edited(tmp_path):
    model = write(tmp_path, "model.py", LAYERS["relay"] + 'patterns = [("npu.fc", is_op("exp")(wildcard()))]')
    text = 'w = wildcard()  # a note\nmine = is_op("nn.dense")(wildcard(), w)\nis_op("nn.relu")(mine)'
    with opened(model) as (documents, document):
        applied = with_fix(documents, ended(edited(documents, document, 0, text=text)), 0)
        lines = table_payload(applied, None).rows[0].text.splitlines()
        assert lines[:3] == ["# a note", "w = wildcard()", 'mine = is_op("nn.dense")(wildcard(), w)']
        assert trace_file.load(applied.trace_path()).source.endswith("model.py, with an edited table")
        mistake = ended(edited(documents, applied, 0, text='is_op("nn.relu")(is_op("cast"))')).editing.mistake
        assert (mistake.start, mistake.end) == (17, 30) and "Give it operands" in mistake.message


def test_odd_patterns_get_no_false_words_and_a_site_that_only_the_funnel_has_can_be_exported(tmp_path):
    table = """patterns = [
    ("npu.bare", is_op("nn.bias_add")(is_op("nn.dense"), wildcard())),
    ("npu.far", is_op("floor")(is_op("log")(is_op("abs")(is_op("erf")(is_op("sigmoid")(wildcard())))))),
    ("npu.any", is_constant()),
]
passes = [relay.transform.MergeComposite(patterns)]
"""
    model, trace = write(tmp_path, "model.py", NARROWING + table), tmp_path / "run.passlens"
    assert cli("export", model, "--patterns", "dnnl", "--fix-seconds", 0, "-o", trace).returncode == 0
    analysis = TraceAnalysis(trace_file.load(trace))
    assert "--patterns is not used" in analysis.trace.notes[0]
    bare, far, anything = analysis.find("1")[1].explanation
    assert "the operator itself and matches no call" in str(bare.misses[0].message) and anything.funnel == []
    [(rank, _)] = far.funnel[1].lost
    assert far.misses[rank].only_in_funnel
    comment = render(analysis, Export(ViewRequest(ViewKind.EXPLAIN, "1", entry=1, miss=rank)), "a.md")["a.md"]
    assert "Expected `erf` after `sigmoid`" in comment.decode()


def test_alternatives_and_optional_parts_get_true_lines_and_count_a_site_once(tmp_path):
    table = """
bias = is_op("nn.bias_add")(dense, wildcard())
either = dense.has_attr({"units": 8}) | dense.has_attr({"units": 5})
patterns = [
    ("npu.wide", is_op("tanh")(either)),
    ("npu.fc", whole),
    ("npu.late", bias.optional(is_op("nn.relu"))),
]
"""
    results = explained(write(tmp_path, "model.py", NARROWING + table))
    stage = results["npu.wide"].funnel[2]
    assert (stage.sites, str(stage.text)) == (1, 'with has_attr({"units": 8}) or with has_attr({"units": 5})')
    late = results["npu.late"]
    [claimed] = (miss for miss in late.misses if miss.cause == "claimed")
    assert claimed.count == len(late.funnel[-2].lost) == 3
