"""Gives each target a hue, and each of its composites a shade of that hue. They are the same at every step."""

from __future__ import annotations

from passlens.passes.graph.regions import HOST
from passlens.passes.trace import Trace, unquoted
from passlens.viz.diagram.diagram import Target
from passlens.viz.reports.targets import target_label
from passlens.viz.theme import PALETTE, SHADES


class Colours:
    def __init__(self, trace: Trace) -> None:
        def values(*keys: str) -> set[str]:
            return {unquoted(attrs[key]) for key in keys for attrs in trace.attrs.values() if key in attrs}

        composites: dict[str, list[str]] = {}
        for name in sorted(values("Composite")):
            composites.setdefault(_target_in(name), []).append(name)
        targets = sorted({*composites, *values("Compiler", "Codegen"), *values("compiler") - {HOST}})
        self._hues = {name: number % len(PALETTE) for number, name in enumerate(targets)}
        self._shades = {name: at % len(SHADES) for names in composites.values() for at, name in enumerate(names)}

    def of_target(self, name: str) -> Target:
        return Target(target_label(name), self._hues.get(name, len(PALETTE) - 1))

    def of_composite(self, name: str) -> tuple[Target, int]:
        return self.of_target(_target_in(name)), self._shades.get(name, 0)


def _target_in(composite: str) -> str:
    return composite.partition(".")[0]
