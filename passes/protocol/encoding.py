"""The protocol's types as JSON, with each field left out while it has its default."""

from __future__ import annotations

import dataclasses
import functools
import json
from typing import Any


@functools.lru_cache(maxsize=None)
def _defaults(kind: type) -> list[tuple[str, Any]]:
    return [
        (field.name, field.default if field.default_factory is dataclasses.MISSING else field.default_factory())
        for field in dataclasses.fields(kind)
    ]


def _set_fields(value: Any) -> dict[str, Any]:
    return {name: actual for name, default in _defaults(value.__class__) if (actual := getattr(value, name)) != default}


to_json = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":"), default=_set_fields).encode
