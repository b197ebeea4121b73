"""The JSON of `verify`."""

from __future__ import annotations

from dataclasses import dataclass

from passlens.passes import trace as recorded
from passlens.passes.analysis.numerics.verdicts import CheckedStep
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.trace import Agreement, Mismatch, joined, numbers_of
from passlens.viz.reports import numerics
from passlens.viz.reports.json.common import JsonObject, Node, optional_node
from passlens.viz.reports.json.report import Report, header


@dataclass
class QuantisationSteps(JsonObject):
    """How two quantised tensors differ."""

    differing: int  # How many elements are a step or more apart.
    most: int  # The largest difference, in steps.
    bias: float  # The mean difference, in steps. It is negative if the second tensor is too low.


@dataclass
class Difference(JsonObject):
    """How two tensors differ."""

    error: float  # The largest difference, divided by the first tensor's largest magnitude.
    differing: int  # How many elements are further apart than is allowed.
    size: int  # How many elements there are.
    index: list[int]  # The index of the largest difference.
    before: str  # The first tensor's value at `index`.
    after: str  # The second tensor's value at `index`.
    within: list[list[int]]  # Each axis's first and last differing index. Empty if that is the whole tensor.
    steps: QuantisationSteps | None  # Null unless the tensors are quantised.


@dataclass
class ModelNode(JsonObject):
    """A node of a model file."""

    name: str  # The node's name. A node that has none goes by that of its first result.
    op: str  # Its operator, as the model's format has it, such as `LpPool` or `aten.add.Tensor`.


@dataclass
class FirstDifference(JsonObject):
    """The first pass and node that change the results. For a wrong import, the step is 0 and the model comes first."""

    step: int  # The number of the top-level step.
    path: str  # The full number of the pass, such as `3.1`.
    name: str  # The pass's name.
    since: str | None  # If several steps can only be named together, the first of them.
    mismatch: Mismatch  # In what the two modules differ.
    function: str  # The function whose result differs.
    op: str | None  # The operator of the first node that differs.
    error: float | None  # The output's error. An error that no number measures is the largest float.
    message: str  # All of this, as sentences.
    before: Node | None  # The first node that differs, in the pass's input.
    after: Node | None  # That node in the pass's result.
    changes: list[str]  # The changes that the pass made at that node.
    at_node: Difference | None  # How that node's values differ.
    output: int  # Which of the function's outputs is furthest off, from 0.
    at_output: Difference | None  # How that output's values differ.
    model_node: ModelNode | None  # For a wrong import, the model's first node whose difference reaches the results.


@dataclass
class VerifiedImport(JsonObject):
    """The module that TVM imported from a model file, compared with that file as its own framework runs it."""

    verdict: Agreement  # Whether the import keeps the model's results.
    reference: str | None  # What ran the model, such as `onnxruntime 1.23.2`.
    lacks_reference: bool  # True if the import was not checked because that is not installed.
    error: float | None  # The error of the output that is furthest off.
    limit: float | None  # The error that would be allowed. It is 0 if the verdict is that on the nodes, one by one.
    note: str | None  # A remark, such as why the import was not checked.
    inputs: str | None  # How the inputs were chosen.


@dataclass
class VerifiedStep(JsonObject):
    """One step, whose input and result were executed and compared."""

    step: int  # The step's number among its siblings.
    path: str  # The step's full number.
    name: str  # The pass's name.
    verdict: Agreement  # Whether the step keeps the results.
    error: float | None  # The error of the output that is furthest off.
    limit: float | None  # The error that would be allowed, for a difference of the same shape.
    note: str | None  # A remark, such as why the step could not be checked.
    inputs: str | None  # How the inputs were chosen, such as `1 made up from seed 0`.
    left_out: list[str]  # The calls that could not run. Both modules used the same stand-in for each.
    steps: list[VerifiedStep]  # The passes inside this one.


@dataclass
class VerifyReport(Report):
    """`verify --json`, and the result of `passlens.verify`."""

    verdict: Agreement  # The verdict on all steps together.
    message: str  # The verdict, as a sentence.
    first: FirstDifference | None  # Null unless a step differs.
    steps: list[VerifiedStep]  # The verdict on each step after step 0.
    imported: VerifiedImport | None  # The verdict on step 0. Null unless the source is a model file.


def _gap(gap: recorded.Difference) -> Difference:
    steps = QuantisationSteps(gap.steps.count, gap.steps.most, gap.steps.bias) if gap.steps else None
    within = [[*axis] for axis in gap.box]
    return Difference(gap.error, gap.beyond, gap.size, [*gap.index], *gap.values, within, steps)


def _first_difference(analysis: TraceAnalysis, checked: CheckedStep) -> FirstDifference:
    numbers, names = checked.numbers, numerics.node_names(analysis, checked)
    blamed, model = names[checked.blamed_side], numbers.model
    return FirstDifference(
        step=numbers_of(checked.path)[0],
        path=checked.path,
        name=checked.step.name,
        since=numbers.since or None,
        mismatch=numbers.mismatch,
        function=numbers.function,
        op=blamed.title if blamed else None,
        error=numbers.error,
        message=str(joined(" ", [numerics.headline(analysis), *numerics.sentences(analysis, checked)])),
        before=optional_node(names[0]),
        after=optional_node(names[1]),
        changes=[change.message for change in checked.changes],
        at_node=_gap(numbers.divergence.gap) if numbers.divergence else None,
        output=numbers.output or 0,
        at_output=_gap(numbers.gap) if numbers.gap else None,
        model_node=ModelNode(model.node, model.op) if model and model.node else None,
    )


def _import(numbers: recorded.Numbers) -> VerifiedImport:
    assert numbers.model
    return VerifiedImport(
        verdict=numbers.verdict,
        reference=numbers.model.reference or None,
        lacks_reference=numbers.model.lacks_reference,
        error=numbers.error,
        limit=numbers.limit,
        note=numbers.note or None,
        inputs=numbers.inputs or None,
    )


def _step(analysis: TraceAnalysis, checked: CheckedStep) -> VerifiedStep:
    numbers, verdicts = checked.numbers, analysis.verdicts
    children = (verdicts.steps[path] for path, _ in checked.step.nested(checked.path) if path in verdicts.steps)
    return VerifiedStep(
        step=numbers_of(checked.path)[-1],
        path=checked.path,
        name=checked.step.name,
        verdict=verdicts.shown_verdict(checked.path),
        error=numbers.error,
        limit=numbers.limit,
        note=numbers.note or numerics.inner_note(analysis, checked) or None,
        inputs=numbers.inputs or None,
        left_out=[*numbers.left_out],
        steps=[_step(analysis, child) for child in children],
    )


def verify_report(analysis: TraceAnalysis) -> VerifyReport:
    verdicts = analysis.verdicts
    outermost = (checked for path, checked in verdicts.steps.items() if path.rpartition(".")[0] not in verdicts.steps)
    return VerifyReport(
        *header(analysis),
        verdict=verdicts.verdict,
        message=str(numerics.headline(analysis)),
        first=_first_difference(analysis, verdicts.first) if verdicts.first else None,
        steps=[_step(analysis, checked) for checked in outermost if checked is not verdicts.imported],
        imported=_import(verdicts.imported.numbers) if verdicts.imported else None,
    )
