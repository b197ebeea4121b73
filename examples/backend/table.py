"""The table of a small accelerator, npu."""

from tvm.relay.dataflow_pattern import is_constant, is_op, wildcard

MAX_KERNEL = 5


def conv_bias_relu():
    conv = is_op("nn.conv2d")(wildcard(), is_constant())
    bias = is_op("nn.bias_add")(conv, is_constant())
    return is_op("nn.relu")(bias)


def fits_the_buffer(relu):
    attrs = relu.args[0].args[0].attrs
    return all(int(size) <= MAX_KERNEL for size in attrs.kernel_size)


def dense_bias():
    dense = is_op("nn.dense")(wildcard(), is_constant())
    bias = is_op("nn.bias_add")(dense, is_constant())
    return bias.optional(is_op("nn.relu"))


def quantised_conv():
    conv = is_op("qnn.conv2d")(wildcard(), *(is_constant() for _ in range(5)))
    bias = is_op("nn.bias_add")(conv, is_constant())
    return is_op("qnn.requantize")(bias, *(is_constant() for _ in range(4)))


def gives_int8(requantize):
    return requantize.attrs.out_dtype == "int8"


patterns = [
    ("npu.conv_bias_relu", conv_bias_relu(), fits_the_buffer),
    ("npu.dense_bias", dense_bias()),
    ("npu.quantised_conv", quantised_conv(), gives_int8),
    ("npu.max_pool", is_op("nn.max_pool2d")(wildcard())),
    ("npu.add", is_op("add")(wildcard(), wildcard())),
    ("npu.sigmoid", is_op("sigmoid")(wildcard())),
]
