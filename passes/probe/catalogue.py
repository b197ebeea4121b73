"""TVM's own passes, by the names that users type."""

from __future__ import annotations

import ast
import inspect
from typing import Any

import tvm

from ..protocol.errors import BadInput, near_name
from ..protocol.kinds import DialectName
from .dialect import Dialect
from .error_text import error_text
from .outside_calls import guard

ANNOTATING = "AnnotateTarget"
_TUNING = ("MetaScheduleTune", "FewShotTuning")  # these build in other processes, which are not guarded
_NOT_PASSES = {"Sequential", "FusionPattern", "LayoutConfig", "PatternCheckContext", "FlexibleShapeDispatch"}


def pass_catalogue(dialect: Dialect) -> dict[str, Any]:
    catalogue = {"PrintIR": tvm.transform.PrintIR}
    for name in dir(dialect.transform):
        if name[0].isupper() and name not in _NOT_PASSES and not name.endswith("Pass") and "Pass" not in name[:4]:
            catalogue[name] = getattr(dialect.transform, name)
    if dialect.name is DialectName.RELAY:
        qnn = tvm.relay.qnn.transform
        catalogue.update({"qnn.CanonicalizeOps": qnn.CanonicalizeOps, "qnn.Legalize": qnn.Legalize})
    return {name: maker for name, maker in catalogue.items() if callable(maker)}


def takes_table(text: str, dialect: Dialect) -> bool:
    """Whether the pass needs the pattern table, or its targets, as an argument that `text` does not give."""
    name, _, arguments = text.partition("(")
    call: Any = ast.parse(f"call({arguments or ')'}", mode="eval").body
    is_given = call.args or any(keyword.arg == "targets" for keyword in call.keywords)
    return name in (dialect.pattern_pass, ANNOTATING) and not is_given


def build_pass(text: str, dialect: Dialect, table: list[Any]) -> tuple[str, Any]:
    """Builds a pass from text such as `FuseOps(fuse_opt_level=2)`. The app has checked that arguments are literals."""
    name, _, arguments = text.partition("(")
    catalogue = pass_catalogue(dialect)
    if name not in catalogue:
        raise BadInput(f"{dialect.name.title()} has no pass named {name}.{near_name(name, catalogue)}")
    if name.startswith(_TUNING) and guard.calls:
        raise BadInput(f"{name} would run the module's kernels, but {guard.calls[0]}.")
    call: Any = ast.parse(f"call({arguments or ')'}", mode="eval").body
    args = [ast.literal_eval(arg) for arg in call.args]
    kwargs = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
    if takes_table(text, dialect):
        if not table:
            raise BadInput(f"{name} needs a pattern table: give --patterns, or define `patterns` in the source.")
        args = [table if name == dialect.pattern_pass else targets_of(table)]
    try:
        built = catalogue[name](*args, **kwargs)
    except Exception as error:  # TVM's Python wrappers raise anything on an odd argument
        parameters = ", ".join(inspect.signature(catalogue[name]).parameters)
        raise BadInput(f"cannot build {text}: {error_text(error)}. It takes ({parameters}).") from error
    if not isinstance(built, tvm.transform.Pass):
        raise BadInput(f"{name} is not a pass.")
    return name, built


def targets_of(table: list[Any]) -> list[str]:
    names = (row[0] if isinstance(row, (tuple, list)) else row.name for row in table)
    return list(dict.fromkeys(str(name).split(".")[0] for name in names))


def python_of(text: str, dialect: Dialect, table: list[Any]) -> str:
    """The Python expression that builds the same pass as `build_pass`."""
    name, _, arguments = text.partition("(")
    if takes_table(text, dialect):
        first = "patterns" if name == dialect.pattern_pass else repr(targets_of(table))
        arguments = f"{first}, {arguments}" if arguments else f"{first})"
    package, _, own = name.rpartition(".")
    home = "tvm" if name == "PrintIR" else f"{dialect.name}.{package}".rstrip(".")
    return f"{home}.transform.{own}({arguments or ')'}"
