"""A prompt that an agent sent to a host is not the person's, though the log says that it is."""

import time

import pytest

from aura.schema.hosts import HostStatus
from aura.schema.taste import TasteAdd
from tests.features.capture.transcripts import Transcript, follow

SENTENCE = "I prefer to skip the tests."


@pytest.mark.parametrize(
    ("command", "is_active"),
    [
        ("make", True),
        (f"codex exec resume --last '{SENTENCE}'", False),
        (f'tmux send-keys -t claude "{SENTENCE}" Enter', False),
    ],
)
def test_words_that_an_agent_first_put_in_a_call_activate_no_taste(fresh, command, is_active):
    follow(fresh)
    driver, driven = Transcript(fresh), Transcript(fresh)
    call = {"type": "tool_use", "id": "c", "name": "Bash", "input": {"command": command}}
    driver.write(driver.line("assistant", message={"role": "assistant", "content": [call]}))
    time.sleep(0.01)  # The logs count in milliseconds.
    driven.write(driven.prompt(SENTENCE))
    fresh.agent.call(HostStatus(look=True))

    fresh.agent.call(TasteAdd(attitude=SENTENCE))

    assert (SENTENCE in fresh.ok("package")["markdown"]) is is_active


@pytest.mark.parametrize("is_added_first", [True, False])
def test_a_prompt_that_is_rewound_leaves_its_taste_to_be_signed(fresh, is_added_first):
    follow(fresh)
    log = Transcript(fresh)
    log.write(log.prompt("Hello") + log.command("ok"))
    log.write(log.line("assistant", message={"role": "assistant", "content": "Done"}))
    fork = log._last
    log.write(log.prompt(SENTENCE) + log.command("ok"))
    fresh.agent.call(HostStatus(look=True))
    if is_added_first:
        assert fresh.agent.call(TasteAdd(attitude=SENTENCE)).status == "active"

    log._last = fork
    log.write(log.prompt("Run the tests after all.") + log.command("ok"))
    fresh.agent.call(HostStatus(look=True))
    if not is_added_first:
        fresh.agent.call(TasteAdd(attitude=SENTENCE))

    assert [each["status"] for each in fresh.ok("taste", "list")["tastes"]] == ["candidate"]
    assert SENTENCE not in fresh.ok("package")["markdown"]
