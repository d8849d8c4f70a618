from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

from feedloom.logs import configure_logs
from tests.processes import Process
from tests.servers import fresh
from tests.site import Site

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")
configure_logs()


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def make_site(tmp_path, cleanup):
    """`make_site("postgres+valkey", timeline_size=6)`: a new installation in this process."""

    def make(servers="embedded", **settings):
        site = Site(**{"data_dir": tmp_path / "data"} | cleanup.enter_context(fresh(servers)) | settings)
        cleanup.callback(site.stop)
        return site

    return make


@pytest.fixture
def site(make_site):
    return make_site()


@pytest.fixture
def launch(tmp_path, cleanup):
    """`launch("serve", "--port", 0)`: a real process, on this test's data folder unless given another."""

    def start(*arguments, **settings):
        process = Process(*arguments, **{"data_dir": tmp_path / "data"} | settings)
        cleanup.callback(process.kill)
        return process

    return start
