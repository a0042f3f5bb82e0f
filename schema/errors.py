"""The one error that Aura shows to callers."""

from typing import Any


class Refused(Exception):
    """A request that Aura will not or cannot carry out.

    `code` is stable. `message` says what failed, on which thing, and what to do next.
    `details` are further fields of the error, for a caller that can offer that step itself.
    """

    def __init__(self, code: str, message: str, **details: Any) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.details = details

    def as_reply(self) -> dict[str, dict[str, Any]]:
        return {"error": {"code": self.code, "message": self.message, **self.details}}
