"""The two markers of this suite, and the warm processes that most tests run in."""

import subprocess
import sys
from collections import Counter

import pytest
import warm
from hypothesis.internal.conjecture import providers

from passlens.passes.engine.own_engines import OWN_ENGINES
from passlens.passes.engine.process import BOOT
from passlens.passes.trace import DialectName

# Hypothesis also draws the constants that it finds in imported modules, so a seeded test's cases would depend on the
# tests that its worker ran before. No setting turns that off.
providers._get_local_constants = providers.Constants


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: left out of `make test`; `make test-all` runs it")
    config.addinivalue_line("markers", "fresh: starts new processes, not forks of warm ones (see warm.py)")


def pytest_terminal_summary(terminalreporter):
    """Prints one line for each reason to skip, where pytest's `-rs` would print one for each test."""
    for reason, count in Counter(report.longrepr[2] for report in terminalreporter.stats.get("skipped", ())).items():
        terminalreporter.write_line(f"{reason} ({count} tests)", yellow=True)


@pytest.fixture(scope="session", autouse=True)
def warm_processes():
    programs = [(sys.executable, warm.ROOT / "app.py", "app"), (sys.executable, BOOT, "relax")]
    if (relay := OWN_ENGINES[DialectName.RELAY]).is_ready:
        programs.append((relay.python, BOOT, "relay"))
    with warm.servers(programs) as addresses, pytest.MonkeyPatch.context() as patch:
        patch.setenv(warm.SERVERS, addresses)
        patch.setattr(subprocess, "Popen", warm.Popen)
        yield


@pytest.fixture(autouse=True)
def fresh_processes(request, monkeypatch):
    if request.node.get_closest_marker("fresh"):
        monkeypatch.delenv(warm.SERVERS)
