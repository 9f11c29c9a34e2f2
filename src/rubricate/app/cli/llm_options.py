"""The `--llm` and `--llm-url` options."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

_PANEL = "Language model (off unless named)"

LlmOption = Annotated[
    str | None,
    typer.Option(
        "--llm",
        metavar="NAME",
        help="A chat model that also votes. Without --llm-url, transformers runs it here.",
        rich_help_panel=_PANEL,
    ),
]
LlmUrlOption = Annotated[
    str | None,
    typer.Option(
        "--llm-url",
        metavar="URL",
        help="Its OpenAI-compatible server, which then receives the answers.",
        rich_help_panel=_PANEL,
    ),
]
_LlmOverrideOption = Annotated[
    str | None,
    typer.Option(
        "--llm",
        metavar="NAME",
        help="The language model that MODEL was trained with, if its name has changed.",
        rich_help_panel=_PANEL,
    ),
]


def add_llm_options(command: Callable[..., None]) -> Callable[..., None]:
    """Return `command` with `--llm` and `--llm-url`, which apply to the model that it loads."""

    @wraps(command)
    def run_command(
        *, llm: str | None = None, llm_url: str | None = None, **arguments: Any
    ) -> None:
        from rubricate.models.llm.consent import use_llm_source

        with use_llm_source(llm, llm_url):
            command(**arguments)

    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=option)
        for name, option in (("llm", _LlmOverrideOption), ("llm_url", LlmUrlOption))
    ]
    parameters = inspect.signature(command).parameters.values()
    run_command.__signature__ = inspect.Signature([*parameters, *added])  # type: ignore[attr-defined]
    return run_command
