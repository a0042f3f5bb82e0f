"""Messages and their recipients, as the pages show them beside a busy agent."""

import time

from playwright.sync_api import expect

from aura.schema.hosts import HostPrompted, HostStatus
from aura.schema.outbox import ListOutbox, SendMessage
from tests.busy import slow_double_click
from tests.features.capture.transcripts import Transcript
from tests.features.maps.building import begin_map


def test_a_message_that_was_handed_over_is_never_called_cancelled(busy):
    log, agent = busy.conversations[0], busy.aura.agent
    busy.aura.person.call(SendMessage(text="Stop"))
    page = busy.open("hosts")
    handed = agent.call(HostPrompted("claude-code", log.session)).context

    page.get_by_role("button", name="Stop repeating it").click()

    expect(page.locator("#toast")).to_contain_text("the agent may have it")
    expect(page.locator(".message .tag")).to_have_text("Handed over, no longer repeated")
    assert "Stop" not in agent.call(HostPrompted("claude-code", log.session)).context
    log.write(log.context(handed))
    agent.call(HostStatus(look=True))
    expect(page.locator(".message .tag")).to_have_text("Delivered")


def test_a_slow_double_click_queues_one_message(busy):
    begin_map(busy.aura)
    page = busy.open("map?node=n3")

    slow_double_click(page.get_by_role("button", name="Compare siblings"))
    page.evaluate("aura.inTurn(() => {})")

    assert len(busy.aura.person.call(ListOutbox()).messages) == 1


def test_recipients_of_one_title_are_told_apart_and_dated(busy):
    twin = Transcript(busy.aura)
    twin.write(twin.prompt("Conversation A"))
    busy.stir()

    options = busy.open("hosts").get_by_role("option", name="Conversation A").all_text_contents()

    assert len(set(options)) == 2 and all(time.strftime("%Y-%m-%d") in each for each in options)


def test_feedback_on_markers_is_not_counted_as_a_message_waiting(busy):
    log = busy.conversations[0]
    content = [{"type": "text", "text": "[[todo:new:Test]]"}]
    reply = {"id": "m", "role": "assistant", "content": content, "stop_reason": "end_turn"}
    log.write(log.line("assistant", message=reply))
    busy.stir()
    busy.aura.person.call(SendMessage(text="Stop"))

    page = busy.open("hosts")

    expect(page.locator(".message")).to_have_count(2)
    expect(page.locator(".captures")).to_contain_text("1 message waiting")
