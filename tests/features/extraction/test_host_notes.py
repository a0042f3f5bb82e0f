import json
import os
import re
import time

import pytest

from aura.daemon.hosts.claude_code.context import ClaudeContext
from aura.daemon.hosts.context import as_text
from aura.schema.ledger import Forget
from aura.schema.memory import WriteMemory
from aura.schema.review import Inbox, Review
from tests.waiting import eventually

NOTE = "---\nname: {0}\ndescription: About it\ntype: feedback\n---\n\n{1}\n"
GROUP = """# Task Group: {title}
scope: Some work.
applies_to: cwd={folder}; reuse_rule=safe here

## Task 1: Do it, success

### rollout_summary_files

- rollout_summaries/a.md (cwd={folder}, updated_at={time}, thread_id=1)

## User preferences

- {note} [Task 1]

"""


def waiting(aura):
    return aura.person.call(Inbox()).items


def texts(aura):
    return sorted(item.text for item in waiting(aura))


def save(aura, name, text, folder=None, age=0):
    slug = re.sub("[^A-Za-z0-9]", "-", str(folder or aura.workspace))
    path = aura.user_home / ".claude" / "projects" / slug / "memory" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    if age:
        os.utime(path, (time.time() - age,) * 2)


def test_existing_notes_come_on_import_and_new_ones_as_they_are_written(fresh):
    save(fresh, "old.md", NOTE.format("Old habit", "Tag releases.\n\n**Why:** audits."), age=99)
    save(fresh, "MEMORY.md", "- [Old habit](old.md) — tags\n", age=99)
    fresh.ok("connect", "claude-code", "--yes", terminal=True)
    fresh.person.call(WriteMemory(layer="high", key="packages", text="pnpm, never npm"))

    save(fresh, "other.md", NOTE.format("Other", "Not ours."), fresh.user_home)
    save(fresh, "install.md", NOTE.format("Install", "npm ci; pnpm is banned"))
    eventually(lambda: waiting(fresh))

    (item,) = waiting(fresh)
    assert (item.proposer, item.batch) == ("agent", "Claude Code notes")
    assert [each.title for each in item.resembles] == ["packages"]
    save(fresh, "install.md", NOTE.format("Install", "Use yarn."))
    eventually(lambda: texts(fresh) == ["Use yarn."])
    fresh.person.call(Review(id="install", action="reject"))
    assert fresh.ok("import", "markdown", "--notes", terminal=True)["created"] == 1
    assert [(i.text, i.proposer) for i in waiting(fresh)] == [
        ("Tag releases.\n\n**Why:** audits.", "agent")
    ]


@pytest.mark.parametrize("ending", ["\r\n", "\r", " \n"])
def test_front_matter_is_left_out_however_its_lines_end(tmp_path, ending):
    data = NOTE.format("Old habit", "Tag releases.").replace("\n", ending).encode()

    (note,) = ClaudeContext(tmp_path).notes(as_text(data))

    assert (note.name, note.text.strip()) == ("Old habit", "Tag releases.")


def test_what_is_noted_during_a_pause_stays_out_when_its_file_changes_later(fresh):
    fresh.ok("connect", "claude-code", "--yes", terminal=True)
    fresh.ok("pause", terminal=True)
    save(fresh, "MEMORY.md", "- The merger is secret.\n")
    state = fresh.home.root / "host_notes.json"
    eventually(lambda: state.exists() and "MEMORY.md" in state.read_text())
    fresh.ok("resume", terminal=True)

    save(fresh, "MEMORY.md", "- The merger is secret.\n- Indent with tabs.\n")

    eventually(lambda: waiting(fresh))
    assert "capture was off" in fresh.ok("import", "markdown", "--notes")["notes"][0]
    assert texts(fresh) == ["Indent with tabs."]
    assert fresh.files_holding("merger") == []


def test_codex_notes_go_to_the_workspace_that_they_name(fresh, tmp_path):
    (hidden := tmp_path / "hidden").mkdir()
    fresh.ok("workspace", "exclude", cwd=hidden, terminal=True)
    folders = {
        "Ours": fresh.workspace,
        "Theirs": fresh.user_home,
        "Mixed": f"{fresh.workspace} and cwd={hidden}",
    }
    path = fresh.user_home / ".codex" / "memories" / "MEMORY.md"
    path.parent.mkdir(parents=True)
    groups = (
        GROUP.format(title=title, folder=folder, note="Use tabs.", time="2026-01-01T00:00:00+00:00")
        for title, folder in folders.items()
    )
    path.write_text("".join(groups), encoding="utf-8-sig", newline="\r\n")

    fresh.ok("import", "markdown", "--notes")

    assert texts(fresh) == ["Ours / User preferences: Use tabs."]
    assert fresh.refused("import", "markdown", "--notes", cwd=hidden)["code"] == "excluded"


