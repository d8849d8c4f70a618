"""The schema's history, under Alembic."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Connection

from feedloom.model.errors import Refused


def migrate(connection: Connection) -> None:
    """Bring the schema up to date, inside a transaction that the caller has made exclusive."""
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    try:
        command.upgrade(config, "head")
    except CommandError as error:
        raise Refused(f"the store was written by a newer Feedloom; upgrade this one ({error})") from None
