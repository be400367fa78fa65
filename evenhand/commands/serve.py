"""`evenhand serve`."""

from pathlib import Path
from typing import Annotated

import typer


def serve(
    upstream: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL",
            help="A base URL such as http://127.0.0.1:8080/v1, local:<hub id or folder> or "
            "litellm:<provider/model>. Default: a small local model.",
        ),
    ] = None,
    bank: Annotated[
        str | None,
        typer.Option("--bank", metavar="BANK", help="The bank to serve. Default: the starter bank."),
    ] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Settings. Default: evenhand.toml, if there is one.")
    ] = None,
    host: Annotated[str | None, typer.Option(help="The address to listen on. Default: 127.0.0.1.")] = None,
    port: Annotated[int | None, typer.Option(help="The port; 0 takes any free one. Default: 8787.")] = None,
    workers: Annotated[int | None, typer.Option(help="The number of processes. Default: 1.")] = None,
    shadow: Annotated[
        bool | None, typer.Option("--shadow/--no-shadow", help="Report each decision, but change no request.")
    ] = None,
) -> None:
    """Run the proxy."""
    from evenhand.settings import load_settings

    settings = load_settings(
        config, upstream=upstream, bank=bank, host=host, port=port, workers=workers, shadow=shadow
    )

    # Only now, so that a wrong setting is reported without waiting for the server's imports.
    from evenhand.serving import serve_until_stopped

    serve_until_stopped(settings, typer.echo)
