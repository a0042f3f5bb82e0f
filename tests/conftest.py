import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from aura.schema.daemon import MakeSignInLink
from aura.schema.host_variables import HOST_VARIABLES
from tests.driver import REAL_ENVIRONMENT, Driver

pytest.register_assert_rewrite("tests.soak.checks", "tests.soak.load")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "soak", settings.get_profile("seeded"), derandomize=False, database=None, max_examples=3000
)
settings.load_profile("soak" if os.environ.get("AURA_SOAK") else "seeded")

_HOST_HOMES = ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "DSH_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME")
_DISPLAYS = ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")


@pytest.fixture(scope="session", autouse=True)
def _no_real_home(tmp_path_factory):
    """Keep every test, and every daemon that one starts, out of the real home folder."""
    with pytest.MonkeyPatch.context() as patch:
        scratch = tmp_path_factory.mktemp("user")
        for name in ("HOME", "USERPROFILE", "AURA_HOME"):
            patch.setenv(name, str(scratch))
        for name in (*HOST_VARIABLES, *_HOST_HOMES, *_DISPLAYS):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """An Aura with a home of its own, for tests that stop, kill or configure the daemon."""
    driver = Driver(tmp_path)
    for name in ("HOME", "USERPROFILE", "AURA_HOME"):
        monkeypatch.setenv(name, driver.env[name])
    yield driver
    driver.stop()


@pytest.fixture(scope="session")
def _common_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("common")
    yield folder
    Driver(folder).stop()


@pytest.fixture
def aura(_common_folder, tmp_path):
    """A new workspace on a daemon that tests share, and with it the user's ledger and settings."""
    driver = Driver(_common_folder, tmp_path / "project")
    yield driver
    driver.disconnect()


@pytest.fixture
def demo(fresh, tmp_path):
    scratch = dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(tmp_path))
    yield fresh.ok("demo", env=scratch)
    assert fresh.ok("demo", "--stop", env=scratch)["removed"] == 1


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import Error, expect, sync_playwright

    expect.set_options(timeout=20_000)
    names = ("chromium", "chromium-browser", "google-chrome", "chrome")
    on_path = next(filter(None, map(shutil.which, names)), None)
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with pytest.MonkeyPatch.context() as patch:  # Playwright keeps its browsers under HOME.
        for name in {"HOME", "USERPROFILE"} & REAL_ENVIRONMENT.keys():
            patch.setenv(name, REAL_ENVIRONMENT[name])
        playwright = sync_playwright().start()
    try:
        path = on_path or playwright.chromium.executable_path
        if not Path(path).exists():
            raise Error("none is on PATH; `.venv/bin/playwright install chromium` supplies one")
        chromium = playwright.chromium.launch(
            executable_path=path, args=quiet, env=dict(os.environ)
        )
    except Error as error:
        playwright.stop()
        give_up = pytest.fail if os.environ.get("AURA_REQUIRE_BROWSER") else pytest.skip
        give_up(f"No Chromium for the browser tests: {error.message.splitlines()[0]}")
    yield chromium
    chromium.close()
    playwright.stop()


@pytest.fixture
def browse(browser):
    """Open a URL, or a route signed in to a driver's Aura. A script or policy error fails."""
    contexts, errors = [], []

    def open_page(target, route="", **options):
        contexts.append(browser.new_context(**{"locale": "en-US", **options}))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda said: "Security Policy" in said.text and errors.append(said.text))
        signs_in = isinstance(target, Driver)
        page.goto(target.person.call(MakeSignInLink(route=route)).url if signs_in else target)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert errors == []


@pytest.fixture
def busy(fresh, browse):
    """The rig for using pages while agents work."""
    from tests.busy import Busy

    return Busy(fresh, browse)
