"""Measures every speed target as a ratio within one run, and prints the table of docs/performance.md."""

from __future__ import annotations

import sys

import click

from benchmarks import drawing, loop, opening, page, recording, verifying
from passlens.passes.probe.collector import collect_rarely

BENCHMARKS = {
    each.__name__: each
    for each in (
        drawing.picture,
        opening.reopening,
        opening.first_opening,
        page.frames,
        page.stepping,
        recording.small_file,
        recording.resnet50,
        recording.largest,
        loop.table_loop,
        verifying.verify,
        drawing.scaling,
    )
}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(BENCHMARKS)))
def main(names: tuple[str, ...]) -> None:
    """Runs the named benchmarks, or all. Exits with 1 if a target is missed."""
    print("| what | ratio | target | figures | |\n|---|---|---|---|---|")
    collect_rarely()
    missed = False
    for name in names or BENCHMARKS:
        for row in BENCHMARKS[name]():
            target = f"{'at least' if row.at_least else 'at most'} {row.target:g}"
            print(
                (
                    f"| {row.what} | {row.ratio:.3g} | {target} | "
                    f"{row.figures} | {'holds' if row.holds else '**missed**'} |"
                ),
                flush=True,
            )
            missed |= not row.holds
    sys.exit(missed)


main()
