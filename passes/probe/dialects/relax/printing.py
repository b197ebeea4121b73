"""TVMScript for a function, and the variable that it gives each node."""

from __future__ import annotations

import re

from ....protocol.ir import Function
from ....protocol.kinds import NodeKind
from ... import compat
from ...dialect import Walked

_MARKED_BINDING = re.compile(r"^ *(\w+)(?::| =).*  # passlens (\d+)$", re.M)
_MARK = re.compile(r"(  |\n *)# passlens \d+$", re.M)


def printed(walked: Walked) -> Function:
    """Passes reuse names, and the printer tells them apart as `lv` and `lv_1`. So we have it mark each binding."""
    marks = {
        binding: f"passlens {position}"
        for position, binding in walked.bindings.items()
        if walked.nodes[position].kind is not NodeKind.FUNCTION  # a mark there would become a docstring
    }
    marked = str(walked.exprs[-1].script(obj_to_annotate=marks))
    names = [""] * len(walked.nodes)
    for name, position in _MARKED_BINDING.findall(marked):
        names[int(position)] = name
    return Function(walked.nodes, compat.without_preamble(_MARK.sub("", marked)), names)
