"""The `passlens` command of an installed wheel, where this file is `passlens/__main__.py`."""

import importlib
import sys
from pathlib import Path


def main() -> None:
    sys.path.insert(0, str(Path(__file__).parent))
    importlib.import_module("app").main()


if __name__ == "__main__":
    main()
