"""A size-bounded cache that computes its misses in one batch."""

from collections.abc import Callable, Hashable, Sequence
from threading import Lock

from cachetools import LRUCache


class BatchedLRUCache[K: Hashable, V]:
    """A thread-safe LRU cache. The sum of `get_size` over its values is at most `max_size`."""

    def __init__(self, max_size: int, get_size: Callable[[V], int] = lambda _: 1) -> None:
        self._entries: LRUCache[K, V] = LRUCache(
            max_size, lambda value: min(max_size, get_size(value))
        )
        self._lock = Lock()

    def get_or_compute(
        self, keys: Sequence[K], compute: Callable[[list[K]], Sequence[V]]
    ) -> list[V]:
        """Return each key's value. `compute` is called at most once, with the missing keys."""
        with self._lock:
            values = {key: self._entries[key] for key in keys if key in self._entries}
            if missing_keys := [key for key in dict.fromkeys(keys) if key not in values]:
                computed = dict(zip(missing_keys, compute(missing_keys), strict=True))
                self._entries.update(computed)
                values |= computed
        return [values[key] for key in keys]
