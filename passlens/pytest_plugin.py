"""`pytest --passlens DIR`. pytest loads this at every start, so without that option it imports nothing more."""

from __future__ import annotations

import os
import shlex
from collections.abc import Generator, Sequence

import pytest

_STATUS = pytest.StashKey[int]()


def pytest_addoption(parser: pytest.Parser) -> None:
    words = "Leave each failing test's trace of TVM's passes in DIR, and report how compared modules differ."
    parser.getgroup("passlens").addoption("--passlens", metavar="DIR", help=words)


def _as_one_word(arguments: Sequence[str]) -> list[str]:
    """`--passlens DIR` becomes `--passlens=DIR`, if DIR exists."""
    joined: list[str] = []
    for argument in arguments:
        if joined[-1:] == ["--passlens"] and os.path.exists(argument):
            joined[-1] += f"={argument}"
        else:
            joined.append(argument)
    return joined


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> Generator[None, object, None]:
    """pytest chooses its rootdir and its configuration file before it knows our option, and takes DIR for tests.

    pytest cannot choose again, so a second pytest takes over before the first has loaded any of the user's code.
    """
    invocation, added = early_config.invocation_params, shlex.split(os.environ.get("PYTEST_ADDOPTS", ""))
    arguments = [str(argument) for argument in invocation.args]
    if [*_as_one_word(added), *_as_one_word(arguments)] != [*added, *arguments]:
        with pytest.MonkeyPatch.context() as patch:
            if added:
                patch.setenv("PYTEST_ADDOPTS", shlex.join(_as_one_word(added)))
            early_config.stash[_STATUS] = pytest.main(_as_one_word(arguments), invocation.plugins)
        args.clear()
        early_config.known_args_namespace.noconftest = True
    yield


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    return config.stash.get(_STATUS, None)


def pytest_configure(config: pytest.Config) -> None:
    if folder := config.getoption("passlens"):
        if os.path.isfile(config.invocation_params.dir / folder):
            raise pytest.UsageError(f"--passlens takes a folder for the traces, and {folder} is a file.")
        from passlens.interface.failing_tests import FailingTests

        config.pluginmanager.register(FailingTests(config.invocation_params.dir / folder))
