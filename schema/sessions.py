"""What is captured from a host's log: one model of a conversation for every host."""

import re
from collections.abc import Iterator
from functools import lru_cache
from hashlib import blake2b
from typing import Any, Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from aura.schema.events import Body, Event, Facts
from aura.schema.known_hosts import KNOWN_HOSTS, HostName

Host = HostName
HOST_NAMES = {name: basics.title for name, basics in KNOWN_HOSTS.items()}
Kind = Literal[
    "prompt",
    "reply",
    "reasoning",
    "tool_call",
    "tool_result",
    "context",
    "retry",
    "compaction",
    "usage",  # Token counts that the host logs apart from any message.
    "other",
]
# "running" is a command that went on in the background. A later result may settle it.
Outcome = Literal["ok", "failed", "running", "unknown"]

# Whatever Aura hands to a host holds this, so that it is known when it returns in the log.
CONTEXT_MARK = "<!-- aura -->"
PACKAGE_HEADING = "# Aura memory"

_TERMINAL_CODE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))")


@lru_cache(maxsize=64)  # A result soon follows its call.
def call_ref(call_id: str) -> str:
    """Return the opaque id that facts carry in place of a call's id or a model's name."""
    return blake2b(call_id.encode(), digest_size=6).hexdigest()


def strings_in(value: Any) -> Iterator[str]:
    """Yield the strings of a JSON value in order, without its keys."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)


class Image(Struct, omit_defaults=True, gc=False):
    media_type: str
    size: int = 0
    data: bytes = b""  # Empty when the image is over the cap or the host no longer has it.


class Attachment(Struct, omit_defaults=True, gc=False):
    """A PDF or another binary file. Its bytes are not kept, since they cannot be masked."""

    media_type: str
    size: int = 0
    name: str = ""

    def __str__(self) -> str:
        return " · ".join(filter(None, (self.name, self.media_type, f"{self.size:,} B")))


class Tokens(NamedTuple):
    input: int = 0  # Those read from the cache or written to it are included.
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0


class Cut(Struct, gc=False):
    """The size in bytes and the BLAKE3 of a text of which only the head and tail are kept."""

    size: int
    blake3: str


class EntryBody(Body):
    text: str = ""
    tool: str = ""  # On a call and on its result.
    call_id: str = ""  # The host's own id, on a call and on its result.
    arguments: Any = None  # Parsed JSON, or a string where the tool takes raw text.
    label: str = ""  # The host's name for a context or other record; why a result failed.
    diff: str = ""
    images: tuple[Image, ...] = ()
    cut: Cut | None = None
    attachments: tuple[Attachment, ...] = ()

    def content(self) -> str:
        if self.arguments is None:
            return _TERMINAL_CODE.sub("", self.text) if "\x1b" in self.text else self.text
        return "\n".join((self.tool, *strings_in(self.arguments)))


class EntryCaptured(Facts, frozen=True):
    """One entry of a conversation.

    A result belongs to the latest earlier call of its conversation with the same `call`,
    and a call's last result is its outcome.
    """

    event_type = "session.entry"
    body_type = EntryBody
    is_evidence = True

    kind: Kind
    host: Host
    call: str | None = None  # See `call_ref`.
    outcome: Outcome | None = None  # On every result; "failed" also marks a failed turn.
    exit_code: int | None = None
    duration_ms: int | None = None  # Only where the host measured it.
    typed: bool = False  # A prompt that the host's user typed, and has not withdrawn.
    scripted: bool = False  # That user may be a program: the host was not run interactively.
    echo: bool = False  # Aura's own tool calls, results and context: never evidence.
    ends_turn: bool = False  # On a turn's last reply; in Codex, on a "usage" entry after it.
    child: str | None = None  # The conversation of the subagent that this call ran.
    tokens_in: int = 0  # Cached tokens included.
    tokens_out: int = 0
    reader: int = 1
    supersedes: str | None = None  # The event that an earlier reading made of the same record.
    cache_read: int = 0  # These two are parts of `tokens_in`.
    cache_write: int = 0
    model: str | None = None  # The one that spent the tokens. See `call_ref`.
    # Tokens in and out that an earlier entry counted without a model, and that are this model's.
    recounted: tuple[int, int] | None = None
    withdrawn: bool = False  # On the prompt of a turn that was rewound or rolled back.
    place: int | None = None  # If it was recorded late: the event at or after which it belongs.

    @property
    def failed(self) -> bool:
        return self.outcome == "failed"

    def as_withdrawn(self, withdrawn: bool = True) -> "EntryCaptured":
        return replace(self, withdrawn=withdrawn, typed=not (withdrawn or self.echo))


class SessionBody(Body):
    session: str = ""  # The host's own id.
    cwd: str = ""
    title: str = ""
    model: str = ""
    branch: str = ""


class SessionDescribed(Facts, frozen=True):
    """What a log says about its conversation. Later non-empty fields replace earlier ones."""

    event_type = "session.described"
    body_type = SessionBody

    host: Host
    parent: str | None = None  # The conversation that ran this one as a subagent.
    forked_from: str | None = None
    is_named: bool = False  # The person gave this title, so no title of the host replaces it.


def entry_body(event: Event) -> EntryBody:
    """Return an entry's body, or an empty one if it was erased."""
    return event.body_as(EntryBody) or EntryBody()
