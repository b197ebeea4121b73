"""docs/json.md is written from the types in viz/reports/json, so the two cannot drift."""

import dataclasses
import enum
import inspect
import re
import types
import typing

from golden_files import assert_golden
from support import ROOT

import passlens
from passlens.viz.reports.json import boundaries, check, diff, explain, numerics, offload, reduce, steps, suggest
from passlens.viz.reports.json.report import Report

REPORTS = {
    "Every report": Report,
    "info": steps.TraceReport,
    "explain": explain.ExplainReport,
    "explain --boundaries": boundaries.BoundariesReport,
    "coverage": offload.CoverageReport,
    "check": check.CheckReport,
    "suggest": suggest.SuggestReport,
    "diff": diff.DiffReport,
    "verify": numerics.VerifyReport,
    "reduce": reduce.ReduceReport,
}
SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}
INTRODUCTION = """\
<!-- Written from viz/reports/json by tests/unit/test_json_reference.py. `make golden` writes it afresh. -->

# JSON reference

With `--json`, a command prints one JSON object and nothing else on standard output:

```sh
passlens explain near-miss --json | jq '.patterns[] | {name, matches, causes: [.misses[].cause]}'
```

This page lists each command's fields in the order in which they are printed. A field is always present unless its row
says otherwise. Later releases may add fields, and will rename or remove none.

The results of the [Python interface](python.md) have the same fields, as attributes. The heading of each type below is
also its name in `passlens.types`.

"""


def meanings(cls):
    """The comment after each field, also of the bases."""
    lines = "".join(inspect.getsource(base) for base in cls.__mro__ if dataclasses.is_dataclass(base))
    return dict(re.findall(r"^    (\w+): .*?  # (.*)$", lines, re.MULTILINE))


def spell(annotation, used):
    """Also adds the dataclasses and enums that the annotation names to `used`."""
    parts = [spell(part, used) for part in typing.get_args(annotation)]
    if isinstance(annotation, types.UnionType):
        return " or ".join(parts)
    if parts:
        return f"list of {parts[0]}" if typing.get_origin(annotation) is list else f"{parts[1]} by name"
    if annotation in SCALARS:
        return SCALARS[annotation]
    used.append(annotation)
    return (
        f"[{annotation.__name__}](#{annotation.__name__.lower() if dataclasses.is_dataclass(annotation) else 'values'})"
    )


def table(cls, used):
    hints, meaning = typing.get_type_hints(cls), meanings(cls)
    fields = dataclasses.fields(cls)
    if cls is not Report and issubclass(cls, Report):
        fields = fields[len(dataclasses.fields(Report)) :]
    rows = ["| field | type | meaning |", "|---|---|---|"]
    for field in fields:
        spelt, other, absent = spell(hints[field.name], used), field.metadata.get("only_with"), ""
        if other == field.name:
            spelt, absent = spelt.removesuffix(" or null"), " Otherwise absent."
        elif other:
            absent = f" Absent if `{other}` is null or absent."
        rows.append(f"| `{field.name}` | {spelt} | {meaning[field.name]}{absent} |")
    return f"{inspect.getdoc(cls)}\n\n" + "\n".join(rows)


def reference():
    """The page, and the types that it describes. A type is described under the first command that uses it."""
    sections, described = [], []

    def describe(heading, cls):
        used = []
        sections.append(f"{heading}\n\n{table(cls, used)}")
        for inner in used:
            if inner not in described:
                described.append(inner)
                if dataclasses.is_dataclass(inner):
                    describe(f"### {inner.__name__}", inner)

    for command, report in REPORTS.items():
        describe(f"## {command}", report)
    enums = sorted((cls for cls in described if issubclass(cls, enum.Enum)), key=lambda cls: cls.__name__)
    rows = [f"| {cls.__name__} | {', '.join(f'`{member.value}`' for member in cls)} |" for cls in enums]
    sections.append(
        "## Values\n\nEach of these types is one of a few strings.\n\n| type | values |\n|---|---|\n" + "\n".join(rows)
    )
    contents = " · ".join(f"[{command}](#{command.lower().replace(' ', '-')})" for command in REPORTS)
    return f"{INTRODUCTION}{contents}\n\n" + "\n\n".join(sections) + "\n", described


def test_the_reference_is_current():
    assert_golden("json.md", reference()[0], ROOT / "docs")


def test_every_type_in_a_result_can_be_imported_by_name():
    assert {cls.__name__: cls for cls in reference()[1]} == {
        name: getattr(passlens.types, name) for name in passlens.types.__all__
    }
