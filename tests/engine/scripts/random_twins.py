"""Pairs of random modules that use every kind of node and type, and differ in one choice or in none.

Usage: random_twins.py relay|relax COUNT. Each pair is the input and output of a pass, named after the choice.
"""

import importlib
import random
import sys

import numpy as np
import tvm

DIALECT = sys.argv[1]
ir = importlib.import_module(f"tvm.{DIALECT}")
ITEM = ir.TypeVar("T") if DIALECT == "relay" else None  # in a constructor that is used, TVM compares it by address


class Choices:
    """The same choices for the same seed, but for the one that is to differ."""

    def __init__(self, seed, differing=None):
        self.seed, self.differing, self.made = seed, differing, []

    def __call__(self, what, *options):
        rng = random.Random(f"{self.seed} {what}")
        self.made.append(what)
        return options[(rng.randrange(len(options)) + (what == self.differing)) % len(options)]


def relay_module(pick):
    def tensor(what):
        size = pick(f"{what} size", 4, tvm.tir.IntImm("int64", 4), ir.Any(), n, m)
        return ir.TensorType([size, 2], pick(f"{what} dtype", "float32", "int8"))

    n, m = (tvm.tir.SizeVar(pick("a symbol's name", "n", "k") + name, "int32") for name in "12")
    a, b, item = ir.TypeVar("A"), ir.TypeVar("B"), ITEM
    box, other = (ir.GlobalTypeVar(name) for name in ("Box", "Other"))
    field = pick("constructor field", item, ir.TensorType([2], "float32"), ir.TensorType([3], "float32"))
    full, empty = ir.Constructor("Full", [field], box), ir.Constructor("Empty", [], box)
    module = tvm.IRModule(attrs=pick("module attribute", None, {"level": 1}, {"level": 2}))
    module[box] = ir.TypeData(box, [item], pick("constructor order", [full, empty], [empty, full]))
    module[other] = ir.TypeData(other, [ir.TypeVar("U")], [ir.Constructor("Only", [], other)])

    first, second = ir.Var("first", a), ir.Var("second", pick("type variable", a, b))
    generic = ir.GlobalVar("generic")
    module[generic] = ir.Function([first, second], first, a, pick("type parameters", [a, b], [b, a]))

    x, y = ir.Var(pick("a variable's name", "x", "z"), tensor("x")), ir.Var("y", tensor("y"))
    boxed = ir.Var("boxed", pick("applied type", box, other)(tensor("boxed")))
    function = ir.Var("f", ir.FuncType([tensor("argument")] * pick("arguments", 1, 2), tensor("result")))
    cell = ir.Var("cell", ir.RefType(ir.TupleType([tensor("held")])))
    constant = ir.const(
        np.array(pick("constant", [1, 2], [2, 1], [[1, 2]]), pick("constant dtype", "float32", "int32"))
    )
    total = ir.add(*pick("operands", (x, y), (y, x)))
    soft = ir.nn.softmax(total, axis=pick("attribute", 0, 1))
    again = pick("sharing", total, ir.add(*total.args))
    inner, bound = ir.Var("inner"), ir.Var("bound", pick("let annotation", None, tensor("bound")))
    matched = pick("clause", ir.PatternVar(inner), ir.PatternWildcard())
    clauses = [ir.Clause(ir.PatternConstructor(full, [matched]), x), ir.Clause(ir.PatternWildcard(), y)]
    own = ir.Var("own", tensor("closure"))
    closure = ir.Function([own], ir.exp(own), pick("closure result", None, tensor("returned")))
    closure = closure.with_attr(*pick("closure attribute", ("Composite", "a"), ("Composite", "b"), ("note", "a")))
    results = [
        ir.multiply(soft, constant),
        again,
        ir.Call(generic, [x, y], type_args=[tensor("type argument"), y.type_annotation]),
        ir.Match(boxed, clauses, complete=pick("complete", True, False)),
        ir.If(ir.const(True), *pick("branches", (x, y), (y, x))),
        ir.TupleGetItem(ir.Tuple([x, y]), pick("index", 0, 1)),
        pick("reference", ir.RefRead(cell), ir.RefCreate(cell), ir.RefWrite(cell, x)),
        closure(function(x)),
        pick("constructor", full(x), empty()),
        bound,
    ]
    main = ir.Function(
        [ir.var("sized", shape=[n, m]), x, y, boxed, function, cell], ir.Let(bound, ir.tanh(x), ir.Tuple(results))
    )
    module["main"] = main.with_attr("flag", pick("function attribute", 1, 2, "1"))
    return module


