"""Lets in only this user's own browser: a token, a local Host, and no other site's requests."""

from __future__ import annotations

import hmac
import re

import flask

_LOCAL_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self' data: blob:; script-src 'self' 'unsafe-inline'; "
    "style-src 'self' 'unsafe-inline'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",
}


def guard(server: flask.Flask, token: str) -> None:
    cookie = f"passlens-{hmac.digest(token.encode(), b'cookie', 'sha256').hex()[:8]}"  # cookies ignore ports

    def is_token(given: str | None) -> bool:
        return hmac.compare_digest((given or "").encode(), token.encode())

    def check() -> flask.Response | None:
        request = flask.request
        host = request.headers.get("Host", "")
        if not _LOCAL_HOST.fullmatch(host) or request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            return flask.Response("passlens answers only its own page, at localhost.", 403, mimetype="text/plain")
        if not (is_token(request.args.get("token")) or is_token(request.cookies.get(cookie))):
            return flask.Response("Open the address that passlens printed, with its token.", 403, mimetype="text/plain")
        return None

    server.before_request_funcs.setdefault(None, []).insert(0, check)

    @server.after_request
    def finish(response: flask.Response) -> flask.Response:
        response.headers.update(_HEADERS)
        if response.status_code != 403 and is_token(flask.request.args.get("token")):
            response.set_cookie(cookie, token, httponly=True, samesite="Lax")
        return response
