"""Changes to a pattern, and which of them keep its purpose."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Callable, Iterable

from ...protocol.kinds import PartKind
from ...protocol.operators import DATA_MOVES, RESHAPES, short_name
from ...protocol.prose import Prose
from .pattern import Part, in_post_order

# Operators that do the same job in a pattern, by the last word of their names.
_BIASES = {"add", "bias_add"}
_RECTIFIERS = {"relu", "relu6", "clip", "leaky_relu", "leakyrelu", "prelu"}
_ACTIVATIONS = _RECTIFIERS | {"tanh", "sigmoid", "gelu", "silu"}  # alike only as a kernel's last step
_FAMILIES = (
    _BIASES,
    _RECTIFIERS,
    RESHAPES,
    {"dense", "matmul", "batch_matmul"},
    {"gelu", "gelu_tanh"},
    {"avg_pool2d", "global_avg_pool2d", "adaptive_avg_pool2d"},
    {"max_pool2d", "global_max_pool2d", "adaptive_max_pool2d"},
)


@dataclass(frozen=True)
class Edit:
    part: Part
    text: Prose
    apply: Callable[[Part], Part]  # what takes the part's place, given the part over its edited children
    # It puts other nodes in the part's place, of which the part's constraints and annotation do not speak.
    moves_node: bool = False


def are_kin(wanted: Iterable[str], found: str, is_root: bool) -> bool:
    """A pattern that takes `clip` for `nn.relu` is the same kernel. One that takes `reshape` for `erf` is not."""
    families = (*_FAMILIES, _ACTIVATIONS) if is_root else _FAMILIES
    return any({short_name(op), short_name(found)} <= family for op in wanted for family in families)


def can_be_left_out(part: Part, kept: Part, is_root: bool) -> bool:
    """A bias, a closing rectifier and a move of data are a kernel's options. Anything else is what it computes."""
    if any(child.size >= 1 for child in part.children if child is not kept):
        return False
    options = _BIASES | DATA_MOVES | (_RECTIFIERS if is_root else set())
    return not part.operators or all(short_name(op) in options for op in part.operators)


def edited(root: Part, annotated: dict[str, Part], edits: list[Edit]) -> tuple[Part, dict[str, Part]]:
    """The new root, and the parts that the annotations now name."""
    built: dict[Part, Part] = {}
    named: dict[Part, Part] = {}
    for part in in_post_order(root):
        built[part] = named[part] = unedited = part.over([built[child] for child in part.children])
        for edit in sorted((each for each in edits if each.part is part), key=lambda each: each.moves_node):
            own = built[part]
            if own is not unedited and own.kind is PartKind.ALT and not edit.moves_node:  # it refines the new branch
                built[part] = own.children[0] | edit.apply(own.children[1])
            else:
                built[part] = edit.apply(own)
            named[part] = named[part] if edit.moves_node else built[part]
    present = set(in_post_order(built[root]))
    return built[root], {key: named[part] for key, part in annotated.items() if named.get(part) in present}
