"""Decides, line by line, where a dump ends and which lines inside it belong to something else, such as a log."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod

NOT_RELAY_CODE = re.compile(r'"(?:[^"\\\n]|\\.)*"|/\* (?:ty|span)=.*? \*/|/\*.*?\*/|//.*')
_FUNCTION = re.compile(r"def @([^(\[]+)")
_TEMPORARY = re.compile(r"(%\d+) = ")
_JSON_LINE = re.compile(r'\s*(?:\\?"|[{}\]])|\s+-?\d+,?\s*$')  # of the metadata
_SCRIPT_HEADER = r"# from (?:tvm|typing)|metadata = tvm|\w+ = TypeVar\("
_SCRIPT_FOOTER = "# Metadata omitted"  # the printer's last line


class Scanner(ABC):
    """Is fed the lines of one dump in order, without their prefix."""

    is_excerpt: bool

    @property
    def is_in_a_function(self) -> bool:
        """Whether the lines so far end inside a Relay function."""
        return False

    @abstractmethod
    def may_be_code(self, line: str) -> bool:
        """Whether the line could be code of this dialect."""

    @abstractmethod
    def is_surely_code(self, line: str) -> bool:
        """Whether the line could be nothing but code of this dialect."""

    @abstractmethod
    def continues_with(self, line: str, is_resuming: bool) -> bool:
        """Whether the line is the dump's next. `is_resuming` means that foreign lines came before, so be stricter."""

    @abstractmethod
    def is_ended_by(self, line: str) -> bool:
        """Whether the dump is over at this line, for example because the line begins another dump."""

    @abstractmethod
    def take(self, line: str) -> None: ...


class RelayScanner(Scanner):
    _MAYBE_CODE = re.compile(
        r"""\s*(?:[%@(){}\]"]|/[*/]|\#\[|\[\s*$|\[-?\d+[,\]]|meta\[|(?:let|def|fn|if|match|type|free_var)\b
        |-?\w[\w.]*(?:\(|,?\s*$|;|\ =>|\ /\*|,\ -?\d))""",
        re.X,
    )
    _SURELY_CODE = re.compile(
        r'\s*(?:%\S+ = |let %|free_var %|def @|fn \(%|#\[metadata|[{}\]"]|[\w.@]*\(.*(?:%\w|meta\[)|%\S+(?: /\*|\s*$))'
    )
    _TOP_LEVEL = re.compile(r"def @|type \w|#\[metadata\]|/\* For debugging")

    def __init__(self, is_excerpt: bool) -> None:
        self.is_excerpt = is_excerpt
        self.temporaries: set[str] = set()  # in an excerpt, a repeated %N starts the next dump
        self.depth, self.expects_more, self.in_comment = 0, True, False
        self.in_metadata = False
        self.in_metadata_note = False  # TVM's comment on omitted metadata, every line of which has a star
        self.names: set[str] = set()
        self.last_name = ""

    @property
    def is_in_a_function(self) -> bool:
        return self.depth > 0 and not self.in_metadata

    def may_be_code(self, line: str) -> bool:
        return bool(self._MAYBE_CODE.match(line))

    def is_surely_code(self, line: str) -> bool:
        return bool(self._SURELY_CODE.match(line))

    def continues_with(self, line: str, is_resuming: bool) -> bool:
        if self.in_comment:
            return not self.in_metadata_note or "*" in line
        if self.depth == 0 and not self.expects_more:
            # TVM prints functions in the order of their names, so an earlier name begins another module.
            name = _FUNCTION.match(line.strip())
            return bool(self._TOP_LEVEL.match(line.strip())) and not (is_resuming and name and name[1] < self.last_name)
        if self.in_metadata and _JSON_LINE.match(line):
            return True
        is_indented = line[:1].isspace() and line.strip(" .…") != ""
        return self.is_surely_code(line) if is_resuming else is_indented or self.may_be_code(line)

    def is_ended_by(self, line: str) -> bool:
        if self.temporaries and (temporary := _TEMPORARY.match(line.strip())):
            return temporary[1] in self.temporaries
        name = _FUNCTION.match(line.strip())
        has_begun = bool(self.names) or self.depth > 0
        if has_begun and line.lstrip().startswith("#[version"):
            return True
        return bool(name and (name[1] in self.names or self.depth))

    def take(self, line: str) -> None:
        line = line.strip()
        if self.in_comment:
            self.in_comment = "*/" not in line
            return
        if name := _FUNCTION.match(line):
            self.names.add(name[1])
            self.last_name = name[1]
        if self.is_excerpt and (temporary := _TEMPORARY.match(line)):
            self.temporaries.add(temporary[1])
        code = NOT_RELAY_CODE.sub("", line).strip() if '"' in line or "/" in line else line
        code, opens_comment, _ = code.partition("/*")
        self.in_comment = bool(opens_comment)
        self.in_metadata |= line.startswith("#[metadata]")
        self.in_metadata_note = line.startswith("/* For debugging")
        self.depth = max(0, self.depth + sum(map(code.count, "{(")) - sum(map(code.count, "})")))
        if code:
            self.expects_more = code.endswith(";") or code.startswith(("#[", "free_var"))


