"""TVMScript that came as data: what TVM prints passes the check, and nothing else is evaluated. Real TVM parses it."""

import ast
import builtins
import mmap
from contextlib import suppress

import pytest
import tvm
from hypothesis import given, settings
from hypothesis import strategies as st
from support import CASES, SCRIPTS, counts
from tvm import relax

from passlens.passes.probe.children import Worker
from passlens.passes.probe.dialects.relax.script import definitions_in
from passlens.passes.probe.dialects.relax.script_check import Refused
from passlens.passes.protocol.errors import BadInput
from passlens.passes.protocol.job import SourceFile
from passlens.passes.protocol.kinds import SourceFormat

NAMES = ["script", "legalized_with_tir", "partitioned", "symbolic_batch", "function_only", "script_with_metadata"]
DUMPS = [(CASES / "inputs" / f"relax_{name}.py").read_text() for name in NAMES]
DUMPS.append((SCRIPTS / "every_kind_relax.txt").read_text())


def parsed(text, is_code=False):
    return definitions_in(text, SourceFile("", "", "dump", SourceFormat.DUMPS, is_code=is_code), {})


@pytest.fixture(scope="module")
def is_evaluated(tmp_path_factory):
    """Makes `alarm` a built-in, as `open` is, and tells whether parsing a text uses it."""
    rang = mmap.mmap(-1, 1)

    class Alarm:
        def __call__(self, *_):
            rang[0] = 1
            return 1

        __getattr__ = __iter__ = __format__ = __getitem__ = __call__

    def parse(request):
        with suppress(Exception):  # most are refused, by the check or by TVM
            parsed(*request)

    def tell(text, is_code=False):
        rang[0] = 0
        worker.ask((text, is_code), 60)  # TVM's parser crashes on some
        return bool(rang[0])

    with pytest.MonkeyPatch.context() as patch, Worker(parse) as worker:
        patch.setattr(builtins, "alarm", Alarm(), raising=False)
        folder = tmp_path_factory.mktemp("importable")
        (folder / "alarm_module.py").write_text("alarm()")
        patch.syspath_prepend(folder)
        yield tell


EXPRESSIONS = [
    "alarm",
    "alarm()",
    "alarm.attribute",
    "alarm[0]",
    "[n for n in alarm]",
    "{n: n for n in alarm}",
    "max(n for n in alarm)",
    'f"{alarm}"',
    'f"{alarm()}"',
    "(lambda: alarm())()",
    "(lambda n=alarm(): n)",
    "(n := alarm())",
    "[*alarm]",
    'eval("alarm()")',
    '__import__("builtins").alarm()',
    'getattr(R.add, "__globals__")["__builtins__"]["alarm"]()',
    'R.add.__globals__["__builtins__"]["alarm"]()',
    'tvm.ir.base.__builtins__["alarm"]()',
    "R.builder.ir.builtins.alarm()",
    "R.emit_te(alarm)",
    "R.Tuple(alarm)",
    "T.index_map(alarm, ndim=1)",
    "T.meta_var(alarm())",
    '"alarm()"',
    '"ala" + "rm()"',
    '("alarm()",)[0]',
    '"%s()" % "alarm"',
    '"[n for n in alarm]"',
    '"T.index_map(alarm)"',
    'R.Shape(["alarm()"])',
    'R.Shape({"alarm()": 1})',
    'R.Tensor(("alarm()",), "float32")',
    'R.Tensor(shape=["alarm.attribute"], dtype="float32")',
    'R.Tensor(**{"shape": ["alarm()"], "dtype": "float32"})',
    'T.Buffer(("alarm()",), "float32")',
    '(lambda build: build(["alarm()"]))(R.Shape)',
]
STATEMENTS = [
    "from alarm_module import ring",
    "import builtins; builtins.alarm()",
    "alarm()\nalarm = 1",
    "alarm = alarm()",
    "unused: alarm = R.const(1)\nalarm = 1",
    'size = "alarm()"\nunused: R.Shape([size]) = R.shape([1])',
    'build = R.Shape\nunused: build(["alarm()"]) = R.shape([1])',
    "for alarm in alarm:\n    pass",
    "with alarm():\n    pass",
    "assert alarm()",
    "R = alarm\nR.add",
    "cls = alarm\ncls.main",
    "@alarm\ndef inner():\n    pass",
    "@R.function(pure=alarm())\ndef inner():\n    pass",
    "@T.inline\ndef inner():\n    alarm()\ninner()",
    "class Inner(alarm()):\n    pass",
    "try:\n    alarm()\nfinally:\n    pass",
]


