import pytest

from aura.daemon.features.files.edit_plans import plan_edit, plan_write
from aura.daemon.features.files.journal import Journal
from aura.daemon.features.files.paths import Boundary
from aura.daemon.features.files.read_history import ReadHistory
from aura.daemon.features.files.reading import read_files
from aura.schema.errors import Refused
from aura.schema.files import EditFiles, Hunk, ReadFiles, WriteFile


class Engine:
    """The file tools on a real folder, without the daemon and its ledger."""

    def __init__(self, folder):
        self.top = folder / "project"
        self.top.mkdir()
        self.boundary, self.read_history = Boundary(self.top), ReadHistory()
        self.journal = Journal(folder / "ledger.db")
        self.edits = 0

    def put(self, name, content):
        (self.top / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def raw(self, name):
        return (self.top / name).read_bytes()

    def text(self, name):
        return self.raw(name).decode()

    def read(self, name, **fields):
        return read_files(
            self.boundary, self.read_history, ReadFiles(paths=[name], **fields)
        ).files[0]

    def apply(self, plans):
        self.edits += 1
        self.journal.apply(str(self.edits), [plan.step() for plan in plans], 0o022)
        for plan in plans:
            plan.note_in(self.read_history)
        return plans[0].summary()

    def edit(self, name, *more, **fields):
        hunks = [Hunk(path=name, **each) for each in (fields, *more)]
        return self.apply(plan_edit(self.boundary, self.read_history, EditFiles(edits=hunks)))

    def write(self, name, text, **fields):
        request = WriteFile(path=name, text=text, **fields)
        return self.apply(plan_write(self.boundary, self.read_history, request))

    def refusal(self, name, *more, **fields):
        """Return why an edit is refused, having checked that it changed nothing."""
        before = self.raw(name)
        with pytest.raises(Refused) as refused:
            self.edit(name, *more, **fields)
        assert self.raw(name) == before
        return refused.value


@pytest.fixture
def engine(tmp_path):
    return Engine(tmp_path)
