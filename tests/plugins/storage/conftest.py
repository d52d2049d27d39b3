import pytest
from postgres_server import PostgresServer

from hubbub.schemas import new_id


@pytest.fixture(scope="module")
def postgres():
    with PostgresServer() as server:
        yield server


@pytest.fixture
def table(postgres):
    """The settings of an empty store on PostgreSQL."""
    return postgres.table(f"t{new_id()}")
