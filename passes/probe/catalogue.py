"""TVM's own passes, by the names that users type."""

from __future__ import annotations

import ast
import functools
import inspect
from typing import Any, Iterable

import tvm

from ..protocol.errors import BadInput, BadOption, near_name
from ..protocol.kinds import DialectName
from ..protocol.table_edits import BINDING
from . import compat
from .arrays import made_up_array
from .dialect import Dialect
from .error_text import error_text
from .outside_calls import guard
from .values import dimensions_of, dtype_of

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


def with_made_up_values(mod: Any, dialect: Dialect, function: str, parameters: list[str]) -> Any:
    arrays, types = {}, dialect.parameter_types(compat.functions_of(mod)[function])
    for number, (name, ty) in enumerate(types.items()):
        if name in parameters:
            arrays[name] = made_up_array([int(size) for size in dimensions_of(ty)], dtype_of(ty), number)
    return dialect.bind(mod, function, arrays) if arrays else mod


def _binding(dialect: Dialect, function: str, parameters: list[str]) -> Any:
    def bind(mod: Any, _: Any) -> Any:
        return with_made_up_values(mod, dialect, function, parameters)

    return tvm.transform.module_pass(bind, opt_level=0, name=BINDING)


def build_pass(text: str, dialect: Dialect, table: list[Any], targets: list[str] | None = None) -> tuple[str, Any]:
    """Builds a pass from text such as `FuseOps(fuse_opt_level=2)`. The app has checked that arguments are literals.

    The `targets` are those of the table, unless it is being edited.
    """
    name, _, arguments = text.partition("(")
    catalogue, targets = (
        {**pass_catalogue(dialect), BINDING: functools.partial(_binding, dialect)},
        targets or targets_of(table),
    )
    if name not in catalogue:
        raise BadOption("passes", f"{dialect.name.title()} has no pass named {name}.{near_name(name, catalogue)}")
    if name.startswith(_TUNING) and guard.calls:
        raise BadInput(f"{name} would run the module's kernels, but {guard.calls[0]}.")
    call: Any = ast.parse(f"call({arguments or ')'}", mode="eval").body
    args = [ast.literal_eval(arg) for arg in call.args]
    kwargs = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
    if takes_table(text, dialect):
        if not targets:
            raise BadInput(f"{name} needs a pattern table: give --patterns, or define `patterns` in the source.")
        args = [table if name == dialect.pattern_pass else targets]
    try:
        built = catalogue[name](*args, **kwargs)
    except Exception as error:  # TVM's Python wrappers raise anything on an odd argument
        parameters = ", ".join(inspect.signature(catalogue[name]).parameters)
        raise BadOption("passes", f"cannot build {text}: {error_text(error)}. It takes ({parameters}).") from error
    if not isinstance(built, tvm.transform.Pass):
        raise BadInput(f"{name} is not a pass.")
    return name, built


def names_in(table: list[Any]) -> list[str]:
    return [str(row[0] if isinstance(row, (tuple, list)) else row.name) for row in table]


def targets_named(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(name.split(".")[0] for name in names))


def targets_of(table: list[Any]) -> list[str]:
    return targets_named(names_in(table))


def python_of(text: str, dialect: Dialect, table: list[Any]) -> str:
    """The Python expression that builds the same pass as `build_pass`."""
    name, _, arguments = text.partition("(")
    if takes_table(text, dialect):
        first = "patterns" if name == dialect.pattern_pass else repr(targets_of(table))
        arguments = f"{first}, {arguments}" if arguments else f"{first})"
    package, _, own = name.rpartition(".")
    home = "tvm" if name == "PrintIR" else f"{dialect.name}.{package}".rstrip(".")
    return f"{home}.transform.{own}({arguments or ')'}"
