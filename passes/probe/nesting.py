"""Values that may be tuples, which a backend takes and returns as nested lists."""

from __future__ import annotations

from typing import Any, Iterator


def leaves_of(value: Any) -> list[Any]:
    return [leaf for part in value for leaf in leaves_of(part)] if isinstance(value, list) else [value]


def nested_like(model: Any, leaves: Iterator[Any]) -> Any:
    return [nested_like(part, leaves) for part in model] if isinstance(model, list) else next(leaves)
