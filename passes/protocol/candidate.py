"""One try of `reduce`: a smaller module and pipeline, described by how to make them from the source's."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Union

from .job import PartitionFunction
from .numerics import RandomArray, Sampler


@dataclass(frozen=True)
class Keep:
    """Only these calls of the entry. What they take from others becomes an input, and what none uses an output."""

    calls: tuple[int, ...]


@dataclass(frozen=True)
class Bypass:
    """The users of a call in the entry take one of its operands instead."""

    call: int
    operand: int


@dataclass(frozen=True)
class Promote:
    """A function becomes the entry, and only what it calls stays."""

    function: str
    position: int  # of the function itself, or of one that is written inside it
    keeps_attrs: bool


Cut = Union[Keep, Bypass, Promote]


@dataclass
class Constant:
    shape: list[int]
    dtype: str
    draw: RandomArray | None = None  # without one, it is the leading corner of the original
    saved: str = ""  # on request, the original's values: a Python list, or else base64 of an .npy file
    is_list: bool = False
    is_positive: bool = False  # as a scale or a variance must stay
    is_zero: bool = False  # as a weight's zero point must stay

    def made_up(self, seed: int) -> RandomArray:
        """Random values that leave the model valid."""
        sampler, arguments = Sampler.NORMAL, (0, float(f"{max(math.prod(self.shape[1:]), 1) ** -0.5:.1g}"))
        if "float" not in self.dtype:
            highest = 1 if self.is_zero else 100 if self.dtype.endswith("int8") else 2 + self.is_positive
            sampler, arguments = Sampler.INTEGERS, (int(self.is_positive), highest)
        elif self.is_positive:
            return RandomArray(Sampler.UNIFORM, (0.5, 1.5), self.shape, self.dtype, seed)
        return RandomArray(sampler, arguments, self.shape, self.dtype, seed)


@dataclass
class ModuleText:
    """As TVM parses it. The constants are those that the text refers to by number."""

    text: str
    constants: list[Constant]


@dataclass
class Candidate:
    passes: list[int] | None = None  # positions in the pipeline, with its Sequentials opened; None for all
    cuts: list[Cut] = field(default_factory=list)
    written: ModuleText | None = None  # in place of what the cuts leave
    wants_text: bool = False
    wants_json: bool = False


@dataclass
class PassOrigin:
    name: str
    python: str = ""  # of one of TVM's passes; it may use `patterns`
    listed: list[int] = field(default_factory=list)  # or else: where in the source's `passes`, and in Sequentials there
    takes_table: bool = False
    partition: PartitionFunction | None = None  # if set, `python` is the call of this function on `module`
