import pytest
from distributed import Client

from tests.on_dask import two_workers


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with two_workers(tmp_path_factory.mktemp("workers")) as started:
        yield started


@pytest.fixture
def client(cluster):
    with Client(cluster) as current:
        yield current


@pytest.fixture
def address(cluster):
    return cluster.scheduler_address
