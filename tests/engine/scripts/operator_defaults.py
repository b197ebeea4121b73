"""Prints the parameters and defaults of each operator's Python function as JSON. The argument is the dialect."""

import inspect
import json
import sys
from functools import reduce

import tvm

if sys.argv[1] == "relay":
    from tvm import relay as root

    prefix = ""
else:
    from tvm.relax import op as root

    prefix = "relax."

operators = {}
for op in map(str, tvm.ir.Op.list_op_names()):
    function = reduce(lambda owner, name: getattr(owner, name, None), op[len(prefix) :].split("."), root)
    if op.startswith(prefix) and inspect.isfunction(function):
        parameters = inspect.signature(function).parameters
        defaults = {name: given.default for name, given in parameters.items() if given.default is not given.empty}
        operators[op] = {"parameters": list(parameters), "defaults": defaults}
print(json.dumps(operators, default=str))
