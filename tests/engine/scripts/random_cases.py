"""Seeded random graphs with repeated blocks, and tables of up to six entries with checks. Every call has a span.

The script that imports this has the dialect as its first argument.
"""

import importlib
import itertools
import random
import sys

import numpy as np
import tvm

DIALECT = sys.argv[1]
IS_RELAY = DIALECT == "relay"
ir = importlib.import_module(f"tvm.{DIALECT}")
kit = importlib.import_module("tvm.relay.dataflow_pattern" if IS_RELAY else "tvm.relax.dpl")
ops = ir if IS_RELAY else ir.op
PREFIX = "" if IS_RELAY else "relax."
UNARY, BINARY = ["exp", "tanh", "nn.relu", "nn.softmax"], ["add", "multiply", "divide", "subtract"]
SHAPE = (4, 4)
rng = random.Random()


def constant(value):
    return ir.const(np.full(SHAPE, value, "float32"))


class Node:
    def __init__(self, op, inputs=(), detail=None):
        self.op, self.inputs, self.detail = op, list(inputs), detail


def random_graph():
    nodes = [Node("var", detail="x"), Node("var", detail="y")]

    def operand():
        if rng.random() < 0.15:
            return Node("const", detail=rng.choice([1, 2]))
        return nodes[-1] if rng.random() < 0.55 else rng.choice(nodes[-4:])

    for _ in range(rng.randint(3, 8)):
        roll = rng.random()
        if rng.random() < 0.25 and nodes[-1].op in UNARY + BINARY:  # runs of one operator make matches overlap
            nodes.append(Node(nodes[-1].op, [nodes[-1], *nodes[-1].inputs[1:]], nodes[-1].detail))
        elif roll < 0.45:
            nodes.append(Node(rng.choice(UNARY), [operand()], rng.choice([0, 1])))
        elif roll < 0.88:
            nodes.append(Node(rng.choice(BINARY), [operand(), operand()]))
        elif roll < 0.96 or not IS_RELAY:
            nodes.append(Node("field", [Node("tuple", [operand(), operand()])], rng.choice([0, 1])))
        else:
            nodes.append(Node("let", [operand()]))
    block = nodes[2:]
    for _ in range(rng.choice([0, 1, 1, 2])):  # each copy takes the last one's result, and may differ in one operator
        copies = {nodes[0]: nodes[-1]}
        for node in block:
            op = rng.choice(UNARY) if node.op in UNARY and rng.random() < 0.15 else node.op
            inputs = [
                Node(e.op, [copies.get(i, i) for i in e.inputs]) if e.op == "tuple" else copies.get(e, e)
                for e in node.inputs
            ]
            copies[node] = Node(op, inputs, node.detail)
            nodes.append(copies[node])
    tuples = [node.inputs[0] for node in nodes if node.op == "field"]
    for number, node in enumerate(nodes + tuples):
        node.span = f"site{number}"
    return nodes


def build(outputs):
    variables = {name: tensor_var(name) for name in "xy"}
    builder, built, lets = None if IS_RELAY else ir.BlockBuilder(), {}, []

    def expr(node):
        if node not in built:
            built[node] = make(node, [expr(operand) for operand in node.inputs])
        return built[node]

    def make(node, args):
        if node.op in ("var", "const"):
            return variables[node.detail] if node.op == "var" else constant(node.detail)
        if node.op == "let":
            lets.append((ir.var(f"bound{len(lets)}", shape=SHAPE), args[0]))
            return lets[-1][0]
        span = tvm.ir.Span(tvm.ir.SourceName(node.span), 0, 0, 0, 0)
        if node.op in ("tuple", "field"):
            value = ir.Tuple(args, span) if node.op == "tuple" else ir.TupleGetItem(args[0], node.detail, span)
        else:
            attrs = ops.nn.softmax(args[0], axis=node.detail).attrs if node.op == "nn.softmax" else None
            value = ir.Call(tvm.ir.Op.get(PREFIX + node.op), args, attrs, span=span)
        return value if IS_RELAY else builder.emit(value)

    if IS_RELAY:
        body = ir.Tuple([expr(output) for output in outputs]) if len(outputs) > 1 else expr(outputs[0])
        for var, value in reversed(lets):
            body = ir.Let(var, value, body)
        return ir.transform.InferType()(tvm.IRModule({"main": ir.Function(list(variables.values()), body)}))
    with builder.function("main", list(variables.values())):
        with builder.dataflow():
            result = builder.emit_output(ir.Tuple([expr(output) for output in outputs]))
        builder.emit_func_output(result)
    return builder.get()


def tensor_var(name):
    return ir.var(name, shape=SHAPE) if IS_RELAY else ir.Var(name, ir.TensorType(SHAPE, "float32"))


def random_leaf(node):
    is_constant = kit.is_constant if IS_RELAY else kit.is_const
    choices = [kit.wildcard] * 8 + [is_constant, lambda: kit.is_var(""), lambda: is_constant() | kit.wildcard()]
    if node.op == "const":
        choices += [is_constant] * 4 + [lambda: kit.is_expr(constant(1))] * 2
    if node.op == "var":
        choices += [lambda: kit.is_var("x")] * 2
    if not IS_RELAY:
        choices += [lambda: ~is_constant(), lambda: kit.wildcard() & kit.is_var("")]
    return rng.choice(choices)()


