"""Finding and mending dumps, which is all text."""

import difflib
import html
import json
import re
import subprocess
import sys
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import CASES

from passlens.passes.inputs.dumps import find_dumps
from passlens.passes.inputs.sources import MAX_TEXT, open_source
from passlens.passes.probe.dialects.relay.repair import repair
from passlens.passes.probe.names import original_name
from passlens.passes.trace import BadInput

INPUTS = CASES / "inputs"
DUMPS = [*sorted(INPUTS.glob("*.txt")), *sorted(INPUTS.glob("*.py"))]
SEEDED = settings(derandomize=True, deadline=None, max_examples=150, database=None)
WRAPPINGS = {
    "crlf and a bom": lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "fence": lambda text: f"It fails on this (see below):\n\n```python\n{text}\n```\n\nThanks!\n".encode(),
    "log": lambda text: f"[12:00:01] loading {{model}}\nINFO:root:{text}\n[12:00:02] done (3 s)\n".encode(),
    "ci log": lambda text: "".join(f"2026-01-02T03:04:05.6Z \x1b[0m{line}\n" for line in text.splitlines()).encode(),
    "indented": lambda text: ("Output:\n\n" + "".join(f"    {line}\n" for line in text.splitlines())).encode(),
}


def found_in(path):
    return [
        "\n".join(line.rstrip() for line in dump.text.strip().splitlines()) for dump in open_source(str(path)).dumps
    ]


@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_a_wrapped_dump_is_the_clean_dump(tmp_path, wrapping):
    for path in DUMPS:
        (tmp_path / "saved.log").write_bytes(WRAPPINGS[wrapping](path.read_text()))
        assert found_in(tmp_path / "saved.log") == found_in(path) != [], path.name


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.txt").open("wb") as file:
        file.truncate(MAX_TEXT + 1)
    with pytest.raises(BadInput, match="limit"):
        open_source(str(tmp_path / "huge.txt"))


@SEEDED
@given(st.sampled_from([path.read_text() for path in DUMPS if path.suffix == ".txt"]), st.data())
def test_repair_takes_any_damage_and_keeps_every_line_in_place(text, data):
    start = data.draw(st.integers(0, len(text)))
    noise = data.draw(st.text('%@"/*(){}[]\\,;=. \nfx1', max_size=8))
    damaged = text[:start] + noise + text[start + data.draw(st.integers(0, 300)) :]
    for dump in find_dumps(damaged):
        lines = [
            statements(version.partition("#[metadata]")[0])
            for version in (damaged, "\n" * dump.lines_before + repair(dump.text).text)
        ]
        assert lines[1] <= lines[0]


def statements(text):
    return {
        (number, name)
        for number, line in enumerate(text.split("\n"))
        for name in re.findall(r"(%\w+)(?:: .*?)? = ", line)
    }


@pytest.mark.parametrize("path", [path for path in DUMPS if path.suffix == ".txt"], ids=lambda path: path.stem)
def test_repair_loses_no_statement(path):
    [dump] = find_dumps(path.read_text())
    assert statements(repair(dump.text).text) == statements(path.read_text()) != set()


@SEEDED
@given(st.text("ab1._:/-é权<>'\\", min_size=1, max_size=8))
def test_any_importer_name_becomes_parseable_and_comes_back(tail):
    name = f"in{tail}"
    text = f"def @main(%{name}: Tensor[(2), float32] /* ty=Tensor[(2), float32] */) {{\n  exp(%{name})\n}}\n"
    repaired = repair(text).text
    used = repaired.split("exp(%")[1].split(")")[0]
    assert used.isascii() and used.isidentifier() and original_name(used) == name
    assert f"@main(%{used}: " in repaired


MARGINS = [
    "",
    "    ",
    "> ",
    "> > ",
    "E       ",
    "web_1  | ",
    "test\tRun pytest\t2024-05-01T10:00:{second:02}.1234567Z ",
    "#8 {second}.{line} ",
    "[rank0]: ",
    "{line:6}\t",
]
LOGGERS = ["", "INFO:root:", "[10:00:01] transform.cc:655: ", "Out[3]: "]
COLOURS = [("", ""), ("\x1b[1;32m", "\x1b[0m"), ("\x1b[0m\x1b[K", "\x1b[m\x1b[K")]
INTRUDERS = [
    ["[10:00:00] block_builder.cc:65: Warning: BlockBuilder destroyed with remaining blocks!"],
    ["/site/lib.py:12: UserWarning: this is going away (soon)", "  warnings.warn("],
    ["WARNING:autotvm:One or more operators have not been tuned."],
    ["2024-05-01 10:00:00 downloaded 50% of 3 files"],
    ["Traceback (most recent call last):", '  File "a.py", line 3, in <module>', "    main()", "KeyError: 'x'"],
]


