"""Reads what one of TVM's own passes is about to read: its settings, and what is registered for each operator."""

from __future__ import annotations

from typing import Any, Iterable

import tvm

from ...protocol.boundaries import DEFAULT_DEPTH, ExplainedPass, PassFacts, Trait
from ...protocol.kinds import DialectName

_FLAGS = {"TOpIsStateful": Trait.STATEFUL, "TNonComputational": Trait.NOT_COMPUTED}
_FUNCTIONS = {
    "FTVMQnnCanonicalize": Trait.QUANTISED,
    "FLegalize": Trait.LEGALISED,
    "FInferCorrectLayout": Trait.INFERS_LAYOUT,
    "FRelaxInferLayout": Trait.INFERS_LAYOUT,
    "FTVMConvertOpLayout": Trait.CONVERTS_LAYOUT,
}
_READS_OPERATORS = (ExplainedPass.FUSE_OPS, ExplainedPass.FOLD_CONSTANT, ExplainedPass.CONVERT_LAYOUT)


def facts_of(
    the_pass: ExplainedPass, arguments: tuple[Any, ...], dialect: DialectName, ops: Iterable[str]
) -> PassFacts:
    """A pass that TVM built in native code has no `arguments`, and takes the defaults."""
    facts, first = PassFacts(), next(iter(arguments), None)
    if the_pass is ExplainedPass.FUSE_OPS:
        context, target = tvm.transform.PassContext.current(), tvm.target.Target.current(allow_none=True)
        facts.level_is_own = first not in (None, -1)
        facts.level = int(first if first is not None and facts.level_is_own else context.opt_level)
        facts.max_depth = int(dict(context.config.items()).get(f"{dialect}.FuseOps.max_depth", DEFAULT_DEPTH))
        if target is not None and dialect is DialectName.RELAY:
            facts.max_arguments = int(dict(target.attrs.items()).get("max_function_args", 0))
    elif the_pass is ExplainedPass.FOLD_CONSTANT:
        facts.folds_qnn = bool(first)
    elif the_pass is ExplainedPass.CONVERT_LAYOUT and first is not None and not any(map(callable, arguments)):
        facts.layouts = {str(op): [str(layout) for layout in layouts] for op, layouts in first.items()}
    for op in sorted(ops) if the_pass in _READS_OPERATORS else ():
        operator = tvm.ir.Op.get(op)
        if (kind := _registered(operator, "TOpPattern")) is not None:
            facts.kinds[op] = int(kind)
        if traits := _traits(operator):
            facts.traits[op] = traits
    return facts


def _registered(operator: Any, key: str) -> Any:
    return operator.get_attr(key) if operator.has_attr(key) else None  # which answers for all operators


def _traits(operator: Any) -> list[Trait]:
    traits = [trait for key, trait in _FLAGS.items() if _registered(operator, key)]
    traits += [trait for key, trait in _FUNCTIONS.items() if _registered(operator, key) is not None]
    reads_data = any(map(int, _registered(operator, "TShapeDataDependent") or ()))
    return [*traits, Trait.SHAPE_FROM_DATA] if reads_data else traits
