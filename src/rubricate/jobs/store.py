"""A job's answers and results in SQLite. Memory is constant, and a crash loses one batch."""

import hashlib
import json
import logging
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from rubricate.jobs.answer_fields import (
    dump_metadata,
    load_metadata,
    select_output_columns,
    select_task_inputs,
)
from rubricate.jobs.tasks import AnswerBatch
from rubricate.platform.answers import Answer
from rubricate.platform.errors import InputError

MAX_BATCH_CHARACTERS = 100_000

log = logging.getLogger("rubricate")

# Only `job` and `results` persist between runs. The other tables are rebuilt from the input:
#   answers  the input rows, where `position` is the answer's index, `prompt` its prompt's index,
#            and `metadata` holds its other fields as JSON
#   earlier  the previous versions of the answers
#   seen     the first index of each deduplication key
#   sources  each answer's source, and the text of its previous version
_SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA secure_delete = OFF;
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS job (signature TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS results (position INTEGER PRIMARY KEY, result BLOB NOT NULL);
DROP TABLE IF EXISTS answers;
DROP TABLE IF EXISTS earlier;
DROP TABLE IF EXISTS seen;
DROP TABLE IF EXISTS sources;
CREATE TABLE answers (
    position INTEGER PRIMARY KEY, id TEXT, prompt INTEGER, text TEXT, metadata TEXT
);
CREATE TABLE earlier (id TEXT, prompt INTEGER, text TEXT, origin TEXT);
CREATE INDEX earlier_ids ON earlier (id);
CREATE TABLE seen (key BLOB PRIMARY KEY, position INTEGER) WITHOUT ROWID;
CREATE TABLE sources (position INTEGER PRIMARY KEY, source INTEGER, before TEXT);
COMMIT;
"""
_RESULTS_QUERY = """
SELECT id, metadata, result FROM answers CROSS JOIN sources USING (position)
CROSS JOIN results ON results.position = source
"""


class _AnswerPrompt(NamedTuple):
    """The fields that the answers to one question share, and that are not stored per row."""

    item: str
    question: str
    reference: str

    def build_answer(self, answer_id: str, text: str, metadata: Mapping[str, Any]) -> Answer:
        return Answer(answer_id, text, **self._asdict(), **load_metadata(metadata))


class JobStore:
    """The database of one job, exclusively locked while it is open.

    An answer's source is the first answer that must get the same result. Only sources are computed.
    Call `insert_answers`, `deduplicate_answers` and `discard_stale_results`, in that order, before
    `iter_pending_batches`.

    Attributes:
        probe_answers: A blank answer for each prompt, with the location of its first row.
        answer_count: The number of input answers.
        distinct_count: The number of sources.
    """

    def __init__(self, path: Path) -> None:
        self._connection = sqlite3.connect(path, timeout=0)
        try:
            self._connection.executescript(_SCHEMA)
        except sqlite3.Error:
            self._connection.close()
            raise
        self._prompt_indices: dict[_AnswerPrompt, int] = {}
        self._input_digest = hashlib.sha256()
        self._has_previous_answers = False
        self._metadata_names: set[str] = set()
        self.probe_answers: list[Answer] = []
        self.answer_count = self.distinct_count = 0

    def close(self) -> None:
        self._connection.close()

    def insert_answers(
        self, answers: Iterable[Answer], previous_answers: Iterable[Answer] | None
    ) -> None:
        self._has_previous_answers = previous_answers is not None
        with self._connection as connection:
            rows = (
                (index, *self._register_answer(answer), self._register_metadata(answer))
                for index, answer in enumerate(answers)
            )
            cursor = connection.executemany("INSERT INTO answers VALUES (?, ?, ?, ?, ?)", rows)
            self.answer_count = cursor.rowcount
            self._input_digest.update(b"earlier")
            previous_rows = (
                (*self._register_answer(answer), answer.location)
                for answer in previous_answers or ()
            )
            connection.executemany("INSERT INTO earlier VALUES (?, ?, ?, ?)", previous_rows)

    def _register_answer(self, answer: Answer) -> tuple[str, int, str]:
        """Add `answer` to the input digest, and return its JSON id, prompt index and text."""
        prompt = _AnswerPrompt(answer.item, answer.question, answer.reference)
        if prompt not in self._prompt_indices:
            self._prompt_indices[prompt] = len(self._prompt_indices)
            self.probe_answers.append(prompt.build_answer("", "", {"origin": answer.location}))
        self._input_digest.update(json.dumps([answer.id, answer.text, *prompt]).encode())
        # JSON escapes lone surrogates, which an id may contain and SQLite cannot store.
        return json.dumps(answer.id), self._prompt_indices[prompt], answer.text

    def _register_metadata(self, answer: Answer) -> str:
        """Add the other fields of `answer` to the input digest, and return them as JSON."""
        metadata = dump_metadata(answer)
        self._metadata_names.update(metadata)
        if task_inputs := select_task_inputs(metadata):
            self._input_digest.update(json.dumps(task_inputs).encode())
        return json.dumps(metadata)

    def deduplicate_answers(
        self, item_ids: Sequence[str], depends_on_id: Callable[[Answer], bool]
    ) -> None:
        """Record each answer's source and previous version.

        Args:
            item_ids: The model's item id for each of `probe_answers`.
            depends_on_id: Whether an answer's id affects its result.

        Raises:
            InputError: The previous answers repeat an id, or match no answer.
        """
        prompts, revised_count = list(self._prompt_indices), 0
        with self._connection as connection:
            rows = connection.execute("SELECT * FROM answers")
            for index, json_id, prompt_index, text, json_metadata in rows:
                metadata = json.loads(json_metadata)
                previous_text = self._find_previous_text(json_id, item_ids[prompt_index], item_ids)
                revised_count += previous_text is not None
                answer = prompts[prompt_index].build_answer(json.loads(json_id), text, metadata)
                id_key, task_inputs = (
                    depends_on_id(answer) and json_id,
                    select_task_inputs(metadata),
                )
                key_fields = [prompt_index, text, previous_text, id_key, task_inputs]
                key = hashlib.blake2b(json.dumps(key_fields).encode(), digest_size=16).digest()
                connection.execute(
                    "INSERT INTO sources VALUES (?, ?, ?)",
                    (index, self._assign_source(key, index), previous_text),
                )
        if self._has_previous_answers and not revised_count:
            raise InputError(
                "No earlier answer in --before has the id of a new answer. "
                "Name the id column with --id."
            )

    def _assign_source(self, key: bytes, index: int) -> int:
        """Return the index of the first answer with `key`, which is `index` for a new key."""
        connection = self._connection
        if connection.execute("INSERT OR IGNORE INTO seen VALUES (?, ?)", (key, index)).rowcount:
            self.distinct_count += 1
            return index
        [(source_index,)] = connection.execute("SELECT position FROM seen WHERE key = ?", [key])
        return source_index

    def _find_previous_text(
        self, json_id: str, item_id: str, item_ids: Sequence[str]
    ) -> str | None:
        if not self._has_previous_answers:
            return None
        query = "SELECT prompt, text, origin FROM earlier WHERE id = ? ORDER BY rowid"
        matches = [
            (text, location)
            for prompt_index, text, location in self._connection.execute(query, [json_id])
            if item_ids[prompt_index] == item_id
        ]
        if len(matches) > 1:
            _, location = matches[1]
            raise InputError(
                f"{location}: the id {json.loads(json_id)} is used twice. Keep one row."
            )
        return matches[0][0] if matches else None

    def discard_stale_results(self, settings: str) -> None:
        """Delete the stored results, unless they come from the same input and `settings`."""
        signed_bytes = self._input_digest.digest() + ascii(settings).encode()
        signature = hashlib.sha256(signed_bytes).hexdigest()
        with self._connection as connection:
            if connection.execute("SELECT signature FROM job").fetchall() == [(signature,)]:
                return
            if connection.execute("DELETE FROM results").rowcount:
                log.info("Restarting: the unfinished run had a different model, input or options.")
            connection.execute("DELETE FROM job")
            connection.execute("INSERT INTO job VALUES (?)", [signature])

    def count_results(self) -> int:
        return self._connection.execute("SELECT count(*) FROM results").fetchone()[0]

    def iter_pending_batches(self, batch_size: int) -> Iterator[tuple[list[int], AnswerBatch]]:
        """Yield the answer indices and the batch, for sources that have no result yet.

        Batch boundaries are the same in a local, distributed or resumed run, because floating-point
        rounding depends on the composition of a batch.
        """
        prompts = list(self._prompt_indices)
        rows = self._connection.execute(
            "SELECT position, id, prompt, text, metadata, before FROM answers CROSS JOIN sources "
            "USING (position) WHERE source = position "
            "AND position NOT IN (SELECT position FROM results) ORDER BY position"
        )
        while True:
            indices: list[int] = []
            answers: list[Answer] = []
            previous_texts, character_count = {}, 0
            for index, json_id, prompt_index, text, json_metadata, previous_text in rows:
                if previous_text is not None:
                    previous_texts[len(answers)] = previous_text
                indices.append(index)
                answer_id, metadata = json.loads(json_id), json.loads(json_metadata)
                answers.append(prompts[prompt_index].build_answer(answer_id, text, metadata))
                character_count += len(text)
                if len(answers) == batch_size or character_count >= MAX_BATCH_CHARACTERS:
                    break
            if not answers:
                return
            yield indices, AnswerBatch(answers, previous_texts)

    def save_results(self, results_by_index: Mapping[int, bytes]) -> None:
        with self._connection as connection:
            connection.executemany("INSERT INTO results VALUES (?, ?)", results_by_index.items())

    def iter_results(self) -> Iterator[tuple[str, dict[str, Any], bytes]]:
        """Yield each answer's id and columns, and its source's serialized result, in order."""
        query = f"{_RESULTS_QUERY} ORDER BY answers.position"
        return (_decode_result(*row) for row in self._connection.execute(query))

    def iter_answer_columns(self) -> Iterator[dict[str, Any]]:
        """Yield each answer's own output columns, in input order. All have the same keys."""
        query = "SELECT metadata FROM answers ORDER BY position"
        for (json_metadata,) in self._connection.execute(query):
            yield select_output_columns(json.loads(json_metadata), self._metadata_names)

    def get_result(self, index: int) -> tuple[str, dict[str, Any], bytes]:
        """Return what `iter_results` yields for the answer at `index`."""
        query = f"{_RESULTS_QUERY} WHERE answers.position = ?"
        [row] = self._connection.execute(query, [index])
        return _decode_result(*row)


def _decode_result(
    json_id: str, json_metadata: str, result_json: bytes
) -> tuple[str, dict[str, Any], bytes]:
    metadata = json.loads(json_metadata)
    return json.loads(json_id), select_output_columns(metadata, metadata), result_json
