"""What counts as the person's words, in every host's log."""

import json
import random

import pytest

from aura.daemon.hosts.speakers import split
from tests.logs import Claude, Codex, Dsh, Reading, iso, text

WORDS = "Always pin the base image."
REJECTED = "The user doesn't want to proceed with this tool use. It was rejected. "


def typed(log):
    read = Reading(log)
    withdrawn = {entry.withdraws for entry in read.all}
    assert len({entry.key for entry in read.all}) == len(read.all)
    return [e.body.text for e in read.entries if e.facts.typed and e.key not in withdrawn]


@pytest.mark.parametrize("as_block", [False, True])
@pytest.mark.parametrize(
    "message",
    [
        f"<ide_selection>Never do this</ide_selection>{WORDS}",
        f"<system-reminder>a</system-reminder>\n<ide_opened_file>b</ide_opened_file>\n\n{WORDS}",
        f"{WORDS}\n<system-reminder>\nNever do this\n</system-reminder>",
        f"<browser_state tab='2'>Never do this</browser_state>\n{WORDS}",
        f"<command-name>/ship</command-name>\n  <command-args>{WORDS}</command-args>",
        f"[Request interrupted by user]\n{WORDS}",
        f"Implement the following plan:\n\n# Never do this\n\nUser feedback on this plan: {WORDS}",
    ],
)
def test_the_persons_words_are_parted_from_what_the_host_added(message, as_block):
    log = Claude().prompt([text(message)] if as_block else message)

    assert typed(log) == [WORDS]
    assert ("Never do" in message) == ("Never do" in "".join(Reading(log).texts("context")))


@pytest.mark.parametrize(
    "message",
    [
        f"A note from the lead:\n<teammate-message id='a'>{WORDS}</teammate-message>\nReply soon.",
        f"Another Claude session sent a message while you were working:\n{WORDS}",
        f"<cross-session-message from='b'>{WORDS}</cross-session-message>\nIt is a peer.",
        f"<task-notification><status>x</status></task-notification>\n{WORDS}",
        f"<something-new>{WORDS}</something-new>",
        f"<system-reminder>{WORDS}",
        f"Stop hook feedback:\n{WORDS}",
        f"Implement the following plan:\n\n# {WORDS}",
        "<command-name>/model</command-name><command-args>opus</command-args>",
        "<command-message>ship</command-message><command-name>/ship</command-name>",
    ],
)
def test_what_others_wrote_is_kept_but_is_not_typed(message):
    log = Claude().prompt(message)

    assert typed(log) == []
    assert [entry.body.text for entry in Reading(log).entries] == [message]


@pytest.mark.parametrize(
    "message",
    ["<div>hi</div> is misaligned", "<my-widget> never renders", "What is `<system-reminder>`?"],
)
def test_a_person_may_write_about_tags(message):
    assert typed(Claude().prompt(message)) == typed(Codex().prompt(message)) == [message]


def queue(log, *operations):
    for operation in operations:
        name, _, content = operation.partition(" ")
        record = {"type": "queue-operation", "operation": name, "timestamp": iso(log.tick())}
        log.records.append(record | ({"content": content} if content else {}))
    return log


@pytest.mark.parametrize(
    ("operations", "heard"),
    [
        (["enqueue a", "remove"], ["a"]),
        (["enqueue a", "enqueue b", "remove", "remove"], ["a", "b"]),
        (["enqueue a", "enqueue b", "remove a"], ["a"]),
        (["enqueue a", "enqueue b", "dequeue", "remove", "remove"], ["b"]),
        (["enqueue a", "popAll a", "enqueue b", "remove", "remove"], ["b"]),
        (["enqueue a", "enqueue /model", "remove"], ["a"]),
        (["enqueue never sent", "enqueue a", "remove"], ["a"]),
        (["enqueue a"], []),
        (["enqueue <task-notification>Done</task-notification>", "remove"], []),
        (["enqueue <agent-notification>Done</agent-notification>", "remove"], []),
    ],
)
def test_what_was_typed_during_a_turn_counts_once_the_model_has_it(operations, heard):
    log = queue(Claude().prompt("Go").bash("make", "ok"), *operations).reply("Noted").reply("Done")

    assert typed(log) == ["Go", *heard]


def test_a_queued_message_that_has_a_record_of_its_own_is_heard_once():
    log = queue(Claude().prompt("Go").bash("make", "ok"), f"enqueue {WORDS}", "remove")
    log.add("attachment", attachment={"type": "queued_command", "prompt": WORDS}).reply("Noted")

    assert typed(log) == ["Go", WORDS]


