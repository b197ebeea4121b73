"""Refuses TVMScript that holds anything but what TVM's printers emit. TVM's parser evaluates a script as Python.

The check is an allow-list on the syntax tree:

- Statements and expressions are of the few kinds that a printer writes.
- A name is one that the script binds, or an entry of the I, R and T namespaces that builds IR.
- A string stands only as a call's argument, so it can be followed to where it is used. TVM evaluates the strings in
  a shape, as in `R.Tensor(("n + 1",))`, so those are checked as expressions.
"""

from __future__ import annotations

import ast
import builtins
import re
from typing import Any, Collection, Iterable, Mapping

from ....protocol.errors import near_name

# Besides these, a printer calls each operator that TVM has registered.
_BUILDERS = {
    "I": """
        FuncType GenericConst GlobalVar Op Range StringImm StringType dummy_global_info module_attrs
        module_global_infos vdevice
    """,
    "R": """
        Any Callable DTensor ExternFunc Object PackedFunc Prim Range Shape Tensor Tuple call_packed const dataflow
        device device_mesh dist.call_tir dist.const dtype func_attr match_cast output prim_value shape str tuple
    """,
    "T": """
        Add And Any Assert Bind BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Broadcast Buffer Call Cast ComposeLayout
        Div EQ ExecScope FloorDiv FloorMod GE GT Iter LE LShift LT Let LetStmt Max Min Mod Mul NE Not Or R RShift Ramp
        Range S ScopeIdDef Select Shuffle StringImm Sub TensorMap TileLayout TileLayout.from_iters Tuple alloc_buffer
        alloc_local alloc_scalar alloc_shared allocate allocate_const attr axis.opaque axis.reduce axis.remap
        axis.scan axis.spatial bind block block_attr bool cluster_id comm_reducer cta_id cta_id_in_cluster
        cta_id_in_pair decl_buffer decl_scalar device_entry env_thread evaluate func_attr grid handle hint index_map
        init isfinite isinf iter_var lane_id launch_thread let llvm_lookup_intrinsic_id local_scalar match_buffer max
        min parallel prefetch reads realize reduce sblock sblock_alloc_buffer sblock_attr scope_id serial
        shared_scalar target thread_binding thread_id thread_id_in_wg unroll vectorized void warp_id warp_id_in_wg
        warpgroup_id where writes
        floordiv floormod truncdiv truncmod
    """,
}
_BUILDER_PATHS = {f"{namespace}.{name}" for namespace, names in _BUILDERS.items() for name in names.split()}
_SCALAR = re.compile(r"T\.(u?int|b?float|bool)(\d\w*|x\w+)")
_LAYOUT_AXIS = re.compile(r"Axis\.[A-Za-z][A-Za-z0-9_]{0,15}")
_DECORATORS = {ast.ClassDef: ("I.ir_module", "tvm.script.ir_module"), ast.FunctionDef: ("R.function", "T.prim_func")}
_MEMBERS = {"data", "shape", "strides", "elem_offset", "ty", "view", "permute", "partition", "local", "vload", "vstore"}
_WITH_SHAPES = {"R.Tensor", "R.DTensor", "R.Shape", "R.Prim", "T.Buffer"}
_SHAPE_KEYWORDS = ("shape", "values", "value")
_HARMLESS_BUILTINS = {"range", "len", "id", "abs", "max", "min", "sum", "round"}
_OPERATIONS = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.Slice)
_CONTAINERS = (ast.Tuple, ast.List, ast.Dict)
_PLAIN_STATEMENTS = (ast.Expr, ast.Return, ast.If, ast.For, ast.While, ast.With, ast.Pass, ast.Break, ast.Continue)


class Refused(Exception):
    def __init__(self, node: Any, why: str, hint: str = "") -> None:
        super().__init__(f"{why}.")
        self.hint = hint  # set if the likely cause is a mistake, and not Python code
        self.line: int = getattr(node, "lineno", 0)


def check(text: str, namespaces: Mapping[str, str], operators: Collection[str], known: Iterable[str] = ()) -> set[str]:
    """Raises `Refused`, or returns the script's names that must be hidden from Python's built-ins of the same name.

    `namespaces` has the script's name for each of I, R, T and Axis. `operators` has paths such as "R.nn.relu".
    `known` has the names of functions that are defined before this text.
    """
    tree = ast.parse(text)
    checker = _Checker(tree, namespaces, {*operators, *_BUILDER_PATHS}, known)
    for statement in tree.body:
        checker.top_level(statement)
    return checker.own_names.intersection(vars(builtins)) - _HARMLESS_BUILTINS


def _bound_name(node: Any) -> str | None:
    if isinstance(node, ast.Name):
        return node.id if isinstance(node.ctx, ast.Store) else None
    is_definition = type(node).__name__ in ("FunctionDef", "ClassDef", "TypeVar")
    return node.arg if isinstance(node, ast.arg) else node.name if is_definition else None


