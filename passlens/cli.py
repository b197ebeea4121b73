"""The command line. With no arguments it opens the page on an example."""

from __future__ import annotations

import functools
import importlib
import math
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from passlens import __version__
from passlens.commands.streams import guard_streams, tell
from passlens.passes.engine.signals import endings
from passlens.passes.inputs import examples as shipped
from passlens.passes.inputs.data import verify_options_of
from passlens.passes.inputs.options import Options, parse_passes, parse_shapes, parse_sizes
from passlens.passes.probe.collector import collect_rarely
from passlens.passes.trace import BadInput, DialectName
from passlens.passes.trace.files import naming_a_full_disk

if TYPE_CHECKING:
    from passlens.commands.common import Answer, ReportFlags
    from passlens.viz.reports.json.common import JsonObject

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


class Number(click.FloatRange):
    """Every comparison with NaN is false, so a range alone lets it in."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        if math.isnan(number := super().convert(value, param, ctx)):
            self.fail(f"{value} is not a number.", param, ctx)
        return number


def combined(*decorators: Decorator) -> Decorator:
    return lambda function: functools.reduce(lambda inner, decorator: decorator(inner), reversed(decorators), function)


def _command(name: str) -> Any:
    """Imports only this command's module, so that the command line starts quickly."""
    return getattr(importlib.import_module(f"passlens.commands.{name}"), name)


def _take_options(arguments: dict[str, Any]) -> Options:
    """Removes the shared options from `arguments`."""
    passes, dialect = arguments.pop("passes", None), arguments.pop("dialect", None)
    if "seed" in arguments:
        numeric = {name: arguments.pop(name) for name in ("seed", "data", "rtol", "atol")}
        is_wanted = arguments.pop("verifies", True) or any(value is not None for value in numeric.values())
        arguments["verify_options"] = verify_options_of(**numeric) if is_wanted else None
    return Options(
        passes=None if passes is None else [*parse_passes(passes)],
        shapes=parse_shapes(arguments.pop("inputs", ())),
        sizes=parse_sizes(arguments.pop("sizes", ())),
        dialect=DialectName(dialect) if dialect else None,
        **{name: arguments.pop(name) for name in Options.__dataclass_fields__ if name in arguments},
    )


def _take_sources(arguments: dict[str, Any]) -> list[str]:
    return [name for name in (arguments.pop("source"), arguments.pop("other", None)) if name is not None]


def run_command(name: str, /, **arguments: Any) -> None:
    """Runs a command that has no report, and exits with its status."""
    options = _take_options(arguments)
    sys.exit(_command(name)(options=options, **arguments))


def _take_flags(arguments: dict[str, Any]) -> ReportFlags:
    from passlens.commands.common import ReportFlags

    return ReportFlags(**{flag: arguments.pop(flag) for flag in ReportFlags.__dataclass_fields__ if flag in arguments})


def print_report(name: str, /, **arguments: Any) -> None:
    """Runs a command on its sources, and prints its answer."""
    # These bring in the engine's modules, which `view` does not wait for.
    from passlens.commands.common import Inputs
    from passlens.passes.inputs.sources import open_source

    options, flags = _take_options(arguments), _take_flags(arguments)
    inputs = Inputs([open_source(source) for source in _take_sources(arguments)], options)
    print_answer(_command(name)(inputs, flags, **arguments), flags)


def print_answer(answer: Answer[JsonObject], flags: ReportFlags) -> None:
    """As text or as JSON. Then exits with its status."""
    from passlens.commands.common import writing
    from passlens.viz.reports.json.common import to_json

    with writing("the report") as output:
        if flags.as_json:
            output.write(to_json(answer.report()))
        else:
            answer.print_text(output)
    for message in answer.messages:
        tell(message)
    sys.exit(answer.exit_status)


