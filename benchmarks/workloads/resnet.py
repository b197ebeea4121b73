"""ResNet with bound weights, prepared and partitioned for dnnl. Run as a script, it is the bare pipeline."""

import os
import sys
import time

import meter
import tvm
from tvm import relay
from tvm.relay import testing
from tvm.relay.op.contrib import dnnl

mod, weights = testing.resnet.get_workload(num_layers=meter.SETTINGS["layers"])
mod["main"] = relay.build_module.bind_params_by_name(mod["main"], weights)
del weights
passes = [
    relay.transform.SimplifyInference(),
    relay.transform.FoldConstant(),
    relay.transform.FoldScaleAxis(),
    relay.transform.MergeComposite(dnnl.pattern_table()),
    relay.transform.AnnotateTarget("dnnl"),
    relay.transform.MergeCompilerRegions(),
    relay.transform.PartitionGraph(),
    tvm.transform.module_pass(meter.note_peak, 0, "Peak"),
]

if __name__ == "__main__":
    meter.start()
    with tvm.transform.PassContext(opt_level=3):
        result = mod
        for step in passes:
            began = time.time()
            result = tvm.transform.Sequential([step])(result)
            meter.report(**{str(step.info.name): time.time() - began, "ended": time.time()})
else:
    if "graphviz" in meter.SETTINGS:  # the picture benchmark starts from the partitioned module
        with tvm.transform.PassContext(opt_level=3):
            mod, passes = tvm.transform.Sequential(passes)(mod), []
        sys.path.append(meter.SETTINGS["graphviz"])
        from tvm.contrib import relay_viz

        began = time.time()
        drawing = relay_viz.RelayVisualizer(mod, plotter=relay_viz.DotPlotter(), parser=relay_viz.DotVizParser())
        drawing._plotter._render_kwargs = {"format": "png"}
        drawing.render(os.path.join(meter.SETTINGS["graphviz"], "peer"))
        meter.report(relay_viz=time.time() - began)
    meter.start()
