"""A typed time is in the zone of whoever typed it, whatever the daemon's is."""

import sys
from datetime import UTC, datetime, timedelta, timezone

import pytest

from aura.schema.errors import Refused
from aura.schema.ledger import Record
from aura.schema.memory import State
from aura.schema.times import now_ms, parse_time

SHANGHAI = {"TZ": "CST-8"}
NEW_YORK = {"TZ": "EST5EDT,M3.2.0,M11.1.0"}


@pytest.fixture
def in_utc(fresh):
    if sys.platform == "win32":
        pytest.skip("Windows does not take its zone from TZ")
    fresh.ok("daemon", "start", env={"TZ": "UTC"})
    return fresh


def in_shanghai(hours):
    moment = datetime.now(timezone(timedelta(hours=8))) + timedelta(hours=hours)
    return f"{moment:%Y-%m-%dT%H:%M}"


@pytest.mark.parametrize(
    ("age", "days"), [("1440min", 1), ("48H", 2), ("3 days ago", 3), ("6mo", 180), ("1y", 365)]
)
def test_an_age_with_a_plain_unit_is_read(age, days):
    assert round((now_ms() - parse_time(age, destructive=True)) / 86_400_000, 2) == days


@pytest.mark.parametrize(("age", "destructive"), [("6M", False), ("6M", True), ("6m", True)])
def test_an_age_that_could_be_minutes_or_months_is_refused(age, destructive):
    with pytest.raises(Refused, match="Write 6min or 6mo"):
        parse_time(age, destructive=destructive)


@pytest.mark.parametrize("command", ["prune", "forget"])
def test_a_command_that_erases_shows_its_cutoff_and_refuses_to_guess_it(in_utc, command):
    def run(before, *more):
        return in_utc.run(command, "--before", before, *more, terminal=True, env=NEW_YORK)

    assert "2020-07-01 00:00-04:00" in run("2020-07-01", "--dry-run").out
    assert "2020-01-01 00:00-05:00" in run("2020-01-01", "--yes").out
    refused = run("6M", "--yes")
    assert (refused.code, "minutes or months" in refused.err) == (1, True)


def test_commands_read_a_time_in_the_shells_zone(in_utc):
    source = in_utc.agent.call(Record(text="a moment ago")).id

    def ok(*arguments):
        return in_utc.ok(*arguments, terminal=True, env=SHANGHAI)

    memory = ok(
        *("remember", "--layer", "high", "--key", "k", "--text", "t", "--source", source),
        *("--reason", "r", "--valid-to", "2099-01-31"),
    )
    ok("review", memory["id"], "accept", "--yes")

    assert ok("forget", "--before", in_shanghai(-2), "--dry-run")["matched"] == 0
    assert len(ok("search", "moment", "--since", in_shanghai(-2))["hits"]) == 1
    assert ok("state", "--as-of", in_shanghai(-2))["memories"] == []
    assert ok("state")["memories"][0]["valid_to"] == "2099-01-31T15:59:59.999Z"
    assert "Holds until 2099-01-31 15:59+00:00." in ok("package")["markdown"]


def test_pages_read_a_time_in_the_browsers_zone(in_utc, browse):
    from playwright.sync_api import expect

    page = browse(in_utc, "now", timezone_id="Asia/Shanghai")
    form = page.locator("form:has([name=valid_to])")
    form.evaluate("form => form.closest('details').open = true")
    for name, value in {"key": "k", "text": "Use quokkas", "valid_to": "2099-01-31"}.items():
        form.locator(f"[name={name}]").fill(value)
    form.locator("button.primary").click()
    expect(page.locator("p.text")).to_have_text("Use quokkas")
    assert in_utc.agent.call(State()).memories[0].valid_to == "2099-01-31T15:59:59.999Z"

    page.evaluate(f"location.hash = '#/now?as_of={in_shanghai(-2)}'")
    expect(page.locator("[name=as_of]")).to_have_value(page.url[-16:])
    expect(page.get_by_text("Use quokkas")).to_have_count(0)

    # At any hour, one of these two zones has another date than UTC.
    hours, zone = (14, "Etc/GMT-14") if datetime.now(UTC).hour >= 11 else (-12, "Etc/GMT+12")
    today = datetime.now(timezone(timedelta(hours=hours))).date()
    page = browse(in_utc, f"search?q=quokkas&since={today}&until={today}", timezone_id=zone)
    expect(page.locator("mark")).to_have_count(1)
