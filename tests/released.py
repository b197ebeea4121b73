"""Holds today's JSON to what the released commands printed, which tests/golden/released keeps."""

import json

from support import ROOT, cli

# Sentences may be reworded, and these depend on the machine. They keep their type.
FREE = {"message", "text", "also", "other_branches", "first", "error", "seconds", "file", "source"}
# Wrong results that have been corrected, by a word of the command.
CORRECTED = {
    "abs_difference": {"pattern"},  # it was not Python
    "hard_sigmoid": {"pattern"},
    **dict.fromkeys(("gated_unit", "product_sum"), frozenset({"at"})),  # it was null
    "explain resnet18 --fix": {
        "pattern",
        "misses",
    },  # hints changed what a pattern is for, and unlike sites were merged
    **dict.fromkeys(("prelude", "two-targets"), frozenset({"notes"})),  # the examples' stories
    "diff tests/traces/version-1-failed": {"judged_by_tvm"},  # TVM had not been asked
}


def released(group):
    return json.loads((ROOT / "tests" / "golden" / "released" / f"{group}.json").read_text())


def differences(old, new, free, path=""):
    """Every field must still be there, with its value. New fields and notes are welcome."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            if key not in new:
                yield f"{path}.{key} is gone"
            elif key == "notes" and key not in free:
                yield from (f"{path}.notes: {note!r} is gone" for note in value if note not in new[key])
            elif key not in free:
                yield from differences(value, new[key], free, f"{path}.{key}")
            elif type(value) is not type(new[key]) and (key, value) != ("at", None):
                yield f"{path}.{key}: {value!r} is now {new[key]!r}"
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for position, pair in enumerate(zip(old, new)):
            yield from differences(*pair, free, f"{path}[{position}]")
    elif old != new:
        yield f"{path}: {old!r} is now {new!r}"


def corrected(command):
    return {field for word, fields in CORRECTED.items() if word in command for field in fields}


def run_as_released(group, command, source=None, free=FREE):
    """Runs a recorded command, perhaps on another copy of its source, and returns its JSON."""
    name, *arguments = command.split()
    result, old = cli(name, source or arguments[0], *arguments[1:], "--json", cwd=ROOT), released(group)[command]
    assert result.returncode == old["status"], result.stderr
    new = json.loads(result.stdout)
    assert list(differences(old["json"], new, free | corrected(command))) == []
    return new
