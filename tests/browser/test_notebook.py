"""The example notebook, executed by Jupyter and then opened."""

import json
import re

import pytest
from installed import THEIRS, run_in, uv, wheel
from playwright.sync_api import expect
from support import ROOT

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def executed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jupyter")
    python, packages, _ = THEIRS["relax"]
    uv("venv", "--no-project", "--python", python, folder)
    uv("pip", "install", "--python", folder, *packages.split(), "ipykernel", "nbconvert", wheel(tmp_path_factory))
    arguments = ["--to", "notebook", "--execute", "--output-dir", folder, ROOT / "examples/notebook.ipynb"]
    result = run_in(folder, "jupyter-nbconvert", *arguments)
    assert result.returncode == 0, result.stderr
    cells = json.loads((folder / "notebook.ipynb").read_text())["cells"]
    return [output["data"] for cell in cells for output in cell.get("outputs", ()) if "data" in output]


def opened(page, path, markup):
    path.write_text(f'<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,">{markup}')
    page.goto(path.as_uri())


def test_each_result_is_a_page_of_its_own(page, executed, tmp_path):
    explained, fields, recorded = executed
    assert "astype" in "".join(fields["text/plain"])
    opened(page, tmp_path / "outputs.html", "".join([*explained["text/html"], *recorded["text/html"]]))
    first, second = (page.frame_locator("iframe").nth(position) for position in range(2))
    expect(first.locator("#caption")).to_contain_text("astype")
    expect(page.locator("img").first).to_be_hidden()
    expect(second.locator('[data-step][aria-current="true"]')).to_be_visible()
    assert page.evaluate("scrollY") == 0
    first.locator('[data-step="0"] b').click()
    expect(first.locator('[data-step="0"]')).to_have_attribute("aria-current", re.compile("."))
    expect(second.locator("body")).to_contain_text("FuseOps")


def test_without_its_frame_a_result_is_a_picture(page, executed, tmp_path):
    markup = re.sub("<iframe.*</iframe>", "", "".join(executed[0]["text/html"]), flags=re.S)
    opened(page, tmp_path / "untrusted.html", markup)
    assert page.locator("img").evaluate("(image) => image.naturalWidth") > 500
    assert "".join(executed[0]["image/png"]).startswith("iVBOR")
