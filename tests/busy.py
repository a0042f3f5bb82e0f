"""A browser rig: a page is used while a host logs, an agent proposes and the network misbehaves."""

import itertools
import threading
import time
from contextlib import contextmanager

from playwright.sync_api import expect

from aura.schema.hosts import HostStatus
from aura.schema.ledger import Record
from aura.schema.memory import Remember, State
from tests.driver import Driver
from tests.features.capture.transcripts import Transcript, follow

STIR_EVERY_SECONDS = 0.3


class Busy:
    def __init__(self, aura, browse):
        self.aura, self._browse = aura, browse
        self._numbers = itertools.count()
        follow(aura)
        self.conversations = [Transcript(aura), Transcript(aura)]
        for name, each in zip("AB", self.conversations, strict=True):
            each.write(each.prompt(f"Conversation {name}"))
        aura.agent.call(HostStatus(look=True))

    def open(self, route, *, reader=False, **options):
        """Open a page as the person, or through the view-only link."""
        target = f"{self.aura.status().url}#/{route}" if reader else self.aura
        page = self._browse(target, route, **options)
        # The frame comes with the document, before the sign-in and the page itself.
        expect(page.locator("#app [id^=page-]:not([id=page-])")).to_be_attached()
        return page

    def propose(self, key, text="It holds.", agent=None):
        agent = agent or self.aura.agent
        source = agent.call(Record(text=f"Evidence for {key}")).id
        return agent.call(Remember(layer="high", key=key, text=text, source=source, reason="r")).id

    def signed(self):
        return {each.key: each.text for each in self.aura.agent.call(State()).memories}

    def stir(self, *pages, agent=None):
        """Log a tool call in the next conversation, propose, and wait for the pages to show it."""
        agent, number = agent or self.aura.agent, next(self._numbers)
        self.conversations[number % 2].ran(f"output {number}")
        agent.call(HostStatus(look=True))
        self.propose(f"noise {number}", f"Noise number {number}", agent)
        for page in pages:
            page.evaluate("aura.refresh()")

    @contextmanager
    def working(self):
        """Keep stirring in the background."""
        stop, failures = threading.Event(), []
        other = Driver(self.aura.home.root.parent, self.aura.workspace)

        def work():
            try:
                while not stop.wait(STIR_EVERY_SECONDS):
                    self.stir(agent=other.agent)
            except Exception as error:
                failures.append(error)

        thread = threading.Thread(target=work)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
            other.disconnect()
        assert failures == []


def drop_replies(page, operation, times=1):
    """Let the daemon carry out the next requests, and lose its replies. Return what it replied."""
    replies = []

    def drop(route):
        replies.append(route.fetch().json())
        route.abort()

    page.route(f"**/api/{operation}?*", drop, times=times)
    return replies


@contextmanager
def delayed(page, operation):
    """Carry out the next request, and hold its reply back until the block ends."""
    held = []
    page.route(f"**/api/{operation}?*", lambda route: held.append((route, route.fetch())), times=1)
    yield
    deadline = time.monotonic() + 20
    while not held:
        assert time.monotonic() < deadline, f"The page never asked for {operation}"
        page.wait_for_timeout(20)
    route, response = held[0]
    route.fulfill(response=response)


_CLICK_AGAIN = """gap => {
  window.clickedAgain = new Promise((done) => addEventListener("click", ({ clientX, clientY }) => {
    setTimeout(() => {
      const click = { bubbles: true, cancelable: true, detail: 1, clientX, clientY };
      document.elementFromPoint(clientX, clientY).dispatchEvent(new MouseEvent("click", click));
      setTimeout(done, gap);
    }, gap);
  }, { capture: true, once: true }));
}"""


def slow_double_click(button, gap_ms=400):
    """Click twice on one spot, far enough apart for the page to change in between.

    The page times the second click itself. On a busy machine ours would come much later.
    """
    button.hover()
    button.page.evaluate(_CLICK_AGAIN, gap_ms)
    button.click()
    button.page.evaluate("clickedAgain")
