"""The one definition of an operation, from which HTTP, MCP and the client derive."""

from typing import Annotated, Any, ClassVar, Generic, Literal, TypeVar

from msgspec import Meta, Struct

from aura.schema.errors import Refused

REQUEST_BYTES_MAX = 8 << 20
NAME_CHARS_MAX = 200

Name = Annotated[str, Meta(min_length=1, max_length=NAME_CHARS_MAX)]


class Reply(Struct, kw_only=True):
    def for_model(self) -> str | None:
        """Return what a model is given as a tool's result, if that is not the JSON."""
        return None


class Operation(Struct, frozen=True):
    name: str
    reply: type[Reply]
    # A person may call everything; an agent only what is marked "agent".
    caller: Literal["agent", "person"] = "agent"
    # "write" only adds to a ledger. "erase" removes or overwrites, as editing a file does.
    effect: Literal["read", "write", "erase"] = "read"
    # Set to offer it to agents as the tool `aura_<name>`. All but "core" are off until enabled.
    toolset: str | None = None
    uses_network: bool = False
    # Its time grows with the ledger, so it reports progress and ends if its caller hangs up.
    slow: bool = False


R_co = TypeVar("R_co", bound=Reply, covariant=True)


class Request(Struct, Generic[R_co], kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """Each subclass that sets `operation` in a module of this package is an operation.

    Its docstring is the operation's description.
    """

    operation: ClassVar[Operation]

    workspace: str | None = None
    idempotency_key: Name | None = None


AnyRequest = Request[Any]


def request_too_large() -> Refused:
    return Refused(
        "too_large",
        f"A request may take {REQUEST_BYTES_MAX:,} bytes. Send less, or send it in parts.",
    )
