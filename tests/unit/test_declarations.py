"""The scripts' declaration of the server's messages is written from the Python types, so the two cannot drift."""

import json

from golden_files import assert_golden
from msgspec import Struct, inspect
from support import ROOT

from passlens.viz.page import editor_messages, messages

SCALARS = {
    inspect.StrType: "string",
    inspect.IntType: "number",
    inspect.FloatType: "number",
    inspect.BoolType: "boolean",
    inspect.NoneType: "null",
}


def spell(node, declared):
    match node:
        case inspect.Metadata():
            return spell(node.type, declared)
        case inspect.LiteralType():
            return " | ".join(map(json.dumps, node.values))
        case inspect.UnionType():
            return " | ".join(spell(member, declared) for member in node.types)
        case inspect.ListType() | inspect.VarTupleType():
            return f"Array<{spell(node.item_type, declared)}>"
        case inspect.TupleType():
            return f"[{', '.join(spell(item, declared) for item in node.item_types)}]"
        case inspect.NamedTupleType():
            return f"[{', '.join(spell(field.type, declared) for field in node.fields)}]"
        case inspect.DictType():
            return f"Record<string, {spell(node.value_type, declared)}>"
        case inspect.EnumType() | inspect.StructType() | inspect.DataclassType():
            if node.cls.__name__ not in declared:
                declared[node.cls.__name__] = ""
                declared[node.cls.__name__] = definition(node, declared)
            return node.cls.__name__
    return SCALARS[type(node)]


def definition(node, declared):
    if isinstance(node, inspect.EnumType):
        return " | ".join(json.dumps(member.value) for member in node.cls)
    fields = "".join(f"  {field.name}: {spell(field.type, declared)},\n" for field in node.fields)
    return f"[\n{fields}]" if getattr(node, "array_like", False) else f"{{\n{fields}}}"


def test_the_declaration_is_current():
    declared = {}
    for value in [*vars(messages).values(), *vars(editor_messages).values()]:
        if isinstance(value, type) and issubclass(value, Struct) and value is not Struct:
            spell(inspect.type_info(value), declared)
    header = (
        "// Written from viz/page/*messages.py by tests/unit/test_declarations.py. `make golden` writes it afresh.\n"
    )
    types = "".join(f"\nexport type {name} = {text};\n" for name, text in sorted(declared.items()))
    assert_golden("messages.d.ts", header + types, ROOT / "assets")
