"""The one definition of an operation, from which HTTP, MCP and the client derive."""

from typing import Annotated, Any, ClassVar, Generic, Literal, TypeVar

from msgspec import Meta, Struct

NAME_CHARS_MAX = 200

Name = Annotated[str, Meta(min_length=1, max_length=NAME_CHARS_MAX)]


class Reply(Struct, kw_only=True):
    pass


class Operation(Struct, frozen=True):
    name: str
    reply: type[Reply]
    # A person may call everything; an agent only what is marked "agent".
    caller: Literal["agent", "person"] = "agent"
    effect: Literal["read", "write", "erase"] = "read"


R_co = TypeVar("R_co", bound=Reply, covariant=True)


class Request(Struct, Generic[R_co], kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """Each subclass that sets `operation` in a module of this package is an operation.

    Its docstring is the operation's description.
    """

    operation: ClassVar[Operation]

    workspace: str | None = None
    idempotency_key: Name | None = None


AnyRequest = Request[Any]