def _is_string(node: Any) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _operands(node: Any) -> list[Any]:
    """The expressions directly inside a node. Python 3.8 wraps a subscript's in nodes of their own."""
    found: list[Any] = []
    for child in ast.iter_child_nodes(node):
        if isinstance(child, (ast.expr, ast.Slice)):
            found.append(child)
        elif type(child).__name__ in ("Index", "ExtSlice", "withitem"):
            found += _operands(child)
    return found


class _Checker:
    def __init__(self, tree: ast.Module, namespaces: Mapping[str, str], paths: set[str], known: Iterable[str]) -> None:
        self.namespaces, self.paths = {**namespaces, "tvm": "tvm"}, paths
        module = next((node for node in tree.body if isinstance(node, ast.ClassDef)), None)
        self.module_names = {module.name, "cls"} if module else set()
        self.functions: set[str] = set()  # of the module, while it is being read
        self.reserved = {*self.namespaces, "metadata", "TypeVar", "cls", *self.module_names}
        self.own_names = set(known)
        exempt = {module, *(node.targets[0] for node in ast.walk(tree) if self._names_the_module(node))}  # type: ignore[attr-defined]
        for node in ast.walk(tree):
            if (name := _bound_name(node)) and node not in exempt:
                if name in self.reserved or re.fullmatch(r"__\w*__", name):
                    raise Refused(node, f"the name `{name}` is given another meaning")
                self.own_names.add(name)

    def top_level(self, node: Any) -> None:
        if isinstance(node, ast.ClassDef):
            self._module(node)
        elif isinstance(node, (ast.FunctionDef, ast.Assign)):
            self._statement(node)
        else:
            raise Refused(node, "this statement is outside any function")

    def _is_type_var(self, node: Any) -> bool:
        """`TypeVar("n")`. Python would compile a bound or a constraint, so those are refused."""
        return (
            getattr(node.func, "id", "") == "TypeVar" and not node.keywords and [*map(_is_string, node.args)] == [True]
        )

    def _module(self, node: Any) -> None:
        self._decorator(node)
        if node.bases or node.keywords or getattr(node, "type_params", ()) or node.name not in self.module_names:
            raise Refused(node, "the class has a base, or is not the only one")
        for statement in node.body:
            if isinstance(statement, ast.FunctionDef):
                self.functions.add(statement.name)
            elif isinstance(statement, ast.Assign):  # an ExternFunc
                self.functions.add(getattr(statement.targets[0], "id", ""))
            elif not isinstance(statement, (ast.Expr, ast.Pass)):
                raise Refused(statement, "this statement is outside any function")
        for statement in node.body:
            self._statement(statement)
        self.functions.clear()

    def _decorator(self, node: Any) -> None:
        decorator = node.decorator_list[0] if len(node.decorator_list) == 1 else node
        options = [*decorator.args, *(k.value for k in decorator.keywords)] if isinstance(decorator, ast.Call) else []
        path = self._path(decorator.func if isinstance(decorator, ast.Call) else decorator)
        if path not in _DECORATORS[type(node)] or not all(isinstance(option, ast.Constant) for option in options):
            raise Refused(decorator, f"`{node.name}` is not decorated as a module or a function of TVM's")

    def _function(self, node: Any) -> None:
        self._decorator(node)
        type_parameters = getattr(node, "type_params", ())
        bounds = [getattr(parameter, "bound", parameter) for parameter in type_parameters]
        if any(bounds) or any(getattr(parameter, "default_value", None) for parameter in type_parameters):
            raise Refused(node, "a type parameter has a bound")
        for annotation in filter(None, [*(parameter.annotation for parameter in self._parameters(node)), node.returns]):
            self._expression(annotation)
        for statement in node.body:
            self._statement(statement)

    def _parameters(self, node: Any) -> list[Any]:
        args = node.args
        if args.posonlyargs or args.kwonlyargs or args.vararg or args.kwarg or args.defaults:
            raise Refused(node, "a parameter has a default or a star")
        return args.args

    def _statement(self, node: Any) -> None:
        if isinstance(node, ast.FunctionDef):
            self._function(node)
        elif isinstance(node, ast.Assert):
            self._expression(node.test)
            self._argument(node.msg or ast.Constant(""))
        elif isinstance(node, (ast.Assign, ast.AnnAssign, *_PLAIN_STATEMENTS)):
            if not self._names_the_module(node) and not (isinstance(node, ast.Expr) and _is_string(node.value)):
                for operand in _operands(node):
                    self._expression(operand)
            for inner in (*getattr(node, "body", ()), *getattr(node, "orelse", ())):
                self._statement(inner)
        else:
            raise Refused(node, f"it holds a Python {type(node).__name__} statement")

    def _names_the_module(self, node: Any) -> bool:
        """`cls = Module`"""
        is_to_cls = isinstance(node, ast.Assign) and [getattr(target, "id", "") for target in node.targets] == ["cls"]
        return is_to_cls and getattr(node.value, "id", "") in self.module_names - {"cls"}

    def _path(self, node: Any) -> str:
        """Such as "R.nn.relu". Empty if the node is not in a namespace."""
        names: list[str] = []
        while isinstance(node, ast.Attribute):
            names.insert(0, node.attr)
            node = node.value
        root = self.namespaces.get(node.id) if isinstance(node, ast.Name) else None
        return ".".join([root, *names]) if root else ""

    def _expression(self, node: Any) -> None:
        if isinstance(node, ast.Name):
            if node.id not in self.own_names:
                hint = "" if node.id in vars(builtins) else " If that is another function, print the whole module."
                raise Refused(node, f"it uses `{node.id}`, which it does not define", hint)
        elif isinstance(node, ast.Attribute):
            self._attribute(node)
        elif isinstance(node, ast.Call):
            self._call(node)
        elif isinstance(node, ast.Constant):
            if not isinstance(node.value, (int, float, type(None))):
                raise Refused(node, "a string stands outside a call's arguments")
        elif isinstance(node, ast.Lambda):
            self._parameters(node)
            self._expression(node.body)
        elif isinstance(getattr(node, "op", None), ast.Pow):
            raise Refused(node, "it uses Python's ** operator")
        elif isinstance(node, (ast.Subscript, ast.Tuple, ast.List, *_OPERATIONS)):
            for operand in () if self._is_metadata(node) else _operands(node):
                self._expression(operand)
        else:
            raise Refused(node, f"it holds a Python {type(node).__name__} expression")

    def _is_metadata(self, node: Any) -> bool:
        """`metadata["ir.GenericConst"][0]`"""
        if not (isinstance(node, ast.Subscript) and isinstance(node.value, ast.Subscript)):
            return False
        table, *keys = [*_operands(node.value), *_operands(node)[1:]]
        return getattr(table, "id", "") == "metadata" and all(isinstance(key, ast.Constant) for key in keys)

    def _attribute(self, node: Any) -> None:
        if not isinstance(node.ctx, ast.Load):
            raise Refused(node, f"it assigns to the attribute `{node.attr}`")
        if path := self._path(node):
            if not (path in self.paths or _SCALAR.fullmatch(path) or _LAYOUT_AXIS.fullmatch(path)):
                near = near_name(path, self.paths)
                raise Refused(node, f"{path} is neither an operator of this TVM nor anything else that builds IR", near)
        elif getattr(node.value, "id", "") in self.module_names:
            if node.attr not in self.functions:
                raise Refused(node, f"the module has no function `{node.attr}`")
        elif node.attr in _MEMBERS:
            self._expression(node.value)
        else:
            raise Refused(node, f"it uses the attribute `{node.attr}` of a value")

    def _call(self, node: Any) -> None:
        if self._is_type_var(node):
            return
        path, callee = self._path(node.func), node.func
        if path.startswith("Axis.") or any(keyword.arg is None for keyword in node.keywords):
            raise Refused(node, "it calls a layout's axis, or unpacks a call's arguments")
        if getattr(callee, "id", "") != "range":
            self._expression(callee)
        # A variable may hold any builder, so a call to one could smuggle a string into a shape.
        for argument in [*node.args, *(keyword.value for keyword in node.keywords)]:
            (self._argument if isinstance(callee, ast.Attribute) else self._expression)(argument)
        if path in _WITH_SHAPES:
            shapes = node.args if path == "R.Prim" else node.args[:1]
            for shape in [*shapes, *(keyword.value for keyword in node.keywords if keyword.arg in _SHAPE_KEYWORDS)]:
                for size in filter(_is_string, [*ast.walk(shape)]):
                    self._size(size)
        elif path == "R.Callable":  # TVM calls the packed function of this name to infer a type
            for name in [*node.args[3:], *(keyword.value for keyword in node.keywords if keyword.arg == "derive_func")]:
                if not (_is_string(name) and name.value.startswith("tvm.relax.")):
                    raise Refused(name, "its derive_func is not one of TVM's own")

    def _argument(self, node: Any) -> None:
        if isinstance(node, _CONTAINERS) and None not in getattr(node, "keys", ()):
            for operand in _operands(node):
                self._argument(operand)
        elif not _is_string(node):
            self._expression(node)

    def _size(self, string: Any) -> None:
        """Checks a size in quotes. The names in it are symbols, which are defined by their first use."""
        try:
            size = ast.parse(string.value, mode="eval").body
        except (SyntaxError, ValueError):
            raise Refused(string, "a size in quotes is not an expression") from None
        for node in ast.walk(size):
            ast.copy_location(node, string)
            if isinstance(node, ast.Call) and not self._path(node.func).startswith("T."):
                raise Refused(string, "a size in quotes holds a call")
            if isinstance(node, ast.Name) and node.id not in self.reserved and not node.id.startswith("__"):
                self.own_names.add(node.id)
        self._expression(size)