def without_blanks(dumps):
    return [[line.rstrip() for line in dump.splitlines() if line] for dump in dumps]


@settings(SEEDED, max_examples=400)
@given(st.sampled_from(DUMPS), *map(st.sampled_from, (MARGINS, LOGGERS, COLOURS, [" ", "\xa0"])), st.data())
def test_any_margin_colour_and_log_line_leaves_the_same_dump(path, margin, logger, colour, space, data):
    clean = [dump.text for dump in find_dumps(path.read_text())]
    lines = [(line, True) for line in (logger + clean[0]).splitlines()]
    for _ in range(data.draw(st.integers(0, 3))):
        at, has_margin = data.draw(st.integers(0, len(lines))), data.draw(st.booleans())
        if not at or lines[at - 1][0] not in (line for intruder in INTRUDERS for line in intruder):
            lines[at:at] = [(line, has_margin) for line in data.draw(st.sampled_from(INTRUDERS))]
    dressed = [
        margin.format(second=number % 60, line=number + 95) * has_margin + colour[0] + line + colour[1]
        for number, (line, has_margin) in enumerate(lines)
    ]
    text = "\n".join(line.rstrip().replace("  ", space * 2) for line in dressed)
    assert without_blanks(dump.text for dump in find_dumps(text)) == without_blanks(clean)


@pytest.mark.parametrize("path", DUMPS, ids=lambda path: path.name)
def test_a_log_line_anywhere_leaves_the_same_dump(path):
    clean = [dump.text for dump in find_dumps(path.read_text())]
    lines = clean[0].splitlines()
    for at in (*range(min(len(lines), 64) + 1), *range(65, len(lines), 20)):
        found = find_dumps("\n".join([*lines[:at], *INTRUDERS[0], *lines[at:]]))
        assert without_blanks(dump.text for dump in found) == without_blanks(clean), at


def test_a_log_line_between_two_modules_still_parts_them():
    def module(*names):
        return "".join(f"def @{name}(%x: Tensor[(2), float32]) {{\n  exp(%x)\n}}\n\n" for name in names)

    for first, second in ((["main"], ["main"]), (["main"], ["helper", "main"])):
        assert len(find_dumps(f"{module(*first)}and then\n{module(*second)}")) == 2
    assert len(find_dumps(f"{module('helper')}Warning: careful now\n{module('main')}")) == 1
    assert len(find_dumps(f"{module('helper')}After Running Pass: The pass name: Rename\n{module('main')}")) == 2


def test_a_notebooks_outputs_are_its_dumps(tmp_path):
    text = (INPUTS / "relax_script.py").read_text()
    outputs = [
        {"output_type": "stream", "text": text.splitlines(keepends=True)},
        {"data": {"text/html": f"<pre><span>{html.escape(text)}</span></pre>", "text/plain": "<HTML object>"}},
    ]
    notebook = {"cells": [{"source": ["import tvm\n"], "outputs": outputs}], "nbformat": 4}
    (tmp_path / "n.ipynb").write_text(json.dumps(notebook, indent=1))
    assert found_in(tmp_path / "n.ipynb") == found_in(INPUTS / "relax_script.py") * 2


def test_a_notebook_may_split_what_was_printed(tmp_path):
    text = (INPUTS / "relax_script.py").read_text()
    parts = [("stdout", text[:300]), ("stderr", "a warning\n"), ("stdout", text[300:])]
    outputs = [{"output_type": "stream", "name": name, "text": part} for name, part in parts]
    (tmp_path / "n.ipynb").write_text(json.dumps({"cells": [{"outputs": outputs}], "nbformat": 4}))
    assert found_in(tmp_path / "n.ipynb") == found_in(INPUTS / "relax_script.py")


