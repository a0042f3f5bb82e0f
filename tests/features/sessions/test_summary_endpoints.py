"""How real endpoints and proxies behave, played by servers on loopback."""

import json
import os
import time

import pytest

from aura.daemon.features.sessions import summary_model
from aura.daemon.features.sessions.summary_model import ask, read_reply
from aura.schema.errors import Refused
from aura.schema.summaries import SummarySettings
from tests.driver import run_async
from tests.features.sessions.test_summary_model import WRITTEN, Model, endpoint

TITLE = "Check the totals"


@pytest.fixture
def server(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AURA_SUMMARY_KEY", "made-up-key")
    monkeypatch.setattr(summary_model, "RETRY_SECONDS", 0)
    monkeypatch.setattr(summary_model, "_quiet_until", {})
    with endpoint() as server:
        yield server


def summary(host):
    return run_async(ask(SummarySettings(url=f"http://{host}/v1", model="qwen3"), {}, "en"))


def said(content, ending="stop"):
    return {"choices": [{"message": {"content": content}, "finish_reason": ending}]}


def test_a_thinking_model_has_room_to_think(server):
    server.answers = [(200, {}, said(f"<think>{'Hmm {x}. ' * 900}</think>Here: {WRITTEN}"))]

    assert summary(server.host).title == TITLE
    assert server.asked[0][2]["max_tokens"] >= 4000


@pytest.mark.parametrize(
    "reply",
    [
        said("The agent was", "length"),
        said(None, "length"),
        {"content": [{"type": "text", "text": "The agent was"}], "stop_reason": "max_tokens"},
    ],
)
def test_a_reply_that_was_cut_off_is_no_summary(server, reply):
    server.answers = [(200, {}, reply)]

    with pytest.raises(Refused, match="max_output_tokens"):
        summary(server.host)


@pytest.mark.parametrize(
    "text", [f"<think>Maybe {WRITTEN}", WRITTEN[:-9], f"```json\n{WRITTEN[:9]}"]
)
def test_an_unfinished_reply_is_known_by_its_form_too(text):
    assert read_reply(text, 600).text == ""


@pytest.mark.parametrize("shape", [{"error": {"message": "X"}}, {"error": "X"}, {"detail": "X"}])
def test_the_servers_reason_is_passed_on_without_the_key(server, shape):
    reply = json.loads(json.dumps(shape).replace("X", "model qwen3 not found for made-up-key"))
    server.answers = [(404, {}, reply)]

    with pytest.raises(Refused, match=r"404 \(model qwen3 not found for …\)"):
        summary(server.host)


def test_a_key_that_the_daemon_lacks_is_named(server, monkeypatch):
    monkeypatch.delenv("AURA_SUMMARY_KEY")
    server.statuses = [401]

    with pytest.raises(Refused, match="started without AURA_SUMMARY_KEY"):
        summary(server.host)


def test_a_short_wait_is_kept(server):
    server.answers, began = [(429, {"Retry-After": "1"}, {})], time.monotonic()

    assert summary(server.host).title == TITLE
    assert time.monotonic() - began > 0.9


@pytest.mark.parametrize("wait", ["120", "Fri, 01 Jan 2100 00:00:00 GMT"])
def test_a_long_wait_holds_back_later_requests_too(server, wait):
    server.answers = [(429, {"Retry-After": wait}, {})]

    for _ in range(2):
        with pytest.raises(Refused, match="left alone"):
            summary(server.host)

    assert len(server.asked) == 1


@pytest.mark.parametrize("name", ["localhost", "127.0.0.1"])
def test_a_local_model_is_never_asked_through_a_proxy(server, monkeypatch, name):
    with endpoint() as proxy:
        monkeypatch.setenv("HTTP_PROXY", f"http://{proxy.host}")
        monkeypatch.setenv("ALL_PROXY", f"socks5://{proxy.host}")

        assert summary(f"{name}:{server.server_port}").title == TITLE

    assert proxy.asked == []


class Socks(Model):
    """Accepts a SOCKS5 request for a name, and then answers as the model itself."""

    def handle(self):
        self.rfile.read(self.rfile.read(2)[1])
        self.wfile.write(b"\x05\x00")
        self.rfile.read(self.rfile.read(5)[4] + 2)
        self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
        super().handle()


@pytest.mark.parametrize(
    ("variable", "scheme"),
    [("HTTP_PROXY", "http"), ("ALL_PROXY", "socks5"), ("all_proxy", "socks")],
)
def test_a_remote_model_is_asked_through_the_proxy(server, monkeypatch, variable, scheme):
    with endpoint(Model if scheme == "http" else Socks) as proxy:
        monkeypatch.setenv(variable, f"{scheme}://{proxy.host}")

        assert summary("model.invalid").title == TITLE

    assert proxy.asked[0][1]["host"] == "model.invalid"
