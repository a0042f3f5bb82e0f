import pytest

from tests.features.sync.team import Team


@pytest.fixture
def team(tmp_path):
    team = Team(tmp_path)
    yield team
    team.stop()


@pytest.fixture
def pair(team):
    """Ada and Bob, who trust each other and share one decision."""
    ada, bob = team.join("Ada"), team.join("Bob")
    ada.sign("db", "Use SQLite.")
    team.introduce(ada, bob)
    return ada, bob
