"""The validated address of an OpenAI-compatible server."""

import ipaddress
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import parse_qsl, urlencode, urlsplit

from rubricate.platform.errors import InputError

API_KEY_VARIABLE = "RUBRICATE_API_KEY"
# Any other query parameter may be a key.
_PUBLIC_PARAMETERS = ("api-version",)


@dataclass(frozen=True)
class Endpoint:
    base_url: str
    """Without `/chat/completions` or a query."""
    query: tuple[tuple[str, str], ...] = field(default=(), repr=False)

    @classmethod
    def parse(cls, url: str) -> Self:
        """Parse `url`, or raise `InputError`. The message omits `url`, which may contain a key."""
        try:
            parts = urlsplit(url.strip())
            is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_valid = False
        if not is_valid or not url.strip().isprintable() or " " in url.strip():
            raise InputError(
                "The language model's address is not a URL. "
                "Give one like http://localhost:11434/v1."
            )
        if "@" in parts.netloc:
            raise InputError(
                "The language model's address contains a user name or password. Remove it, and "
                f"put the key in the environment variable {API_KEY_VARIABLE}."
            )
        path = parts.path.rstrip("/").removesuffix("/chat/completions")
        query = tuple(parse_qsl(parts.query, keep_blank_values=True))
        return cls(f"{parts.scheme}://{parts.netloc.lower()}{path}", query)

    @property
    def public_url(self) -> str:
        """The URL without any parameter that may be a key, for storage and for messages."""
        query = urlencode([pair for pair in self.query if pair[0] in _PUBLIC_PARAMETERS])
        return f"{self.base_url}?{query}" if query else self.base_url

    @property
    def private_values(self) -> list[str]:
        return [value for name, value in self.query if value and name not in _PUBLIC_PARAMETERS]

    @property
    def is_loopback(self) -> bool:
        hostname = urlsplit(self.base_url).hostname or ""
        try:
            return ipaddress.ip_address(hostname).is_loopback
        except ValueError:
            return hostname == "localhost"
