"""Fuses or partitions random graphs, and writes down which operators the real pass put together.

Usage: random_groups.py relay|relax fuse|merge FIRST COUNT OUTPUT
Every operator has a tag of its own: its span, or the name of its TIR function.
"""

import contextlib
import importlib
import json
import random
import sys
from pathlib import Path

import numpy as np
import tvm

dialect, goal = sys.argv[1:3]
ir = importlib.import_module(f"tvm.{dialect}")
TARGETS = ["npu", "npu", "npu", "dsp", None, None]


def span(tag):
    return tvm.ir.Span(tvm.ir.SourceName(tag), 0, 0, 0, 0)


class RelayCase:
    target_of = {}

    def __init__(self, number):
        self.random, self.count = random.Random(number), 0
        self.parameters = [ir.var(f"x{n}", shape=shape) for n, shape in enumerate([(4, 4), (1, 4), (4, 4), (4, 4)])]
        self.values = [(parameter, shape) for parameter, shape in zip(self.parameters, [4, 1, 4, 4])]  # with their rows
        self.unused, self.lets, self.scalar = {}, [], ir.const(2.0)
        self.has_barriers = goal == "fuse" and self.random.random() < 0.3
        for _ in range(self.random.randint(3, 14)):
            self.values.append(self.grown())
            self.unused[self.values[-1][0]] = None
        body = ir.Tuple(list(self.unused)) if len(self.unused) > 1 else next(iter(self.unused))
        for variable, value in reversed(self.lets):
            body = ir.Let(variable, value, body)
        self.mod = tvm.IRModule({"main": ir.Function(self.parameters, body)})

    def pick(self):
        value, rows = self.random.choice(self.values[-3:] if self.random.random() < 0.7 else self.values)
        self.unused.pop(value, None)
        return value, rows

    def tagged(self, call):
        call, tag = getattr(call, "tuple_value", call), f"n{self.count}"
        self.count += 1
        self.target_of[tag] = self.random.choice(TARGETS)
        return ir.Call(call.op, call.args, call.attrs, span=span(tag))

    def grown(self):
        (a, rows), op, draw = self.pick(), self.tagged, self.random.randrange(17 if self.has_barriers else 14)
        if draw < 3:
            return op(ir.exp(a)), rows
        if draw < 6:
            b, other = self.pick()
            return op(ir.add(a, b)), max(rows, other)
        if draw == 6:
            return op(ir.multiply(a, self.random.choice([self.scalar, ir.const(3.0), ir.const(np.ones(4, "f"))]))), rows
        if draw == 7:
            return op(ir.reverse(a, 1)), rows
        if draw < 10:
            return op(ir.nn.dense(a, self.parameters[3])), rows
        if draw == 10:
            return op(ir.sum(a, 0, keepdims=True)), 1
        if draw == 11:
            return op(ir.sort(a)), rows
        if draw == 12:
            b, other = self.pick()
            return op(ir.strided_slice(op(ir.concatenate([a, b], 0)), [0], [max(rows, other)])), max(rows, other)
        if draw == 13:
            halves = op(ir.split(a, 2, 1))
            return op(ir.concatenate([op(ir.exp(ir.TupleGetItem(halves, 0))), ir.TupleGetItem(halves, 1)], 1)), rows
        if draw == 14:
            return op(ir.exp(ir.annotation.stop_fusion(a))), rows
        if draw == 15:
            self.lets.append((ir.Var(f"held{self.count}"), a))
            return op(ir.exp(self.lets[-1][0])), rows
        return op(ir.exp(ir.If(ir.const(True), op(ir.exp(a)), op(ir.reverse(a, 1))))), rows

    def groups(self):
        passes, choice = ir.transform, self.random.choice
        if goal == "merge":
            steps = [passes.AnnotateTarget(["npu", "dsp"]), passes.MergeCompilerRegions()]
            mod = tvm.transform.Sequential([passes.InferType(), *steps, passes.PartitionGraph()])(self.mod)
            return [
                self.tags(function)
                for function in mod.functions.values()
                if function.attrs and "Compiler" in function.attrs
            ]
        config = {"relay.FuseOps.max_depth": choice([256, 256, 256, 2, 3, 5])}
        limit = choice([0, 0, 0, 3, 4, 6])
        target = (
            tvm.target.Target({"kind": "opencl", "max_function_args": limit}) if limit else contextlib.nullcontext()
        )
        with tvm.transform.PassContext(config=config), target:
            mod = tvm.transform.Sequential([passes.FuseOps(choice([-1] * 20 + [0]))])(self.mod)
        found = []
        ir.analysis.post_order_visit(mod["main"].body, lambda expr: found.append(expr))
        return [self.tags(expr) for expr in found if isinstance(expr, ir.Function)]

    def tags(self, function):
        found = []
        ir.analysis.post_order_visit(function.body, lambda expr: found.append(expr))
        return [expr.span.source_name.name for expr in found if isinstance(expr, ir.Call) and expr.span]


