"""Measures every target as a ratio within one run, and prints the table of docs/performance.md."""

from __future__ import annotations

import sys

import click

from benchmarks import campaign, check, editor, loop, near_misses, page, pictures, record, startup, verify
from benchmarks.measure import print_table
from passlens.passes.probe.collector import collect_rarely

BENCHMARKS = {
    benchmark.__name__: benchmark
    for benchmark in (
        pictures.picture,
        startup.opening,
        page.transitions,
        page.frames,
        page.stepping,
        record.small_file,
        record.resnet50,
        record.largest,
        loop.table_loop,
        check.check,
        editor.editor,
        near_misses.quantised,
        verify.verify,
        verify.verify_memory,
        campaign.campaign,
        pictures.scaling,
    )
}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(BENCHMARKS)))
def main(names: tuple[str, ...]) -> None:
    """Runs the named benchmarks, or all. Exits with 1 if a target is missed."""
    collect_rarely()
    sys.exit(not print_table(row for name in names or BENCHMARKS for row in BENCHMARKS[name]()))


main()
