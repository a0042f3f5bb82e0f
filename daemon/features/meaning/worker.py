"""Run as a module with a model's folder, this answers requests on stdin until that closes.

It is a process of its own, because the runtime takes memory that the daemon could not give back.
"""

import sys
from array import array
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import onnxruntime
from msgspec import json
from msgspec.structs import replace
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

from aura.daemon.core.recent import Recent
from aura.daemon.features.meaning.model import (
    WEIGHTS_FILE,
    Answer,
    Compare,
    Embed,
    Examine,
    Failed,
    Model,
    Pair,
    Question,
    read_model,
)
from aura.daemon.features.meaning.tables import ROWS_AFTER
from aura.daemon.features.meaning.texts import PASSAGES_PER_TEXT_MAX, is_latin, passages
from aura.daemon.ledger.storage import connect_reader
from aura.schema.model import TOKENIZER_FILE

TOKENS_MAX = 256
LEDGERS_HELD_MAX = 4
VECTORS_PER_BLOCK = 512  # As floats, this many stay in the processor's cache.
VECTORS_RATED_MAX = 16_384
TRANSLATION_SIMILARITY_MIN = 0.5
# Sentences on unrelated subjects, each with its translation.
_PROBES = {
    "The database connection timed out.": "数据库连接超时了。",
    "Make the button blue.": "把按钮改成蓝色。",
    "We release every Friday.": "我们每周五发布。",
    "Who wrote this test?": "这个测试是谁写的？",
}

Vector = NDArray[np.float32]
Rows = NDArray[np.intp]


class Encoder:
    def __init__(self, folder: Path) -> None:
        self.model = read_model(folder)
        tokenizer = Tokenizer.from_file(str(folder / TOKENIZER_FILE))
        tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=TOKENS_MAX)
        self._tokenizer = tokenizer.compile()
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(
            folder / WEIGHTS_FILE, options, providers=["CPUExecutionProvider"]
        )
        self.width = len(self.vector("width"))

    def vector(self, text: str) -> Vector:
        """Embed one text alone, since in a batch a quantised model's result depends on the rest."""
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        known = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        inputs = {each.name: known.get(each.name) for each in self._session.get_inputs()}
        found = self._session.run(None, inputs)[0][0]
        if found.ndim == 2:
            found = found[0] if self.model.pools_first_token else found.mean(axis=0)
        return np.asarray(found / (np.linalg.norm(found) or 1), np.float32)

    def reads(self, text: str) -> bool:
        return self.model.reads_chinese or is_latin(text)

    def stored(self, text: str) -> bytes:
        prefix, readable = self.model.passage_prefix, filter(self.reads, passages(text))
        return b"".join(quantised(self.vector(prefix + each)) for each in readable)

    def examined(self) -> Model:
        english, chinese = (
            np.array([self.vector(text) for text in each]) for each in (_PROBES, _PROBES.values())
        )
        unrelated = max(0.0, float((english @ english.T)[np.triu_indices(len(english), 1)].mean()))
        unrelated = min(unrelated, 0.9)
        across = (chinese @ english.T - unrelated) / (1 - unrelated)
        is_paired = (across.argmax(axis=1) == np.arange(len(across))).all()
        reads_chinese = bool(is_paired and across.diagonal().min() > TRANSLATION_SIMILARITY_MIN)
        return replace(self.model, unrelated=unrelated, reads_chinese=reads_chinese)


def quantised(vector: Vector) -> bytes:
    return np.rint(vector * 127 / (np.abs(vector).max() or 1)).astype(np.int8).tobytes()


