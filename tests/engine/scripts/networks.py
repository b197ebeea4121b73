"""ResNet-18 and a transformer in either dialect, narrow enough to be quick. Every call has a span of its own."""

import importlib
import itertools

import numpy as np
import tvm


class Builder:
    def __init__(self, dialect):
        self.is_relay = dialect == "relay"
        self.ir = importlib.import_module(f"tvm.{dialect}")
        self.blocks = None if self.is_relay else self.ir.BlockBuilder()
        self.tags = itertools.count()
        self.random = np.random.default_rng(0)

    def module(self, shapes, build):
        ir = self.ir
        if self.is_relay:
            inputs = [ir.var(name, shape=shape) for name, shape in shapes.items()]
            return ir.transform.InferType()(tvm.IRModule({"main": ir.Function(inputs, build(*inputs))}))
        inputs = [ir.Var(name, ir.TensorType(shape, "float32")) for name, shape in shapes.items()]
        with self.blocks.function("main", inputs):
            with self.blocks.dataflow():
                result = self.blocks.emit_output(build(*inputs))
            self.blocks.emit_func_output(result)
        return self.blocks.get()

    def weight(self, *shape):
        return self.ir.const(self.random.uniform(0.5, 1, shape).astype("float32"))

    def __call__(self, names, *args, **attrs):
        """`names` is the operator's name, or its Relay and its Relax name."""
        function = self.ir if self.is_relay else self.ir.op
        for part in names.split()[0 if self.is_relay else -1].split("."):
            function = getattr(function, part)
        call = function(*args, **attrs)
        call = getattr(call, "tuple_value", call)
        span = tvm.ir.Span(tvm.ir.SourceName(f"layer{next(self.tags)}"), 0, 0, 0, 0)
        tagged = self.ir.Call(call.op, call.args, call.attrs, span=span)
        return tagged if self.is_relay else self.blocks.emit(tagged)


def resnet18(op):
    def conv(x, given, channels, size, stride):
        sizes = {"channels": channels, "kernel_size": size} if op.is_relay else {}
        y = op("nn.conv2d", x, op.weight(channels, given, size, size), strides=stride, padding=size // 2, **sizes)
        inference = {} if op.is_relay else {"training": False}
        normalised = op("nn.batch_norm", y, *(op.weight(channels) for _ in range(4)), axis=1, **inference)
        return op.ir.TupleGetItem(normalised, 0)

    def build(image):
        x, given = op("nn.max_pool2d", op("nn.relu", conv(image, 3, 4, 7, 2)), pool_size=3, strides=2, padding=1), 4
        for channels in (4, 4, 8, 8, 16, 16, 32, 32):
            stride = 1 if channels == given else 2
            y = conv(op("nn.relu", conv(x, given, channels, 3, stride)), channels, channels, 3, 1)
            x, given = op("nn.relu", op("add", y, x if stride == 1 else conv(x, given, channels, 1, 2))), channels
        scores = op("nn.dense matmul", op("mean", x, axis=[2, 3]), op.weight(32, 32))
        return op("nn.softmax", op("add", scores, op.weight(32)))

    return op.module({"image": (1, 3, 64, 64)}, build)


def inception_v3(op):
    """In Relax, with four channels a branch. A branch is a list of kernel sizes, of which the last may fork."""

    def conv(x, size, stride=1):
        size = (size, size) if isinstance(size, int) else size
        padding = [extent // 2 * (stride == 1) for extent in size]
        y = op("nn.conv2d", x, op.weight(4, int(x.ty.shape[1]), *size), strides=stride, padding=padding)
        normalised = op("nn.batch_norm", y, *(op.weight(4) for _ in range(4)), axis=1, training=False)
        return op("nn.relu", op.blocks.emit(op.ir.TupleGetItem(normalised, 0)))

    def branch(x, sizes, stride=1):
        for size in sizes[:-1]:
            x = conv(x, size)
        return [conv(x, size, stride) for size in (sizes[-1] if isinstance(sizes[-1], list) else sizes[-1:])]

    def mixed(x, *branches, stride=1):
        pool = "nn.avg_pool2d" if stride == 1 else "nn.max_pool2d"
        pooled = op(pool, x, pool_size=3, strides=stride, padding=int(stride == 1))
        parts = [part for sizes in branches for part in branch(x, sizes, stride)]
        return op("concat", [*parts, conv(pooled, 1) if stride == 1 else pooled], axis=1)

    def build(image):
        x = op("nn.max_pool2d", *branch(conv(image, 3, 2), [3, 3]), pool_size=3, strides=2)
        x, row, column = op("nn.max_pool2d", *branch(x, [1, 3]), pool_size=3, strides=2), (1, 7), (7, 1)
        for _ in range(3):
            x = mixed(x, [1], [1, 5], [1, 3, 3])
        x = mixed(x, [3], [1, 3, 3], stride=2)
        for _ in range(4):
            x = mixed(x, [1], [1, row, column], [1, column, row, column, row])
        x = mixed(x, [1, 3], [1, row, column, 3], stride=2)
        for _ in range(2):
            x = mixed(x, [1], [1, [(1, 3), (3, 1)]], [1, 3, [(1, 3), (3, 1)]])
        return op("nn.softmax", op("matmul", op("mean", x, axis=[2, 3]), op.weight(24, 10)))

    return op.module({"image": (1, 3, 299, 299)}, build)


def transformer(op, layers=4):
    def linear(x):
        product = op("nn.dense matmul", op("reshape", x, (8, 8)), op.weight(8, 8))
        return op("reshape", op("add", product, op.weight(8)), (1, 8, 8))

    def norm(x):
        centred = op("subtract", x, op("mean", x, axis=[2], keepdims=True))
        variance = op("mean", op("multiply", centred, centred), axis=[2], keepdims=True)
        return op("multiply", op("divide", centred, op("sqrt", variance)), op.weight(8))

    def build(x, mask):
        for _ in range(layers):
            scores = op("nn.batch_matmul matmul", linear(x), op("transpose permute_dims", linear(x), (0, 2, 1)))
            attention = op("nn.softmax", op("add", op("divide", scores, op.ir.const(2.0)), mask))
            x = norm(op("add", x, linear(op("nn.batch_matmul matmul", attention, linear(x)))))
            wide = linear(x)
            x = norm(op("add", x, linear(op("multiply", wide, op("erf", wide)))))
        return x

    return op.module({"tokens": (1, 8, 8), "mask": (1, 8, 8)}, build)


NETWORKS = {"resnet18": resnet18, "transformer": transformer}
