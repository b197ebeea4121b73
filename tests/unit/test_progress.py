import io

from passlens.commands.common import ProgressLog, writing
from passlens.passes.probe import channel
from passlens.passes.protocol.kinds import Phase
from passlens.passes.protocol.records import Activity


def test_a_log_hears_of_a_long_execution_now_and_then(capsys):
    now = 0
    log = ProgressLog(lambda: now)
    for now in range(0, 56, 8):
        log(Activity(Phase.EXECUTING, f"step {now // 8}"))
    assert capsys.readouterr().err.splitlines() == [f"Executing the result of step {step}." for step in (3, 6)]


def test_long_work_in_the_engine_says_how_far_it_has_come_and_quick_work_does_not(tmp_path, monkeypatch):
    records = channel.Channel(str(tmp_path / "records"))
    for now, entry in (0, 0), (0.4, 1), (1.2, 2), (1.9, 3), (2.4, 4):
        monkeypatch.setattr(channel.time, "monotonic", lambda now=now: now)
        (records.show if entry else records.send)(Activity(Phase.EXPLAINING, f"entry {entry}"))
    records.close()
    assert [line[-3] for line in (tmp_path / "records").read_text().splitlines()] == ["0", "2", "4"]


def test_a_terminal_is_told_that_the_report_is_being_written_and_gets_it_whole(capsys, monkeypatch):
    terminal = type("Terminal", (io.StringIO,), {"isatty": lambda _: True})()
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stderr", terminal)
    with writing("the report") as output:
        output.write("a line\n")
    assert "Writing the report" in terminal.getvalue()
    assert capsys.readouterr().out == "a line\n"
