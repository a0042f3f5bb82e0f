"""Upkeep under SQLite's defensive mode, which forbids writing a full-text index's own tables."""

import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from aura.schema.search import Search
from tests.features.upkeep.test_upkeep import imported

WRITE_A_SHADOW_TABLE = """import sqlite3
sqlite3.connect("").executescript("CREATE VIRTUAL TABLE t USING fts5(a); DELETE FROM t_data")"""


@pytest.fixture
def defensive(fresh):
    folders = (str(Path(__file__).with_name("defensive")), fresh.env.get("PYTHONPATH"))
    fresh.env["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
    daemon = psutil.Process(fresh.ok("daemon", "start")["pid"])
    probe = [sys.executable, "-c", WRITE_A_SHADOW_TABLE]
    said = subprocess.run(probe, env=daemon.environ(), capture_output=True, text=True).stderr
    assert "may not be modified" in said, "The mode is not on, so the test would prove nothing"
    return fresh


def test_erasing_rebuilding_and_restoring_work_and_leave_no_erased_byte(defensive, tmp_path):
    aura = defensive
    imported(aura, tmp_path / "old.jsonl", 400)
    kept, secret = (aura.ok("record", text)["id"] for text in ("keep this", "zanzibarquokka"))
    aura.ok("backup", tmp_path / "backup", terminal=True)

    assert aura.ok("forget", secret, "--yes", terminal=True)["erased"] == 1
    assert aura.files_holding("zanzibarquokka") == []
    assert aura.ok("rebuild")["events"] > 800
    aura.ok("restore", tmp_path / "backup", "--yes", terminal=True)
    assert aura.files_holding("zanzibarquokka") == []
    assert aura.ok("prune", "--before", "1d", "--yes", terminal=True)["erased"] == 400

    assert aura.agent.call(Search(query="oldoutput7x")).hits == []
    assert [hit.id for hit in aura.agent.call(Search(query="keep")).hits] == [kept]
    assert aura.ok("verify")["faults"] == []
