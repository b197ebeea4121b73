"""Relay passes that keep every type, for tests to plant."""

import tvm
from tvm import relay


def replacing(op, make, name="Planted", nth=None):
    """A pass that gives `make(call)` for each call of an operator, or for the nth."""

    class Replacer(relay.ExprMutator):
        def __init__(self):
            super().__init__()
            self.seen = 0

        def visit_call(self, call):
            call = super().visit_call(call)
            if getattr(call.op, "name", "") != op:
                return call
            self.seen += 1
            return make(call) if nth in (None, self.seen - 1) else call

    @tvm.transform.module_pass(opt_level=0, name=name)
    def run(module, _):
        replacer = Replacer()
        functions = {variable: replacer.visit(function) for variable, function in module.functions.items()}
        return relay.transform.InferType()(tvm.IRModule(functions))

    return run


def swapping(op, other, **options):
    return replacing(op, lambda call: other(*call.args), **options)
