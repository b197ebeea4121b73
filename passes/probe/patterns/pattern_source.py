"""Prints a pattern as the Python that builds it. A trial of a fix runs this same source."""

from __future__ import annotations

import ast
import json
from collections import Counter
from typing import Any

from ...protocol.kinds import CONSTRAINTS, DialectName, PartKind
from ...protocol.patterns import NO_PART, PatternPart, TableEntry
from ...protocol.plan import Plan
from .. import compat
from ..dialect import Dialect
from ..table import Entry, Link, Table
from ..values import Values
from .pattern import Part, Pattern, in_post_order
from .pattern_text import TextError, parse_pattern
from .python_names import IMPORTS

LONG = 30  # characters; a longer call gets its own variable
_OPERATORS = {PartKind.ALT: " | ", PartKind.AND: " & "}


def _expression(part: Part, args: list[str], dialect: Dialect) -> str:
    """The source of one part, from the sources of its children."""
    if part.kind is PartKind.CALL:
        operands = ["None"] if part.any_arity else args[1:]
        return f"{args[0]}({', '.join([*operands, 'varg_default_wildcard=True'] if part.open_ended else operands)})"
    if part.kind in CONSTRAINTS:
        method = dialect.type_constraint if part.kind is PartKind.TYPE else f"has_{part.kind}"
        return f"{args[0]}.{method}({part.spelled})"
    if part.kind in _OPERATORS:
        return f"({_OPERATORS[part.kind].join(args)})"
    listed = "None" if part.any_arity else f"[{', '.join(args[:-1] if part.kind is PartKind.FUNCTION else args)}]"
    spellings = {
        PartKind.WILDCARD: "wildcard()",
        PartKind.CONST: "is_constant()" if dialect.name is DialectName.RELAY else "is_const()",
        PartKind.OP: f"is_op({json.dumps(part.text)})",
        PartKind.TUPLE: f"is_tuple({listed})",
        PartKind.UNORDERED: f"is_tuple({listed}, unordered=True)",
        PartKind.FIELD: f"is_tuple_get_item({', '.join(args if part.text == '-1' else [*args, part.text])})",
        PartKind.FUNCTION: f"FunctionPattern({listed}, {''.join(args[-1:])})",
        PartKind.NOT: f"(~{''.join(args)})",
        PartKind.DOMINATOR: f"dominates({', '.join(args)})",
    }
    return part.spelled or spellings.get(part.kind) or f"is_{part.kind}({', '.join(args)})"


def one_line(part: Part, dialect: Dialect) -> str:
    """A short form for messages, with `...` for nested operands."""
    args = [
        one_line(child, dialect) if position == 0 or not child.children else "..."
        for position, child in enumerate(part.children)
    ]
    return _expression(part, args, dialect)


def _statements(pattern: Pattern, root: Part, annotations: dict[str, Part], links: list[Link] | None) -> list[str]:
    """Long calls and shared parts get a variable each, which keeps lines short and shared objects shared."""
    redirected = {part: part.redirect for part in pattern.parts if part.redirect}
    parts = in_post_order(*redirected, *redirected.values(), root)
    uses = Counter(child for part in parts for child in part.children)
    constrained = {part.children[0] for part in parts if part.kind in CONSTRAINTS}
    named = {*redirected, *redirected.values(), *annotations.values(), *(root.children if links else ())}
    variables = {handle: name for handle, name in pattern.variables.items() if name != "pattern"}
    names, lines = pattern.names.copy(variables.values()), []
    spelled: dict[Part, str] = {}
    for part in parts:
        text = spelled[part] = _expression(part, [spelled[child] for child in part.children], pattern.dialect)
        is_long = len(text) > LONG and part not in constrained
        is_step = is_long and (part.kind is PartKind.CALL or part.kind in CONSTRAINTS)
        own = variables.pop(compat.handle(part.obj), "") if part.obj is not None else ""
        if part is root or part in named or own or (part.kind is not PartKind.OP and (uses[part] > 1 or is_step)):
            stem = part.operators[0].rpartition(".")[2] if part.operators else "x"
            spelled[part] = "pattern" if part is root else own or names.fresh(stem)
            lines.append(f"{spelled[part]} = {text[1:-1] if part.kind in _OPERATORS else text}")
    lines += [f"{spelled[part]}.redirect_to({spelled[target]})" for part, target in redirected.items()]
    if links:  # the root only holds the patterns together
        lines.pop()
    for link in links or ():
        producer, consumer = (pattern.part_of(end) or root for end in (link.producer, link.consumer))
        if link.is_only or producer not in consumer.children:  # a call's arguments are linked to it anyway
            index = f", {link.operand}" if link.operand >= 0 else ""
            method = "only_used_by" if link.is_only else "used_by"
            lines.append(f"{spelled[producer]}.{method}({spelled[consumer]}{index})")
    if annotations:
        pairs = ", ".join(f"{json.dumps(key)}: {spelled[part]}" for key, part in annotations.items())
        lines.append(f"annotations = {{{pairs}}}")
    return lines


