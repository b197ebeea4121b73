"""Writes files safely: a failed write keeps the old file, and an output never replaces an input."""

from __future__ import annotations

import errno
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from passlens.passes.protocol.errors import BadInput

_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


def temporary_folder() -> tempfile.TemporaryDirectory[str]:
    try:
        return tempfile.TemporaryDirectory(prefix="passlens-", ignore_cleanup_errors=True)
    except OSError as error:
        raise BadInput(f"cannot write temporary files: {error.strerror}. Set TMPDIR to a folder with room.") from None


@contextmanager
def naming_a_full_disk() -> Iterator[None]:
    """Turns a full or read-only temporary folder into a message for the user."""
    try:
        yield
    except OSError as error:
        if error.errno not in _DISK_ERRORS:
            raise
        where = f"temporary files in {tempfile.gettempdir()}"
        raise BadInput(f"cannot write {where}: {error.strerror}. Make room, or set TMPDIR to another folder.") from None


def refuse_to_replace(output: Path, inputs: Iterable[Path]) -> None:
    """Raises if the output is one of the inputs, or a link to one."""
    if output.is_file() and any(path.is_file() and output.samefile(path) for path in inputs):
        raise BadInput(f"{output} is an input of this command, and would be lost. Give the output another name.")


def write_atomically(path: Path, data: bytes) -> None:
    """A reader sees the old file or the new one, and a failed write leaves the old one. The permissions stay."""
    target = Path(os.path.realpath(path))  # a link stays a link
    try:
        if path.exists() and not path.is_file():  # a device or a pipe, which must not be replaced
            path.write_bytes(data)
            return
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".passlens-") as folder:
            part = Path(folder, "part")
            part.write_bytes(data)
            if target.exists():
                _copy_permissions(target, part)
            os.replace(part, target)
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}.") from None


def _copy_permissions(old: Path, new: Path) -> None:
    if not os.access(old, os.W_OK):  # a rename would replace even a read-only file
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    for owner in ((-1, old.stat().st_gid), (old.stat().st_uid, -1)):
        with suppress(PermissionError, AttributeError):  # only root may give a file away, and Windows has no chown
            os.chown(new, *owner)
    shutil.copymode(old, new)
