"""Identifies a source's format and dialect from its content. Only the file's name can permit running it as code."""

from __future__ import annotations

import ast
import json
import os
import re
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from passlens.passes.inputs import examples
from passlens.passes.inputs.dumps import Dump, find_dumps
from passlens.passes.inputs.line_prefix import plain_text
from passlens.passes.inputs.notebooks import printed_in
from passlens.passes.protocol.kinds import SourceFormat
from passlens.passes.trace import BadInput, DialectName, near_name
from passlens.passes.trace.trace_file import GZIP_MAGIC

MAX_MODEL = 4 << 30
MAX_TEXT = 1 << 30
MAX_DUMPS = 2000
_PYTHON_IMPORT = re.compile(r"^(import [\w.]+(?:$|[ ,;])|from [\w.]+ import )", re.M)
# torch unpickles a part of an exported program.
_CODE = {SourceFormat.PYTHON: (".py", "Python"), SourceFormat.PYTORCH: (".pt2", "a PyTorch archive")}
_FORMS = "Relay text, TVMScript, TVM's JSON, ONNX, TFLite, PyTorch's .pt2, a Python file, a notebook or a trace"


@dataclass
class Source:
    path: Path
    shown: str
    format: SourceFormat
    dialect: DialectName | None = None
    name: str = ""  # the NAME of FILE.py:NAME
    dumps: list[Dump] = field(default_factory=list)
    text: str = ""
    objects: dict[str, Any] | None = None  # from the caller's own process, in place of what a Python file defines
    is_code: bool = False  # the file's suffix marks it as code, so loading may run it


def split_name(argument: str) -> tuple[Path, str]:
    path, _, name = argument.rpartition(":")
    if path and name.isidentifier() and not os.path.exists(argument):
        return Path(path), name
    return Path(argument), ""


def find_source(argument: str) -> tuple[Path, str, str]:
    """Its file, how it is shown, and the NAME of FILE.py:NAME."""
    if "\n" in argument:
        raise BadInput("a source is the path of a file, and this is a text of several lines. Save it in a file.")
    path, name = split_name(argument)
    if not os.path.exists(path) and str(path) in examples.catalogue():
        return examples.catalogue()[str(path)].path, str(path), name
    if not os.path.exists(path):
        siblings = [sibling.name for sibling in path.parent.glob("*")][:2000]
        raise BadInput(f"{path}: no such file or example.{near_name(path.name, [*siblings, *examples.catalogue()])}")
    return path, str(path), name


def open_source(argument: str) -> Source:
    return identify(*find_source(argument))


def identify(path: Path, shown: str, name: str = "", is_upload: bool = False) -> Source:
    try:
        size = path.stat().st_size
        with path.open("rb") as file:
            head = file.read(4096)
            binary = _binary_format(head)
            limit = MAX_MODEL if binary else MAX_TEXT
            if size > limit:
                raise BadInput(f"{shown}: it is larger than {limit >> 30} GB, which is the limit.")
            data = b"" if binary else head + file.read(MAX_TEXT)
    except OSError as error:
        raise BadInput(f"{shown}: {error.strerror}.") from None
    source = Source(path, shown, binary) if binary else _identify_text(path, shown, data)
    if binary is SourceFormat.PYTORCH:
        _require_exported_program(path, shown)
        source.dialect = DialectName.RELAX
    suffix, form = _CODE.get(source.format, (".py", ""))
    source.is_code = path.suffix.lower() == suffix and not is_upload
    if form and not source.is_code:
        advice = f"give it on the command line, as a {suffix} file" if is_upload else f"rename it {path.stem}{suffix}"
        raise BadInput(f"{shown} holds {form}, and opening it would run it. If you trust it, {advice}.")
    if name and source.format is not SourceFormat.PYTHON:
        raise BadInput(f"{shown}: only a Python file takes :NAME. To choose a function, give --function.")
    source.name = name
    return source


