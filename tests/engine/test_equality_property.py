"""Snapshots hold every field that TVM compares. PASSLENS_TWINS sets how many pairs of modules are tried."""

from collections import Counter

import pytest
from support import SCRIPTS, counts

from passlens.passes.graph.diff.modules import diff_step
from passlens.passes.graph.equality import same_module
from passlens.passes.inputs.options import Options
from passlens.passes.trace import DialectName
from passlens.passes.workflows.runner import Runner


@pytest.mark.parametrize("twins", counts("PASSLENS_TWINS", 40, 80))
@pytest.mark.parametrize("dialect", list(DialectName))
def test_snapshots_differ_exactly_when_tvm_says_so_and_the_diff_says_where(dialect, twins):
    command = [str(SCRIPTS / "random_twins.py"), dialect, str(twins)]
    trace = Runner(Options(dialect=dialect)).record_script(command).trace
    steps, wrong = [step for step in trace.steps if step.name.startswith("twin ")], Counter()
    assert (len(steps), trace.notes) == (twins, [])
    for step in steps:
        changes = [change.message for change in diff_step(trace, step).causes]
        if same_module(trace, step.before, step.after) is not step.equal or "cannot see" in str(changes):
            wrong[(step.name, step.equal, *changes)] += 1
    verdicts = Counter(step.equal for step in steps)
    print(dialect, verdicts)
    assert not wrong, "\n".join(map(str, wrong))
    assert min(verdicts[True], verdicts[False]) >= 4
