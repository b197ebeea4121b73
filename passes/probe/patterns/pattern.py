"""A TVM DFPattern copied into a graph of `Part`s, which can be matched, edited and printed.

`is_op("nn.relu")(wildcard())` has three parts: a CALL whose children are an OP and a WILDCARD.
"""

from __future__ import annotations

import dataclasses
import json
from dataclasses import dataclass, field
from typing import Any

import tvm

from ...protocol.kinds import CONSTRAINTS, PartKind
from ...protocol.patterns import NO_PART
from .. import compat
from ..dialect import Dialect
from ..values import Values, is_constant
from .literals import Literals
from .python_names import PythonNames

# For each DFPattern class, less the suffix "Pattern": its kind, and its sub-pattern fields in matching order.
_CLASSES = {
    "Wildcard": (PartKind.WILDCARD, ()),
    "Constant": (PartKind.CONST, ()),
    "Var": (PartKind.VAR, ()),
    "DataflowVar": (PartKind.VAR, ()),
    "Expr": (PartKind.EXPR, ()),
    "Call": (PartKind.CALL, ("op", "args")),
    "Tuple": (PartKind.TUPLE, ("fields",)),
    "UnorderedTuple": (PartKind.UNORDERED, ("fields",)),
    "TupleGetItem": (PartKind.FIELD, ("tuple",)),
    "Function": (PartKind.FUNCTION, ("params", "body")),
    "If": (PartKind.IF, ("cond", "true_branch", "false_branch")),
    "Let": (PartKind.LET, ("var", "value", "body")),
    "Alt": (PartKind.ALT, ("left", "right")),
    "Or": (PartKind.ALT, ("left", "right")),
    "And": (PartKind.AND, ("left", "right")),
    "Not": (PartKind.NOT, ("reject",)),
    "Attr": (PartKind.ATTR, ("pattern",)),
    "DataType": (PartKind.DTYPE, ("pattern",)),
    "Shape": (PartKind.SHAPE, ("pattern",)),
    "Type": (PartKind.TYPE, ("pattern",)),
    "StructInfo": (PartKind.TYPE, ("pattern",)),
    "Dominator": (PartKind.DOMINATOR, ("parent", "path", "child")),
}
MAX_PRINTED_PARTS = 5000  # TVM prints a shared part once for each use
# A part's weight is its share in how much of a pattern matches at a site. An ordinary call weighs 1.
DETAIL = 0.25  # a leaf or a constraint
ANCHOR = 1.5  # the operator that a pattern starts from says more about a site than those that follow it
_WEIGHTS = {
    **dict.fromkeys((PartKind.CALL, PartKind.IF), 1.0),
    **dict.fromkeys((PartKind.TUPLE, PartKind.UNORDERED, PartKind.FIELD, PartKind.FUNCTION, PartKind.LET), 0.5),
    **dict.fromkeys((PartKind.WILDCARD, PartKind.OP, PartKind.ALT, PartKind.AND), 0.0),
}


@dataclass(eq=False)
class Part:
    """One DFPattern object."""

    kind: PartKind
    children: list[Part] = field(default_factory=list)
    text: str = ""  # an operator's or a variable's name, an index, or what a constraint asks for, as people read it
    spelled: str = ""  # Python source of a constraint's argument, or of a whole leaf such as `is_var("x")`
    any_arity: bool = False  # Relay's None for the arguments
    open_ended: bool = False  # Relax's varg_default_wildcard
    obj: Any = None  # TVM's DFPattern; None for a new part that an edit added
    number: int = NO_PART
    redirect: Part | None = None  # what a wildcard stands for in a recursive pattern

    def __post_init__(self) -> None:
        self.weight = _WEIGHTS.get(self.kind, DETAIL)
        if self.kind is PartKind.CALL and all(child.size < 1 for child in self.children):
            self.weight = ANCHOR
        sizes = [child.size for child in self.children]
        # The total weight of this sub-pattern. An alternative counts only its smaller branch.
        self.size: float = min(sizes) if self.kind is PartKind.ALT else self.weight + sum(sizes)
        self.unshared_parts: int = 1 + sum(child.unshared_parts for child in self.children)
        self.operators: tuple[str, ...] = self._operators()

    def _operators(self) -> tuple[str, ...]:
        """The operators that this part's root can match. Empty if it matches any operator, or is no call."""
        if self.kind is PartKind.OP:
            return (self.text,)
        if self.kind is PartKind.CALL or self.kind in CONSTRAINTS:
            return self.children[0].operators
        if self.kind is PartKind.DOMINATOR:
            return self.children[2].operators
        names = [child.operators for child in self.children]
        if self.kind is PartKind.AND or (self.kind is PartKind.ALT and all(names)):
            return tuple(dict.fromkeys(names[0] + names[1]))
        return ()

    def with_children(self, children: list[Part], **changes: Any) -> Part:
        return dataclasses.replace(self, children=children, **changes)

    def __or__(self, other: Part) -> Part:
        return Part(PartKind.ALT, [self, other])


def global_name(obj: Any) -> str:
    """The name that `is_gv` asks for, or "". It is in no field that Python can read, but is printed in brackets."""
    return str(obj).partition("(")[2][:-1] if compat.class_name(obj) == "GlobalVarPattern" else ""


