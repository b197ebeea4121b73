"""A pass that raises on one random property of one node has both named. The planting script is the oracle."""

import json

import pytest
from support import SCRIPTS, counts, record, write

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.trace import DialectName

SOURCE = """
import json, runpy

mod, passes, *truth = runpy.run_path({script!r})["case"]({dialect!r}, {seed})
with open({truth!r}, "w") as file:
    json.dump(truth, file)
"""


@pytest.mark.parametrize("cases", counts("PASSLENS_ERRORS", 1, 45))
@pytest.mark.parametrize("dialect", DialectName)
def test_the_node_and_the_property_are_named_19_times_in_20(dialect, cases, tmp_path):
    wrong, listed, truth = [], 0, tmp_path / "truth"
    for seed in range(cases):
        text = SOURCE.format(
            script=str(SCRIPTS / "planted_errors.py"), dialect=str(dialect), seed=seed, truth=str(truth)
        )
        [failure] = TraceAnalysis(record(write(tmp_path, "planted.py", text), dialect=dialect)).failures.values()
        layer, kind = json.loads(truth.read_text())
        found = [matter.property for matter in failure.diagnosis.matters]
        listed += len(found)
        if not (failure.node and failure.node.layer == layer and kind in found):
            wrong.append((seed, layer, kind, failure.node and failure.node.layer, found))
    print(f"{len(wrong)} of {cases} wrong; {listed} properties listed", wrong)
    assert len(wrong) <= cases / 20, wrong
    assert listed <= 2 * cases  # listing everything would name the property too
