import json
import sqlite3
from contextlib import closing
from types import SimpleNamespace

from aura.cli.hosts import checks
from aura.schema.archive import Log
from aura.schema.ledger import Record, Verify
from tests.features.capture.transcripts import Transcript, outputs


def files(aura):
    return sorted(path.name for path in aura.user_home.rglob("*"))


def failures(aura):
    ran = aura.run("doctor", "--json")
    found = {check["name"]: check["fix"] for check in ran.json["checks"] if not check["ok"]}
    assert ran.code == bool(found)
    return found


def test_only_a_person_connects_and_a_dry_run_changes_nothing(fresh):
    preview = fresh.run("connect", "Claude-Code", "--dry-run").out

    assert "other hosts' included" in preview and "settings.json" in preview
    assert fresh.refused("connect", "claude-code", "--yes")["code"] == "person_only"
    assert fresh.run("connect", "claude-code", terminal=True, typed="n\n").code == 1
    assert files(fresh) == [] and not fresh.home.root.exists()


def test_the_preview_of_a_new_file_is_the_whole_file(fresh):
    preview = fresh.run("connect", "claude-code", "--dry-run").out
    shown = preview.partition("settings.json\n")[2].partition("Create ")[0]

    fresh.ok("connect", "claude-code", "--yes", terminal=True)

    written = (fresh.user_home / ".claude/settings.json").read_text("utf-8")
    assert [line.removeprefix("  + ") for line in shown.splitlines()] == written.splitlines()


def test_the_settings_go_with_the_last_workspace_and_capture_stops(fresh, tmp_path):
    (other := tmp_path / "other").mkdir()

    def changed(command, **options):
        return len(fresh.ok(command, "claude-code", "--yes", terminal=True, **options)["changed"])

    assert [changed("connect"), changed("connect"), changed("connect", cwd=other)] == [2, 0, 0]
    assert "permissions" not in (fresh.user_home / ".claude/settings.json").read_text("utf-8")
    assert [changed("disconnect"), changed("disconnect", cwd=other)] == [0, 2]

    assert files(fresh) == [] and list(fresh.workspace.iterdir()) == []
    Transcript(fresh).ran("too late")
    assert outputs(fresh) == []


def test_the_offers_allow_the_tools_and_fill_the_first_inbox(fresh):
    log = Transcript(fresh)
    log.write(log.prompt("Remember that we never push on Fridays.") + log.command("history"))
    (fresh.workspace / "AGENTS.md").write_bytes(b"- Always run make lint before a commit.\n")

    ran = fresh.run("connect", "claude-code", terminal=True, typed="y\n" * 12)

    assert ran.code == 0, ran
    settings = json.loads((fresh.user_home / ".claude/settings.json").read_bytes())
    assert "mcp__aura__aura_remember" in settings["permissions"]["allow"]
    assert outputs(fresh) == ["history"]
    inbox = fresh.run("inbox").out
    assert "Fridays" in inbox and "make lint" in inbox


def test_doctor_gives_the_fix_for_each_broken_link(fresh):
    assert "aura connect" in failures(fresh)["capture"]
    for host in ("claude-code", "codex", "dsh"):
        fresh.ok("connect", host, "--yes", terminal=True)
    assert failures(fresh).keys() == {"codex settings"}  # Its hooks are not trusted.

    for path in (fresh.user_home / ".claude.json", fresh.user_home / ".claude/settings.json"):
        path.write_bytes(path.read_bytes().replace(b"/aura", b"/gone", 1))
    (fresh.user_home / ".dsh/cordis.patch.yml").write_bytes(b"[]")
    fresh.ok("pause", terminal=True)
    found = failures(fresh)

    assert "/hooks" in found.pop("codex settings") and "aura resume" in found.pop("capture")
    assert found.keys() == {"claude-code hook", "claude-code mcp", "dsh settings", "dsh hook"}
    assert fresh.agent.call(Log(type="package")).events == []
    fresh.ok("connect", "claude-code", "--yes", terminal=True)
    assert not [name for name in failures(fresh) if name.startswith("claude-code")]


def test_doctor_does_not_verify_a_long_ledger_but_tells_what_is_known(fresh, monkeypatch):
    monkeypatch.setattr(checks, "EVENTS_VERIFIED_MAX", 1)
    invocation = SimpleNamespace(call=fresh.agent.call, home=fresh.home)

    def ledger_check():
        return next(check for check in checks.checks(invocation) if check.name == "ledger")

    for text in ("one", "two"):
        fresh.agent.call(Record(text=text))
    with closing(sqlite3.connect(fresh.ok("verify")["path"])) as db, db:
        db.execute("UPDATE events SET actor = 'person' WHERE seq = 1")

    assert "no fault is known in its 2 events" in ledger_check().detail
    assert not fresh.agent.call(Verify(quick=True)).ok
    assert not ledger_check().ok


def test_a_long_file_of_instructions_does_not_fill_the_screen_or_the_inbox_unasked(fresh):
    for name, count in (("CLAUDE.md", 40), ("AGENTS.md", 2)):
        rules = (f"- Always check part {name[0]}{number} twice.\n" for number in range(count))
        (fresh.workspace / name).write_text("".join(rules), encoding="utf-8")

    ran = fresh.run("connect", "claude-code", terminal=True, typed="y\n" + "\n" * 12)

    assert "part C11 " in ran.err and "part C12 " not in ran.err and "And 28 more" in ran.err
    assert fresh.ok("inbox")["total"] == 2
