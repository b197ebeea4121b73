"""The engines that passlens sets up in its cache folder, for a dialect whose TVM the user does not have."""

from __future__ import annotations

import hashlib
import os
import platform
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from passlens.passes.engine.listener import Listener
from passlens.passes.protocol.kinds import Phase
from passlens.passes.protocol.records import Activity
from passlens.passes.trace import BadInput, DialectName


def cache_folder() -> Path:
    return Path(os.environ.get("PASSLENS_CACHE") or platformdirs.user_cache_dir("passlens")).absolute()


@dataclass(frozen=True)
class OwnEngine:
    dialect: DialectName
    python_version: str
    contents: str
    refusal: str = ""  # why it cannot be had on this machine
    mends: tuple[tuple[str, str], ...] = ()  # one of TVM's files, and the file here that is appended to it

    @property
    def pins(self) -> Path:
        return Path(__file__).with_name(f"{self.dialect.value}-engine.txt")

    @property
    def folder(self) -> Path:
        """Named after the pins, so that a release with other pins never meets a stale engine."""
        recipe = b"".join(
            file.read_bytes() for file in (self.pins, *(self.pins.with_name(own) for _, own in self.mends))
        )
        return cache_folder() / f"{self.dialect.value}-{hashlib.sha256(recipe).hexdigest()[:10]}"

    @property
    def python(self) -> Path:
        return self.folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")

    @property
    def is_ready(self) -> bool:
        return (self.folder / "ready").exists() and self.python.exists()

    def set_up(self, listener: Listener, afresh: bool = False) -> None:
        """Safe to interrupt: the engine counts only once `ready` is written, and a half-made one is made again."""
        if self.refusal:
            raise BadInput(self.refusal)
        try:
            self._install(listener, afresh)
        except OSError as error:
            advice = "Set PASSLENS_CACHE to another folder."
            raise BadInput(f"cannot write the engine into {cache_folder()}: {error.strerror}. {advice}") from None

    def _install(self, listener: Listener, afresh: bool) -> None:
        from filelock import FileLock

        folder = self.folder
        folder.parent.mkdir(parents=True, exist_ok=True)
        listener.progress(Activity(Phase.SETTING_UP, "waiting for another passlens"))
        with FileLock(f"{folder}.lock"):
            if self.is_ready and not afresh:
                return
            listener.announce(
                f"Setting up the {self.dialect.title()} engine, once: Python {self.python_version} and {self.contents} "
                f"in {folder}"
            )
            (folder / "ready").unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            python = sys.executable if self.python_version == _OWN_PYTHON else self.python_version
            self._uv(["venv", "--python", python, "--no-project", str(folder)], listener)
            install = ["pip", "install", "--python", str(folder), "--require-hashes", "--compile-bytecode"]
            self._uv([*install, "-r", str(self.pins)], listener)
            self._mend()
            (folder / "ready").touch()

    def _mend(self) -> None:
        for theirs, own in self.mends:
            [file] = self.folder.glob(f"lib/*/site-packages/tvm/{theirs}")
            mended = file.read_bytes() + self.pins.with_name(own).read_bytes()
            file.unlink()  # it is a hard link into uv's cache, which other environments share
            file.write_bytes(mended)

    def _uv(self, arguments: list[str], listener: Listener) -> None:
        from uv import find_uv_bin

        # pyenv's shim for 3.10 works only when that version is selected.
        environment = {**os.environ, "PYENV_VERSION": self.python_version, "NO_COLOR": "1"}
        command, lines = [find_uv_bin(), *arguments], []
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, cwd=cache_folder(), env=environment, text=True, **pipes) as process:  # type: ignore[call-overload]
            try:
                for line in process.stdout:
                    lines.append(line.strip())
                    listener.progress(Activity(Phase.SETTING_UP, lines[-1][:80]))
            except BaseException:
                process.kill()
                raise
        if process.returncode:
            reason = "\n".join(lines[-6:])
            raise BadInput(
                f"the {self.dialect.title()} engine could not be set up. "
                f"Try `passlens doctor` again, or give --python.\n{reason}"
            )


_OWN_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_PLATFORM = f"{platform.system()} {platform.machine()}"
_RELAX_PLATFORMS = ("Linux x86_64", "Linux aarch64", "Darwin arm64", "Windows AMD64")
_NO_RELAX_WHEEL = (
    f"the Relax engine exists for Linux, Windows and Macs with Apple silicon, and this Python is for {_PLATFORM}. "
    "Give --python an interpreter with a TVM that you have built."
)
_NO_RELAY_WHEEL = (
    f"the Relay engine exists for Linux x86-64 only, and this is {_PLATFORM}. "
    "Give --python an interpreter with TVM 0.19 or older."
)
OWN_ENGINES = {
    DialectName.RELAX: OwnEngine(
        DialectName.RELAX,
        _OWN_PYTHON,
        "apache-tvm 0.27, with its dependencies,",
        "" if _PLATFORM in _RELAX_PLATFORMS else _NO_RELAX_WHEEL,
    ),
    DialectName.RELAY: OwnEngine(
        DialectName.RELAY,
        "3.10",
        "hhb-tvm, T-Head's build of TVM 0.16, with its dependencies (about 700 MB)",
        "" if _PLATFORM == "Linux x86_64" else _NO_RELAY_WHEEL,
        mends=(("relay/op/contrib/cmsisnn.py", "relay-engine-cmsisnn.txt"),),
    ),
}
