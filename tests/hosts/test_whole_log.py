"""Names, attachments, tokens and subagents, which replay and import must read alike."""

import base64
from functools import partial

import pytest

from aura.daemon.app import APP
from aura.daemon.features.sessions import queries
from aura.daemon.features.sessions.folding import fold
from aura.daemon.features.sessions.markdown import as_markdown
from aura.daemon.features.sessions.recording import record, seal
from aura.daemon.features.sessions.replay import replay
from aura.daemon.ledger.batch import Author
from aura.daemon.ledger.ledger import Ledger
from aura.daemon.ledger.storage import LedgerFiles
from aura.schema.capture import CaptureSettings
from tests.driver import run_async
from tests.logs import Claude, Codex, Dsh, Reading, line, text

HOST = Author("host", "import")
BYTES = base64.b64encode(b"%PDF-1.7 " * 100).decode()


def imported(paths, query):
    """Record the logs twice, an entry at a time as when they are followed, and then query."""
    folder = paths[0].parent

    async def story():
        ledger = await Ledger.open(LedgerFiles(folder / "db", folder / "head"), APP.tables)
        try:
            for is_repeat in (False, True):
                for entry in (e for path in paths for e in Reading(path.read_bytes(), path).all):
                    sealed = seal([entry], CaptureSettings())
                    added = await ledger.write(HOST, partial(record, sealed=sealed))
                    assert not (added and is_repeat)
            return await ledger.read(query, personal=True)
        finally:
            await ledger.close()

    return run_async(story())


def agreed(*paths):
    """Return the replayed sessions, having checked that importing gives the same."""

    def facts(session, turns):
        prompts = [(t.prompt.body.text, t.prompt.facts.withdrawn) for t in turns if t.prompt]
        totals = session.calls, session.failures, session.tokens_in, session.tokens_out
        return session.title, session.parent, totals, prompts

    def recorded(view):
        return {
            id: facts(queries.find(view, id), fold(queries.entries(view, id, 0, 9999, 9999)))
            for id in queries.all_ids(view)
        }

    sessions = replay(paths[0]).sessions
    assert {each.id: facts(each, turns) for each, turns in sessions} == imported(paths, recorded)
    return [session for session, _ in sessions]


def relayed(parent, child, call_id):
    for inner in child.records:
        data = {"type": "agent_progress", "agentId": child.common["agentId"], "message": inner}
        parent.add("progress", data=data, parentToolUseID=call_id)
    return parent


def delegating(session="claude-1"):
    """Return a log whose subagent's work is in its progress records, and the subagent's own."""
    child = Claude(session, agentId="a1", isSidechain=True).prompt("Look").bash("make", "gone", 2)
    log = Claude(session).prompt("Delegate")
    log.assistant({"type": "tool_use", "id": "t1", "name": "Task", "input": {"prompt": "Look"}})
    relayed(relayed(log, child, "t1"), child, "t1")
    log.prompt([{"type": "tool_result", "tool_use_id": "t1", "content": "Done"}])
    return log, child


@pytest.mark.parametrize("has_own_log", [False, True])
def test_a_subagent_in_progress_records_is_read_once(tmp_path, has_own_log):
    log, child = delegating()
    paths = [log.save(tmp_path / "claude-1.jsonl")]
    if has_own_log:
        paths.append(child.save(tmp_path / "claude-1/subagents/agent-a1.jsonl"))

    main, subagent = agreed(*paths)

    assert (main.calls, main.failures, main.tokens_in) == (1, 0, 100)
    assert (subagent.title, subagent.calls, subagent.failures) == ("Look", 1, 1)
    assert [e.body.text for e in Reading(log).entries if e.facts.typed] == ["Delegate"]


def test_teammates_and_nested_subagents_are_replayed(tmp_path):
    mate = Claude(agentId="mate", isSidechain=True).prompt(
        "<teammate-message>Go</teammate-message>"
    )
    mate.tool("Agent", {"prompt": "Deeper"}, "ok", details={"agentId": "deep"})
    deep = Claude(agentId="deep", isSidechain=True).prompt("Deeper").reply("Found")

    main, first, second = agreed(
        Claude().prompt("Make a team").reply("Made").save(tmp_path / "claude-1.jsonl"),
        mate.save(tmp_path / "claude-1/subagents/agent-mate.jsonl"),
        deep.save(tmp_path / "claude-1/subagents/workflows/w/agent-zdeep.jsonl"),
    )

    assert (first.parent, second.parent) == (main.id, first.id)


