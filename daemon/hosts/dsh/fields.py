"""A notation for the shape of JSON, and the first place where a value departs from a shape.

| Shape | Takes |
|---|---|
| `{"a": A, "b?": B}` | An object with `a`, perhaps `b`, and no more unless `OPEN` is merged in |
| `[A]` | A list of A |
| `("x", "y")` | One of these values |
| `Test` | A value that passes it |
| `Tagged` | An object whose shape is chosen by one of its fields |
| `Both` | A value of both shapes |
| `IfAlike` | An object or a list of its shape, and any value of another type |
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from msgspec import Struct

from aura.daemon.hosts.records import as_json, integer, obj, string

Shape = Any


class Test(Struct):
    wanted: str
    passes: Callable[[Any], object]


class Tagged(Struct):
    tag: str
    shapes: dict[Any, Shape]
    other: Shape = None  # For an unlisted or absent tag, if that is allowed.


class Both(Struct):
    first: Shape
    second: Shape


class IfAlike(Struct):
    shape: dict[str, Shape] | list[Shape]


class Misfit(NamedTuple):
    path: str
    cause: str
    is_addition: bool = False  # A plugin may have written it in good faith.


def is_count(value: Any) -> bool:
    return integer(value) is not None and value >= 0


ANY = Test("anything", lambda value: True)
TEXT = Test("a string", lambda value: type(value) is str)
NAME = Test("a string that is not empty", string)
FLAG = Test("true or false", lambda value: type(value) is bool)
TRUE = Test("true", lambda value: value is True)
NUMBER = Test("a number", lambda value: type(value) in (int, float))
AMOUNT = Test("a number from 0 up", lambda value: NUMBER.passes(value) and value >= 0)
INTEGER = Test("a whole number", lambda value: integer(value) is not None)
COUNT = Test("a whole number from 0 up", is_count)
POSITIVE = Test("a whole number from 1 up", lambda value: is_count(value) and value > 0)
OPEN: dict[str, Shape] = {"*?": ANY}

_NO_OBJECT = Misfit("", "must be an object")


def misfit(value: Any, shape: Shape) -> Misfit | None:
    if type(shape) is Test:
        return None if shape.passes(value) else Misfit("", f"must be {shape.wanted}")
    if type(shape) is IfAlike:
        return misfit(value, shape.shape) if type(value) is type(shape.shape) else None
    if type(shape) is Both:
        return misfit(value, shape.first) or misfit(value, shape.second)
    if type(shape) is tuple:
        is_listed = value in shape and type(value) is not bool
        return None if is_listed else Misfit("", f"must be {' or '.join(map(as_json, shape))}")
    if type(shape) is list:
        if type(value) is not list:
            return Misfit("", "must be a list")
        for index, item in enumerate(value):
            if found := misfit(item, shape[0]):
                return found._replace(path=f"[{index}]{found.path}")
        return None
    if type(shape) is Tagged:
        return _in_tagged(value, shape)
    return _in_object(value, shape) if type(value) is dict else _NO_OBJECT


def _in_tagged(value: Any, shape: Tagged) -> Misfit | None:
    tag = obj(value).get(shape.tag)
    if type(tag) in (str, int) and tag in shape.shapes:
        return misfit({k: v for k, v in value.items() if k != shape.tag}, shape.shapes[tag])
    if shape.other is not None:
        return misfit(value, shape.other)
    if type(value) is not dict:
        return _NO_OBJECT
    cause = f"must be {' or '.join(map(as_json, shape.shapes))}"
    return Misfit(f".{shape.tag}", cause, is_addition=type(tag) in (str, int))


def _in_object(value: dict[str, Any], shape: dict[str, Shape]) -> Misfit | None:
    known = 0
    for key, inner in shape.items():
        name = key.removesuffix("?")
        if name in value:
            known += 1
            if found := misfit(value[name], inner):
                return found._replace(path=f".{name}{found.path}")
        elif name == key:
            return Misfit(f".{name}", "is missing")
    if known == len(value) or "*?" in shape:
        return None
    listed = {key.removesuffix("?") for key in shape}
    name = next(name for name in value if name not in listed)
    return Misfit(f".{name[:80]}", "is not a field that DSH knows", is_addition=True)
