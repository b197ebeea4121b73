"""Finds TVM's value for each of a model's own values, by importing a copy of the model that returns them all."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any, NamedTuple

from ...protocol.requests import CompareWithModel
from ..backend import Unexecutable
from ..channel import Channel
from ..dialect import Dialect
from ..error_text import last_line
from ..snapshots import Snapshots
from .computed import Computed
from .model_values import is_numeric
from .references.reference import ModelValues, Reference
from .runner import Machine, Runner
from .signatures import Signature


class ModelCopy(NamedTuple):
    runner: Runner
    names: list[str]  # of the values that it returns last

    def values(self, arguments: dict[str, Any]) -> dict[str, Computed]:
        """Runs call by call if it can, so that the store keeps the values out of memory."""
        ordered = [arguments[parameter.name] for parameter in self.runner.signature.parameters]
        execution = self.runner.interpret(ordered) or self.runner.run_built(ordered, {}).execution
        return dict(zip(reversed(self.names), reversed(execution.outputs)))


class Copies(NamedTuple):
    dialect: Dialect
    scratch: str

    def make(self, request: CompareWithModel, reference: Reference, inputs: ModelValues, original: Runner) -> ModelCopy:
        nodes = reference.upstream_of(reference.outputs)
        needed = {name for node in nodes for name in node.outputs}
        results = reference.each_result(nodes, inputs.__getitem__)
        names = [name for name, value in results if name in needed and is_numeric(value)]
        path = os.path.join(self.scratch, f"copy{os.path.splitext(request.source.path)[1]}")
        snapshots = Snapshots(self.dialect, Channel(os.devnull), holds_modules=True)  # the trace is not to have it
        try:
            reference.save_with_outputs(names, path)
            key = snapshots.take(self.dialect.import_model(replace(request.source, path=path), request.shapes))
        except Exception as error:  # an importer may raise anything
            raise Unexecutable(f"TVM cannot import the model with its inner values ({last_line(error)})") from error
        machine = Machine(snapshots.held, original.machine.backend, original.machine.store)
        machine.kernels = original.machine.kernels  # the passes will need the same ones
        signature = Signature(snapshots.held[key], "main", machine.backend)
        return ModelCopy(replace(original, machine=machine, snapshot=key, signature=signature), names)
