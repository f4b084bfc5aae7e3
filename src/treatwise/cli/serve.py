"""The `serve` command."""

import signal
from pathlib import Path
from typing import Annotated

import typer

from treatwise.cli.chat import Client, unkept_options
from treatwise.cli.notes import Definitions
from treatwise.extras import require


@unkept_options
def serve(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="A decision model's file, or a shipped name.")
    ] = "statin",
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any that is free.")] = 8000,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="The address to listen on. Any but loopback requires a token.")
    ] = "127.0.0.1",
    library: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A folder of trial reports for the conversation to quote.")
    ] = None,
    definitions: Definitions = None,
    chat: Client = None,
) -> None:
    """Serve a page on which a clinician and a patient decide together, and its JSON API."""
    require("serve", "the consult page")
    from treatwise.web import server
    from treatwise.web.app import create_app

    access = server.access_for(host)
    app = create_app(model, library=library, chat=chat, definitions=definitions, access=access)
    with server.listening(host, port) as bound:
        signal.signal(signal.SIGINT, signal.default_int_handler)  # from here on, Ctrl-C is the proper way to finish
        print(server.announcement(host, bound.getsockname()[1], access), flush=True)
        server.run(app, bound)
