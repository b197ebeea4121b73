"""Makes a function of a few lines of Relay that were quoted without one. Pure text; every line keeps its number."""

from __future__ import annotations

import re

_NOT_CODE = r'"(?:[^"\\\n]|\\.)*"|/\* (?:ty|span)=.*? \*/|/\*.*?\*/'
_VARIABLE = re.compile(rf"{_NOT_CODE}|%([^\s,;()%]+?)(?=[\s,;()]|: |$)(?: /\* ty=(Tensor\[.*?\]|\w+) )?")
_TENSOR = re.compile(r"/\* ty=Tensor\[\(([\d, ]*)\), (\w+)\][^/]*\*/;?\s*$")
_HEADING = re.compile(r"(?:#\[version.*\])?(\s*)(?:def @([^(\n]+)|fn ?)\((.*?)\)(?: -> .*)? \{ *$", re.M)
_ELLIPSIS = re.compile(r"(?:^|, *)(?:\.\.\.|…) *(?=,|$)")


def has_heading(text: str) -> bool:
    return bool(_HEADING.match(text))


def completed(text: str) -> tuple[str, list[str]]:
    """An undefined variable becomes a parameter, and the unused values become the result."""
    heading = _HEADING.match(text)
    margin, function, given = (heading[1], heading[2] or "main", heading[3]) if heading else ("", "main", "")
    text = text[heading.end() if heading else 0 :].rstrip()
    if text.endswith("}") and text.count("}") > text.count("{"):  # the end of the function that it was cut from
        text = text[:-1].rstrip()
    numbered = sorted(re.findall(r"^\s*%(\d+) = ", text, re.M), key=int)
    declared = re.findall(r"%([^\s,;()%]+): ", re.sub(_NOT_CODE, "", text)) + re.findall(r"let %([^\s:]+)", text)
    declared += re.findall(r"%([^\s,;()%]+?)(?=: |[\s,]|$)", given)
    # TVM's parser wants its own numbers to begin at 0 and have no gaps.
    names = {**{name: name for name in declared}, **{number: str(rank) for rank, number in enumerate(numbered)}}
    free: dict[str, str] = {}

    def renamed(found: re.Match[str]) -> str:
        if found[1] is None:
            return found[0]
        # `%a.1` is a field only if `%a` is defined here. Otherwise the whole name is one parameter.
        whole, (base, dot, field) = found[1], found[1].partition(".")
        if whole in names or base in names:
            name = names.get(whole) or names[base] + dot + field
        else:
            name = f"value_{whole.replace('.', '_')}" if base.isdecimal() else whole
            free[name] = free.get(name) or found[2] or ""
        return f"%{name}{found[0][len(found[1]) + 1 :]}"

    text = _VARIABLE.sub(renamed, text)
    unused = [f"%{rank}" for rank in range(len(numbered)) if len(re.findall(rf"%{rank}\b", text)) == 1]
    above, newline, last = text.rpartition("\n")
    if re.match(r"\s*%\d+ = ", last) or text.endswith(";"):
        text = f"{text.rstrip(';')}; {unused[0] if len(unused) == 1 else '(' + ', '.join(unused) + ')'}"
    elif unused and above.rstrip().endswith(";"):  # lines that used them were left out
        text = f"{above}{newline}%{len(numbered)} = {last}; ({', '.join(unused)}, %{len(numbered)})"
    added = [f"%{name}: {ty}" if ty else f"%{name} /* */" for name, ty in free.items()]
    first, *rest = _ELLIPSIS.split(given)
    parts = [first, *added, *rest] if rest else [*added, first]  # attributes come last
    signature = ", ".join(filter(None, (part.strip(", ") for part in parts)))
    return f"{margin}def @{function}({signature}) {{ {text} }}\n", list(free)


def commented_results(text: str) -> dict[int, tuple[list[int], str]]:
    """The shape and dtype in each line's type comment, by line number."""
    lines = enumerate((re.sub(r"; [%(][%\d, ]*\)? }$| }$", "", line) for line in text.splitlines()), 1)
    found = ((number, _TENSOR.search(line)) for number, line in lines)
    return {number: ([*map(int, re.findall(r"\d+", tensor[1]))], tensor[2]) for number, tensor in found if tensor}
