"""Reads passlens.toml: the models that `check` runs, each with its options. A mistake is reported with its line."""

from __future__ import annotations

import glob
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

import msgspec

from passlens.passes.inputs.data import verify_options_of
from passlens.passes.inputs.options import Options, parse_passes, parse_shapes, parse_sizes
from passlens.passes.inputs.sources import find_source, split_name
from passlens.passes.inputs.tasks import partition_function, table_source
from passlens.passes.inputs.toml_lines import Keys, line_of
from passlens.passes.trace import BadInput, DialectName, near_name

MAX_BYTES = 200_000
DEFAULT_TIMEOUT = 300.0  # seconds; in CI nobody is there to stop a pass that hangs
Settings = dict[str, Any]

_Text = Annotated[str, msgspec.Meta(min_length=1)]
_Number = Annotated[float, msgspec.Meta(ge=0, le=1e9)]
_Count = Annotated[int, msgspec.Meta(ge=0)]
_OPTIONS: dict[str, tuple[Any, str]] = {
    "patterns": (_Text, 'a text such as "table.py"'),
    "partition": (_Text, 'a text such as "backend.py:partition"'),
    "passes": (str | list[str], 'a list such as ["FoldConstant"]'),
    "tvm_target": (_Text, "a text"),
    "opt_level": (Annotated[int, msgspec.Meta(ge=0, le=99)], "a whole number from 0 to 99"),
    "step": (_Count | _Text, "a number or a pass's name"),
    "module": (Annotated[int, msgspec.Meta(ge=1)], "a whole number from 1"),
    "function": (_Text, "a name"),
    "inputs": (dict[str, str | list[int]], 'a table such as { image = "1x3x224x224" }'),
    "sizes": (dict[str, int | str], "a table such as { seq_len = 128 }"),
    "dialect": (DialectName, '"relay" or "relax"'),
    "python": (_Text, "the path of an interpreter"),
    "timeout": (Annotated[float, msgspec.Meta(gt=0)], "a number of seconds above 0"),
    "fix_seconds": (_Number, "a number of seconds"),
    "verbose": (bool, "true or false"),
    "verify": (bool, "true or false"),
    "seed": (_Count, "a whole number"),
    "data": (_Text, "the path of an .npz file"),
    "rtol": (_Number, "a number"),
    "atol": (_Number, "a number"),
}
_OF_A_MODEL = {**_OPTIONS, "source": (_Text, "a file, a glob or an example's name"), "name": (_Text, "a text")}
_REPEATED = {"input": "inputs", "size": "sizes"}  # as the command line spells them, and as the file does
_NUMERIC = ("seed", "data", "rtol", "atol")
_TABLES = ("patterns", "partition")


@dataclass(frozen=True)
class Model:
    name: str
    source: str
    options: Options
    settings: Settings
    places: dict[str, Keys] = field(compare=False)  # where the file sets each option

    @property
    def step(self) -> str | None:
        return str(self.settings["step"]) if "step" in self.settings else None

    @property
    def function(self) -> str | None:
        return self.settings.get("function")

    def arguments(self, verifies: bool) -> list[str]:
        """The source and its options, for another command."""
        words = [self.source]
        for key, value in self.settings.items():
            flag = "--" + {name: flag for flag, name in _REPEATED.items()}.get(key, key).replace("_", "-")
            if isinstance(value, dict):
                words += (word for pair in _assignments(value) for word in (flag, pair))
            elif key not in ("verify", "verbose") and (verifies or key not in _NUMERIC):
                words += flag, _passes_text(value) if key == "passes" else str(value)
        return words + ["--verify"] * verifies


@dataclass(frozen=True)
class CheckFile:
    path: Path
    shown: str  # as the user gave it
    models: dict[str, Model]
    text: str

    def mistake(self, keys: Keys, error: BadInput) -> BadInput:
        return BadInput(f"{self.shown}:{line_of(self.text, keys)}: {error}")

    @property
    def folder(self) -> str:
        """Empty for the one in which the command was given."""
        return os.path.dirname(os.path.normpath(self.shown))

    @property
    def baseline(self) -> Path:
        return self.path.with_suffix(".baseline.json")

    @property
    def shown_baseline(self) -> str:
        return os.path.join(self.folder, self.baseline.name)


def _key(written: str) -> str:
    return _REPEATED.get(written, written.replace("-", "_"))


def _assignments(table: dict[str, Any]) -> tuple[str, ...]:
    return (*(f"{key}={'x'.join(map(str, own)) if isinstance(own, list) else own}" for key, own in table.items()),)


def _passes_text(passes: str | list[str]) -> str:
    return passes if isinstance(passes, str) else ",".join(passes)


