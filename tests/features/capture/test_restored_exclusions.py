"""An exclusion is not lost on the way to a new machine."""

from aura.schema.hosts import Exclude, HostStatus
from aura.schema.upkeep import Backup, Restore
from tests.driver import Driver
from tests.features.capture.transcripts import Transcript, follow, outputs


def test_an_excluded_workspace_stays_out_of_a_home_restored_from_a_backup(fresh, tmp_path):
    fresh.person.call(Exclude(excluded=True))
    fresh.person.call(Backup(path=str(tmp_path / "backup")))
    (tmp_path / "new").mkdir()
    new = Driver(tmp_path / "new", fresh.workspace)
    try:
        new.person.call(Restore(path=str(tmp_path / "backup"), all=True))
        follow(new, everywhere=True)
        Transcript(new).ran("private")

        assert outputs(new) == []
    finally:
        new.stop()


def test_a_restore_does_not_bring_back_an_exclusion_that_was_ended(fresh, tmp_path):
    fresh.person.call(Exclude(excluded=True))
    fresh.person.call(Backup(path=str(tmp_path / "backup")))
    fresh.person.call(Exclude(excluded=False))

    fresh.person.call(Restore(path=str(tmp_path / "backup"), all=True))

    assert not fresh.agent.call(HostStatus()).excluded
