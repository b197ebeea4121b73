"""A pass that returns the wrong function.

TidyLayouts loops over the module with the name of its own argument, so every function comes back as the last
one. TVM raises nothing. The step carries a finding, and its diff shows the body that was lost.
"""

from tvm import relax
from tvm.script import ir as I
from tvm.script import relax as R


@I.ir_module
class Codec:
    @R.function
    def encode(samples: R.Tensor((4, 8), "float32")):
        return R.tanh(R.exp(samples))

    @R.function
    def decode(code: R.Tensor((4, 8), "float32")):
        return R.nn.softmax(R.negative(code))


@relax.transform.function_pass(opt_level=0, name="TidyLayouts")
def tidy_layouts(func, module, context):
    for _, func in module.functions_items():
        func = relax.analysis.remove_all_unused(func)
    return func


mod = Codec
passes = [relax.transform.CanonicalizeBindings(), tidy_layouts]
