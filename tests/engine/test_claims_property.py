"""On random graphs and tables, TVM confirms every verdict, printed pattern, verified fix and reason.

PASSLENS_PAIRS sets how many cases the verdicts get, and PASSLENS_CLAIMS how many claims of the other kinds are judged.
"""

import functools
import itertools
import json
import os
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import pytest
from support import RELAX, SCRIPTS, counts, explained, write

from passlens.passes.analysis.patterns.explanations import Explanation
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.engine.interpreters import interpreter
from passlens.passes.engine.listener import Listener
from passlens.passes.inputs.options import Options
from passlens.passes.protocol.plan import Plan
from passlens.passes.trace import DialectName, Node, NodeKind
from passlens.passes.workflows.runner import Runner

FIRST, BATCH = int(os.environ.get("PASSLENS_FIRST_CASE", "0")), 60
ABOUT_THE_PASS = {"check", "claimed", "escape", "overlap"}
both_dialects = pytest.mark.parametrize("dialect", list(DialectName))
many_claims = pytest.mark.parametrize("wanted", counts("PASSLENS_CLAIMS", 15, 60))


class Run(NamedTuple):
    number: int
    explanation: Explanation
    truth: object

    @property
    def step(self):
        return self.explanation.step

    def node(self, position, node_id):
        graph = self.explanation.graph_of(position, "main")
        return graph.nodes[graph.find(node_id)].raw if graph.find(node_id) is not None else Node(NodeKind.VALUE)

    def span(self, position, node_id):
        """As it is shown, which is from the pass's input."""
        name = self.explanation.name_of(position, "main", node_id)
        return name.layer if name else ""

    def misses(self):
        return [(at, miss) for at, result in enumerate(self.step.explanation) for miss in result.misses]

    def __str__(self):
        table, trace = "\n".join(entry.source for entry in self.step.table), self.explanation.correspondence.trace
        return f"case {self.number}\n{trace.function(self.step.before, 'main').text}\n{table}\n{self.truth}"


def explained_runs(dialect, script, *arguments, fix_seconds=0):
    with tempfile.TemporaryDirectory() as folder:
        command = [str(SCRIPTS / script), dialect, *map(str, arguments), f"{folder}/truth"]
        trace = (
            Runner(Options(dialect=dialect, fix_seconds=fix_seconds), Plan(explains=True)).record_script(command).trace
        )
        assert trace.notes == []
        analysis, truths = TraceAnalysis(trace), json.loads(Path(command[-1]).read_text())
    return list(zip(map(analysis.explanation, analysis.pattern_steps), truths, strict=True))


@functools.lru_cache(maxsize=4)
def batch(dialect, first, count, fix_seconds):
    runs = explained_runs(dialect, "random_matches.py", first, count, fix_seconds=fix_seconds)
    return [Run(number, *run) for number, run in enumerate(runs, first)]