def _options(settings: Settings) -> Options:
    if "patterns" in settings:
        table_source(settings["patterns"])
    if "partition" in settings:
        partition_function(settings["partition"])
    verifies = settings.get("verify", any(key in settings for key in _NUMERIC))
    own = {"timeout": DEFAULT_TIMEOUT, **settings}
    parsed: Settings = {
        "passes": [*parse_passes(_passes_text(own["passes"]))] if "passes" in own else None,
        "shapes": parse_shapes(_assignments(own.get("inputs", {}))),
        "sizes": parse_sizes(_assignments(own.get("sizes", {}))),
        "verify_options": verify_options_of(*map(own.get, _NUMERIC)) if verifies else None,
    }
    return Options(**{key: value for key, value in (own | parsed).items() if key in Options.__dataclass_fields__})


def read_check_file(path: Path, shown: str, overrides: Settings) -> CheckFile:
    """Paths in the file are taken from the current folder. `overrides` come from the command line."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise BadInput(f"{shown}: it is larger than {MAX_BYTES // 1000} kB, which is the limit.")
        text = data.decode(json.detect_encoding(data), errors="replace")
        document = msgspec.toml.decode(text)
    except OSError as error:
        raise BadInput(f"{shown}: {error.strerror}. `check` needs this file, which lists the models.") from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadInput(f"{shown} is not valid TOML: {error}.") from None
    file_so_far = CheckFile(path, shown, {}, text)
    return replace(file_so_far, models=_Reader(file_so_far, overrides).models(document))


class _Reader:
    def __init__(self, file: CheckFile, overrides: Settings) -> None:
        self.file, self.overrides = file, overrides

    @contextmanager
    def _at(self, *keys: str | int) -> Iterator[None]:
        try:
            yield
        except BadInput as error:
            raise self.file.mistake(keys, error) from None

    def _settings(self, table: Settings, known: dict[str, tuple[Any, str]], *keys: str | int) -> Settings:
        settings = {}
        for written, value in table.items():
            key = _key(written)
            with self._at(*keys, written):
                if key not in known:
                    hint = " It belongs under [[model]]." if key in _OF_A_MODEL else near_name(key, [*known, "model"])
                    raise BadInput(f"there is no option {written}.{hint}")
                try:
                    settings[key] = msgspec.convert(value, known[key][0])
                except msgspec.ValidationError:
                    raise BadInput(f"{written} must be {known[key][1]}.") from None
                _options({key: settings[key]})
        return settings

    def models(self, document: Settings) -> dict[str, Model]:
        """A model that is named takes its options from there, even if a glob has it too."""
        tables = document.pop("model", [])
        shared = self._settings(document, _OPTIONS)
        with self._at("model"):
            if not (tables and isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
                raise BadInput('it needs a line [[model]] for each model, followed by source = "FILE".')
        named: dict[str, Model] = {}
        globbed: dict[str, Model] = {}
        for number, table in enumerate(tables):
            own = self._settings(table, _OF_A_MODEL, "model", number)
            with self._at("model", number):
                if "source" not in own:
                    raise BadInput("this model has no source.")
            source, name = own.pop("source"), own.pop("name", "")
            replaced = _TABLES if own.keys() & _TABLES else ()
            settings = {key: value for key, value in shared.items() if key not in replaced} | own | self.overrides
            places: dict[str, Keys] = {_key(written): (written,) for written in document}
            places |= {_key(written): ("model", number, written) for written in table}
            with self._at("model", number, "source"):
                is_glob = glob.has_magic(source) and not os.path.exists(source)
                if is_glob and name:
                    raise BadInput("a glob may give several models, so it takes no name.")
                for file in _files(source, settings) if is_glob else [source]:
                    find_source(file)
                    model = Model(name or _name_of(file), file, _options(settings), settings, places)
                    found = globbed if is_glob else named
                    if found.setdefault(model.name, model) != model:
                        raise BadInput(f"{model.name} is listed twice, in different ways. Give each its own name.")
        return dict(sorted((globbed | named).items()))


def _name_of(source: str) -> str:
    """The same on every machine."""
    return os.path.basename(source) if os.path.isabs(source) else Path(source).as_posix()


def _files(pattern: str, settings: Settings) -> list[str]:
    """Leaves out the table's own file, and Python's own."""
    code = {os.path.abspath(split_name(settings[key])[0]) for key in _TABLES if key in settings}
    found = [
        path
        for path in sorted(glob.glob(pattern, recursive=True))
        if os.path.isfile(path)
        and os.path.abspath(path) not in code
        and "__" not in (Path(path).name[:2], Path(path).parent.name[:2])
    ]
    if not found:
        raise BadInput(f"no file matches {pattern}.")
    return found
