"""What a second `check` of ten models costs, against a loop on bare TVM."""

from __future__ import annotations

import functools
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import WORKLOADS, Row, seconds
from benchmarks.record import ROOT, engine_python, run_quietly
from benchmarks.workloads.onnx_transformer import write_transformer
from tests.support import minilm

MODELS, ROUNDS = 10, 5
LISTING = f"""patterns = "{WORKLOADS / "minilm_table.py"}"
[[model]]
source = "*.onnx"
"""
MINILM_INPUTS = 'inputs = { input_ids = "1x128", attention_mask = "1x128", token_type_ids = "1x128" }'


def _row(what: str, minilm_files: list[str]) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        for file in minilm_files:
            shutil.copy(minilm(file)[0], Path(folder, file))
        for number in range(MODELS - len(minilm_files)):
            write_transformer(Path(folder, f"transformer{number}.onnx"), nodes=40 * (1 + number % 4))
        named = (f'[[model]]\nsource = "{file}"\n{MINILM_INPUTS}\n' for file in minilm_files)
        Path(folder, "passlens.toml").write_text(LISTING + "".join(named))
        check = (sys.executable, ROOT / "app.py", "check", folder)
        bare = (engine_python("relay"), "-B", WORKLOADS / "stored_models.py", folder)
        run_quietly(*check, "--update")
        run_quietly(*bare, "--store")
        commands = [functools.partial(run_quietly, *command) for command in (check, bare)]
        ours, theirs = map(min, zip(*([seconds(command, 1) for command in commands] for _ in range(ROUNDS))))
    return Row(
        f"a second `check` of {what}, against the bare loop", ours / theirs, 1.5, f"{ours:.2f} s; {theirs:.2f} s"
    )


def check() -> Iterator[Row]:
    yield _row("two MiniLMs and eight small models", ["model.onnx", "model_quantized.onnx"])
    yield _row("ten small models", [])