def source_of(
    pattern: Pattern,
    root: Part | None = None,
    annotations: dict[str, Part] | None = None,
    links: list[Link] | None = None,
) -> str:
    """Source that defines `pattern`, without the import of TVM's pattern functions. `root` may be an edited root."""
    literals, lines = pattern.literals, _statements(pattern, root or pattern.root, annotations or {}, links)
    used = {node.id for node in ast.walk(ast.parse("\n".join(lines))) if isinstance(node, ast.Name)}
    declared = [f"{name} = {text}" for name, text in literals.declarations.items() if name in used]
    borrowed = [
        f"# {name}: the same {kind} as in your own pattern"
        for name, (_, kind) in literals.borrowed.items()
        if name in used and name not in literals.declarations
    ]
    imports = [line for name, line in IMPORTS.items() if name in used or (name == "tvm" and declared)]
    return "\n".join([*imports, *borrowed, *declared, *lines])


def with_import(pattern: Pattern, source: str) -> str:
    """Adds the import of the pattern functions that the source uses."""
    module = pattern.dialect.dpl
    used = {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}
    return f"from {module.__name__} import {', '.join(sorted(used.intersection(dir(module)) - {'pattern'}))}\n{source}"


def borrowed_by(pattern: Pattern) -> dict[str, Any]:
    """The user's own objects that the pattern's source names, and cannot build."""
    return {name: obj for name, (obj, _) in pattern.literals.borrowed.items()}


def evaluated(pattern: Pattern, source: str) -> dict[str, Any]:
    names = borrowed_by(pattern)
    exec(source, names)
    return names


def annotated_parts(entry: Entry, pattern: Pattern) -> dict[str, Part]:
    parts = {str(key): pattern.part_of(obj) for key, obj in entry.annotations.items()}
    return {key: part for key, part in sorted(parts.items()) if part}


def entry_source(entry: Entry, pattern: Pattern) -> str:
    """The text to edit. It has the annotations too, which the entry's check function reads."""
    return entry.parsed.text if entry.parsed else source_of(pattern, None, annotated_parts(entry, pattern), entry.links)


def _spans(entry: Entry, pattern: Pattern, source: str, values: Values) -> list[tuple[int, int, int]]:
    """Where the source has each part. Printed source is parsed for that, which builds a pattern of the same shape."""
    try:
        parsed = entry.parsed or parse_pattern(source, pattern.dialect, borrowed_by(pattern))
    except TextError:  # a PatternContext is no one pattern
        return []
    numbers: dict[int, int] = {}
    pairs = [(pattern.root, pattern.root if entry.parsed else Pattern(parsed.pattern, pattern.dialect, values).root)]
    for part, twin in pairs:
        if compat.handle(twin.obj) not in numbers:
            numbers[compat.handle(twin.obj)] = part.number
            pairs += zip(
                [part.redirect] if part.redirect else part.children, [twin.redirect] if twin.redirect else twin.children
            )
    spans = {(start, end, numbers.get(compat.handle(obj), NO_PART)) for start, end, obj in parsed.spans}
    return sorted(span for span in spans if span[2] != NO_PART)


def describe_table(table: Table, dialect: Dialect, values: Values, plan: Plan) -> list[TableEntry]:
    described = []
    for entry in table.entries:
        pattern = Pattern(entry.pattern, dialect, values)
        parts = []
        for part in pattern.stored:
            children = [child.number for child in part.children]
            parts.append(PatternPart(part.kind, "recursive" if part.redirect else part.text, children))
        source = entry_source(entry, pattern) if plan.is_editable else source_of(pattern, links=entry.links)
        spans = _spans(entry, pattern, source, values) if plan.locates_parts else []
        described.append(TableEntry(entry.name, parts, source, spans))
    return described
