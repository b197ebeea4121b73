"""Gives random texts to the pattern parser, and to Python. Prints each on which they differ, and what was tried.

Usage: random_texts.py relay|relax COUNT
"""

import importlib
import json
import random
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import tvm

DIALECT = sys.argv[1]
IS_RELAY = DIALECT == "relay"
ir = importlib.import_module(f"tvm.{DIALECT}")
sys.path.insert(0, str(Path(__file__).resolve().parents[3]))
compat = importlib.import_module("passes.probe.compat")
parser = importlib.import_module("passes.probe.patterns.pattern_text")
dialect = importlib.import_module("passes.probe.dialects").load_rules(DIALECT).dialect
rng = random.Random()

PREFIX, CONSTANT = ("", "is_constant") if IS_RELAY else ("relax.", "is_const")
FIELDS = "op args fields tuple index left right reject pattern attrs dtype shape type ty expr name parent path child"
LEAVES = ["wildcard()", f"{CONSTANT}()", 'is_var("x")', "is_var('é😀')", f'is_expr({DIALECT}.const(-1.5, "float32"))']
LEAVES += [f'is_expr({DIALECT}.const(np.full((2, 2), 3, "int32")))']
CONSTRAINTS = ['has_dtype("float16")', "has_shape([1, 4])", "has_shape((2,))", 'has_attr({"axis": -1, "on": True})']
CONSTRAINTS += ["has_attr({'strides': [1, 2], 'layout': \"NHWC\", 'alpha': 1e-3})"]
CONSTRAINTS += [f'{dialect.type_constraint}({DIALECT}.TensorType([2, 3], "int8"))']
# Python would call `spy`, or reach further, in each of these.
OTHER_PYTHON = [
    "spy()", "__import__('os').getcwd()", "eval('spy()')", "exec('spy()')", "[spy() for _ in (1,)]", "2 ** 2",
    "f'{spy()}'", "(y := spy())", "wildcard.__globals__", "wildcard().__class__", "wildcard().__class__()", "open('x')",
    "wildcard().match(spy())", "wildcard().partition(None)", "getattr(wildcard(), 'match')", "tvm.os.system('true')",
    "np.load('x')", "tvm.get_global_func('x')", "wildcard() if spy() else wildcard()", "[wildcard()][0]", "float.mro()",
    "wildcard().optional(lambda x=spy(): x)", "wildcard().optional(lambda x: spy())", "wildcard().optional(spy)",
    "is_tuple(*[[wildcard()]])", "is_op(**{'op_name': 'add'})", "np.array([1], 'object')", "'a'.format()",
    "(lambda x: x)(wildcard())", "rewrite(None, None)", "wildcard().has_attr.__self__", "(lambda: spy())()",
    "np.full((99999, 99999, 99999), 0, 'int8')",
]  # fmt: skip
STATEMENTS = ["import os", "from os import system", "def f(): spy()", "class A: spy()", "del wildcard", "assert spy()"]
STATEMENTS += ["for _ in [1]: spy()", "wildcard().a = 1", "is_op = wildcard()", "import tvm as t", "a: spy() = 1"]


def expression(depth, names):
    def inner(more=()):
        return expression(depth - 1, [*names, *more])

    if not depth:
        return rng.choice(names if names and rng.random() < 0.5 else LEAVES)
    forms = [
        lambda: f'is_op("{PREFIX}{rng.choice(["exp", "nn.relu"])}")({inner()})',
        lambda: f'(is_op("{PREFIX}add") | is_op(op_name="{PREFIX}multiply"))({inner()},\n  {inner()},)',
        lambda: f"({inner()} {rng.choice('|+-*/' if IS_RELAY else '|&')} {inner()} | {inner()})",
        lambda: f"{inner()}.{rng.choice(CONSTRAINTS)}",
        lambda: f"is_tuple_get_item(is_tuple([{inner()}, {inner()}]), {rng.choice(['0', 'index=1'])})",
    ]
    if IS_RELAY:
        forms += [
            lambda: f"{inner()}.optional(lambda v: {inner(['v'] * 3)})",
            lambda: f'{inner()}.optional(is_op("tanh"))',
            lambda: 'is_op("concatenate")(None)',
            lambda: f"dominates({inner()}, {inner()}, {inner()})",
        ]
    else:
        forms += [lambda: f"(~{inner()})", lambda: f'is_op("relax.exp")({inner()}, varg_default_wildcard=True)']
    return rng.choice(forms)()


