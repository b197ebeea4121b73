"""Edits to a pattern, and which edits leave it describing the same kernel."""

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
    apply: Callable[[Part], Part]  # gets the part with its children already edited, and returns its replacement
    # The edit lets another node stand in the part's place. Constraints and annotations stay on the original part.
    moves_node: bool = False


def is_interchangeable(wanted: Iterable[str], found: str, is_root: bool) -> bool:
    """Whether `found` does the job of a wanted operator: `clip` for `nn.relu` does, `reshape` for `erf` does not."""
    families = (*_FAMILIES, _ACTIVATIONS) if is_root else _FAMILIES
    return any({short_name(op), short_name(found)} <= family for op in wanted for family in families)


def can_be_left_out(part: Part, kept: Part, is_root: bool) -> bool:
    """Whether a part may be made optional: only a bias, a final rectifier or a data movement may."""
    if any(child.size >= 1 for child in part.children if child is not kept):
        return False
    options = _BIASES | DATA_MOVES | (_RECTIFIERS if is_root else set())
    return not part.operators or all(short_name(op) in options for op in part.operators)


def edited(root: Part, annotated: dict[str, Part], edits: list[Edit]) -> tuple[Part, dict[str, Part]]:
    """Applies the edits. Returns the new root, and the parts that the annotations now name."""
    built: dict[Part, Part] = {}
    named: dict[Part, Part] = {}
    for part in in_post_order(root):
        built[part] = named[part] = unedited = part.with_children([built[child] for child in part.children])
        for edit in sorted((edit for edit in edits if edit.part is part), key=lambda edit: edit.moves_node):
            current = built[part]
            if current is not unedited and current.kind is PartKind.ALT and not edit.moves_node:
                built[part] = current.children[0] | edit.apply(current.children[1])  # refine the added branch
            else:
                built[part] = edit.apply(current)
            named[part] = named[part] if edit.moves_node else built[part]
    present = set(in_post_order(built[root]))
    return built[root], {key: named[part] for key, part in annotated.items() if named.get(part) in present}
