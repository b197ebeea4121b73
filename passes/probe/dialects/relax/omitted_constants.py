"""The types of the constants that TVMScript omits. The printer gives none, but it gives the type of each variable."""

from __future__ import annotations

import ast
from typing import Any, Iterator, List, NamedTuple, Optional

Shape = List[Optional[int]]  # None for a symbolic size
_KEEPS_SHAPE = frozenset(["astype", "abs", "negative", "sqrt", "rsqrt", "exp", "log", "square", "tanh", "sigmoid"])
_NORMS = ("batch_norm", "layer_norm", "rms_norm", "group_norm", "instance_norm")


class Tensor(NamedTuple):
    shape: Shape
    dtype: str


class Omitted(NamedTuple):
    tensor: Tensor | None  # None if its users leave the shape open
    user: str
    line: int


def omitted_constants(text: str) -> dict[int, Omitted]:
    """Those that a call takes directly, by number."""
    functions = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.FunctionDef)]
    signatures = {function.name: [_tensor(arg.annotation) for arg in function.args.args] for function in functions}
    found: dict[int, Omitted] = {}
    for function in functions:
        types = {arg.arg: _tensor(arg.annotation) for arg in function.args.args}
        bindings = [node for node in ast.walk(function) if isinstance(node, (ast.AnnAssign, ast.Assign))]
        for binding in sorted(bindings, key=lambda node: node.lineno):
            result = _tensor(getattr(binding, "annotation", None))
            types[getattr(getattr(binding, "target", None), "id", "")] = result
            for number, omitted in _taken_by(binding.value, result, types, signatures):
                if number not in found or not found[number].tensor:
                    found[number] = omitted
    return found


def _taken_by(call: Any, result: Tensor | None, types: Any, signatures: Any) -> Iterator[tuple[int, Omitted]]:
    if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute)):
        return
    op, arguments, declared = call.func.attr, call.args, None
    if getattr(call.func.value, "id", "") == "cls":
        declared = signatures.get(op)
    elif op == "call_tir" and len(arguments) > 1:
        declared, arguments = signatures.get(getattr(arguments[0], "attr", "")), getattr(arguments[1], "elts", [])
    operands = [types.get(argument.id) if isinstance(argument, ast.Name) else None for argument in arguments]
    for at, argument in enumerate(arguments):
        is_omitted = isinstance(argument, ast.Subscript) and isinstance(argument.value, ast.Subscript)
        if is_omitted and isinstance(number := _literals(argument)[-1], int):
            try:
                attrs = {keyword.arg: _literals(keyword.value) for keyword in call.keywords}
                tensor = declared[at] if declared else _operand(op, at, operands, result, attrs)
            except (LookupError, ValueError, TypeError, ZeroDivisionError):  # TVM's parser will say what is wrong
                tensor = None
            is_known = tensor and all(isinstance(size, int) and size >= 0 for size in tensor.shape)
            yield number, Omitted(tensor if is_known else None, op, call.lineno)


def _operand(op: str, at: int, operands: list[Any], result: Tensor | None, attrs: dict[Any, Any]) -> Tensor | None:
    """Only a shape that no other could take the place of."""
    data = operands[0] if at else operands[-1]
    if op in _NORMS and at and data:
        axes = attrs.get("channel_axis") or attrs.get("axes") or attrs["axis"]
        return Tensor([data.shape[axis] for axis in axes], data.dtype)
    if result is None:
        return None
    if op in _KEEPS_SHAPE or (op in ("quantize", "dequantize") and not at):
        return Tensor(result.shape, {"dequantize": "int8", "quantize": "float32"}.get(op, result.dtype))
    if op == "permute_dims":
        rank = len(result.shape)
        axes = [axis % rank for axis in attrs.get("axes", ()) if axis is not None] or range(rank)[::-1]
        return Tensor([result.shape[axes.index(axis)] for axis in range(rank)], result.dtype)
    if op == "matmul" and data and len(data.shape) == len(result.shape) >= 2:
        batch = result.shape[:-2] if data.shape[:-2] != result.shape[:-2] else []
        sizes = [data.shape[-1], result.shape[-1]] if at else [result.shape[-2], data.shape[-2]]
        return Tensor([*batch, *sizes], data.dtype)
    return _kernel(data, result, attrs) if op in ("conv1d", "conv2d", "conv3d") and at == 1 and data else None


def _kernel(data: Any, result: Any, attrs: dict[Any, Any]) -> Tensor | None:
    """With a stride, several sizes of kernel give one result."""
    given, made = dict(zip(attrs["data_layout"][0], data.shape)), dict(zip(attrs["out_layout"][0], result.shape))
    sizes, spatial = {"O": made["C"], "I": given["C"] // attrs["groups"][0]}, [axis for axis in "DHW" if axis in given]
    for at, axis in enumerate(spatial):
        padding = attrs["padding"][at] + attrs["padding"][at + len(spatial)]
        sizes[axis] = (given[axis] + padding - made[axis]) // attrs["dilation"][at] + 1
    is_fixed = set(attrs["strides"]) == {1}
    return Tensor([sizes[axis] for axis in attrs["kernel_layout"][0]], data.dtype) if is_fixed else None


def _tensor(annotation: Any) -> Tensor | None:
    """Of `R.Tensor((2, n), dtype="float32")`, or of a TIR function's `T.Buffer`."""
    is_tensor = isinstance(annotation, ast.Call) and getattr(annotation.func, "attr", "") in ("Tensor", "Buffer")
    if not (is_tensor and annotation.args and isinstance(annotation.args[0], ast.Tuple)):
        return None
    sizes = (size.args[0] if isinstance(size, ast.Call) and size.args else size for size in annotation.args[0].elts)
    shape = [size.value if isinstance(size, ast.Constant) and isinstance(size.value, int) else None for size in sizes]
    rest = [text for node in (*annotation.args[1:], *annotation.keywords) for text in _literals(node)]
    return Tensor(shape, next((text for text in rest if isinstance(text, str)), "float32"))


def _literals(node: ast.AST) -> list[Any]:
    """The literals under a syntax node, in source order."""
    if isinstance(node, ast.Constant):
        return [node.value]
    found = [literal for child in ast.iter_child_nodes(node) for literal in _literals(child)]
    return [-value for value in found if isinstance(value, int)] if isinstance(node, ast.UnaryOp) else found
