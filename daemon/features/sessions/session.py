"""A conversation as a list or a heading shows it."""

import re
from collections.abc import Sequence

from msgspec import Struct

from aura.daemon.features.sessions.folding import one_line
from aura.schema.events import Event
from aura.schema.sessions import EntryBody, SessionBody, SessionDescribed

TITLE_CHARS_MAX = 100
_HEADING = re.compile(r"^#+ +(\S.*)", re.MULTILINE)


class Session(Struct):
    id: str
    host: str
    first_ms: int
    last_ms: int
    tokens_in: int
    tokens_out: int
    calls: int
    failures: int
    parent: str | None = None
    forked_from: str | None = None
    name: str = ""  # The host's own id.
    title: str = ""
    model: str = ""
    cwd: str = ""
    branches: list[str] = []  # In the order in which it came to them.
    subagents: list["Session"] = []

    @property
    def branch(self) -> str:
        return self.branches[-1] if self.branches else ""

    def describe(self, descriptions: Sequence[Event], first_prompt: EntryBody | None) -> None:
        for event in descriptions:
            if isinstance(event.facts, SessionDescribed):
                self.forked_from = event.facts.forked_from or self.forked_from
            if isinstance(body := event.body, SessionBody):
                self.name, self.cwd = body.session or self.name, body.cwd or self.cwd
                self.model = body.model or self.model
                if body.branch:
                    self.branches.append(body.branch)
        self.title = title_of(descriptions, first_prompt)


def title_of(descriptions: Sequence[Event], first_prompt: EntryBody | None) -> str:
    """Return the person's last name for a conversation, else the host's, else its first prompt."""
    titles = {
        event.facts.is_named: event.body.title
        for event in descriptions
        if isinstance(event.facts, SessionDescribed) and isinstance(event.body, SessionBody)
        if event.body.title
    }
    opening = first_prompt.content() if first_prompt else ""
    if first_prompt and first_prompt.label.startswith("/"):
        opening = f"{first_prompt.label} {opening}"
    elif first_prompt and first_prompt.label == "plan" and (heading := _HEADING.search(opening)):
        opening = heading[1]  # Every approved plan opens with the same words.
    return one_line(titles.get(True) or titles.get(False) or opening, TITLE_CHARS_MAX)
