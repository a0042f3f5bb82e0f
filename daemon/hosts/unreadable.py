"""It stands apart so that the process that decompresses a log has little to import."""


class Unreadable(Exception):
    """Nothing after this point of the file can or should be read."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
