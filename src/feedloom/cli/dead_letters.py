from cyclopts import App
from msgspec import json

from feedloom.cli.running import with_context

app = App(name="dead-letters", help="Events that kept failing and were set aside.")


@app.command(name="list")
def list_letters() -> None:
    """Print each as a line of JSON."""
    for letter in with_context(lambda ctx: ctx.log.dead_letters()):
        print(json.encode(letter).decode())


@app.command
def replay() -> None:
    """Hand them back to the consumers that failed on them."""
    print(f"{with_context(lambda ctx: ctx.log.replay()):,} events replayed")
