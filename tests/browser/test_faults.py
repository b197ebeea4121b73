"""A fault in the page fails a browser test. But a test stops its server first, perhaps halfway through an answer."""

import pytest
from chromium import faults_of, opened, serving, settled
from support import TRACES


@pytest.mark.slow
def test_a_fault_counts_for_as_long_as_the_server_runs(browser):
    with browser.new_context() as context:
        page = context.new_page()
        faults = faults_of(page)
        for turn in ("first", "second"):
            with serving("view", TRACES / "version-1.passlens") as server:
                opened(page, server)
                page.evaluate("(text) => console.error(text)", turn)
                settled(page)
            page.evaluate("fetch('/api/main/status').catch(() => console.error('no server'))")
            settled(page)
    assert faults == ["first", "second"]
