"""The arguments for executing a function: from --data, or random values that suit how each parameter is used."""

from __future__ import annotations

import functools
import re
import zipfile
import zlib
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from ...protocol.errors import BadInput, near_name
from ...protocol.numerics import RandomArray, Sampler, VerifyOptions
from ..arrays import epsilon_of, random_tensor, tensor_of
from ..backend import Backend, Form, Symbols, TensorSpec, Unexecutable, symbol_of
from .computed import Computed
from .roles import Role, Use
from .signatures import PairedSignatures, Parameter, Signature
from .sizes import Sizes, Sizing
from .storage import Store
from .uses import Uses

SMALL_INTEGER = 8
ACCUMULATOR = 1 << 20  # a quantised int32, such as a bias, must leave room for sums and for a change of scale
_BOX_FACTORS = (0, 1, 1, 2, 2)  # batch index 0, (x1, y1) in the image's first quarter, (x2, y2) anywhere in it
_OBJECT = TensorSpec((4,), "float32")
_HELD_BY_NUMPY = re.compile(r"bool|u?int(8|16|32|64)|b?float16|float(32|64)|float8_\w+")


class Variation(Enum):
    """The kinds of input data, in the order in which they are tried. Weights do not vary."""

    USUAL = ""
    WIDE = "integers over their whole range"
    COMPARED = "integers around the constant that they are compared with"
    SMALL = "small data (about 0.01)"
    POSITIVE = "positive data"
    NEGATIVE = "negative data"
    LARGE = "large data"


FOR_INTEGERS = (Variation.WIDE, Variation.COMPARED)
_DATA = {
    Variation.USUAL: (Sampler.NORMAL, 0, 1),
    Variation.WIDE: (Sampler.NORMAL, 0, 1),
    Variation.COMPARED: (Sampler.NORMAL, 0, 1),
    Variation.SMALL: (Sampler.NORMAL, 0, 0.01),
    Variation.POSITIVE: (Sampler.UNIFORM, 0.25, 2),
    Variation.NEGATIVE: (Sampler.UNIFORM, -2, -0.25),
    Variation.LARGE: (Sampler.NORMAL, 0, 16),
}


class Trial(NamedTuple):
    variation: Variation = Variation.USUAL
    sizing: Sizing = Sizing()
    is_signed: bool = False  # even a float that the module needs to be positive varies as data does


@dataclass
class Arguments:
    values: tuple[list[Any], list[Any]]  # for each side's parameters
    sizes: Sizes
    draws: dict[str, RandomArray | None] = field(default_factory=dict)  # None for a value from --data
    given: dict[str, Computed] = field(default_factory=dict)
    for_integers: set[Variation] = field(default_factory=set)  # the variations that would fill its integers otherwise
    words: str = ""

    @property
    def symbols(self) -> Symbols:
        return self.sizes.values


