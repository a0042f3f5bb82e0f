"""Downloads one URL from permitted addresses, limiting size, time, redirects and retries."""

import asyncio
import codecs
import re
import ssl
import zlib
from collections.abc import Callable, Collection, Mapping
from contextlib import aclosing
from functools import cache
from typing import NamedTuple

import httpx

from aura.daemon.core.retry_after import seconds_to_wait
from aura.daemon.features.sources.addresses import Resolver, resolve, vetted
from aura.schema import VERSION
from aura.schema.errors import Refused

AGENT = "aura-ledger"
BODY_BYTES_MAX = 5 << 20
CONNECT_SECONDS_MAX = 4.0
TRY_SECONDS_MAX = 12.0
TOTAL_SECONDS_MAX = 24.0
REDIRECTS_MAX = 5
TRIES_MAX = 3
BACKOFF_SECONDS = 0.3
BACKOFF_SECONDS_MAX = 3.0

_TEMPORARY_STATUSES = (408, 425, 429, 500, 502, 503, 504)
_TEXT_TYPE = re.compile(r"text/.+|application/(.+\+)?(json|xml|javascript|(x-)?(yaml|gzip)|toml)")
_GZIP = b"\x1f\x8b"
# Sites often declare a subset of the encoding that they use. Browsers ignore the last few names.
_IN_BROWSERS = {
    **dict.fromkeys(("ascii", "iso8859-1"), "cp1252"),
    **dict.fromkeys(("gb2312", "gbk"), "gb18030"),
    **{"shift_jis": "cp932", "euc_kr": "cp949", "big5": "big5hkscs"},
    **dict.fromkeys(("utf-7", "unicode-escape", "raw-unicode-escape", "idna", "punycode"), "utf-8"),
}
_HEADERS = {
    "User-Agent": f"{AGENT}/{VERSION}",
    "Accept": "text/html, text/*;q=0.9, application/json;q=0.8, application/xml;q=0.8",
    "Accept-Encoding": "gzip",
}


class Unreachable(Refused):
    """A failure that may be temporary, so the caller may retry or use an old copy."""

    retry_after = 0.0


class Download(NamedTuple):
    url: str  # The URL after any redirects.
    status: int
    headers: httpx.Headers
    content_type: str
    text: str


def checked_url(written: str, base: httpx.URL | None = None) -> httpx.URL:
    try:
        url = base.join(written) if base else httpx.URL(written.strip())
        is_good = url.scheme in ("http", "https") and url.host and (url.port or 0) < 65_536
    except (httpx.InvalidURL, ValueError):
        is_good = False
    if not is_good or url.userinfo or "%" in url.host:
        raise Refused(
            "bad_url",
            f"{'The site redirected to a' if base else 'That is a'} URL that Aura does not fetch. "
            "Give an http or https URL with no user name or password.",
        )
    return url.copy_with(fragment=None)


@cache
def _tls() -> ssl.SSLContext:
    return httpx.create_ssl_context()


def _transport() -> httpx.AsyncBaseTransport:
    return httpx.AsyncHTTPTransport(verify=_tls())


def _too_large(url: httpx.URL) -> Refused:
    return Refused(
        "too_large", f"{url} is larger than {BODY_BYTES_MAX:,} bytes. Fetch a smaller page."
    )


def _unsupported(url: httpx.URL, content_type: str) -> Refused:
    return Refused(
        "unsupported_content_type", f"{url} is {content_type}, and not text. Fetch a text page."
    )


def _inflated(url: httpx.URL, body: bytes) -> bytes:
    # This accepts a gzip header or a zlib header.
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
    if len(body := inflater.decompress(body, BODY_BYTES_MAX + 1)) > BODY_BYTES_MAX:
        raise _too_large(url)
    if not inflater.eof:
        raise zlib.error("it was cut short")
    return body


def _text(url: httpx.URL, response: httpx.Response, body: bytes) -> str:
    import chardet

    coding = response.headers.get("content-encoding", "").lower()
    if coding in ("br", "zstd"):
        raise _unsupported(url, f"compressed with {coding}")
    if coding == "deflate" or body.startswith(_GZIP):
        body = _inflated(url, body)
    if body.startswith(_GZIP):  # A compressed sitemap may be compressed again on its way.
        body = _inflated(url, body)
    charset = (
        response.charset_encoding or chardet.detect(body, max_bytes=BODY_BYTES_MAX)["encoding"]
    )
    if not charset:
        raise _unsupported(url, "binary")
    return body.decode(_as_browsers_read(charset), "replace").removeprefix("\ufeff")


def _as_browsers_read(charset: str) -> str:
    try:
        "".encode(charset)
        codec = codecs.lookup(charset).name
    except (LookupError, ValueError):
        return "utf-8"
    return _IN_BROWSERS.get(codec, codec)


