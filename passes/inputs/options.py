"""The options that every command shares, and the parsers of --passes, --input and --size."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from passlens.passes.protocol.job import DEFAULT_LEVEL, PassChoice
from passlens.passes.protocol.numerics import VerifyOptions
from passlens.passes.protocol.table_edits import TableEdit
from passlens.passes.trace import BadInput, DialectName


@dataclass(frozen=True)
class Options:
    """What the user gave. What a command wants worked out is its `Plan`."""

    passes: list[PassChoice] | None = None
    own_passes: list[str] | None = None  # of a pipeline edited in the page: the source's passes, which numbers refer to
    patterns: str | None = None
    table_object: object = None  # a table in the caller's own process, in place of `patterns`
    edits: list[TableEdit] = field(default_factory=list)  # that were made to tables in the page
    base_patterns: str | None = None  # a table to compare `patterns` with
    partition: str | Callable[..., object] | None = None  # MODULE:FUNCTION, FILE.py:FUNCTION, or the caller's own
    tvm_target: str | None = None
    module: int | None = None  # of those that a recorded script worked on, from 1
    opt_level: int | None = None
    shapes: dict[str, list[int]] = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=dict)  # of symbols
    asks_for_shapes: bool = False  # the user can still be asked for the sizes that a model leaves open
    timeout: float | None = None
    python: str | None = None
    dialect: DialectName | None = None
    fix_seconds: float = 15.0
    verbose: bool = False
    verify_options: VerifyOptions | None = None  # --verify, --seed, --data, --rtol and --atol

    @property
    def level(self) -> int:
        return DEFAULT_LEVEL if self.opt_level is None else self.opt_level


def parse_passes(text: str) -> list[str]:
    """Returns each pass as a name with literal arguments, in one spelling. Nothing in the text is ever evaluated."""
    example = 'Write names with literal arguments, as in "FoldConstant,FuseOps(fuse_opt_level=2)".'
    try:
        listed = ast.parse(f"[{text}\n]", mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        listed = None
    if not isinstance(listed, ast.List):
        raise BadInput(f"cannot read the passes {text[:200]!r}. {example}")
    passes = []
    for item in listed.elts:
        call = item if isinstance(item, ast.Call) else ast.Call(item, [], [])
        name = re.sub(r"^(tvm\.)?(rela[xy]\.)?(qnn\.)?transform\.", r"\3", ast.unparse(call.func))
        try:
            for argument in [*call.args, *(keyword.value for keyword in call.keywords)]:
                ast.literal_eval(argument)
        except (ValueError, TypeError):
            raise BadInput(f"the arguments of {ast.unparse(item)} are not all literals. {example}") from None
        if not re.fullmatch(r"[\w.]+", name) or not all(keyword.arg for keyword in call.keywords):
            raise BadInput(f"{ast.unparse(item)} is not the name of a pass. {example}")
        arguments = ", ".join(ast.unparse(argument) for argument in [*call.args, *call.keywords])
        passes.append(f"{name}({arguments})" if arguments else name)
    return passes


def parse_sizes(texts: tuple[str, ...]) -> dict[str, int]:
    sizes = {}
    for text in texts:
        if not (match := re.fullmatch(r"(.+)=([0-9]{1,12})", text)):
            raise BadInput(f"cannot read --size {text}. Write it as NAME=128.")
        sizes[match[1]] = int(match[2])
    return sizes


def parse_shapes(inputs: tuple[str, ...]) -> dict[str, list[int]]:
    shapes = {}
    for text in inputs:
        match = re.fullmatch(r"(.+)=(\d{1,12}(?:[x,]\d{1,12})*)", text)
        if not match:
            raise BadInput(f"cannot read --input {text}. Write it as NAME=1x3x224x224.")
        shapes[match[1]] = [int(size) for size in re.split("[x,]", match[2])]
    return shapes
