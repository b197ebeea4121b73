"""The shortcuts in Relay's ONNX importer, with the importer itself as the judge."""

import json
import subprocess

import pytest
from support import SCRIPTS, counts

from benchmarks.workloads.onnx_transformer import write_transformer
from passlens.passes.engine.interpreters import interpreter
from passlens.passes.engine.listener import Listener
from passlens.passes.trace import DialectName


@pytest.mark.parametrize("count", counts("PASSLENS_IMPORTS", 1, 25))
def test_a_model_is_imported_as_tvm_imports_it_with_less_typing(count, tmp_path):
    model = str(write_transformer(tmp_path / "model.onnx", 60))
    python = interpreter(DialectName.RELAY, None, Listener())
    command = [python, SCRIPTS / "both_importers.py", str(count), model]
    output = subprocess.run(command, stdout=subprocess.PIPE, check=True)
    results = {name: result for name, result in json.loads(output.stdout).items() if result}
    assert [name for name, result in results.items() if not result["is_equal"]] == []
    assert sum(result["is_imported"] for result in results.values()) > len(results) / 2
    assert results["test_if"]["is_imported"]
    ours, theirs = results[model]["typed"]
    assert 0 < ours < theirs / 3
