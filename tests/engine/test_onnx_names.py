"""An ONNX node has one layer name: in the file's own graph, in Relay and in Relax."""

import sys

import pytest
from onnx_models import BRANCHES, IN_BRANCHES, check_named_import, write_model
from support import record

from passlens.passes.inputs.onnx_graph import onnx_trace
from passlens.passes.trace import DialectName, NodeKind


def layers(trace):
    """The Relay engine's importer writes `y@@Relu_2` for a node that gives the graph's output `y`."""
    nodes = trace.function(trace.steps[0].after, "main").nodes
    return {node.span.rpartition("@@")[2] for node in nodes if node.kind is NodeKind.CALL}


@pytest.mark.slow
def test_names_leave_the_module_as_tvm_imports_it(tmp_path):
    check_named_import(sys.executable, tmp_path)


@pytest.mark.parametrize("dialect", DialectName)
def test_each_call_has_the_name_of_its_node(dialect, tmp_path):
    path = write_model(tmp_path, BRANCHES)
    in_file = layers(onnx_trace(path, path.name)) | IN_BRANCHES
    assert layers(record(path, dialect=dialect)) | {"If_0"} == in_file
