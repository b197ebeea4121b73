"""Finds a back end's partitioning function among TVM's files, without importing any back end."""

from __future__ import annotations

import os
import re

import tvm

from ...protocol.job import PartitionFunction


def partition_in(module: str | None) -> PartitionFunction | None:
    if module is None:
        return None
    with open(os.path.join(tvm.__path__[0], *module.split(".")[1:]) + ".py", encoding="utf-8") as file:
        found = re.search(r"^def (partition_for_\w+)", file.read(), re.M)
    return PartitionFunction(found[1], module) if found else None
