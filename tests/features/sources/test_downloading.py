"""Every request here goes to our own loopback server, or to a transport that opens no socket."""

import asyncio
import gzip
import threading
from contextlib import suppress
from functools import partial

import httpx
import pytest

from aura.daemon.features.sources import downloading, fetching
from aura.daemon.features.sources.downloading import BODY_BYTES_MAX, Downloader, checked_url
from aura.daemon.features.sources.fetching import Fetcher
from aura.daemon.features.sources.page_copies import Copies
from aura.schema.errors import Refused
from tests.driver import run_async

PUBLIC = "93.184.215.14"
NOT_PUBLIC = (
    *("127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.0.7", "100.64.0.1"),
    *("0.0.0.0", "224.0.0.1", "192.0.0.99", "::1", "::", "fe80::1", "fc00::1", "fec0::1"),
    *("ff0e::1", "::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::"),
)


class Pretend:
    """A resolver that answers from a table, and a transport that only notes what it was asked."""

    def __init__(self, names, redirect=None):
        self.names, self.redirect, self.requests = names, redirect, []

    async def resolve(self, host):
        return self.names[host].pop(0)

    def answer(self, request):
        self.requests.append(request)
        if self.redirect and len(self.requests) == 1:
            return httpx.Response(302, headers={"location": self.redirect})
        return httpx.Response(200, stream=httpx.ByteStream(b"text"))

    def get(self, url, allowed=()):
        downloader = Downloader(allowed, self.resolve, lambda: httpx.MockTransport(self.answer))
        return run_async(downloader.get(checked_url(url)))


def code_of(work):
    with pytest.raises(Refused) as refused:
        work()
    return refused.value.code


@pytest.fixture
def get(site, tmp_path, monkeypatch):
    monkeypatch.setattr(downloading, "BACKOFF_SECONDS", 0.001)
    fetcher = Fetcher(Downloader([site.host]), Copies(tmp_path / "ledger.db"))

    def get(path, **options):
        return run_async(fetcher.get(site.url + path, **options))

    get.fetcher = fetcher
    return get


@pytest.mark.parametrize("address", NOT_PUBLIC)
def test_an_address_that_is_not_public_is_refused_at_every_hop(address):
    written = f"[{address}]" if ":" in address else address
    names = {"inner.example": [[PUBLIC, address]] * 2, "outer.example": [[PUBLIC]] * 2}

    for url in (f"http://{written}/", "http://inner.example/"):
        direct, redirected = Pretend(names), Pretend(names, redirect=url)
        assert code_of(partial(direct.get, url)) == "private_address"
        assert code_of(partial(redirected.get, "http://outer.example/")) == "private_address"
        assert [each.url.host for each in direct.requests + redirected.requests] == [PUBLIC]


@pytest.mark.parametrize(
    ("url", "known_name_is_at", "is_fetched"),
    [
        ("https://docs.example/", "198.18.0.2", True),
        ("http://docs.example/", "198.18.0.2", False),
        ("https://198.19.0.7/", "198.18.0.2", False),
        ("https://intranet/", "198.18.0.2", False),
        ("https://docs.example/", PUBLIC, False),
    ],
)
def test_behind_a_fake_ip_proxy_a_name_is_fetched_over_tls(site, url, known_name_is_at, is_fetched):
    site.pages["/"], wanted = "hello", []

    async def resolve(host):
        return [known_name_is_at] if host == "example.com" else ["fc00::7", "198.19.0.7"]

    class Tunnel(httpx.AsyncHTTPTransport):
        """Plays the proxy: whatever the address, the request goes to our own server."""

        async def handle_async_request(self, request):
            wanted.append((request.url.host, request.extensions["sni_hostname"]))
            return await super().handle_async_request(httpx.Request("GET", site.url))

    def get():
        return run_async(Downloader((), resolve, Tunnel).get(checked_url(url)))

    if is_fetched:
        assert (get().text, wanted) == ("hello", [("198.19.0.7", "docs.example")])
    else:
        assert (code_of(get), wanted) == ("private_address", [])


def test_the_connection_goes_to_the_address_that_was_checked():
    rebinding = Pretend({"docs.example": [[PUBLIC], ["127.0.0.1"]]})

    got = rebinding.get("https://docs.example:8443/a?b#c")

    (request,) = rebinding.requests
    assert str(request.url) == f"https://{PUBLIC}:8443/a?b"
    assert request.headers["host"] == "docs.example:8443"
    assert request.extensions["sni_hostname"] == "docs.example"
    assert (got.url, got.text) == ("https://docs.example:8443/a?b", "text")


@pytest.mark.parametrize(
    ("allowed", "url", "is_allowed"),
    [
        ("Wiki.Example", "http://wiki.example:81/", True),
        ("wiki.example:443", "https://wiki.example/", True),
        ("wiki.example:443", "http://wiki.example/", False),
        ("example", "http://wiki.example/", False),
        ("[fc00::1]:80", "http://[fc00::1]/", True),
    ],
)
def test_the_person_allows_one_host_or_one_port_of_it(allowed, url, is_allowed):
    pretend = Pretend({"wiki.example": [["10.0.0.5"]]})

    with suppress(Refused):
        pretend.get(url, [allowed])

    assert len(pretend.requests) == is_allowed


def test_a_real_connection_uses_the_injected_address_and_the_real_name(site):
    site.pages["/"] = "hello"
    pretend, name = Pretend({"docs.example": [["127.0.0.1"]]}), f"docs.example:{site.server_port}"

    got = run_async(Downloader([name], pretend.resolve).get(checked_url(f"http://{name}/")))

    assert (got.text, site.asked[0][1]["Host"]) == ("hello", name)


