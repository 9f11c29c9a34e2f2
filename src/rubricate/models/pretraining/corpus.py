"""A corpus that is deduplicated, shuffled, split and packed in SQLite, in constant memory."""

import hashlib
import math
import re
import sqlite3
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import batched

import numpy as np

from rubricate.platform.errors import InputError, OutputError
from rubricate.platform.progress import ProgressUpdate

MIN_CORPUS_CHARACTERS = 10_000
VALIDATION_FRACTION = 0.05
MAX_VALIDATION_CHARACTERS = 150_000
TOKENIZATION_BATCH_SIZE = 256

# Up to 2,000 characters, ending at whitespace if possible. A passage is the unit of shuffling and
# of the validation split, so a long text must become several.
_PASSAGE_PATTERN = re.compile(r"\S.{0,1999}(?!\S)|\S{1,2000}")
_INVERSE_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2

type TokenizeFunction = Callable[[Sequence[str]], Iterable[list[int]]]


@contextmanager
def open_corpus(texts: Iterable[str]) -> Iterator["Corpus"]:
    """Yield a `Corpus` of `texts` in a temporary database.

    Raises:
        InputError: The corpus has fewer than `MIN_CORPUS_CHARACTERS` after deduplication.
        OutputError: The temporary database cannot be written.
    """
    try:
        # SQLite deletes an unnamed database even if the process is killed.
        with closing(sqlite3.connect("")) as connection:
            yield Corpus(connection, texts)
    except sqlite3.OperationalError as error:
        raise OutputError(
            f"Cannot store the corpus in the temporary directory: {error}. "
            "Free disk space there, or set TMPDIR to a directory with more."
        ) from error


class Corpus:
    """Distinct passages, sorted by hash so that the order of the input has no effect.

    Attributes:
        text_count: The number of distinct passages, including the validation ones.
        duplicate_count: The number of passages that repeat another, ignoring case and spacing.
        digest: A hash of all passages.
        validation_texts: The passages held out from the tokenizer and from training.
        validation_ids: Shape (n_sequences, sequence_length). Set by `pack_sequences`.
        sequence_count: The number of training sequences. Set by `pack_sequences`.
    """

    def __init__(self, connection: sqlite3.Connection, texts: Iterable[str]) -> None:
        self._connection = connection
        connection.execute("CREATE TABLE texts (digest BLOB PRIMARY KEY, text TEXT)")
        connection.execute("CREATE TABLE sequences (sequence_index INTEGER PRIMARY KEY, ids BLOB)")
        passage_count = 0
        for text in texts:
            normalized_text = " ".join(unicodedata.normalize("NFC", text).split())
            for passage in _PASSAGE_PATTERN.findall(normalized_text):
                connection.execute(
                    "INSERT INTO texts VALUES (?, ?) "
                    "ON CONFLICT DO UPDATE SET text = excluded.text WHERE excluded.text < text",
                    (hashlib.sha256(passage.casefold().encode()).digest()[:16], passage),
                )
                passage_count += 1
        self.text_count, character_count = connection.execute(
            "SELECT count(*), coalesce(sum(length(text)), 0) FROM texts"
        ).fetchone()
        self.duplicate_count: int = passage_count - self.text_count
        if character_count < MIN_CORPUS_CHARACTERS:
            raise InputError(
                f"The corpus has {character_count:,} characters after deduplication, and needs "
                f"at least {MIN_CORPUS_CHARACTERS:,}. Add more text."
            )
        digest = hashlib.sha256()
        for (passage_digest,) in connection.execute("SELECT digest FROM texts ORDER BY digest"):
            digest.update(passage_digest)
        self.digest = digest.hexdigest()
        validation_size = min(VALIDATION_FRACTION * character_count, MAX_VALIDATION_CHARACTERS)
        self.validation_texts = list(take_texts(self._iter_texts(offset=0), validation_size))
        self.validation_ids = np.zeros((0, 0), dtype=np.int64)
        self.sequence_count = 0

    def iter_training_texts(self) -> Iterator[str]:
        return self._iter_texts(offset=len(self.validation_texts))

    def pack_sequences(
        self,
        tokenize: TokenizeFunction,
        *,
        cls_token_id: int,
        sep_token_id: int,
        sequence_length: int,
        update_progress: ProgressUpdate,
    ) -> None:
        """Concatenate the tokenized texts into unpadded sequences: `CLS a a SEP b b b SEP c SEP`.

        Raises:
            InputError: The training or the validation texts do not fill one sequence.
        """
        content_length = sequence_length - 2

        def iter_sequences(texts: Iterable[str]) -> Iterator[np.ndarray]:
            buffer: list[int] = []
            for text_batch in batched(texts, TOKENIZATION_BATCH_SIZE):
                for token_ids in tokenize(text_batch):
                    buffer += [*token_ids, sep_token_id]
                packed_length = len(buffer) - len(buffer) % content_length
                for content_ids in batched(buffer[:packed_length], content_length):
                    yield np.array([cls_token_id, *content_ids, sep_token_id], dtype=np.int32)
                del buffer[:packed_length]
                update_progress(len(text_batch))

        self.validation_ids = np.array(list(iter_sequences(self.validation_texts)), dtype=np.int64)
        rows = enumerate(ids.tobytes() for ids in iter_sequences(self.iter_training_texts()))
        self.sequence_count = self._connection.executemany(
            "INSERT INTO sequences VALUES (?, ?)", rows
        ).rowcount
        if not len(self.validation_ids) or not self.sequence_count:
            raise InputError(
                f"The corpus is too small for a validation sequence of {sequence_length} tokens. "
                "Add more text, or give a smaller --length."
            )

    def read_sequences(self, start_index: int, count: int, seed: int) -> np.ndarray:
        """Read from an infinite stream that permutes the training sequences in each epoch.

        Returns:
            Token ids of shape (count, sequence_length).
        """
        sequences = []
        for stream_index in range(start_index, start_index + count):
            epoch, index_in_epoch = divmod(stream_index, self.sequence_count)
            offset = int(np.random.default_rng([seed, epoch]).integers(self.sequence_count))
            # A stride coprime with the count gives a permutation that needs no memory.
            stride = int(self.sequence_count * _INVERSE_GOLDEN_RATIO) + epoch
            while math.gcd(stride, self.sequence_count) != 1:
                stride += 1
            (ids,) = self._connection.execute(
                "SELECT ids FROM sequences WHERE sequence_index = ?",
                ((offset + index_in_epoch * stride) % self.sequence_count,),
            ).fetchone()
            sequences.append(np.frombuffer(ids, dtype=np.int32))
        return np.array(sequences, dtype=np.int64)

    def _iter_texts(self, offset: int) -> Iterator[str]:
        query = "SELECT text FROM texts ORDER BY digest LIMIT -1 OFFSET ?"
        return (text for (text,) in self._connection.execute(query, (offset,)))


def take_texts(texts: Iterable[str], character_count: float) -> Iterator[str]:
    """Yield the first texts, until their total length reaches `character_count`."""
    for text in texts:
        yield text
        character_count -= len(text)
        if character_count <= 0:
            return
