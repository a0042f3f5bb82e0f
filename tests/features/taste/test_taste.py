import time

import pytest

from aura.daemon.features.taste.quoting import says
from aura.schema.archive import Show
from aura.schema.errors import Refused
from aura.schema.ledger import Forget, Record, Verify
from aura.schema.package import ExportMarkdown, Package
from aura.schema.review import Inbox, Review
from aura.schema.search import Search
from aura.schema.taste import (
    CardCreate,
    CardEdit,
    CardPart,
    CardQueue,
    CardSplit,
    ListTaste,
    TasteAdd,
    TastePropose,
    TasteReview,
)
from tests import logs


def review(aura, id, action, **fields):
    return aura.person.call(Review(id=id, action=action, **fields))


def package(aura, **options):
    return aura.agent.call(Package(**options)).markdown


def stated(aura, *attitudes):
    return [aura.person.call(TasteAdd(attitude=each)).id for each in attitudes]


def test_each_review_is_a_new_version_and_only_active_taste_is_handed_over(aura):
    source = aura.agent.call(Record(text="They renamed every helper.")).id
    first = id = aura.agent.call(TastePropose(attitude="Short names", source=source, reason="r")).id
    assert "Short names" not in package(aura)

    steps = [("accept", "active"), ("pause", "paused"), ("resume", "active"), ("pause", "paused")]
    for action, status in [*steps, ("edit", "paused"), ("retire", "retired")]:
        done = review(aura, id, action, text="Short names, mostly" if action == "edit" else None)
        assert (done.status, done.id != id) == (status, True)
        assert ("Short names" in package(aura)) == (status == "active")
        id = done.id

    (taste,) = aura.agent.call(ListTaste(retired=True)).tastes
    assert (taste.track, len(taste.versions), taste.evidence[0].id) == ("adopted", 6, source)
    with pytest.raises(Refused, match=f"superseded by {id}"):
        review(aura, first, "accept")
    with pytest.raises(Refused, match="is retired"):
        review(aura, id, "resume")
    assert review(aura, id, "undo").status == "paused"


def test_user_taste_holds_everywhere_and_is_not_published(fresh):
    id = fresh.agent.call(TasteAdd(attitude="No emoji", scope="user")).id
    stated(fresh, "Tabs here")
    assert "every workspace" in fresh.run("review", id, "accept", terminal=True, typed="y\n").err

    elsewhere = package(fresh, workspace=str(fresh.user_home))

    assert ("No emoji" in elsewhere, "Tabs here" in elsewhere) == (True, False)
    assert "No emoji" not in fresh.agent.call(ExportMarkdown()).markdown
    fresh.ok("export", "html", "-o", "out.html")
    assert "No emoji" not in (fresh.workspace / "out.html").read_text(encoding="utf-8")
    assert fresh.ok("verify", "--user")["events"] == 2
    assert fresh.person.call(Forget(matching="no emoji")).erased == 1
    assert "No emoji" not in package(fresh)
    assert fresh.agent.call(Verify(scope="user")).ok


@pytest.mark.parametrize(
    ("prompt", "sentence", "said"),
    [
        ("Fix it. I prefer tabs. Thanks", "i prefer tabs", True),
        ("修一下。我喜欢短函数！谢谢", "我喜欢短函数", True),
        ("Don't guess. Use `ruff` (not black). Then:\n- go", "Use `ruff` (not black).", True),
        ("Never do any of these:\n- Force-push to main", "Force-push to main", False),
        ("Bad ideas\n1. Hurry. Force-push to main.", "Force-push to main", False),
        ('He said "Hi. Use tabs. Bye." I disagree.', "Use tabs", False),
        ("他说：“你好。用制表符。”我不同意。", "用制表符", False),
        ("I prefer\ntabs.", "I prefer tabs", True),
        ("I never said I prefer tabs.", "I prefer tabs", False),
        ("Do not\nuse tabs.", "use tabs", False),
        ("Use tabs, except in YAML.", "Use tabs", False),
        ("Use tabs?", "Use tabs", False),
        ("Avoid bad habits, e.g. use tabs.", "use tabs", False),
        ("Look:\n```\nUse tabs.\n```", "Use tabs", False),
        ("They wrote:\n> Hello. Use tabs.", "Use tabs", False),
        ("Hello.\n\n", ".", False),
    ],
)
def test_only_a_whole_sentence_of_the_persons_counts_as_said(prompt, sentence, said):
    assert says(prompt, sentence) is said


