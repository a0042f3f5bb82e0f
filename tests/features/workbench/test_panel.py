import base64
import re
import shutil
import uuid

import pytest
from playwright.sync_api import expect

from aura.daemon.features.workbench import xterm
from aura.schema.hosts import HostPrompted
from aura.schema.ledger import Record
from aura.schema.memory import Remember
from aura.schema.settings import SetConfig
from tests.features.workbench.setting import (
    Followed,
    commit,
    git,
    imported,
    now,
    opened,
    press,
    repository,
)
from tests.logs import BUILDERS, PNG_BASE64, Claude
from tests.waiting import eventually


def test_the_panel_loads_nothing_until_opened_and_keeps_its_width(aura, browse):
    page = browse(aura, viewport={"width": 1400, "height": 800})
    expect(page.locator("#workbench-button")).to_have_attribute("aria-expanded", "false")
    fetched = page.evaluate("performance.getEntriesByType('resource').map((each) => each.name)")
    assert [url.rpartition("/")[2] for url in fetched if "workbench" in url.split("?")[0]] == [
        "workbench.js"
    ]

    panel = opened(page)
    for x, width in ((100, 900), (1350, 360)):
        page.locator("#wb-grip").hover()
        page.mouse.down()
        page.mouse.move(x, 300)
        page.mouse.up()
        assert panel.bounding_box()["width"] == width
    page.locator("#wb-grip").press("ArrowLeft")
    page.reload()

    expect(panel).to_have_css("width", "380px")
    page.keyboard.press("Control+`")
    expect(panel).to_be_hidden()


def test_a_file_is_saved_byte_for_byte_and_never_over_a_newer_one(aura, browse):
    (aura.workspace / "src").mkdir()
    (path := aura.workspace / "src" / "cart.py").write_bytes(b"\xef\xbb\xbf\r\ndef f():\r\n  1\r\n")
    panel = opened(page := browse(aura))
    press(panel, "src")
    press(panel, "cart.py")
    expect(panel.locator("[data-n='2'] .hl-k")).to_have_text("def")

    press(panel, "Edit")
    editor = panel.locator("#wb-editor")
    for number in "23":
        editor.fill(f"\ndef f():\n  {number}\n")
        editor.press("Control+s")
        wanted = b"\xef\xbb\xbf\r\ndef f():\r\n  %s\r\n" % number.encode()
        eventually(lambda wanted=wanted: path.read_bytes() == wanted)
    path.write_bytes(b"theirs\n")
    editor.fill("mine")
    editor.press("Control+s")

    expect(panel.get_by_role("alert")).to_contain_text("changed on disk")
    page.once("dialog", lambda question: question.dismiss())
    press(panel, "Source code")
    assert path.read_bytes() == b"theirs\n"
    path.unlink()
    for tab in ("Todos", "Files", "Todos"):
        page.get_by_role("tab", name=tab).click()
        page.wait_for_timeout(100)
    expect(editor).to_have_value("mine")


def test_unsaved_text_survives_a_reload_with_the_version_that_it_changes(aura, browse):
    (path := aura.workspace / "a.txt").write_bytes(b"one\n")
    panel = opened(page := browse(aura))
    page.on("dialog", lambda question: question.accept())
    press(panel, "a.txt")
    press(panel, "Edit")
    (editor := panel.locator("#wb-editor")).fill("two\n")

    page.reload()
    expect(editor).to_have_value("two\n")
    press(panel, "Save")
    expect(page.locator("#toast")).to_contain_text("Saved")
    assert path.read_bytes() == b"two\n"
    assert not any("draft" in name for name in page.evaluate("Object.keys(localStorage)"))

    editor.fill("mine\n")
    path.write_bytes(b"theirs\n")
    page.reload()
    expect(editor).to_have_value("mine\n")
    press(panel, "Save")
    expect(panel.get_by_role("alert")).to_contain_text("changed on disk")
    press(panel, "Edit")
    expect(editor).to_have_value("theirs\n")

    editor.fill("agreed\n")
    path.write_bytes(b"agreed\n")
    page.reload()
    editor.fill("last\n")
    press(panel, "Save")
    eventually(lambda: path.read_bytes() == b"last\n")


def test_each_kind_of_file_has_a_preview_and_none_runs_script(aura, browse):
    script = "<script>localStorage.ran = top.document.title = 'ran'</script>"
    svg = '<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7">'
    files = {
        "a.md": f"# Title\n\n{script}".encode(),
        "a.svg": f"{svg}{script}</svg>".encode(),
        "a.html": f"<h1>Page</h1>{script}".encode(),
        "a.png": base64.b64decode(PNG_BASE64),
        "a.webm": b"\x1a\x45\xdf\xa3",
        "<b>.bin": b"\0\1AB",
    }
    for name, data in files.items():
        (aura.workspace / name).write_bytes(data)
    panel = opened(page := browse(aura))

    def show(name):
        press(panel, "project")
        press(panel, name)

    show("a.md")
    expect(panel.get_by_role("heading", name="Title")).to_be_visible()
    press(panel, "Source code")
    expect(panel.locator("[data-n='3']")).to_have_text(script)
    for name, width in (("a.svg", 7), ("a.png", 2)):
        show(name)
        expect(panel.locator("img")).to_have_js_property("naturalWidth", width)
    show("a.html")
    press(panel, "Preview")
    expect(panel.frame_locator("iframe").get_by_text("Page")).to_be_visible()
    show("a.webm")
    expect(panel.locator("video")).to_have_attribute("src", re.compile("^blob:"))
    show("<b>.bin")
    expect(panel.locator("pre")).to_contain_text("0000 0001 4142")
    with page.expect_download() as download:
        press(panel, "Download")
    assert download.value.path().read_bytes() == files["<b>.bin"]
    assert page.evaluate("localStorage.ran") is None


