"""The context package that a conversation starts from, and signed memory as Markdown."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta

from aura.schema.events import Body, Facts
from aura.schema.memory import Layer
from aura.schema.operations import Name, Operation, Reply, Request
from aura.schema.review import Text

# Claude Code cuts start-up context above 10,000 characters, and Codex above 10,000 bytes.
BUDGET_BYTES_DEFAULT = 9000
BUDGET_BYTES_MIN = 150
BUDGET_BYTES_MAX = 1_000_000
# What is left of the default budget after the most that the standing text and other features take.
PINNED_BYTES_MAX = 5000

# At a "start", also after compaction, the conversation holds nothing that it was told before.
Occasion = Literal["start", "resume", "asked", "prompt", "subagent", "handoff"]


class PackageTask(Body):
    task: str = ""


class PackageHanded(Facts, frozen=True):
    """What a conversation was told, by reference."""

    event_type = "package.handed"
    body_type = PackageTask

    items: tuple[str, ...]
    size: int
    left_out: int = 0
    occasion: Occasion = "asked"
    as_of: int | None = None  # The ledger's last event when the items were chosen.
    relevant: tuple[str, ...] = ()  # Those of the items that a prompt called for.
    withdrawn: tuple[str, ...] = ()  # Earlier items, of which it was told that they no longer hold.

    def cited(self) -> tuple[str, ...]:
        return self.items


class Markdown(Reply):
    markdown: str

    def for_model(self) -> str:
        return self.markdown


class Packaged(Markdown):
    items: list[str]
    left_out: int
    awaiting: int


class Package(Request[Packaged]):
    """Get signed decisions, progress and taste. With a task, also evidence that bears on it."""

    operation = Operation("package", Packaged, toolset="core")
    hidden_from_tools: ClassVar[tuple[str, ...]] = ("without",)

    task: Text = ""
    budget: Annotated[int, Meta(ge=BUDGET_BYTES_MIN, le=BUDGET_BYTES_MAX)] = BUDGET_BYTES_DEFAULT
    session: Name | None = None
    without: list[str] = []  # Aura sets this to the items that the host has read in a file.


class ExportMarkdown(Request[Markdown]):
    """Return the workspace's signed memory and taste, for an AGENTS.md or a pull request."""

    operation = Operation("export_markdown", Markdown)

    layer: Layer | None = None
    # Whether to mark memories whose files changed, which differs from one checkout to the next.
    marks: bool = True
    progress: bool = True  # Whether to include progress notes, if no `layer` is given.
