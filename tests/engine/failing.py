"""Helpers for tests of why something raises."""

import subprocess

from support import RELAX, cli, json_of, write

from passlens.passes.engine.interpreters import interpreter
from passlens.passes.engine.listener import Listener
from passlens.passes.trace import DialectName

EXP_TANH = f"""{RELAX}
@I.ir_module
class mod:
    @R.function
    def main(x: T4):
        with R.dataflow():
            y = R.tanh(R.exp(x))
            R.output(y)
        return y
"""


def failure_of(*arguments):
    [failed] = json_of("info", *arguments)["failed"]
    return failed


def failure_of_script(path, *arguments):
    trace = path.with_suffix(".passlens")
    assert cli("run", "-o", trace, *arguments, path).returncode == 1
    return failure_of(trace)


def properties(failed):
    return [matter["property"] for matter in failed["matters"]]


def on_bare_tvm(dialect, script, folder):
    python = interpreter(DialectName(dialect), None, Listener())
    return subprocess.run([python, write(folder, "bare.py", script)], cwd=folder, capture_output=True, text=True)
