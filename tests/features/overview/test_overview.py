"""Two projects on one daemon, seen together."""

import pytest
from playwright.sync_api import expect

from aura.schema.capture import ImportSession
from aura.schema.ledger import Record
from aura.schema.memory import Remember
from aura.schema.overview import InboxAll, SearchAll, Usage
from aura.schema.taste import TasteAdd
from tests.driver import Driver
from tests.logs import Claude

DAY_MS = 86_400_000
# It lists at $3 for a million tokens of input, $15 of output, $0.30 read and $3.75 written.
MODEL = "claude-sonnet-4-5"


def spend(log, model, **usage):
    log.reply("Done").records[-1]["message"].update(model=model, usage=usage)
    return log


def keep(aura, log):
    aura.agent.call(ImportSession(path=str(log.save(aura.user_home / f"{log.session}.jsonl"))))


@pytest.fixture
def both(fresh, tmp_path):
    other = Driver(tmp_path, tmp_path / "other")
    first = Claude("first", cwd=fresh.workspace).prompt("Feed the <b>walrus</b>")
    for _ in range(10):  # Together these pass the size at which one prompt would cost more.
        cached = {"cache_read_input_tokens": 50_000, "cache_creation_input_tokens": 20_000}
        spend(first, MODEL, input_tokens=100_000, output_tokens=10_000, **cached)
    first.now_ms += 2 * DAY_MS
    first.bash("make", "No rule", code=2).records[-2]["message"].update(model=MODEL, usage={})
    keep(fresh, first)
    second = Claude("second", cwd=other.workspace).prompt("Weigh the walrus calf")
    keep(other, spend(second, "home-made", input_tokens=700, output_tokens=70))
    yield fresh, other
    other.disconnect()


def test_usage_is_counted_by_day_project_and_model(both):
    aura, other = both
    used = aura.person.call(Usage(offset_minutes=0))

    assert [(d.name, d.conversations, d.failures) for d in used.days] == [
        ("2026-09-21", 2, 0),
        ("2026-09-23", 1, 1),
    ]
    assert [(p.name, p.tokens) for p in used.projects] == [
        (str(aura.workspace), 1_800_000),
        (str(other.workspace), 770),
    ]
    known, unknown = used.models[:2]
    assert (known.name, known.failures) == (MODEL, 1)
    assert known.cost_usd == pytest.approx(3 + 1.5 + 0.15 + 0.75)
    assert (unknown.name, unknown.cost_usd, unknown.unpriced_tokens) == ("home-made", None, 770)
    assert (used.total.conversations, used.total.cost_usd) == (2, known.cost_usd)
    assert aura.person.call(Usage(offset_minutes=720)).days[0].name == "2026-09-22"


def test_the_command_prints_it_for_a_period_or_one_workspace(both):
    aura, other = both
    assert "$5.40 + unknown" in aura.run("usage", terminal=True).out
    late = aura.ok("usage", "--since", "2026-09-23", terminal=True)["total"]
    assert (late["conversations"], late["tokens"]) == (1, 0)
    assert aura.ok("usage", "--workspace", other.workspace, terminal=True)["total"]["tokens"] == 770
    assert "No conversations" in aura.run("usage", "--until", "2020-01-01", terminal=True).out


def test_search_ranks_every_workspace_together_even_one_whose_folder_is_gone(both):
    aura, other = both
    other.workspace.rmdir()
    hits = aura.ok("search", "walrus calf", "--all", "--kind", "prompt", terminal=True)["hits"]

    assert [hit["workspace"] for hit in hits] == [str(other.workspace), str(aura.workspace)]
    assert aura.refused("search", " ", "--all", terminal=True)["code"] == "empty_query"


def propose(aura, key):
    source = aura.agent.call(Record(text=f"About {key}")).id
    aura.agent.call(
        Remember(layer="high", key=key, text=f"Use {key}", source=[source], reason="So")
    )


def test_the_users_own_taste_is_listed_once(both):
    aura, other = both
    propose(other, "theirs"), propose(aura, "ours")
    aura.agent.call(TasteAdd(attitude="Prefer narwhals", scope="user"))

    waiting = aura.person.call(InboxAll())
    assert [i.workspace for i in waiting.items] == [str(other.workspace), str(aura.workspace), None]
    assert (waiting.total, aura.person.call(InboxAll(limit=1)).total) == (3, 3)
    assert [hit.workspace for hit in aura.person.call(SearchAll(query="narwhals")).hits] == [None]
    assert f"Workspace: {other.workspace}" in aura.run("inbox", "--all", terminal=True).out


@pytest.mark.parametrize("command", ["usage", "inbox --all", "search walrus --all"])
def test_an_agent_is_refused(aura, command):
    assert aura.refused(*command.split())["code"] == "person_only"


def test_the_page_is_drawn_with_no_failure_and_no_known_price(fresh, browse):
    keep(fresh, spend(Claude(cwd=fresh.workspace).prompt("Hello"), "home-made", output_tokens=7))

    totals = browse(fresh, "home").locator(".chart b")
    expect(totals).to_have_text(["1", "0", "7", "price unknown"])


def test_the_page_shows_every_project_to_the_person_only(both, browse):
    aura, other = both
    propose(other, "theirs")
    viewer = browse(aura.ok("daemon", "start")["url"] + "#/home")
    expect(viewer.locator("#content")).to_contain_text("needs you to be signed in")
    expect(viewer.locator(".tabs")).not_to_contain_text("Overview")

    page = browse(aura, "home")
    expect(page.locator("#lately")).to_contain_text("Feed the <b>walrus</b>")
    expect(page.locator(".chart.cost_usd b")).to_have_text("$5.40 + price unknown")
    expect(page.locator(".chart.tokens .bars span")).to_have_count(3)
    expect(page.get_by_role("row", name="home-made")).to_contain_text("price unknown")
    page.get_by_role("link", name="theirs").click()
    expect(page.locator("#page-inbox")).to_contain_text("Use theirs")
