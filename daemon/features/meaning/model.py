"""The installed model's files, and the messages that the daemon exchanges with its process."""

import shutil
from pathlib import Path
from typing import TypeVar

from msgspec import Struct, json

from aura.schema.errors import Refused
from aura.schema.model import POOLING_FILE, PROMPTS_FILE, TOKENIZER_FILE, WEIGHTS_FILES

WEIGHTS_FILE, DESCRIPTION_FILE = "model.onnx", "model.json"

S = TypeVar("S", bound=Struct)


class Model(Struct, kw_only=True):
    name: str
    # Models with the same id give the same vectors.
    id: str = ""
    pools_first_token: bool = False
    query_prefix: str = ""
    passage_prefix: str = ""
    # The rest is measured at installation. Models differ in the cosine of unrelated texts.
    unrelated: float = 0.0
    reads_chinese: bool = False


class Examine(Struct, tag=True):
    """Answered by the model, with what is measured filled in."""


class Embed(Struct, tag=True):
    """Answered, for each text, by its passages' vectors, at a signed byte for each dimension."""

    texts: list[str]


class Load(Struct, tag=True):
    ledger: str
    last_row: int


class Compare(Load):
    """Answered by similarities from about 0 to 1, by sequence number, the highest first."""

    text: str
    limit: int
    among: list[int] | None = None
    also: list[int] = []  # Events to rate even if they are not among the nearest.


class Pair(Load):
    """Answered, for each of some events, by the others whose first passages are most like its."""

    events: list[int]
    others: list[int]
    limit: int
    least: float


Question = Examine | Embed | Load | Compare | Pair


class Failed(Struct, tag=True):
    cause: str


class Answer(Struct, tag=True):
    model: Model | None = None
    vectors: list[bytes] = []
    similarities: dict[int, float] = {}
    pairs: dict[int, dict[int, float]] = {}


class _Pooling(Struct):
    pooling_mode_cls_token: bool = False


class _Prompts(Struct):
    prompts: dict[str, str] = {}


def read_model(folder: Path) -> Model:
    return json.decode((folder / DESCRIPTION_FILE).read_bytes(), type=Model)


def write_model(folder: Path, model: Model) -> None:
    (folder / DESCRIPTION_FILE).write_bytes(json.encode(model))


def copy_model(source: Path, target: Path, name: str) -> None:
    """Copy what Aura needs from a publisher's folder, and describe it."""
    from blake3 import blake3

    known = (source / each for each in WEIGHTS_FILES)
    others = sorted([*source.glob("*.onnx"), *source.glob("onnx/*.onnx")])
    weights = next((path for path in (*known, *others) if path.is_file()), None)
    if not weights or not (source / TOKENIZER_FILE).is_file():
        raise Refused(
            "bad_model",
            f"{source} is not a folder with {TOKENIZER_FILE} and an .onnx file. "
            "Give the ONNX export of an embedding model, or no argument for the default.",
        )

    def text_of(name: str) -> str:
        path = source / name
        return path.read_text(encoding="utf-8-sig") if path.is_file() else "{}"

    def read(name: str, kind: type[S]) -> S:
        try:
            return json.decode(text_of(name), type=kind)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from error

    prompts = read(PROMPTS_FILE, _Prompts).prompts
    model = Model(
        name=name,
        pools_first_token=read(POOLING_FILE, _Pooling).pooling_mode_cls_token,
        query_prefix=prompts.get("query", ""),
        passage_prefix=prompts.get("document") or prompts.get("passage", ""),
    )
    shutil.copyfile(weights, target / WEIGHTS_FILE)
    (target / TOKENIZER_FILE).write_text(text_of(TOKENIZER_FILE), encoding="utf-8")
    digest = blake3(json.encode([model.pools_first_token, model.passage_prefix]))
    for each in (WEIGHTS_FILE, TOKENIZER_FILE):
        digest.update_mmap(target / each)
    model.id = digest.hexdigest(length=12)
    write_model(target, model)
