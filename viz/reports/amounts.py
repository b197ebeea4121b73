"""The words for bytes and work, and for the sizes that they rest on."""

from __future__ import annotations

import shlex
from collections.abc import Iterable

from passlens.passes.analysis.offload.amounts import ANY, Amount, UsedSize


def rounded(number: float, unit: str = "") -> str:
    """To three digits: 1.81 G, or 12.3 MB."""
    for prefix in ("", "k", "M", "G", "T"):
        if number < 999.5 or prefix == "T":
            break
        number /= 1000
    return f"{number:.3g} {prefix}{unit}".rstrip()


def amount(value: Amount, unit: str = "") -> str:
    """A rounded number, or a formula such as 4,096 × n B."""
    if not value.formula:
        return rounded(value.estimate, unit)
    return f"({value.formula}) {unit}" if unit and len(value.terms) > 1 else f"{value.formula} {unit}".rstrip()


def work_amount(work: Amount) -> str:
    """An element op is one multiply-accumulate of a product, or one element that another operator reads or writes."""
    if work.formula:
        return amount(work, "element ops")
    return f"{rounded(work.estimate)} element op{'' if work.estimate == 1 else 's'}"


def percent(part: int, whole: int) -> str:
    """Never rounds to 0% or to 100%."""
    share = 100 * part / whole if whole else 0
    return "<0.1%" if 0 < share < 0.1 else ">99.9%" if 99.9 < share < 100 else f"{share:.1f}%".replace(".0%", "%")


def share(part: Amount, whole: Amount) -> str:
    """A percentage, or "" if it depends on a size that has no value."""
    ratio = part.share_of(whole)
    return "" if ratio is None else percent(ratio.numerator, ratio.denominator)


def used_sizes(amounts: Iterable[Amount]) -> list[UsedSize]:
    sizes = {size for value in amounts for size in value.sizes}
    return sorted(sizes, key=lambda size: (size.name, size.bound_of, size.exceeded_bound))


def values_note(amounts: Iterable[Amount]) -> str:
    """Which values the symbolic sizes had, and where those came from."""
    sizes = (size for size in used_sizes(amounts) if size.value is not None)
    known = [f"{size.name} = {size.value:,} ({_source(size)})" for size in sizes]
    return f"Sizes: {', '.join(known)}." if known else ""


def size_notes(amounts: Iterable[Amount]) -> list[str]:
    listed = list(amounts)
    notes = [*filter(None, [values_note(listed)])]
    if names := [size.name for size in used_sizes(listed) if size.value is None]:
        options = " ".join(f"--size {shlex.quote(f'{name}=N')}" for name in names)
        any_size = " Each ? is a size that a type leaves open." if ANY in names else ""
        has_some = any(size.name in names and size.value is not None for size in used_sizes(listed))
        opening = "Where a figure is a formula, no value" if has_some else "No value"
        notes.append(f"{opening} is known for {', '.join(names)}.{any_size} For numbers, give {options}.")
    return notes


def _source(size: UsedSize) -> str:
    if size.exceeded_bound:
        return f"from --size; TVM plans memory for at most {size.exceeded_bound:,}"
    return f"the upper bound in @{size.bound_of}" if size.bound_of else "from --size"
