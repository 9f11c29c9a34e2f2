"""The process-wide `Workspace` that all browser sessions share."""

from functools import cache

from rubricate.app.workspace import Workspace


@cache
def open_workspace(directory: str, encoder: str | None, device: str) -> Workspace:
    return Workspace(directory, encoder, device=device)
