import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

import pytest
from playwright.sync_api import expect

from aura.daemon.features.sessions.summary_limits import Allowance, Thinking
from aura.daemon.features.sessions.summary_model import clipped, read_reply
from aura.schema.capture import ImportSession
from aura.schema.errors import Refused
from aura.schema.ledger import Forget
from aura.schema.settings import SetConfig
from aura.schema.summaries import SummariseStep
from tests.driver import Person
from tests.features.sources.documentation import serving
from tests.logs import Claude

WRITTEN = json.dumps({"title": "Check the totals", "summary": "The mock model wrote this."})


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.asked.append((self.path, self.headers, body))
        if self.server.answers:
            status, headers, reply = self.server.answers.pop(0)
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())
            return
        anthropic = {"content": [{"type": "text", "text": WRITTEN}]}
        openai = {"choices": [{"message": {"content": WRITTEN}}]}
        self.send_response(self.server.statuses.pop(0) if self.server.statuses else 200)
        self.end_headers()
        self.wfile.write(json.dumps(anthropic if "messages" in self.path else openai).encode())

    def log_message(self, *arguments):
        pass


@contextmanager
def endpoint(handler=Model):
    with serving(handler) as server:
        server.asked, server.statuses, server.answers = [], [], []
        server.host = f"127.0.0.1:{server.server_port}"
        yield server


@pytest.fixture
def model(fresh, tmp_path):
    with endpoint() as server:
        (tmp_path / "key").write_bytes(b"made-up-key\n")
        url = f"http://127.0.0.1:{server.server_port}/v1"
        for name, value in {"url": url, "model": "small", "key_file": tmp_path / "key"}.items():
            fresh.person.call(SetConfig(key=f"summaries.{name}", value=str(value)))
        log = Claude().prompt("Fix the totals")
        for number in range(25):
            log.bash(f"pytest {number}", "passed", thought=f"Suspect{number}x. " + "Hmm. " * 40)
        fresh.agent.call(ImportSession(path=str(log.save(tmp_path / "log.jsonl"))))
        server.step = fresh.ok("search", "Suspect0x")["hits"][0]["id"]
        yield server


@pytest.mark.parametrize(
    ("api", "path", "header"),
    [
        ("openai", "/v1/chat/completions", "authorization"),
        ("anthropic", "/v1/messages", "x-api-key"),
    ],
)
def test_a_step_is_summarised_once_after_a_retry_and_stays_off_the_chain(
    fresh, model, api, path, header
):
    fresh.person.call(SetConfig(key="summaries.api", value=api))
    events, model.statuses = fresh.ok("verify")["events"], [503]
    request = SummariseStep(id=model.step, language="zh-CN")

    def ask(_):
        with Person(fresh.workspace, home=fresh.home.root) as person:
            return person.call(request).title

    with ThreadPoolExecutor() as pool:
        assert set(pool.map(ask, range(3))) == {"Check the totals"}

    assert fresh.person.call(request).cached and len(model.asked) == 2
    asked_at, headers, body = model.asked[1]
    assert (asked_at, headers[header].split()[-1]) == (path, "made-up-key")
    assert all(part in str(body) for part in ("zh-CN", "Fix the totals", "Suspect0x", "passed"))
    assert fresh.ok("verify")["events"] == events
    with pytest.raises(Refused, match="Only a person"):
        fresh.agent.call(request)


def test_forgetting_the_source_removes_its_summary_from_every_file(fresh, model):
    fresh.person.call(SummariseStep(id=model.step))
    assert fresh.files_holding("The mock model wrote")

    fresh.person.call(Forget(id=model.step))

    assert fresh.files_holding("The mock model wrote") == []


def test_only_steps_in_view_are_sent_and_a_failure_offers_another_try(fresh, model, browse):
    page = browse(fresh, "session?id=claude-1", viewport={"width": 900, "height": 520})
    page.locator("[data-row=steps]").wait_for()
    assert model.asked == []
    model.statuses = [401]

    page.locator("[data-row=steps] > summary").click()
    page.get_by_role("button", name="Summarise again").click()

    expect(page.locator(".summary-error")).to_have_count(0)
    expect(page.locator(".step").first).to_contain_text(
        "The mock model wrote this.", timeout=20_000
    )
    assert "Suspect24x" not in str([body for _, _, body in model.asked])


@pytest.mark.parametrize(
    "reply",
    [
        '```json\n{"title": "T", "summary": "S"}\n```',
        "**T**\nS",
        "# T\n\nS",
        "<think>x</think>**T** S",
    ],
)
def test_a_reply_is_read_in_the_forms_that_models_use(reply):
    assert read_reply(reply, 600) == ("T", "S")


def test_long_input_keeps_more_of_its_head_than_of_its_tail():
    assert clipped("a" * 500 + "b" * 500, 100) == "a" * 65 + "\n…\n" + "b" * 35


def test_three_run_at_once_and_twenty_in_a_minute():
    allowance = Allowance()

    assert not allowance.take(0, running=3)
    assert [allowance.take(second, running=2) for second in range(21)] == [True] * 20 + [False]
    assert allowance.take(60, running=0)


def test_live_reasoning_waits_for_both_time_and_new_text():
    thinking, text = Thinking(), "".join(f"{number:04} " for number in range(400))
    asked = []
    for now, chars in [(0, 39), (2, 40), (3, 50), (3.3, 60), (9, 700), (12, 700), (30, 1200)]:
        thinking.hear(text[:chars], now)
        asked += [now] * thinking.take_turn(now)

    assert asked == [3.3, 12]