class ScriptScanner(Scanner):
    _TOP_LEVEL = re.compile(
        rf"{_SCRIPT_HEADER}|@[IRT]\.|@tvm\.script|class \w+|def \w+\(|{_SCRIPT_FOOTER}|\w+ = [TI]\.|\)"
    )
    _STATEMENT = re.compile(
        r"\s*(?:@[RT]\.|def \w+\(|return\b|with [RT]\.|for .* in |if .*:$|else:|# with T|cls = "
        r"|[RTI]\.\w|[\w, ]+(?:: [RT]\..*)? = |\w+\[.*\] = )"
        r"| {8,}# from tvm\.script"  # the printer repeats its header above an inner function
    )
    _BEGINS = re.compile(rf"{_SCRIPT_HEADER}|@I\.|@tvm\.script|@R\.function")

    def __init__(self, is_excerpt: bool) -> None:
        self.is_excerpt = is_excerpt
        self.in_string = self.has_body = self.has_class = self.has_returned = self.is_decorated = self.is_over = False

    def may_be_code(self, line: str) -> bool:
        return bool(self._TOP_LEVEL.match(line) or self._STATEMENT.match(line) or re.match(r'\s+\\?"', line))

    def is_surely_code(self, line: str) -> bool:
        return bool(self._STATEMENT.match(line))

    def continues_with(self, line: str, is_resuming: bool) -> bool:
        indent = len(line) - len(line.lstrip())
        if self.in_string:
            return bool(_JSON_LINE.match(line)) or (indent > 0 and not is_resuming)
        if self.is_excerpt:
            return not self.has_returned and not is_resuming and (indent > 0 or bool(self._STATEMENT.match(line)))
        if not indent:
            may_begin_another = is_resuming and self.has_body and not line.startswith(_SCRIPT_FOOTER)
            return bool(self._TOP_LEVEL.match(line)) and not may_begin_another
        if not is_resuming:
            return True
        if self.has_class and indent <= 4:
            return line.lstrip().startswith("def " if self.is_decorated else ("@R.", "@T.", "I."))
        return self.has_body and indent >= 4 and not self.has_returned and self.is_surely_code(line)

    def is_ended_by(self, line: str) -> bool:
        if self.is_over:
            return True
        begins = not self.in_string and self._BEGINS.match(line)
        return bool(begins and self.has_body and (self.has_class or not line.startswith("@R.")))

    def take(self, line: str) -> None:
        self.has_body |= line.startswith(("class ", "def "))
        self.is_over = line.startswith(_SCRIPT_FOOTER)
        self.is_decorated = line.lstrip().startswith("@")
        self.has_class |= line.startswith("class ")
        body_indent = 8 if self.has_class else 4
        self.has_returned = line[: body_indent + len("return ")].lstrip().startswith("return ")
        self.in_string ^= line.count('"""') % 2 == 1
