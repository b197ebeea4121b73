"""Pairs the parameters of two functions, also where a pass has lifted, bundled or bound some of them."""

from __future__ import annotations

from collections import Counter
from typing import Any, Callable, Iterator, NamedTuple, Optional, Tuple

from ...protocol.kinds import NodeKind
from ...protocol.numerics import parameter_transform
from ..backend import Backend, Form, TensorSpec, Unexecutable, ValueSpec
from ..dialect import Walked
from ..executable_module import ExecutableModule
from ..nesting import leaves_of, nested_like
from .computed import Computed
from .interpreter import constant_at

Declared = Tuple[str, ValueSpec, Optional[int]]  # a name, a type and the position of a node


class Parameter(NamedTuple):
    """A parameter, or a field of one that is a tuple."""

    name: str
    spec: TensorSpec | None
    position: int | None  # of its node; None for a weight that the function gets from another or from a callback
    slot: tuple[int, ...] = ()  # its place among the inputs and weights, which bundling, lifting and fetching keep


def _fields(name: str, spec: ValueSpec, position: int | None, slot: tuple[int, ...]) -> Iterator[Parameter]:
    if spec is None or isinstance(spec, TensorSpec):
        yield Parameter(name, spec, position, slot)
    else:
        for index, field in enumerate(spec):
            yield from _fields(f"{name}.{index}", field, position, (*slot, index))


def _unbundled(weights: list[Declared]) -> list[Declared]:
    if len(weights) != 1 or not isinstance(weights[0][1], list):
        return weights
    return [(f"{weights[0][0]}.{index}", spec, weights[0][2]) for index, spec in enumerate(weights[0][1])]


def _parameters(own: list[Declared], inputs: int, fetched: dict[int, ValueSpec]) -> Iterator[Parameter]:
    """The first `inputs` of `own` are not weights."""
    first, rest = ([found for found in part if found[1] != []] for part in (own[:inputs], own[inputs:]))
    for index, declared in enumerate(first + _unbundled(rest)):
        is_extra = fetched and index >= len(first)  # for a callback, or to define a symbolic size
        yield from _fields(*declared, (-index - 1 if is_extra else index,))
    weights: list[Declared] = [(f"fetched.{index}", spec, None) for index, spec in fetched.items()]
    for index, declared in enumerate(_unbundled(weights)) if [*fetched] == [0] else zip(fetched, weights):
        yield from _fields(*declared, (len(first) + index,))


class Signature:
    """What a caller gives a function. After LiftTransformParams, the weights go through another function first."""

    def __init__(self, module: ExecutableModule, function: str, backend: Backend, is_unlifted: bool = False) -> None:
        self.module, self.function, self.walked = module, function, module.functions[function]
        positions = self.walked.nodes[-1].inputs[:-1]
        names = [self.walked.nodes[position].name for position in positions]
        names = [f"{name}#{index}" if name in names[:index] else name for index, name in enumerate(names)]
        self._specs = [backend.spec_of(self.walked, position) for position in positions]
        own: list[Declared] = [*zip(names, self._specs, positions)]
        fetched = backend.fetched_weights(self.walked)
        self._specs += fetched.values()
        inputs = module.attrs_of(self.walked.nodes[-1]).get("num_input")
        self._inputs = int(inputs[0]) if inputs else 0
        self.transform = parameter_transform(function, module.functions) if inputs and not is_unlifted else None
        if self.transform:
            walked = module.functions[self.transform]
            specs = [backend.spec_of(walked, position) for position in walked.nodes[-1].inputs[:-1]]
            fetched_by_transform = backend.fetched_weights(walked)
            self._transform_specs = [*specs, *fetched_by_transform.values()]
            if leaves_of(self._transform_specs):
                lifted = [(f"params.{index}", spec, None) for index, spec in enumerate(leaves_of(specs))]
                own, fetched = [*own[: self._inputs], *lifted], fetched_by_transform
            else:
                self.transform = None
        self.is_lazy = bool(fetched)
        self.parameters = [*_parameters(own, self._inputs, fetched)]

    @property
    def functions(self) -> list[str]:
        return [*filter(None, [self.transform, self.function])]

    def call(self, arguments: list[Any], run: Callable[[str, list[Any]], Any]) -> Any:
        """`arguments` has a value for each of `parameters`. `run` executes one function."""
        values = iter(arguments)
        if not self.transform:
            return run(self.function, nested_like(self._specs, values))
        inputs = nested_like(self._specs[: self._inputs], values)
        weights = leaves_of(run(self.transform, nested_like(self._transform_specs, values)))
        if len(weights) != len(leaves_of(self._specs[self._inputs :])):
            raise Unexecutable(f"@{self.function} does not take what @{self.transform} returns")
        return run(self.function, inputs + nested_like(self._specs[self._inputs :], iter(weights)))