def wildcard() -> Part:
    return Part(PartKind.WILDCARD)


def call_to(op: str, operands: list[Part]) -> Part:
    return Part(PartKind.CALL, [Part(PartKind.OP, text=op), *operands])


def in_post_order(*roots: Part) -> list[Part]:
    """The parts under the roots, children first. A wildcard's redirect is not followed."""
    seen: dict[Part, None] = {}

    def visit(part: Part) -> None:
        if part not in seen:
            for child in part.children:
                visit(child)
            seen[part] = None

    for root in roots:
        visit(root)
    return list(seen)


class Pattern:
    def __init__(self, obj: Any, dialect: Dialect, values: Values) -> None:
        self.dialect = dialect
        self.parts: list[Part] = []
        self.names = PythonNames([*dir(dialect.dpl), "tvm", "np", "float", dialect.name, "pattern", "annotations"])
        self.literals = Literals(dialect.name, self.names)
        self.variables: dict[int, str] = {}  # the names that the user's own text gives the parts, by their handles
        self._values = values
        self._by_handle: dict[int, Part] = {}
        self.root = self._read(obj)
        for part in self.parts:  # the list grows as redirects are read
            target = dialect.redirect_of(part.obj) if part.kind is PartKind.WILDCARD else None
            part.redirect = None if target is None else self._read(target)
        self.is_recursive = any(part.redirect for part in self.parts)
        self.stored = in_post_order(self.root.redirect or self.root)
        for number, part in enumerate(self.stored):
            part.number = number
        self.operators = {part.text for part in self.parts if part.kind is PartKind.OP}
        self.calls_anything = any(part.kind is PartKind.CALL and not part.operators for part in self.parts)
        # A pattern that matches composites must see their calls, so they are not inlined for it.
        self.wants_functions = any(part.kind is PartKind.FUNCTION or _asks_for_composite(part) for part in self.parts)

    def part_of(self, obj: Any) -> Part | None:
        return self._by_handle.get(compat.handle(obj))

    def _read(self, obj: Any) -> Part:
        if compat.handle(obj) in self._by_handle:
            return self._by_handle[compat.handle(obj)]
        kind, fields = _CLASSES.get(compat.class_name(obj)[: -len("Pattern")], (PartKind.LEAF, ()))
        if kind is PartKind.EXPR and isinstance(obj.expr, tvm.ir.Op):
            kind = PartKind.OP
        children: list[Part] = []
        any_arity = False
        for value in (getattr(obj, name) for name in fields):
            any_arity = any_arity or value is None
            sub_patterns = () if value is None else value if compat.class_name(value) == "Array" else (value,)
            children += map(self._read, sub_patterns)
        text, spelled = self._texts(kind, obj)
        part = Part(kind, children, text, spelled, any_arity, obj=obj)
        if kind is PartKind.CALL and part.unshared_parts < MAX_PRINTED_PARTS:
            part.open_ended = self.dialect.is_open_ended(obj)
        self.parts.append(part)
        self._by_handle[compat.handle(obj)] = part
        return part

    def _texts(self, kind: PartKind, obj: Any) -> tuple[str, str]:
        """A part's `text` and `spelled`."""
        pair, literals = self._values.pair, self.literals
        if kind is PartKind.OP:
            return str(obj.expr.name), ""
        if kind is PartKind.FIELD:
            return str(obj.index), ""
        if kind is PartKind.VAR:
            function = "is_dfv" if compat.class_name(obj) == "DataflowVarPattern" else "is_var"
            return str(obj.name), f"{function}({literals.value(str(obj.name)) if obj.name else ''})"
        if kind is PartKind.DTYPE:
            return str(obj.dtype), json.dumps(str(obj.dtype))
        if kind is PartKind.ATTR:
            attrs = dict(compat.attr_items(obj.attrs))
            text = ", ".join(f'"{key}": {pair(value)[0]}' for key, value in attrs.items())
            return f"{{{text}}}", literals.attributes(attrs)
        if kind is PartKind.TYPE:
            return self._values.type_pair(wanted_type(obj))[0], literals.type(wanted_type(obj))
        if kind is PartKind.SHAPE:
            return pair(obj.shape)[0], literals.shape(obj.shape)
        if kind is PartKind.EXPR:
            text = f"const({pair(obj.expr)[0]})" if is_constant(obj.expr) else pair(obj.expr)[0]
            return text, f"is_expr({literals.expression(obj.expr)})"
        spelled = self._leaf(obj) if kind is PartKind.LEAF else ""
        return spelled, spelled

    def _leaf(self, obj: Any) -> str:
        if hasattr(obj, "global_symbol"):
            return f"ExternFuncPattern({self.literals.value(str(obj.global_symbol))})"
        if hasattr(obj, "fields"):
            return f"is_shape({self.literals.shape(obj.fields)})"
        return f"is_gv({self.literals.value(global_name(obj))})"


def _asks_for_composite(part: Part) -> bool:
    return part.kind is PartKind.ATTR and "Composite" in dict(compat.attr_items(part.obj.attrs))


def wanted_type(type_pattern: Any) -> Any:
    return next(getattr(type_pattern, name) for name in ("type", "ty", "struct_info") if hasattr(type_pattern, name))