class Vectors:
    """One ledger's vectors, in the order in which they were stored."""

    def __init__(self, ledger: Path, width: int) -> None:
        self._ledger, self._width, self._last_row = ledger, width, 0
        self._data, self._seqs, self._lengths = bytearray(), array("q"), array("f")
        self._signs = [array("Q") for _ in range(0, width, 64)]

    def _matrix(self) -> NDArray[np.int8]:
        return np.frombuffer(self._data, np.int8).reshape(-1, self._width)

    def load(self, last_row: int) -> None:
        if last_row <= self._last_row:
            return
        with closing(connect_reader(self._ledger)) as db:
            for row, seq, data in db.execute(ROWS_AFTER, [self._last_row]):
                self._data += data
                self._seqs.extend([seq] * (len(data) // self._width))
                self._last_row = row
        new = self._matrix()[len(self._lengths) :]
        squares = np.einsum("ij,ij->i", new, new, dtype=np.float32)
        self._lengths.frombytes(np.sqrt(squares.clip(1)).tobytes())
        for block in _blocks(np.arange(len(new))):
            for column, words in zip(self._signs, _signs(new[block]).T, strict=True):
                column.frombytes(words.tobytes())

    def _likely(self, query: Vector, rows: Rows) -> Rows:
        """Of very many rows, keep those that most often have the sign that the query has."""
        if len(rows) <= VECTORS_RATED_MAX:
            return rows
        differences = np.zeros(len(self._seqs), np.uint16)
        for column, word in zip(self._signs, _signs(query[None])[0], strict=True):
            differences += np.bitwise_count(np.frombuffer(column, np.uint64) ^ word)
        return rows[np.argpartition(differences[rows], VECTORS_RATED_MAX)[:VECTORS_RATED_MAX]]

    def _floats(self, rows: Rows) -> Vector:
        return self._matrix()[rows].astype(np.float32)

    def _lengths_of(self, rows: Rows) -> Vector:
        return np.frombuffer(self._lengths, np.float32)[rows]

    def nearest(self, query: Vector, request: Compare) -> dict[int, float]:
        """Rate each event by its best passage."""
        seqs, cosines = np.frombuffer(self._seqs, np.int64), np.zeros(len(self._seqs))
        rows, named = np.arange(len(seqs)), np.flatnonzero(np.isin(seqs, request.also))
        if request.among is not None:
            rows = np.flatnonzero(np.isin(seqs, request.among))
        rows = self._likely(query, rows)
        for block in (*_blocks(rows), *_blocks(named)):
            cosines[block] = self._floats(block) @ query / self._lengths_of(block)
        if len(rows) > (most := request.limit * PASSAGES_PER_TEXT_MAX):
            rows = rows[np.argpartition(-cosines[rows], most)[:most]]
        rows = np.union1d(rows, named)
        rows = rows[np.argsort(-cosines[rows], kind="stable")]
        found, also = dict[int, float](), set(request.also)
        for seq, cosine in zip(seqs[rows].tolist(), cosines[rows].tolist(), strict=True):
            if len(found) < request.limit or seq in also:
                found.setdefault(seq, cosine)
        return found

    def pairs(self, request: Pair, least: float) -> Iterator[tuple[int, dict[int, float]]]:
        seqs = np.frombuffer(self._seqs, np.int64)
        firsts = np.flatnonzero(np.diff(seqs, prepend=0))
        rows, others = (firsts[np.isin(seqs[firsts], e)] for e in (request.events, request.others))
        theirs = self._floats(others).T / self._lengths_of(others)
        for block in _blocks(rows):
            table = self._floats(block) @ theirs / self._lengths_of(block)[:, None]
            for row, cosines in zip(block, table, strict=True):
                near = np.flatnonzero((cosines >= least) & (others != row))
                near = near[np.argsort(-cosines[near], kind="stable")][: request.limit]
                yield int(seqs[row]), {int(seqs[others[at]]): float(cosines[at]) for at in near}


def _signs(vectors: Vector | NDArray[np.int8]) -> NDArray[np.uint64]:
    bits = np.pad(vectors > 0, ((0, 0), (0, -vectors.shape[1] % 64)))
    return np.packbits(bits, axis=1).view(np.uint64)


def _blocks(rows: Rows) -> Iterator[Rows]:
    return (rows[at : at + VECTORS_PER_BLOCK] for at in range(0, len(rows), VECTORS_PER_BLOCK))


class Worker:
    def __init__(self, folder: Path) -> None:
        self._encoder = Encoder(folder)
        self._held: Recent[str, Vectors] = Recent(LEDGERS_HELD_MAX)

    def answer(self, request: Question) -> Answer:
        encoder, model = self._encoder, self._encoder.model
        if isinstance(request, Examine):
            return Answer(model=encoder.examined())
        if isinstance(request, Embed):
            return Answer(vectors=[encoder.stored(text) for text in request.texts])
        vectors = self._held.get(request.ledger) or Vectors(Path(request.ledger), encoder.width)
        self._held[request.ledger] = vectors
        vectors.load(request.last_row)
        floor = model.unrelated

        def scaled(cosines: dict[int, float]) -> dict[int, float]:
            return {seq: (cosine - floor) / (1 - floor) for seq, cosine in cosines.items()}

        if isinstance(request, Compare):
            query = encoder.vector(model.query_prefix + request.text)
            return Answer(similarities=scaled(vectors.nearest(query, request)))
        if isinstance(request, Pair):
            pairs = vectors.pairs(request, floor + request.least * (1 - floor))
            return Answer(pairs={seq: scaled(near) for seq, near in pairs if near})
        return Answer()


def main() -> None:
    worker = None
    for line in sys.stdin.buffer:
        answer: Answer | Failed
        try:
            worker = worker or Worker(Path(sys.argv[1]))
            answer = worker.answer(json.decode(line, type=Question))
        except Exception as error:  # The runtime's errors share no narrower class.
            answer = Failed(" ".join(str(error).split())[:300] or type(error).__name__)
        sys.stdout.buffer.write(json.encode(answer) + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
