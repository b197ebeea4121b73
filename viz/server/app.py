"""The HTTP server on loopback: the page, and the routes that its scripts call."""

from __future__ import annotations

import functools
import logging
import secrets
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

import flask
import msgspec
import waitress
from werkzeug.middleware.dispatcher import DispatcherMiddleware

from passlens.passes.trace import BadInput
from passlens.viz.page.browser import open_file, readable_folder
from passlens.viz.page.editor_messages import EditRequest, FixRequest, PythonRequest, TableRequest
from passlens.viz.page.messages import PipelineRequest, Question, ShapesRequest, SuggestRequest, Topic, TourRequest
from passlens.viz.page.shell import ASSETS, page_html
from passlens.viz.server.document import Document
from passlens.viz.server.guard import Guard
from passlens.viz.server.workspace import MAX_UPLOAD, Workspace
from passlens.viz.theme import font_file

if TYPE_CHECKING:
    from passlens.viz.server.edited_documents import EditedDocuments

MAX_QUESTION = 1 << 20
CHARTS = "/charts"
BROWSER_SECONDS = 5  # how long to wait for a browser to start
READING_SECONDS = 0.5  # how long a page needs to fetch an error


def create_app(workspace: Workspace, guard: Guard) -> DispatcherMiddleware:
    server = flask.Flask(__name__, static_folder=ASSETS, static_url_path="/assets")
    guard.protect(server)
    _add_routes(server, workspace)

    @functools.cache
    def charts() -> flask.Flask:
        from passlens.viz.server.dash_app import charts_server  # Dash takes longer to import than a picture to appear

        mounted = charts_server(workspace, CHARTS)
        guard.protect(mounted)
        return mounted

    return DispatcherMiddleware(server, {CHARTS: lambda environ, start: charts()(environ, start)})


def _add_routes(server: flask.Flask, workspace: Workspace) -> None:
    request = flask.request

    def body() -> bytes:
        if (request.content_length or 0) > MAX_QUESTION:
            raise BadInput("The request is too long.")
        return request.get_data()

    @server.errorhandler(BadInput)
    @server.errorhandler(msgspec.DecodeError)
    def refuse(error: Exception) -> flask.Response:
        """Sends the message for the user with status 200: the browser would log an error status as a fault."""
        return flask.Response(str(error), mimetype="text/plain", headers={"Passlens-Refusal": "1"})

    @server.errorhandler(RecursionError)
    def refuse_depth(_: Exception) -> flask.Response:
        return refuse(BadInput("That is nested too deeply to be read."))

    @server.get("/")
    def page() -> str:
        return page_html()

    @server.get("/font.ttf")
    def font() -> flask.Response:
        return flask.send_file(font_file(), max_age=86400)

    @server.get("/api/<key>/status")
    def status(key: str) -> dict[str, Any]:
        return workspace.follow(workspace.document(key)).status()

    @server.post("/api/<key>/ask")
    def ask(key: str) -> flask.Response:
        question = msgspec.json.decode(body(), type=Question)
        data = workspace.answer(workspace.document(key), request.args.get("revision", type=int), question)
        return flask.Response(
            data, mimetype="application/octet-stream" if question.topic is Topic.EXPORT else "application/json"
        )

    @server.post("/api/<key>/tour")
    def tour(key: str) -> flask.Response:
        wanted = msgspec.json.decode(body(), type=TourRequest)
        data = workspace.tour(workspace.document(key), request.args.get("revision", type=int), wanted)
        return flask.Response(data, mimetype="application/json")

    @server.post("/api/<key>/stop")
    def stop(key: str) -> dict[str, Any]:
        document = workspace.document(key)
        if runner := document.runner:
            runner.stop()
        return document.status()

    @server.post("/api/<key>/pipeline")
    def run_again(key: str) -> dict[str, Any]:
        pipeline = msgspec.json.decode(body(), type=PipelineRequest)
        return workspace.run_again(workspace.document(key), pipeline).status()

    @functools.cache
    def edited() -> EditedDocuments:
        from passlens.viz.server.edited_documents import EditedDocuments

        return EditedDocuments(workspace)

    @server.post("/api/<key>/table")
    def table(key: str) -> flask.Response:
        from passlens.viz.server.editing import table_payload

        payload = table_payload(workspace.document(key), msgspec.json.decode(body(), type=TableRequest).step)
        return flask.Response(msgspec.json.encode(payload), mimetype="application/json")

    @server.post("/api/<key>/edit")
    def edit(key: str) -> dict[str, Any]:
        return edited().edit(workspace.document(key), msgspec.json.decode(body(), type=EditRequest)).status()

    @server.post("/api/<key>/fix")
    def fix(key: str) -> dict[str, Any]:
        revision, wanted = request.args.get("revision", 0, type=int), msgspec.json.decode(body(), type=FixRequest)
        return edited().apply_fix(workspace.document(key), revision, wanted).status()

    @server.post("/api/<key>/python")
    def python(key: str) -> dict[str, Any]:
        from passlens.viz.server.editing import as_python

        return msgspec.to_builtins(as_python(workspace.document(key), msgspec.json.decode(body(), type=PythonRequest)))

    @server.post("/api/<key>/suggest")
    def suggest(key: str) -> dict[str, Any]:
        wanted = msgspec.json.decode(body(), type=SuggestRequest)
        return msgspec.to_builtins(workspace.recorder.suggest(workspace.document(key), wanted))

    @server.post("/api/<key>/example")
    def example(key: str) -> dict[str, Any]:
        return workspace.open_example(request.args.get("name", "")).status()

    @server.post("/api/<key>/upload")
    def upload(key: str) -> dict[str, Any]:
        name = request.args.get("name", "upload")[:200]
        return workspace.open_upload(name, request.stream, bool(request.args.get("table"))).status()

    @server.post("/api/<key>/shapes")
    def shapes(key: str) -> dict[str, Any]:
        return workspace.open_with_shapes(msgspec.json.decode(body(), type=ShapesRequest)).status()


