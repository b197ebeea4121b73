"""Tries each of passlens's abilities with the user's TVM, on a small example."""

from __future__ import annotations

import dataclasses
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.engine.listener import Listener
from passlens.passes.graph.op_counts import operator_counts
from passlens.passes.inputs.options import Options
from passlens.passes.inputs.sources import open_source
from passlens.passes.protocol.numerics import VerifyOptions
from passlens.passes.protocol.plan import Plan
from passlens.passes.trace import Agreement, BadInput, Cause, DialectName, Trace
from passlens.passes.workflows.runner import Runner

# These use only what every TVM release has. The pattern matches one exp, and nearly matches the other.
_EXAMPLES = {
    DialectName.RELAY: """
import numpy as np
import tvm
from tvm import relay
from tvm.relay.dataflow_pattern import is_op, wildcard

x, weight = relay.var("x", shape=(4, 4)), relay.const(np.eye(4, dtype="float32"))
mod = tvm.IRModule.from_expr(relay.exp(relay.multiply(relay.nn.dense(relay.exp(x + x), weight), x)))
patterns = [("npu.exp", is_op("exp")(is_op("add")(wildcard(), wildcard())))]
""",
    DialectName.RELAX: """
import numpy as np
from tvm import relax
from tvm.relax.dpl import is_op, wildcard
from tvm.script import ir as I, relax as R

WEIGHT = relax.const(np.eye(4, dtype="float32"))

@I.ir_module
class mod:
    @R.function
    def main(x: R.Tensor((4, 4), "float32")):
        with R.dataflow():
            y = R.exp(R.multiply(R.matmul(R.exp(R.add(x, x)), WEIGHT), x))
            R.output(y)
        return y

patterns = [("npu.exp", is_op("relax.exp")(is_op("relax.add")(wildcard(), wildcard())))]
""",
}


def abilities(python: str, dialect: DialectName, listener: Listener) -> Iterator[tuple[str, str]]:
    """Yields each ability with its error, which is empty if the ability works."""
    with tempfile.TemporaryDirectory(prefix="passlens-") as folder:
        (example := Path(folder, "example.py")).write_text(_EXAMPLES[dialect], encoding="utf-8")
        trials = _AbilityTrials(Options(python=python, dialect=dialect), str(example), Path(folder), listener)
        attempts: dict[str, Callable[[], None]] = {
            "records passes": trials.records,
            "explains patterns": trials.explains,
            "explains fusion": trials.fuses,
            "reads printed modules": trials.reads,
            "executes modules": trials.executes,
            "imports ONNX": trials.imports,
        }
        for ability, attempt in attempts.items():
            try:
                attempt()
            except BadInput as error:
                yield ability, str(error)
            else:
                yield ability, ""


def _expect(condition: object, message: str) -> None:
    if not condition:
        raise BadInput(message)


@dataclasses.dataclass
class _AbilityTrials:
    options: Options
    example: str
    folder: Path
    listener: Listener
    recorded: Trace | None = None

    def _trace(self, source: str, plan: Plan | None = None, options: Options | None = None) -> Trace:
        runner = Runner(options or self.options, plan, self.listener)
        recording = runner.record([open_source(source)])
        errors = [f"{step.name} failed. {step.error}" for step in recording.trace.steps if step.error]
        _expect(not errors and not recording.ended_badly, " ".join(errors or recording.trace.notes[-1:]))
        return recording.trace

    def records(self) -> None:
        self.recorded = self._trace(self.example)
        _expect(self.recorded.steps[0].after != self.recorded.steps[-1].after, "no pass changed the example")

    def explains(self) -> None:
        results = (
            TraceAnalysis(self._trace(self.example, Plan(explains=True))).chosen_explanation(None).step.explanation
        )
        causes = {miss.cause for result in results for miss in result.misses}
        _expect(causes and Cause.UNEXPLAINED not in causes, "its matcher does not behave as passlens expects")

    def fuses(self) -> None:
        report = TraceAnalysis(
            self._trace(self.example, Plan(fuses=True), dataclasses.replace(self.options, passes=[]))
        ).pass_reports.chosen(None)
        _expect(report.listed and not report.disagreements, "its FuseOps forms other groups than passlens expects")

    def reads(self) -> None:
        trace = self.recorded or self._trace(self.example)
        (self.folder / "dump.txt").write_text(trace.function(trace.steps[0].after, "main").text, encoding="utf-8")
        again = self._trace(str(self.folder / "dump.txt"))
        counts = [operator_counts(side, side.steps[0].after) for side in (trace, again)]
        _expect(counts[0] == counts[1], "what it printed loads as another module")

    def executes(self) -> None:
        for checked in TraceAnalysis(self._trace(self.example, Plan(verify=VerifyOptions()))).verdicts.main_line:
            _expect(checked.numbers.verdict is Agreement.SAME, checked.numbers.note or "the example's results differ")

    def imports(self) -> None:
        self._trace(str(Path(__file__).with_name("one_relu.onnx")))
