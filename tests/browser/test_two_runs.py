"""The page for two runs of one pipeline."""

import pytest
from chromium import serving, settled
from support import RELAY, write

MODEL = f"""{RELAY}
mod = tvm.IRModule.from_expr(relay.exp(relay.nn.dropout(x)) * relay.const(1.0))
T = relay.transform
"""


@pytest.mark.slow
def test_two_runs_open_where_they_part(page, tmp_path):
    first = write(tmp_path, "first.py", f"{MODEL}passes = [T.InferType(), T.SimplifyExpr(), T.FuseOps()]")
    second = write(tmp_path, "second.py", f"{MODEL}passes = [T.InferType(), T.FuseOps()]")
    with serving("view", first, second) as server:
        page.goto(server[0])
        page.get_by_text("first.py against second.py, after SimplifyExpr (step 2 of the first run)").first.wait_for()
        settled(page)
        assert "only the first run has it" in page.inner_text("body")
