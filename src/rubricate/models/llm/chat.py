"""The interface that local and remote chat models share."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

from rubricate.platform.errors import ModelError

_REASONING_END = re.compile(r"</think(?:ing)?>")
_REASONING_START = re.compile(r"\s*<think(?:ing)?>")


class ChatError(ModelError):
    """A request produced no reply. Other requests may still succeed."""


class ChatUnavailableError(ChatError):
    """The model cannot serve any request at present."""


class ChatRequest(NamedTuple):
    instructions: str
    text: str
    max_tokens: int
    """The expected maximum length of the reply, without any reasoning that precedes it."""
    schema: Mapping[str, Any] | None = None
    """The reply's JSON Schema. Not every model enforces it."""

    def build_messages(self, has_system_role: bool) -> list[dict[str, str]]:
        if not has_system_role:
            return [{"role": "user", "content": f"{self.instructions}\n\n{self.text}"}]
        return [
            {"role": "system", "content": self.instructions},
            {"role": "user", "content": self.text},
        ]


class ChatModel(Protocol):
    name: str
    cache_namespace: str
    """Distinguishes this model's replies from those of any other. It contains no key."""
    max_concurrency: int

    def generate_reply(self, request: ChatRequest) -> str:
        """Return the reply without its reasoning, or raise `ChatError`. Thread-safe."""


def strip_reasoning(reply: str) -> str:
    """Remove a `<think>` block, whose opening tag some chat templates put in the prompt."""
    *reasoning, text = _REASONING_END.split(reply, maxsplit=1)
    return "" if not reasoning and _REASONING_START.match(text) else text.strip()
