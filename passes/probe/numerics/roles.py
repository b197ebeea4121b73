"""What a parameter is used as, which decides its random values."""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple

from ...protocol.ir_types import Size, evaluate
from ..backend import Symbols


class Role(Enum):
    """A parameter with several roles takes the one listed last."""

    DATA = auto()
    BIAS = auto()
    QUANTISED = auto()  # an integer that is multiplied by a scale
    WEIGHT = auto()
    POSITIVE = auto()
    INDEX = auto()
    BOXES = auto()  # the rois of roi_align: each row is (batch index, x1, y1, x2, y2)


class Use(NamedTuple):
    role: Role = Role.DATA
    sizes: frozenset[Size] = frozenset()  # a weight's fan-ins, or the lengths of the axes that an index chooses from
    compared_with: frozenset[int] = frozenset()  # such as the id of a padding token

    def merged(self, other: Use) -> Use:
        stronger = max(self, other, key=lambda use: use.role.value)
        sizes = self.sizes | other.sizes if self.role is other.role else stronger.sizes
        return Use(stronger.role, sizes, self.compared_with | other.compared_with)

    def size(self, symbols: Symbols) -> int:
        return min((evaluate(size, symbols.get) or 1 for size in self.sizes), default=1)


def index_into(*sizes: Size) -> Use:
    return Use(Role.INDEX, frozenset(sizes))


UNKNOWN_INDEX = index_into(2)  # 0 or 1, for an index whose range cannot be told
