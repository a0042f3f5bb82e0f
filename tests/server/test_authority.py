"""Every route and operation, with no credential, the agent's, and a wrong Host and Origin."""

import json
import re
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import parse_qs, urlsplit

import pytest
from starlette.routing import Route

from aura.daemon.server.serving import router
from aura.daemon.server.site import Site
from aura.schema.catalog import operations
from aura.schema.daemon import MakeSignInLink
from aura.schema.home import Home
from aura.schema.operations import REQUEST_BYTES_MAX

ROUTES = [
    (method, re.sub(r"\{[^}]*\}", "base.css" if "static" in route.path else "now", route.path))
    for route in router().routes
    for method in sorted((isinstance(route, Route) and route.methods or {"GET"}) - {"HEAD"})
] + [("POST", f"/api/{name}") for name in operations()]
OPEN = {"/review", "/static/base.css"}


@pytest.fixture
def http(aura):
    status = aura.status()

    def send(method, path, body=None, token=status.token, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        if token:
            headers["Authorization"] = f"Bearer {token}"
        if isinstance(body, dict):
            body = json.dumps(
                {"workspace": str(aura.workspace), **body} if "/api/" in path else body
            )
        with closing(HTTPConnection("127.0.0.1", status.port, timeout=30)) as connection:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            response.text = response.read().decode()
        return response

    send.port, send.origin = status.port, f"http://127.0.0.1:{status.port}"
    return send


def code_of(response):
    return json.loads(response.text)["error"]["code"]


@pytest.mark.parametrize("token", [None, "wrong", "aura_browser_" + "0" * 88, "é"])
def test_every_route_but_the_shell_and_static_files_needs_a_credential(http, token):
    answers = {path: http(method, path, token=token).status for method, path in ROUTES}

    assert {path for path, status in answers.items() if status not in (401, 403)} == OPEN


@pytest.mark.parametrize("host", ["evil.example", "127.0.0.1", "127.0.0.1:1", "{}.evil.example"])
def test_every_route_checks_the_exact_host(http, host):
    host = host.format(f"127.0.0.1:{http.port}")

    assert {code_of(http(*route, Host=host)) for route in ROUTES} == {"bad_host"}


@pytest.mark.parametrize("origin", ["null", "http://127.0.0.1:1", "{}0", "{}.evil.example"])
def test_every_route_checks_the_exact_origin(http, origin):
    origin = origin.format(http.origin)

    assert {code_of(http(*route, Origin=origin)) for route in ROUTES} == {"bad_origin"}


def test_the_agents_token_opens_none_of_the_persons_operations(http):
    theirs = [name for name, each in operations().items() if each.operation.caller == "person"]

    assert {"review", "forget", "sign_in_link", "export_jsonl", "config_set"} <= {*theirs}
    assert {code_of(http("POST", f"/api/{name}", {})) for name in theirs} == {"person_only"}
    assert not any(operations()[name].operation.toolset for name in theirs)


def test_every_operation_has_a_handler_and_a_description(tmp_path):
    home = Home(tmp_path)
    home.create()

    assert set(Site(home, 1).library.app.handlers) == set(operations().values())
    assert all(request.__doc__ for request in operations().values())


def test_a_terminal_that_a_host_started_is_the_agents(aura):
    assert "#code=" in aura.ok("daemon", "start", terminal=True)["url"]
    for options in ({}, {"terminal": True, "env": {"CLAUDECODE": "1"}}):
        assert "aura_signin" not in aura.run("daemon", "start", **options).out
        assert "aura_signin" not in aura.run("open", **options).out
        assert aura.refused("review", "x", "accept", "--yes", **options)["code"] == "person_only"


def test_a_sign_in_link_works_once_and_its_token_only_from_the_page(aura, http):
    (code,) = parse_qs(urlsplit(aura.person.call(MakeSignInLink()).url).fragment)["code"]
    signed_in = http("POST", "/signin", {"code": code}, token=None, Origin=http.origin)
    token = json.loads(signed_in.text)["token"]

    assert signed_in.getheader("set-cookie") is None
    assert http("POST", "/signin", {"code": code}, token=None, Origin=http.origin).status == 401
    assert http("POST", "/api/sign_in_link", {}, token, Origin=http.origin).status == 200
    assert code_of(http("POST", "/api/sign_in_link", {}, token)) == "bad_origin"
    assert http("GET", f"/?token={token}", token=None).status == 401


def test_the_view_only_link_shows_the_page_and_how_to_sign_in(aura, http):
    link = urlsplit(aura.status().url)
    page = http("GET", f"{link.path}?{link.query}", token=None)

    assert (page.status, "View only" in page.text, "aura_" in page.text) == (200, True, False)
    assert "default-src 'none'" in page.getheader("content-security-policy")
    assert "frame-ancestors 'none'" in page.getheader("content-security-policy")


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (b"{", "bad_request"),
        (b"\xff", "bad_request"),
        (b"[" * 100_000, "bad_request"),
        ({"text": 1}, "bad_request"),
        ({"text": "\ud800"}, "bad_request"),
        ({"text": "a", "actor": "person"}, "bad_request"),
        ({"text": " "}, "empty_text"),
        ({"text": "a", "workspace": "relative"}, "bad_workspace"),
        ({"text": "a", "workspace": None}, "bad_workspace"),
    ],
    ids=range(9),
)
def test_bad_requests_get_a_clear_error(http, body, code):
    response = http("POST", "/api/record", body)

    assert (response.status, code_of(response)) == (400, code)


def test_wrong_routes_and_methods_get_the_same_shape_of_error(http):
    assert code_of(http("POST", "/api/nothing", {})) == "unknown_operation"
    assert code_of(http("GET", "/nothing")) == code_of(http("GET", "/static/..")) == "not_found"
    assert code_of(http("GET", "/api/record")) == "bad_method"


@pytest.mark.parametrize("chunked", [False, True])
def test_a_request_over_the_limit_is_refused(http, chunked):
    body = b" " * (REQUEST_BYTES_MAX + 1)

    assert http("POST", "/api/record", iter([body]) if chunked else body).status == 413


def test_the_idempotency_key_may_be_a_header(http):
    first, second = (http("POST", "/api/record", {"text": "a"}, Idempotency_Key="k") for _ in "12")

    assert (first.status, first.text) == (200, second.text)