def batches(dialect, wanted, is_enough, fix_seconds=0):
    size, first = min(max(BATCH, wanted // 10), 500), FIRST
    while not is_enough():
        yield [run for run in batch(dialect, first, size, fix_seconds) if run.truth is not None]
        first += size


def followed(dialect, advice, folder):
    """By TVM alone."""
    (folder / "advice").write_text(json.dumps(advice))
    command = [SCRIPTS / "follow_advice.py", dialect, folder / "advice", folder / "truth"]
    subprocess.run([interpreter(dialect, None, Listener()), *command], cwd=folder, check=True)
    return json.loads((folder / "truth").read_text())


def stated_roots(run):
    """By entry and span: the sites at which the explanation says that TVM made a composite."""
    roots = []
    for entry, result in zip(run.step.table, run.step.explanation, strict=True):
        ids = [match.nodes[0] for match in result.sites]
        ids += [site[0] for miss in result.misses if "truncated composite" in str(miss.message) for site in miss.sites]
        assert len(ids) == result.matches, str(run)
        nodes = run.explanation.correspondence.trace.function(result.snapshot, "main").nodes
        roots += [(entry.name, nodes[int(node_id)].span) for node_id in ids]
    return sorted(roots)


@both_dialects
@pytest.mark.parametrize("pairs", counts("PASSLENS_PAIRS", 120, 600))
def test_verdicts_equal_the_real_pass(dialect, pairs):
    causes, wrong, size = Counter(), [], BATCH if pairs < 1000 else 1000
    for run in (run for first in range(FIRST, FIRST + pairs, size) for run in batch(dialect, first, size, 0)):
        found = Counter(miss.cause for _, miss in run.misses())
        causes += found + Counter(match=sum(result.matches for result in run.step.explanation))
        if run.truth is None:
            is_right = "error" in found
        else:
            is_right = stated_roots(run) == sorted((name, spans[-1]) for name, spans in run.truth)
        if "unexplained" in found or not is_right:
            wrong.append(str(run))
    print(dialect, pairs, "cases", dict(causes))
    assert not wrong, f"{len(wrong)} differ, such as " + "\n".join(wrong[:3])
    assert causes["match"] > pairs / 3
    assert {"op", "attr", "check", "overlap", "claimed", "identity", "constant"} <= set(causes)


@both_dialects
@pytest.mark.parametrize("pairs", counts("PASSLENS_PAIRS", 120, 600))
def test_a_funnel_never_rises_and_ends_at_the_count_of_the_real_pass(dialect, pairs):
    drops, size = Counter(), BATCH if pairs < 1000 else 1000
    for run in (run for first in range(FIRST, FIRST + pairs, size) for run in batch(dialect, first, size, 0)):
        made = Counter(name for name, _ in run.truth or ())
        nodes = run.explanation.correspondence.trace.function(run.step.before, "main").nodes
        for entry, result in zip(run.step.table, run.step.explanation) if run.truth is not None else ():
            first, *_, last = stages = result.funnel
            assert last.sites == made[entry.name], str(run)
            for before, stage in itertools.pairwise(stages):
                assert len(stage.lost) == before.sites - stage.sites >= 0, str(run)
                drops.update(result.misses[rank].cause for rank, _ in stage.lost)
            named = {piece.text for piece in first.text.pieces if piece.kind == "name"}
            calls = sum(node.kind == "call" and node.op in named for node in nodes)
            # Relay copies a node that two composites share, and in Relax two matches may start at one node.
            assert first.sites == calls or (first.sites > calls and made), str(run)
    assert {"op", "attr", "check", "overlap", "claimed", "identity", "constant"} <= set(drops)


@both_dialects
@many_claims
def test_a_printed_table_matches_what_the_original_matches(dialect, wanted, tmp_path):
    judged = []
    for runs in batches(dialect, wanted, lambda: len(judged) >= wanted):
        advice = [(run.number, {"sources": [entry.source for entry in run.step.table]}) for run in runs]
        for run, composites in zip(runs, followed(dialect, advice, tmp_path), strict=True):
            assert composites == run.truth, str(run)
        judged.extend(run.number for run in runs)
    print(dialect, len(judged), "tables")


@both_dialects
@many_claims
def test_a_verified_fix_applied_as_printed_gives_the_stated_counts_and_takes_its_site(dialect, wanted, tmp_path):
    kinds, wrong = Counter(), []
    for runs in batches(dialect, wanted, lambda: kinds.total() >= wanted, fix_seconds=300):
        claims = [
            (run, *entry_miss)
            for run in runs
            for entry_miss in run.misses()
            if entry_miss[1].fix and entry_miss[1].fix.verified
        ]
        advice = [(run.number, as_advice(position, miss.fix)) for run, position, miss in claims]
        for (run, position, miss), made in zip(claims, followed(dialect, advice, tmp_path), strict=True):
            made_counts, table = Counter(name for name, _ in made or ()), run.step.table
            site = {run.span(position, node) for part, node in miss.held if table[position].parts[part].kind == "call"}
            takes_site = any(name == table[position].name and site <= set(spans) for name, spans in made or ())
            if not takes_site or [made_counts[entry.name] for entry in table] != miss.fix.counts:
                wrong.append(f"{run}\nentry {position}, {site}: {miss.message}\n{miss.fix}\n{made}")
            kinds[miss.fix.kind] += 1
    print(dialect, dict(kinds))
    assert not wrong, f"{len(wrong)} are wrong, such as " + "\n".join(wrong[:3])
    assert {"pattern", "order"} <= set(kinds)


def as_advice(position, fix):
    changes = {"python": fix.python, "move_to": fix.position, "passes": fix.passes, "parameters": fix.parameters}
    return {"position": position, **changes}


def as_claim(run, position, miss):
    part, node = miss.failed[0][0], run.node(position, miss.failed[0][1])
    site = [run.span(position, node_id) for node_id in miss.sites[0]]
    named = [run.span(position, piece.node) for piece in miss.message.pieces if piece.node]
    return {
        "position": position,
        "part": part,
        "cause": miss.cause,
        "message": str(miss.message),
        "found": miss.found,
        "site": site,
        "root": site[0],
        "other": "".join(named[1:2]),
        "span": run.span(position, miss.failed[0][1]),
        "op": node.op,
        "arity": len(node.inputs) if node.kind == "call" else 0,
    }


@both_dialects
@many_claims
def test_without_its_stated_cause_a_site_matches_or_has_another(dialect, wanted, tmp_path):
    outcomes, wrong = Counter(), []
    for runs in batches(dialect, wanted, lambda: outcomes.total() >= wanted):
        stated = [(run, *entry_miss) for run in runs for entry_miss in run.misses() if is_judged(run, *entry_miss)][
            : max(wanted, 150)
        ]
        claims = [(run.number, as_claim(run, *rest)) for run, *rest in stated]
        (tmp_path / "claims").write_text(json.dumps(claims))
        again = explained_runs(dialect, "remove_causes.py", tmp_path / "claims")
        for (run, position, miss), (_, claim), second in zip(stated, claims, again, strict=True):
            outcome = outcome_of(Run(run.number, *second), position, miss, claim)
            outcomes[outcome] += 1
            if outcome not in ("matches", "another cause"):
                wrong.append(f"{outcome}: {run}\nentry {position}: {miss.message}\n{claim}\nthen {Run(0, *second)}")
    print(dialect, dict(outcomes))
    assert not wrong, f"{len(wrong)} are wrong, such as " + "\n".join(wrong[:6])
    assert min(outcomes["matches"], outcomes["another cause"]) > wanted / 10


def is_judged(run, position, miss):
    return (
        not miss.is_far
        and miss.cause not in ("error", "skipped")
        and run.node(position, miss.sites[0][0]).kind == "call"
    )


def outcome_of(second, position, miss, claim):
    sees_all_users = miss.cause != "dominator"  # DFPattern.match sees only what lies above the site
    if sees_all_users and second.truth["matched_before"] != (miss.cause in ABOUT_THE_PASS):
        return "TVM's matcher disagrees"
    name, result = second.step.table[position].name, second.step.explanation[position]
    if any(made == name and claim["root"] in spans for made, spans in second.truth["composites"] or ()):
        return "matches"
    if second.truth["composites"] is None and any(later.cause == "error" for _, later in second.misses()):
        return "another cause"
    taken = set(claim["site"][: miss.taken[0]])
    here = [
        later
        for later in result.misses
        if any(second.span(position, node) in taken for site in later.sites for node in site)
    ]
    if not here and any(made == name and taken & set(spans) for made, spans in second.truth["composites"] or ()):
        return "another cause"  # the entry now takes some of its operators in another match
    if not here:
        return "no cause"
    is_same = all((later.message, later.failed[0][0]) == (miss.message, miss.failed[0][0]) for later in here)
    is_there_twice = len(miss.failed) > 1 and miss.failed[0][1] in (node for _, node in miss.failed[1:])
    return "the same cause" if is_same and not is_there_twice else "another cause"


def test_an_overlap_that_leaves_a_truncated_composite_is_not_merged_with_one_that_leaves_none():
    [run] = batch(DialectName.RELAX, 40225, 1, 0)
    assert stated_roots(run) == sorted((name, spans[-1]) for name, spans in run.truth)


def test_a_field_that_reaches_the_site_through_an_earlier_composite_is_claimed(tmp_path):
    text = """
@I.ir_module
class mod:
    @R.function
    def main(pair: R.Tuple(T4, T4)):
        with R.dataflow():
            field = pair[0]
            result = R.subtract(R.nn.relu(field), field)
            R.output(result)
        return result

patterns = [
    ("npu.relu", is_op("relax.nn.relu")(is_tuple_get_item(wildcard(), 0))),
    ("npu.subtract", is_op("relax.subtract")(wildcard(), is_tuple_get_item(wildcard(), 0))),
]
"""
    result = explained(write(tmp_path, "model.py", RELAX + text))["npu.subtract"]
    assert (result.matches, [miss.cause for miss in result.misses]) == (0, ["claimed"])
