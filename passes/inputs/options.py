"""The options that every command shares, and the small languages in them."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass, field, replace

from passlens.passes.protocol.job import PassChoice, Questions
from passlens.passes.protocol.numerics import VerifyOptions
from passlens.passes.trace import BadInput, DialectName


@dataclass
class Options:
    passes: list[PassChoice] | None = None
    own_passes: list[str] | None = None  # the names of the source's own, to which the numbers in `passes` refer
    patterns: str | None = None
    table_object: object = None  # of the caller's own process, in place of `patterns`
    base_patterns: str | None = None  # a table to compare `patterns` with
    opt_level: int = 3
    takes_callers_level: bool = False  # from a PassContext that is open around a call of the Python interface
    shapes: dict[str, list[int]] = field(default_factory=dict)
    asks_for_shapes: bool = False  # of a model that has open ones, in place of importing it so
    timeout: float | None = None
    pass_timeout: float | None = None  # a tighter limit for passes alone; `timeout` then holds for the rest
    python: str | None = None
    dialect: DialectName | None = None
    explain: bool = False
    fix_seconds: float = 15.0
    shows_fixes: bool = True
    always_partition: bool = False  # add the usual partitioning to a pipeline that has no pattern pass
    only_matching: bool = False  # of the usual partitioning, run just the pattern pass
    always_fuse: bool = False  # add the usual fusion to a pipeline that neither fuses nor forms regions
    exact_pipeline: bool = False  # add nothing to `passes`, even if a table goes unused
    verbose: bool = False
    verify_options: VerifyOptions | None = None  # with it, modules are executed
    scope: Questions = field(default_factory=Questions)  # narrows what `explain` and `fix_seconds` ask for

    def questions(self) -> Questions:
        locates_errors = self.fix_seconds > 0  # both run the user's code again
        return replace(
            self.scope,
            explains=self.explain,
            locates_errors=locates_errors,
            verify_options=self.verify_options and replace(self.verify_options, seconds=self.timeout),
            fix_seconds=self.fix_seconds if self.shows_fixes else 0,
        )


def parse_passes(text: str) -> list[str]:
    """Names with literal arguments, in one spelling. Nothing in the text is ever evaluated."""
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
        arguments = ", ".join(ast.unparse(each) for each in [*call.args, *call.keywords])
        passes.append(f"{name}({arguments})" if arguments else name)
    return passes


def parse_shapes(inputs: tuple[str, ...]) -> dict[str, list[int]]:
    shapes = {}
    for text in inputs:
        match = re.fullmatch(r"(.+)=(\d{1,12}(?:[x,]\d{1,12})*)", text)
        if not match:
            raise BadInput(f"cannot read --input {text}. Write it as NAME=1x3x224x224.")
        shapes[match[1]] = [int(size) for size in re.split("[x,]", match[2])]
    return shapes