def random_text():
    names, lines = [], [f"from {dialect.dpl.__name__} import *  # as pasted"] if rng.random() < 0.3 else []
    for number in range(rng.randint(0, 3)):
        if rng.random() < 0.2:
            lines.append(f"a{number}, ü{number} = {expression(1, names)}, {expression(0, names)}")
            names += [f"a{number}", f"ü{number}"]
        else:
            names.append(rng.choice([f"a{number}", "again"]))
            lines.append(f"{names[-1]} = {expression(rng.randint(0, 2), names[:-1])}")
    return "\n".join([*lines, f"pattern = {expression(rng.randint(1, 3), names)}"])


def described(value, seen):
    """Every field, with a number in place of a pattern object that has occurred before."""
    if isinstance(value, dialect.dpl.DFPattern):
        if compat.handle(value) in seen:
            return seen[compat.handle(value)]
        seen[compat.handle(value)] = len(seen)
        fields = {name: described(getattr(value, name), seen) for name in FIELDS.split() if name in dir(value)}
        return type(value).__name__, fields, type(value).__name__ == "CallPattern" and dialect.is_open_ended(value)
    if isinstance(value, tvm.ir.Op):
        return str(value.name)
    is_array = type(value).__name__ == "Array"
    return (
        [described(item, seen) for item in value]
        if is_array
        else tvm.ir.save_json(value)
        if isinstance(value, compat.Object)
        else repr(value)
    )


def parsed(text):
    """The pattern or the error, and what the interpreter did meanwhile that runs code or opens a file."""
    events.clear()
    try:
        result = parser.parse_pattern(text, dialect, {})
    except parser.TextError as error:
        result = error
    return result, [*events]


events, tried, wrong = [], Counter(), []
"".encode("utf-16-le")  # imports the codec
sys.addaudithook(
    lambda event, _: event.startswith(("exec", "import", "open", "os.", "subprocess")) and events.append(event)
)
sys.modules["builtins"].spy = lambda *_: events.append("spy")
for number in range(int(sys.argv[2])):
    rng.seed(number)
    text = random_text()
    names = {**vars(dialect.dpl), "tvm": tvm, "np": np, DIALECT: ir}
    exec(text, names)  # first, so that TVM has made the imports that it puts off
    ours, ran = parsed(text)
    if ran or isinstance(ours, Exception) or described(ours.pattern, {}) != described(names["pattern"], {}):
        wrong.append([text, str(ours), ran])
        continue
    units = text.encode("utf-16-le")
    for start, end, obj in ours.spans:  # each span is one expression, which gives an object of its class
        piece = units[2 * start : 2 * end].decode("utf-16-le")
        if piece.startswith(("wildcard()", "is_var(")) and piece.count("(") == 1 and piece.endswith(")"):
            tried["spans"] += 1
            wrong += [[text, piece, "span"]] if type(eval(piece, names)) is not type(obj) else []
    other = [*OTHER_PYTHON, *STATEMENTS][number % (len(OTHER_PYTHON) + len(STATEMENTS))]
    is_inside = other in OTHER_PYTHON and "wildcard()" in text
    hostile = text.replace("wildcard()", f"({other})", 1) if is_inside else f"{other}\n{text}"
    refusal, ran = parsed(hostile)
    if ran or not isinstance(refusal, parser.TextError):
        wrong.append([hostile, str(refusal), ran])
    tried.update(equal=1, refused=1)
print(json.dumps({"tried": tried, "wrong": wrong}))
