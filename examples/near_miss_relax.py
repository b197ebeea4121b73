"""Relax: why does only one of three layers match?

The table wants matmul, add and relu. One layer matches, one is too wide for the check function, and in one a
cast stands in the way.
"""

from tvm.relax.dpl import is_op, wildcard
from tvm.script import ir as I
from tvm.script import relax as R


@I.ir_module
class Perceptron:
    @R.function
    def main(
        x: R.Tensor((1, 64), "float32"),
        w1: R.Tensor((64, 128), "float32"),
        b1: R.Tensor((128,), "float32"),
        w2: R.Tensor((128, 512), "float32"),
        b2: R.Tensor((512,), "float32"),
        w3: R.Tensor((512, 16), "float32"),
        b3: R.Tensor((16,), "float32"),
    ):
        with R.dataflow():
            first = R.nn.relu(R.add(R.matmul(x, w1), b1))
            second = R.nn.relu(R.add(R.matmul(first, w2), b2))
            third = R.nn.relu(R.astype(R.add(R.matmul(second, w3), b3), "float16"))
            out = R.nn.softmax(third)
            R.output(out)
        return out


def fits_the_npu(context):
    units = int(context.annotated_expr["matmul"].ty.shape[-1])
    return units <= 256


mod = Perceptron
matmul = is_op("relax.matmul")(wildcard(), wildcard())
layer = is_op("relax.nn.relu")(is_op("relax.add")(matmul, wildcard()))
patterns = [("npu.dense_relu", layer, {"matmul": matmul}, fits_the_npu)]
