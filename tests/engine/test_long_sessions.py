"""A server that has run many times holds what it held after a few."""

import json
import time
import urllib.request
from urllib.parse import urlsplit

import psutil
import pytest
from chromium import serving
from support import RELAX, write

pytestmark = pytest.mark.slow
SOURCE = f"""{RELAX}
import os
builder, x = relax.BlockBuilder(), relax.Var("x", relax.TensorType((4, 4), "float32"))
with builder.function("main", [x]):
    for _ in range(int(open(os.path.join(os.path.dirname(__file__), "depth.txt")).read())):
        x = builder.emit(relax.op.exp(x))
    builder.emit_func_output(x)
mod = builder.get()
print("ran", file=open(__file__ + ".log", "a"))
"""


class Client:
    def __init__(self, url):
        self.address = urlsplit(url)

    def call(self, document, action, body=None):
        url = f"http://{self.address.netloc}/api/{document}/{action}{'&' if '?' in action else '?'}{self.address.query}"
        with urllib.request.urlopen(url, None if body is None else json.dumps(body).encode()) as response:
            text = response.read().decode()
        return text if response.headers.get("Passlens-Refusal") else json.loads(text)

    def after(self, document, runs):
        deadline = time.monotonic() + 60
        while (status := self.call(document, "status"))["runs"] < runs or status["progress"]:
            assert time.monotonic() < deadline, status
            time.sleep(0.01)
        assert not status["error"]
        return status

    def run_again(self, document):
        return self.after(self.call(document, "pipeline", {"passes": ["Normalize"], "opt_level": "3"})["id"], 1)["id"]

    def nodes(self, status):
        question = {"topic": "view", "view": {"step": "0"}}
        return len(self.call(status["id"], f"ask?revision={status['revision']}", question)["panes"][0]["nodes"])


@pytest.fixture
def watched(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    write(tmp_path, "depth.txt", "100")
    with serving("view", write(tmp_path, "model.py", SOURCE), "--watch") as (url, process):
        yield Client(url), psutil.Process(process.pid)


def test_threads_memory_and_files_stay_level_over_200_runs(watched, tmp_path):
    client, server = watched
    document, marks = client.after("main", 1)["id"], []
    for count in range(1, 201):
        document = client.run_again(document)
        if count in (10, 200):
            time.sleep(0.5)
            marks.append((server.num_threads(), server.num_fds(), server.memory_info().rss))
    (threads, files, memory), last = marks
    assert last[0] <= threads and last[1] <= files + 2 and last[2] < memory + 5e6, marks
    assert len(list((tmp_path / "scratch").rglob("*.passlens"))) < 100
    assert client.nodes(client.call("main", "status")) > 100


def test_a_file_that_the_source_opens_is_watched_and_old_revisions_go(watched, tmp_path):
    client, _ = watched
    first = client.after("main", 1)
    nodes = client.nodes(first)
    for more in range(1, 13):
        write(tmp_path, "depth.txt", str(100 + more))
        status = client.after("main", 1 + more)
    assert client.nodes(status) == nodes + 12
    assert len(list((tmp_path / "scratch").rglob("*.passlens"))) < 10
    assert client.nodes(first) == nodes  # a page may still show it
    time.sleep(1)
    assert client.call("main", "status")["runs"] == status["runs"], "its own log made it run again"


def test_a_run_that_the_page_has_left_catches_up_when_it_comes_back(watched, tmp_path):
    client, _ = watched
    nodes = client.nodes(client.after("main", 1))
    edited = client.run_again("main")
    write(tmp_path, "depth.txt", "101")
    assert [client.nodes(client.after(document, 2)) for document in (edited, "main")] == [nodes + 1] * 2
