"""Loads models from TVM's JSON and partitions each, as a team's own loop would. With --store, writes that JSON."""

import sys
from pathlib import Path

import tvm
from minilm_table import patterns
from tvm import relay


def store(model: Path) -> None:
    import onnx

    loaded = onnx.load(str(model))
    is_minilm = loaded.graph.input[0].name == "input_ids"
    shapes = {given.name: (1, 128) for given in loaded.graph.input} if is_minilm else None
    imported = relay.frontend.from_onnx(loaded, shapes, freeze_params=True)[0]
    model.with_suffix(".json").write_text(tvm.ir.save_json(imported))


def partition(model: Path) -> None:
    passes = relay.transform
    pipeline = [passes.MergeComposite(patterns), passes.AnnotateTarget("npu"), passes.MergeCompilerRegions()]
    mod = tvm.ir.load_json(model.with_suffix(".json").read_text())
    with tvm.transform.PassContext(opt_level=3):
        tvm.transform.Sequential([*pipeline, passes.PartitionGraph()])(mod)


for path in sorted(Path(sys.argv[1]).glob("*.onnx")):
    (store if "--store" in sys.argv else partition)(path)