class PairedSignatures:
    """Gives each pair of parameters one name, so that a value can be made for each name."""

    def __init__(self, before: Signature, after: Signature, given: set[str]) -> None:
        self.signatures = before, after
        old, new = ([parameter.name for parameter in side.parameters] for side in self.signatures)
        self.notes: list[str] = []
        becomes_lazy = after.is_lazy and not before.is_lazy
        if becomes_lazy:
            names = {parameter.slot: parameter.name for parameter in before.parameters}
            if any(parameter.slot not in names for parameter in after.parameters if parameter.slot[0] >= 0):
                raise Unexecutable("the weights that the later function fetches cannot be paired with parameters")
            new = [names.get(parameter.slot, parameter.name) for parameter in after.parameters]
        elif len(old) == len(new) and set(old) != set(new):
            new = old
        elif [name for name in old if name in new] != [name for name in new if name in old]:
            self.notes.append("The parameters are in another order, and were paired by name.")
        self.names = old, new
        self.parameters: dict[str, list[Parameter]] = {}
        for own, signature in zip(self.names, self.signatures):
            for name, parameter in zip(own, signature.parameters):
                self.parameters.setdefault(name, []).append(parameter)
        self.bound: dict[str, Computed] = {}
        # A lazy function fetches only the weights that it uses, and may take more for its callbacks.
        for side, which in enumerate(() if becomes_lazy else ("earlier", "later")):
            for name in (name for name in self.names[side] if len(self.parameters[name]) == 1 and name not in given):
                self._bind(name, self.signatures[side], self.signatures[1 - side], which)
        if self.bound:
            listed = ", ".join([*self.bound][:3]) + (f" and {len(self.bound) - 3} more" if len(self.bound) > 3 else "")
            self.notes.append(f"Both modules ran with the bound value of {listed}.")
        if after.transform and not before.transform:
            self.notes.append(f"The weights went through @{after.transform} first.")

    def _bind(self, name: str, own: Signature, other: Signature, which: str) -> None:
        """A parameter that only one side takes gets the constant that the other side has in its place."""
        [parameter] = self.parameters[name]
        if parameter.spec and parameter.spec.form is Form.OBJECT:
            return  # only stand-ins get it
        sites = [site for site, operand in _operands(own.walked).items() if operand == parameter.position]
        if (parameter.position is not None and not sites) or (parameter.spec and parameter.spec.is_of_sizes):
            return  # its value is not used, or follows from the tensors
        theirs, nodes = _operands(other.walked), other.walked.nodes
        found = (theirs[site] for site in sites if site in theirs and nodes[theirs[site]].kind is NodeKind.CONST)
        constant = next((constant_at(other.module, other.walked, position) for position in found), None)
        if not (constant and parameter.spec and _fits(constant, parameter.spec)):
            raise Unexecutable(f"only the {which} function takes {name}. Give its value with --data")
        self.bound[name] = constant


def _operands(walked: Walked) -> dict[tuple[object, ...], int]:
    """Each operand, by a key that survives binding: its user's operator, which of those users it is, and its index."""
    users = [node for node in walked.nodes if node.kind not in (NodeKind.FUNCTION, NodeKind.BLOCK)]
    totals, seen = Counter((node.kind, node.op) for node in users), Counter()  # type: ignore[var-annotated]
    operands: dict[tuple[object, ...], int] = {("result",): walked.nodes[-1].inputs[-1]}
    for node in users:
        operator = node.kind, node.op
        seen[operator] += 1
        for index, operand in enumerate(node.inputs):
            operands[operator, seen[operator], totals[operator], index] = operand
    return operands


def _fits(constant: Computed, spec: TensorSpec) -> bool:
    sizes_fit = all(own == size or not isinstance(size, int) for own, size in zip(constant.shape, spec.sizes))
    return constant.dtype == spec.dtype and len(constant.shape) == len(spec.sizes) and sizes_fit
