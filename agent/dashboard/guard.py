"""Who may use the dashboard: the right host name, no other site's page, and the password."""

import base64
import contextlib
import hmac
import os
import time
from collections import Counter
from collections.abc import Iterable
from ipaddress import ip_address

from aiohttp import web
from aiohttp.typedefs import Handler

MOST_GUESSES = 10  # wrong passwords from one address in a minute
USER = web.RequestKey("user", str)

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Guard:
    def __init__(self, names: Iterable[str], password: str | None) -> None:
        self._names = {"localhost", *(name.lower() for name in names)}
        self._password = password
        self._guesses: Counter[str | None] = Counter()
        self._minute = 0

    @web.middleware
    async def check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        self._check_site(request)
        request[USER] = self._check_password(request)
        response = await handler(request)
        response.headers.update(_HEADERS)
        return response

    def _check_site(self, request: web.Request) -> None:
        # Without this, a site that points its own name at this address would pass for the same origin.
        own_address = (request.get_extra_info("sockname") or [""])[0]
        try:
            host = request.url.raw_host
        except ValueError:
            host = None
        if host not in self._names and host != own_address:
            raise web.HTTPForbidden(text="Unknown host name: start the dashboard with --allow-host NAME.\n")
        if request.headers.get("Origin") not in (None, f"http://{request.host}", f"https://{request.host}"):
            raise web.HTTPForbidden(text="Requests from other origins are refused.\n")

    def _check_password(self, request: web.Request) -> str:
        """The user's name, which is theirs to choose."""
        if self._password is None:
            return ""
        if self._minute != (minute := int(time.monotonic() // 60)):
            self._minute = minute
            self._guesses.clear()
        if self._guesses[request.remote] >= MOST_GUESSES:
            raise web.HTTPTooManyRequests(text="Too many wrong passwords: wait a minute.\n")
        scheme, _, credentials = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "basic":
            with contextlib.suppress(ValueError):
                user, _, password = base64.b64decode(credentials).partition(b":")
                if hmac.compare_digest(password, os.fsencode(self._password)):
                    return user.decode(errors="replace")
            self._guesses[request.remote] += 1
        raise web.HTTPUnauthorized(headers={"WWW-Authenticate": 'Basic realm="fcwatch", charset="UTF-8"'})
