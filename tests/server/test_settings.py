"""Mistakes in config.toml are reported, and never make Aura keep more than was meant."""

import pytest
from playwright.sync_api import expect

from aura.schema.capture import CaptureSettings
from aura.schema.errors import Refused
from aura.schema.home import Home
from aura.schema.hosts import HostStatus
from aura.schema.settings import SetConfig, config_problems, load_settings
from aura.schema.todos import ListTodos
from tests.features.capture.transcripts import Transcript, entries, follow, outputs


def home_with(folder, content):
    home = Home(folder)
    home.config.write_bytes(content if isinstance(content, bytes) else content.encode())
    return home


@pytest.mark.parametrize(
    "text",
    [
        '[Capture]\nkeep = "tools"',
        '[CAPTURE]\nKeep = "Tools "',
        'Capture.KEEP = "tools"',
        '\ufeff\r\n[capture]\r\n\r\nkeep = "tools"\r\n',
    ],
)
def test_other_letter_case_gives_the_same_result_as_the_clean_file(tmp_path, text):
    home = home_with(tmp_path, text)

    assert (load_settings(home, CaptureSettings).keep, config_problems(home)) == ("tools", [])


@pytest.mark.parametrize(
    "content",
    [
        'keep = "tools"',
        'capture = "tools"',
        '"capture.keep" = "tools"',
        '[captrue]\nkeep = "tools"',
        '[capture]\nkep = "tools"',
        '[capture]\nkeep = "tool"',
        '[capture.options]\nkeep = "tools"',
        '[[capture]]\nkeep = "tools"',
        '[review]\nsigner = "Ada"\nkeep = "tools"',
        '[logs]\nonly = "tools"',
        "[privacy]\nstrict = true",
        "save_prompts = false",
        '[capture]\nkeep = "everything"\n[Capture]\nkeep = "tools"',
        "[capture]\nkeep = tools",
        '[capture]\nkeep = "tools"'.encode("utf-16"),
    ],
)
def test_a_mistake_near_the_privacy_setting_fails_closed_and_is_reported(tmp_path, content):
    home = home_with(tmp_path, content)

    with pytest.raises(Refused, match=r"config\.toml") as refusal:
        load_settings(home, CaptureSettings)

    assert refusal.value.message in config_problems(home)


@pytest.mark.parametrize("spoil", [lambda path: path.mkdir(), lambda path: path.symlink_to("gone")])
def test_a_file_that_cannot_be_opened_does_not_stand_for_the_defaults(tmp_path, spoil):
    spoil(Home(tmp_path).config)

    with pytest.raises(Refused, match="cannot be read"):
        load_settings(Home(tmp_path), CaptureSettings)


@pytest.mark.parametrize(
    ("text", "named"),
    [("[colours]", "[colours]"), ("width = 3", "`width`"), ("[review]\nsinger = 'A'", "`singer`")],
)
def test_an_unrelated_mistake_is_reported_once_and_stops_no_capture(tmp_path, text, named):
    home = home_with(tmp_path, text)
    (problem,) = config_problems(home)

    assert named in problem
    assert load_settings(home, CaptureSettings).keep == "everything"


def test_capture_waits_for_a_misplaced_setting_and_then_loses_nothing(fresh, browse):
    follow(fresh)
    fresh.home.config.write_text('keep = "tools"', encoding="utf-8")
    log = Transcript(fresh)
    log.write(log.prompt("A private wombat") + log.command("built"))

    assert outputs(fresh) == []
    assert any("`keep`" in notice for notice in fresh.status().notices)
    checks = {check["name"]: check for check in fresh.run("doctor", "--json").json["checks"]}
    assert (checks["config"]["ok"], "`keep`" in checks["config"]["detail"]) == (False, True)
    page = browse(fresh)
    expect(page.locator(".banner.warn").first).to_contain_text("under no section")
    expect(page.locator(".banner.bad:visible")).to_have_count(0)

    fresh.stop()
    fresh.home.config.write_text('[Capture]\nkeep = "tools"', encoding="utf-8")

    assert (outputs(fresh), entries(fresh, "prompt")) == (["built"], [])
    assert fresh.status().notices == []


def test_setting_a_value_replaces_a_wrong_one_in_the_persons_spelling(fresh):
    fresh.home.create()
    fresh.home.config.write_text('[Capture]\nKeep = "tool"\n', encoding="utf-8")

    assert fresh.refused("config", "capture.keep")["code"] == "bad_config"
    assert fresh.person.call(SetConfig(key="capture.keep", value="tools")).problems == []
    assert fresh.home.config.read_text(encoding="utf-8") == '[Capture]\nKeep = "tools"\n'


def said(log, *blocks):
    return log.line("assistant", message={"id": "m", "role": "assistant", "content": list(blocks)})


def test_a_mistake_among_the_marker_settings_costs_no_todo(fresh):
    follow(fresh)
    fresh.home.config.write_text("[markers]\ntaech = true", encoding="utf-8")
    log = Transcript(fresh)
    log.write(log.prompt("Go") + said(log, {"type": "text", "text": "[[todo:new:Ship it]]"}))
    fresh.agent.call(HostStatus(look=True))
    fresh.home.config.unlink()

    assert [todo.subject for todo in fresh.person.call(ListTodos()).todos] == ["Ship it"]
