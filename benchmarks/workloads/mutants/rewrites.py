"""The wrong rewrites. Each has a test for the sites that it fits, and makes the expression that replaces a site."""

from __future__ import annotations

from collections.abc import Callable
from random import Random
from typing import Any, NamedTuple

import numpy as np
import tvm
from dialect import IS_RELAY, Site, const, emit, ir, is_const, op, shape_of, type_of, value_of

CONVS = ("nn.conv2d", "qnn.conv2d")
PRODUCTS = (*CONVS, "nn.dense", "qnn.dense")
NORMS = ("nn.batch_norm", "nn.layer_norm")
ADDS = ("add", "nn.bias_add")
GELUS = ("nn.gelu", "erf")
# The positions of the arguments. A convolution's own scales are left out, because TVM computes nothing from them.
SCALES = {"qnn.quantize": [1], "qnn.dequantize": [1], "qnn.requantize": [1, 3], "qnn.add": [2, 4, 6]}
ZERO_POINTS = {
    "qnn.quantize": [2],
    "qnn.dequantize": [2],
    "qnn.requantize": [4],
    "qnn.add": [3, 5, 7],
    "qnn.conv2d": [2],
    "qnn.dense": [2],
}
ROUNDINGS = ("qnn.quantize", "qnn.requantize")

Make = Callable[[Site, Random], Any]


class Rewrite(NamedTuple):
    fits: Callable[[Site], object]
    make: Make


WRONG: dict[str, Rewrite] = {}


def wrong(fits: Callable[[Site], object]) -> Callable[[Make], Make]:
    return lambda make: WRONG.setdefault(make.__name__, Rewrite(fits, make)).make


def has_constant(site: Site) -> bool:
    return len(site.args) > 1 and is_const(site.args[1])


def weights_of(site: Site) -> Site | None:
    """The call whose argument is the site's constant weights: the site itself, or a dequantize."""
    source = site.inputs[1] if site.op in PRODUCTS and not has_constant(site) else None
    if source and source.op == "qnn.dequantize" and is_const(source.args[0]):
        return source
    return site if site.op in PRODUCTS and has_constant(site) else None


def with_weights(site: Site, change: Callable[[np.ndarray], Any]) -> Any:
    source = site.inputs[1]
    return site.with_args({1: source.with_constant(0, change)}) if source else site.with_constant(1, change)


def kernel_axes(site: Site, letters: str) -> list[int]:
    return [str(site.attrs.kernel_layout).index(letter) for letter in letters]


def is_padded(site: Site) -> bool:
    return site.op in (*CONVS, "nn.avg_pool2d") and any(int(size) for size in site.attrs.padding)


def is_logits(site: Site) -> bool:
    """Whether a shift of the site's value would reach only a softmax, which cancels it."""
    passes_shift = (*ROUNDINGS, "qnn.dequantize", "reshape", "clip")
    followed = (user.op == "nn.softmax" or (user.op in passes_shift and is_logits(user)) for user in site.users)
    return bool(site.users) and all(followed)


def is_activation(site: Site) -> bool:
    if site.op == "clip" and "int" in site.dtype:
        return bounds(site)[0] > np.iinfo(site.dtype).min
    return site.op in ("nn.relu", "nn.gelu", "clip")


def bounds(site: Site) -> list[float]:
    return [site.attrs.a_min, site.attrs.a_max] if IS_RELAY else [bound.value for bound in site.args[1:]]


def is_residual(site: Site) -> bool:
    return site.op in ("add", "qnn.add") and all(site.inputs[:2]) and shape_of(site.args[1]) == site.shape


@wrong(lambda site: site.op in ("subtract", "divide", "qnn.add"))
def swapped_operands(site: Site, random: Random) -> Any:
    return site.with_args({0: site.args[1], 1: site.args[0]})


@wrong(is_activation)
def dropped_activation(site: Site, random: Random) -> Any:
    return site.args[0]


@wrong(lambda site: site.op in ADDS and has_constant(site) and shape_of(site.args[0]) == site.shape)
def dropped_bias(site: Site, random: Random) -> Any:
    return site.args[0]


@wrong(is_residual)
def dropped_residual(site: Site, random: Random) -> Any:
    return site.args[1]


@wrong(lambda site: site.op == "nn.relu" and site.inputs[0] and site.inputs[0].op == "add")
def activation_before_add(site: Site, random: Random) -> Any:
    assert site.inputs[0]
    return site.inputs[0].with_args({0: op("nn.relu", site.inputs[0].args[0])})


@wrong(
    lambda site: (
        site.op in ("nn.softmax", "nn.batch_norm")
        or (
            site.op == "add" and has_constant(site) and len(shape_of(site.args[1])) == 3 and len({*site.shape[1:]}) == 1
        )
    )
)
def wrong_axis(site: Site, random: Random) -> Any:
    if site.op == "add":
        return site.with_constant(1, lambda bias: bias.reshape(1, 1, -1))
    return site.with_attrs(axis=0 if site.op == "nn.softmax" else 3)


def channel_axes(site: Site) -> list[int]:
    return kernel_axes(site, "OI") if site.op in CONVS else [0, 1]


