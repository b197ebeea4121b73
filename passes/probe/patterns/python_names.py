"""Names in generated Python: the modules that a pattern may use, and unique variables."""

from __future__ import annotations

import itertools
import keyword
import re
from typing import Iterable

from ...protocol.kinds import DialectName

IMPORTS = {
    "np": "import numpy as np",
    "tvm": "import tvm",
    **{name.value: f"from tvm import {name}" for name in DialectName},
}


class PythonNames:
    def __init__(self, reserved: Iterable[str]) -> None:
        self._taken = {*reserved, *keyword.kwlist}

    def copy(self, reserved: Iterable[str] = ()) -> PythonNames:
        return PythonNames([*self._taken, *reserved])

    def fresh(self, stem: str) -> str:
        stem = re.sub(r"\W|^(?=\d)", "_", stem, flags=re.A)
        numbered = (f"{stem}_{number}" for number in itertools.count(2))
        name = next(candidate for candidate in itertools.chain([stem], numbered) if candidate not in self._taken)
        self._taken.add(name)
        return name
