"""Where imported models are kept. The probe reads and writes them; this side sets the limit, and clears them."""

from __future__ import annotations

import os
from pathlib import Path

from passlens.passes.engine.own_engines import cache_folder
from passlens.passes.protocol.job import MODEL_SUFFIX, ModelCache
from passlens.passes.trace import BadInput

LIMIT_VARIABLE, DEFAULT_LIMIT = "PASSLENS_MODEL_CACHE_GB", "4"


def model_cache() -> ModelCache:
    text = os.environ.get(LIMIT_VARIABLE) or DEFAULT_LIMIT
    try:
        return ModelCache(str(cache_folder() / "models"), max(0, int(float(text) * 1e9)))
    except (ValueError, OverflowError):
        raise BadInput(f"{LIMIT_VARIABLE} must be a number of gigabytes, and is {text!r}.") from None


def kept_models() -> list[Path]:
    return sorted(Path(model_cache().folder).glob(f"*{MODEL_SUFFIX}"))


def half_written() -> list[Path]:
    """An entry is written in a temporary folder of its own, which stays if passlens is killed meanwhile."""
    return [*Path(model_cache().folder).glob("tmp*/model")]
