"""A conversation as a list or a heading shows it."""

from collections.abc import Iterable

from msgspec import Struct

from aura.daemon.features.sessions.folding import one_line
from aura.schema.events import Event
from aura.schema.sessions import EntryBody, SessionBody, SessionDescribed

TITLE_CHARS_MAX = 100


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
    subagents: list["Session"] = []

    def describe(self, descriptions: Iterable[Event], first_prompt: EntryBody | None) -> None:
        given = ""
        for event in descriptions:
            facts, body = event.facts, event.body
            if not isinstance(facts, SessionDescribed):
                continue
            self.forked_from = facts.forked_from or self.forked_from
            if isinstance(body, SessionBody):
                self.name, self.cwd = body.session or self.name, body.cwd or self.cwd
                self.title, self.model = body.title or self.title, body.model or self.model
                given = body.title if facts.is_named else given
        opening = first_prompt.content() if first_prompt else ""
        if first_prompt and first_prompt.label.startswith("/"):
            opening = f"{first_prompt.label} {opening}"
        self.title = one_line(given or self.title or opening, TITLE_CHARS_MAX)
