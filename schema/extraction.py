"""Candidates for memory that are found by rule: in conversations, and in instruction files."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta, Struct

from aura.schema.events import Body, Facts
from aura.schema.fences import fenced
from aura.schema.known_hosts import HostName
from aura.schema.memory import Effect, Layer
from aura.schema.operations import Name, Operation, Reply, Request
from aura.schema.review import CANDIDATES_MAX, Citation

INSTRUCTIONS_BYTES_MAX = 256 << 10
PROMPTS_SCANNED_MAX = 5000
LEADS_SHOWN, LEADS_MAX = 20, 100

Rule = Literal["request", "decision", "constraint", "correction", "instruction", "note"]

# The reasons that Aura gives for what it finds.
REASONS: dict[Rule, str] = {
    "request": "Found by rule: a request to remember.",
    "decision": "Found by rule: a decision.",
    "constraint": "Found by rule: a constraint.",
    "correction": "Found by rule: a correction.",
    "instruction": "Imported from a file of instructions.",
    "note": "The agent saved this note for itself.",
}


class Candidate(Struct, kw_only=True):
    rule: Rule
    layer: Layer
    key: str
    text: str
    # The event that it cites. A file has none until its candidates are created.
    source: str | None = None
    # Set once it is in the inbox.
    id: str | None = None
    # Whether it is a new wording of a rule that was imported under this key before.
    updates: bool = False


class Lead(Struct, kw_only=True):
    """Something that recurs across conversations, and may be worth a memory."""

    # Names its most typical passage. A proposal with this as its `source` comes from the lead.
    id: str
    kind: Literal["instruction", "correction", "failure"]
    text: str  # That passage.
    count: int  # Conversations.
    sources: list[str]  # The event of every occurrence, the latest first.
    last: str  # When it last occurred.
    wordings: list[str] = []  # A few of the other occurrences.
    # For a failure: what failed, what then passed, and the files that were changed in between.
    command: str = ""
    passed: str = ""
    changed: list[str] = []
    fix_sources: list[str] = []  # Those changes, and last the result that passed.

    @property
    def fix(self) -> str:
        after = f" after changes to {', '.join(self.changed)}" * bool(self.changed)
        return self.passed and f"`{self.passed}` passed{after}."

    def for_model(self) -> str:
        lines = [self.command and f"$ {self.command}", self.text, *self.wordings[:2], self.fix]
        heading = f"lead: {self.kind} in {self.count} conversations (source {self.id})"
        heading += "".join(f", fixed in {id}" for id in self.fix_sources[:1])
        return "\n".join((heading, fenced("\n".join(filter(None, lines)))))


class Extracted(Reply):
    candidates: list[Candidate]
    created: int
    scanned: int  # Events, or a file's blocks.
    # Left out because they were proposed before, whatever became of them.
    known: int
    # What else was left out, and why.
    notes: list[str]
    # The keys of signed memories whose rule left the file. A person decides whether they retire.
    removed: list[str] = []
    leads: list[Lead] = []  # The best first.
    effects: list[Effect] = []  # Those that keep recurring first.

    def for_model(self) -> str:
        lines = [
            f"{each.rule} {each.layer} {each.key} (source {each.source})\n{fenced(each.text)}"
            for each in self.candidates
        ]
        outcome = f"{self.created} now await a person's signature." if self.created else ""
        summary = f"{len(lines)} new candidates, none of them memory yet. {outcome}"
        leads = [each.for_model() for each in self.leads]
        advice = ["Word a lead that should last as a rule, and give aura_remember its source."]
        return "\n".join([summary, *self.notes, *lines, *advice * bool(leads), *leads])


class Extract(Request[Extracted]):
    """Find memory candidates by rule, and leads: instructions and failures that recur.

    This only previews them, unless `create` is set. `since` takes a date or an age such as 3d.
    """

    operation = Operation("extract", Extracted, effect="write", toolset="core")
    hidden_from_tools: ClassVar[tuple[str, ...]] = ("prompts", "leads")

    session: Name | None = None
    since: Name | None = None
    create: bool = False
    limit: Annotated[int, Meta(ge=1, le=CANDIDATES_MAX)] = 30
    # How many of the newest to read. The look for failures reaches back in proportion.
    prompts: Annotated[int, Meta(ge=1, le=PROMPTS_SCANNED_MAX)] = PROMPTS_SCANNED_MAX
    # Only the candidates that have these keys in a preview.
    keys: Annotated[list[Name], Meta(max_length=CANDIDATES_MAX)] = []
    leads: Annotated[int, Meta(ge=0, le=LEADS_MAX)] = LEADS_SHOWN


class LeadDismissed(Facts, frozen=True):
    """A person wants to hear no more of what these passages say, or takes that back."""

    event_type = "lead.dismissed"

    # The lead's own passage, and then others that stand in for it if it is erased.
    passages: tuple[Citation, ...]
    undo: bool = False


class Dismissed(Reply):
    status: Literal["dismissed", "restored"]


class DismissLead(Request[Dismissed]):
    """Dismiss a lead for good, however often it recurs. `undo` brings it back."""

    operation = Operation("dismiss_lead", Dismissed, caller="person", effect="write")

    id: Name
    undo: bool = False


class InstructionsText(Body):
    name: str
    text: str
    # From the top of the repository, if it is inside. Imports of the first release have none.
    path: str = ""

    def content(self) -> str:
        return self.text


class InstructionsImported(Facts, frozen=True):
    """A file such as CLAUDE.md as it was imported, which its candidates cite."""

    event_type = "instructions.imported"
    body_type = InstructionsText
    is_evidence = True


class RuleRemoved(Facts, frozen=True):
    """An import found that a memory's rule had left its file, or that it was put back."""

    event_type = "instructions.removed"

    memory: str
    is_back: bool = False


class ImportMarkdown(Request[Extracted]):
    """Turn the rules of a CLAUDE.md or AGENTS.md, named by its absolute path, into candidates."""

    operation = Operation("import_markdown", Extracted, effect="write")

    path: str = ""
    preview: bool = False
    # Instead of a file: the notes that these hosts have saved for themselves on this workspace.
    notes_of: list[HostName] = []
