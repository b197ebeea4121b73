"""Finds printed modules in a text, by one rule.

A dump begins wherever a line has the words that TVM's printers begin with. What stands before them, and also before
the next lines, is a margin. From there on, a line either belongs to the dump or is passed over.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from passlens.passes.inputs.damage import Damage, marked_line, message_in_a_line, wrapped_line
from passlens.passes.inputs.extents import NOT_RELAY_CODE, Extent, RelayExtent, ScriptExtent
from passlens.passes.inputs.margins import Margin, as_typed
from passlens.passes.trace import DialectName

MAX_MARGIN = 300  # characters
MAX_INTERRUPTION = 60  # lines
# A group's name begins with the dialect.
_WHOLE = re.compile(
    r"""(?P<relay>\#\[version|\bdef\ @[^\s(\[]+[(\[]|\bfn\ ?[(\[].*\{\s*$|\bfn\ \(%|\bfree_var\ %
    |\btype\ \w+(?:\[.*\])?\ \{)
    |(?P<relax>\#\ from\ (?:tvm|typing)|@(?:I\.ir_module|R\.function|tvm\.script\.ir_module)|\bmetadata\ =\ tvm
    |\b\w+\ =\ TypeVar\()""",
    re.X,
)
_EXCERPT = re.compile(
    r"""(?P<relay>%\d+\ =\ [\w@%(])
    |(?P<relax>\bwith\ R\.dataflow\(\):|\bdef\ \w+\(\w+:\ R\.|\b\w+(?::\ R\.[^=]*(?:=[^ ][^=]*)*)?\ =\ R\.\w)""",
    re.X,
)
_UNINDENTED = re.compile(r"( *)(?:# from |@[IR]\.|@tvm\.|class |def )")  # as the first of these in a script is
_ECHO = re.compile(r"[^\n]*(?:\.\.\.|…) *\n[^%=]*")  # a summary's shortened copy of a first line, with no body
_NOT_SCRIPT = re.compile(r'""".*?"""|"(?:[^"\\\n]|\\.)*"|#[^\n]*', re.S)
_TITLES = (
    (re.compile(r"(Before|After) Running Pass: .*?(?:pass name: |name=\")([\w.]+)"), None),
    (re.compile(r"Print IR (before|after): (.+)"), None),
    (re.compile(r"()PrintIR\((.*)\):"), "PrintIR"),
    (re.compile(r"\b(before|after)\b(?: pass)?:? +[\"']?([A-Za-z][\w.]*)", re.I), None),
)


@dataclass
class Dump:
    dialect: DialectName
    text: str
    lines_before: int = 0  # in the file
    title: str = ""
    is_before: bool = False
    is_excerpt: bool = False  # a few lines, with no function around them
    passed_over: int | None = None  # the first line inside it that is not its own
    damage: Damage | None = None

    @property
    def is_cut_short(self) -> bool:
        """It ends inside brackets, a string or a function. That is said only if TVM refuses it."""
        if self.is_excerpt:
            return False
        text = self.text.rstrip()
        code = NOT_RELAY_CODE.sub("", text) if self.dialect is DialectName.RELAY else _NOT_SCRIPT.sub("", text)
        if '"' in code or sum(map(code.count, "{([")) > sum(map(code.count, "})]")):
            return True
        if self.dialect is DialectName.RELAY:
            return code.rstrip().endswith(";")
        return not re.search(r"^\s+return \S", code[code.rfind("@R.function") :], re.M) and "@R.function" in code


def find_dumps(text: str, most: int | None = None) -> list[Dump]:
    """Excerpts count only in a text with no whole dump. It stops at `most`, however many there are."""
    lines = as_typed(text).split("\n")
    whole = list(itertools.islice(_dumps(lines, _WHOLE), most and 2 * most))
    return _without_repeats(whole or list(itertools.islice(_dumps(lines, _EXCERPT), most)))[:most]


def _dumps(lines: list[str], beginning: re.Pattern[str]) -> Iterator[Dump]:
    position = heading_start = 0
    while position < len(lines):
        found = _beginning_in(lines[position], beginning)
        if not found:
            position += 1
            continue
        heading = "\n".join([*lines[max(heading_start, position - 12) : position], lines[position][: found.start()]])
        dump = Dump(DialectName(found.lastgroup), "", position, *_title(heading), is_excerpt=beginning is _EXCERPT)
        position = heading_start = _read(dump, lines, found.start())
        if _ECHO.fullmatch(dump.text):
            continue
        if dump.dialect is DialectName.RELAY or dump.is_excerpt or re.search("^ *@", dump.text, re.M):
            yield dump


def _beginning_in(line: str, beginning: re.Pattern[str]) -> re.Match[str] | None:
    """Not inside a sentence's quotes or the heading of a diff's hunk, and no inner function of an excerpt."""
    found = beginning.search(line[: 20 * MAX_MARGIN])
    before = line[: found.start()] if found else ""
    is_inner = beginning is _WHOLE and re.search(r"(%\d+|let %.*) = $", before)
    return None if len(before) > MAX_MARGIN or is_inner or before.endswith(("`", '"', "'", "@@ ")) else found


def _read(dump: Dump, lines: list[str], column: int) -> int:
    """Fills in the dump's text, and returns the line after it."""
    start = dump.lines_before
    extent = (RelayExtent if dump.dialect is DialectName.RELAY else ScriptExtent)(dump.is_excerpt)
    margin, taken, passed_over = _margin(lines, start, column, extent), [lines[start][column:]], list[int]()
    extent.take(taken[0])
    position = start
    for position in range(start + 1, len(lines)):
        line = margin.without(lines[position])
        if line is None and dump.is_excerpt and extent.is_own(bare := margin.shared_with(lines[position])[1]):
            line = bare  # it leaves the block in which the excerpt began
        if line is not None and not line.strip():
            continue
        if (line and extent.is_ended_by(line)) or _is_a_break(lines[position] if line is None else line, passed_over):
            break
        if line is not None and extent.goes_on_with(line, is_resuming=bool(passed_over)):
            taken += [*[""] * (position - start - len(taken)), line]
            extent.take(line)
            dump.passed_over = dump.passed_over or next(iter(passed_over), None)
            passed_over = []
        elif _beginning_in(lines[position], _WHOLE) or _title(lines[position])[0]:
            break
        else:
            passed_over.append(position + 1)
    dump.text = "\n".join(taken) + "\n"
    dump.damage = message_in_a_line(taken, start) or marked_line(
        lines[start : position + 1], start, column, extent.is_surely_own
    )
    if not dump.damage and (dump.passed_over or passed_over):
        span = lines[start : start + len(taken) + len(passed_over)]
        dump.damage = wrapped_line([margin.without(line) or "" for line in span], start)
    return start + len(taken)


def _is_a_break(line: str, passed_over: list[int]) -> bool:
    return line.lstrip().startswith(("```", "~~~")) or len(passed_over) > MAX_INTERRUPTION


def _margin(lines: list[str], start: int, column: int, extent: Extent) -> Margin:
    """As much of what stands before the first line as the dump's next line has too."""
    margin = Margin(lines[start][:column])
    following = map(margin.shared_with, lines[start + 1 : start + MAX_INTERRUPTION])
    own = (count for count, rest in following if rest.strip() and extent.is_own(rest))
    margin.keep(max(itertools.islice(own, 2), default=0))
    if isinstance(extent, ScriptExtent) and not extent.is_excerpt:  # pytest indents a message after its first line
        rests = (margin.without(line) or "" for line in lines[start + 1 : start + MAX_INTERRUPTION])
        margin.widen(next((len(found[1]) for rest in rests if (found := _UNINDENTED.match(rest))), 0))
    return margin


def _title(heading: str) -> tuple[str, bool]:
    for pattern, fallback in _TITLES:
        found = pattern.findall(heading)
        if found:
            when, name = found[-1]
            return name.strip() or fallback or "", when.lower() == "before"
    return "", False


def _without_repeats(dumps: list[Dump]) -> list[Dump]:
    """With printing on both sides of each pass, a "before" only repeats the dump above it."""
    return [
        dump
        for position, dump in enumerate(dumps)
        if not (position and dump.is_before and dump.text.strip() == dumps[position - 1].text.strip())
        or all(each.is_before for each in dumps)
    ]
