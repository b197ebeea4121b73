"""Rules of the source that no linter holds. import-linter holds the layers: see pyproject.toml."""

import ast

from support import ROOT

PATHS = [*ROOT.glob("passes/**/*.py"), *ROOT.glob("viz/**/*.py"), *ROOT.glob("passlens/commands/*.py")]
TREES = {path.relative_to(ROOT): ast.parse(path.read_text()) for path in PATHS}


def test_no_kind_is_compared_with_a_string_and_no_message_is_searched():
    def is_string(node):
        return any(
            isinstance(item, ast.Constant) and isinstance(item.value, str) for item in getattr(node, "elts", [node])
        )

    def field(node):
        is_numpys = getattr(getattr(node, "value", None), "attr", None) == "dtype"  # whose kinds are letters
        return None if is_numpys else getattr(node, "attr", None)

    found = [
        f"{module}: {ast.unparse(node)}"
        for module, tree in TREES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Compare)
        and (
            (field(node.left) in ("kind", "cause", "status", "code", "dialect") and is_string(node.comparators[0]))
            or (is_string(node.left) and field(node.comparators[0]) in ("message", "text", "error"))
        )
    ]
    assert found == []
