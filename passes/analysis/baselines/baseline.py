"""What a baseline holds of each model, and its file: sorted JSON with one operator on each line."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated

import msgspec

from passlens.passes.trace import Agreement, BadInput, Kind

VERSION = 1
ON_HOST = "host"
_AGAIN = "`passlens check --update` writes it afresh."


class Stage(Kind):
    """How far the pipeline takes the offloaded operators, in order."""

    COMPOSITES = "composites"
    ANNOTATIONS = "annotations"
    FUNCTIONS = "functions"  # that TVM hands to a target's compiler


class PlacedOperator(msgspec.Struct, array_like=True, frozen=True, order=True):
    node: str  # of the model, that the operator is or was made from
    op: str
    target: str
    composite: str

    @property
    def is_offloaded(self) -> bool:
        return self.target != ON_HOST

    @property
    def holder(self) -> str:
        return self.composite or self.target


class Baseline(msgspec.Struct, omit_defaults=True):
    """Of one model. If a pass has failed, it has no operators."""

    engine: str
    graph: str  # a digest of the model's operators and types
    failed: str = ""  # the name of the pass
    counted: dict[str, str] = {}  # the options that say what is counted, such as the sizes
    functions: list[str] = []  # that can be called from outside
    passes: list[str] = []  # that ran, other than InferType
    stage: Stage | None = None  # None if nothing is offloaded
    work_share: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None  # that is offloaded
    regions: int = 0
    crossing_bytes: int = 0
    crossing_formula: str = ""  # if a size has no value. `crossing_bytes` then takes it as 1
    findings: dict[str, int] = {}
    numbers: dict[str, Agreement] | None = None  # by pass
    operators: list[PlacedOperator] = []

    @property
    def offloaded(self) -> list[PlacedOperator]:
        return [operator for operator in self.operators if operator.is_offloaded]


class _File(msgspec.Struct):
    version: int
    models: dict[str, object]


def read_baselines(path: Path, shown: str) -> dict[str, Baseline]:
    try:
        file = msgspec.convert(json.loads(path.read_bytes()), _File)
        if file.version > VERSION:
            raise BadInput(f"{shown} was written by a later passlens. Upgrade this one.")
        return msgspec.convert(file.models, dict[str, Baseline])
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise BadInput(f"{shown}: {error.strerror}.") from None
    except json.JSONDecodeError as error:
        raise DamagedBaseline(
            f"{shown}:{error.lineno}: it is damaged, perhaps by a merge ({error.msg}). {_AGAIN}"
        ) from None
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise DamagedBaseline(f"{shown}: it is not a baseline ({error}). {_AGAIN}") from None


class DamagedBaseline(BadInput):
    pass


def encode_baselines(baselines: dict[str, Baseline]) -> bytes:
    models = msgspec.to_builtins(dict(sorted(baselines.items())))
    return (_lines({"version": VERSION, "models": models}, "") + "\n").encode()


def _lines(value: object, indent: str) -> str:
    """As `json.dumps` would indent it, except that an operator stays on one line."""
    inner = indent + "  "
    if isinstance(value, dict) and value:
        brackets, items = "{}", [f"{json.dumps(key)}: {_lines(own, inner)}" for key, own in value.items()]
    elif isinstance(value, list) and value:
        brackets, items = "[]", [*map(json.dumps, value)]
    else:
        return json.dumps(value)
    return f"{brackets[0]}\n{inner}" + f",\n{inner}".join(items) + f"\n{indent}{brackets[1]}"
