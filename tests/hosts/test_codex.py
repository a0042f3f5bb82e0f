import json

import pytest

from aura.schema.events import conversation_id
from tests.logs import Codex, Reading, conversation, line, some_uuid

RUNNING = "Wall time: 1 seconds\nProcess running with session ID 7\nOutput:\nearly"
EXITED = "Wall time: 1 seconds\nProcess exited with code 4\nOutput:\nlate"


def paginated(*arguments, **header):
    return Codex(*arguments, history_mode="paginated", **header)


def test_the_flat_generation_is_read():
    wrapped = json.dumps({"output": "no", "metadata": {"exit_code": 1}})
    records = [
        {"id": "old", "timestamp": "2025-08-01T00:00:00Z", "instructions": None},
        {"record_type": "state"},
        {"type": "message", "role": "user", "content": "<environment_context>x"},
        {"type": "message", "role": "user", "content": "Build it"},
        {"type": "function_call", "call_id": "c", "name": "shell", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c", "output": wrapped},
    ]

    read = Reading(b"".join(map(line, records)))

    assert (read.findings, read.texts("prompt")) == ([], ["Build it"])
    assert read.outcomes() == [("shell", "failed", 1)]


@pytest.mark.parametrize(
    ("output", "outcome"),
    [
        ("Exit code: 0\nOutput:\nProcess exited with code 9\n", ("ok", 0)),
        ("The notes say\nExit code: 1\nOutput:\n", ("ok", None)),
        ("apply_patch verification failed: no such line", ("failed", None)),
        ("unsupported call: nope", ("failed", None)),
        ("Script failed\nWall time 0.1 seconds\nOutput:\nTypeError", ("failed", None)),
    ],
)
def test_only_the_hosts_own_words_decide_an_outcome(output, outcome):
    log = Codex()

    assert Reading(log.output(log.call("t", {}), output)).outcomes() == [("t", *outcome)]


@pytest.mark.parametrize("build", [Codex, paginated])
def test_a_slow_command_fails_once_under_the_call_that_started_it(build):
    log = build()
    started = log.call("exec_command", {"cmd": "make"})
    poll = log.output(started, RUNNING).call("write_stdin", {"session_id": 7})
    if log.is_paginated:
        log.completed("CommandExecution", id=started, exit_code=4, aggregated_output="all")

    read = Reading(log.output(poll, EXITED))

    assert read.outcomes() == [
        ("exec_command", "running", None),
        ("exec_command", "failed", 4),
        ("write_stdin", "ok", None),
    ]
    assert read.report.failed_calls == 1


def test_a_command_inside_a_script_is_a_call_of_its_own():
    log = paginated().item("custom_tool_call", call_id="c", name="exec", input="await go()")
    log.completed("CommandExecution", id="exec-1", command=["sh", "-lc", "false"], exit_code=1)
    log.item("custom_tool_call_output", call_id="c", output="Script completed\nOutput:\n")

    read = Reading(log)

    assert [e.body.arguments for e in read.of("tool_call")] == ["await go()", {"cmd": "false"}]
    assert read.outcomes() == [("exec_command", "failed", 1), ("exec", "ok", None)]


def test_a_command_run_again_under_a_reused_call_id_keeps_both_outcomes():
    log = Codex().prompt("Fix it")
    for command, code in (("pytest", 1), ("pytest", 1), ("edit", 0), ("pytest", 0)):
        log.calls = 0
        log.bash(command, "", code)

    read = Reading(log)

    assert [code for _, _, code in read.outcomes()] == [1, 1, 0, 0]
    assert len({entry.key for entry in read.all}) == len(read.all)


def test_the_same_words_said_twice_are_two_entries():
    read = Reading(Codex().prompt("Go on").reply("Done").prompt("Go on").reply("Done"))

    assert (read.texts("prompt"), read.texts("reply")) == (["Go on"] * 2, ["Done"] * 2)


@pytest.mark.parametrize("has_turn_ids", [True, False])
def test_a_fork_that_copied_its_parent_shares_only_the_copied_keys(has_turn_ids):
    parent, fork = conversation(Codex("parent")), Codex("fork", forked_from_id="parent")
    fork.records += [{**r, "timestamp": fork.records[0]["timestamp"]} for r in parent.records]
    parent.prompt("One way")
    fork.prompt("Another way")
    for log in () if has_turn_ids else (parent, fork):
        log.records = [r for r in log.records if r["payload"].get("type") != "task_started"]

    ours, theirs = ([entry.key for entry in Reading(log).entries] for log in (fork, parent))

    assert ours[:-1] == theirs[:-1] and ours[-1] != theirs[-1]


def test_a_subagent_skips_what_it_inherited():
    log = paginated("child", parent_thread_id="parent", subagent_history_start_ordinal=5)
    log.prompt("The parent's prompt").call("spawn_agent", {})

    read = Reading(log.prompt("The task").bash("ls", "a"))

    assert (read.findings, read.texts("prompt"), read.report.tool_calls) == ([], ["The task"], 1)
    assert read.all[0].facts.parent == conversation_id("parent")
    assert not read.of("prompt")[0].facts.typed


def test_repeated_token_totals_count_once_and_an_inherited_total_not_at_all():
    log = Codex()
    for total in (5100, 5100, 5200):
        usage = {"total_token_usage": {"input_tokens": total}}
        log.event("token_count", info={**usage, "last_token_usage": {"input_tokens": 100}})

    assert Reading(log).tokens() == (200, 0)


def test_each_warning_of_the_policy_has_its_line(tmp_path):
    log = paginated(history_base={"thread_id": some_uuid("gone")})
    log.item("function_call", call_id="a", name="t", arguments="{oops").output("b", "stray")
    log.reply("kept").records[-1]["ordinal"] = 1

    read = Reading(log, log.save(tmp_path / "rollout.jsonl"))

    assert read.report.verdict == "warnings"
    assert read.findings == [
        (1, "history_base_absent"),
        (2, "arguments_not_json"),
        (2, "call_without_result"),
        (3, "result_without_call"),
        (5, "ordinal_not_rising"),
    ]


def test_a_known_record_without_its_payload_is_an_error():
    assert Reading(Codex().add("event_msg", None)).findings == [(2, "missing_payload")]


def test_a_line_written_twice_counts_once():
    log = conversation(Codex())
    doubled = b"".join(line(record) * 2 for record in log.records)

    assert Reading(doubled).all == Reading(log).all
