"""The `feedloom` command. A command's module is imported only when it is run."""

import sys

from cyclopts import App

from feedloom import __version__
from feedloom.logs import configure_logs
from feedloom.model.errors import Problem

COMMANDS = {
    "serve": ("serve:serve", "Run the API, the web client and the consumers."),
    "demo": ("demo:demo", "Serve a made-up community."),
    "worker": ("serve:worker", "Run the consumers alone."),
    "import": ("load:import_file", "Load users, follows, posts or likes from a file."),
    "export": ("export:export", "Write everything of record to a folder."),
    "restore": ("export:restore", "Load an export into an empty store."),
    "verify": ("verify:verify", "Compare served feeds and counts with the store."),
    "rebuild": ("rebuild:rebuild", "Make derived data again from the store."),
    "dead-letters": ("dead_letters:app", "List or replay events that kept failing."),
    "rank": ("rank:app", "Train the ranked feed, or compare an experiment's arms."),
    "trends": ("trends:app", "Replay a posts file through the trends."),
}

app = App(
    name="feedloom", version=__version__, help="A self-hosted news feed service. Settings are FEEDLOOM_* variables."
)
for name, (target, summary) in COMMANDS.items():
    app.command(f"feedloom.cli.{target}", name=name, help=summary)


def main() -> None:
    configure_logs()
    try:
        app()
    except Problem as problem:
        sys.exit(f"feedloom: {problem}")
