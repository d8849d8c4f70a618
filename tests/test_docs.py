"""The manual keeps up with the product."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from feedloom.cli import COMMANDS
from feedloom.model import limits
from feedloom.settings import Settings
from tests.processes import environment
from tests.site import ADMIN_KEY

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text() for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]}
MANUAL = "\n".join(PAGES.values())


def test_the_settings_and_commands_in_the_manual_are_those_that_exist():
    page, variables = PAGES[ROOT / "docs/settings.md"], r"FEEDLOOM_(?!SERVICES)([A-Z_]+[A-Z])"
    names = {name.upper() for name in Settings.__struct_fields__}
    assert set(re.findall(variables, page)) == set(re.findall(variables, MANUAL)) == names
    assert set(re.findall(r"`feedloom ([a-z-]+)", page)) == set(COMMANDS)


def test_every_route_is_in_the_manual(site):
    endings = {
        re.sub(r"/\{\w+}$", "", path).rpartition("/")[2] for path in site.anonymous.get("/openapi.json")["paths"]
    }
    assert {ending for ending in endings if f"/{ending}" not in MANUAL} == set()


def test_the_table_of_limits_has_every_limit():
    table = PAGES[ROOT / "docs/guarantees.md"].partition("## Limits")[2]
    elsewhere = {"TEXT_CODE_POINTS_PER_CHARACTER", "DEFAULT_PAGE_SIZE", "UPLOAD_SECONDS", "UNUSED_MEDIA_SECONDS"}
    numbers = {name: value for name, value in vars(limits).items() if isinstance(value, int) and name not in elsewhere}
    spelt = {name: f"{value >> 20} MB" if value % (1 << 20) == 0 else f"{value:,}" for name, value in numbers.items()}
    assert {name for name, text in spelt.items() if not re.search(rf"\b{text}\b", table)} == set()


def test_links_lead_somewhere():
    links = [(page, link) for page, text in PAGES.items() for link in re.findall(r"]\((?!http)([^)#]+)", text)]
    assert len(links) > 30
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize(("page", "expected"), [("README.md", '"text":"Hello"'), ("docs/guide.md", "1 posts added")])
def test_the_first_steps_work_as_written(launch, tmp_path, page, expected):
    server = launch("serve", "--port", 0, data_dir=tmp_path / "feedloom-data", admin_key="")
    blocks = [
        block
        for block in re.findall(r"```sh\n(.*?)```", PAGES[ROOT / page], re.DOTALL)
        if "curl" in block or "import" in block
    ]
    commands = (
        f'curl() {{ command curl -fsS --noproxy "*" "$@"; }}; feedloom() {{ "{sys.executable}" -m feedloom "$@"; }}\n'
    )
    script = commands + "".join(blocks).replace("http://127.0.0.1:8000", server.url)
    result = subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=environment(), capture_output=True, text=True)
    assert (result.returncode, expected in result.stdout, '{"items":[{' in result.stdout) == (0, True, True), (
        result.stderr
    )


def test_the_example_application_runs_and_can_run_again(launch):
    line = [sys.executable, ROOT / "examples/book_club.py", launch("serve", "--port", 0).url, ADMIN_KEY]
    first, second = (subprocess.check_output(line, text=True, env={"no_proxy": "*"}).splitlines() for _ in range(2))
    bliss, whales = "@reviewer: Not a whale in sight. #bliss", "@reviewer: Too much about whales."
    assert first == [f"new: {bliss}", f"feed: {bliss}", f"feed: {whales}", f"found: {bliss}"]
    assert second == first[1:]
