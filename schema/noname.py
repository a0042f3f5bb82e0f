"""Bringing over a database of NoName, the memory plugin for DSH."""

from aura.schema.events import Body, Facts
from aura.schema.operations import Operation, Reply, Request


class NonameText(Body):
    type: str
    text: str
    session: str

    def content(self) -> str:
        return self.text


class NonameEventImported(Facts, frozen=True):
    """One of NoName's events, with its evidence spans."""

    event_type = "noname.event"
    body_type = NonameText
    is_evidence = True


class NonameImported(Reply):
    # Rows that are new to Aura, by what they are: events, proposals, signatures and so on.
    counts: dict[str, int]
    known: int  # Rows that an earlier import brought.
    hashes_checked: int
    # Active tastes of user scope, which will hold in every workspace.
    everywhere: int
    # What could not be brought, or was changed on the way, and why.
    notes: list[str]


class ImportNoname(Request[NonameImported]):
    """Bring over a NoName database with its history. What was approved there is signed here."""

    operation = Operation("import_noname", NonameImported, caller="person", effect="write")

    path: str
    preview: bool = False