def _binary_format(head: bytes) -> SourceFormat | None:
    if head.startswith(GZIP_MAGIC):
        return SourceFormat.TRACE
    if head.startswith(b"PK\x03\x04"):
        return SourceFormat.PYTORCH
    if head[4:8] == b"TFL3":
        return SourceFormat.TFLITE
    return SourceFormat.ONNX if head[:1] == b"\x08" else None  # a model starts with field 1, its IR version


def _require_exported_program(path: Path, shown: str) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            names = {name.rpartition("/")[2] for name in archive.namelist()}
    except (zipfile.BadZipFile, NotImplementedError):
        raise BadInput(f"{shown}: the archive is damaged or cut short.") from None
    if not names & {"archive_format", "serialized_exported_program.json"}:
        advice = 'Save one with torch.export.save(torch.export.export(model, inputs), "model.pt2").'
        raise BadInput(f"{shown}: no module found in it. It is an archive, but not an exported program. {advice}")


def _identify_text(path: Path, shown: str, data: bytes) -> Source:
    text = data.decode(json.detect_encoding(data), errors="replace")
    if not text.strip():
        raise BadInput(f"{shown}: the file is empty.")
    fenced = re.search(r"^ *```\w*\r?\n(.*?)^ *```", text, re.M | re.S) if "```" in text else None
    content = "\n" * text.count("\n", 0, fenced.start(1)) + fenced[1] if fenced else text
    if content.lstrip().startswith("{") and re.search(r'"(root|root_index|nodes)"\s*:', content[:2000]):
        return _json_source(path, shown, content)
    if text.lstrip().startswith("{") and re.search(r'"(cells|nbformat)"\s*:', text[:20_000]):
        return _dumps_source(path, f"{shown} (its outputs)", printed_in(_json_object(shown, text)))
    for code in dict.fromkeys((text, plain_text(text), content)):
        if _PYTHON_IMPORT.search(code) and _is_python(code):
            if path.suffix.lower() != ".py" and _is_only_tvmscript(code):
                return _dumps_source(path, shown, _with_imports_as_printed(text))
            return Source(path, shown, SourceFormat.PYTHON, python_dialect(code, path), text=code)
    is_broken_python = path.suffix == ".py" and (_PYTHON_IMPORT.search(text) or not find_dumps(text, 1))
    if is_broken_python:  # running it says what is wrong, and on which line
        return Source(path, shown, SourceFormat.PYTHON, python_dialect(text, path), text=text)
    return _dumps_source(path, shown, text)


def _dumps_source(path: Path, shown: str, text: str) -> Source:
    dumps = find_dumps(text, MAX_DUMPS + 1)
    if not dumps:
        raise BadInput(f"{shown}: no module found in it. passlens reads {_FORMS}.")
    if len({dump.dialect for dump in dumps}) > 1:
        raise BadInput(f"{shown}: it holds both Relay and Relax dumps. Put each dialect in a file of its own.")
    if len(dumps) > MAX_DUMPS:
        raise BadInput(f"{shown}: it holds more than {MAX_DUMPS:,} dumps, which is the limit.")
    for damage in filter(None, (dump.damage for dump in dumps)):
        raise BadInput(f"{shown}:{damage.line}: {damage.words}")
    return Source(path, shown, SourceFormat.DUMPS, dumps[0].dialect, dumps=dumps)


def _json_object(shown: str, text: str) -> dict[str, Any]:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise BadInput(f"{shown}:{error.lineno}: the JSON is damaged or cut short ({error.msg}).") from None
    except ValueError as error:  # a number of thousands of digits
        raise BadInput(f"{shown}: the JSON is damaged ({str(error).partition(':')[0]}).") from None
    except RecursionError:
        raise BadInput(f"{shown}: this JSON is nested far more deeply than any that TVM or Jupyter writes.") from None


