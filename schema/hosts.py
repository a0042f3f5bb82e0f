"""Connecting hosts, and what their hooks and plugins ask of the daemon."""

from typing import Annotated, Any, Literal, get_args

from msgspec import Meta, Struct

from aura.schema.operations import Name, Operation, Reply, Request
from aura.schema.sessions import Host

HOSTS: tuple[Host, ...] = get_args(Host)

UPDATE_COMMAND = "aura connect --update"
PROMPT_CHARS_MAX = 8000  # The hook sends the start and the end of a longer one.

# A prompt is used only to choose among signed memories, and is not stored.
Prompt = Annotated[str, Meta(max_length=PROMPT_CHARS_MAX)]
ProcessId = Annotated[int, Meta(ge=1, lt=2**31)]


class Offer(Struct, frozen=True):
    """A question that `aura connect` asks. Accepting it gives `setting` the `value`."""

    flag: str
    question: str
    setting: str
    value: str


class HostState(Struct):
    host: Host
    scope: Literal["workspace", "everywhere"] | None  # None if it is not connected here.
    folders: list[str]  # Where the host keeps its settings and logs.
    last_capture: str | None
    backlog_bytes: int
    problems: list[str]


class Hosts(Reply):
    hosts: list[HostState]
    paused: bool
    excluded: bool
    doubt: str = ""  # What to do if a ledger that is filed elsewhere is this workspace's.


class HostStatus(Request[Hosts]):
    """Say which hosts are captured here, and when each last was. `look` reads their logs first."""

    operation = Operation("hosts", Hosts)

    look: bool = False


class ConnectHost(Request[Hosts]):
    """Follow the logs under a host's folder from now on. `aura connect` also sets the host up."""

    operation = Operation("host_connect", Hosts, caller="person", effect="write")

    host: Host
    folder: str
    everywhere: bool = False


class DisconnectHost(Request[Hosts]):
    """Stop following a host's logs. One that was connected everywhere stops everywhere."""

    operation = Operation("host_disconnect", Hosts, caller="person", effect="write")

    host: Host
    folder: str
    everywhere: bool = False


class Pause(Request[Hosts]):
    """Stop or resume capture in every workspace. What happens in between is never caught up."""

    operation = Operation("pause", Hosts, caller="person", effect="write")

    paused: bool = True


class Exclude(Request[Hosts]):
    """Keep this workspace, and the folders inside it, out of every host's connection."""

    operation = Operation("workspace_exclude", Hosts, caller="person", effect="write")

    excluded: bool = True


class Tool(Struct):
    name: str
    description: str
    schema: dict[str, Any]
    effect: Literal["read", "write", "erase"]
    uses_network: bool


class Handover(Reply):
    connected: bool = True
    context: str = ""  # For the model.
    notice: str = ""  # For the person.
    # Only for a host whose plugin registers the tools.
    tools: list[Tool] = []
    instructions: str = ""
    hidden_tools: list[str] = []
    forwards_reasoning: bool = False


class HostStarted(Request[Handover]):
    """Get what a conversation is told when it starts, and again after compaction."""

    operation = Operation("host_started", Handover, effect="write")

    host: Host
    session: Name
    pid: ProcessId | None = None  # Of the process that ran the hook.
    if_connected: bool = False  # Set by what `aura connect` installs, which runs in any project.
    log: str | None = None  # The conversation's, for the daemon to look at now.
    # As the host's hook says. After "compact" the person gets no line, a "subagent" without an
    # `agent` gets only the tools, and for "doctor" nothing is recorded.
    source: Name = "startup"
    # The host's id for a subagent of `session`, which gets pinned and relevant memory only.
    agent: Name | None = None
    prompt: Prompt = ""  # What that subagent is asked, if the host says.


class HostPrompted(Request[Handover]):
    """Take the messages and memory for a prompt. `at_once` takes only messages that wake it."""

    operation = Operation("host_prompted", Handover, effect="write")

    host: Host
    session: Name
    pid: ProcessId | None = None
    if_connected: bool = False
    log: str | None = None
    at_once: bool = False
    agent: Name | None = None
    prompt: Prompt = ""


class Woken(Reply):
    ready: bool


class HostWaits(Request[Woken]):
    """Wait, for a while, until a message should wake a conversation."""

    operation = Operation("host_waits", Woken)

    session: Name
    pid: ProcessId


class ToolResult(Reply):
    text: str
    failed: bool = False


class CallTool(Request[ToolResult]):
    """Call an agent's tool by name, and get the text that a model is given."""

    operation = Operation("tool_call", ToolResult, effect="write")

    name: Name
    arguments: Any = None
    session: Name | None = None


class LedgerOpened(Reply):
    opened: bool
    url: str  # Holds no credential.
    advice: str

    def for_model(self) -> str:
        return f"{self.advice}\nPage: {self.url}"


class OpenLedger(Request[LedgerOpened]):
    """Open the review page in the person's browser, so that they can sign. Use it when asked."""

    operation = Operation("ledger", LedgerOpened, toolset="core")
