"""Reports an importer's failure as a step on the file's own graph, and finds the node at which it raises."""

from __future__ import annotations

import functools
import traceback
from collections import Counter

from ....protocol.failures import Explained, FailedImport, FoundNodes, Unfinished, outline_of
from ....protocol.job import SourceFile
from ....protocol.kinds import SourceFormat
from ....protocol.records import ImportFailed
from ...error_text import error_text, source_of
from ...models import NotImported
from ...shrinking.bisection import Bisection
from ...shrinking.trials import Budget
from ...snapshots import Snapshots
from .model_file import ModelFile, drawn
from .trials import ImportTrials


class UnimportedModel:
    def __init__(self, file: ModelFile, error: BaseException, snapshots: Snapshots) -> None:
        self.file, self.error = file, error
        frames = _frames(error)
        self._unsupported, self._reached = file.unsupported(frames), file.node_in(frames)
        self._drawn = drawn(file.graph, snapshots.values)
        types = ((name, file.graph.types.get(name)) for name in file.graph.inputs)
        self._open_inputs = [name for name, ty in types if ty and (ty.shape is None or str in map(type, ty.shape))]
        facts = FailedImport(file.version, dict(Counter(self._unsupported)), self._open_inputs)
        snapshots.channel.send(ImportFailed(file.importer, self._drawn.snapshot, error_text(error), facts))

    def explain(self, explained: Explained, budget: Budget) -> None:
        trials, explained.diagnosis.error_type = ImportTrials(self.error, budget), type(self.error).__name__
        explained.diagnosis.raised_from, explained.diagnosis.raising_line = source_of(self.error)
        explained.found = self._found([self._reached])  # each answer stands if the budget runs out after it
        explained.found = self._found([culprit := self._culprit(trials)])
        if culprit is not None:
            explained.found = self._found([culprit, *self.file.look_closer(culprit, trials, explained)])
        if self._open_inputs and not self._unsupported:
            explained.diagnosis.unfinished = Unfinished.FIXES
            budget.check()
            self.file.try_fixed_sizes(self._open_inputs, trials, explained.diagnosis)

    def _found(self, nodes: list[int | None]) -> FoundNodes | None:
        positions = [self._drawn.positions[node] for node in nodes if node is not None]
        return FoundNodes("main", [*map(outline_of, self._drawn.nodes)], positions) if positions else None

    def _culprit(self, trials: ImportTrials) -> int | None:
        """The importer may raise only at a later node, or at its end, since it infers types when it needs them."""
        file, nodes = self.file, self.file.graph.nodes
        if self._unsupported:
            return next((at for at, node in enumerate(nodes) if node.op in self._unsupported), None)
        if not file.can_be_cut:
            return self._reached

        def raises(kept: list[int]) -> bool:
            return trials.still_raises(functools.partial(file.imported, kept))

        candidates = [] if self._reached is None else [file.graph.upstream(self._reached)]
        for kept in (*candidates, [*range(len(nodes))]):
            if kept and raises(kept):
                search = Bisection(kept, lambda fewer: bool(fewer) and raises(fewer))
                if kept not in candidates or search.take(kept[:-1]):
                    search.drop_last()
                return search.kept[-1]
        return None


def _frames(error: BaseException) -> list[dict[str, object]]:
    return [{**frame.f_globals, **frame.f_locals} for frame, _ in traceback.walk_tb(error.__traceback__)]


def unimported_model(
    refusal: NotImported, source: SourceFile, shapes: dict[str, list[int]], snapshots: Snapshots
) -> UnimportedModel | None:
    """None if the file's graph cannot be read either, and so the file is at fault."""
    error = refusal.__cause__ or refusal
    try:
        file: ModelFile
        if source.format is SourceFormat.ONNX:
            from .onnx_file import OnnxFile

            file = OnnxFile(source, shapes, snapshots.dialect)
        elif source.format is SourceFormat.TFLITE:
            from .tflite_file import TfliteFile

            file = TfliteFile(source, shapes, snapshots.dialect)
        else:
            from .pytorch_file import PytorchFile

            file = PytorchFile(_frames(error))
        return UnimportedModel(file, error, snapshots)
    except Exception:  # noqa: BLE001 - the importer's own error is then the answer
        return None