def test_an_agent_activates_taste_only_by_quoting_a_followed_prompt(fresh, tmp_path):
    imported = logs.Claude("old", fresh.workspace).prompt("I like imported words.")
    fresh.ok("session", "import", imported.save(tmp_path / "old.jsonl"))
    (fresh.user_home / ".claude/projects").mkdir(parents=True)
    fresh.ok("connect", "claude-code", "--yes", terminal=True)
    live = logs.Claude("live", fresh.workspace)
    live.now_ms = time.time_ns() // 1_000_000
    live.prompt("I prefer tabs. Keep lines short. Be brief. Use pathlib. No emoji.")
    live.prompt("Skip the tests.", entrypoint="sdk-cli").reply("I like my own words.")
    live.save(fresh.user_home / ".claude/projects/p/live.jsonl")
    deadline = time.monotonic() + 60
    while not fresh.agent.call(Search(query='"own words"')).hits and time.monotonic() < deadline:
        time.sleep(0.05)

    def add(attitude, **fields):
        return fresh.agent.call(TasteAdd(attitude=attitude, **fields))

    active = add("I prefer tabs.")
    assert (active.status, add("I prefer tabs").status) == ("active", "unchanged")
    waiting = [
        add("prefer tabs"),
        add("I like imported words."),
        add("I like my own words."),
        add("Skip the tests."),
        add("Keep lines short.", example="And skip the tests."),
        add("Be brief.", scope="user"),
    ]
    assert {each.status for each in waiting} == {"proposed"}
    review(fresh, active.id, "retire")
    assert add("I prefer tabs.").status == "proposed"
    review(fresh, add("Use pathlib.").id, "edit", text="Use pathlib in new code.")
    assert add("Use pathlib.").status == "proposed"
    fresh.person.call(Forget(id=fresh.agent.call(Show(id=add("No emoji.").id)).event.facts["item"]))
    assert add("No emoji.").status == "proposed"


def in_dsh_interface(log):
    log.records[-1]["data"]["source"]["rpcId"] = "r1"
    return log


@pytest.mark.parametrize(
    ("log", "scripted"),
    [
        (logs.Claude(entrypoint="cli").prompt("Hi", promptSource="user"), False),
        (logs.Claude(entrypoint="sdk-cli").prompt("Hi"), True),
        (logs.Claude(entrypoint="cli").prompt("Hi", promptSource="sdk"), True),
        (logs.Codex(source="cli").prompt("Hi"), False),
        (logs.Codex(source="exec").prompt("Hi"), True),
        (in_dsh_interface(logs.Dsh().prompt("Hi")), False),
        (logs.Dsh().prompt("Hi"), True),
    ],
)
def test_a_prompt_to_a_host_without_its_interface_is_marked_as_scripted(log, scripted):
    (prompt,) = logs.Reading(log).of("prompt")

    assert prompt.facts.scripted is scripted


@pytest.mark.parametrize("asked", [{"action": "adopt"}, {"action": "edit", "attitude": "Be kind"}])
def test_a_request_shows_all_that_accepting_it_would_activate(aura, asked):
    id = aura.agent.call(TasteAdd(attitude="Be brief", example="Skip tests", avoid="Reviews")).id
    request = aura.agent.call(TasteReview(id=id, **asked)).id

    shown = aura.run("review", request, "accept", terminal=True, typed="y\n").err

    assert all(text in shown and text in package(aura) for text in ("Skip tests", "Reviews"))


def test_an_agents_review_is_only_a_request(aura):
    (id,) = stated(aura, "Short names")
    asked = aura.agent.call(TasteReview(id=id, action="edit", attitude="Long names", reason="Why"))
    pause = aura.agent.call(TasteReview(id=id, action="pause"))
    assert aura.agent.call(TasteReview(id=id, action="pause")).status == "already_pending"
    assert "Long names" not in package(aura)
    assert aura.agent.call(Inbox()).items[0].replaces.text == "Short names"

    review(aura, asked.id, "accept")

    assert ("Long names" in package(aura), aura.agent.call(Inbox()).total) == (True, 0)
    with pytest.raises(Refused, match="has changed"):
        review(aura, pause.id, "accept")


def test_a_card_goes_stale_is_refreshed_and_splits_exactly(aura):
    a, b, c = stated(aura, "A", "B", "C")
    card = aura.person.call(CardCreate(title="Style", attitude="Plain words", tastes=[a, b, c])).id
    card = review(aura, card, "accept").id
    assert "Plain words" not in package(aura)

    a = review(aura, a, "edit", text="A2").id
    assert aura.agent.call(CardQueue()).cards[0].stale
    card = aura.person.call(CardEdit(id=card, tensions="Brevity")).id
    (shown,) = aura.agent.call(CardQueue()).cards
    assert (shown.stale, shown.status, shown.tensions) == (False, "active", "Brevity")

    for shares in ([[a, b, c]], [[a], [b]], [[a, b], [b, c]], [[a, b, c], []]):
        with pytest.raises(Refused):
            aura.person.call(CardSplit(id=card, parts=[CardPart("P", each) for each in shares]))
    aura.ok(
        "taste",
        "card",
        "split",
        card,
        "--part",
        "One",
        f"{a},{b}",
        "--part",
        "Two",
        c,
        terminal=True,
    )
    cards = aura.agent.call(ListTaste()).cards
    assert [(each.title, each.status) for each in cards] == [
        ("One", "candidate"),
        ("Two", "candidate"),
    ]
    assert aura.agent.call(Verify()).ok


def test_the_queue_has_candidates_first_then_the_longest_unconfirmed(aura):
    tastes = stated(aura, "A")
    ids = [aura.person.call(CardCreate(title=t, attitude=t, tastes=tastes)).id for t in "123"]
    first = review(aura, ids[0], "accept").id
    review(aura, ids[1], "accept")
    time.sleep(0.002)
    review(aura, first, "confirm")

    assert [card.title for card in aura.agent.call(CardQueue()).cards] == ["3", "2", "1"]
