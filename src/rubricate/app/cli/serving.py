"""The `serve` command."""

from typing import Annotated

import typer

from rubricate.app.cli import options


def serve_api(
    model_directory: options.ModelArgument,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    address: Annotated[
        str, typer.Option(help="Beyond this machine, set RUBRICATE_TOKEN.")
    ] = "127.0.0.1",
    device: options.DeviceOption = "auto",
) -> None:
    """Serve grades, explanations and feedback over HTTP."""
    from rubricate.app.api.server import run_api_server

    run_api_server(model_directory, address, port, device)