def serve(workspace: Workspace, document: Document, port: int, browser: bool, needs_source: bool) -> int:
    """Serves until Ctrl-C. With `needs_source`, a source that fails to load ends it, once the page has the error."""
    guard = Guard(secrets.token_hex(24))
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    try:
        server: Any = waitress.create_server(
            create_app(workspace, guard), host="127.0.0.1", port=port, threads=12, max_request_body_size=MAX_UPLOAD
        )
    except OSError as error:
        raise BadInput(
            f"cannot listen on port {port}: {error.strerror}. Leave out --port to take a free one."
        ) from None
    guard.refuse_bodies_early(server)
    threading.Thread(target=server.run, daemon=True).start()
    url = f"http://127.0.0.1:{server.effective_port}/?token={guard.token}"
    print(f"passlens is at {url}", flush=True)
    workspace.announce("Ctrl-C stops it.")
    with _in_browser(url) if browser else nullcontext():
        try:
            if needs_source and not document.is_watched:
                _require_loaded(workspace, document, BROWSER_SECONDS if browser else 0)
        except KeyboardInterrupt:
            return 0
        return _until_interrupted(workspace, document)


@contextmanager
def _in_browser(url: str) -> Iterator[None]:
    """Opens the URL through a redirect file, which keeps the token off a command line that others can list."""
    redirect = readable_folder() / "open.html"
    try:
        redirect.write_text(f'<meta http-equiv="refresh" content="0;url={url}"><a href="{url}">Open passlens</a>')
        threading.Thread(target=open_file, args=(redirect,), daemon=True).start()
        yield
    finally:
        shutil.rmtree(redirect.parent, ignore_errors=True)


def _until_interrupted(workspace: Workspace, document: Document) -> int:
    while True:
        try:
            time.sleep(3600)
        except KeyboardInterrupt:
            if not document.loaded.is_set() or not workspace.stop_recordings():
                return 0
            workspace.announce("Stopped the running pass. Ctrl-C again stops passlens.")


def _require_loaded(workspace: Workspace, document: Document, browser_seconds: float) -> None:
    document.loaded.wait()
    error = document.error or document.bad_step
    if not error or document.was_stopped:
        return
    document.error = f"{error}\npasslens has ended. Start it again once that is mended."
    until = time.monotonic() + browser_seconds
    while not workspace.followed and time.monotonic() < until:
        time.sleep(0.05)
    if workspace.followed:
        time.sleep(READING_SECONDS)
    raise BadInput(error)
