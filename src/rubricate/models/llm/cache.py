"""A disk cache of replies, with one file each, so that concurrent and killed runs are safe."""

import hashlib
import json
import logging
import os
from pathlib import Path

import platformdirs

from rubricate.models.llm.chat import ChatRequest
from rubricate.platform.errors import OutputError
from rubricate.platform.io.filesystem import replace_atomically

CACHE_DIRECTORY_VARIABLE = "RUBRICATE_CACHE_DIR"

log = logging.getLogger("rubricate")


def get_cache_directory() -> Path:
    root = os.environ.get(CACHE_DIRECTORY_VARIABLE) or platformdirs.user_cache_dir("rubricate")
    return Path(root) / "llm-replies"


class ReplyCache:
    """Stores no prompt, only its hash. A reply quotes a student, so the directory is private."""

    def __init__(self, namespace: str) -> None:
        self._directory, self._namespace = get_cache_directory(), namespace
        self._has_warned = False

    def compute_key(self, request: ChatRequest) -> str:
        return hashlib.sha256(json.dumps([self._namespace, *request]).encode()).hexdigest()

    def read_reply(self, key: str) -> str | None:
        """Return None if the entry is absent or damaged."""
        try:
            reply = json.loads((self._directory / f"{key}.json").read_bytes())
        except (OSError, ValueError):
            return None
        return reply if isinstance(reply, str) else None

    def write_reply(self, key: str, reply: str) -> None:
        try:
            self._directory.mkdir(0o700, parents=True, exist_ok=True)
            with replace_atomically(self._directory / f"{key}.json") as temporary_path:
                temporary_path.write_text(json.dumps(reply))
        except (OSError, OutputError):
            if not self._has_warned:
                self._has_warned = True
                log.warning(
                    f"Cannot write to {self._directory}, so a rerun will repeat the requests. "
                    f"Set {CACHE_DIRECTORY_VARIABLE} to a writable directory."
                )
