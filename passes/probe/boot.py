"""The engine's entry point: loads `passes/` under a private name, because the engine need not have passlens."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
import tempfile

PRIVATE_NAME = "_passlens"


def _has_room(folder: str) -> bool:
    """On a full disk Python keeps a bytecode file that was cut short, and every later import of that module fails."""
    try:
        os.makedirs(folder, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(bytes(1 << 20))
    except OSError:
        return False
    return True


def boot(job_path: str, bytecode_folder: str) -> None:
    folder = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != os.path.realpath(folder)]
    # Bytecode goes to the cache: imports are quick, and nothing is left beside the user's files.
    sys.pycache_prefix = bytecode_folder
    sys.dont_write_bytecode = not _has_room(bytecode_folder)
    spec = importlib.util.spec_from_file_location(PRIVATE_NAME, os.path.join(os.path.dirname(folder), "__init__.py"))
    assert spec and spec.loader
    sys.modules[PRIVATE_NAME] = package = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    job = importlib.import_module(PRIVATE_NAME + ".probe.channel").unpickle(job_path)
    importlib.import_module(PRIVATE_NAME + ".probe.main").main(job)


if __name__ == "__main__":
    boot(*sys.argv[1:])
