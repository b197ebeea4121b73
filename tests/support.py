"""What several test files need."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from click.testing import CliRunner

import passlens.cli
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.inputs.options import Options
from passlens.passes.inputs.sources import open_source
from passlens.passes.protocol.plan import Plan
from passlens.passes.workflows.runner import Runner

ROOT = Path(__file__).resolve().parent.parent
CASES = ROOT / "tests" / "cases"
TRACES = ROOT / "tests" / "traces"
SCRIPTS = ROOT / "tests" / "engine" / "scripts"
BLOCKS = ROOT / "tests" / "browser" / "models" / "blocks.py"
TRANSFORMER, RESNET, INT8 = (BLOCKS.with_name(f"{name}.py") for name in ("transformer", "resnet", "int8"))


def expected(folder):
    return json.loads((CASES / folder / "expected.json").read_text())


def slow(*values, **options):
    """One case of a parametrised test, which only `make test-all` runs."""
    return pytest.param(*values, marks=pytest.mark.slow, **options)


def sampled(cases, every=1, without=()):
    """`make test` runs every nth case, unless its name has one of the words in `without`. The rest are slow."""
    return [
        slow(case) if position % every or any(word in case for word in without) else case
        for position, case in enumerate(cases)
    ]


def counts(variable, quick, full):
    """How many random cases a property test gets: a few in `make test`, and all in `make test-all`."""
    return [int(os.environ[variable])] if variable in os.environ else [quick, slow(full)]


def record(*sources, explain=False, only_matching=False, **options):
    plan = Plan(explains=explain, only_matching=only_matching, verify=options.get("verify_options"))
    return Runner(Options(**options), plan).record([open_source(str(source)) for source in sources]).trace


def explained(source, **options):
    """The results by entry name."""
    step = TraceAnalysis(record(source, explain=True, only_matching=True, **options)).chosen_explanation(None).step
    return {entry.name: result for entry, result in zip(step.table, step.explanation, strict=True)}


def cli(*arguments, **options):
    command = [sys.executable, str(ROOT / "app.py"), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)


def in_process(*arguments):
    """The exit status and output of a command on a trace, without the time that a new interpreter takes."""
    result = CliRunner().invoke(passlens.cli.cli, list(map(str, arguments)), catch_exceptions=False)
    return result.exit_code, result.stdout


def verified(*arguments):
    """The exit status and the report of `verify`."""
    result = cli("verify", *arguments, "--json")
    assert result.stdout, result.stderr
    return result.returncode, json.loads(result.stdout)


def json_of(*arguments, **options):
    return json.loads(cli(*arguments, "--json", **options).stdout)


def minilm(file="model.onnx"):
    """The arguments that open all-MiniLM-L6-v2, by sentence-transformers, as Xenova exported it to ONNX."""
    from huggingface_hub import hf_hub_download

    inputs = [f"--input={name}=1x128" for name in ("input_ids", "attention_mask", "token_type_ids")]
    return [hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{file}"), *inputs]


def write(folder, name, text):
    path = folder / name
    path.write_text(textwrap.dedent(text), encoding="utf-8")
    return path


RELAY = """
import numpy as np
import tvm
from tvm import relay
from tvm.relay.dataflow_pattern import *

x = relay.var("x", shape=(4, 4))
"""
RELAX = """
import tvm
from tvm import relax
from tvm.relax.dpl import *
from tvm.script import ir as I, relax as R

T4 = R.Tensor((4, 4), "float32")
"""
NASTY = '<script>alert("x")</script>\\|`@all 权重'
NASTY_SOURCE = f"""{RELAY}
mod = tvm.IRModule.from_expr(relay.tanh(relay.exp(relay.abs(relay.var({NASTY!r}, shape=(2,))))))
patterns = [({NASTY!r}, is_op("tanh")(wildcard())), ("npu.[red]b", is_op("abs")(is_constant()))]
passes = [relay.transform.MergeComposite(patterns)]
"""