def mutated(text, data):
    """One expression or statement anywhere in the dump gives way to a hostile one, or gets one before it."""
    tree = ast.parse(text)
    places = [
        (parent, field, position if isinstance(value, list) else None, node)
        for parent in ast.walk(tree)
        for field, value in ast.iter_fields(parent)
        for position, node in enumerate(value if isinstance(value, list) else [value])
        if isinstance(node, ast.stmt | ast.expr) and not isinstance(getattr(node, "ctx", None), ast.Store)
    ]
    kind = data.draw(st.sampled_from([ast.stmt, ast.expr, ast.Constant, ast.Call]))
    parent, field, position, _ = data.draw(st.sampled_from([place for place in places if isinstance(place[3], kind)]))
    if kind is ast.stmt:
        getattr(parent, field)[position:position] = ast.parse(data.draw(st.sampled_from(STATEMENTS + EXPRESSIONS))).body
    else:
        hostile = ast.parse(data.draw(st.sampled_from(EXPRESSIONS)), mode="eval").body
        setattr(parent, field, hostile) if position is None else getattr(parent, field).__setitem__(position, hostile)
    return ast.unparse(tree) + data.draw(
        st.sampled_from(["", "\n@R.function\ndef other(alarm: R.Any):\n    return alarm"])
    )


@pytest.mark.parametrize("mutations", counts("PASSLENS_MUTATIONS", 60, 1000))
def test_no_mutation_of_a_dump_is_evaluated(is_evaluated, mutations):
    unchecked = []

    @settings(derandomize=True, deadline=None, max_examples=mutations, database=None)
    @given(st.sampled_from(DUMPS), st.data())
    def run(text, data):
        hostile = mutated(text, data)
        assert not is_evaluated(hostile), hostile
        if len(unchecked) < 200:
            unchecked.append(is_evaluated(hostile, is_code=True))

    run()
    assert sum(unchecked) > 0.15 * len(unchecked), "without the check many must be evaluated, or the test shows nothing"


FUNCTION = "@R.function\ndef main(x: {type}):\n    {line}\n    return x"


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_each_expression_is_inert_as_a_type_a_size_and_a_value(is_evaluated, expression):
    for annotation in (expression, f"R.Shape([{expression}])", f"R.Tensor(({expression},), 'int8')"):
        assert not is_evaluated(FUNCTION.format(type=annotation, line="alarm = x"))
    assert not is_evaluated(FUNCTION.format(type="R.Any", line=f"alarm = {expression}"))
    assert not is_evaluated(f"@T.prim_func\ndef f(A: T.Buffer(({expression},), 'int8')):\n    alarm = 1")


def test_a_string_in_the_metadata_becomes_no_size(is_evaluated):
    stored = tvm.ir.save_json(tvm.runtime.convert({"a": ["alarm()"]}))
    text = f"metadata = tvm.ir.load_json({stored!r})\n" + FUNCTION.format(type='R.Shape([metadata["a"][0]])', line="")
    assert not is_evaluated(text)


def test_a_packed_function_in_the_metadata_or_in_a_type_is_refused():
    stored = tvm.ir.save_json(tvm.runtime.convert({"a": [tvm.ir.EnvFunc.get("testing.echo")]}))
    with pytest.raises(BadInput, match="EnvFunc"):
        parsed(f"metadata = tvm.ir.load_json({stored!r})\n" + FUNCTION.format(type='metadata["a"][0]', line=""))
    with pytest.raises(Refused, match="derive_func"):
        parsed(FUNCTION.format(type='R.Callable(derive_func="testing.echo")', line=""))


@pytest.mark.parametrize("name", ["input", "open", "len", "type", "range"])
def test_a_value_may_have_the_name_of_a_built_in(name):
    text = f'@R.function\ndef main({name}: R.Tensor(("n", "n * 2 + 1"), "int8")):\n    y = R.abs({name})\n    return y'
    assert parsed(text)["main"].params[0].name == name


@pytest.mark.slow
def test_each_stage_of_a_build_passes_the_check():
    modules = []

    @tvm.ir.instrument.pass_instrument
    class Keep:
        def run_after_pass(self, mod, info):
            modules.append(mod.clone())

    mod = parsed(DUMPS[NAMES.index("symbolic_batch")])["Module"]
    with tvm.transform.PassContext(instruments=[Keep()]):
        relax.build(relax.get_pipeline("zero")(mod), "llvm")
    texts = {mod.script(show_meta=True): mod for mod in modules if "main" in mod}
    read_back = 0
    for text, mod in texts.items():
        with suppress(tvm.error.DiagnosticError):  # TVM's own parser does not take all that TVM prints
            read_back += len(parsed(text)["Module"].functions) == len(mod.functions)
    assert len(texts) > 8 and read_back > 2
