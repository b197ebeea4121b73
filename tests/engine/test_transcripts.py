"""Whole answers, as text that a reviewer can read. `make golden` writes them afresh.

A transcript in tests/golden/<question>/ has its input files, each after a line `--- NAME`, and then commands, each
after `$ `, with what they print. An input named relay_case.py or relax_case.py gets that dialect's usual imports.
"""

import re
import shlex
from pathlib import Path
from xml.etree import ElementTree

import pytest
from golden_files import GOLDEN, assert_golden
from support import CASES, RELAX, RELAY, in_process

IMPORTS = {"relay_case.py": RELAY, "relax_case.py": f"import numpy as np{RELAX}"}
TRANSCRIPTS = sorted(path.relative_to(GOLDEN).as_posix() for path in GOLDEN.glob("*/*.txt"))
SECONDS = re.compile(r' +<?[\d.,]+ m?s\b|(?<="seconds":) [\d.e-]+')
LONG_NUMBER = re.compile(r"\d+\.\d{5,}")  # the last digits of a computed value depend on the CPU


def text_of(path):
    """Of a picture, only the words."""
    if path.suffix != ".svg":
        return path.read_text(encoding="utf-8")
    return "".join(f"{element.text}\n" for element in ElementTree.parse(path).iter() if element.tag.endswith("}text"))


def output_of(command):
    program, *arguments = shlex.split(command)
    status, output = (0, text_of(Path(*arguments))) if program == "cat" else in_process(*arguments)
    output = LONG_NUMBER.sub(lambda number: f"{float(number[0]):.3g}", SECONDS.sub(" <time>", output))
    return output + (f"[exit status {status}]\n" if status else "")


def replayed(transcript):
    inputs, *commands = re.split(r"^\$ ", transcript, flags=re.MULTILINE)
    for section in re.split(r"^--- ", inputs, flags=re.MULTILINE)[1:]:
        name, _, text = section.partition("\n")
        Path(name).write_text(IMPORTS.get(name, "") + text, encoding="utf-8")
    lines = [command.partition("\n")[0] for command in commands]
    return inputs + "\n".join(f"$ {line}\n{output_of(line)}" for line in lines)


@pytest.mark.parametrize("name", TRANSCRIPTS)
def test_transcript(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("cases").symlink_to(CASES)
    assert_golden(name, replayed((GOLDEN / name).read_text(encoding="utf-8")))
