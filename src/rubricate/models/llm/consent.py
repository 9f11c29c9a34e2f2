"""Which server a loaded model may send answers to. The model's own files never decide that."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

import platformdirs

from rubricate.models.llm.endpoint import Endpoint
from rubricate.platform.errors import OutputError
from rubricate.platform.io.filesystem import replace_atomically

CONFIG_DIRECTORY_VARIABLE = "RUBRICATE_CONFIG_DIR"


class LlmSource(NamedTuple):
    """A model's name and its server's URL. A transformers model has no URL."""

    name: str | None = None
    url: str | None = None


_named_source = ContextVar("named_llm_source", default=LlmSource())  # noqa: B039


@contextmanager
def use_llm_source(name: str | None, url: str | None) -> Iterator[None]:
    """Apply `--llm` and `--llm-url` to the models that this thread loads in the block."""
    if url:
        Endpoint.parse(url)
    outer = _named_source.get()
    token = _named_source.set(LlmSource(name or outer.name, url or outer.url))
    try:
        yield
    finally:
        _named_source.reset(token)


def get_named_source() -> LlmSource:
    return _named_source.get()


def confirm_url(url: str) -> None:
    """Let models that were trained with `url` send answers to it, for this user on this machine."""
    with replace_atomically(_get_confirmation_path(url)) as temporary_path:
        temporary_path.write_text(Endpoint.parse(url).public_url, "utf-8")


def revoke_url(url: str) -> None:
    path = _get_confirmation_path(url)
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        raise OutputError(f"Cannot delete {path}: {error.strerror}.") from error


def is_url_confirmed(url: str) -> bool:
    return _get_confirmation_path(url).is_file()


def _get_confirmation_path(url: str) -> Path:
    root = os.environ.get(CONFIG_DIRECTORY_VARIABLE) or platformdirs.user_config_dir("rubricate")
    digest = hashlib.sha256(Endpoint.parse(url).public_url.encode()).hexdigest()[:32]
    return Path(root) / "confirmed-llm-urls" / f"{digest}.txt"
