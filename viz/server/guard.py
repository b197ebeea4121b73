"""Lets in only this user's own browser: a token, a local Host, and no other site's requests."""

from __future__ import annotations

import hmac
import re
from typing import Any

import flask
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser

_LOCAL_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self' data: blob:; script-src 'self' 'unsafe-inline'; "
    "style-src 'self' 'unsafe-inline'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",
}


class Guard:
    def __init__(self, token: str) -> None:
        self.token = token
        self.cookie = f"passlens-{hmac.digest(token.encode(), b'cookie', 'sha256').hex()[:8]}"  # cookies ignore ports

    def _is_token(self, token: str | None) -> bool:
        return hmac.compare_digest((token or "").encode(), self.token.encode())

    def _refusal(self, request: flask.Request) -> str:
        host = request.headers.get("Host", "")
        if not _LOCAL_HOST.fullmatch(host) or request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            return "passlens answers only its own page, at localhost."
        is_known = self._is_token(request.args.get("token")) or self._is_token(request.cookies.get(self.cookie))
        return "" if is_known else "Open the address that passlens printed, with its token."

    def protect(self, server: flask.Flask) -> None:
        def check() -> flask.Response | None:
            refusal = self._refusal(flask.request)
            return flask.Response(refusal, 403, mimetype="text/plain") if refusal else None

        server.before_request_funcs.setdefault(None, []).insert(0, check)

        @server.after_request
        def finish(response: flask.Response) -> flask.Response:
            response.headers.update(_HEADERS)
            if response.status_code != 403 and self._is_token(flask.request.args.get("token")):
                response.set_cookie(self.cookie, self.token, httponly=True, samesite="Lax")
            return response

    def refuse_bodies_early(self, server: Any) -> None:
        """Drops the body of a refused request. Waitress would store all of it before the app saw the request."""
        refusal = self._refusal

        class Parser(HTTPRequestParser):
            content_length: int

            def parse_header(self, header_plus: bytes) -> None:
                super().parse_header(header_plus)
                environ = {f"HTTP_{name}": value for name, value in self.headers.items()}
                has_body = self.chunked or self.content_length
                if has_body and refusal(flask.Request({**environ, "QUERY_STRING": self.query})):
                    self.body_rcv, self.content_length, self.expect_continue = None, 0, False
                    self.headers.update(CONNECTION="close", CONTENT_LENGTH="0")

        server.channel_class = type("Channel", (HTTPChannel,), {"parser_class": Parser})
