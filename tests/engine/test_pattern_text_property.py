"""For random patterns, the editor's parser builds what Python would, and it evaluates no other Python."""

import json
import subprocess

import pytest
from support import SCRIPTS, counts

from passlens.passes.engine.interpreters import interpreter
from passlens.passes.engine.listener import Listener
from passlens.passes.trace import DialectName


@pytest.mark.parametrize("texts", counts("PASSLENS_TEXTS", 100, 2000))
@pytest.mark.parametrize("dialect", list(DialectName))
def test_the_parser_builds_what_python_would_and_runs_nothing_else(dialect, texts, tmp_path):
    command = [interpreter(dialect, None, Listener()), "-B", SCRIPTS / "random_texts.py", dialect, str(texts)]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    result = json.loads(ran.stdout)
    assert result["wrong"] == []
    assert result["tried"]["equal"] == result["tried"]["refused"] == texts
    assert result["tried"]["spans"] > texts
