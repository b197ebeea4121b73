"""Imports models as TVM does and as passlens does, and prints how each pair compares.

The arguments are how many of ONNX's own test models to take, and then other models.
"""

import json
import random
import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
import tvm
from tvm import relay

sys.path.insert(0, str(Path(__file__).resolve().parents[3]))
from passlens.passes.probe.children import Death, in_child  # noqa: E402
from passlens.passes.probe.dialects.relay import quick_import  # noqa: E402

warnings.simplefilter("ignore")


@tvm.ir.instrument.pass_instrument
class Sizes:
    """How many nodes TVM has been given to type."""

    def __init__(self):
        self.nodes = []

    def run_before_pass(self, mod, info):
        if info.name == "InferType" and mod.get_global_vars():
            relay.analysis.post_order_visit(mod[mod.get_global_vars()[0]], lambda _: self.nodes.append(None))


def outcome(importer, model, counts):
    sizes = Sizes()
    np.random.seed(0)  # from which the importer draws a key for a random operator
    try:
        with tvm.transform.PassContext(instruments=[sizes] * counts):
            mod = importer(model)[0]
    except Exception as error:  # noqa: BLE001 - both must fail alike
        return None, type(error).__name__, 0
    return mod, mod.astext(show_meta_data=False), len(sizes.nodes)


def compared(model, counts=False):
    ours, theirs = (outcome(importer, model, counts) for importer in (quick_import.from_onnx, relay.frontend.from_onnx))
    is_equal = ours[1] == theirs[1] and (ours[0] is None or tvm.ir.structural_equal(ours[0], theirs[0]))
    return {"is_equal": bool(is_equal), "is_imported": theirs[0] is not None, "typed": [ours[2], theirs[2]]}


def with_weights(folder):
    """All inputs but the first become constants, so that there is something to fold."""
    model = onnx.load(folder / "model.onnx")
    for number, graph_input in list(enumerate(model.graph.input))[:0:-1]:
        if graph_input.type.HasField("tensor_type"):
            model.graph.initializer.append(onnx.load_tensor(folder / f"test_data_set_0/input_{number}.pb"))
            model.graph.initializer[-1].name = graph_input.name
            del model.graph.input[number]
    return model


cases = Path(onnx.__file__).with_name("backend") / "test/data/node"
others = sorted(cases.iterdir())
random.Random(0).shuffle(others)
chosen = [cases / name for name in ("test_if", "test_loop11", "test_split_variable_parts_2d_opset13")]
results = {path: compared(onnx.load(path), counts=True) for path in sys.argv[2:]}
for folder in [*chosen, *others[: int(sys.argv[1])]]:
    result = in_child(lambda: compared(with_weights(folder)), 120)  # noqa: B023 - it is called at once
    results[folder.name] = None if isinstance(result, Death) else result
print(json.dumps(results))
