"""Installing and uninstalling, on the files alone."""

import json
import tempfile
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aura.daemon.hosts import known
from aura.daemon.hosts.json_text import JsonText
from aura.schema.errors import Refused
from aura.schema.home import Home

THEIR_HOOK = {"hooks": [{"type": "command", "command": "echo aura hook // 你好"}]}
COMMENTED = """\
// Mine
{
\t"model": "opus", // the best
\t"hooks": { /* theirs */
\t\t"SessionStart": [
\t\t\t{"hooks": [{"command": "date"}]}, // first
\t\t],
\t\t"UserPromptSubmit": [ // none yet
\t\t]
\t},
\t"permissions": {"allow": ["mcp__aura__aura_show"]} // last
}"""
FILES = [
    *(("claude-code", "settings.json", text) for text in ("", "{}", "{\n}\n", COMMENTED)),
    ("claude-code", ".claude.json", '{"mcpServers": {}, "projects": {"/a": {"n": 1e3}}}'),
    ("codex", "hooks.json", json.dumps({"hooks": {"SessionStart": [THEIR_HOOK]}}, indent=4)),
    ("codex", "config.toml", "\n"),
    ("codex", "config.toml", "# Only a comment"),
    (
        "codex",
        "config.toml",
        'model = "x" # mine\n\n[mcp_servers.b]\ncommand = "b"\n\n[tui]\na = 1',
    ),
    *(("dsh", "cordis.patch.yml", text) for text in ("", "# Mine\n[]\n", '[{"id": "a"}]')),
    ("dsh", "cordis.patch.yml", "# Mine\n---\n  - id: a # why\n    disabled: true\n...\n"),
]
SAVED = {
    "plain": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
}


def made(host, folder):
    (folder / "host").mkdir()
    return known.HOSTS[host].setup()(Home(folder), str(folder / "host"))


def contents(setup):
    return {path.name: path.read_bytes() for path in setup.folder.iterdir()}


def install(setup):
    setup.install(plan := setup.new_plan(), allow_tools=True)
    plan.carry_out()
    setup.keep(plan.receipt)
    return plan.edits


def uninstall(setup):
    setup.uninstall(plan := setup.new_plan())
    plan.carry_out()


def check_round_trip(setup):
    before = contents(setup)
    assert install(setup) and setup.installed_hook()
    assert install(setup) == []
    uninstall(setup)
    assert contents(setup) == before


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize(("host", "name", "text"), FILES)
def test_uninstalling_gives_back_the_same_bytes(tmp_path, host, name, text, saved):
    setup = made(host, tmp_path)
    (setup.folder / name).write_bytes(SAVED[saved](text).encode())

    check_round_trip(setup)


groups = st.lists(st.just(THEIR_HOOK), max_size=2)
settings = st.fixed_dictionaries(
    {},
    optional={
        "hooks": st.dictionaries(st.sampled_from(["SessionStart", "Stop"]), groups),
        "permissions": st.fixed_dictionaries(
            {}, optional={"allow": st.lists(st.text(), max_size=2)}
        ),
        "env": st.dictionaries(st.text(), st.text(), max_size=2),
    },
)


@given(settings, st.sampled_from([None, 0, 2, "\t"]), st.booleans())
def test_any_settings_stay_json_and_come_back_the_same(value, indent, escaped):
    with tempfile.TemporaryDirectory() as folder:
        setup = made("claude-code", Path(folder))
        path = setup.folder / "settings.json"
        path.write_bytes(json.dumps(value, indent=indent, ensure_ascii=escaped).encode())
        check_round_trip(setup)
        install(setup)
        assert json.loads(path.read_bytes()).get("env") == value.get("env")


def test_what_was_changed_after_installing_is_kept(tmp_path):
    setup = made("codex", tmp_path)
    install(setup)
    hooks, config = setup.folder / "hooks.json", setup.folder / "config.toml"
    changed = json.loads(hooks.read_bytes())
    changed["hooks"]["SessionStart"].append(THEIR_HOOK)
    hooks.write_bytes(json.dumps(changed).encode())
    config.write_bytes(config.read_bytes() + b"tool_timeout_sec = 9\n[tui]\na = 1 # mine\n")

    uninstall(setup)

    assert json.loads(hooks.read_bytes()) == {"hooks": {"SessionStart": [THEIR_HOOK]}}
    assert config.read_bytes().strip() == b"[tui]\na = 1 # mine"


@pytest.mark.parametrize(
    "text", ['mcp_servers = {b = {command = "b"}}\n', '[mcp_servers.aura]\ncommand = "mine"\n']
)
def test_an_inline_table_and_a_persons_own_server_survive(tmp_path, text):
    setup = made("codex", tmp_path)
    (config := setup.folder / "config.toml").write_bytes(text.encode())

    install(setup)
    assert setup.installed_server()
    uninstall(setup)

    assert tomllib.loads(config.read_bytes().decode()) == tomllib.loads(text)


def test_a_comment_never_swallows_what_followed_a_removed_item():
    text = JsonText('{"a": 1, // why\n "b": 2}')
    text.remove(("b",))
    assert text.get(()) == {"a": 1} and "// why" in text.text


@pytest.mark.parametrize(
    ("host", "name", "data"),
    [
        *(("claude-code", "settings.json", data) for data in (b'{"a": ', b"[1]", b"[" * 9999)),
        ("claude-code", "settings.json", b'{"hooks": {"SessionStart": "x"}}'),
        ("claude-code", ".claude.json", "{}".encode("utf-16")),
        ("codex", "config.toml", b"[a"),
        ("dsh", "cordis.patch.yml", b"id: a\n"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_and_nothing_changes(tmp_path, host, name, data):
    setup = made(host, tmp_path)
    (setup.folder / name).write_bytes(data)

    with pytest.raises(Refused, match=name):
        install(setup)

    assert contents(setup) == {name: data}


@pytest.mark.parametrize("plugin", [{"config": {"home": "/h"}}, {"name": 1, "config": "x"}])
def test_a_dsh_row_that_was_edited_by_hand_counts_as_missing(tmp_path, plugin):
    setup = made("dsh", tmp_path)
    row = f"- {json.dumps({'insert': [plugin]})} # added by `aura connect dsh`\n"
    (setup.folder / "cordis.patch.yml").write_text(row)

    assert setup.installed_hook() is None
    assert setup.obstacle()[1] == "Run `aura connect dsh` again."


def test_a_server_entry_whose_arguments_are_no_list_has_none(tmp_path):
    setup = made("claude-code", tmp_path)
    servers = {"mcpServers": {"aura": {"command": "aura", "args": None}}}
    (setup.folder / ".claude.json").write_text(json.dumps(servers))

    assert setup.installed_server() == ["aura"]
