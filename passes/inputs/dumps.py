"""Finds the modules that TVM printed in a text, such as a log.

    12:01:07 > def @main(%x: Tensor[(4), float32]) {
    12:01:07 >   nn.relu(%x)
    12:01:07 > }

A dump begins at any line with the words that TVM's printers start with. Text that precedes those words, and the next
lines too, is a line prefix. Each later line either belongs to the dump or is skipped.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from passlens.passes.inputs.damage import Damage, marked_line, message_in_a_line, wrapped_line
from passlens.passes.inputs.line_prefix import LinePrefix, plain_text
from passlens.passes.inputs.scanners import NOT_RELAY_CODE, RelayScanner, Scanner, ScriptScanner
from passlens.passes.trace import DialectName

MAX_MARGIN = 300  # characters
MAX_INTERRUPTION = 60  # lines
# Each regex group is named for its dialect.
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
_UNINDENTED = re.compile(r"( *)(?:# from |@[IR]\.|@tvm\.|class |def )")  # the first such line of a script has no indent
_ECHO = re.compile(r"[^\n]*(?:\.\.\.|…) *\n[^%=]*")  # a summary's shortened copy of a first line, with no body
_ELLIPSIS = re.compile(r"\s*(?:\.{3,}|…)\s*")
_ELIDED_PARAMETERS = re.compile(r"^(?:def @|fn ?\().*?(?:(?<=\()|, *)(?:\.\.\.|…) *[,)].*\{ *$", re.M)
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
    is_excerpt: bool = False  # a few lines with no function around them, or a function with `...` in it
    passed_over: int | None = None  # the first foreign line inside the dump
    damage: Damage | None = None

    @property
    def is_cut_short(self) -> bool:
        """Whether the dump ends inside brackets, a string or a function. Reported only if TVM cannot parse the dump."""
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
    """At most `most` dumps. Excerpts count only in a text that has no whole dump."""
    lines = plain_text(text).split("\n")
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
    """Where a dump begins in the line. Ignores quoted words, a diff's hunk heading and an excerpt's inner function."""
    found = beginning.search(line[: 20 * MAX_MARGIN])
    before = line[: found.start()] if found else ""
    is_inner = beginning is _WHOLE and re.search(r"(%\d+|let %.*) = $", before)
    return None if len(before) > MAX_MARGIN or is_inner or before.endswith(("`", '"', "'", "@@ ")) else found


def _read(dump: Dump, lines: list[str], column: int) -> int:
    """Fills in the dump's text, and returns the line after it."""
    start = dump.lines_before
    scanner = (RelayScanner if dump.dialect is DialectName.RELAY else ScriptScanner)(dump.is_excerpt)
    prefix, taken, passed_over = _line_prefix(lines, start, column, scanner), [lines[start][column:]], list[int]()
    scanner.take(taken[0])
    position = start
    for position in range(start + 1, len(lines)):
        line = prefix.without(lines[position])
        if line is None and dump.is_excerpt and scanner.may_be_code(bare := prefix.shared_with(lines[position])[1]):
            line = bare  # it leaves the block in which the excerpt began
        if line is not None and not line.strip():
            continue
        if (line and scanner.is_ended_by(line)) or _is_a_break(lines[position] if line is None else line, passed_over):
            break
        if line is not None and scanner.continues_with(line, is_resuming=bool(passed_over)):
            taken += [*[""] * (position - start - len(taken)), line]
            scanner.take(line)
            dump.passed_over = dump.passed_over or next(iter(passed_over), None)
            passed_over = []
        elif line is not None and _ELLIPSIS.fullmatch(line) and scanner.is_in_a_function:
            dump.is_excerpt = True
        elif _beginning_in(lines[position], _WHOLE) or _title(lines[position])[0]:
            break
        else:
            passed_over.append(position + 1)
    dump.text = "\n".join(taken) + "\n"
    if dump.dialect is DialectName.RELAY and not scanner.is_excerpt:
        is_alone = not re.search(r"^\s*(?:def @|type \w|free_var )", re.sub("def @", "", dump.text, count=1), re.M)
        dump.is_excerpt = is_alone and (dump.is_excerpt or bool(_ELIDED_PARAMETERS.search(dump.text)))
    dump.damage = message_in_a_line(taken, start) or marked_line(
        lines[start : position + 1], start, column, scanner.is_surely_code
    )
    if not dump.damage and (dump.passed_over or passed_over):
        span = lines[start : start + len(taken) + len(passed_over)]
        dump.damage = wrapped_line([prefix.without(line) or "" for line in span], start)
    return start + len(taken)


def _is_a_break(line: str, passed_over: list[int]) -> bool:
    return line.lstrip().startswith(("```", "~~~")) or len(passed_over) > MAX_INTERRUPTION


def _line_prefix(lines: list[str], start: int, column: int, scanner: Scanner) -> LinePrefix:
    """The part of the text before the dump's first line that the following lines have too."""
    prefix = LinePrefix(lines[start][:column])
    following = map(prefix.shared_with, lines[start + 1 : start + MAX_INTERRUPTION])
    own = (count for count, rest in following if rest.strip() and scanner.may_be_code(rest))
    prefix.keep(max(itertools.islice(own, 2), default=0))
    if isinstance(scanner, ScriptScanner) and not scanner.is_excerpt:  # pytest indents a message after its first line
        rests = (prefix.without(line) or "" for line in lines[start + 1 : start + MAX_INTERRUPTION])
        prefix.widen(next((len(found[1]) for rest in rests if (found := _UNINDENTED.match(rest))), 0))
    return prefix


def _title(heading: str) -> tuple[str, bool]:
    for pattern, fallback in _TITLES:
        found = pattern.findall(heading)
        if found:
            when, name = found[-1]
            return name.strip() or fallback or "", when.lower() == "before"
    return "", False


def _without_repeats(dumps: list[Dump]) -> list[Dump]:
    """When IR is printed before and after each pass, a "before" dump only repeats the dump above it."""
    return [
        dump
        for position, dump in enumerate(dumps)
        if not (position and dump.is_before and dump.text.strip() == dumps[position - 1].text.strip())
        or all(other.is_before for other in dumps)
    ]