class RelaxCase:
    KINDS = [0, 0, 0, 0, 1, 2, 2, 3, 4, 4, 8, None]

    def __init__(self, number):
        self.random, self.blocks, self.count = random.Random(number), ir.BlockBuilder(), 0
        self.type = getattr(ir, "TensorStructInfo", ir.TensorType)((4,), "float32")
        self.values = [ir.Var(name, self.type) for name in "xy"]
        self.unused = {}
        with self.blocks.function("main", list(self.values)):
            for is_dataflow in self.random.choice([[True]] * 4 + [[True, True], [True, False, True]]):
                if is_dataflow:
                    self.dataflow()
                elif goal == "fuse":
                    self.values.append(self.call([self.pick()]))
                    self.unused[self.values[-1]] = None
            self.blocks.emit_func_output(ir.Tuple(list(self.unused)))
        self.mod = self.blocks.get()

    def dataflow(self):
        outside, size = list(self.values), self.random.randint(3, 12)
        with self.blocks.dataflow():
            for position in range(size):
                self.values.append(self.grown(is_output=position == size - 1 or self.random.random() < 0.08))
                self.unused[self.values[-1]] = None
            results = [value for value in self.unused if isinstance(value, ir.DataflowVar)]
            kept = [self.blocks.emit_output(result) for result in results]
        self.unused = dict.fromkeys([*(value for value in self.unused if not isinstance(value, ir.DataflowVar)), *kept])
        self.values = [
            *outside,
            *(value for value in self.values[len(outside) :] if not isinstance(value, ir.DataflowVar)),
            *kept,
        ]

    def pick(self):
        value = self.random.choice(self.values[-3:] if self.random.random() < 0.7 else self.values)
        self.unused.pop(value, None)
        return value

    def grown(self, is_output):
        draw = self.random.random()
        if draw < 0.05:
            return self.call([self.blocks.emit(self.pick())], is_output=is_output)
        if draw < 0.17:
            pair = self.call([self.pick()], results=2)
            return self.call([self.blocks.emit(ir.TupleGetItem(pair, field)) for field in (0, 1)], is_output=is_output)
        if draw < 0.22:
            pair = self.blocks.emit(ir.Tuple([self.pick(), self.pick()]))
            return self.call([self.blocks.emit(ir.TupleGetItem(pair, field)) for field in (0, 1)], is_output=is_output)
        return self.call([self.pick() for _ in range(self.random.choice([1, 1, 2, 2, 3]))], is_output=is_output)

    def call(self, operands, results=1, is_output=False):
        tag, emit = f"n{self.count}", self.blocks.emit_output if is_output else self.blocks.emit
        self.count += 1
        kind = self.random.choice(self.KINDS)
        inputs = [tvm.te.placeholder((4,)) for _ in operands]
        outputs = [
            tvm.te.compute((4,), lambda i: sum(tensor[i] for tensor in inputs), f"{tag}_{n}") for n in range(results)
        ]
        kernel = tvm.te.create_prim_func([*inputs, *outputs]).without_attr("global_symbol").with_attr("tag", tag)
        name = self.blocks.add_func(kernel if kind is None else kernel.with_attr("op_pattern", kind), tag)
        target = self.random.choice(TARGETS) if goal == "merge" else None

        def lowered(arguments):
            return ir.call_tir(name, arguments, [self.type] * results if results > 1 else self.type)

        if not target:
            return emit(lowered(operands))
        parameters = [ir.Var(f"p{n}", self.type) for n in range(len(operands))]
        body = self.blocks.normalize(lowered(parameters))
        ty = body.struct_info if hasattr(ir, "TensorStructInfo") else body.ty
        result = ir.Var("result", ty)
        body = ir.SeqExpr([ir.DataflowBlock([ir.VarBinding(result, body)])], result)
        function = ir.Function(parameters, body, ty).with_attrs({"Composite": f"{target}.{tag}", "Primitive": True})
        return emit(self.blocks.add_func(self.blocks.normalize(function), f"composite_{tag}")(*operands))

    def groups(self):
        choice, passes = self.random.choice, ir.transform
        with tvm.transform.PassContext(config={"relax.FuseOps.max_depth": choice([256, 256, 256, 2, 3, 5])}):
            mod = (passes.FuseOps(choice([-1] * 20 + [0])) if goal == "fuse" else passes.MergeCompositeFunctions())(
                self.mod
            )
        key = "Primitive" if goal == "fuse" else "Codegen"
        return [
            self.tags(function)
            for function in mod.functions.values()
            if isinstance(function, ir.Function) and key in function.attrs
        ]

    def tags(self, function):
        found = []
        ir.analysis.post_order_visit(function, lambda expr: found.append(expr))
        return sorted({expr.name_hint for expr in found if isinstance(expr, ir.GlobalVar)})


def register_rules():
    def rule(target):
        return lambda call: RelayCase.target_of[call.span.source_name.name] == target

    for op in ["exp", "add", "multiply", "reverse", "nn.dense", "sum", "sort", "strided_slice", "concatenate", "split"]:
        for target in ("npu", "dsp"):
            tvm.ir.register_op_attr(op, f"target.{target}", rule(target))


if dialect == "relay":
    register_rules()
first, count = map(int, sys.argv[3:5])
truths = []
for case_number in range(first, first + count):
    case = (RelayCase if dialect == "relay" else RelaxCase)(case_number)
    try:
        truths.append(case.groups())
    except RuntimeError:
        truths.append(None)  # the real pass refuses this graph
Path(sys.argv[5]).write_text(json.dumps(truths))
