"""Models for the tests of the table's editor, and the judge of what it copies."""

import json
import subprocess

from support import RELAX, RELAY, SCRIPTS

from passlens.passes.engine.interpreters import interpreter
from passlens.passes.engine.listener import Listener
from passlens.passes.trace import DialectName

# Three dense layers, each with a cast before its relu. They have no table.
LAYERS = {
    "relay": f"""{RELAY}
y = x
for _ in range(3):
    y = relay.nn.dense(y, relay.const(np.ones((4, 4), "float32")), out_dtype="float16")
    y = relay.nn.relu(relay.cast(y, "float32"))
mod = tvm.IRModule.from_expr(relay.exp(y))
""",
    "relax": f"""{RELAX}
builder, y = relax.BlockBuilder(), relax.Var("x", relax.TensorType((4, 4), "float32"))
w = relax.Var("w", relax.TensorType((4, 4), "float32"))
with builder.function("main", [y, w]):
    with builder.dataflow():
        for _ in range(3):
            y = builder.emit(R.nn.relu(R.astype(R.matmul(y, w), "float32")))
        y = builder.emit_output(R.exp(y))
    builder.emit_func_output(y)
mod = builder.get()
""",
}


def counted_on_bare_tvm(dialect, model, table, folder):
    """The calls to each composite, with the `patterns` of a text, and after its `prepare` if it has one."""
    (folder / "copied.py").write_text(table, encoding="utf-8")
    (folder / "counting.py").write_text(
        "import runpy\n"
        f"model, table = runpy.run_path({str(model)!r}), runpy.run_path('copied.py')\n"
        "mod, patterns = model['mod'], table['patterns'] if 'patterns' in table else [table['entry']]\n"
        "mod = table['prepare'](mod, *model.get('weights', ())) if 'prepare' in table else mod\n"
    )
    command = [
        interpreter(DialectName(dialect), None, Listener()),
        "-B",
        SCRIPTS / "count_composites.py",
        "counting.py",
    ]
    ran = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert ran.returncode == 0, f"{ran.stderr}\n{table}"
    return json.loads(ran.stdout)