def test_a_path_in_a_tool_call_opens_and_its_lines_can_be_mentioned(aura, browse):
    (path := aura.workspace / "cart.py").write_bytes(b"a\nb\nc\nd\n")
    log = Claude(cwd=aura.workspace).prompt("Look").tool("Read", {"file_path": str(path)}, "a")
    imported(aura, log)
    page = browse(aura, "sessions")
    page.get_by_role("link", name="Look").first.click()

    page.get_by_placeholder("Find in this session").fill("cart.py")
    page.locator("#app [data-path]").first.press("Enter")
    corner = {"x": 5, "y": 5}
    page.locator("[data-n='2']").click(position=corner)
    page.locator("[data-n='3']").click(position=corner, modifiers=["Shift"])
    press(page.locator("#workbench"), "Mention")

    expect(page.get_by_text("1 mention waits")).to_be_visible()
    told = aura.agent.call(HostPrompted(host="claude-code", session=log.session)).context
    assert 'cart.py", lines 2-3.' in told


def test_a_change_is_reviewed_traced_staged_committed_and_pushed(aura, browse, tmp_path):
    commit(top := repository(aura.workspace), "First", cart="1\n")
    git(tmp_path, "init", "--bare", "remote.git")
    git(top, "remote", "add", "origin", tmp_path / "remote.git")
    (top / "cart").write_bytes(b"<i>2</i>\n")
    imported(aura, Claude(cwd=top).prompt("Fix").tool("Edit", {"file_path": "cart"}, "Done"))
    panel = opened(page := browse(aura), "Git")

    panel.get_by_placeholder("Commit message").fill("<b>Second</b>")
    panel.get_by_title("cart", exact=True).click()
    expect(panel.locator(".diff .added")).to_have_text("+<i>2</i>")
    panel.get_by_text("Tool calls that changed this file").click()
    panel.get_by_role("link", name="Edit").click()
    expect(page).to_have_url(re.compile(r"session\?id=\w+&at=entry-"))
    press(panel, "Changes")
    press(panel, "Stage cart")
    press(panel, "Commit 1 staged file")
    expect(panel.locator("#wb-job")).to_contain_text("1 file changed")
    press(panel, "Push")
    expect(panel.locator("#wb-job")).to_contain_text("[new branch]")
    panel.get_by_text("On the branch").click()
    panel.get_by_placeholder("Name of a new branch").fill("topic")
    press(panel, "Create branch")
    expect(panel.get_by_text("On the branch")).to_contain_text("topic")
    press(panel, "Switch branch")
    expect(panel.get_by_text("On the branch")).to_contain_text("main")
    press(panel, "Commits")

    expect(panel.locator(".wb-graph circle")).to_have_count(2)
    panel.get_by_text("<b>Second</b>", exact=True).click()
    expect(panel.get_by_role("heading", name="<b>Second</b>")).to_be_visible()
    assert git(tmp_path / "remote.git", "log", "-1", "--format=%s", "main") == "<b>Second</b>"


@pytest.fixture
def terminal_page(terminals, xterm_folder, browse):
    shutil.copytree(xterm_folder, xterm.folder(terminals.home))
    terminals.person.call(SetConfig(key="workbench.terminals"))
    panel = opened(page := browse(terminals), "Terminal")
    press(panel, "Turn terminals on")
    press(panel, "New terminal")
    expect(page.locator(".xterm-helper-textarea")).to_be_focused()
    return page


def test_a_terminal_has_colour_chinese_and_size_and_survives_a_reload(terminal_page):
    page, screen = terminal_page, terminal_page.locator(".xterm-rows:visible")
    page.keyboard.type("printf '\\033[31m%s\\033[0m\\n' ")
    ime = page.context.new_cdp_session(page)
    ime.send("Input.imeSetComposition", {"text": "ni", "selectionStart": 2, "selectionEnd": 2})
    ime.send("Input.insertText", {"text": "你好"})
    expect(screen).to_contain_text("你好")
    page.keyboard.press("Enter")
    red = screen.locator(".xterm-fg-1").first
    expect(red).to_have_css("color", "rgb(173, 44, 37)")
    page.get_by_role("button", name="Switch between light and dark").click()
    expect(red).to_have_css("color", "rgb(245, 151, 143)")

    page.locator(".xterm:visible").click()
    page.keyboard.type("before=$(tput cols); echo $((6*7))\n")
    expect(screen).to_contain_text("42")
    for _ in range(10):
        page.locator("#wb-grip").press("ArrowLeft")
    expect(page.locator(".xterm-screen")).to_have_css("width", re.compile(r"^6\d\d"))
    page.reload()
    expect(screen).to_contain_text("你好")
    page.locator(".xterm:visible").click()
    page.keyboard.type("echo wider=$(($(tput cols) > before + 15))\n")
    expect(screen).to_contain_text("wider=1")
    page.keyboard.type("seq 300000; echo flood=$((6*7))\n")
    expect(screen).to_contain_text("300000flood=42")


