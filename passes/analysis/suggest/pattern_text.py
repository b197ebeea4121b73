"""The Python for a pattern."""

from __future__ import annotations

import builtins
import itertools
import json
import keyword
import re
from collections import Counter

from passlens.passes.analysis.suggest.pattern_parts import Groups, Part, Parts
from passlens.passes.protocol.operators import short_name
from passlens.passes.trace import DialectName, NodeKind

_MODULES = {DialectName.RELAY: "tvm.relay.dataflow_pattern", DialectName.RELAX: "tvm.relax.dpl"}
_CONSTANT = {DialectName.RELAY: "is_constant", DialectName.RELAX: "is_const"}
_TAKEN_NAMES = {"pattern", "patterns", "mod", "params", "passes", "wildcard", *keyword.kwlist, *dir(builtins)}


def pattern_text(dialect: DialectName, parts: Parts, groups: Groups) -> str:
    """Python that defines `pattern`. A value that is used twice is one object, and a bound weight is a constant."""
    taken, imports = set(_TAKEN_NAMES), set[str]()
    uses = Counter(operand for part in parts for operand in part.operands)
    spelled: list[str] = []
    lines = []

    def call(function: str, *arguments: str) -> str:
        imports.add(function)
        return f"{function}({', '.join(arguments)})"

    def spell(part: Part) -> tuple[str, str]:
        """A name for the part, and its expression."""
        operands = [spelled[at] for at in part.operands]
        if part.kind is NodeKind.TUPLE:
            return "fields", call("is_tuple", f"[{', '.join(operands)}]")
        if part.kind is NodeKind.FIELD:
            return "field", call("is_tuple_get_item", *operands, part.op[1:])
        if part.kind is not NodeKind.CALL:
            return "x", call(_CONSTANT[dialect] if part.kind is NodeKind.CONST else "wildcard")
        if callee := part.callee.removeprefix("@"):  # the graph shows a call and its callee as one node
            operands.insert(0, call("ExternFuncPattern" if callee == part.callee else "is_gv", json.dumps(callee)))
        return short_name(part.op), f"{call('is_op', json.dumps(part.op))}({', '.join(operands)})"

    for at, part in enumerate(parts):
        stem, text = spell(part)
        if part.kind in (NodeKind.PARAM, NodeKind.CONST) and uses[at] == 1:
            spelled.append(text)
            continue
        stem = re.sub(r"\W|^(?=\d)", "_", stem, flags=re.A)
        names = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
        name = "pattern" if at == len(parts) - 1 else next(name for name in names if name not in taken)
        taken.add(name)
        spelled.append(name)
        constraints = [f'.has_attr({{"groups": {count}}})' for count in sorted(groups.get(at, ()))]
        if len(constraints) > 1:
            lines += [f"{name} = {text}", f"{name} = {' | '.join(name + constraint for constraint in constraints)}"]
        else:
            lines.append(f"{name} = {text}{''.join(constraints)}")
    return "\n".join([f"from {_MODULES[dialect]} import {', '.join(sorted(imports))}", *lines])
