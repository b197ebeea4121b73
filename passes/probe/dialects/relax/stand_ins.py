"""What runs in place of a packed function that cannot run here.

A stand-in's result is a seeded function of its name and its operands. That function is continuous, so rounding in an
operand stays rounding, and each element of each operand has its own weight, so a wrong or a moved element shows.
"""

from __future__ import annotations

import math
import zlib
from dataclasses import dataclass, field
from typing import Any, Callable, Iterator, NamedTuple, Sequence

import numpy as np

from ....protocol.ir_types import evaluate
from ... import compat
from ...arrays import numbers_in, raw_view, tensor_of
from ...backend import Effect, Form, Symbols, TensorSpec, ValueSpec, symbol_of
from ...compat import class_name
from ...values import is_tensor
from .lazy_weights import is_getter, is_setter
from .run_values import is_shape, shape_tuple

_ANY_VALUE = TensorSpec((4,), "float32")  # for an object, or a result of unknown type
_ANY_SIZE = 3  # where only the real function would know
_OFFSET = 2.0**-6  # enough to make a result depend on the seed, and too little to hide a small operand
_WEIGHTS = 65_521  # a prime, so that the repeats do not line up with any axis


class Site(NamedTuple):
    """One call to a packed function."""

    name: str
    operands: list[ValueSpec]
    result: ValueSpec
    outputs: tuple[int, ...] = ()  # the arguments that the function fills in
    is_impure: bool = False
    real: Callable[..., Any] | None = None  # if the function can run here


@dataclass
class Run:
    """What the stand-ins of one built function share while it runs."""

    symbols: Symbols = field(default_factory=dict)
    seed: int = 0
    weights: dict[int, Any] = field(default_factory=dict)  # that a lazy function fetches
    results: dict[int, Any] = field(default_factory=dict)  # that a lazy function hands over
    effects: list[Effect] = field(default_factory=list)


class StandIns:
    def __init__(self) -> None:
        self.run = Run()

    def function_for(self, site: Site) -> Callable[..., Any]:
        return lambda *arguments: self._call(site, arguments)

    def _call(self, site: Site, arguments: Sequence[Any]) -> Any:
        run, indices = self.run, [argument for argument in arguments if isinstance(argument, int)]
        if is_getter(site.name) and indices and indices[-1] in run.weights:
            return run.weights[indices[-1]]
        if is_setter(site.name) and len(arguments) > 1 and isinstance(arguments[-2], int):
            run.results[arguments[-2]] = _copied(arguments[-1])
            return ()
        operands = [*_tensors_in([value for at, value in enumerate(arguments) if at not in site.outputs])]
        outputs = [arguments[at] for at in site.outputs]
        results = [TensorSpec(tuple(output.shape), str(output.dtype)) for output in outputs] or site.result
        if site.is_impure or not _shows_errors(results):
            run.effects.append(Effect(site.name, [*map(_copied, operands)], is_pure=not site.is_impure))
        if site.real:
            return site.real(*arguments)
        random = np.random.default_rng([run.seed, zlib.crc32(site.name.encode(errors="replace"))])
        symbols = {**run.symbols, **dict(_bound_sizes(site.operands, arguments))}
        made = _made_up(results, symbols, lambda size: _mixed(operands, size, random))
        if run.seed and site.is_impure:  # the real function may write to its operands, so their readers depend on it
            for tensor in filter(is_tensor, arguments):
                _fill(tensor, tensor_of(numbers_in(tensor) == 0, str(tensor.dtype)))
        for output, tensor in zip(outputs, made if outputs else ()):
            _fill(output, tensor)
        return () if outputs else made


def _fill(tensor: Any, source: Any) -> None:
    tensor.copyfrom(raw_view(source))


def _is_tuple(value: Any) -> bool:
    return class_name(value) in ("Array", "list", "tuple")


def _copied(value: Any) -> Any:
    if _is_tuple(value):
        return [*map(_copied, value)]
    return value.copyto(value.device) if is_tensor(value) else value


def _tensors_in(value: Any) -> Iterator[Any]:
    """Shapes, numbers and strings count as tensors too."""
    if is_tensor(value):
        yield value
    elif _is_tuple(value):
        for item in value:
            yield from _tensors_in(item)
    elif isinstance(value, str):
        yield compat.tensor(np.array([*value.encode()], np.int64))
    elif is_shape(value) or isinstance(value, (int, float)):
        yield compat.tensor(np.array([*value] if is_shape(value) else [value]))


def _shows_errors(result: ValueSpec) -> bool:
    """Only a tensor of floats moves with every change of an operand."""
    if isinstance(result, TensorSpec):
        return result.form is Form.TENSOR and "float" in result.dtype
    return any(map(_shows_errors, result or ()))


def _bound_sizes(spec: ValueSpec, value: Any) -> Iterator[tuple[str, int]]:
    if isinstance(spec, TensorSpec):
        sizes = value.shape if is_tensor(value) else value if is_shape(value) else ()
        yield from ((name, int(size)) for name, size in zip(map(symbol_of, spec.sizes), sizes) if name)
    elif spec and _is_tuple(value):
        for pair in zip(spec, value):
            yield from _bound_sizes(*pair)


def _mixed(operands: list[Any], size: int, random: np.random.Generator) -> np.ndarray:
    """`size` numbers. A longer operand is folded onto them, and a shorter one is repeated."""
    total = random.uniform(0, _OFFSET, size)
    for operand in operands:
        numbers = np.arcsinh(np.nan_to_num(numbers_in(operand).reshape(-1).astype(np.float64)))  # cannot overflow
        rows = math.ceil(numbers.size / max(size, 1))
        terms = np.resize(numbers, size) if rows == 1 else np.pad(numbers, (0, max(rows * size - numbers.size, 0)))
        terms *= np.resize(random.uniform(0.5, 1.5, min(terms.size, _WEIGHTS)), terms.size)
        if rows and size:
            total += terms.reshape(rows, size).sum(axis=0) / math.sqrt(rows)
    return total


def _made_up(spec: ValueSpec, symbols: Symbols, numbers: Callable[[int], np.ndarray]) -> Any:
    if spec is not None and not isinstance(spec, TensorSpec):
        return tuple(_made_up(part, symbols, numbers) for part in spec)
    sizes, dtype, form = _ANY_VALUE if spec is None or spec.form is Form.OBJECT else spec
    shape = [evaluate(size, lambda name: symbols.get(name, _ANY_SIZE)) or 0 for size in sizes]
    if form is Form.SHAPE:
        return shape_tuple(shape)
    values, dtype = numbers(math.prod(shape)).reshape(shape), dtype or _ANY_VALUE.dtype
    if "float" not in dtype:  # it may be used as an index, so it is 0 or 1
        values = np.floor(values / _OFFSET * 2) % 2
    if form is Form.NUMBER:
        return float(values) if "float" in dtype else int(values)
    return tensor_of(values, dtype)
