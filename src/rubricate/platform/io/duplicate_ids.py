"""Detecting repeated ids, in eight bytes of memory per row."""

from array import array
from collections import Counter
from collections.abc import Callable, Hashable, Iterator

from rubricate.platform.answers import Answer
from rubricate.platform.errors import AmbiguityError
from rubricate.platform.io.column_names import NO_COLUMN

_BUCKET_COUNT = 64


class KeyHashes:
    """The hashes of a stream's keys. A set of the keys would take over ten times the memory."""

    def __init__(self) -> None:
        self._buckets = [array("q") for _ in range(_BUCKET_COUNT)]

    def add_key(self, key: Hashable) -> None:
        key_hash = hash(key)
        self._buckets[key_hash % _BUCKET_COUNT].append(key_hash)

    def find_repeated(self) -> set[int]:
        """Return the hashes that were added more than once. Distinct keys can collide."""
        return {
            key_hash
            for bucket in self._buckets
            if len(set(bucket)) < len(bucket)
            for key_hash, count in Counter(bucket).items()
            if count > 1
        }


def reject_duplicate_ids(
    answers: Iterator[Answer], reread_answers: Callable[[], Iterator[Answer]], header: list[str]
) -> Iterator[Answer]:
    """Yield `answers`, and then check that no id occurs twice in one item.

    Args:
        reread_answers: Yields the same answers again. Called only to locate a repeated id.
        header: The columns that the error offers as ids.

    Raises:
        AmbiguityError: Two answers to one item have the same non-empty id.
    """
    hashes = KeyHashes()
    for answer in answers:
        if answer_id := answer.id.strip():
            hashes.add_key((answer.item, answer_id))
        yield answer
    if not (repeated_hashes := hashes.find_repeated()):
        return
    locations: dict[tuple[str, str], str] = {}
    for answer in reread_answers():
        key = (answer.item, answer.id.strip())
        if key in locations:
            item = f" for item {answer.item[:60]!r}" if answer.item else ""
            raise AmbiguityError(
                f"{answer.location}: the id {answer.id[:60]!r} is used twice{item} "
                f"({locations[key]}). Correct or remove one row, or add a column `attempt`, "
                "`rater` or `item` that tells them apart. If the ids are in another column, name "
                f"it with --id; --id {NO_COLUMN} numbers the rows.",
                "id",
                [*filter(None, header), NO_COLUMN],
            )
        if hash(key) in repeated_hashes:
            locations[key] = answer.location