def _status_failure(url: httpx.URL, response: httpx.Response) -> Refused:
    answer = f"{url} answered {response.status_code}."
    if response.status_code not in _TEMPORARY_STATUSES:
        return Refused("http_error", f"{answer} Check the URL.")
    wait = seconds_to_wait(response.headers)
    when = f"in {wait:,.0f} s" if wait >= 1 else "later"
    failure = Unreachable("http_error", f"{answer} Try again {when}.")
    failure.retry_after = wait
    return failure


async def _read(url: httpx.URL, response: httpx.Response) -> Download:
    content_type = response.headers.get("content-type", "text/plain").partition(";")[0].lower()
    if not _TEXT_TYPE.fullmatch(content_type := content_type.strip()):
        raise _unsupported(url, content_type[:80])
    body = bytearray()
    async for chunk in response.aiter_raw():
        body += chunk
        if len(body) > BODY_BYTES_MAX:
            raise _too_large(url)
    text = await asyncio.to_thread(_text, url, response, bytes(body))
    return Download(str(url), response.status_code, response.headers, content_type, text)


class Downloader:
    def __init__(
        self,
        allowed: Collection[str] = (),
        resolver: Resolver = resolve,
        transport: Callable[[], httpx.AsyncBaseTransport] = _transport,
    ) -> None:
        self.allowed = allowed
        self._resolver = resolver
        self._transport = transport

    def also_allowing(self, host: str) -> "Downloader":
        return Downloader([*self.allowed, host], self._resolver, self._transport)

    async def get(
        self, url: httpx.URL, conditions: Mapping[str, str] = {}, tries: int = TRIES_MAX
    ) -> Download:
        """Return a successful response, or a 304 if the conditions show that nothing changed."""
        clock = asyncio.get_running_loop().time
        deadline, tried = clock() + TOTAL_SECONDS_MAX, 0
        while True:
            try:
                return await self._try(url, conditions, min(TRY_SECONDS_MAX, deadline - clock()))
            except Unreachable as failure:
                wait = max(BACKOFF_SECONDS * 2**tried, failure.retry_after)
                tried += 1
                if tried >= tries or wait > BACKOFF_SECONDS_MAX or clock() + wait >= deadline:
                    raise
            await asyncio.sleep(wait)

    async def _try(self, url: httpx.URL, conditions: Mapping[str, str], seconds: float) -> Download:
        try:
            async with asyncio.timeout(seconds):
                return await self._follow(url, conditions)
        except (TimeoutError, httpx.TimeoutException) as error:
            raise Unreachable("timeout", f"{url} took too long. Try again later.") from error
        except (httpx.TransportError, OSError, UnicodeError, zlib.error) as error:
            cause = str(error) or type(error).__name__
            raise Unreachable(
                "fetch_failed", f"{url} cannot be fetched ({cause}). Check the URL and the network."
            ) from error

    async def _follow(self, start: httpx.URL, conditions: Mapping[str, str]) -> Download:
        url = start
        for _ in range(REDIRECTS_MAX + 1):
            # A connection pool could reuse one host's verified connection for another host at that
            # address.
            async with (
                await asyncio.to_thread(self._transport) as transport,
                aclosing(await self._open(transport, url, conditions)) as response,
            ):
                if response.has_redirect_location:
                    url = checked_url(response.headers["location"], url)
                elif response.status_code == 304 and conditions:
                    return Download(str(url), 304, response.headers, "", "")
                elif response.is_success:
                    return await _read(url, response)
                else:
                    raise _status_failure(url, response)
        raise Refused(
            "too_many_redirects",
            f"{start} redirects more than {REDIRECTS_MAX} times. Give the page's final URL.",
        )

    async def _open(
        self, transport: httpx.AsyncBaseTransport, url: httpx.URL, conditions: Mapping[str, str]
    ) -> httpx.Response:
        """Connect to the very address that was vetted, so a second lookup cannot redirect us."""
        host = url.raw_host.decode()
        addresses = await vetted(
            host, port_of(url), self.allowed, self._resolver, has_tls=url.scheme == "https"
        )
        headers = {**_HEADERS, **conditions, "Host": url.netloc.decode()}
        extensions = {"sni_hostname": host, "timeout": {"connect": CONNECT_SECONDS_MAX}}
        failure: Exception = OSError("the name has no address")
        for address in addresses:
            pinned = url.copy_with(host=address)
            try:
                request = httpx.Request("GET", pinned, headers=headers, extensions=extensions)
                return await transport.handle_async_request(request)
            except (httpx.ConnectError, httpx.ConnectTimeout) as error:
                failure = error
        raise failure


def port_of(url: httpx.URL) -> int:
    return url.port or (443 if url.scheme == "https" else 80)
