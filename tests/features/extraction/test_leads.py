import re
import time

import pytest
from playwright.sync_api import expect

from aura.schema.extraction import DismissLead, Extract
from aura.schema.ledger import Forget
from aura.schema.memory import Remember, State, WriteMemory
from aura.schema.review import Review
from tests.features.extraction.test_extract import bring, inbox
from tests.features.extraction.test_fixes import BROKEN, edit
from tests.features.memory.test_reach import prompt, start
from tests.logs import Claude

DRAFTS = ["Commit, push and open a draft PR", "create a draft PR please", "Make the PR a draft."]
PNPM = ["Use pnpm, not npm.", "No, we use pnpm here.", "Install it with pnpm, never npm"]
CHINESE = [
    "提交信息用中文写",
    "我说过了，提交信息要写中文。",
    "记得 commit 的说明使用中文，不要英文",
]
TESTS = ["改完以后请先跑一下单元测试", "你又没跑单元测试，跑完再提交", "别忘了运行单元测试"]
OTHERS = [
    *("Add a cart page.", "Why is checkout slow?", "ok, continue", "yes please", "go ahead"),
    *("Rename the orders table.", "继续", "好的，谢谢", "帮我加一个购物车页面", "请把首页改成蓝色"),
]


def say(aura, prompts, name="s", now=False):
    for number, text in enumerate(prompts):
        log = Claude(f"{name}{number}")
        if now:
            log.now_ms = int(time.time() * 1000) - 1490
        bring(aura, log.prompt(text))


def leads(aura):
    return aura.agent.call(Extract()).leads


@pytest.mark.parametrize("prompts", [DRAFTS, PNPM, CHINESE, TESTS])
def test_the_same_instruction_in_other_words_is_one_lead(aura, prompts):
    say(aura, [*prompts, *OTHERS, "ok, continue", "ok, continue", "继续", "继续"])

    (lead,) = leads(aura)

    assert (lead.count, len(lead.sources)) == (3, 3)
    assert lead.text in prompts and set(lead.wordings) == set(prompts) - {lead.text}


def test_only_a_persons_own_words_in_several_conversations_count(aura):
    bring(aura, Claude("one").prompt(DRAFTS[0]).prompt(DRAFTS[1]).prompt(DRAFTS[2]))
    for number, text in enumerate(PNPM):
        log = Claude(f"s{number}").prompt(f"```\n{text}\n```").reply(text).bash("cat x", text)
        bring(aura, log.prompt(f"Call aura_reflect. {text}"))

    assert leads(aura) == []


def test_a_recurring_failure_comes_with_what_made_it_pass(aura):
    for number in range(3):
        log = Claude(f"s{number}").prompt("Go on").bash("grep x y", "", 1)
        log.bash("ruff check .", BROKEN.replace("app.py:3", f"m{number}.py:{number + 7}"), 1)
        bring(aura, edit(log, f"/srv/shop/m{number}.py").bash("ruff check .", "All passed"))

    (lead,) = leads(aura)

    assert (lead.kind, lead.count, lead.passed) == ("failure", 3, "ruff check .")
    assert lead.text.startswith(f"{lead.changed[0]}:") and len(lead.fix_sources) == 2
    aura.person.call(WriteMemory(layer="high", key="imports", text="Drop them.", source=lead.id))
    assert leads(aura) == []


def test_a_dismissed_lead_stays_away_however_often_it_recurs(aura):
    say(aura, DRAFTS)
    (lead,) = leads(aura)

    aura.person.call(DismissLead(id=lead.id))
    say(aura, ["Open a draft PR", "push and draft PR please", "A draft PR, please"], "later")
    assert leads(aura) == []

    aura.person.call(Forget(id=lead.id[:24]))
    assert leads(aura) == []


def test_a_dismissal_can_be_taken_back_and_needs_a_lead(aura):
    say(aura, DRAFTS)
    (lead,) = leads(aura)
    aura.person.call(DismissLead(id=lead.id))

    aura.person.call(DismissLead(id=lead.id, undo=True))

    assert leads(aura) == [lead]
    assert aura.refused("remember", *_fields(f"{lead.id[:24]}:5-9999"))["code"] == "unknown_source"


def _fields(source):
    return "--layer", "high", "--key", "k", "--text", "t", "--reason", "r", "--source", source


def test_an_erased_prompt_leaves_its_lead(aura):
    say(aura, [*DRAFTS, "Open a draft PR for walrus"])
    (lead,) = leads(aura)

    aura.person.call(Forget(id=lead.sources[0]))

    assert [each.count for each in leads(aura)] == [3]
    assert "walrus" not in str(aura.ok("extract"))


def test_a_rejected_lead_is_not_offered_again(aura):
    say(aura, DRAFTS)
    aura.ok("remember", *_fields(leads(aura)[0].id))

    aura.person.call(Review(id=inbox(aura)[0].id, action="reject"))

    assert leads(aura) == []


