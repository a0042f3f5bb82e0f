"""The one error that Aura shows to callers."""


class Refused(Exception):
    """A request that Aura will not or cannot carry out.

    `code` is stable. `message` says what failed, on which thing, and what to do next.
    """

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message

    def as_reply(self) -> dict[str, dict[str, str]]:
        return {"error": {"code": self.code, "message": self.message}}