@wrong(lambda site: weights_of(site) and len({shape_of(site.args[1])[axis] for axis in channel_axes(site)}) == 1)
def transposed_weights(site: Site, random: Random) -> Any:
    return with_weights(site, lambda weights: weights.swapaxes(*channel_axes(site)))


@wrong(lambda site: site.op in CONVS and weights_of(site) and is_padded(site))
def flipped_weights(site: Site, random: Random) -> Any:
    return with_weights(site, lambda weights: np.flip(weights, kernel_axes(site, "HW")))


@wrong(is_padded)
def padding_on_one_side(site: Site, random: Random) -> Any:
    top, left, bottom, right = map(int, site.attrs.padding)
    return site.with_attrs(padding=[top + bottom, left + right, 0, 0])


@wrong(lambda site: site.op == "nn.avg_pool2d" and is_padded(site))
def count_include_pad(site: Site, random: Random) -> Any:
    return site.with_attrs(count_include_pad=not site.attrs.count_include_pad)


@wrong(lambda site: site.op == "nn.avg_pool2d")
def max_for_average(site: Site, random: Random) -> Any:
    attrs = {name: [*map(int, getattr(site.attrs, name))] for name in ("pool_size", "strides", "padding")}
    return op("nn.max_pool2d", site.args[0], layout=str(site.attrs.layout), **attrs)


@wrong(lambda site: site.op in NORMS)
def wrong_epsilon(site: Site, random: Random) -> Any:
    return site.with_attrs(epsilon=1e-3)  # Keras's default, for PyTorch's 1e-5


@wrong(lambda site: site.op == "nn.layer_norm")
def unbiased_variance(site: Site, random: Random) -> Any:
    return site.with_constant(1, lambda gamma: gamma * (1 - 1 / gamma.size) ** 0.5)


def gelu_with(site: Site, linear: float, cubic: float = 0.0) -> Any:
    """Gelu with `tanh(linear * u + cubic * u ** 3)` for `erf(u)`. Relay has no gelu, so its site is the erf."""

    def times(x: Any, factor: float) -> Any:
        return op("multiply", x, const(factor, site.dtype))

    x = site.args[0]
    u = x if site.op == "erf" else times(x, 0.5**0.5)
    inner = times(u, linear)
    curve = op("tanh", op("add", inner, times(op("multiply", u, op("multiply", u, u)), cubic)) if cubic else inner)
    return curve if site.op == "erf" else op("multiply", times(x, 0.5), op("add", curve, const(1, site.dtype)))


@wrong(lambda site: site.op in GELUS)
def relu_for_gelu(site: Site, random: Random) -> Any:
    return op("sign" if site.op == "erf" else "nn.relu", site.args[0])


@wrong(lambda site: site.op in GELUS)
def quick_gelu_for_gelu(site: Site, random: Random) -> Any:
    return gelu_with(site, 1.702 * 0.5**0.5)  # x * sigmoid(1.702 * x)


@wrong(lambda site: site.op in GELUS)
def tanh_gelu_for_gelu(site: Site, random: Random) -> Any:
    return gelu_with(site, 2 / np.pi**0.5, 4 * 0.044715 / np.pi**0.5)


@wrong(lambda site: site.op in SCALES or (site.op in PRODUCTS and "float" in site.dtype))
def scale_slightly_off(site: Site, random: Random) -> Any:
    factor = 1 + random.choice((-1, 1)) * random.uniform(0.01, 0.02)
    if site.op in SCALES:
        return site.with_constant(random.choice(SCALES[site.op]), lambda scale: scale * factor)
    return op("multiply", site.with_args({}), const(factor, site.dtype))


@wrong(lambda site: site.op in ADDS and has_constant(site) and value_of(site.args[1]).size > 1)
def one_channel(site: Site, random: Random) -> Any:
    """The last channel takes the bias of the channel before it."""
    return site.with_constant(1, lambda bias: np.append(bias.flat[:-1], bias.flat[-2]).reshape(bias.shape))


@wrong(lambda site: site.op in CONVS)
def one_border(site: Site, random: Random) -> Any:
    """The last row or column is left at zero."""
    axis = str(site.attrs.data_layout).index(random.choice("HW"))
    mask = np.ones([size if at == axis else 1 for at, size in enumerate(site.shape)])
    mask.flat[-1] = 0
    return op("multiply", site.with_args({}), const(mask, site.dtype))


@wrong(lambda site: site.op == "clip" or (site.op == "nn.relu" and "float" in site.dtype))
def wrong_clip_bound(site: Site, random: Random) -> Any:
    """A relu becomes relu6, a relu6 loses its upper bound, or an integer's lower bound is off by one."""
    if site.op == "nn.relu":
        return op("clip", site.args[0], 0.0, 6.0)
    low, high = bounds(site)
    return op("nn.relu", site.args[0]) if "float" in site.dtype else op("clip", site.args[0], int(low) + 1, int(high))


def has_zero_point(site: Site) -> bool:
    return site.op in ZERO_POINTS and (site.op in PRODUCTS or not is_logits(site))