def test_a_full_screen_program_and_a_quick_command_run_in_tabs(terminal_page, terminals):
    if not shutil.which("vi"):
        pytest.skip("There is no vi")
    page, screen = terminal_page, terminal_page.locator(".xterm-rows:visible")
    page.keyboard.type("vi note\n")
    expect(screen).to_contain_text(re.compile(r"~\s+~\s+~"))
    page.keyboard.type("ihello")
    expect(screen).to_contain_text("hello")
    page.reload()
    expect(screen).to_contain_text("hello")
    page.locator(".xterm:visible").click()
    page.keyboard.press("Escape")
    page.keyboard.type(":wq\n")
    expect(screen).not_to_contain_text(re.compile(r"~\s+~\s+~"))

    panel = page.locator("#workbench")
    panel.get_by_text("Quick commands and settings").click()
    panel.get_by_label("Name", exact=True).fill("show")
    panel.get_by_label("Command", exact=True).fill("cat ${pwd}/note")
    press(panel, "Add")
    press(panel, "▸ show")
    expect(screen).to_contain_text("hello[Exited with code 0]")
    press(panel, "Close show")
    expect(screen).to_contain_text("vi note")


def test_services_are_stopped_from_the_panel_and_exited_ones_leave_it(aura, browse, listen):
    log = now(Claude(str(uuid.uuid4()))).prompt("Serve")
    log.tool("Bash", {"command": "npm run dev", "run_in_background": True}, "Started")
    (first, port, _), (second, _, _) = (listen(CLAUDE_CODE_SESSION_ID=log.session) for _ in "ab")
    imported(aura, log.bash("npm run dev &", ""))
    panel = opened(browse(aura), "Services")
    expect(panel.locator(f"#wb-service-{first.pid}")).to_contain_text(f":{port}")

    second.kill()
    expect(panel.locator(".wb-service")).to_have_count(1)
    press(panel, "Stop all")

    expect(panel.get_by_text("No agent has left a server running")).to_be_visible()
    assert first.poll() is not None


def test_todos_show_on_the_page_and_in_the_panel(aura, browse):
    page = browse(aura)
    reply = "[[todo:new:<b>a</b>]] [[todo:new:b]] [[todo:dep:2,1]]"
    imported(aura, Claude().prompt("Plan").reply(reply))

    page.get_by_role("link", name="Todos: 0 of 2 done").click()

    expect(page.locator("#app .todo").last).to_contain_text("waits for #1")
    expect(opened(page, "Todos").locator(".todo-subject")).to_have_text(["<b>a</b>", "b"])


_LISTEN = """() => {
    window.heard = [];
    const start = OscillatorNode.prototype.start;
    OscillatorNode.prototype.start = function (at) {
        heard.push(`${this.type} ${Math.round(this.frequency.value)}`);
        start.call(this, at);
    };
    document.hasFocus = () => false;
    window.Notification = class {
        static permission = "granted";
        static requestPermission = async () => "granted";
        constructor(title) { window.notified = title; }
    };
}"""


def hears(page, *notes):
    eventually(lambda: page.evaluate("heard.length") >= len(notes))
    assert page.evaluate("heard.splice(0)") == list(notes)


@pytest.mark.parametrize("host", ["claude-code", "codex", "dsh"])
def test_a_turns_start_and_end_are_heard(fresh, browse, host):
    followed = Followed(fresh, host, log := BUILDERS[host](cwd=fresh.workspace))
    panel = opened(page := browse(fresh), "Sounds and notices")
    page.evaluate(_LISTEN)
    panel.get_by_label("A turn starts").check()
    page.keyboard.press("Control+`")

    log.prompt("Go")
    followed.flush()
    hears(page, "triangle 659")
    log.bash("false", "", 1).reply("Done")
    if host == "claude-code":
        log.records[-1]["message"]["stop_reason"] = "end_turn"
    elif host == "codex":
        log.event("task_complete")
    followed.flush()
    hears(page, "sine 784", "sine 523")


def test_something_to_sign_is_counted_heard_and_notified(aura, browse):
    panel = opened(page := browse(aura), "Sounds and notices")
    page.evaluate(_LISTEN)
    panel.get_by_role("button", name="Listen").last.click()
    hears(page, "square 233", "square 185")
    panel.get_by_label("Notify me").check()

    source = aura.agent.call(Record(text="We use cents.")).id
    aura.agent.call(Remember(layer="high", key="money", text="Cents", source=source, reason="Said"))

    hears(page, "sine 523", "sine 784")
    assert re.match(r"\(\d+\) ", page.evaluate("notified")) and page.title().startswith("(")