def test_a_codex_child_is_found_after_midnight_and_a_given_name_wins(tmp_path):
    source = {"subagent": {"thread_spawn": {"parent_thread_id": "codex-1"}}}
    names = [{"id": "codex-1", "thread_name": name} for name in ("Old", "Night shift")]
    (tmp_path / "session_index.jsonl").write_bytes(b"".join(map(line, names)) + b"{torn")
    parent = Codex().prompt("Work").prompt("Oops").event("thread_rolled_back", num_turns=1)
    parent.output(parent.call("spawn_agent", {}), "Agent depth limit reached.")
    parent.output(parent.call("spawn_agent", {}), '{"task_name": "/root/a"}')
    child = Codex("codex-2", source=source).prompt("Help")
    path = parent.save(tmp_path / "sessions/2026/12/31/rollout-2026-12-31T23-59-00-a.jsonl")

    main, helper = agreed(
        path, child.save(tmp_path / "sessions/2027/01/01/rollout-2027-01-01T00-01-00-b.jsonl")
    )

    assert (main.title, main.calls, main.failures, helper.title) == ("Night shift", 2, 1, "Help")
    assert "## Turn 2 (withdrawn)" in as_markdown(replay(path))


@pytest.mark.parametrize("first", ["Other", "Mine"])
def test_no_later_title_replaces_the_persons(tmp_path, first):
    log = Claude().prompt("Hello").add("ai-title", aiTitle=first)
    log.add("custom-title", customTitle="Mine").add("ai-title", aiTitle="Generated")

    assert agreed(log.save(tmp_path / "log.jsonl"))[0].title == "Mine"


@pytest.mark.parametrize(
    "block",
    [
        {"type": "document", "source": {"type": "base64", "media_type": "a/b", "data": BYTES}},
        {"type": "resource", "resource": {"mimeType": "a/b", "blob": BYTES}},
        {"type": "audio", "mimeType": "a/b", "data": BYTES},
        {"type": "input_file", "file_data": f"data:a/b;base64,{BYTES}"},
    ],
)
def test_a_binary_block_is_an_attachment(block):
    claude = Claude().prompt([block, text("Read")]).tool("Read", {}, [block])
    codex = Codex()
    codex.output(codex.call("fetch", {}), [block])

    bodies = [entry.body for log in (claude, codex) for entry in Reading(log).entries]

    assert [(a.media_type, a.size) for b in bodies for a in b.attachments] == [("a/b", 900)] * 3
    assert BYTES[:20] not in str(bodies)


def test_tokens_are_kept_by_model_and_kind_with_advisors_and_compactions(tmp_path):
    claude = Claude().assistant(text("a"), id="m").assistant(text("b"), id="m")
    advisor = {"type": "advisor_message", "model": "opus", "input_tokens": 70, "output_tokens": 8}
    for each in claude.records:
        more = {"cache_read_input_tokens": 5, "cache_creation_input_tokens": 3}
        each["message"]["usage"] |= more | {"iterations": [{"type": "message"} | more, advisor]}
    codex = Codex().prompt("Go").add("turn_context", {"model": "gpt"})
    spent = {"input_tokens": 50, "cached_input_tokens": 20, "output_tokens": 4}
    codex.add("token_usage_record", {"usage": spent})
    codex.event("token_count", info={"total_token_usage": spent, "last_token_usage": spent})
    codex.add("token_usage_record", {"model": "mini", "usage": {"input_tokens": 9}})
    codex.add("compacted", {"message": ""})
    dsh = Dsh().prompt("Go").reply("Gone")
    dsh.add("compaction/summary", {"model": "small", "usage": {"inputTokens": 6}})
    paths = [log.save(tmp_path / f"{log.session}.jsonl") for log in (claude, codex, dsh)]

    assert sorted(row[2:] for row in imported(paths, queries.usage)) == [
        ("flash", 60, 10, 40, 0),
        ("gpt", 30, 4, 20, 0),
        ("mini", 9, 0, 0, 0),
        ("opus", 70, 8, 0, 0),
        ("small", 6, 0, 0, 0),
        ("sonnet", 100, 10, 5, 3),
    ]
    assert replay(paths[0]).sessions[0][0].model == "sonnet"


@pytest.mark.parametrize("between", [b"", b" "])
def test_two_records_on_a_line_are_read_and_are_no_corruption(between):
    read = Reading(bytes(Claude().prompt("a").reply("b")).replace(b"\n", between, 1))

    assert (read.report.verdict, read.findings) == ("warnings", [(1, "fused_records")])
    assert len(read.entries) == 2
