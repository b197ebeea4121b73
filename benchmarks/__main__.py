"""Measures every speed target as a ratio within one run, and prints the table of docs/performance.md."""

from __future__ import annotations

import sys

import click

from benchmarks import loop, page, pictures, record, startup, verify
from passlens.passes.probe.collector import collect_rarely

BENCHMARKS = {
    benchmark.__name__: benchmark
    for benchmark in (
        pictures.picture,
        startup.reopening,
        startup.first_opening,
        page.frames,
        page.stepping,
        record.small_file,
        record.resnet50,
        record.largest,
        loop.table_loop,
        verify.verify,
        pictures.scaling,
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
            outcome = "holds" if row.holds else "**missed**"
            print(f"| {row.what} | {row.ratio:.3g} | {target} | {row.figures} | {outcome} |", flush=True)
            missed |= not row.holds
    sys.exit(missed)


main()
