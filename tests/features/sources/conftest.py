import pytest

from tests.features.sources.documentation import own_site


@pytest.fixture
def site():
    with own_site() as server:
        yield server
