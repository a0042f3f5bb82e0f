"""axe-core on the demo's pages and the workbench's panes, in both languages and themes."""

import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

from aura.daemon.app import APP
from tests.driver import REAL_ENVIRONMENT
from tests.soak.checks import only_in_soak

AXE = "axe-core@4.11.0"
SERIOUS = """async (within) => (await axe.run(within ?? document)).violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .map(({ id, nodes }) => `${id}: ${nodes.slice(0, 3).map((node) => node.html.slice(0, 160))}`)"""


@pytest.fixture(scope="module")
def axe():
    folder = Path(__file__).parents[2] / ".cache" / AXE
    script = folder / "node_modules/axe-core/axe.min.js"
    if not script.exists():
        npm = shutil.which("npm") or pytest.skip("axe-core is installed with npm, which is absent")
        install = [npm, "install", "--prefix", folder, "--ignore-scripts", "--no-audit", AXE]
        subprocess.run(install, env=REAL_ENVIRONMENT, check=True, capture_output=True)
    return script.read_text(encoding="utf-8")


def faults_in_the_workbench(page):
    page.locator("#workbench-button").click()
    found = {}
    for name in ("files", "terminal", "git", "services", "todos", "sounds"):
        page.locator(f"#wb-tab-{name}").click()
        expect(page.locator(f"#wb-{name} .wb-body").first).to_be_visible()
        found[f"workbench/{name}"] = page.evaluate(SERIOUS, "#workbench")
    return found


@pytest.mark.parametrize(
    ("locale", "scheme"),
    [
        ("en-US", "light"),
        ("zh-CN", "dark"),
        pytest.param("en-US", "dark", marks=only_in_soak),
        pytest.param("zh-CN", "light", marks=only_in_soak),
    ],
)
def test_axe_finds_nothing_serious(axe, demo, browse, locale, scheme):
    page = browse(demo["url"], locale=locale, color_scheme=scheme)
    expect(page.locator("#page-inbox")).to_be_visible()
    page.evaluate(axe)
    # Pages that need an id are reached by the first link to them on an earlier page.
    routes, found = {name: f"#/{name}" for name, each in APP.pages.items() if each.order}, {}
    routes["search"] = "#/search?q=payment"

    while name := next((name for name in routes if name not in found), None):
        page.evaluate("route => location.hash = route", routes[name])
        expect(page.locator(f"#page-{name}")).to_be_visible()
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        found[name] = page.evaluate(SERIOUS)
        for link in page.eval_on_selector_all("a[href^='#/']", "all => all.map(a => a.hash)"):
            routes.setdefault(link[2:].partition("?")[0], link)

    found |= faults_in_the_workbench(page)

    assert {"event", "told", "hosts", "session"} <= found.keys()
    assert {name: faults for name, faults in found.items() if faults} == {}
