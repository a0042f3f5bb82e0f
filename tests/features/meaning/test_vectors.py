"""The search among vectors, against comparing every one."""

import os
import sqlite3
from contextlib import closing

import numpy as np

from aura.daemon.features.meaning.model import Compare


def test_the_nearest_are_found_among_more_vectors_than_are_rated(tmp_path, monkeypatch):
    monkeypatch.setitem(os.environ, "ORT_DISABLE_TELEMETRY", "1")
    from aura.daemon.features.meaning import worker

    rng, count, width = np.random.default_rng(1), 3 * worker.VECTORS_RATED_MAX, 200
    vectors = rng.normal(size=(count, width)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    with closing(sqlite3.connect(path := tmp_path / "ledger.db")) as db, db:
        db.execute("CREATE TABLE meaning_vectors (seq, vectors)")
        rows = enumerate(map(worker.quantised, vectors), 1)
        db.executemany("INSERT INTO meaning_vectors VALUES (?, ?)", rows)
    held = worker.Vectors(path, width)
    held.load(count)

    for query in vectors[:: count // 5]:
        cosines = vectors @ query
        farthest = int(cosines.argmin()) + 1
        found = held.nearest(query, Compare("", count, "", 20, also=[farthest]))

        assert set(np.argsort(-cosines)[:5] + 1) < found.keys()
        assert (len(found), [*found][-1]) == (21, farthest)
        assert all(abs(cosines[seq - 1] - found[seq]) < 0.01 for seq in found)