def test_the_hook_asks_for_a_proposal_the_third_time_and_only_once(aura):
    say(aura, DRAFTS[:1])
    assert prompt(aura, "Open a draft PR") == ""
    say(aura, DRAFTS[1:2], "t")

    line = prompt(aura, "Open a draft PR")

    assert "3 times" in line and prompt(aura, "Open a draft PR") == ""
    aura.ok("remember", *_fields(re.search(r"\w{24}:\d+-\d+", line)[0]))
    assert "draft PR" in inbox(aura)[0].evidence[0].quoted
    assert prompt(aura, "Open a draft PR", session="another") == ""


def test_the_hook_quotes_a_rule_so_that_it_can_be_cited(aura):
    text = "Fix it. From now on, write 注释 in English."

    source = re.search(r'source "(.*)"', prompt(aura, text))[1]

    say(aura, [text])
    aura.ok("remember", *_fields(source))
    assert inbox(aura)[0].evidence[0].quoted == "From now on, write 注释 in English."
    assert prompt(aura, "Why is checkout slow?") == ""


def recur(aura):
    say(aura, DRAFTS)
    fields = {"layer": "high", "key": "drafts", "text": "Open pull requests as drafts."}
    id = aura.agent.call(Remember(**fields, source=leads(aura)[0].id, reason="Said thrice.")).id
    aura.person.call(Review(id=id, action="accept"))
    for number in range(3):
        assert "as drafts" in start(aura, session=f"told{number}")
    say(aura, ["Open a draft PR", "No, a draft PR please", "Add a cart page."], "told", now=True)
    say(aura, ["Open a draft PR"], "untold", now=True)


def test_a_memory_that_keeps_recurring_comes_back_for_rewording(aura, browse):
    recur(aura)
    (effect,) = aura.agent.call(Extract()).effects
    assert (effect.before, effect.told, effect.after, effect.keeps_recurring) == (3, 3, 2, True)
    page = browse(aura, "inbox")

    page.get_by_role("link", name="Reword or pin it").click()
    page.fill("#effects textarea", "Always pass --draft to gh pr create.")
    page.get_by_role("button", name="Sign the new words").click()

    expect(page.locator("#recurring")).to_have_count(0)
    (effect,) = aura.agent.call(Extract()).effects
    assert (effect.before, effect.told, effect.keeps_recurring) == (6, 0, False)


def test_why_and_history_say_whether_a_memory_helped(aura, browse):
    recur(aura)

    assert "before it was signed, and in 2 of the 3" in aura.run("why", "drafts").out
    page = browse(aura, "history")
    expect(page.locator(".effect")).to_contain_text("in 2 of the 3")


def test_on_the_page_a_lead_is_handed_over_written_up_or_dismissed(aura, browse):
    say(aura, [*DRAFTS, *CHINESE])
    page = browse(aura, "extract")
    row = page.locator(".leads > li", has_text="draft PR")

    row.get_by_role("button", name="Hand to the agent").click()
    expect(page.get_by_text("Your agent gets it")).to_be_visible()
    assert any(lead.id in prompt(aura) for lead in leads(aura) if "draft" in lead.text)

    row.get_by_text("Write it up").click()
    row.locator("textarea").fill("Open pull requests as drafts.")
    row.get_by_role("button", name="Sign", exact=True).click()
    expect(page.locator("#effects")).to_contain_text("It came up in 3 conversations")
    page.get_by_role("button", name="Dismiss for good").click()

    expect(page.locator("#leads")).to_have_count(0)
    assert len(aura.agent.call(State()).memories) == 1


def test_with_no_history_extract_says_how_to_bring_it(aura):
    assert "`aura session import`" in aura.run("extract").out
    say(aura, OTHERS[:1])
    assert "`aura session import`" not in aura.run("extract").out


def test_a_memory_that_nobody_was_told_has_no_figure_for_after(aura, browse):
    say(aura, DRAFTS)
    aura.person.call(WriteMemory(layer="high", key="pr", text="Drafts.", source=leads(aura)[0].id))

    untold = "No conversation has been told it yet."
    assert untold in aura.run("extract").out
    expect(browse(aura, "extract").locator("#effects")).to_contain_text(untold)


def test_a_full_inbox_still_shows_the_way_to_the_leads(aura, browse):
    say(aura, DRAFTS)
    source = leads(aura)[0].id
    for number in range(8):
        text = f"Rule {number}"
        aura.agent.call(Remember(layer="high", key=text, text=text, source=source, reason="Said."))

    expect(
        browse(aura, "inbox").get_by_role("link", name="Look for candidates")
    ).to_be_in_viewport()


def test_connecting_tells_of_the_leads_in_the_history(fresh):
    for number, text in enumerate(DRAFTS):
        folder = fresh.user_home / ".claude" / "projects" / "shop"
        folder.mkdir(parents=True, exist_ok=True)
        Claude(f"s{number}", cwd=fresh.workspace).prompt(text).save(folder / f"s{number}.jsonl")

    ran = fresh.run("connect", "claude-code", terminal=True, typed="y\ny\nn\ny\n" + "n\n" * 4)

    assert "Found 1 lead in what recurs" in ran.err
