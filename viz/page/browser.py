"""Opens a local file in the user's browser, also one that does not see our temporary folder."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
import webbrowser
from pathlib import Path


def readable_folder() -> Path:
    """Makes a private folder that the browser can read. A snap sees neither our /tmp nor hidden home folders."""
    has_snaps = (Path.home() / "snap").is_dir() and os.access(Path.home(), os.W_OK)
    return Path(tempfile.mkdtemp(prefix="passlens-", dir=Path.home() if has_snaps else None))


def open_file(path: Path) -> bool:
    """Returns whether a browser was found. Under WSL the browser is Windows's, which needs a Windows path."""
    is_wsl = "WSL_DISTRO_NAME" in os.environ and shutil.which("wslpath") and shutil.which("explorer.exe")
    if not is_wsl or "BROWSER" in os.environ:
        return webbrowser.open(path.as_uri())
    translated = subprocess.run(["wslpath", "-w", path], capture_output=True)
    if not translated.returncode:
        subprocess.run(["explorer.exe", os.fsdecode(translated.stdout.strip())])  # exits with 1 even on success
    return not translated.returncode
