from aura.daemon.app import APP
from aura.daemon.features.sessions.recording import record, seal
from aura.daemon.hosts.claude_code.reader import ClaudeReader
from aura.daemon.ledger.batch import Author
from aura.daemon.ledger.ledger import Ledger
from aura.daemon.ledger.storage import LedgerFiles
from aura.schema.capture import CaptureSettings
from tests.driver import run_async
from tests.logs import Claude, Reading

PERSON = Author("person", "cli")


def test_a_later_reader_supersedes_only_what_it_reads_differently(tmp_path, monkeypatch):
    def reading(code, prompt):
        log = Claude().prompt(prompt).bash("make", "output", code).reply("Same")
        sealed = seal(Reading(log).all, CaptureSettings())
        return lambda batch: (record(batch, sealed), [event for event, _ in batch.events])[1]

    async def story():
        ledger = await Ledger.open(LedgerFiles(tmp_path / "db", tmp_path / "head"), APP.tables)
        try:
            _, prompt, _, _, result, _ = await ledger.write(PERSON, reading(0, "Erased"))
            await ledger.write(PERSON, lambda batch: batch.erase([prompt.id]))
            assert await ledger.write(PERSON, reading(2, "Other")) == []
            monkeypatch.setattr(ClaudeReader, "version", ClaudeReader.version + 1)

            (new,) = await ledger.write(PERSON, reading(2, "Other"))

            assert (new.facts.supersedes, new.facts.exit_code) == (result.id, 2)
            assert await ledger.write(PERSON, reading(2, "Other")) == []
            failed = "SELECT failed FROM session_calls"
            assert await ledger.read(lambda v: v.db.execute(failed).fetchall(), personal=True) == [
                (1,)
            ]
        finally:
            await ledger.close()

    run_async(story())