python = click.option("--python", envvar="PASSLENS_PYTHON", metavar="PATH", help="An interpreter with your own TVM.")
timeout = click.option(
    "--timeout", type=Number(0, min_open=True), metavar="SECONDS", help="Stop a pass that takes longer."
)
engine = combined(
    python,
    click.option("--dialect", type=click.Choice(["relay", "relax"]), help="Settles a model file, or a doubt."),
    timeout,
    click.option(
        "--fix-seconds",
        type=Number(0),
        default=Options.fix_seconds,
        help="Time for trying fixes; 0 for none.",
    ),
)
size = click.option("--size", "sizes", multiple=True, metavar="NAME=VALUE", help="The value of a symbolic size.")
pipeline = combined(
    click.option("--passes", metavar="LIST", help='TVM\'s passes, as in "FoldConstant,FuseOps(fuse_opt_level=2)".'),
    click.option("--patterns", metavar="TABLE", help="FILE.py[:NAME], or a table that TVM ships, such as dnnl."),
    click.option("--partition", metavar="WHERE:FUNCTION", help="Record this function of FILE.py or of a module."),
    click.option("--tvm-target", metavar="TARGET", help="The target that is current while passes run."),
    click.option("--opt-level", type=click.IntRange(0, 99), metavar="N", help="3 by default."),
    click.option(
        "--step", metavar="STEP", help="A number or a pass name. The last by default; for verify and reduce, all."
    ),
    click.option("--module", type=click.IntRange(1), metavar="N", help="One of the modules that a script worked on."),
    click.option("--function", metavar="NAME", help="Look at this function only."),
    click.option("--input", "inputs", multiple=True, metavar="NAME=1x3x224x224", help="The shape of a model's input."),
    size,
    engine,
    click.option("--verbose", is_flag=True, help="Show what TVM writes to standard error."),
)
strict = click.option("--strict", is_flag=True, help="Exit with 1 if there is any finding.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON alone.")
shows_all = click.option("--all", "shows_all", is_flag=True, help="Fold nothing away.")
report_flags = combined(as_json, shows_all, strict)
pictures = click.option(
    "--pictures/--no-pictures", default=True, help="Whether a comment has PNGs. A job summary cannot."
)
server_options = combined(
    click.option("--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="A free one by default."),
    click.option("--browser/--no-browser", default=True, help="Open the page in a browser."),
)
numeric = combined(
    click.option("--seed", type=click.IntRange(0), metavar="N", help="Of the inputs that are made up. 0 by default."),
    click.option("--data", metavar="FILE.npz", help="Inputs, by the names of the parameters."),
    click.option("--rtol", type=Number(0), help="The relative difference allowed, as in numpy.isclose."),
    click.option("--atol", type=Number(0), help="The absolute difference allowed besides."),
)
verify_flags = combined(
    click.option("--verify", "verifies", is_flag=True, help="Also execute each step, as `verify` does."), numeric
)
against = click.option("--against", metavar="STEP", help="Compare with this step, not with the one before.")
base_patterns = click.option(
    "--base-patterns", metavar="TABLE", help="Compare with what this table does to the source."
)
one_or_two = combined(click.argument("source"), click.argument("other", required=False))


@click.group(
    invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(__version__, message="%(prog)s %(version)s")
@server_options
@click.pass_context
def cli(context: click.Context, port: int, browser: bool) -> None:
    """See what TVM's passes did to a graph, and why a pattern did not match.

    A SOURCE is a Python file, a printed or serialised module, a model file, a saved trace, or an example's name.
    """
    if context.invoked_subcommand is None:
        context.invoke(view, port=port, browser=browser)


@cli.command()
@click.argument("source", required=False)
@click.argument("other", required=False)
@click.option("--op", metavar="NAME", help="Open on this operator, node or layer, and on why it is on the host.")
@click.option("--watch", is_flag=True, help="Run again when the source or the pattern file is saved.")
@server_options
@verify_flags
@pipeline
def view(**arguments: Any) -> None:
    """Open the page; with two sources, on their diff."""
    sources = _take_sources(arguments)
    run_command("view", sources=sources, **arguments)


@cli.command()
@click.argument("source")
@report_flags
@pipeline
def info(**arguments: Any) -> None:
    """List the steps, what each changed, and the findings."""
    print_report("info", **arguments)


@cli.command()
@click.argument("source")
@click.option("--pattern", metavar="NAME", help="Explain this entry only.")
@click.option("--op", metavar="NAME", help="What became of this operator, node or layer? Where is this kernel from?")
@click.option("--boundaries", is_flag=True, help="Why do fused functions and regions end where they do?")
@click.option("--require", multiple=True, metavar="NAME", help="Exit with 1 if this pattern has no match.")
@report_flags
@pipeline
def explain(boundaries: bool, pattern: str | None, require: tuple[str, ...], **arguments: Any) -> None:
    """Say why a pattern did not match, or why one of TVM's own passes did not act."""
    if not boundaries:
        print_report("explain", pattern=pattern, require=require, **arguments)
    elif pattern or require:
        raise BadInput(
            "--boundaries asks about fusion and regions, and --pattern and --require about a table. Give one."
        )
    else:
        print_report("boundaries", **arguments)


@cli.command()
@one_or_two
@click.option(
    "--at-least", type=Number(0, 100), metavar="PERCENT", help="Exit with 1 if fewer operators are offloaded."
)
@base_patterns
@report_flags
@pipeline
def coverage(**arguments: Any) -> None:
    """Say what is offloaded, and why the rest is on the host; with two sources, what changed."""
    print_report("coverage", **arguments)


@cli.command()
@click.argument("file", default="passlens.toml")
@click.option("--update", is_flag=True, help="Write this run as the new baseline.")
@click.option("-o", "--output", type=click.Path(path_type=Path), metavar="FILE.md", help="Also write a PR comment.")
@pictures
@click.option("--pictures-url", default="", metavar="URL", help="The folder in which the comment's PNGs will be.")
@click.option(
    "-j", "--jobs", type=click.IntRange(1), metavar="N", help="Models at a time. By default, one for each core."
)
@as_json
@shows_all
@click.option("--strict", is_flag=True, help="Also exit with 1 if the baseline is missing or out of date.")
@python
@timeout
def check(
    file: str, update: bool, output: Path | None, pictures: bool, pictures_url: str, jobs: int | None, **arguments: Any
) -> None:
    """Hold the models of passlens.toml against their baseline. Exits with 1 if one is worse."""
    from passlens.commands.check import CommentFile

    flags, comment = _take_flags(arguments), output and CommentFile(output, pictures, pictures_url)
    overrides = {name: value for name, value in arguments.items() if value}
    print_answer(_command("check")(file, flags, overrides, update, jobs, comment), flags)


@cli.command()
@click.argument("source")
@click.option(
    "--nodes", metavar="NAME,NAME", help="The nodes to match, as in %12,%13. By default, what the host runs most."
)
@click.option("--target", metavar="NAME", help="What the entries' names begin with. By default, as in the table.")
@report_flags
@pipeline
def suggest(**arguments: Any) -> None:
    """Print patterns as Python to paste, each with its match count on TVM."""
    print_report("suggest", **arguments)


@cli.command()
@one_or_two
@against
@report_flags
@pipeline
def diff(**arguments: Any) -> None:
    """Compare two modules, or one step with the one before. Exits with 1 if they differ."""
    print_report("diff", **arguments)


@cli.command()
@one_or_two
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Also write what `export` would.")
@numeric
@report_flags
@pipeline
def verify(**arguments: Any) -> None:
    """Find the first pass and node that change the results. Exits with 1 if any does, 3 if one is unchecked."""
    print_report("verify", **arguments)


@cli.command()
@click.argument("source")
@click.argument("arguments", nargs=-1, metavar="[-- SCRIPT_ARGS]")
@click.option("-o", "--output", required=True, type=click.Path(path_type=Path), metavar="FILE.py")
@click.option(
    "--keep",
    type=click.Choice(["failure", "numbers", "finding", "miss"]),
    help="By default, the first that the source shows.",
)
@click.option("--pattern", metavar="NAME", help="Keep a miss of this entry.")
@click.option(
    "--budget",
    type=Number(0),
    default=600,
    show_default=True,
    metavar="SECONDS",
    help="Then write the best so far.",
)
@as_json
@numeric
@pipeline
def reduce(**arguments: Any) -> None:
    """Shrink the module and the pipeline to a short file that shows the same fault on TVM alone."""
    print_report("reduce", **arguments)


@cli.command()
@one_or_two
@click.option(
    "-o", "--output", required=True, type=click.Path(path_type=Path), help=".png, .svg, .gif, .md, .html or .passlens"
)
@click.option(
    "--view",
    type=click.Choice(["graph", "diff", "explain", "numbers", "boundaries"]),
    help="graph, or diff for two sources.",
)
@click.option("--pattern", metavar="NAME", help="The entry to explain. By default, the miss that matters most.")
@click.option("--level", type=click.Choice(["model", "block", "operator"]), help="The most detail to draw.")
@click.option(
    "--select", metavar="NAME", multiple=True, help="Draw only this node, layer or operator, with its neighbours."
)
@click.option("--whole", is_flag=True, help="Draw the whole graph: in a diff, what is unchanged too.")
@click.option("--weights", is_flag=True, help="Draw weights as nodes.")
@click.option("--misses", is_flag=True, help="In a graph, mark the nodes at which patterns miss.")
@pictures
@click.option("--theme", type=click.Choice(["light", "dark"]), default="light")
@against
@base_patterns
@strict
@verify_flags
@pipeline
def export(**arguments: Any) -> None:
    """Write a picture, an animation, a comment, an offline page or a trace."""
    sources = _take_sources(arguments)
    run_command("export", sources=sources, **arguments)


@cli.command(context_settings={"allow_interspersed_args": False, "ignore_unknown_options": True})
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Save the trace, or a picture, and open no page.")
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED, metavar="SCRIPT [ARGS]...")
@strict
@server_options
@verify_flags
@size
@engine
def run(command: tuple[str, ...], **arguments: Any) -> None:
    """Record an unmodified script, or `-m MODULE`."""
    run_command("run", command=list(command), **arguments)


@cli.command()
@click.option("--repair", is_flag=True, help="Set passlens's own engines up afresh, even if they work.")
@python
def doctor(**arguments: Any) -> None:
    """Show the engines, and set up or repair passlens's own. With --python, try that TVM and say what works."""
    run_command("doctor", **arguments)


@cli.command()
@click.option("--clear", is_flag=True, help="Remove them.")
def cache(**arguments: Any) -> None:
    """Show how much room the imported models take."""
    run_command("cache", **arguments)


@cli.command()
def examples() -> None:
    """List the examples. Each name is a SOURCE."""
    for name, example in shipped.catalogue().items():
        click.echo(f"{name:20}{example.title}")
    tell(f"A back end to copy, and to try `check` on, is in {shipped.FOLDER / 'backend'}")


def main() -> None:
    collect_rarely()
    guard_streams()
    for number in endings():  # unwind, so that scratch folders are removed
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        try:
            with naming_a_full_disk():
                cli(prog_name="passlens")
        finally:
            print(end="", flush=True)
    except BadInput as error:
        click.echo(f"passlens: {error}", err=True)
        sys.exit(2)
