import pytest

from aura.schema.events import conversation_id
from tests.logs import PNG_BASE64, Claude, Reading, conversation, text


def test_a_fork_keeps_the_keys_of_what_it_copied():
    original = conversation(Claude("one"))
    fork = Claude("two")
    fork.records = [{**record, "sessionId": "two"} for record in original.records]
    fork.parent = original.parent

    read = Reading(fork.prompt("And now?"))

    assert [e.key for e in read.entries[:-1]] == [e.key for e in Reading(original).entries]


def test_a_response_on_several_lines_counts_its_tokens_once():
    log = Claude().assistant(text("a"), id="m", tokens=(100, 1))
    log.assistant(text("b"), id="m", tokens=(100, 25)).assistant(text("c"), tokens=(7, 3))

    assert Reading(log).tokens() == (107, 28)


def test_a_repeated_record_is_a_warning_and_counts_once():
    log = conversation(Claude())
    log.records += log.records[3:5]

    read = Reading(log)

    assert read.findings == [(7, "duplicate_record"), (8, "duplicate_record")]
    assert (read.report.tool_calls, read.report.failed_calls) == (2, 1)


def test_a_cycle_is_an_error_but_a_child_before_its_parent_is_not():
    log = Claude().prompt("a").prompt("b").prompt("c")
    log.records.reverse()
    assert Reading(log).findings == []

    log.records[2]["parentUuid"] = log.records[0]["uuid"]

    assert Reading(log).findings == [(1, "parent_cycle")]


def test_a_result_written_before_its_call_is_still_paired():
    log = Claude().bash("make", "no rule", 2)
    log.records.reverse()

    read = Reading(log)

    assert read.findings == []
    assert (read.report.tool_calls, read.report.failed_calls) == (1, 1)


@pytest.mark.parametrize(
    ("content", "fields"),
    [
        ("<command-name>/clear</command-name>", {}),
        ("<local-command-stdout>done</local-command-stdout>", {}),
        ([text("[Request interrupted by user]")], {}),
        ("Caveat", {"isMeta": True}),
        ("Earlier, we…", {"isCompactSummary": True}),
        ("A task ended", {"origin": {"kind": "task-notification"}}),
    ],
)
def test_what_the_host_wrote_as_the_user_is_no_prompt(content, fields):
    read = Reading(Claude().prompt(content, **fields))

    assert [entry.facts.kind for entry in read.entries] in (["context"], ["compaction"])


def test_a_reminder_is_parted_from_the_prompt_and_an_image_is_kept():
    image = {"type": "image", "source": {"media_type": "image/png", "data": PNG_BASE64}}
    log = Claude().prompt([text("<system-reminder>x</system-reminder>"), text("See"), image])

    (prompt,) = Reading(log).of("prompt")

    assert prompt.body.text == "See"
    assert prompt.body.images[0].data.startswith(b"\x89PNG")


def test_a_background_command_takes_its_outcome_from_the_later_notice():
    log = Claude().tool("Bash", {"command": "make"}, "moved", details={"backgroundTaskId": "b1"})
    log.prompt(
        "<task-notification><task-id>b1</task-id><status>failed</status>"
        "<summary>It failed with exit code 2</summary></task-notification>"
    )

    read = Reading(log)

    assert read.outcomes() == [("Bash", "running", None), ("Bash", "failed", 2)]
    assert read.report.failed_calls == 1


def test_an_exit_code_that_the_host_excused_is_not_taken_for_zero():
    details = {"stdout": "", "returnCodeInterpretation": "No matches found"}

    assert Reading(Claude().tool("Bash", {}, "", details=details)).outcomes() == [
        ("Bash", "ok", None)
    ]


def test_spilled_output_is_read_from_beside_the_log_and_from_nowhere_else(tmp_path):
    (tmp_path / "s/tool-results").mkdir(parents=True)
    (tmp_path / "s/tool-results/big.txt").write_bytes(b"the whole output")
    (tmp_path / "private.txt").write_bytes(b"private")
    (tmp_path / "s/tool-results/link.txt").symlink_to(tmp_path / "private.txt")
    log = Claude("s")
    for path in ("big.txt", "link.txt", "../../private.txt"):
        log.tool(
            "Bash", {}, f"<persisted-output>\nFull output saved to: /old/s/tool-results/{path}"
        )

    whole, *previews = Reading(log, tmp_path / "s.jsonl").texts("tool_result")

    assert whole == "the whole output"
    assert [preview.startswith("<persisted-output>") for preview in previews] == [True, True]


def test_a_subagent_hangs_under_its_parent_and_types_nothing():
    parent = Claude("p").tool("Agent", {"prompt": "Look"}, "Found", details={"agentId": "a1"})
    child = Reading(Claude("p", isSidechain=True, agentId="a1").prompt("Look"))

    assert child.all[0].facts.parent == conversation_id("p")
    assert Reading(parent).entries[-1].facts.child == conversation_id(child.all[0].session)
    assert not child.of("prompt")[0].facts.typed


def test_an_old_inline_subagent_is_tied_to_its_call_by_its_prompt():
    log = Claude("p").tool("Task", {"prompt": "Look"}, "Found")
    inline = Claude("p", isSidechain=True, agentId="").prompt("Look").reply("Found")
    log.records[1:1] = inline.records

    read = Reading(log)

    assert read.of("tool_result")[0].facts.child == conversation_id(read.of("reply")[0].session)
    assert read.of("tool_result")[0].session == "p" != read.of("reply")[0].session


def test_an_unknown_record_is_kept_and_a_copy_of_a_request_is_not():
    log = Claude().prompt("hi")
    log.records += [
        {"type": "hologram", "depth": 3},
        {**log.records[0], "type": "api-request-blob"},
    ]
    del log.records[-1]["uuid"]

    read = Reading(log)

    assert (read.report.verdict, read.report.unknown_records) == ("valid", {"hologram": 1})
    assert [entry.body.text for entry in read.entries] == ["hi", '{"depth":3}']


@pytest.mark.parametrize(
    ("tool", "command", "is_echo"),
    [
        ("mcp__aura__aura_search", "", True),
        ("Bash", "aura package", True),
        ("Bash", "cd app && AURA_HOME=/x .venv/bin/aura search 'y' | head", True),
        ("Bash", "uv run aura state", True),
        ("Bash", "grep -r aura src", False),
        ("Bash", "cd aura && make", False),
        ("Bash", "cat docs/aura", False),
    ],
)
def test_auras_own_calls_and_results_are_marked(tool, command, is_echo):
    read = Reading(Claude().tool(tool, {"command": command}, "output"))

    assert [entry.facts.echo for entry in read.entries] == [is_echo, is_echo]


def test_auras_own_context_is_marked():
    log = Claude()
    for content in ("# Aura memory\nUse SQLite", "Another hook's words"):
        log.add("attachment", attachment={"type": "hook_additional_context", "content": [content]})

    assert [entry.facts.echo for entry in Reading(log).entries] == [True, False]
