"""Files, terminals and services do what the person meant."""

import shutil
import subprocess
import sys
import uuid

import psutil
import pytest
from playwright.sync_api import expect

from aura.daemon.core.process_trees import end_all, is_alive, with_descendants
from aura.daemon.features.workbench import xterm
from aura.schema.outbox import ListOutbox
from aura.schema.terminals import ListTerminals, OpenTerminal, SaveQuickCommand
from tests.busy import slow_double_click
from tests.features.workbench.setting import clean_environment, imported, now, opened, press
from tests.logs import Claude
from tests.waiting import eventually

GUTTER = {"x": 5, "y": 5}
_SERVER = "import socket, time; s = socket.create_server(('127.0.0.1', 0)); time.sleep(120)"
_WATCHER = "import subprocess, sys\nwhile True: subprocess.run([sys.executable, '-c', sys.argv[1]])"


def test_a_mention_keeps_its_recipient_and_its_lines(busy):
    (busy.aura.workspace / "a.txt").write_bytes(b"a\nb\nc\nd")
    panel = opened(page := busy.open(""))
    press(panel, "a.txt")
    panel.locator("[data-n='2']").click(position=GUTTER)
    panel.locator("[data-n='4']").click(position=GUTTER, modifiers=["Shift"])
    picker = panel.get_by_label("To the conversation")
    recipients = [each.conversation for each in busy.aura.person.call(ListOutbox()).recipients]

    for count, recipient in enumerate(recipients, 1):
        picker.select_option(recipient)
        with page.expect_response("**/workbench/files?*"):
            busy.stir(page)
        press(panel, "Mention")
        expect(panel.locator("#wb-mentions summary").first).to_contain_text(f"{count} mention")
    sent = busy.aura.person.call(ListOutbox()).messages
    assert {(each.conversation, each.text[-10:]) for each in sent} == {
        (each, "lines 2-4.") for each in recipients
    }
    panel.get_by_label("From line").fill("3")
    expect(panel.locator(".chosen")).to_have_text(["c", "d"])
    panel.get_by_label("To line").fill("5")
    press(panel, "Mention")
    expect(panel.locator(".error")).to_have_text("a.txt ends at line 4, so it has no line 5.")


def test_the_editor_opens_at_the_chosen_line_and_tab_indents(busy):
    (busy.aura.workspace / "a.py").write_text("if a:\n" + "  b\n" * 200, encoding="utf-8")
    panel = opened(page := busy.open(""))
    press(panel, "a.py")
    panel.locator("[data-n='85']").click(position=GUTTER)
    press(panel, "Edit")
    expect(editor := panel.locator("#wb-editor")).to_be_focused()

    for key in ("Tab", "Tab", "Shift+Tab", "Escape", "Tab"):
        page.keyboard.press(key)
    assert editor.input_value().split("\n")[83:86] == ["  b", "    b", "  b"]
    assert editor.evaluate("each => each.scrollTop") > 1000
    expect(editor).not_to_be_focused()


def test_markdown_has_task_boxes_and_its_relative_links_open(busy):
    (docs := busy.aura.workspace / "docs").mkdir()
    (docs / "a.md").write_bytes(b"- [x] done\n- [ ] see [next](../b%20c.md#far-down)\n")
    (docs.parent / "b c.md").write_bytes(b"text\n\n" * 200 + b"## Far down\n")
    panel = opened(busy.open(""))
    press(panel, "docs")
    press(panel, "a.md")

    expect(panel.locator(".wb-markdown :checked")).to_have_count(1)
    panel.get_by_role("link", name="next").click()
    expect(panel.get_by_role("heading", name="Far down")).to_be_in_viewport()


def test_a_refusal_in_a_pane_is_in_the_pages_language(busy):
    page = busy.open("", locale="zh-CN")
    page.evaluate("import('/static/workbench/panel.js').then((it) => it.open('files?path=../x'))")

    expect(page.locator("#wb-files [role=alert] p")).to_have_text(
        "../x 在此工作区之外，无法在这里打开。"
    )


@pytest.fixture
def shells(terminals, xterm_folder, busy):
    """The Terminal pane, with three terminals and three quick commands."""
    shutil.copytree(xterm_folder, xterm.folder(terminals.home))
    for name in "abc":
        terminals.person.call(SaveQuickCommand(name=name, command="sleep 60"))
        terminals.person.call(OpenTerminal(command=name))
    panel = opened(busy.open(""), "Terminal")
    panel.get_by_text("Quick commands and settings").click()
    return panel


def test_a_double_click_closes_one_terminal_and_removes_one_command(shells, terminals):
    slow_double_click(shells.get_by_role("button", name="Close a", exact=True))
    expect(shells.locator("[data-terminal]")).to_have_text(["b", "c"])
    slow_double_click(shells.get_by_role("button", name="Remove c"))
    expect(shells.locator(".wb-saved strong")).to_have_text(["a", "b"])

    found = terminals.person.call(ListTerminals())
    assert (len(found.terminals), len(found.commands)) == (2, 2)


def test_editing_a_quick_command_replaces_it_and_no_other(shells, terminals):
    row = shells.locator(".wb-saved").first
    row.locator("summary").click()
    row.get_by_label("Name", exact=True).fill("b")
    press(row, "Save")
    expect(row.locator(".error")).to_contain_text("Another quick command is called 'b'")
    row.get_by_label("Name", exact=True).fill("z")
    press(row, "Save")

    expect(shells.locator(".wb-saved strong")).to_have_text(["b", "c", "z"])


def test_turning_terminals_off_asks_first(shells, terminals):
    with shells.page.expect_event("dialog") as asked:
        shells.page.once("dialog", lambda question: question.dismiss())
        press(shells, "Turn terminals off")
    assert "ends what runs" in asked.value.message
    shells.page.evaluate("aura.inTurn(() => {})")
    assert len(terminals.person.call(ListTerminals()).terminals) == 3

    shells.page.once("dialog", lambda question: question.accept())
    press(shells, "Turn terminals off")
    expect(shells.get_by_text("Terminals are off")).to_be_visible()


@pytest.mark.skipif(sys.platform == "win32", reason="It starts a POSIX shell")
def test_a_double_click_on_stop_ends_one_server_with_its_watcher(busy):
    log = now(Claude(str(uuid.uuid4()))).prompt("Serve")
    log.tool("Bash", {"command": "watch a & watch b", "run_in_background": True}, "Started")
    script = '"$0" -c "$1" "$2" & "$0" -c "$1" "$2" & wait'
    environment = clean_environment(CLAUDE_CODE_SESSION_ID=log.session)
    started = subprocess.Popen(
        ["sh", "-c", script, sys.executable, _WATCHER, _SERVER], env=environment
    )
    shell = psutil.Process(started.pid)
    try:
        eventually(lambda: len(shell.children()) == 2)
        watchers = shell.children()
        imported(busy.aura, log)
        panel = opened(busy.open(""), "Services")
        expect(panel.locator(".wb-service")).to_have_count(2)

        slow_double_click(panel.get_by_role("button", name="Stop", exact=True).first)

        expect(panel.locator(".wb-service")).to_have_count(1)
        assert sorted(map(is_alive, watchers)) == [False, True]
    finally:
        end_all(lambda: with_descendants([shell]))
        started.wait()
