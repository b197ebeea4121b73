"""Turns sources and options into a task for the probe, and chooses the dialect."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable
from pathlib import Path

from passlens.passes.inputs.objects import source_of_objects
from passlens.passes.inputs.options import Options
from passlens.passes.inputs.sources import Source, choose_dialect, identify, python_dialect, split_name
from passlens.passes.protocol.job import ModelCache, PartitionFunction, ScriptTask, SourceFile, SourcesTask
from passlens.passes.protocol.kinds import MODEL_FORMATS, SourceFormat
from passlens.passes.trace import BadInput, DialectName


def _table_of(options: Options) -> Source | None:
    if options.patterns:  # the run with a base table sets this beside `table_object`
        return table_source(options.patterns)
    return None if options.table_object is None else source_of_objects("the table", patterns=options.table_object)


def dialect_of_run(sources: list[Source], options: Options) -> DialectName:
    """A table or a partitioning function decides only for sources that could be of either dialect."""
    if options.dialect or any(source.dialect or source.format is SourceFormat.TFLITE for source in sources):
        return choose_dialect(sources, options.dialect)
    table, partition = _table_of(options), options.partition
    hint = (table.dialect if table else None) or (_dialect_of(partition_function(partition)) if partition else None)
    return choose_dialect(sources, hint)


def sources_task(
    sources: list[Source], options: Options, cache: ModelCache, scratch: Path
) -> tuple[DialectName, SourcesTask]:
    if options.shapes and not any(source.format in MODEL_FORMATS for source in sources):
        raise BadInput("--input sets the shapes of a model file, and no source is one.")
    table, partition = _table_of(options), partition_function(options.partition) if options.partition else None
    return dialect_of_run(sources, options), SourcesTask(
        sources=[_files(source, scratch / f"source{number}") for number, source in enumerate(sources)],
        passes=options.passes,
        own_passes=options.own_passes,
        table=_original_file(table) if table else options.patterns,
        partition=partition,
        edits=options.edits,
        has_rival_table=bool(options.base_patterns)
        and not all(map(_is_shipped, (options.patterns, options.base_patterns))),
        target=options.tvm_target or "",
        opt_level=options.opt_level,
        shapes=options.shapes,
        asks_for_shapes=options.asks_for_shapes,
        cache=cache,
    )


def script_task(command: list[str], options: Options) -> tuple[DialectName, ScriptTask]:
    is_module = command[0] == "-m"
    if not is_module and not Path(command[0]).is_file():
        raise BadInput(f"{command[0]}: no such file.")
    if not is_module and Path(command[0]).suffix.lower() != ".py":
        raise BadInput(f"{command[0]} is not named .py, so it is not run. Rename it, or give a module with -m.")
    return options.dialect or _script_dialect(command[1:] if is_module else command[:1]), ScriptTask(command)


def named_files(sources: list[Source], options: Options) -> set[Path]:
    """The files that the command line gives to be read."""
    code = options.patterns, options.base_patterns, options.partition
    tables = [split_name(argument)[0] for argument in code if isinstance(argument, str)]
    data = [Path(options.verify_options.data)] if options.verify_options and options.verify_options.data else []
    paths = [source.path for source in sources if not source.objects] + tables + data
    return {path.absolute() for path in paths if path.is_file()}


def table_source(patterns: str) -> Source | None:
    """None for the name of a table that TVM ships."""
    if _is_shipped(patterns):
        return None
    path, name = split_name(patterns)
    source = identify(path, str(path), name)
    if source.format is not SourceFormat.PYTHON:
        raise BadInput(
            f"{path}: --patterns takes a Python file that defines `patterns`, or the name of a shipped table."
        )
    return source


def _is_shipped(table: str | None) -> bool:
    return table is not None and not split_name(table)[0].is_file() and bool(re.fullmatch(r"[\w-]+", table))


def partition_function(given: str | Callable[..., object]) -> PartitionFunction:
    if not isinstance(given, str):
        name = own if (own := getattr(given, "__name__", "")).isidentifier() else "partition"
        return PartitionFunction(name, _original_file(source_of_objects("the function", **{name: given})))
    home, _, name = given.rpartition(":")
    is_file = home.lower().endswith(".py")
    if not (name.isidentifier() and (is_file or all(map(str.isidentifier, home.split("."))))):
        raise BadInput(f"cannot read --partition {given}. Write it as FILE.py:FUNCTION or MODULE:FUNCTION.")
    return PartitionFunction(name, _original_file(identify(Path(home), home, name)) if is_file else home)


def _dialect_of(partition: PartitionFunction) -> DialectName | None:
    if isinstance(partition.home, SourceFile):
        return partition.home.dialect
    return next((name for name in DialectName if partition.home.startswith(f"tvm.{name}.")), None)


def _original_file(source: Source) -> SourceFile:
    path = source.path.absolute()
    original = SourceFile(str(path), str(path.parent), source.shown, source.format, source.name)
    return dataclasses.replace(original, objects=source.objects, dialect=source.dialect, is_code=source.is_code)


def _files(source: Source, stem: Path) -> list[SourceFile]:
    """Cleaned text is written to scratch files. The probe reads any other source from the user's own file."""
    original = _original_file(source)
    if source.objects:
        return [original]

    def copy(text: str, number: int) -> SourceFile:
        path = stem.with_name(f"{stem.name}_{number}.py")
        path.write_text(text, encoding="utf-8", errors="replace")
        return dataclasses.replace(original, path=str(path))

    if source.format is SourceFormat.DUMPS:
        return [
            dataclasses.replace(
                copy(dump.text, number),
                title=f"before {dump.title}" if dump.is_before else dump.title or f"dump {number + 1}",
                **{name: getattr(dump, name) for name in ("lines_before", "is_cut_short", "is_excerpt", "passed_over")},
            )
            for number, dump in enumerate(source.dumps)
        ]
    is_as_saved = (
        source.format is SourceFormat.PYTHON and source.path.read_bytes().decode(errors="replace") == source.text
    )
    return [copy(source.text, 0) if source.text and not is_as_saved else original]


def _script_dialect(arguments: list[str]) -> DialectName:
    files = []
    for argument in arguments:
        path = Path(argument.split("::")[0])
        files += (
            sorted(path.rglob("*.py"))[:200]
            if path.is_dir()
            else [path, Path(*argument.split("."), "__main__.py"), Path(f"{argument.replace('.', '/')}.py")]
        )
    found = {
        python_dialect(file.read_text(errors="replace"), file)
        for file in files
        if file.suffix == ".py" and file.is_file()
    }
    found.discard(None)
    if len(found) != 1:
        raise BadInput(
            f"the imports of {' '.join(arguments)} do not tell Relay from Relax. Give --dialect relay or relax."
        )
    return DialectName(found.pop())
