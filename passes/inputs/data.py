"""The options of `verify`, with the file of inputs checked before any engine starts."""

from __future__ import annotations

import math
import zipfile
from pathlib import Path

from passlens.passes.protocol.numerics import VerifyOptions
from passlens.passes.trace import BadInput

MAX_DATA_BYTES = 4 << 30
_HOW = 'Save it with numpy.savez("inputs.npz", NAME=array).'


def verify_options_of(seed: int | None, data: str | None, rtol: float | None, atol: float | None) -> VerifyOptions:
    if not all(math.isfinite(limit or 0) for limit in (rtol, atol)):
        raise BadInput("--rtol and --atol take finite numbers.")
    return VerifyOptions(seed or 0, data and str(_checked(Path(data))), rtol, atol)


def _checked(path: Path) -> Path:
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}.") from None
    except zipfile.BadZipFile:
        raise BadInput(f"{path} is not an .npz file, or is cut short. {_HOW}") from None
    if not members or not all(member.filename.endswith(".npy") for member in members):
        raise BadInput(f"{path} does not hold just arrays. {_HOW}")
    if sum(member.file_size for member in members) > MAX_DATA_BYTES:
        raise BadInput(f"{path} unpacks to more than {MAX_DATA_BYTES >> 30} GB, which is the limit.")
    return path.absolute()
