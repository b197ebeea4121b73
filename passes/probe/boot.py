"""The engine's entry point: loads `passes/` under a private name, because the engine need not have passlens."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys

PRIVATE_NAME = "_passlens"


def boot(job_path: str, bytecode_folder: str) -> None:
    folder = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != os.path.realpath(folder)]
    # Bytecode goes to the cache: imports are quick, and nothing is left beside the user's files.
    sys.pycache_prefix = bytecode_folder
    sys.dont_write_bytecode = False
    spec = importlib.util.spec_from_file_location(PRIVATE_NAME, os.path.join(os.path.dirname(folder), "__init__.py"))
    assert spec and spec.loader
    sys.modules[PRIVATE_NAME] = package = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    job = importlib.import_module(PRIVATE_NAME + ".probe.channel").unpickle(job_path)
    importlib.import_module(PRIVATE_NAME + ".probe.main").main(job)


if __name__ == "__main__":
    boot(*sys.argv[1:])
