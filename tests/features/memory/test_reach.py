"""What the hooks tell conversations and subagents, through the real hook command."""

import json
import re
import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

from aura.daemon.core.updates import RELEVANT_BYTES_MAX
from aura.schema.archive import Log
from aura.schema.hosts import HostStatus
from aura.schema.ledger import Forget
from aura.schema.memory import State, WriteMemory
from aura.schema.outbox import SendMessage
from aura.schema.package import Package
from aura.schema.taste import TasteAdd
from tests.features.capture.test_hook import hook
from tests.features.capture.transcripts import Transcript, follow

KAFKA = "Consumers of the Kafka cluster must be idempotent."


def told(aura, event, **payload):
    return hook(aura, event, **payload).get("hookSpecificOutput", {}).get("additionalContext", "")


def start(aura, **payload):
    return told(aura, "SessionStart", **payload)


def prompt(aura, text="Go on", **payload):
    return told(aura, "UserPromptSubmit", prompt=text, **payload)


def write(aura, key, text, layer="high", **fields):
    return aura.person.call(WriteMemory(layer=layer, key=key, text=text, **fields)).id


def crowd(aura, count=40, short=20):
    """Sign more than a package holds, with short ones to fill the last of its room."""
    for number in range(short):
        write(aura, f"s{number}", "Lorem.")
    for number in range(count):
        write(aura, f"filler-{number}", f"Filler {number} " + "lorem ipsum " * 25)


def test_pins_progress_and_taste_outlast_newer_rules_and_the_rest_is_named(aura):
    write(aura, "backup", "Never migrate production without a backup", pin=True)
    write(aura, "progress", "Half of the parser is done", layer="mid")
    aura.person.call(TasteAdd(attitude="Short names."))
    crowd(aura)

    package = start(aura)

    assert all(each in package for each in ("without a backup", "the parser", "Short names"))
    assert len(package.encode()) <= 9000 and not re.search("[0-9a-f]{24}", package)
    key = re.search(r"Some keys: ([\w-]+)", package)[1]
    assert f"**{key}**" not in package
    assert [each.key for each in aura.agent.call(State(key=key)).memories] == [key]


@pytest.mark.parametrize(
    ("text", "asked"),
    [
        (KAFKA, "Add a Kafka consumer for refunds"),
        (KAFKA, "upgrade kafka"),
        ("发票金额一律四舍五入到分。", "帮我改一下发票金额的计算"),
        (KAFKA, "Add a Kafka consumer\n" + "pasted \ud800" * 9000),
    ],
    ids=["words", "key", "Chinese", "pasted"],
)
def test_a_prompt_brings_its_memory_once_until_a_compaction(aura, text, asked):
    write(aura, "kafka", text)
    crowd(aura)
    assert text not in start(aura)

    assert prompt(aura, "What is the weather like?") == ""
    assert text in prompt(aura, asked)
    assert prompt(aura, asked) == ""
    again = start(aura, source="compact") + prompt(aura, asked)
    assert again.count(text) == 1


def test_a_prompt_brings_only_a_little_signed_text_and_is_not_stored(aura, memories):
    for number in range(8):
        write(aura, f"kafka-{number}", f"{KAFKA} {number} " + "é" * 100 * (number % 3))
    memories.propose("kafka-unsigned", "Kafka consumers may do as they like")

    context = prompt(aura, "Add a Kafka consumer for xylophones")

    assert context.count("\n- ") == 5 and len(context.encode()) <= RELEVANT_BYTES_MAX
    assert "as they like" not in context
    (event,) = aura.agent.call(Log(type="package")).events
    assert len(event.facts["items"]) == 5
    assert "xylophone" not in aura.run("show", event.id, "--json").out
    files = [each for each in aura.home.root.rglob("*") if each.is_file()]
    assert not [each for each in files if b"xylophone" in each.read_bytes()]


def test_use_and_the_branchs_files_win_a_place_in_the_package(aura, git):
    git.commit("billing.py", "one")
    write(aura, "rounding", "Round half to even.", files=["billing.py"])
    write(aura, "consumers", KAFKA)
    crowd(aura)
    assert not re.search("Round half|idempotent", start(aura))

    prompt(aura, "Add a Kafka consumer")
    git("checkout", "-b", "work")
    git.commit("billing.py", "two")

    package = start(aura, session="s2")
    assert KAFKA in package and "Round half" in package


def test_a_file_that_the_conversation_touched_brings_its_memory(fresh):
    (fresh.workspace / "billing").mkdir()
    write(fresh, "rounding", "Round half to even.", files=["billing"])
    write(fresh, "generated", "Nobody edits schema_gen.go by hand.")
    follow(fresh)
    log = Transcript(fresh)
    assert prompt(fresh, session=log.session) == ""

    read = {"file_path": str(fresh.workspace / "billing" / "tax.py")}
    log.write(log.call("a", read, "Read") + log.call("b", {"command": "cat api/schema_gen.go"}))
    fresh.agent.call(HostStatus(look=True))

    context = prompt(fresh, session=log.session)
    assert "Round half" in context and "by hand" in context


