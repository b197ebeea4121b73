"""A TVM pattern as a small graph of our own, and as the Python that would build it."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import tvm

from .. import compat
from ..dialect import Table
from ..values import Values, is_constant

if TYPE_CHECKING:
    from .rules import Rules

# By class, without its "Pattern": our kind, and the fields that hold sub-patterns, in the matcher's order.
_CLASSES = {
    "Wildcard": ("wildcard", ()),
    "Constant": ("const", ()),
    "Var": ("var", ()),
    "DataflowVar": ("var", ()),
    "Expr": ("expr", ()),
    "Call": ("call", ("op", "args")),
    "Tuple": ("tuple", ("fields",)),
    "UnorderedTuple": ("unordered", ("fields",)),
    "TupleGetItem": ("field", ("tuple",)),
    "Function": ("function", ("params", "body")),
    "If": ("if", ("cond", "true_branch", "false_branch")),
    "Let": ("let", ("var", "value", "body")),
    "Alt": ("alt", ("left", "right")),
    "Or": ("alt", ("left", "right")),
    "And": ("and", ("left", "right")),
    "Not": ("not", ("reject",)),
    "Attr": ("attr", ("pattern",)),
    "DataType": ("dtype", ("pattern",)),
    "Shape": ("shape", ("pattern",)),
    "Type": ("type", ("pattern",)),
    "StructInfo": ("type", ("pattern",)),
    "Dominator": ("dominator", ("parent", "path", "child")),
}
CONSTRAINTS = ("attr", "dtype", "shape", "type")
DETAIL = 0.25
ANCHOR = 1.5  # the operator that a pattern starts from says more about a site than those that follow it
_WEIGHTS = {"call": 1.0, "tuple": 0.5, "unordered": 0.5, "field": 0.5, "function": 0.5, "if": 1.0, "let": 0.5}
_WEIGHTS.update(dict.fromkeys((*CONSTRAINTS, "const", "var", "expr", "leaf", "not", "dominator"), DETAIL))


@dataclass(eq=False)
class Part:
    kind: str
    obj: Any
    children: list[Part] = field(default_factory=list)
    text: str = ""  # an operator's or a variable's name, an index, or what a constraint asks for
    any_arity: bool = False
    number: int = -1

    def __post_init__(self) -> None:
        self.weight = _WEIGHTS.get(self.kind, 0.0)
        if self.kind == "call" and all(child.size < 1 for child in self.children):
            self.weight = ANCHOR
        sizes = [child.size for child in self.children]
        # How much there is to hold: all of it, but only the smaller side of an alternative.
        self.size: float = min(sizes) if self.kind == "alt" else self.weight + sum(sizes)
        self.operators: tuple[str, ...] = self._operators()

    def _operators(self) -> tuple[str, ...]:
        """The operators that can stand at this part's root. Empty when it takes any, or none."""
        if self.kind == "op":
            return (self.text,)
        if self.kind in ("call", *CONSTRAINTS):
            return self.children[0].operators
        if self.kind == "dominator":
            return self.children[2].operators
        names = [child.operators for child in self.children]
        if self.kind == "and" or (self.kind == "alt" and all(names)):
            return tuple(dict.fromkeys(names[0] + names[1]))
        return ()


class Pattern:
    def __init__(self, obj: Any, values: Values) -> None:
        self.parts: list[Part] = []
        self._values = values
        self._by_handle: dict[int, Part] = {}
        self.root = self._read(obj)
        self.operators = {part.text for part in self.parts if part.kind == "op"}
        self.calls_anything = any(part.kind == "call" and not part.operators for part in self.parts)
        # Such a pattern is about composites, so it must see their calls and not their contents.
        self.wants_functions = any(part.kind == "function" or '"Composite"' in part.text for part in self.parts)

    def _read(self, obj: Any) -> Part:
        if compat.handle(obj) in self._by_handle:
            return self._by_handle[compat.handle(obj)]
        kind, fields = _CLASSES.get(compat.class_name(obj)[: -len("Pattern")], ("leaf", ()))
        if kind == "wildcard" and getattr(obj, "pattern", None) is not None:  # redirected, in TVM 0.17 to 0.19
            return self._read(obj.pattern)
        if kind == "expr" and isinstance(obj.expr, tvm.ir.Op):
            kind = "op"
        children, any_arity = [], False
        for value in (getattr(obj, name) for name in fields):
            any_arity = any_arity or value is None
            held = () if value is None else value if compat.class_name(value) == "Array" else (value,)
            children += [self._read(each) for each in held]
        part = Part(kind, obj, children, self._text(kind, obj), any_arity, len(self.parts))
        self.parts.append(part)
        self._by_handle[compat.handle(obj)] = part
        return part

    def _text(self, kind: str, obj: Any) -> str:
        pair = self._values.pair
        if kind in ("op", "var", "field", "dtype"):
            return str(
                obj.expr.name if kind == "op" else getattr(obj, {"var": "name", "field": "index"}.get(kind, kind))
            )
        if kind == "attr":
            return "{" + ", ".join(f'"{name}": {pair(value)[0]}' for name, value in compat.attr_items(obj.attrs)) + "}"
        if kind == "type":
            return self._values.type_pair(wanted_type(obj))[0]
        if kind == "expr":
            return f"const({pair(obj.expr)[0]})" if is_constant(obj.expr) else pair(obj.expr)[0]
        if kind == "shape":
            return pair(obj.shape)[0]
        if kind != "leaf":
            return ""
        if hasattr(obj, "global_symbol"):
            return f"ExternFuncPattern({pair(obj.global_symbol)[0]})"
        return f"is_shape({pair(obj.fields)[0]})" if hasattr(obj, "fields") else "is_gv(...)"


