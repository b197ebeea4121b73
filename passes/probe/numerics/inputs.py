"""The arguments for executing a function: from --data, or random values that suit how each parameter is used."""

from __future__ import annotations

import functools
import itertools
import zipfile
import zlib
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from ...protocol.errors import BadInput, near_name
from ...protocol.numerics import RandomArray, Sampler, VerifyOptions
from ..arrays import random_tensor, tensor_of
from ..backend import Backend, Symbols, TensorSpec, Unexecutable, ValueSpec
from ..executable_module import ExecutableModule
from .computed import Computed
from .kernels import with_digests
from .uses import Role, Use, Uses

UNKNOWN_INTEGERS = 8  # how many distinct values an integer input takes if it is no index


class Variation(Enum):
    """The kinds of input data, in the order in which they are tried. Weights do not vary."""

    USUAL = ""
    SMALL = "small"
    POSITIVE = "positive"
    NEGATIVE = "negative"
    LARGE = "large"


_DATA = {
    Variation.USUAL: (Sampler.NORMAL, 0, 1),
    Variation.SMALL: (Sampler.NORMAL, 0, 0.01),
    Variation.POSITIVE: (Sampler.UNIFORM, 0.25, 2),
    Variation.NEGATIVE: (Sampler.UNIFORM, -2, -0.25),
    Variation.LARGE: (Sampler.NORMAL, 0, 16),
}
SIZINGS = (None, 32, 1)  # values to try for all symbolic sizes; None gives each symbol a different one


class Parameter(NamedTuple):
    name: str
    spec: ValueSpec


@dataclass
class Arguments:
    values: list[Any] = field(default_factory=list)
    draws: dict[str, RandomArray | None] = field(default_factory=dict)
    symbols: Symbols = field(default_factory=dict)  # the sizes that passlens chose
    words: str = ""

    @property
    def are_all_given(self) -> bool:
        return not any(self.draws.values())


def parameters_of(module: ExecutableModule, function: str, backend: Backend) -> list[Parameter]:
    walked = module.functions[function]
    names = [walked.nodes[position].name for position in walked.nodes[-1].inputs[:-1]]
    return [
        Parameter(f"{name}#{index}" if name in names[:index] else name, backend.spec_of(walked, position))
        for index, (name, position) in enumerate(zip(names, walked.nodes[-1].inputs))
    ]


def _distribution(name: str, dtype: str, use: Use, variation: Variation) -> tuple[Sampler, float, float]:
    if dtype == "bool" or "mask" in name.lower():
        return Sampler.BINOMIAL, 1, {Variation.POSITIVE: 1, Variation.NEGATIVE: 0}.get(variation, 0.8)
    if "float" in dtype:
        if use.role is Role.WEIGHT:
            return Sampler.NORMAL, 0, float(f"{max(use.size, 1) ** -0.5:.2g}")
        fixed = {Role.POSITIVE: (Sampler.UNIFORM, 0.5, 1.5), Role.BIAS: (Sampler.NORMAL, 0, 0.1)}
        return fixed.get(use.role, _DATA[variation])
    if use.role is Role.INDEX:
        return Sampler.INTEGERS, 0, min(max(use.size, 1), np.iinfo(dtype).max)
    if use.role is Role.POSITIVE or variation is Variation.POSITIVE:
        return Sampler.INTEGERS, 1, UNKNOWN_INTEGERS
    if variation is Variation.SMALL:
        return Sampler.INTEGERS, 0, 2
    if dtype.endswith("int8"):
        return Sampler.INTEGERS, np.iinfo(dtype).min, np.iinfo(dtype).max + 1
    lowest = -UNKNOWN_INTEGERS if variation is Variation.NEGATIVE and not dtype.startswith("u") else 0
    return Sampler.INTEGERS, lowest, lowest + UNKNOWN_INTEGERS


def _arrays_in(path: str) -> dict[str, Any]:
    arrays = {}
    with np.load(path) as archive:
        for name in archive.files:
            try:
                arrays[name] = np.asarray(archive[name])
            except (ValueError, EOFError, MemoryError, NotImplementedError, zipfile.BadZipFile, zlib.error) as error:
                raise BadInput(f"--data has {name}, which cannot be read as numbers: {error}.") from error
    return arrays


