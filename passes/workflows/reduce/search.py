"""Searches for a smaller module and pipeline with the same fault. Stopped at any time, it has a valid result."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from passlens.passes.graph import op_counts
from passlens.passes.graph.functions import is_outlined, own_entry_names, reached_from
from passlens.passes.protocol.candidate import Bypass, Candidate, Cut, Keep, ModuleText, Promote
from passlens.passes.protocol.records import CandidateBuilt
from passlens.passes.trace import LEAVES, Node, NodeKind, SnapshotKey, Trace
from passlens.passes.workflows.recording import Recording
from passlens.passes.workflows.reduce import texts
from passlens.passes.workflows.reduce.faults import Fault

RADII = (0, 1, 2, 4, 8)  # how many calls to keep around the fault, tried in this order
MAX_PROMOTED = 12


@dataclass
class FaultyCase:
    """A candidate that has been seen to have the fault."""

    prepared: int  # how many of the pipeline's passes have already been applied to its module
    candidate: Candidate
    recording: Recording
    fault: Fault

    @property
    def built(self) -> CandidateBuilt:
        assert self.recording.built
        return self.recording.built

    @property
    def passes(self) -> list[int]:
        """The passes up to and including the faulty one."""
        chosen = self.candidate.passes
        return [*(range(len(self.recording.origins)) if chosen is None else chosen)][: self.fault.number]

    @property
    def operators(self) -> int:
        return operators_in(self.recording.trace, self.recording.trace.steps[0].after)

    @property
    def size(self) -> tuple[int, int]:
        return self.operators, len(self.passes)

    @property
    def entry_nodes(self) -> list[Node]:
        trace = self.recording.trace
        return trace.function(trace.steps[0].after, self.built.entry).nodes

    @property
    def learnt_scalars(self) -> list[str]:
        written = self.candidate.written
        return texts.learnt_scalars(written.text, self.recording.trace.dialect) if written else []

    def with_cut(self, edit: Cut) -> Candidate:
        return Candidate(self.passes, [*self.candidate.cuts, edit])


def operators_in(trace: Trace, snapshot: SnapshotKey) -> int:
    own = trace.snapshots[snapshot].functions.keys() - set(trace.snapshots[snapshot].prelude)
    return sum(op_counts.operator_counts(trace, snapshot, name).total() for name in own)


Attempt = Callable[[int, Candidate], FaultyCase | None]


class Search:
    def __init__(self, start: FaultyCase, attempt: Attempt) -> None:
        self.case = start
        self.attempt = attempt

    def _take(self, candidate: Candidate) -> bool:
        found = self.attempt(self.case.prepared, candidate)
        if found is None or found.operators > self.case.operators:
            return False
        self.case = found
        return True

    def _take_first(self, cuts: Iterator[Cut]) -> bool:
        return any(self._take(self.case.with_cut(edit)) for edit in cuts)

    def shrink(self) -> None:
        self._take_first(self._around_the_fault())
        size = None
        while size != self.case.size:
            size = self.case.size
            self._take_first(self._promotions())
            self._drop_calls()
            self._drop_passes()
            while self._take_first(self._bypasses()):
                pass

    def _around_the_fault(self) -> Iterator[Cut]:
        """Cuts that keep only the fault's neighbourhood. Its positions are valid only in its own step's input."""
        case = self.case
        calls, near = set(case.built.calls), set(case.fault.near)
        if not near <= calls or case.fault.step.before != case.recording.trace.steps[0].after:
            return
        operands = {call: _operand_calls(case.entry_nodes, call) & calls for call in calls}
        tried: set[frozenset[int]] = {frozenset(), frozenset(calls)}
        for radius in RADII:
            upstream = around = near
            for _ in range(radius):
                upstream = upstream.union(*(operands[call] for call in upstream))
                users = {call for call in calls if operands[call] & around}
                around = around.union(users, *(operands[call] for call in around))
            for kept in (frozenset(upstream), frozenset(around)):
                if kept in tried:
                    continue
                tried.add(kept)
                yield Keep(tuple(sorted(kept)))

    def _promotions(self) -> Iterator[Cut]:
        """Cuts that make one function, global or inner, the module's entry."""
        trace = self.case.recording.trace
        snapshot = trace.snapshots[trace.steps[0].after]
        entries = own_entry_names(trace, trace.steps[0].after)
        found: list[tuple[str, int]] = []
        for name in (name for name in snapshot.functions if name not in snapshot.prelude):
            nodes = trace.function(trace.steps[0].after, name).nodes
            reached = reached_from(trace, trace.steps[0].after, name)
            is_all = name == self.case.built.entry and reached >= snapshot.functions.keys()
            if nodes[-1].kind is NodeKind.FUNCTION and not is_all:
                found.append((name, len(nodes) - 1))
            found += [(name, position) for position, node in enumerate(nodes[:-1]) if is_outlined(trace, node)]
        for name, position in sorted(found, key=lambda place: place[0] not in entries)[:MAX_PROMOTED]:
            yield Promote(name, position, keeps_attrs=False)
            if is_outlined(trace, trace.function(trace.steps[0].after, name).nodes[position]):
                yield Promote(name, position, keeps_attrs=True)

    def _drop_calls(self) -> None:
        """Drops runs of calls that halve in length, last first: cutting an output leaves the other values the same."""
        length = (len(self.case.built.calls) + 1) // 2
        while length:
            end = len(self.case.built.calls)
            while end > 0:
                calls, start = self.case.built.calls, max(end - length, 0)
                if kept := (*calls[:start], *calls[end:]):
                    self._take(self.case.with_cut(Keep(kept)))
                end = start
            length = min(length // 2, len(self.case.built.calls))

    def _drop_passes(self) -> None:
        *earlier, last = self.case.passes or [-1]
        if len(earlier) > 1 and self._take(replace(self.case.candidate, passes=[last])):
            return
        for dropped in reversed(earlier):
            self._take(replace(self.case.candidate, passes=[other for other in self.case.passes if other != dropped]))

    def _bypasses(self) -> Iterator[Cut]:
        """Cuts that replace a call by an operand of the same type, which keeps its neighbours connected."""
        calls = self.case.built.calls
        for call in calls if len(calls) > 2 else ():
            nodes = self.case.entry_nodes
            for index, operand in enumerate(nodes[call].inputs):
                if nodes[operand].type == nodes[call].type and nodes[operand].kind not in LEAVES:
                    yield Bypass(call, index)

    def _take_text(self, written: ModuleText) -> bool:
        return self._take(Candidate(self.case.passes, self.case.candidate.cuts, written))

    def write_out(self) -> None:
        """Turns the module into text, with random weights if the fault allows. If text loses the fault, into JSON."""
        self._take(Candidate(self.case.passes, self.case.candidate.cuts, wants_text=True))
        if written := self.case.built.written:
            any(map(self._take_text, [*texts.with_made_up_weights(written), written]))
        if not self.case.candidate.written:
            self._take(Candidate(self.case.passes, self.case.candidate.cuts, wants_json=True))
        elif scalars := self.case.learnt_scalars:
            self._make_up(scalars)

    def _make_up(self, scalars: list[str]) -> None:
        if written := self.case.candidate.written:
            self._take_text(texts.with_made_up_scalars(written, self.case.recording.trace.dialect, scalars))

    def simplify_text(self) -> None:
        for number in range(len(self.case.candidate.written.constants) if self.case.candidate.written else 0):
            if (written := self.case.candidate.written) and not written.constants[number].draw:
                any(map(self._take_text, texts.with_made_up_weights(written, only=number)))
        for scalar in self.case.learnt_scalars:
            self._make_up([scalar])
        trace = self.case.recording.trace
        for size in texts.sizes_in(trace, trace.steps[0].after):
            if written := self.case.candidate.written:
                any(map(self._take_text, texts.with_smaller(written, size)))


def _operand_calls(nodes: list[Node], call: int) -> set[int]:
    """The positions that a call takes values from, through tuples, fields and aliases."""
    found = list(nodes[call].inputs)
    for position in found:
        if nodes[position].kind in (NodeKind.TUPLE, NodeKind.FIELD, NodeKind.ALIAS):
            found += nodes[position].inputs
    return set(found)
