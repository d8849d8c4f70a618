"""The `feedloom` command. A command's module is imported only when it is run."""

import sys

from cyclopts import App

from feedloom import __version__
from feedloom.logs import configure_logs
from feedloom.model.errors import Problem

COMMANDS = {
    "serve": "feedloom.cli.serve:serve",
    "demo": "feedloom.cli.demo:demo",
    "worker": "feedloom.cli.serve:worker",
    "import": "feedloom.cli.load:import_file",
    "export": "feedloom.cli.export:export",
    "restore": "feedloom.cli.export:restore",
    "verify": "feedloom.cli.verify:verify",
    "rebuild": "feedloom.cli.rebuild:rebuild",
    "trends": "feedloom.cli.trends:app",
    "rank": "feedloom.cli.rank:app",
    "dead-letters": "feedloom.cli.dead_letters:app",
}

app = App(
    name="feedloom", version=__version__, help="A self-hosted news feed service. Settings are FEEDLOOM_* variables."
)
for name, target in COMMANDS.items():
    app.command(target, name=name)


def main() -> None:
    configure_logs()
    try:
        app()
    except Problem as problem:
        sys.exit(f"feedloom: {problem}")
