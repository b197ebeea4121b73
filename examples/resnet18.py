"""ResNet-18, prepared and partitioned for DNNL.

Three passes fold the batch norms into the convolutions, and TVM's dnnl table then makes nine composites. Try
--opt-level 2, which skips FoldScaleAxis and leaves none, or --patterns arm_compute_lib.
"""

from tvm import relay
from tvm.relay import testing
from tvm.relay.op.contrib import dnnl

mod, params = testing.resnet.get_workload(num_layers=18)
patterns = dnnl.pattern_table()
passes = [relay.transform.SimplifyInference(), relay.transform.FoldConstant(), relay.transform.FoldScaleAxis()]
