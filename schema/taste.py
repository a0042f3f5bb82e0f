"""Taste: how a person likes things done. It is soft, and never a fact."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta, Struct

from aura.schema.events import Actor, Body, Facts
from aura.schema.operations import Name, Operation, Reply, Request
from aura.schema.review import (
    Citation,
    Evidence,
    Reason,
    Related,
    Reviewed,
    Signature,
    Signed,
    Signer,
    Source,
    Text,
)

TASTES_PER_CARD_MAX = 100

# "authored" is stated by the person; "adopted" was noticed by an agent; a card may be "mixed".
Track = Literal["authored", "adopted", "mixed"]
TasteScope = Literal["project", "user"]
TasteStatus = Literal["candidate", "active", "paused", "retired"]
RequestedAction = Literal["adopt", "edit", "pause", "resume", "retire"]
TasteAction = Literal["adopt", "edit", "pause", "resume", "retire", "split", "confirm", "undo"]
TasteIds = Annotated[list[Name], Meta(max_length=TASTES_PER_CARD_MAX)]


class TasteText(Body):
    attitude: str
    example: str = ""
    avoid: str = ""
    reason: str = ""

    def content(self) -> str:
        return "\n".join(filter(None, (self.attitude, self.example, self.avoid)))


class TasteProposed(Facts, frozen=True):
    """A wording. Without `item` it begins a new taste, whose id is this event's."""

    event_type = "taste.proposed"
    body_type = TasteText

    track: Track
    item: str | None = None
    sources: tuple[Citation, ...] = ()

    def cited(self) -> tuple[str, ...]:
        return tuple(source.id for source in self.sources)


class CardImage(Struct):
    """How to make a card's picture again. Aura keeps the recipe, and generates nothing."""

    model: Name
    prompt: Text
    seed: int
    version: Name


class CardText(Body):
    title: str
    attitude: str
    tensions: str = ""
    influence: str = ""
    image: CardImage | None = None

    def content(self) -> str:
        return f"{self.title}: {self.attitude}"


class CardProposed(Facts, frozen=True):
    """A wording of a card. `tastes` are the versions of the tastes that it groups."""

    event_type = "taste.card_proposed"
    body_type = CardText

    track: Track
    tastes: tuple[str, ...]
    item: str | None = None


class TasteReviewed(Facts, frozen=True):
    """A new version of a taste or a card. Its event id is the version's id."""

    event_type = "taste.reviewed"
    body_type = Signature

    item: str
    action: TasteAction
    wording: str | None = None
    request: str | None = None
    # The prompt in which the person said it, which stands in for a signature.
    quoted: str | None = None
    # For `edit`. The first release resumed a paused taste, and its events still mean that.
    stays_paused: bool = False
    # It was signed on another machine, and makes the taste active whatever its status here.
    revives: bool = False


class TasteRequested(Facts, frozen=True):
    """An agent asks the person to review a taste."""

    event_type = "taste.requested"
    body_type = Signature

    item: str
    action: RequestedAction
    wording: str | None = None


class RequestDismissed(Facts, frozen=True):
    event_type = "taste.request_dismissed"
    body_type = Signature

    request: str


class TasteView(Struct, kw_only=True):
    """A taste or a card."""

    id: str  # Of its newest version.
    item: str
    wording: str
    scope: TasteScope
    track: Track
    status: TasteStatus
    attitude: str
    proposer: Actor
    confirmed: str
    versions: list[Signed]
    example: str = ""
    avoid: str = ""
    reason: str = ""
    sources: tuple[Citation, ...] = ()
    evidence: list[Evidence] = []
    erased: bool = False
    # The words that an undo would bring back, with their status as the title.
    restores: Related | None = None
    # Only on cards.
    title: str | None = None
    tensions: str = ""
    influence: str = ""
    image: CardImage | None = None
    tastes: list[Related] = []
    stale: bool = False


class TasteFiled(Reply):
    status: Literal["active", "proposed", "requested", "unchanged", "already_pending"]
    id: str
    message: str = ""

    def for_model(self) -> str:
        return f"{self.status} {self.id}. {self.message}"


class TasteAdd(Request[TasteFiled]):
    """Keep a preference the person stated. Quote their whole sentence, or it awaits signing."""

    operation = Operation("taste_add", TasteFiled, effect="write", toolset="core")

    attitude: Text
    example: Text = ""
    avoid: Text = ""
    scope: TasteScope = "project"
    reason: Reason = ""
    signer: Signer = ""
    session: Name | None = None

    hidden_from_tools: ClassVar[tuple[str, ...]] = ("signer",)


class TastePropose(Request[TasteFiled]):
    """Propose a preference that you noticed, citing evidence. It awaits signing."""

    operation = Operation("taste_propose", TasteFiled, effect="write", toolset="core")

    attitude: Text
    source: Source
    reason: Reason
    example: Text = ""
    avoid: Text = ""
    scope: TasteScope = "project"
    session: Name | None = None


class TasteReview(Request[TasteFiled]):
    """Ask the person to change a taste. `attitude` is the new text, for edit."""

    operation = Operation("taste_review", TasteFiled, effect="write", toolset="core")

    id: Name
    action: RequestedAction
    attitude: Text | None = None
    reason: Reason = ""
    session: Name | None = None


class Cluster(Struct):
    scope: TasteScope
    track: Track
    tastes: list[str]


class Tastes(Reply):
    tastes: list[TasteView]
    cards: list[TasteView]
    # Active tastes that could share a card.
    clusters: list[Cluster]


class ListTaste(Request[Tastes]):
    """List the tastes and cards of this workspace and of the user."""

    operation = Operation("taste_list", Tastes)

    retired: bool = False


class Cards(Reply):
    cards: list[TasteView]

    def for_model(self) -> str:
        lines = [
            f"- {card.id} {card.status}{', stale' * card.stale} {card.title!r}: {card.attitude!r}"
            for card in self.cards
        ]
        return "\n".join(lines) or "There are no cards."


class CardQueue(Request[Cards]):
    """List the taste cards most due for review: candidates, then the longest unconfirmed."""

    operation = Operation("card_queue", Cards, toolset="core")

    limit: Annotated[int, Meta(ge=1, le=100)] = 5


class CardCreate(Request[Reviewed]):
    """Group tastes of one scope under a card, which starts as a candidate."""

    operation = Operation("card_create", Reviewed, caller="person", effect="write")

    title: Name
    attitude: Text
    tastes: TasteIds
    tensions: Text = ""
    influence: Text = ""
    image: CardImage | None = None


class CardEdit(Request[Reviewed]):
    """Change a card and keep its status. Its tastes are brought up to their active versions."""

    operation = Operation("card_edit", Reviewed, caller="person", effect="write")

    id: Name
    title: Name | None = None
    attitude: Text | None = None
    tensions: Text | None = None
    influence: Text | None = None
    image: CardImage | None = None
    signer: Signer = ""


class CardPart(Struct):
    title: Name
    tastes: TasteIds
    attitude: Text = ""  # By default, the original's.


class CardSplit(Request[Cards]):
    """Retire a card and make candidates of its parts, which must share out its tastes exactly."""

    operation = Operation("card_split", Cards, caller="person", effect="write")

    id: Name
    parts: Annotated[list[CardPart], Meta(max_length=TASTES_PER_CARD_MAX)]
    signer: Signer = ""
