"""Makes a random model, and a pass that raises on one property of one of its nodes. `case` also gives the truth."""

import importlib
import random
from collections import Counter

import numpy as np
import tvm

PROPERTIES = ["rank", "symbolic_size", "unit_size", "dtype", "layout", "attribute"]
PROPERTIES += ["constant", "parameter", "shared_operand"]
LAYERS = 14


class Model:
    """Every call is named by its span. The two dialects differ only in the methods of the subclasses."""

    def __init__(self, rng):
        self.rng, self.parameters, self.count = rng, [], 0
        self.layout = rng.choice(["NCHW", "NHWC"])
        batch = rng.choice([1, 2, self.open_size()])
        self.values = [self.parameter(self.image(batch, 4, 8), rng.choice(["float32", "float16"]))]

    def image(self, batch, channels, side):
        return (batch, channels, side, side) if self.layout == "NCHW" else (batch, side, side, channels)

    def weight(self, shape, dtype):
        if self.rng.random() < 0.5:
            return self.parameter(shape, dtype)
        return self.dialect.const(np.random.default_rng(self.count).uniform(0.5, 1, shape).astype(dtype))

    def layer(self):
        rng, x = self.rng, self.values[-1]
        shape, dtype = self.type_of(x)
        axis, nn = rng.randrange(1, len(shape)), self.ops.nn
        choices = [
            lambda: rng.choice([nn.relu, self.ops.tanh, self.ops.sigmoid, self.ops.exp])(x),
            lambda: nn.softmax(x, axis=rng.choice([axis, -1])),
            lambda: nn.leaky_relu(x, alpha=rng.choice([0.1, 0.25])),
            lambda: self.cast(x, "float16" if dtype == "float32" else "float32"),
            lambda: self.ops.multiply(x, self.weight(rng.choice([shape[-1:], (1,), shape[1:]]), dtype)),
            lambda: self.ops.add(x, rng.choice([own for own in self.values if self.has_type(own, shape, dtype)])),
            lambda: rng.choice([self.ops.sum, self.ops.max])(x, axis=[axis], keepdims=len(shape) < 3 or axis == 1),
        ]
        if len(shape) == 4:
            channels = shape[self.layout.index("C")]
            pool = rng.choice([nn.max_pool2d, nn.avg_pool2d])
            choices += [lambda: self.conv(x, channels, rng.choice([1, 3, 4]), rng.choice([1, 2]), dtype)] * 3
            choices.append(lambda: pool(x, pool_size=(1, 1), strides=rng.choice([(1, 1), (2, 2)]), layout=self.layout))
        if len(shape) == 2:
            choices += [lambda: self.dense(x, shape[1], rng.choice([1, 6]), dtype)] * 2
        self.count += 1
        span = tvm.ir.Span(tvm.ir.SourceName(f"layer{self.count}"), 0, 0, 0, 0)
        self.values.append(self.emit(rng.choice(choices)(), span))

    def has_type(self, value, shape, dtype):
        return str(self.type_of(value)) == str((shape, dtype))

    def conv(self, x, channels, out, stride, dtype):
        is_first = self.layout == "NCHW"
        weight = self.weight((out, channels, 3, 3) if is_first else (3, 3, channels, out), dtype)
        layouts = {"data_layout": self.layout, "kernel_layout": "OIHW" if is_first else "HWIO"}
        return self.ops.nn.conv2d(x, weight, strides=(stride, stride), padding=(1, 1), **layouts, **self.sizes(out))

    def sizes_of(self, dims):
        return tuple(int(size) if type(size).__name__ in ("int", "IntImm") else size for size in dims)


class Relay(Model):
    def __init__(self, rng):
        self.dialect = self.ops = importlib.import_module("tvm.relay")
        super().__init__(rng)
        for _ in range(LAYERS):
            self.layer()
        self.mod = self.dialect.transform.InferType()(tvm.IRModule.from_expr(self.values[-1]))

    def open_size(self):
        return self.dialect.Any()

    def parameter(self, shape, dtype):
        self.parameters.append(self.dialect.var(f"p{len(self.parameters)}", shape=shape, dtype=dtype))
        return self.parameters[-1]

    def type_of(self, value):
        ty = value._checked_type_ or self.dialect.transform.InferTypeLocal(value)
        return self.sizes_of(ty.shape), str(ty.dtype)

    def emit(self, call, span):
        return self.dialect.Call(call.op, call.args, call.attrs, span=span)

    def cast(self, x, dtype):
        return self.ops.cast(x, dtype)

    def sizes(self, out):
        return {"channels": out, "kernel_size": (3, 3)}

    def dense(self, x, size, out, dtype):
        return self.ops.nn.dense(x, self.weight((out, size), dtype), units=out)