@wrong(has_zero_point)
def zero_point_off_by_one(site: Site, random: Random) -> Any:
    return site.with_constant(random.choice(ZERO_POINTS[site.op]), lambda zero: zero + 1)


@wrong(lambda site: has_zero_point(site) and value_of(site.args[ZERO_POINTS[site.op][-1]]).any())
def dropped_zero_point(site: Site, random: Random) -> Any:
    return site.with_constant(ZERO_POINTS[site.op][-1], np.zeros_like)


@wrong(lambda site: site.op in SCALES)
def wrong_scale(site: Site, random: Random) -> Any:
    """As from a shift that is off by one bit."""
    return site.with_constant(random.choice(SCALES[site.op]), lambda scale: scale * random.choice((0.5, 2)))


@wrong(lambda site: site.op in ("qnn.dequantize", "qnn.requantize") and value_of(site.args[1]).size > 1)
def one_scale_for_all_channels(site: Site, random: Random) -> Any:
    return site.with_constant(1, lambda scales: np.full_like(scales, scales[0]))


@wrong(lambda site: site.op in ROUNDINGS)
def truncation_for_rounding(site: Site, random: Random) -> Any:
    real = site.args[0]
    if site.op == "qnn.requantize":
        real = op("qnn.dequantize", *site.args[:3], axis=int(site.attrs.axis))
    scale, zero = (const(value_of(arg), "float32") for arg in site.args[-2:])
    steps = op("add", op(random.choice(("trunc", "floor")), op("divide", real, scale)), zero)
    return op("cast", op("clip", steps, float(np.iinfo(site.dtype).min), float(np.iinfo(site.dtype).max)), site.dtype)


@wrong(lambda site: site.op in PRODUCTS and site.dtype == "int32")
def narrowed_accumulator(site: Site, random: Random) -> Any:
    return op("cast", op("cast", site.with_args({}), "int16"), "int32")


def lookalikes(site: Site) -> list[Site]:
    """The earlier calls that a hash of the operator and the types would take for this one."""
    same_op = (other for other in site.earlier if other.op == site.op and site.op in PRODUCTS)
    return [other for other in same_op if (other.shape, other.dtype) == (site.shape, site.dtype)]


@wrong(lookalikes)
def wrong_common_subexpression(site: Site, random: Random) -> Any:
    return lookalikes(site)[-1].value


def is_read_again(site: Site) -> bool:
    return bool(site.inputs[0] and any(user.position > site.position for user in site.inputs[0].users))


@wrong(lambda site: not IS_RELAY and site.op in ("nn.relu", "add") and is_read_again(site) and None not in site.shape)
def in_place_on_live_operand(site: Site, random: Random) -> Any:
    from tvm.script import tirx as T

    shape, dtype = site.shape, site.dtype

    @T.prim_func(private=True)
    def relu(a: T.Buffer(shape, dtype)):  # type: ignore[no-untyped-def, valid-type]
        for n, c, h, w in T.grid(*shape):
            a[n, c, h, w] = T.max(a[n, c, h, w], T.cast(0, dtype))

    @T.prim_func(private=True)
    def add(a: T.Buffer(shape, dtype), b: T.Buffer(shape, dtype)):  # type: ignore[no-untyped-def, valid-type]
        for n, c, h, w in T.grid(*shape):
            a[n, c, h, w] = a[n, c, h, w] + b[n, c, h, w]

    kernel = ir.BlockBuilder.current().add_func(add if site.op == "add" else relu, "in_place")
    return emit(ir.call_tir_inplace(kernel, site.args, [0], type_of(site.value)))


def rows_from(site: Site, name: str, row: Callable[[Any, Any], Any]) -> Any:
    """The site's value, in which row `i` of `n` is read from `row(i, n)`."""
    if None not in site.shape:
        rows = [row(at, site.shape[-2]) for at in range(site.shape[-2])]
        return op("take", site.with_args({}), const(rows, "int32"), axis=len(site.shape) - 2)

    def tiled(x: Any) -> Any:
        return tvm.te.compute(x.shape, lambda i, j: x[row(i, x.shape[0]), j], name=name)

    return ir.BlockBuilder.current().emit_te(tiled, site.with_args({}), primfunc_name_hint=name)


def has_tiles(site: Site) -> bool:
    return site.op in PRODUCTS and (site.shape[-2] or 5) > 4


@wrong(has_tiles)
def lost_tile_offset(site: Site, random: Random) -> Any:
    tile = random.choice([size for size in (4, 8, 16, 32, 64) if size < (site.shape[-2] or 65)])
    return rows_from(site, "tiled", lambda row, rows: row % tile)


@wrong(lambda site: has_tiles(site) and (site.shape[-2] or 1) % 8 and (site.shape[-2] or 9) > 8)
def lost_last_tile(site: Site, random: Random) -> Any:
    """The rows after the last whole tile repeat the first rows, so sizes up to a tile, and whole tiles, are right."""
    return rows_from(site, "whole_tiles", lambda row, rows: row - row // 8 * 8 * ((row // 8 + 1) // (rows // 8 + 1)))
