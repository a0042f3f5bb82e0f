"""What every page gets from the shared code, tried beside a busy agent and a poor network."""

import re

import pytest
from playwright.sync_api import expect

from aura.schema.memory import Why, WriteMemory
from aura.schema.outbox import ListOutbox, SendMessage
from aura.schema.review import Review
from tests.busy import delayed, drop_replies, slow_double_click
from tests.features.workbench.setting import git, repository

RECIPIENT = "To the conversation"


def messages(busy):
    return busy.aura.person.call(ListOutbox()).messages


def change(page):
    page.get_by_text("Change", exact=True).click()
    return page.locator(".memory")


@pytest.mark.parametrize("index", [0, 1])
def test_a_message_goes_to_the_conversation_on_show_while_the_list_reorders(busy, index):
    page = busy.open("hosts")
    picker = page.get_by_label(RECIPIENT)
    chosen = picker.select_option(index=index)[0] if index else picker.input_value()
    page.get_by_label("Message").fill("Stop")
    firsts = set()

    for _ in range(3):
        busy.stir(page)
        firsts.add(picker.locator("option").first.get_attribute("value"))
        expect(picker).to_have_value(chosen)
    expect(page.get_by_label("Message")).to_be_focused()
    page.get_by_role("button", name="Send").click()

    expect(page.locator("#toast")).to_contain_text("Queued")
    assert (len(firsts), [each.conversation for each in messages(busy)]) == (2, [chosen])


def test_a_lost_reply_is_asked_for_again_and_nothing_is_done_twice(busy):
    page = busy.open("hosts")
    lost = drop_replies(page, "outbox_send", times=2)

    with busy.working():
        page.get_by_label("Message").fill("Once")
        page.get_by_role("button", name="Send").click()
        expect(page.locator("#toast")).to_contain_text("Queued")

    assert [each["id"] for each in lost] == [each.id for each in messages(busy)] * 2


def test_an_operation_that_writes_no_event_is_also_done_once(busy):
    page = busy.open("now")
    page.evaluate("aura.call('quick_command_save', {name: 'a', command: 'true'})")
    lost = drop_replies(page, "quick_command_remove")
    page.expose_function("lost", lambda: len(lost))
    page.evaluate("() => { window.removal = aura.call('quick_command_remove', {name: 'a'}) }")
    page.evaluate("async () => { while (!(await lost())); }")
    page.evaluate("aura.call('quick_command_save', {name: 'a', command: 'false'})")

    assert page.evaluate("removal") == lost[0]
    saved = page.evaluate("aura.call('quick_command_save', {name: 'b', command: 'true'})")
    assert [each["name"] for each in saved["commands"]] == ["a", "b"]


def test_a_retry_that_outlives_the_daemon_is_not_carried_out_again(busy):
    page = busy.open("hosts")

    def restart(route):
        route.fetch()
        busy.aura.stop()
        busy.aura.status()
        route.abort()

    page.route("**/api/outbox_send?*", restart, times=1)
    page.get_by_label("Message").fill("Once")
    page.get_by_role("button", name="Send").click()

    expect(page.locator("#send-message .error")).to_contain_text(re.compile("cannot tell|not answ"))
    expect(page.get_by_label("Message")).to_have_value("Once")
    assert len(messages(busy)) == 1


def test_a_slow_double_click_does_not_hit_what_moves_under_the_pointer(busy):
    for key in "abc":
        busy.propose(key)
    page = busy.open("inbox")

    slow_double_click(page.get_by_role("button", name="Accept", exact=True).first)

    expect(page.locator(".item")).to_have_count(2)
    assert list(busy.signed()) == ["a"]


def test_undo_waits_for_the_action_before_it_and_says_what_it_took_back(busy):
    ids = [busy.propose(key) for key in "abc"]
    page = busy.open("inbox")
    page.keyboard.press("a")
    expect(page.locator("#toast")).to_contain_text("Accepted: a")

    with busy.working():
        with delayed(page, "review"):
            page.keyboard.type("au")
        expect(page.locator("#toast")).to_contain_text("Took back “Accepted: b”")
        expect(page.locator(f"#item-{ids[1]}")).to_be_focused()
    assert list(busy.signed()) == ["a"]

    page.reload()
    expect(page.locator(".item").first).to_be_focused()
    page.keyboard.press("u")
    expect(page.locator("#toast")).to_contain_text("Took back “Accepted: a”")
    assert busy.signed() == {}


def test_undo_never_reaches_past_what_cannot_be_undone(busy):
    path = busy.aura.workspace / "db.py"
    path.write_text("one")
    busy.aura.person.call(WriteMemory(layer="high", key="marked", text="So", files=["db.py"]))
    path.write_text("another")
    busy.propose("earlier")
    page = busy.open("inbox")
    page.locator(".item", has_text="earlier").press("a")
    page.locator(".item[data-kind=changed]").press("c")

    page.keyboard.type("uu")

    expect(page.locator("#toast")).to_contain_text("“Confirmed: marked” cannot be undone")
    assert sorted(busy.signed()) == ["earlier", "marked"]


def test_an_edit_is_not_passed_over_and_undoing_it_returns_to_its_item(busy):
    item_id = [busy.propose(key) for key in "ab"][0]
    page = busy.open("inbox")
    item = page.locator(f"#item-{item_id}")
    page.keyboard.press("e")
    item.get_by_label("Text").fill("Better")

    item.get_by_role("button", name="Accept", exact=True).click()
    expect(item.locator(".error")).to_contain_text("unsaved words")
    assert busy.signed() == {}
    item.get_by_role("button", name="Accept with these words").click()
    expect(item).to_have_count(0)
    page.keyboard.press("u")

    expect(item).to_be_focused()


