"""Stands before every route: the exact Host, the Origin, a credential and safe headers.

Credentials travel in the Authorization header and never in a cookie, because a browser sends
cookies to every port of a host, and so to any other local server.
"""

from typing import cast
from urllib.parse import parse_qs

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from aura.daemon.core.call import Call
from aura.daemon.core.dispatch import as_refusal
from aura.daemon.core.http_json import refusal_reply
from aura.daemon.ledger.batch import Author
from aura.daemon.server.confinement import Confinement
from aura.daemon.server.credentials import Grant
from aura.daemon.server.site import LOOPBACK, Site
from aura.schema.errors import Refused
from aura.schema.events import Channel
from aura.schema.operations import REQUEST_BYTES_MAX, request_too_large

# The page's empty shell and sign-in, besides /static/. `/` and `/hello` make their own check.
OPEN_PATHS = frozenset({"/", "/hello", "/review", "/signin"})

_CLAIMABLE_CHANNELS = (b"cli", b"library", b"mcp", b"plugin", b"hook")
_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
        b"img-src 'self' data: blob:; media-src blob:; "
        b"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    (b"cache-control", b"no-store"),
    (b"referrer-policy", b"no-referrer"),
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cross-origin-opener-policy", b"same-origin"),
]


def no_credential() -> Refused:
    return Refused(
        "no_credential",
        "This needs a credential. Programs send `Authorization: Bearer TOKEN`, with the token "
        "from `aura daemon status --json`. People run `aura open`.",
    )


def author_of(request: HTTPConnection) -> Author:
    if (author := request.scope["author"]) is None:
        raise no_credential()
    return cast(Author, author)


def confinement_of(request: HTTPConnection) -> Confinement | None:
    """Return the caller's bounds, if its credential is good for only one workspace."""
    return cast(Confinement | None, request.scope.get("confinement"))


def _is_still_there(grant: Grant, own: Call) -> bool:
    return grant.fingerprint in own.library.relocator.registry.mark_of(own.root).fingerprints()


class Guard:
    def __init__(self, app: ASGIApp, site: Site) -> None:
        self._app = app
        self._site = site
        self._hosts = {f"{name}:{site.port}".encode() for name in (LOOPBACK, "localhost")}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = False

        async def send_with_headers(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started = True
                message["headers"] = [*message.get("headers", ()), *_HEADERS]
            await send(message)

        try:
            scope["site"], scope["author"] = self._site, self._admit(scope)
            scope["app"] = self  # With this set, the router raises in place of its own replies.
            await self._app(scope, receive, send_with_headers)
        except ClientDisconnect:
            pass
        except Exception as error:
            if isinstance(error, HTTPException) and error.status_code == 405:
                allowed = (error.headers or {}).get("Allow")
                error = Refused("bad_method", f"Use {allowed} on this route.")
            if not started:
                await refusal_reply(as_refusal(error))(scope, receive, send_with_headers)

    def _admit(self, scope: Scope) -> Author | None:
        headers = dict(scope["headers"])
        host = headers.get(b"host")
        if host not in self._hosts:
            raise Refused(
                "bad_host", f"Aura answers only at {self._site.origin}. Use that address."
            )
        origin = headers.get(b"origin")
        if origin is not None and origin != b"http://" + host:
            raise Refused("bad_origin", "Only Aura's own pages may call it from a browser.")
        author = self._author(scope, headers)
        if author is None and not (
            scope["path"] in OPEN_PATHS or scope["path"].startswith("/static/")
        ):
            raise no_credential()
        if int(headers.get(b"content-length", 0)) > REQUEST_BYTES_MAX:
            raise request_too_large()
        return author

    def _author(self, scope: Scope, headers: dict[bytes, bytes]) -> Author | None:
        scheme, _, token = headers.get(b"authorization", b"").decode("latin-1").partition(" ")
        credentials, is_link = self._site.credentials, scope["path"] == "/" and not token
        if is_link:  # The view-only link, the one place for a token in an address.
            (token, *_) = parse_qs(scope["query_string"].decode("latin-1")).get("token", [""])
        elif scheme.lower() != "bearer":
            return None
        holder = credentials.holder_of(token)
        grant = None if holder else credentials.grant_of(token)
        # The links of version 0.1.0 hold the agent's token. Programs may have stored that, so it
        # stays valid for them, but opens no page.
        is_from_page = headers.get(b"sec-fetch-site") == b"same-origin"
        if not (holder or grant) or (is_link and holder) or (is_from_page and holder == "agent"):
            return None
        if holder == "browser":
            if scope["method"] != "GET" and b"origin" not in headers:
                raise Refused("bad_origin", "A browser's credential works only from Aura's pages.")
            return Author("person", "page")
        claimed = headers.get(b"aura-channel", b"")
        channel = cast(Channel, claimed.decode() if claimed in _CLAIMABLE_CHANNELS else "http")
        if is_link or (grant and grant.view_only):
            channel = "page"
        author = Author("person" if holder == "terminal" else "agent", channel)
        if grant:
            own = Call(self._site.library, author, grant.folder)
            if grant.view_only and not _is_still_there(grant, own):
                return None
            scope["confinement"] = Confinement(grant, own)
        return author
