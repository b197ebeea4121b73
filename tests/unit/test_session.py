"""What a session makes of a probe that ends."""

import subprocess
import sys

import pytest

from passlens.passes.engine.channel import Channel
from passlens.passes.engine.process import Probe
from passlens.passes.engine.session import EngineEnded, Session
from passlens.passes.protocol.requests import Explain


def ask_after_exit(tmp_path, last_words):
    channel, log = Channel(str(tmp_path / "channel")), tmp_path / "log"
    log.touch()
    process = subprocess.Popen([sys.executable, "-c", f"open({channel.path!r}, 'a').write({last_words!r})"])
    process.wait()
    with Session(print, lambda: None, [], is_script=True) as session:
        session.connect(Probe(process, channel, log))
        return session.ask(Explain())


def test_an_answer_counts_even_if_the_exit_is_seen_first(tmp_path):
    assert ask_after_exit(tmp_path, 'Answer {"value": true}\n') is True


def test_half_an_answer_is_an_early_end(tmp_path):
    with pytest.raises(EngineEnded):
        ask_after_exit(tmp_path, 'Answer {"val')