def test_no_key_in_a_text_field_signs(busy):
    busy.aura.person.call(WriteMemory(layer="high", key="storage", text="Use SQLite"))
    page = busy.open("now")
    memory = change(page)
    memory.get_by_label("Reason (optional)").fill("Outgrown")

    for field in ("Reason (optional)", "Text"):
        memory.get_by_label(field).press("Control+Enter")
    memory.get_by_label("Reason (optional)").press("Enter")
    memory.get_by_role("button", name="Retire").click()

    expect(page.locator("#toast")).to_contain_text("Retired: storage")
    assert len(busy.aura.agent.call(Why(key="storage")).histories[0].versions) == 1


def test_a_draft_keeps_its_choices_across_a_reload_and_in_a_new_tab(busy):
    page = busy.open("hosts")
    chosen = page.get_by_label(RECIPIENT).select_option(index=1)[0]
    page.get_by_label("Message").fill("Half")
    page.get_by_role("link", name="Now").click()
    page.get_by_text("Write a memory").click()
    page.get_by_label("Text").fill("Begun")
    page.get_by_label("Kind").select_option("mid")
    busy.stir()

    page.reload()
    expect(page.get_by_label("Kind")).to_have_value("mid")
    expect(page.get_by_label("Text")).to_have_value("Begun")
    tab = page.context.new_page()
    tab.goto(page.url.replace("#/now", "#/hosts"))
    expect(tab.get_by_label(RECIPIENT)).to_have_value(chosen)
    expect(tab.get_by_label("Message")).to_have_value("Half")


def test_words_outlive_their_subject_until_they_are_discarded(busy):
    busy.aura.person.call(WriteMemory(layer="high", key="storage", text="Use SQLite"))
    page = busy.open("now")
    change(page).get_by_label("Text").fill("Use Postgres")
    busy.aura.person.call(Review(id="storage", action="retire"))

    page.reload()
    expect(page.locator(".orphan")).to_contain_text("Use Postgres")
    page.get_by_role("button", name="Discard").click()

    expect(page.locator(".orphan")).to_have_count(0)


def test_words_typed_while_a_reply_is_awaited_are_kept(busy):
    page = busy.open("hosts")
    page.get_by_label("Message").fill("First")

    with delayed(page, "outbox_send"):
        page.get_by_role("button", name="Send").click()
        page.get_by_label("Message").fill("Second")

    expect(page.locator(".message")).to_contain_text("First")
    expect(page.get_by_label("Message")).to_have_value("Second")


def test_the_toast_tells_what_really_happened(busy):
    page = busy.open("taste")

    for outcome in ("It is active", "Nothing changed"):
        page.get_by_text("State a preference", exact=True).click()
        page.locator("#add-taste textarea").fill("Short names")
        page.get_by_role("button", name="Sign", exact=True).click()
        expect(page.locator("#toast")).to_contain_text(outcome)


@pytest.mark.parametrize(("locale", "said"), [("en", "at most 4000"), ("zh-CN", "最多 4000")])
def test_an_error_is_in_the_pages_language_and_beside_its_field(busy, locale, said):
    page = busy.open("now", locale=locale)
    page.locator("#write summary").click()
    page.locator("#write [name=key]").fill("long")
    page.locator("#write [name=text]").fill("w" * 4001)

    page.locator("#write .primary").click()
    problem = page.locator("label:has([name=text][aria-invalid]) + .error")
    expect(problem).to_contain_text(said)
    busy.stir(page)

    expect(problem).to_be_visible()
    assert not re.search("[`$]", problem.inner_text())


def test_an_error_names_a_thing_by_its_title(busy):
    id = busy.propose("storage")
    page = busy.open("inbox")
    asked = "id => aura.call('review', {id, action: 'retire'}).catch((error) => error.message)"

    message = page.evaluate(asked, id)

    assert message.startswith("“storage” is pending")
    assert id not in message


@pytest.mark.parametrize("route", ["now", "inbox", "hosts"])
def test_a_reader_follows_the_work_and_is_offered_no_action(busy, route):
    busy.aura.person.call(WriteMemory(layer="high", key="storage", text="Use SQLite"))
    busy.aura.person.call(SendMessage(text="Hello"))
    page = busy.open(route, reader=True)

    with busy.working():
        expect(page.locator(".tabs .count")).to_be_visible()
        page.keyboard.type("jaru")

    expect(page.locator(f"#page-{route}")).to_be_visible()
    expect(page.locator("#content [data-op], .banner.bad, #toast:visible")).to_have_count(0)
    assert list(busy.signed()) == ["storage"]


def test_a_commit_message_survives_a_reload_and_is_committed_once(aura, browse):
    repository(aura.workspace)
    (aura.workspace / "new.txt").write_text("new")
    git(aura.workspace, "add", "new.txt")
    page = browse(aura)
    page.get_by_role("button", name="Workbench", exact=True).click()
    page.get_by_role("tab", name="Git").click()
    page.locator("#wb-message").fill("Add a file")
    page.reload()
    expect(page.locator("#wb-message")).to_have_value("Add a file")
    asked = []
    page.on("request", lambda request: "/api/git_run" in request.url and asked.append(request))

    with delayed(page, "git_run"):
        for _ in range(2):
            page.locator("#wb-message").press("Control+Enter")

    expect(page.locator("#wb-commit[aria-busy]")).to_have_count(0)
    assert (len(asked), git(aura.workspace, "log", "-1", "--format=%s").strip()) == (
        1,
        "Add a file",
    )
