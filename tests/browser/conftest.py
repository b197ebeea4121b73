import contextlib
import functools
import os

import pytest
from chromium import chromium, faults_of, find_chromium, find_firefox, firefox, serving
from playwright.sync_api import expect
from support import BLOCKS, cli, slow

expect.set_options(timeout=60_000)


BROWSERS = {"chromium": (find_chromium, chromium), "firefox": (find_firefox, firefox)}


@pytest.fixture(scope="module", params=["chromium", slow("firefox")])
def browser(request):
    find, launched = BROWSERS[request.param]
    if not find():
        if os.environ.get("CI"):
            pytest.fail(f"CI must have {request.param}")
        pytest.skip(f"{request.param} is not on PATH, so the page was not tested in it")
    with launched() as running:
        yield running


@pytest.fixture
def page(browser):
    clipboard = ["clipboard-read", "clipboard-write"] if browser.browser_type.name == "chromium" else []
    context = browser.new_context(viewport={"width": 1280, "height": 720}, permissions=clipboard)
    context.set_default_timeout(60_000)
    page = context.new_page()
    faults = faults_of(page)
    yield page
    context.close()
    assert faults == []


@pytest.fixture(scope="session")
def recorded(tmp_path_factory):
    """Gives a model's trace, with its offline file beside it."""

    @functools.cache
    def record(model):
        trace = tmp_path_factory.mktemp(model.stem) / f"{model.stem}.passlens"
        assert cli("export", model, "-o", trace).returncode == 0
        assert cli("export", trace, "-o", trace.with_suffix(".html")).returncode == 0
        return trace

    return record


@pytest.fixture(scope="session")
def blocks(recorded):
    return recorded(BLOCKS)


@pytest.fixture(params=[slow("served"), "offline"])
def address_of(request, recorded):
    """Gives the address of a model's page, as `opened` takes it."""
    with contextlib.ExitStack() as stack:

        def address(model):
            if request.param == "offline":
                return [recorded(model).with_suffix(".html").as_uri()]
            return stack.enter_context(serving("view", recorded(model)))

        yield address


@pytest.fixture(scope="module")
def served(blocks):
    with serving("view", blocks) as running:
        yield running


@pytest.fixture(params=[slow("served"), "offline"])
def either(request, blocks):
    """The page's address, as `opened` takes it."""
    return request.getfixturevalue("served") if request.param == "served" else [blocks.with_suffix(".html").as_uri()]
