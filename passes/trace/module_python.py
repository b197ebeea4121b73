"""Python that defines `mod`, for a module that is held as text, and a whole script that makes an excerpt raise."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Sequence

from passlens.passes.protocol.candidate import Constant, ModuleText
from passlens.passes.protocol.failures import Reproducer
from passlens.passes.protocol.kinds import DialectName
from passlens.passes.protocol.numerics import RandomArray

_IMPORT = re.compile(r"^(?:from|import) .*", re.MULTILINE)


def python_of(draw: RandomArray) -> str:
    arguments = ", ".join(
        f"{number:g}" if isinstance(number, float) and number % 1 else str(int(number)) for number in draw.arguments
    )
    sample = f"np.random.default_rng({draw.seed}).{draw.sampler}({arguments}, {tuple(draw.shape)})"
    scaled = f"({sample} * {draw.factors})" if draw.factors else sample
    return f'{scaled}.astype("{draw.dtype}")'


def _array(constant: Constant) -> str:
    if constant.draw:
        return python_of(constant.draw)
    if constant.is_list:
        return f'np.array({constant.saved}, "{constant.dtype}").reshape({constant.shape})'
    return f'np.load(io.BytesIO(base64.b64decode("{constant.saved}")))'


def _quoted(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"""', '\\"\\"\\"')
    return f'    """\n{textwrap.indent(escaped, "    ")}\n    """'


def module_imports(dialect: DialectName, written: ModuleText) -> list[str]:
    """Those that the text itself needs."""
    return _IMPORT.findall(written.text) if dialect is DialectName.RELAX else []


def module_python(dialect: DialectName, written: ModuleText) -> str:
    constants = "".join(f"    {dialect}.const({_array(constant)}),\n" for constant in written.constants)
    listed = f"case_constants = [\n{constants}]\n" if constants else ""
    if dialect is DialectName.RELAX:
        return f"{listed}\n\n{_IMPORT.sub('', written.text).strip()}\n\n\nmod = Module".lstrip()
    table = ', init_meta_table={"relay.Constant": case_constants}' if constants else ""
    return f"{listed}mod = relay.parse(\n{_quoted(written.text)}{table}\n)"


def _own_imports(reproducer: Reproducer) -> list[str]:
    return [
        f"from {stem} import {name}"
        if (stem := file.removesuffix(".py")).isidentifier()
        else f"{name} = runpy.run_path({file!r})[{name!r}]"
        for name, file in reproducer.own_names.items()
    ]


def script_of(dialect: DialectName, reproducer: Reproducer, own_code: Sequence[str] | None = None) -> str:
    """`own_code` defines the user's names. Without it they are imported from the user's files."""
    imports: list[str]
    if reproducer.is_onnx:
        module, imports = f"model = onnx.parser.parse_model(\n{_quoted(reproducer.module.text)}\n)", []
    elif reproducer.stored:
        printed = textwrap.indent(_IMPORT.sub("", reproducer.module.text).strip(), "# ")
        heading = "# As text, which does not keep the failure, the module is:"
        module, imports = f"{heading}\n{printed}\nmod = tvm.ir.load_json({reproducer.stored.text!r})", []
    else:
        module, imports = module_python(dialect, reproducer.module), module_imports(dialect, reproducer.module)
    own = _own_imports(reproducer) if own_code is None else own_code
    body = "\n\n".join([*own, module, "\n".join(reproducer.statements)])
    used = {"base64": "base64", "io": "io", "runpy": "runpy", "np": "numpy as np", "onnx": "onnx"}
    libraries = [f"import {library}" for name, library in used.items() if re.search(rf"(?<![\w.]){name}\.\w", body)]
    lines = dict.fromkeys([*libraries, "import tvm", f"from tvm import {dialect}", *imports, *reproducer.imports])
    return "\n".join(filter(None, lines)) + f"\n\n{body}\n"