def constrained(pattern, node):
    roll = rng.random()
    if node.op == "nn.softmax" and roll < 0.5:
        return pattern.has_attr({"axis": rng.choice([0, 1])})
    if roll < 0.06:
        return pattern.has_dtype(rng.choice(["float32", "float32", "float16"]))
    if roll < 0.12:
        return pattern.has_shape(rng.choice([SHAPE, SHAPE, (4, 2)]))
    if roll < 0.16:
        return kit.TypePattern(pattern, ir.TensorType(SHAPE, rng.choice(["float32", "float32", "int8"])))
    return pattern


def random_pattern(node, depth, shared, is_root=False):
    """Traced from the graph with mistakes, so that matches and near misses are both common."""
    if node in shared and rng.random() < 0.7:
        return shared[node]
    if shared and rng.random() < 0.03:
        return rng.choice(list(shared.values()))
    if not depth or node.op in ("var", "const", "let"):
        shared[node] = random_leaf(node)
        return shared[node]
    args = [random_pattern(operand, depth - 1 if rng.random() < 0.8 else 0, shared) for operand in node.inputs]
    if node.op == "tuple":
        return kit.is_tuple(args[::-1], unordered=True) if not IS_RELAY and rng.random() < 0.3 else kit.is_tuple(args)
    if node.op == "field":
        return kit.is_tuple_get_item(args[0], rng.choice([0, 1, None]))
    family = UNARY if node.op in UNARY else BINARY
    callee = kit.is_op(PREFIX + (node.op if rng.random() < 0.88 else rng.choice(family)))
    if rng.random() < 0.12:
        callee = callee | kit.is_op(PREFIX + rng.choice(family))
    args = args[::-1] if rng.random() < 0.2 else args
    if rng.random() < 0.06 and node.op in UNARY + ["subtract"]:
        pattern = kit.is_op(node.op)(None) if IS_RELAY else callee(args[0], varg_default_wildcard=True)
    else:
        pattern = callee(*args)
        if not (is_root and IS_RELAY) or rng.random() < 0.2:  # in Relay, a type constraint at the root raises
            pattern = constrained(pattern, node)
    if rng.random() < 0.15:
        pattern = pattern | kit.is_op(PREFIX + rng.choice(UNARY))(pattern)
    shared[node] = pattern
    return pattern


def site_of(call):
    return str(call.span.source_name.name) if call.span else "unnamed0"


class Entry:
    def __init__(self, name, pattern, accepts):
        self.name, self.pattern, self.accepts = name, pattern, accepts

    def row(self):
        """Without an attribute of its own, Relax gives equal composites one function, and so one set of spans."""
        if IS_RELAY:
            return self.name, self.pattern, self.accepts
        numbers = itertools.count()
        check, attrs = lambda context: self.accepts(context.matched_expr), lambda _: {"copy": str(next(numbers))}
        return self.name, self.pattern, {}, check, attrs


def random_entry(nodes, name):
    calls = [node for node in nodes if node.op in UNARY + BINARY] or [Node("exp", nodes[:1])]
    root, anything = rng.choice(calls), kit.wildcard
    pattern = random_pattern(root, rng.randint(1, 3), {}, is_root=True)
    if IS_RELAY and rng.random() < 0.1:
        path = (kit.is_op("exp") | kit.is_op("tanh") | kit.is_op("nn.relu"))(anything())
        parent = rng.choice(calls)
        ends = [kit.is_op(end.op)(*(anything() for _ in end.inputs)) for end in (parent, root)]
        pattern = kit.dominates(ends[0], path, ends[1])
    elif rng.random() < 0.04:
        pattern = kit.is_op(PREFIX + "divide")(kit.is_op(PREFIX + "multiply")(anything(), anything()), anything())
    modulus = rng.choice([1000, 3, 5])

    def accepts(call):
        return int(site_of(call).lstrip("siteunamd")) % modulus != 1

    return Entry(name, pattern, accepts)


class Case:
    def __init__(self, number):
        rng.seed(number)
        self.nodes = random_graph()
        self.outputs = [self.nodes[-1], *rng.sample(self.nodes[2:], rng.choice([0, 0, 1]))]
        self.table = [random_entry(self.nodes, f"test.entry{at}") for at in range(rng.choice([1, 1, 2, 3, 4, 6]))]

    def composites(self, module=None):
        """What the real pass makes, each as its name and the spans in it, root last. None if the pass raises."""
        fuse = ir.transform.MergeComposite if IS_RELAY else ir.transform.FuseOpsByPattern
        module = build(self.outputs) if module is None else module
        try:
            result = fuse([entry.row() for entry in self.table])(module)
        except (RuntimeError, ValueError, TypeError, IndexError):
            return None
        found = []
        for call in calls_in(result["main"]):
            function = result[call.op] if isinstance(call.op, tvm.ir.GlobalVar) else call.op
            if isinstance(function, ir.Function):
                spans = [site_of(call) for call in calls_in(function) if isinstance(call.op, tvm.ir.Op)]
                found.append([str(function.attrs["Composite"]), spans])
        return found


def calls_in(function):
    nodes = []
    ir.analysis.post_order_visit(function, nodes.append)
    return [node for node in nodes if isinstance(node, ir.Call)]
