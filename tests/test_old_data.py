"""What any release has written must still open. A fixture is never changed.

When a stored format changes, add another with `python -m tests.test_old_data tests/fixtures/format-N.tar.gz`.
"""

import json
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path
from unittest.mock import patch

import pytest

from feedloom.exporting.export import export_to
from feedloom.exporting.restore import restore_from
from tests.community import PASSWORD, populate, portrait
from tests.site import Client, MovableClock, Site, run

FIXTURES = Path(__file__).parent / "fixtures"


def within(old, new):
    """Later releases may show more fields."""
    if isinstance(old, dict):
        return {key: within(value, new.get(key)) for key, value in old.items()}
    return [within(*pair) for pair in zip(old, new, strict=True)] if isinstance(old, list) else new


@pytest.mark.parametrize("form", ["data", "export"])
@pytest.mark.parametrize("fixture", sorted(path.name for path in FIXTURES.glob("format-*.tar.gz")))
def test_old_data_opens_as_its_users_left_it(fixture, form, make_site, tmp_path):
    with tarfile.open(FIXTURES / fixture) as archive:
        archive.extractall(old := tmp_path / "old", filter="data")
    tokens, expected = json.loads((old / "expected.json").read_text())
    site = make_site(data_dir=old / "data" if form == "data" else tmp_path / "new")
    if form == "export":
        run(restore_from(site.ctx, old / "export", lambda *_: None))
    site.settle()
    assert within(expected, portrait(site, tokens)) == expected
    ada = Client(site, site.anonymous.ok("POST", "sessions", {"handle": "ada", "password": PASSWORD})["token"])
    assert ada.post("still here") == ada.feed()[0]


def write_fixture(target, folder):
    """The data folder is taken with an event still waiting in it."""
    site = Site(data_dir=folder / "feedloom-data")
    tokens, kept = populate(site), folder / "kept"
    Client(site, tokens["bob"]).post("not yet delivered #loom")
    run(export_to(site.ctx, kept / "export", lambda *_: None))
    site.stop()
    shutil.copytree(site.settings.data_dir, kept / "data")
    site.start()
    site.settle()
    (kept / "expected.json").write_text(json.dumps([tokens, portrait(site, tokens)], indent=1))
    site.stop()
    with tarfile.open(target, "x:gz") as archive:
        archive.add(kept, ".")


if __name__ == "__main__":
    MovableClock.ahead = -400 * 86_400_000  # in the past by anyone's clock
    with tempfile.TemporaryDirectory() as scratch, patch("socket.gethostname", lambda: "localhost"):
        write_fixture(sys.argv[1], Path(scratch))
