import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("GRPC_VERBOSITY", "NONE")
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")

import httpx
import pytest
from hypothesis import settings

from gestured.client import Client
from gestured.engines.catalog import Catalog, open_engine
from gestured.repository import shipped_repository
from loadtests.processes import Gateway, Redis, Triton
from tests.helpers import need

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("gpu"):
        report.outcome, report.longrepr = "failed", f"Skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def catalog():
    found = Catalog(open_engine(None, None))
    found.refresh()
    return found


@pytest.fixture(scope="session")
def cabin(catalog):
    return catalog.find("cabin")


@pytest.fixture(scope="session")
def hands(catalog):
    return catalog.find("hands")


@pytest.fixture(params=["embedded", "triton"])
def either(request):
    address = request.getfixturevalue("triton").grpc if request.param == "triton" else None
    catalog = Catalog(open_engine(address, shipped_repository()))
    catalog.refresh()
    yield catalog
    catalog.engine.close()


@pytest.fixture(scope="session")
def gateway():
    with Gateway() as server:
        yield server
        assert server.metric('gestured_errors_total{code="internal"}') == 0, server.log[-4000:]


@pytest.fixture(scope="session")
def triton():
    with Triton(shipped_repository()) as server:
        yield server


@pytest.fixture
def redis_server():
    need("redis-server")
    with Redis() as server:
        yield server


@pytest.fixture
def http(gateway):
    with httpx.Client(base_url=gateway.url, timeout=60) as client:
        yield client


@pytest.fixture
def client(gateway):
    with Client(gateway.grpc) as connected:
        yield connected