class Inputs:
    def __init__(self, verify_options: VerifyOptions, backend: Backend) -> None:
        self.verify_options = verify_options
        self.backend = backend
        self._uses: dict[tuple[str, str, str], Use] = {}  # the first use seen wins, because lowering hides uses
        self._made = functools.lru_cache(4096)(self._make)
        self.given: dict[str, Any] = _arrays_in(verify_options.data) if verify_options.data else {}

    def refuse_unknown_names(self, names: set[str]) -> None:
        for name in sorted(self.given.keys() - names):
            listed = ", ".join(sorted(names)[:8]) + (", ..." if len(names) > 8 else "")
            raise BadInput(f"--data has {name}, which is no parameter.{near_name(name, names)} They are: {listed}.")

    def arguments(self, module: ExecutableModule, function: str, variation: Variation, sizing: int | None) -> Arguments:
        parameters, arguments = parameters_of(module, function, self.backend), Arguments()
        keys = [(function, param.name, str(param.spec)) for param in parameters]
        if not self._uses.keys() >= set(keys):
            found = Uses(module, function, self.backend).found
            self._uses = {**{key: found.get(index, Use()) for index, key in enumerate(keys)}, **self._uses}
        sizes: Symbols = {}
        for name, spec in (param for param in parameters if param.name in self.given):
            _check_fit(name, spec, self.given[name], sizes)
        own_sizes = itertools.count(3)

        def value(name: str, spec: ValueSpec, use: Use) -> Any:
            if spec is None:
                raise Unexecutable(f"passlens cannot make up {name}, which is not a tensor of known rank and dtype")
            if not isinstance(spec, TensorSpec):
                return [value(f"{name}.{index}", part, use) for index, part in enumerate(spec)]
            if name in self.given:
                arguments.draws[name] = None
                return self._made(name, spec.dtype)
            for symbol in (size for size in spec.sizes if isinstance(size, str) and size not in sizes):
                sizes[symbol] = arguments.symbols[symbol] = sizing or next(own_sizes)
            shape = tuple(sizes[size] if isinstance(size, str) else size for size in spec.sizes)
            sampler, *numbers = _distribution(name, spec.dtype, use, variation)
            seed = zlib.crc32(f"{self.verify_options.seed} {name}".encode(errors="replace")) % 10_000
            arguments.draws[name] = RandomArray(sampler, (numbers[0], numbers[1]), list(shape), spec.dtype, seed)
            return self._made(name, spec.dtype, (sampler, tuple(numbers), shape, spec.dtype, seed))

        arguments.values = [value(*param, self._uses[key]) for param, key in zip(parameters, keys)]
        arguments.words = self._description(arguments, variation)
        return arguments

    def _make(self, name: str, dtype: str, draw: tuple[Any, ...] | None = None) -> Computed:
        tensor, digest = with_digests(random_tensor(RandomArray(*draw)) if draw else tensor_of(self.given[name], dtype))
        return Computed(tensor, digest, hash(digest))

    def _description(self, arguments: Arguments, variation: Variation) -> str:
        made_up = sum(map(bool, arguments.draws.values()))
        parts = [f"{len(arguments.draws) - made_up} from --data"] if made_up < len(arguments.draws) else []
        if made_up:
            parts.append(f"{made_up} made up from seed {self.verify_options.seed}")
        if variation.value:
            parts.append(f"with {variation.value} data")
        parts += [f"{name} = {size}" for name, size in arguments.symbols.items()]
        return ", ".join(parts) or "none"


def _check_fit(name: str, spec: ValueSpec, array: Any, sizes: Symbols) -> None:
    if not isinstance(spec, TensorSpec):
        raise BadInput(f"--data has {name}, but that parameter is not one tensor of known rank.")
    wanted = [
        sizes.setdefault(dim, size) if isinstance(dim, str) else dim for dim, size in zip(spec.sizes, array.shape)
    ]
    if len(spec.sizes) != array.ndim or wanted != list(array.shape):
        shapes = ("x".join(map(str, shape)) or "a scalar" for shape in (array.shape, spec.sizes))
        raise BadInput("--data has {} as {}, and the module takes {}.".format(name, *shapes))
    is_real = np.can_cast(array.dtype, float, "same_kind")
    if not is_real or ("float" not in spec.dtype and not (array.astype(spec.dtype) == array).all()):
        raise BadInput(f"--data has {name} as {array.dtype}, with values that {spec.dtype} cannot hold.")