class Relax(Model):
    def __init__(self, rng):
        self.dialect = importlib.import_module("tvm.relax")
        self.ops, self.builder = self.dialect.op, self.dialect.BlockBuilder()
        self.ops.nn.leaky_relu = self.ops.nn.leakyrelu
        super().__init__(rng)
        with self.builder.function("main"):
            with self.builder.dataflow():
                for _ in range(LAYERS):
                    self.layer()
                result = self.builder.emit_output(self.values[-1])
            self.builder.emit_func_output(result, self.parameters)
        self.mod = self.builder.get()

    def open_size(self):
        return tvm.tirx.Var("batch", "int64")

    def parameter(self, shape, dtype):
        self.parameters.append(self.dialect.Var(f"p{len(self.parameters)}", self.dialect.TensorType(shape, dtype)))
        return self.parameters[-1]

    def type_of(self, value):
        return self.sizes_of(value.ty.shape.values), str(value.ty.dtype.dtype)

    def emit(self, call, span):
        return self.builder.emit(self.dialect.Call(call.op, call.args, call.attrs, span=span))

    def cast(self, x, dtype):
        return self.ops.astype(x, dtype)

    def sizes(self, out):
        return {}

    def dense(self, x, size, out, dtype):
        return self.ops.matmul(x, self.weight((size, out), dtype))


def calls_in(model, mod):
    calls = []
    model.dialect.analysis.post_order_visit(mod["main"], lambda e: calls.append(e) if type(e).__name__ == "Call" else 0)
    return calls


def reader(model, kind, call, rng):
    """A function that reads the property of a call, or None if `call` lacks the property."""
    index = rng.randrange(len(call.args))
    shape, _ = model.type_of(call.args[index])

    def shape_of(call):
        return model.type_of(call.args[index])[0]

    def is_constant(call):
        return "Const" in type(call.args[index]).__name__

    names = [name for name in ("axis", "strides", "alpha", "keepdims") if hasattr(call.attrs, name)]
    layouts = [name for name in ("data_layout", "layout") if hasattr(call.attrs, name)]
    name = rng.choice((layouts if kind == "layout" else names) or [None])
    axis = rng.choice([at - len(shape) for at, size in enumerate(shape) if str(size) == "1"] or [None])
    readers = {
        "rank": lambda call, _: len(shape_of(call)),
        "dtype": lambda call, _: model.type_of(call.args[index])[1],
        "symbolic_size": lambda call, _: not all(isinstance(size, int) for size in shape_of(call)),
        "unit_size": axis and (lambda call, _: len(shape_of(call)) >= -axis and str(shape_of(call)[axis]) == "1"),
        "layout": name and (lambda call, _: str(getattr(call.attrs, name))),
        "attribute": name and (lambda call, _: str(getattr(call.attrs, name))),
        "constant": lambda call, _: is_constant(call),
        "parameter": index and (lambda call, _: not is_constant(call)),
        "shared_operand": lambda call, uses: uses[call.args[index]] > 1,
    }
    return readers[kind] or None


def case(dialect, seed):
    """The module, its passes, the layer that raises and the property."""
    rng = random.Random(seed)
    kind = PROPERTIES[seed % len(PROPERTIES)]
    while True:
        model = (Relay if dialect == "relay" else Relax)(rng)
        calls = calls_in(model, model.mod)
        chosen = rng.choice(calls)
        read, uses = reader(model, kind, chosen, rng), Counter(operand for call in calls for operand in call.args)
        if read and (value := read(chosen, uses)):
            alike = [call for call in calls if call.op.name == chosen.op.name and read(call, uses) == value]
            if len(alike) == 1:
                break

    @tvm.transform.module_pass(opt_level=0, name="Planted")
    def planted(mod, _):
        calls = calls_in(model, mod)
        uses = Counter(operand for call in calls for operand in call.args)
        if any(call.op.name == chosen.op.name and read(call, uses) == value for call in calls):
            raise ValueError("it cannot be done")
        return mod

    return model.mod, [planted], str(chosen.span.source_name.name), kind