def _json_source(path: Path, shown: str, text: str) -> Source:
    keys = _json_object(shown, text).keys()
    if "nodes" not in keys or not {"root", "root_index"} & keys:
        raise BadInput(f"{shown}: this JSON was not written by tvm.ir.save_json.")
    is_relax = "root_index" in keys or '"relax.expr.Function"' in text
    return Source(path, shown, SourceFormat.JSON, DialectName.RELAX if is_relax else DialectName.RELAY, text=text)


def _is_python(text: str) -> bool:
    try:
        ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def _is_only_tvmscript(text: str) -> bool:
    """Whether the text is only imports and TVMScript definitions. The engine checks what the definitions contain."""
    has_definition = False
    for statement in ast.parse(text).body:
        match statement:
            case ast.ClassDef(decorator_list=[first]) | ast.FunctionDef(decorator_list=[first]):
                has_definition = True
                if not re.match(r"(I|R|T|tvm\.script)\.", ast.unparse(first)):
                    return False
            case ast.Import() | ast.ImportFrom():
                if not re.match(r"(import|from) (tvm|typing|__future__)\b", ast.unparse(statement)):
                    return False
            case ast.Assign(value=ast.Call(func=callee)) if ast.unparse(callee) in ("TypeVar", "tvm.ir.load_json"):
                pass
            case ast.Expr(ast.Constant()):
                pass
            case _:
                return False
    return has_definition


def _with_imports_as_printed(text: str) -> str:
    """Rewrites the imports as TVM prints them: those of tvm.script as comments, and no others."""
    commented = re.sub(r"^from tvm\.script import ", r"# \g<0>", plain_text(text), flags=re.M)
    return re.sub(r"^(import|from) .*", "", commented, flags=re.M)


def python_dialect(text: str, path: Path, follow: int = 2) -> DialectName | None:
    """The dialect that the code imports or uses through `tvm.`, or else that of the local modules that it imports."""
    code = re.sub(r"#.*", "", text)
    imports = " ".join(re.findall(r"^\s*(?:from tvm\S* import (?:\([^)]*\)|.*)|import tvm.*)", code, re.M))
    found = set(re.findall(r"\b(rela[xy])\b", imports)) or set(re.findall(r"\btvm\.(rela[xy])\b", code))
    if not found and re.search(r"@R\.function", code):
        found = {DialectName.RELAX}
    if not found and follow:
        for module in re.findall(r"^\s*(?:from|import) ([\w.]+)", code, re.M):
            stem = path.parent.joinpath(*filter(None, module.split(".")), "__init__.py")
            for local in (stem, stem.parent.with_name(stem.parent.name + ".py")):
                if local.is_file():
                    found |= {python_dialect(local.read_text(errors="replace"), local, follow - 1)} - {None}
    return DialectName(found.pop()) if len(found) == 1 else None


def choose_dialect(sources: list[Source], requested: DialectName | None) -> DialectName:
    for source in sources:
        if requested and source.dialect not in (None, requested) and source.format is not SourceFormat.PYTHON:
            raise BadInput(f"{source.shown} is {str(source.dialect).title()}, and --dialect says {requested}.")
    found = {source.dialect for source in sources if source.dialect}
    if requested or len(found) == 1:
        return requested or found.pop()
    if found:
        raise BadInput(f"{sources[0].shown} and {sources[1].shown} are in different dialects, and cannot be compared.")
    for source in sources:
        if source.format is SourceFormat.PYTHON and not _is_python(source.text):
            return DialectName.RELAX  # any engine will report the syntax error, and this one needs no set-up
        if source.format is SourceFormat.PYTHON:
            lacks = "" if re.search(r"\bmod\b|ir_module", source.text) or source.name else "it defines no `mod`, and "
            raise BadInput(
                f"{source.shown}: {lacks}its imports do not tell Relay from Relax. Give --dialect relay or relax."
            )
    return DialectName.RELAY
