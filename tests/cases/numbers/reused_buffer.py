"""The user's own packed function returns a view. The pipeline is spelled out, so one pass can be left out."""

import numpy as np
import tvm
from tvm import relax
from tvm.script import ir as I
from tvm.script import relax as R

tvm.register_global_func("demo.pass_through", lambda tensor: tensor, override=True)


@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((8,), "float32")):
        with R.dataflow():
            square = R.multiply(x, x)
            view = R.call_pure_packed("demo.pass_through", square, ty_args=R.Tensor((8,), "float32"))
            minus = R.negative(x)
            out = R.add(view, minus)
            R.output(out)
        return out


NAMES = [
    "LegalizeOps",
    "ToNonDataflow",
    "RemovePurityChecking",
    "CallTIRRewrite",
    "StaticPlanBlockMemory",
    "LowerAllocTensor",
    "KillAfterLastUse",
    "LowerRuntimeBuiltin",
    "ComputePrimValue",
    "VMShapeLower",
    "AttachGlobalSymbol",
]
passes = [getattr(relax.transform, name)() for name in NAMES]

if __name__ == "__main__":
    x = np.arange(8, dtype="float32")
    for left_out in (None, "StaticPlanBlockMemory"):
        pipeline = tvm.transform.Sequential([p for n, p in zip(NAMES, passes) if n != left_out])
        built = relax.build(Module, "llvm", relax_pipeline=pipeline)
        got = relax.VirtualMachine(built, tvm.cpu())["main"](tvm.runtime.tensor(x)).numpy()
        print("without", left_out, "largest error", abs(got - (x * x - x)).max())
