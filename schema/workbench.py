"""The workbench's files and services. Only a person may use any of it."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from aura.schema.operations import Operation, Reply, Request
from aura.schema.outbox import Conversation, Sent
from aura.schema.sessions import Host

FOLDER_ENTRIES_MAX = 20_000
MENTIONS_WAITING_MAX = 50

PathText = Annotated[str, Meta(max_length=4096)]
CommitId = Annotated[str, Meta(pattern="^[0-9a-f]{7,64}$")]
LineNumber = Annotated[int, Meta(ge=1)]


class FolderEntry(Struct, gc=False):
    name: str
    is_folder: bool
    is_link: bool


class Folder(Reply):
    path: str
    entries: list[FolderEntry]
    total: int


class ListFolder(Request[Folder]):
    """List a folder of the workspace, or those of its entries whose names hold `matching`."""

    operation = Operation("folder", Folder, caller="person")

    path: PathText = ""
    matching: PathText = ""


class MentionPath(Request[Sent]):
    """Send a path, and none of its contents, to a conversation with its next prompt."""

    operation = Operation("mention", Sent, caller="person", effect="write")

    path: PathText = ""
    first_line: LineNumber | None = None
    last_line: LineNumber | None = None
    conversation: Conversation | None = None


class ToolCall(Struct):
    id: str
    conversation: str
    host: Host
    tool: str
    command: str  # Empty unless it ran a shell command.
    time_ms: int


class FileCalls(Reply):
    calls: list[ToolCall]


class ListFileCalls(Request[FileCalls]):
    """List the latest tool calls that changed a file here, or did so before a commit."""

    operation = Operation("file_calls", FileCalls, caller="person")

    path: PathText
    commit: CommitId | None = None


class Service(Struct):
    pid: int
    started_ms: int
    name: str
    command: str
    ports: list[int]
    call: ToolCall


class Services(Reply):
    services: list[Service]


class ListServices(Request[Services]):
    """List the listening processes that an agent's shell calls started in this workspace."""

    operation = Operation("services", Services, caller="person")


class StopServices(Request[Services]):
    """Stop listed services, with their process trees. Each is a pid and its `started_ms`."""

    operation = Operation("services_stop", Services, caller="person", effect="erase")

    services: Annotated[list[tuple[int, int]], Meta(min_length=1, max_length=200)]


Cue = Literal["question", "done", "start", "error"]