def _distribution(name: str, dtype: str, role: Role, size: int, variation: Variation) -> tuple[Sampler, float, float]:
    if dtype == "bool" or "mask" in name.lower():
        return Sampler.BINOMIAL, 1, {Variation.POSITIVE: 1, Variation.NEGATIVE: 0}.get(variation, 0.8)
    if role is Role.INDEX:
        return Sampler.INTEGERS, 0, size if "float" in dtype else min(size, int(np.iinfo(dtype).max) + 1)
    if "float" in dtype:
        if role is Role.WEIGHT:
            return Sampler.NORMAL, 0, float(f"{size**-0.5:.2g}")
        fixed = {Role.POSITIVE: (Sampler.UNIFORM, 0.5, 1.5), Role.BIAS: (Sampler.NORMAL, 0, 0.1)}
        return fixed.get(role, _DATA[variation])
    lowest, highest = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    if role is Role.QUANTISED:
        lowest, highest = max(lowest, -ACCUMULATOR), min(highest, ACCUMULATOR)
        if variation is Variation.NEGATIVE and dtype == "int8":  # which are small if the zero point is -128
            return Sampler.INTEGERS, lowest, lowest + SMALL_INTEGER
    if role is Role.POSITIVE or variation is Variation.POSITIVE:
        return Sampler.INTEGERS, 1, SMALL_INTEGER
    if variation is Variation.SMALL:
        return Sampler.INTEGERS, 0, 2
    if dtype == "uint64" and variation is Variation.WIDE:  # numpy draws int64, and the cast wraps
        return Sampler.INTEGERS, -(1 << 63), 1 << 63
    if dtype.endswith("int8") or variation is Variation.WIDE:
        return Sampler.INTEGERS, lowest, highest + 1
    return Sampler.INTEGERS, max(lowest, -SMALL_INTEGER), 0 if variation is Variation.NEGATIVE and lowest else 9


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
    def __init__(self, verify_options: VerifyOptions, backend: Backend, store: Store) -> None:
        self.verify_options = verify_options
        self.backend = backend
        self._store = store
        self._uses: dict[object, Use] = {}
        self._names: dict[object, str] = {}
        self._made = functools.lru_cache(4096)(self._make)
        self.given: dict[str, Any] = _arrays_in(verify_options.data) if verify_options.data else {}

    def refuse_unknown_names(self, names: set[str]) -> None:
        for name in sorted(self.given.keys() - names):
            listed = ", ".join(sorted(names)[:8]) + (", ..." if len(names) > 8 else "")
            raise BadInput(f"--data has {name}, which is no parameter.{near_name(name, names)} They are: {listed}.")

    def learn_from(self, signature: Signature) -> None:
        """Lowering hides how a parameter is used, and lifting hides its name, so both are kept for later modules."""
        found = Uses(signature.module, signature.function, self.backend).found
        positions = signature.walked.nodes[-1].inputs[:-1]
        for index, parameter in enumerate(signature.parameters):
            key = signature.function, parameter.slot, parameter.spec
            if parameter.position is not None:
                self._names[key] = parameter.name
                use = found.get(positions.index(parameter.position), Use())
                self._uses[key] = use if use.role is not Role.DATA else self._uses.get(key, use)
            elif key in self._names:
                signature.parameters[index] = parameter._replace(name=self._names[key])

    def _use_of(self, name: str, pair: PairedSignatures) -> Use:
        side = int(name not in pair.names[0])
        signature, index = pair.signatures[side], pair.names[side].index(name)
        parameter = signature.parameters[index]
        return self._uses.get((signature.function, parameter.slot, parameter.spec), Use())

    def arguments(self, pair: PairedSignatures, trial: Trial) -> Arguments:
        bounds = [self.backend.upper_bounds(signature.walked) for signature in pair.signatures]
        arguments = Arguments(
            ([], []), Sizes(trial.sizing, {**bounds[1], **bounds[0]}, dict(self.verify_options.sizes))
        )
        self._fix_sizes(pair, arguments.sizes)
        values = {name: self._values(name, pair, trial, arguments) for name in pair.parameters}
        for side in (0, 1):
            arguments.values[side].extend(values[name][-side] for name in pair.names[side])
        arguments.words = self._description(arguments, trial.variation)
        return arguments

    def _fix_sizes(self, pair: PairedSignatures, sizes: Sizes) -> None:
        for name, parameters in pair.parameters.items():
            if name in self.given:
                _check_fit(parameters[0], self.given[name], sizes)
            elif name in pair.bound and parameters[0].spec:
                for size, value in zip(parameters[0].spec.sizes, pair.bound[name].shape):
                    sizes.require(size, value)
        for first, *others in pair.parameters.values():
            if others and first.spec and others[0].spec:
                for before, after in zip(first.spec.sizes, others[0].spec.sizes):
                    sizes.pair(before, after)
        for name, (first, *_) in pair.parameters.items():
            for size in first.spec.sizes if first.spec and name not in pair.bound else ():
                sizes.value_of(size)  # now, because an earlier parameter may be an index into this one

    def _values(self, name: str, pair: PairedSignatures, trial: Trial, arguments: Arguments) -> list[Any]:
        """The argument for each side that has the parameter. They differ only if a pass changed a float's dtype."""
        if name in pair.bound:
            return [pair.bound[name]]
        specs = [_spec_to_fill(parameter) for parameter in pair.parameters[name]]
        spec = max(specs, key=lambda spec: epsilon_of(spec.dtype))
        shapes = [tuple(map(arguments.sizes.value_of, own.sizes)) for own in specs]
        if shapes[0] != shapes[-1] or not all(own.dtype == spec.dtype or epsilon_of(own.dtype) for own in specs):
            raise Unexecutable(f"no input fits both, since the parameter {name} has another shape or dtype")
        if spec.is_of_sizes:
            return [self.backend.literal_argument(spec, shapes[0])]
        use = self._use_of(name, pair)
        use = Use() if trial.is_signed and use.role is Role.POSITIVE and "float" in spec.dtype else use
        draw_for = functools.partial(self._draw, name, spec, shapes[0], use, arguments.symbols)
        draw = None if name in self.given else draw_for(trial.variation)
        arguments.draws[name] = draw
        value = self._made(name, spec.dtype, draw and (*vars(draw).values(),))
        if draw is None:
            arguments.given[name] = value
        else:
            usual = draw_for(Variation.USUAL)
            arguments.for_integers.update(other for other in FOR_INTEGERS if draw_for(other) != usual)
        if spec.form is Form.NUMBER:
            return [self.backend.literal_argument(spec, [value.numbers.item()])]
        return [value if own.dtype == spec.dtype else self._kept(tensor_of(value.numbers, own.dtype)) for own in specs]

    def _draw(
        self, name: str, spec: TensorSpec, shape: Any, use: Use, symbols: Symbols, variation: Variation
    ) -> RandomArray:
        seed = zlib.crc32(f"{self.verify_options.seed} {name}".encode(errors="replace")) % 10_000
        if use.role is Role.BOXES and shape[-1:] == (len(_BOX_FACTORS),):
            return RandomArray(Sampler.UNIFORM, (0, use.size(symbols) // 2 or 1), shape, spec.dtype, seed, _BOX_FACTORS)
        use = Use(Role.POSITIVE) if spec.form is Form.NUMBER else use
        sampler, first, second = _distribution(name, spec.dtype, use.role, use.size(symbols), variation)
        if variation is Variation.COMPARED and use.compared_with and "int" in spec.dtype:
            limits, middle = np.iinfo(spec.dtype), max(use.compared_with, key=abs)
            lowest, end = (first, second) if use.role in (Role.INDEX, Role.POSITIVE) else (limits.min, limits.max)
            if lowest <= middle < end <= 1 << 63:
                sampler, first, second = Sampler.INTEGERS, max(middle - 2, lowest), min(middle + 3, end)
        return RandomArray(sampler, (first, second), shape, spec.dtype, seed)

    def _make(self, name: str, dtype: str, draw: tuple[Any, ...] | None) -> Computed:
        try:
            return self._kept(random_tensor(RandomArray(*draw)) if draw else tensor_of(self.given[name], dtype))
        except TypeError as error:  # float8, without ml_dtypes
            raise Unexecutable(f"no value can be made up for {name}, because numpy has no {dtype}") from error

    def _kept(self, tensor: Any) -> Computed:
        stored = self._store.keep(tensor)
        return Computed(stored, hash(stored.digest))

    def _description(self, arguments: Arguments, variation: Variation) -> str:
        made_up = sum(map(bool, arguments.draws.values()))
        parts = [f"{len(arguments.given)} from --data"] if arguments.given else []
        if made_up:
            parts.append(f"{made_up} made up from seed {self.verify_options.seed}")
        parts += [f"{name} = {size}" for name, size in arguments.symbols.items() if made_up]
        if variation.value:
            parts.append(f"with {variation.value}")
        return ", ".join(parts) or "none"


def _spec_to_fill(parameter: Parameter) -> TensorSpec:
    name, spec = parameter.name, parameter.spec
    if spec is None:
        raise Unexecutable(f"no value can be made up for {name}, which is not a tensor of known rank and dtype")
    if spec.form in (Form.TENSOR, Form.NUMBER) and not _HELD_BY_NUMPY.fullmatch(spec.dtype):
        raise Unexecutable(f"no value can be made up for {name}, because numpy has no {spec.dtype or 'unknown dtype'}")
    return _OBJECT if spec.form is Form.OBJECT else spec


def _check_fit(parameter: Parameter, array: Any, sizes: Sizes) -> None:
    name, spec = parameter.name, parameter.spec
    if spec is None or spec.form not in (Form.TENSOR, Form.NUMBER) or not _HELD_BY_NUMPY.fullmatch(spec.dtype):
        raise BadInput(f"--data has {name}, but that parameter is not a tensor that numpy can hold.")
    if spec.is_of_sizes and not array.ndim and array.dtype.kind in "iu":
        if not sizes.require(spec.sizes[0], int(array)):
            raise BadInput(f"--data has {name} as {array}, and tensors of another size.")
    elif len(spec.sizes) != array.ndim or not all(map(sizes.require, spec.sizes, array.shape)):
        wanted = (size if isinstance(size, int) else symbol_of(size) or "?" for size in spec.sizes)
        shapes = ("x".join(map(str, shape)) or "a scalar" for shape in (array.shape, wanted))
        raise BadInput("--data has {} as {}, and the module takes {}.".format(name, *shapes))
    is_real = np.can_cast(array.dtype, float, "same_kind")
    if not is_real or ("float" not in spec.dtype and not (array.astype(spec.dtype) == array).all()):
        raise BadInput(f"--data has {name} as {array.dtype}, with values that {spec.dtype} cannot hold.")
