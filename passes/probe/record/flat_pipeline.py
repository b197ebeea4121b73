"""A source's whole pipeline as one list of passes, for running parts of it again."""

from __future__ import annotations

import functools
import os
from dataclasses import replace
from typing import Any, Iterator, NamedTuple

from ...protocol.candidate import PassOrigin
from ...protocol.job import PassChoice, SourceFile
from ..catalogue import build_pass, python_of, takes_table
from ..shrinking.stages import Code, Stage, pass_stage
from .loader import Loaded, Loader
from .partitioning import arguments_for, as_pass, partition_of
from .pipeline import scopes_of
from .python_text import PythonText
from .recorder import Recorder


class FlatPass(NamedTuple):
    origin: PassOrigin
    the_pass: Any


def flat_pipeline(
    recorder: Recorder, loader: Loader, loaded: Loaded, table: list[Any], choices: list[PassChoice]
) -> Iterator[FlatPass]:
    """The chosen passes with their Sequentials opened, and then the partitioning that passlens would add."""
    dialect, known, task = recorder.dialect, recorder.known, recorder.job.sources_task
    partition = partition_of(task, dialect)

    def chosen(choice: PassChoice) -> Iterator[FlatPass]:
        if isinstance(choice, int):
            for path, own in known.flattened(loaded.passes[choice], task.context["opt_level"]):
                yield FlatPass(PassOrigin(known.label_of(own.info), listed=[choice, *path]), own)
        elif partition and choice == partition.name:
            function = loader.function(partition)
            more = "".join(f", {name}={value}" for name, value in arguments_for(function).items())
            origin = PassOrigin(choice, f"{choice}(module{more})", partition=partition)
            yield FlatPass(origin, as_pass(recorder, choice, function))
        else:
            name, built = build_pass(choice, dialect, table)
            uses_table = name == dialect.pattern_pass and takes_table(choice, dialect)
            yield FlatPass(PassOrigin(name, python_of(choice, dialect, table), takes_table=uses_table), built)

    own = [flat for choice in choices for flat in chosen(choice)]
    yield from own
    is_table_unused = table and recorder.job.adds_partitioning and not any(known.holds_table(f.the_pass) for f in own)
    if partition:
        yield from (
            chosen(partition.name) if (task.partition or is_table_unused) and partition.name not in choices else ()
        )
    elif is_table_unused:
        typing = ["InferType"] if own and hasattr(dialect.transform, "InferType") else []
        yield from (flat for name in (*typing, *dialect.partitioning(loaded.mod)) for flat in chosen(name))


def stage_of(flat: FlatPass, recorder: Recorder) -> Stage:
    task = recorder.job.sources_task
    the_pass = recorder.editor.edited(flat.the_pass, task.edits)
    code = functools.partial(_code_of, flat, recorder) if the_pass is flat.the_pass else lambda: None
    stage = pass_stage(
        flat.origin.name, the_pass, scopes_of(task), code, recorder.known.made(the_pass), is_direct=False
    )
    return replace(stage, is_pipeline=bool(flat.origin.partition))


def _code_of(flat: FlatPass, recorder: Recorder) -> Code | None:
    origin, task = flat.origin, recorder.job.sources_task
    if function := origin.partition:
        text = f"(lambda module: {origin.python})" if "=" in origin.python else function.name
        if isinstance(function.home, str):
            return Code(text, (f"from {function.home} import {function.name}",))
        return _from_file(text, function.name, function.home)
    if origin.takes_table and isinstance(task.table, str):
        return Code(origin.python, (recorder.dialect.shipped_table_python(task.table),))
    if origin.takes_table:
        file = task.table if isinstance(task.table, SourceFile) else None
        name = file.name if file and file.name else "patterns"
        return _from_file(origin.python.replace("(patterns", f"({name}", 1), name, file or task.sources[-1][-1])
    namespaces = [{**own, "__file__": source.shown} for source, own in recorder.editor.user_files]
    return (
        Code(origin.python)
        if origin.python
        else PythonText(namespaces, recorder.known.made, recorder.dialect, recorder.snapshots.values).of_pass(
            flat.the_pass
        )
    )


def _from_file(text: str, name: str, source: SourceFile) -> Code | None:
    return None if source.objects else Code(text, own_names=((name, os.path.basename(source.shown)),))
