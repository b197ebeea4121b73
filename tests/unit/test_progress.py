from passlens.commands.common import ProgressLog
from passlens.passes.protocol.kinds import Phase
from passlens.passes.protocol.records import Activity


def test_a_log_hears_of_a_long_execution_now_and_then(capsys):
    now = 0
    log = ProgressLog(lambda: now)
    for now in range(0, 56, 8):
        log(Activity(Phase.EXECUTING, f"step {now // 8}"))
    assert capsys.readouterr().err.splitlines() == [f"Executing the result of step {step}." for step in (3, 6)]
