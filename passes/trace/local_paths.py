"""Finds the paths of files and folders in a text, and leaves only a file's name of each.

"cannot open '/mnt/my customer/calib.npz'" becomes "cannot open 'calib.npz'". A model's layers have names that look
like paths too, such as /encoder/layer.0/MatMul, and those must stay.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable

_ENDINGS = "py|pyx|ipynb|cpp|txt|json|onnx|tflite|pt2|passlens|npz|npy|pth|ckpt|safetensors|yaml|yml|toml|cfg|csv|pkl"
_ALSO_WORDS = "cc|h|so|log|md"  # in a formula, `w/x.h` is no path
_USUAL_ROOTS = "home|Users|root|mnt|media|Volumes|tmp|private|var|opt|usr|srv|scratch|nfs"
_WORD = r"""[^\s/\\"'`()<>:;,|*=\[\]{}]+"""
_FOLDER = rf"(?:(?!{_WORD}\.[A-Za-z]\w* ){_WORD} ){{0,4}}{_WORD}"  # a word such as `a.py` ends a path
_POSIX_ROOT, _WINDOWS_ROOT = (
    r"(?:file://|(?:s3|gs):/|~|\.\.?)?/",
    rf"(?:[A-Za-z]:(?:/|\\+)|\.\.\\+|\\\\+(?!x[0-9a-f]{{2}}){_WORD}\\+)",
)
_AFTER_A_FLAG = r"(?:(?<=\W-[IL])|(?<=-isystem))"  # of a compiler, as in -I../include
_START = rf"(?:(?<![\w.~/\\+%-])(?!-[IL]|-isystem)|{_AFTER_A_FLAG})"
_FORMS = (
    rf"{_AFTER_A_FLAG}(?:{_WORD}/)+{_WORD}",
    rf"""(?<=['"])(?!-)(?:{_FOLDER}/)+{_WORD}\.(?:{_ENDINGS})(?=['"])""",
    rf"""(?<=')(?:{_POSIX_ROOT}|{_WINDOWS_ROOT})\w[^'\n]*(?=')""",
    rf"""(?<=")(?:{_POSIX_ROOT}|{_WINDOWS_ROOT})\w[^"\n]*[^"\n\\](?=\\?")""",
    rf"{_POSIX_ROOT}(?:{_FOLDER}/)*{_WORD}",
    rf"{_WINDOWS_ROOT}(?:{_FOLDER}(?:/|\\+))*{_WORD}",
    rf"(?:{_WORD}/)+{_WORD}\.(?:{_ENDINGS})\b(?![./]\w)",
)
_SURELY_A_PATH = re.compile(rf"^(/({_USUAL_ROOTS})/|file:|~|\.\.?/|\w:|\\)|\.({_ENDINGS}|{_ALSO_WORDS})(:[\d:]+)?$")
_HAS_AN_ENDING = re.compile(r"\.[A-Za-z]\w*(:[\d:]+)?$")


def shortest_names(paths: Iterable[str]) -> dict[str, str]:
    """Each path's name, with as many of its folders as tell it from the others."""
    parts = {path: re.split(r"[/\\]", path) for path in paths}
    names = {}
    for path, own in parts.items():
        alike = [other for other in parts.values() if other != own and other[-1] == own[-1]]
        count = next(n for n in range(1, len(own) + 2) if all(other[-n:] != own[-n:] for other in alike))
        names[path] = "/".join(own[-count:]).lstrip("/") or path
    return names


class LocalPaths:
    """`folders` are found whatever characters they hold. Files in `sources` keep the folders that tell them apart."""

    def __init__(self, folders: Iterable[str] = (), sources: str = "") -> None:
        known = sorted(
            {folder for folder in folders if folder.count(os.sep) > 1 or " " in folder}, key=len, reverse=True
        )
        forms = [*(rf"{re.escape(folder)}(?:/{_FOLDER}(?=/))*(?:/{_WORD})?(?![\w-])" for folder in known), *_FORMS]
        self._pattern = re.compile(rf"{_START}(?:{'|'.join(forms)})(?<!\.)")
        self._names = shortest_names(path for path in self._pattern.findall(sources) if not os.path.isdir(path))
        self._layers: set[str] = set()

    def from_module(self, text: str) -> str:
        """For a span, an attribute or printed IR. A match that may not be a path is kept, as a layer's name."""

        def is_path(found: str) -> bool:
            is_sure = bool(_SURELY_A_PATH.search(found)) or (
                found.count("/") > 2 and os.path.isdir(os.path.dirname(found))
            )
            if not is_sure:
                self._layers.add(found)
            return is_sure

        return self._shortened(text, is_path)

    def from_message(self, text: str) -> str:
        """For an error, a note or the user's code. Any match with a folder is a path, except a known layer."""

        def is_path(found: str) -> bool:
            is_layer = any(f"{layer}/".startswith(found.rstrip("/") + "/") for layer in self._layers)
            return not is_layer and bool(re.search(r"[/\\]", found[1:]))

        return self._shortened(text, is_path)

    def _shortened(self, text: str, is_path: Callable[[str], bool]) -> str:
        def name(match: re.Match[str]) -> str:
            found, last = match[0], re.split(r"[/\\]", match[0])[-1]
            if found in self._names or not is_path(found):
                return self._names.get(found, found)
            return last if _HAS_AN_ENDING.search(last) else "…"

        return self._pattern.sub(name, text) if "/" in text or "\\" in text else text
