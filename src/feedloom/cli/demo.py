import secrets
from pathlib import Path
from tempfile import TemporaryDirectory

import uvloop

from feedloom import folder
from feedloom.cli.serve import Port, claim_address
from feedloom.demo.community import Community
from feedloom.demo.history import act_out_history
from feedloom.demo.life import carry_on
from feedloom.demo.script import VISITOR
from feedloom.runtime.context import Context
from feedloom.server import run_process, url_of
from feedloom.settings import Settings


def demo(*, port: Port = 8000) -> None:
    """Serve a made-up community that keeps posting, from a temporary folder.

    Parameters
    ----------
    port
        The port to listen on; 0 takes a free one.
    """
    given = Settings.from_environment()
    with TemporaryDirectory(prefix="feedloom-demo-") as scratch:
        # No back end is taken from the environment: made-up people must never reach a real store.
        settings = Settings(
            data_dir=Path(scratch),
            sign_up="open",
            admin_key=given.admin_key,
            rate_limits=given.rate_limits,
            cors_origins=given.cors_origins,
        )
        address = claim_address(settings, "127.0.0.1", port)
        key = "$FEEDLOOM_ADMIN_KEY" if settings.admin_key else folder.key_path(settings.data_dir)

        async def started(ctx: Context) -> None:
            community, password = Community(), secrets.token_hex(6)
            token = await act_out_history(ctx, community, password)
            welcome = _WELCOME.format(url=url_of(*address), token=token, handle=VISITOR, password=password, key=key)
            print(welcome, flush=True)
            await carry_on(ctx, community)

        uvloop.run(run_process(settings, address, True, started))


_WELCOME = """\
The demo is ready. This link signs you in:

  {url}/#token={token}

You are @{handle}, with the password {password}
The API is described at {url}/docs
The operator's page is {url}/#/admin and its key is in {key}
Ctrl-C stops the demo and deletes its data."""