@pytest.mark.parametrize(
    "url",
    [
        "file:///a",
        "ftp://a.example/",
        "http://u:p@a.example/",
        "a.example",
        "http://[",
        "http://a.example:99999/",
    ],
)
def test_only_plain_http_urls_are_fetched_or_followed(url):
    assert code_of(lambda: Pretend({}).get(url)) == "bad_url"
    if ":" in url:
        hop = Pretend({"b.example": [[PUBLIC]]}, redirect=url)
        assert code_of(lambda: hop.get("http://b.example/")) == "bad_url"


def test_five_redirects_are_followed_and_a_sixth_is_not(site, get):
    site.pages = {f"/{n}": (301, {"Location": f"/{n - 1}"}, "") for n in range(1, 7)} | {
        "/0": "end"
    }

    assert get("/5").copy.final_url == f"{site.url}/0"
    assert code_of(lambda: get("/6")) == "too_many_redirects"


@pytest.mark.parametrize(
    ("page", "code", "requests"),
    [
        ((404, {}, ""), "http_error", 1),
        ((503, {}, ""), "http_error", 3),
        ((429, {"Retry-After": "60"}, ""), "http_error", 1),
        ((429, {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}, ""), "http_error", 1),
        ((429, {"Retry-After": "Sun Nov  6 08:49:37 1994"}, ""), "http_error", 3),
        ((429, {"Retry-After": "soon"}, ""), "http_error", 3),
        ((200, {"Content-Type": "image/png"}, ""), "unsupported_content_type", 1),
        (lambda _: b"a" * (BODY_BYTES_MAX + 1), "too_large", 1),
        (
            lambda _: (200, {"Content-Encoding": "gzip"}, gzip.compress(b"a" * (6 << 20))),
            "too_large",
            1,
        ),
        ((200, {"Content-Length": "99"}, "cut short"), "fetch_failed", 3),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(b"short")[:-9]), "fetch_failed", 3),
        ((200, {"Content-Encoding": "br"}, "unasked"), "unsupported_content_type", 1),
    ],
    ids=[
        *("missing", "busy", "later", "date", "past date", "no date"),
        *("image", "large", "inflating", "cut", "cut gzip", "brotli"),
    ],
)
def test_limits_are_kept_and_only_passing_failures_are_tried_again(site, get, page, code, requests):
    site.pages["/"] = page

    assert (code_of(lambda: get("/")), len(site.asked)) == (code, requests)


def test_a_second_try_can_succeed(site, get):
    site.pages["/"] = lambda _: "now" if len(site.asked) > 1 else (502, {}, "")

    assert get("/").copy.text == "now"


def test_a_site_that_never_answers_times_out(site, get, monkeypatch):
    monkeypatch.setattr(downloading, "TRY_SECONDS_MAX", 0.05)
    released = threading.Event()
    site.pages["/"] = lambda _: released.wait() and ""

    code = code_of(lambda: get("/"))
    released.set()

    assert code == "timeout"


@pytest.mark.parametrize(
    "page",
    [
        (200, {"Content-Type": "text/html; charset=GBK"}, "<p>中文</p>".encode("gbk")),
        (200, {"Content-Type": "text/html"}, '<meta charset="gbk"><p>中文</p>'.encode("gbk")),
        (200, {"Content-Encoding": "gzip"}, gzip.compress("\ufeff<p>中文</p>".encode())),
        (200, {"Content-Type": "text/html"}, f"{'a ' * 200_000}<p>中文</p>"),
        (200, {"Content-Type": "text/html; charset=gb2312"}, "镕<p>中文</p>".encode("gbk")),
        (200, {"Content-Type": "text/html; charset=utf-7"}, "+2AA-<p>中文</p>"),
    ],
    ids=["header", "meta", "gzip", "late", "subset", "unknown to browsers"],
)
def test_the_text_is_decoded_as_the_site_declares(site, get, page):
    site.pages["/"] = page

    assert get("/").copy.text.endswith("<p>中文</p>")


def test_a_copy_is_reused_then_revalidated_then_served_with_its_date(site, get, monkeypatch):
    def page(request):
        return (304 if request.headers["If-None-Match"] == '"1"' else 200, {"ETag": '"1"'}, "one")

    site.pages["/"] = page
    first, second = get("/"), get("/")
    assert (first.cached, second.cached, len(site.asked)) == (False, True, 1)

    monkeypatch.setattr(fetching, "FRESH_MS", 0)
    checked = get("/")
    assert (checked.cached, checked.copy.name, len(site.asked)) == (True, first.copy.name, 2)

    site.pages["/"] = "two"
    changed = get("/")
    assert (changed.copy.text, changed.cached) == ("two", False)

    site.shutdown()
    site.server_close()
    offline = get("/")
    assert (offline.stale, offline.copy) == (True, changed.copy)


def test_a_page_that_is_gone_or_forbids_storing_is_not_served_from_a_copy(site, get):
    site.pages = {"/gone": "here", "/private": (200, {"Cache-Control": "no-store"}, "a")}
    get("/gone"), get("/private")
    del site.pages["/gone"]

    assert code_of(lambda: get("/gone", refresh=True)) == "http_error"
    assert not get("/private").cached


def test_simultaneous_requests_share_one_download(site, get):
    site.pages["/"] = (200, {"Cache-Control": "no-store"}, "a")

    async def five():
        return await asyncio.gather(*(get.fetcher.get(f"{site.url}/#{n}") for n in range(5)))

    assert (len(run_async(five())), len(site.asked)) == (5, 1)
