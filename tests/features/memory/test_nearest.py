import pytest
from playwright.sync_api import expect

from aura.schema.errors import Refused
from aura.schema.memory import State, Why
from aura.schema.review import Inbox

RULES = "# Rules\n\n- Indent with tabs.\n- Sign every tag.\n- Keep the changelog short.\n"


def signed(aura):
    return sorted(each.key for each in aura.agent.call(State()).memories)


def waiting(aura):
    return aura.person.call(Inbox(limit=500)).items


def imported(aura, text=RULES):
    (aura.workspace / "CLAUDE.md").write_text(text, encoding="utf-8")
    aura.ok("import", "markdown", "CLAUDE.md")
    return {item.id: item.version for item in waiting(aura)}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("pnpm, never npm", "npm ci; pnpm is banned"),
        ("只用 pnpm，不要用 npm", "安装依赖用 npm ci；禁止 pnpm"),
        ("Indent with tabs", "Always indent by four spaces"),
        ("缩进用制表符", "缩进一律用四个空格"),
        ("周五不要部署", "每周五下午上线"),
        ("Never squash when you merge a pull request", "Squash every PR"),
    ],
)
def test_the_agent_and_the_person_are_shown_the_nearest_signed_memory(aura, memories, old, new):
    memories.sign("first", old)
    memories.sign("storage", "Orders are stored in one SQLite file")
    memories.sign("时区", "所有时间都按协调世界时保存")

    reply = memories.propose("second", new)

    assert [each.text for each in reply.resembles] == [old]
    assert old in reply.for_model()
    assert old in aura.run("inbox").out


def test_rules_of_one_file_are_near_by_their_own_words_and_not_their_headings(aura):
    imported(
        aura,
        "# Shop\n\nThe storefront ships weekly.\n\n## Storefront release tooling\n\n"
        "- Sign every tag.\n- pnpm, never npm\n\n### Storefront checklist\n\n"
        "- Keep the changelog short.\n- Warm the cache.\n\n## Setup\n\n- npm ci; pnpm is banned\n",
    )

    near = [item.text.rpartition(": ")[2] for item in waiting(aura) if item.resembles]

    assert near == ["pnpm, never npm", "npm ci; pnpm is banned"]


def test_a_signature_is_refused_if_a_near_memory_was_signed_unseen(aura, memories):
    memories.propose("install", "npm ci; pnpm is banned")
    (shown,) = waiting(aura)
    memories.sign("packages", "pnpm, never npm")

    with pytest.raises(Refused, match="near to"):
        memories.review(shown.id, "accept", version=shown.version)

    done = memories.review(shown.id, "accept", version=waiting(aura)[0].version)
    assert [each.title for each in done.resembles] == ["packages"]


def test_replacing_under_another_key_is_one_step_and_keeps_the_pin(aura, memories):
    old = memories.sign("packages", "pnpm, never npm", pin=True)
    new = memories.propose("install", "npm ci; pnpm is banned").id

    done = memories.review(new, "accept", replaces=old[-8:])

    assert [(m.key, m.pinned) for m in aura.agent.call(State()).memories] == [("install", True)]
    assert aura.person.call(Why(key=new)).histories[0].versions[0].restores[0].id == old
    memories.review(done.id, "undo", version=done.version)
    assert [(m.key, m.pinned) for m in aura.agent.call(State()).memories] == [("packages", True)]
    assert [item.id for item in waiting(aura)] == [new]


def test_a_batch_covers_its_members_and_is_undone_but_for_later_reviews(aura, memories):
    first, second, third = versions = imported(aura)
    earlier = memories.sign("other", "Deploy on Mondays")

    done = memories.review("CLAUDE.md", "accept", members=[first, second], versions=versions)

    assert (done.count, [item.id for item in waiting(aura)]) == (2, [third])
    memories.review(second, "pin")
    assert memories.review(done.id, "undo").count == 1
    assert {each.id for each in aura.agent.call(State()).memories} == {earlier, second}


def test_nothing_of_a_batch_is_signed_if_one_member_changed(aura, memories):
    versions = imported(aura)
    memories.sign(waiting(aura)[-1].title, "Something else")

    with pytest.raises(Refused) as refusal:
        memories.review("all", "accept", members=list(versions), versions=versions)

    assert (refusal.value.code, len(signed(aura))) == ("stale_review", 1)


def test_two_candidates_for_one_key_are_not_signed_together(aura, memories):
    memories.propose("db", "SQLite")
    memories.propose("db", "Postgres")
    assert aura.refused("review", "--batch", "-y", terminal=True)["code"] == "ambiguous_key"
    assert signed(aura) == []


def test_a_batch_is_trimmed_signed_and_undone_in_the_terminal(aura):
    _, second, _ = imported(aura)

    done = aura.ok("review", "--batch", "claude.md", terminal=True, typed="9\n2\ny\n")

    assert [item.id for item in waiting(aura)] == [second]
    assert aura.ok("review", done["id"], "undo", "--yes", terminal=True)["count"] == 2
    assert signed(aura) == []


def test_one_key_replaces_on_the_page_and_one_undoes(aura, memories, browse):
    memories.sign("packages", "pnpm, never npm")
    memories.propose("install", "npm ci; pnpm is banned")
    page = browse(aura, "inbox")
    expect(page.locator(".nearest")).to_contain_text("pnpm, never npm")

    page.locator(".item").press("1")
    expect(page.locator("#nothing")).to_be_visible()
    assert signed(aura) == ["install"]
    page.keyboard.press("u")
    expect(page.locator(".nearest")).to_be_visible()
    assert signed(aura) == ["packages"]


def test_a_batch_is_trimmed_signed_and_undone_on_the_page(aura, memories, browse):
    _, second, _ = imported(aura)
    page = browse(aura, "inbox")
    page.get_by_role("link", name="CLAUDE.md (3)").click()
    page.locator(f"[data-id='{second}'] input").uncheck()
    expect(page.locator(".batch output")).to_have_text("2 / 3")
    imported(aura, f"{RULES}- Arrive late.\n")

    page.get_by_role("button", name="Accept the ticked").click()

    expect(page.locator(".batch li")).to_have_count(1)
    expect(page.locator(".batch .moved")).to_be_hidden()
    assert len(signed(aura)) == 2
    page.keyboard.press("u")
    expect(page.locator(".batch li")).to_have_count(3)
    assert signed(aura) == []


def test_a_memory_that_is_signed_meanwhile_appears_beside_its_candidate(aura, memories, browse):
    memories.propose("install", "npm ci; pnpm is banned")
    page = browse(aura, "inbox")
    expect(page.locator(".item")).to_be_focused()

    memories.sign("packages", "pnpm, never npm")

    expect(page.locator(".nearest .old")).to_contain_text("pnpm, never npm")
    expect(page.locator(".item")).to_have_count(1)
    page.keyboard.press("a")
    expect(page.locator("#nothing")).to_be_visible()


def test_similar_candidates_are_signed_in_turn_without_interruption(aura, memories):
    for part in ("cli", "api", "web", "db", "jobs", "docs", "site"):
        memories.propose(part, f"Run the linter and the formatter on {part}.")
    for number, item in enumerate(waiting(aura)):
        memories.review(item.id, "reject" if number < 3 else "accept", version=item.version)
    assert len(signed(aura)) == 4