def relax_module(pick):
    def tensor(what):
        size = pick(
            f"{what} size", 4, n, m, n + 1, m + 1, *(symbol.astype("int32").astype("int64") for symbol in (n, m))
        )
        return ir.TensorType([size, 2], pick(f"{what} dtype", "float32", "int8"))

    n, m = (tvm.ir.Var(pick("a symbol's name", "n", "k") + name, "int64") for name in "12")
    device, vector = ir.VDevice("llvm", 0), ir.TensorType(ndim=1, dtype="float32")
    sizes = ir.Var("sizes", ir.ShapeType(pick("shape type", [n, m], [m, n])))
    s, t = ir.Var("s", ir.ShapeType(ndim=1)), ir.Var("t", ir.ShapeType(ndim=pick("rank", 1, 1, 1, 2)))
    x, y = (ir.Var(name, ir.TensorType([4], "float32")) for name in (pick("a variable's name", "x", "z"), "y"))
    shaped, flag = ir.Var("shaped", tensor("parameter")), ir.Var("flag", ir.TensorType([], "bool"))
    callee = ir.Var("f", ir.FuncType([tensor("argument")], vector, pick("purity", True, False)))
    held = ir.Var("held", ir.TupleType([pick("held", vector, ir.AnyType(), ir.TensorType(s, "float32")), vector]))
    builder, op = ir.BlockBuilder(), ir.op
    source = tvm.te.placeholder((4,), "float32")
    kernel = tvm.te.create_prim_func([source, tvm.te.compute((4,), lambda i: source[i] + pick("TIR body", 1.0, 2.0))])
    kernel = builder.add_func(kernel.with_attr("op_pattern", pick("TIR attribute", 0, 3)), "kernel")
    values = tvm.runtime.tensor(np.array(pick("constant", [1, 2, 3, 4], [4, 3, 2, 1]), "float32"))
    constant = tvm.ir.GenericConst(values, ir.TensorType([4], "float32", pick("constant device", None, device)))
    attrs = {"flag": pick("function attribute", 1, 2, "1")}
    with builder.function("main", [sizes, s, t, x, y, shaped, flag, callee, held], attrs, pure=False):
        with builder.dataflow():
            total = builder.emit(op.add(*pick("operands", (x, y), (y, x))))
            emit = pick("variable kind", builder.emit, builder.emit_output)
            soft = builder.emit_output(op.multiply(emit(op.nn.softmax(total, pick("attribute", 0, -1))), constant))
        casts = [ir.TensorType(shape, "float32") for shape in (s, ir.ShapeExpr([n]), ir.ShapeExpr([m]))]
        packed = ir.ExternFunc(pick("extern", "one", "two"))
        leaves = [
            ir.ShapeExpr([pick("shape value", n, m, 3)]),
            tvm.ir.StringImm(pick("string", "a", "b")),
            pick("symbol", n, m),
        ]
        results = [
            soft,
            builder.match_cast(x, pick("cast", *casts)),
            builder.emit(
                ir.Call(packed, [x, *leaves], ty_args=[tensor("type argument"), vector][: pick("types", 1, 2)])
            ),
            builder.emit(ir.call_tir(kernel, [x], ir.TensorType([4], "float32"))),
            builder.emit(ir.If(flag, *pick("branches", (x, y), (y, x)))),
            builder.emit(ir.TupleGetItem(ir.Tuple([x, y]), pick("index", 0, 1))),
            builder.emit(pick("alias", x, y)),
        ]
        builder.emit_func_output(ir.Tuple(results))
    module = builder.get().with_attr("level", pick("module attribute", 1, 2))
    module.update_global_info("vdevice", [device] * pick("global infos", 1, 2))
    return module


build = relay_module if DIALECT == "relay" else relax_module
for seed in range(int(sys.argv[2])):
    choices = Choices(seed)
    before = build(choices)
    kinds = [None, *dict.fromkeys(choices.made)]
    after = build(Choices(seed, kinds[seed % len(kinds)]))
    tvm.transform.module_pass(lambda *_, twin=after: twin, opt_level=0, name=f"twin {kinds[seed % len(kinds)]}")(before)
