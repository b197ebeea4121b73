"""`cache`: shows how much room the imported models take, or removes them."""

from __future__ import annotations

from pathlib import Path

from passlens.passes.engine.model_cache import LIMIT_VARIABLE, half_written, kept_models, model_cache
from passlens.passes.inputs.options import Options
from passlens.passes.trace import BadInput, plural


def cache(options: Options, clear: bool) -> int:
    settings, kept = model_cache(), kept_models()
    files = [*kept, *half_written()]
    summary = f"{plural(len(kept), 'imported model')}, {sum(path.stat().st_size for path in files) / 1e6:,.0f} MB"
    if not clear:
        print(f"{summary}, in {settings.folder}. The limit is {settings.limit / 1e9:g} GB; {LIMIT_VARIABLE} sets it.")
        return 0
    for path in files:
        try:
            path.unlink(missing_ok=True)
            if path.parent != Path(settings.folder):
                path.parent.rmdir()
        except OSError as error:
            raise BadInput(f"cannot remove {path}: {error.strerror}.") from None
    print(f"Removed {summary}.")
    return 0