@pytest.mark.parametrize("name", ["relax_script_metadata_omitted.py", "relay_print_typed.txt"])
def test_what_pytest_really_prints(tmp_path, name):
    tests = f"""TEXT = open({str(INPUTS / name)!r}).read()
def test_a():
    assert False, TEXT
def test_b():
    print(TEXT)
    assert False
def test_c():
    x = 1
    assert False
"""
    (tmp_path / "test_it.py").write_text(tests)
    with (tmp_path / "log").open("w") as log:
        subprocess.run(
            [sys.executable, "-m", "pytest", "-q"],
            cwd=tmp_path,
            stdout=log,
            env={"COLUMNS": "100", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        )
    found, clean = ([dump.split() for dump in found_in(path)] for path in (tmp_path / "log", INPUTS / name))
    assert found == clean * 2


@pytest.mark.parametrize("name", ["relax_script.py", "relay_print_typed.txt"])
def test_wrapped_lines_are_named(tmp_path, name):
    lines = (textwrap.wrap(line, 72, break_long_words=False) for line in (INPUTS / name).read_text().splitlines())
    (tmp_path / "mail").write_text("".join(f"> {part}\n" for parts in lines for part in parts))
    with pytest.raises(BadInput, match="were wrapped"):
        open_source(str(tmp_path / "mail"))


@pytest.mark.parametrize("name", ["relax_script.py", "relay_print_typed.txt"])
@pytest.mark.parametrize("margin", ["", "E         ", "> "])
@pytest.mark.parametrize("compare", [difflib.ndiff, lambda a, b: difflib.unified_diff(a, b, n=1000)])
def test_a_diff_of_two_dumps_is_named_whichever_line_differs(tmp_path, name, margin, compare):
    lines = (INPUTS / name).read_text().splitlines(keepends=True)
    for changed in (at for at, line in enumerate(lines) if "float32" in line):
        edited = [line.replace("float32", "float16") if at == changed else line for at, line in enumerate(lines)]
        (tmp_path / "paste").write_text("".join(margin + line for line in compare(lines, edited)))
        with pytest.raises(BadInput, match="a diff of two dumps"):
            open_source(str(tmp_path / "paste"))


@pytest.mark.parametrize("name", ["relax_script.py", "relay_print_typed.txt"])
@pytest.mark.parametrize("first, others", [("+", "+"), ("- ", "  "), ("INFO - ", "INFO - ")])
def test_an_added_file_a_bullet_and_a_logs_dash_are_no_diff(tmp_path, name, first, others):
    head, *rest = (INPUTS / name).read_text().splitlines(keepends=True)
    lines = [first + head, *(others + line for line in rest)]
    lines.insert(len(lines) // 2, "- a warning: the target is not set\n")
    (tmp_path / "paste").write_text("".join(lines))
    assert [found_text.split() for found_text in found_in(tmp_path / "paste")] == [
        found_text.split() for found_text in found_in(INPUTS / name)
    ]


FUNCTION = "def @{}(%x) {{\n  %0 = exp(%x);\n  %1 = sin(%0);\n  abs(%1)\n}}\n"


@pytest.mark.parametrize(
    "text",
    [
        "".join(textwrap.indent(FUNCTION.format(name), mark) + f"{mark}\n" for name, mark in zip("fgh", marks))
        for marks in (" + ", "-  ", "  +")
    ]
    + ["@@ -2,4 +2,4 @@ def @main(%x) {\n   %0 = exp(%x);\n   %1 = sin(%0);\n-  abs(%1)\n+  cos(%1)\n }\n"],
)
def test_a_diff_of_whole_functions_and_gits_hunk_are_named(tmp_path, text):
    (tmp_path / "paste").write_text(text)
    with pytest.raises(BadInput, match="a diff of two dumps"):
        open_source(str(tmp_path / "paste"))


def test_a_diff_that_removes_a_relax_function_is_named(tmp_path):
    lines = (INPUTS / "relax_script.py").read_text().splitlines()
    function = lines[lines.index("    @R.function") :]
    (tmp_path / "paste").write_text("\n".join([*(f" {line}" for line in lines), *(f"-{line}" for line in function)]))
    with pytest.raises(BadInput, match="a diff of two dumps"):
        open_source(str(tmp_path / "paste"))


@pytest.mark.parametrize("indent", ["  ", "    "])
def test_a_list_around_dumps_is_no_diff(tmp_path, indent):
    dump = textwrap.indent(FUNCTION.format("main"), indent)
    (tmp_path / "paste").write_text(f"-{dump[1:]}-{dump[1:]}\nAnd:\n{dump}\n- thanks\n- %1 = sin(%0) is wrong\n")
    assert len(found_in(tmp_path / "paste")) == 3


@pytest.mark.parametrize("name", ["relax_script.py", "relay_print_typed.txt"])
def test_items_that_look_like_code_between_two_dumps_are_no_diff(tmp_path, name):
    dump = textwrap.indent((INPUTS / name).read_text() + "\n", "  ")
    (tmp_path / "paste").write_text(f"- module:\n{dump}- opt_level = 3\n- %1 = abs(%0) is wrong\n{dump}")
    assert found_in(tmp_path / "paste") == found_in(INPUTS / name) * 2


def test_an_excerpt_ends_where_one_of_its_names_is_defined_again():
    dumps = find_dumps("Before:\n%0 = exp(%x);\n%1 = abs(%0);\nAfter:\n%0 = tanh(%x);\n%1 = abs(%0);\n")
    assert [dump.text.split()[2] for dump in dumps] == ["exp(%x);", "tanh(%x);"]


def test_a_dump_does_not_hold_the_lines_above_it():
    dumps = find_dumps("".join(f"line {n}\ndef @main(%x) {{\n  exp(%x)\n}}\n" for n in range(500)))
    assert (len(dumps), dumps[-1].lines_before, dumps[-1].text) == (500, 1997, dumps[0].text)