def wanted_type(type_pattern: Any) -> Any:
    return next(getattr(type_pattern, name) for name in ("type", "ty", "struct_info") if hasattr(type_pattern, name))


def python_of(part: Part, args: list[str], dialect: str) -> str:
    """The expression that builds a part, given the expressions for its children."""
    listed = "None" if part.any_arity else f"[{', '.join(args[:-1] if part.kind == 'function' else args)}]"
    if part.kind == "call":
        return f"{args[0]}({'None' if part.any_arity else ', '.join(args[1:])})"
    if part.kind in CONSTRAINTS:
        wanted = {"dtype": f'"{part.text}"', "type": f"<{part.text}>"}.get(part.kind, part.text)
        method = "ty" if part.kind == "type" and dialect == "relax" else part.kind
        return f"{args[0]}.has_{method}({wanted})"
    var = "is_dfv" if compat.class_name(part.obj) == "DataflowVarPattern" else "is_var"
    spellings = {
        "wildcard": "wildcard()",
        "const": "is_constant()" if dialect == "relay" else "is_const()",
        "var": f'{var}("{part.text}")' if part.text else f"{var}()",
        "op": f'is_op("{part.text}")',
        "expr": f"is_expr({part.text})",
        "leaf": part.text,
        "tuple": f"is_tuple({listed})",
        "unordered": f"is_tuple({listed}, unordered=True)",
        "field": f"is_tuple_get_item({', '.join(args + [part.text] * (part.text != '-1'))})",
        "function": f"FunctionPattern({listed}, {''.join(args[-1:])})",
        "alt": f"({' | '.join(args)})",
        "and": f"({' & '.join(args)})",
        "not": f"(~{''.join(args)})",
        "dominator": f"dominates({', '.join(args)})",
    }
    return spellings.get(part.kind) or f"is_{part.kind}({', '.join(args)})"


def source_of(pattern: Pattern, dialect: str) -> str:
    """Calls and shared parts get a variable each, so that the text stays short and says what is one object."""
    uses = Counter(child for part in pattern.parts for child in part.children)
    constrained = {part.children[0] for part in pattern.parts if part.kind in CONSTRAINTS}
    lines = []
    spelled: dict[Part, str] = {}
    taken: Counter[str] = Counter()
    for part in pattern.parts:
        text = python_of(part, [spelled[child] for child in part.children], dialect)
        is_step = part.kind in ("call", *CONSTRAINTS) and len(text) > 30 and part not in constrained
        if part is pattern.root:
            lines.append(f"pattern = {text[1:-1] if part.kind in ('alt', 'and') else text}")
        elif part.kind != "op" and (uses[part] > 1 or is_step):
            stem = part.operators[0].rpartition(".")[2] if part.operators else "x"
            taken[stem] += 1
            name = stem + (f"_{taken[stem]}" if taken[stem] > 1 else "")
            lines.append(f"{name} = {text}")
            text = name
        spelled[part] = text
    return "\n".join(lines)


def describe_table(table: Table, rules: Rules, values: Values) -> list[dict[str, Any]]:
    described = []
    for entry in table.entries:
        pattern = Pattern(entry.pattern, values)
        parts = [
            {"kind": part.kind, "text": part.text, "children": [child.number for child in part.children]}
            for part in pattern.parts
        ]
        described.append({"name": entry.name, "parts": parts, "source": source_of(pattern, rules.dialect.name)})
    return described
