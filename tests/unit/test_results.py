"""The package as a user's editor and scripts see it. Saved traces need no engine."""

import json
import os
import re
import subprocess
import sys

import pytest
from support import ROOT, TRACES, in_process, write

import passlens

NEAR_MISS = TRACES / "version-1-near-miss-relax.passlens"
USERS_FILE = """
import passlens
from passlens.types import Miss

def causes(result: passlens.ExplainResult) -> list[str]:
    misses: list[Miss] = result.patterns[0].misses
    return [miss.cause for miss in misses if miss.cause == "op" or miss["cause"] == "attr"]

causes(passlens.explain("model.py", opt_level=2))
saved: passlens.Result = passlens.show(passlens.trace("model.py"))
size: int = passlens.explain("model.py", boundaries=True).boundaries[0].bytes
size = passlens.coverage("model.py").operators.offloaded + passlens.reduce("model.py", output="a.py").tried
words: str = passlens.suggest("model.py").suggestions[0].python + passlens.diff("a", "b").changes[0].message
first: passlens.types.FirstDifference | None = passlens.verify("model.py").first
with passlens.record() as recording:
    words = recording.trace.steps[0].name

passlens.explain("model.py").patterns[0].mises  # rejected
passlens.explain("model.py").pattern  # rejected
passlens.explain("model.py", boundaries=True).patterns  # rejected
passlens.explain("model.py").patterns[0].misses[0].fix.text  # rejected, because there may be no fix
words = passlens.explain("model.py").patterns[0].matches  # rejected
passlens.explain("model.py", opt_levle=2)  # rejected
passlens.explian("model.py")  # rejected
"""


def test_a_users_mypy_accepts_the_fields_and_rejects_misspelt_ones(tmp_path):
    write(tmp_path, "mine.py", USERS_FILE)
    environment = {**os.environ, "PYTHONPATH": str(ROOT / ".editable")}  # where an editable install puts it
    command = [sys.executable, "-m", "mypy", "--strict", "--cache-dir", ROOT / ".mypy_cache/user", "mine.py"]
    output = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout
    rejected = {f"mine.py:{number}" for number, line in enumerate(USERS_FILE.split("\n"), 1) if "# rejected" in line}
    assert set(re.findall(r"^(.*): error:", output, re.MULTILINE)) == rejected, output


@pytest.mark.parametrize(
    ("command", "function", "keywords"),
    [
        (["info"], "trace", {}),
        (["explain"], "explain", {}),
        (["explain", "--op", "add"], "explain", {"op": "add"}),
        (["explain", "--boundaries"], "explain", {"boundaries": True}),
        (["coverage", "--at-least", "100"], "coverage", {"at_least": 100}),
        (["suggest", "--target", "dsp"], "suggest", {"target": "dsp"}),
        (["diff", "--step", "1"], "diff", {"step": 1}),
    ],
)
def test_a_result_has_the_commands_fields_text_and_status(command, function, keywords):
    result = getattr(passlens, function)(NEAR_MISS, **keywords)
    status, text = in_process(*command, NEAR_MISS)
    assert (result.exit_status, repr(result)) == (status, text.rstrip())
    assert result.to_json() == in_process(*command, NEAR_MISS, "--json")[1]
    assert isinstance(result, passlens.Result)

    def assert_same(value, printed):
        if isinstance(printed, dict):
            for name, inner in printed.items():
                assert isinstance(value, dict) or value[name] is getattr(value, name)
                assert_same(value[name], inner)
        elif isinstance(printed, list):
            for pair in zip(value, printed, strict=True):
                assert_same(*pair)
        else:
            assert value == printed

    assert_same(result, json.loads(result.to_json()))


def test_a_field_that_the_json_leaves_out_is_empty_in_python():
    explained, covered = passlens.explain(NEAR_MISS), passlens.coverage(NEAR_MISS)
    assert (explained.operators, explained.answers, covered.before, covered.entries) == ([], [], None, [])
    assert not {"operators", "answers"} & json.loads(explained.to_json()).keys()
    assert not {"before", "entries"} & json.loads(covered.to_json()).keys()


def test_editing_a_result_changes_neither_its_json_nor_its_trace():
    result = passlens.explain(NEAR_MISS)
    printed = result.to_json()
    result.notes.append("mine")
    result.patterns.clear()
    assert result.to_json() == printed == passlens.explain(result).to_json()


def test_importing_it_in_a_clone_loads_nothing_more_until_a_name_is_used():
    code = """
import sys, passlens
print([name for name in sys.modules if name.startswith(("passlens.", "msgspec", "click"))])
print([name for name in passlens.__all__ if not hasattr(passlens, name)], hasattr(passlens, "explian"))
"""
    result = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert result.stdout == "[]\n[] False\n", result.stderr


def test_the_version():
    status, text = in_process("--version")
    assert status == 0 and text.split()[1:] == [passlens.__version__]