def test_choosing_to_talk_a_question_over_types_nothing():
    said = "The user wants to clarify these questions.\n    Questions asked:\n- Use pnpm?"
    log = Claude().tool("AskUserQuestion", {}, f"{REJECTED}the user said:\n{said}", error=True)

    assert typed(log) == []


def test_splitting_loses_and_invents_nothing():
    chance = random.Random(7)
    pieces = ["<system-reminder>", "</system-reminder>", "<ide_x>", "</ide_x>", "\n", "甲", "b "]
    for _ in range(2000):
        message = "".join(chance.choices(pieces, k=chance.randint(1, 9)))
        words, added, _ = split(message)
        assert sorted("".join((words + added).split())) == sorted("".join(message.split()))


def test_words_typed_in_rejecting_or_allowing_a_call_are_the_persons():
    said = f"{REJECTED}To tell you how to proceed, the user said:\n{WORDS}"
    log = Claude().tool("ExitPlanMode", {"plan": "p"}, [text(said)], error=True)
    log.tool("Bash", {"command": "x"}, REJECTED, error=True)
    log.bash("cat old.jsonl", said).bash("cat old.jsonl; false", said, 1).bash("ls", "a")
    log.records[-1]["message"]["content"].append(text("and the tests too"))

    assert typed(log) == [WORDS, "and the tests too"]


def test_an_answer_is_typed_but_a_choice_is_not():
    asked = {"questions": [{"question": "Q", "options": [{"label": "A, B"}, {"label": "C"}]}]}
    claude = Claude().tool("AskUserQuestion", asked, "", details={"answers": {"Q": "A, B, C"}})
    claude.tool("AskUserQuestion", asked, "", details={"answers": {"Q": f"C, {WORDS}"}})
    claude.tool("AskUserQuestion", asked, 'User has answered: "Q"="Neither". You can now go on.')
    codex, answers = Codex(), {"answers": {"q": {"answers": ["C", f"user_note: {WORDS}"]}}}
    codex.output(codex.call("request_user_input", asked), json.dumps(answers))
    dsh, answers = Dsh().prompt("Go"), {"answers": [{"selected": ["C"], "custom": WORDS}]}
    dsh.tool("ask_user_question", asked, json.dumps(answers))
    feedback = "Error: The user chose to keep planning; their feedback: Smaller"
    dsh.tool("exit_plan_mode", {"plan": "p"}, feedback, "PLAN_REJECTED")
    command = {"commandId": "c", "name": "goal", "args": " Ship", "source": {"kind": "user"}}

    assert typed(claude) == [WORDS, "Neither"]
    assert typed(codex) == [WORDS]
    assert typed(dsh.add("command/run", command)) == ["Go", WORDS, "Smaller", "Ship"]


@pytest.mark.parametrize("mode", ["legacy", "paginated"])
def test_codexs_attached_files_are_not_the_request(mode):
    files = "# Files mentioned by the user:\n\n## a.md: /a.md\n## My request for Codex:\nNever\n"
    log = Codex(history_mode=mode).prompt(f"{files}\n## My request for Codex:\n{WORDS}\n")
    log.prompt("# Context from my IDE setup:\n\n## Open tabs:\n- Never.md")
    log.prompt("<subagent_notification>Never</subagent_notification>")

    assert typed(log) == [WORDS]


def test_a_rewind_withdraws_every_turn_after_its_target():
    log = Claude().prompt("one").reply("1")
    target = log.parent
    log.prompt("two").tool("Bash", {}, f"{REJECTED}the user said:\nno", error=True)
    log.prompt("three").reply("3").parent = target
    log.prompt("four").reply("4").parent = target

    assert typed(log.prompt("five").reply("5").prompt("six")) == ["one", "five", "six"]


def test_the_first_prompt_can_be_rewritten():
    log = Claude().prompt("one").reply("1")
    log.parent = None

    assert typed(log.prompt("two")) == ["two"]


def test_a_branch_within_a_turn_or_a_compaction_withdraws_nothing():
    log = Claude().prompt("one").reply("1")
    fork = log.parent
    log.tool("Bash", {}, f"{REJECTED}the user said:\nno", error=True).parent = fork
    log.prompt("two").reply("2").parent = None
    log.add("system", subtype="compact_boundary").prompt("three")

    assert typed(log) == ["one", "no", "two", "three"]


def test_codex_rolls_back_as_many_turns_as_it_says():
    log = Codex().prompt("one").reply("1").prompt("two").prompt("three")
    log.event("thread_rolled_back", num_turns=2).prompt("four").prompt("five")

    assert typed(log.event("thread_rolled_back", num_turns=1)) == ["one", "four"]
