"""The JSON of a step that failed."""

from __future__ import annotations

from dataclasses import dataclass

from passlens.passes.analysis.failures.failure import Failure
from passlens.passes.protocol.failures import Property, Unfinished
from passlens.passes.trace.module_python import script_of
from passlens.viz.reports import captions, failures
from passlens.viz.reports.json.common import JsonObject, Node, node, optional_node
from passlens.viz.reports.json.patterns import Fix


@dataclass
class Matter(JsonObject):
    """Something about the node with which the pass raises, and without which TVM was seen not to."""

    property: Property  # What was changed.
    text: str  # What the node has, and the change with which it passed.


@dataclass
class FailingKernel(JsonObject):
    """The kernel, fused function or region that holds the node when the error comes."""

    name: str | None  # Null for a fused function that has no name yet.
    operators: list[Node]  # The operators of the input that it came from.


@dataclass
class Blame(JsonObject):
    """A fault in what the failing pass was given: its module, or a check function."""

    name: str | None  # The earlier pass that brought it about. Null if it came with the input, or is in a check.
    text: str  # What is wrong.


@dataclass
class FailedStep(JsonObject):
    """A pass, a build or an importer that raised, crashed or ran out of time."""

    step: int  # The step's number.
    name: str  # The pass's name.
    added: bool  # Whether passlens added the pass to your pipeline.
    error: str  # What went wrong, in full.
    message: str  # The line of that error that says most.
    inside: list[str]  # The passes inside the step that were running, the innermost last.
    raised_from: str | None  # The file and the line that raised, such as `layout.cc:417`.
    function: str | None  # The function in which the pass raises, if passlens found it.
    node: Node | None  # The node at which the pass raises, if passlens found it. For an importer, the model's own.
    operands: list[str]  # The types of that node's operands.
    attributes: dict[str, str]  # Its attributes. Of TVM's operators, only those that differ from their defaults.
    others: list[Node]  # The other calls that the excerpt needs.
    kernel: FailingKernel | None  # Null before the module is fused or lowered.
    matters: list[Matter]  # What about the node makes it raise. Each was tried on the excerpt.
    blame: Blame | None  # Null if nothing was found wrong with the pass's input.
    fix: Fix | None  # The best of `fixes`.
    fixes: list[Fix]  # Changes to the pipeline that get past the error. One is verified if the rest then runs.
    excerpt: str | None  # The smallest module that still raises, as TVM or ONNX prints it.
    script: str | None  # Python that makes the excerpt raise. Null if it does not raise once it has been printed.
    opset: str | None  # For an importer, the version that the model file is written in, such as `opset 18`.
    unsupported: dict[str, int]  # For an importer, the nodes of each operator that it has no converter for.
    ran_out: Unfinished | None  # The part of the search at which its budget ran out.


def _blame(failure: Failure) -> Blame | None:
    text, fault, stale = failures.blame(failure), failure.earlier_fault, failure.diagnosis.stale
    made_by = (fault[1].name if fault[1].before else None) if fault else stale and stale.made_by
    return Blame(made_by or None, str(text)) if text else None


def failed_step(failure: Failure) -> FailedStep:
    step, diagnosis, launch = failure.step, failure.diagnosis, failure.kernel
    reproducer, imported, matters = diagnosis.reproducer, step.failed_import, diagnosis.matters
    fixes = [
        Fix(
            str(failures.fix_words(failure, fix)),
            fix.verified,
            fix.status,
            fix.kind,
            None,
            [*fix.passes],
            [],
            None,
            None,
            None,
        )
        for fix in diagnosis.fixes
    ]
    return FailedStep(
        step=int(failure.path),
        name=step.name,
        added=step.is_added,
        error=step.error,
        message=captions.error_line(failure.message),
        inside=failure.inner_names,
        raised_from=diagnosis.raised_from or None,
        function=step.culprit.function if step.culprit else None,
        node=optional_node(failure.node),
        operands=failure.operands,
        attributes=failure.attributes,
        others=[*map(node, failure.others)],
        kernel=FailingKernel(launch.call.name or None, [*map(node, failures.kernel_operators(launch))])
        if launch
        else None,
        matters=[Matter(own.property, str(failures.matter_words(failure, own))) for own in matters],
        blame=_blame(failure),
        fix=next(iter(fixes), None),
        fixes=fixes,
        excerpt=reproducer.module.text if reproducer else None,
        script=script_of(failure.trace.dialect, reproducer) if reproducer and reproducer.still_raises else None,
        opset=(imported.version or None) if imported else None,
        unsupported={**imported.unsupported} if imported else {},
        ran_out=diagnosis.unfinished,
    )
