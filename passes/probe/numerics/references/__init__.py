"""Runs a model file in its own framework. That is the reference for what TVM's importer made of the file."""

from __future__ import annotations

from ....protocol.job import SourceFile
from ....protocol.kinds import SourceFormat
from .onnx_model import OnnxReference
from .pytorch_program import PytorchReference
from .reference import Reference
from .tflite_model import TfliteReference


def reference_for(source: SourceFile) -> Reference:
    """Loads native libraries, so call it only in a child."""
    if source.format is SourceFormat.ONNX:
        return OnnxReference(source)
    return PytorchReference(source) if source.format is SourceFormat.PYTORCH else TfliteReference(source)
