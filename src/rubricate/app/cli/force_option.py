"""The `--force` option, which every command that writes an output has."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from rubricate.platform.io.overwrite import allow_overwrite

ForceFlag = Annotated[
    bool, typer.Option("--force", help="Replace an output even if it may hold your own work.")
]


def add_force_option(command: Callable[..., None]) -> Callable[..., None]:
    """Return `command` with a `--force` option, which applies to everything that it writes."""

    @wraps(command)
    def run_command(*, force: bool = False, **arguments: Any) -> None:
        with allow_overwrite(force):
            command(**arguments)

    parameters = inspect.signature(command).parameters.values()
    force_parameter = inspect.Parameter(
        "force", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=ForceFlag
    )
    run_command.__signature__ = inspect.Signature([*parameters, force_parameter])  # type: ignore[attr-defined]
    return run_command
