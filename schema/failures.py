"""A refusal as a part of a reply, where one item of several can fail alone."""

from typing import Self

from msgspec import Struct

from aura.schema.errors import Refused


class Failure(Struct):
    code: str
    message: str

    @classmethod
    def of(cls, refusal: Refused) -> Self:
        return cls(refusal.code, refusal.message)