def test_a_sessions_page_shows_what_it_was_told(fresh, browse):
    write(fresh, "consumers", KAFKA)
    follow(fresh)
    log = Transcript(fresh).ran("Done")
    fresh.agent.call(HostStatus(look=True))
    prompt(fresh, "Add a Kafka consumer", session=log.session)

    page = browse(fresh, f"session?id={log.session}")

    expect(page.locator("#tellings p")).to_contain_text(re.compile(r"With a prompt\s+consumers"))


def test_each_change_reaches_a_running_conversation_once(aura, memories):
    for key in ("replaced", "retired", "erased"):
        id = write(aura, key, f"The first {key} words")
    start(aura)
    write(aura, "new", "Brand new words")
    memories.sign("replaced", "Other words")
    retired = memories.review("retired", "retire").id
    aura.person.call(Forget(id=id))
    taste = aura.person.call(TasteAdd(attitude="Short names.")).id
    aura.person.call(SendMessage(text="Mind the cache"))

    context = prompt(aura)

    assert "Signed: **new**: Brand new words" in context and "Short names." in context
    assert "now reads: **replaced**: Other words" in context and "Mind the cache" in context
    assert "no longer holds: **retired**" in context and "was erased" in context
    assert "first" not in context and "Aura:" not in prompt(aura)
    memories.review(retired, "undo")
    memories.review(taste, "retire")
    context = prompt(aura)
    assert "The first retired words" in context and "No longer a taste: Short names." in context
    assert "Aura:" not in prompt(aura)


def test_a_flood_of_changes_is_counted_once_and_a_new_pin_is_told(aura, memories):
    start(aura)
    crowd(aura, short=0)

    context = prompt(aura)

    rest = int(re.search(r"(\d+) more \(aura_state\): filler", context)[1])
    assert context.count("- Signed") + rest == 40 and prompt(aura) == ""
    memories.review("filler-0", "pin")
    assert "Filler 0 " in prompt(aura)


def test_a_resumed_package_replaces_the_earlier_one(aura, memories):
    write(aura, "storage", "Use SQLite")
    assert "replaces" not in start(aura)
    memories.sign("storage", "Use PostgreSQL")

    resumed = start(aura, source="resume")

    assert "This replaces the package" in resumed and "PostgreSQL" in resumed
    assert prompt(aura) == ""


def test_a_subagent_starts_with_what_is_pinned_and_what_bears_on_the_work(aura):
    write(aura, "backup", "Back up first", pin=True)
    write(aura, "consumers", KAFKA)
    write(aura, "colours", "Buttons are teal.")
    start(aura)
    assert prompt(aura, "Add a Kafka consumer") == ""

    reply = hook(aura, "SubagentStart", agent_id="a1")["hookSpecificOutput"]

    context = reply["additionalContext"]
    assert reply["hookEventName"] == "SubagentStart"
    assert "Back up first" in context and KAFKA in context and "teal" not in context
    assert len(aura.agent.call(Log(type="package", session="s1/agent-a1")).events) == 1


def test_prompts_and_tasks_need_no_search_index(fresh):
    write(fresh, "consumers", KAFKA)
    path = fresh.ok("verify")["path"]
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("ALTER TABLE search_words RENAME TO absent")
    try:
        assert KAFKA in told(fresh, "UserPromptSubmit", prompt="Add a Kafka consumer")
        assert KAFKA in fresh.agent.call(Package()).markdown
    finally:
        fresh.stop()


@pytest.mark.parametrize(("host", "file"), [("claude-code", "settings"), ("codex", "hooks")])
@pytest.mark.parametrize("event", ["SubagentStart", "Stop"])
def test_one_command_gives_a_connected_host_the_new_hook(fresh, host, file, event):
    fresh.ok("connect", host, "--yes", terminal=True)
    path = fresh.user_home / f".{host.removesuffix('-code')}" / f"{file}.json"
    wanted = json.loads(path.read_bytes())
    old = {name: each for name, each in wanted["hooks"].items() if name != event}
    path.write_text(json.dumps({"hooks": old}), encoding="utf-8")

    def advice():
        line = hook(fresh, "SessionStart", "--host", host)["systemMessage"]
        return ["`aura connect --update`" in each for each in (line, fresh.run("doctor").out)]

    assert advice() == [True, True]
    assert fresh.refused("connect", "--update", "--yes")["code"] == "person_only"
    assert fresh.ok("connect", "--update", "--yes", terminal=True)["changed"] == [str(path)]
    assert json.loads(path.read_bytes()) == wanted and advice() == [False, False]
    assert fresh.ok("connect", "--update", "--yes", terminal=True)["changed"] == []
