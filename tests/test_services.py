"""`scripts/services`, which the other tests on real servers stand on."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import redis

from tests.servers import on

SCRIPT = Path(__file__).parents[1] / "scripts/services"


@pytest.fixture
def services(tmp_path):
    def call(*arguments, **environment):
        env = os.environ | {"FEEDLOOM_SERVICES_DIR": str(tmp_path)} | environment
        return subprocess.run([sys.executable, SCRIPT, *arguments], env=env, capture_output=True, text=True)

    yield call
    call("down")


@pytest.mark.parametrize("name", on("valkey"))
def test_a_server_can_be_killed_and_started_again_at_the_same_address(services, name):
    setting, _, url = services("up", name).stdout.strip().partition("=")
    assert setting == "FEEDLOOM_CACHE_URL"
    for verb in ("kill", "down"):
        with redis.from_url(url, retry=None) as client:
            assert client.ping()
            services(verb, name)
            with pytest.raises(redis.ConnectionError):
                client.ping()
        assert services("start", name).returncode == (verb == "down")


def test_a_missing_installer_is_named(services, tmp_path):
    failed = services("up", "valkey", PATH="", FEEDLOOM_SERVICES_CACHE=str(tmp_path / "cache"))
    assert (failed.returncode, failed.stdout) == (1, "")
    assert "micromamba is not on PATH" in failed.stderr


def test_down_leaves_a_folder_that_it_did_not_make(services, tmp_path):
    (tmp_path / "postgres").mkdir()
    assert services("down").returncode == 0
    assert (tmp_path / "postgres").exists()