def test_doctor_says_when_a_hosts_memory_is_on(fresh):
    def named():
        checks = fresh.run("doctor", "--json").json["checks"]
        return [each["name"] for each in checks if each["name"].endswith(" memory")]

    for host in ("claude-code", "codex"):
        fresh.ok("connect", host, "--yes", terminal=True)
    assert named() == ["claude-code memory"]
    (fresh.workspace / ".claude").mkdir()
    (fresh.workspace / ".claude" / "settings.json").write_text('{"autoMemoryEnabled": false}')
    with (fresh.user_home / ".codex" / "config.toml").open("a") as config:
        config.write("\n[features]\nmemories = true\n")
    assert named() == ["codex memory"]


@pytest.mark.parametrize(
    "command",
    [("session", "import", "--yes"), ("connect", "claude-code", "-y", "--with", "history")],
)
def test_importing_a_hosts_history_brings_its_notes(fresh, command):
    save(fresh, "old.md", NOTE.format("Old habit", "Tag releases."), age=99)
    (folder,) = (fresh.user_home / ".claude" / "projects").iterdir()
    prompt = {"type": "user", "uuid": "u", "parentUuid": None, "sessionId": "s", "version": "2.1.0"}
    prompt |= {"cwd": str(fresh.workspace), "timestamp": "2026-01-01T00:00:00Z"}
    prompt["message"] = {"role": "user", "content": "Hello"}
    (folder / "s.jsonl").write_text(json.dumps(prompt) + "\n")

    fresh.ok(*command, terminal=True)

    assert texts(fresh) == ["Tag releases."]


@pytest.mark.parametrize("by", ["id", "matching", "all"])
def test_a_forgotten_note_stays_out_when_its_file_changes(fresh, by):
    fresh.ok("connect", "claude-code", "--yes", terminal=True)
    listed, named = "# Merger\n\n- The merger is secret.\n", NOTE.format("Deal", "A merger nears.")
    save(fresh, "MEMORY.md", listed)
    save(fresh, "deal.md", named)
    fresh.ok("import", "markdown", "--notes")
    assert len(items := waiting(fresh)) == 2
    for item in items:
        fresh.person.call(Forget(**{by: {"id": item.id, "matching": "merger", "all": True}[by]}))

    save(fresh, "deal.md", f"{named}It is in May.\n")
    save(fresh, "MEMORY.md", f"{listed}- Indent with tabs.\n")
    eventually(lambda: waiting(fresh))
    fresh.ok("import", "markdown", "--notes")

    assert texts(fresh) == [f"{'Merger' if by == 'id' else '(erased)'}: Indent with tabs."]
    assert by == "id" or fresh.files_holding("erger") == []


@pytest.mark.parametrize("event", ["move", "disconnect"])
def test_forgotten_and_paused_notes_stay_out_after(fresh, tmp_path, event):
    old, new, notes = tmp_path / "old", tmp_path / "new", tmp_path / "notes" / "MEMORY.md"
    (old / ".claude").mkdir(parents=True)
    notes.parent.mkdir()
    settings = json.dumps({"autoMemoryDirectory": str(notes.parent)})
    (old / ".claude" / "settings.local.json").write_text(settings)
    state = fresh.home.root / "host_notes.json"

    def add(line):
        before = state.read_text()
        with notes.open("a") as file:
            file.write(f"- {line}\n")
        eventually(lambda: state.read_text() != before)

    fresh.ok("connect", "claude-code", "--yes", cwd=old, terminal=True)
    eventually(state.exists)
    add("The merger is secret.")
    fresh.ok("forget", "--matching", "merger", "--yes", cwd=old, terminal=True)
    fresh.ok("pause", terminal=True)
    add("The layoffs are in May.")
    fresh.ok("resume", terminal=True)
    add("Indent with tabs.")

    if event == "move":
        old.rename(new)
    else:
        fresh.ok("disconnect", "claude-code", "--yes", cwd=(new := old), terminal=True)
        fresh.ok("connect", "codex", "--yes", cwd=old, terminal=True)
        eventually(lambda: '"codex ' in state.read_text())
    fresh.ok("import", "markdown", "--notes", cwd=new)

    assert [item["text"] for item in fresh.ok("inbox", cwd=new)["items"]] == ["Indent with tabs."]
