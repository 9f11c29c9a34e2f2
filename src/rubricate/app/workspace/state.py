"""Persistent page state: JSON values and files by key, for one project or for the workspace."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from rubricate.app.workspace.database import Database

# Project ids start at 1.
WORKSPACE_SCOPE = 0

_PREFIX_CONDITION = "project = ?1 AND substr(key, 1, length(?2)) = ?2"


class StoredFile(NamedTuple):
    name: str
    content: bytes


class StateStore:
    """A key-value store. Every write is committed immediately.

    Args:
        scope: A project id, or `WORKSPACE_SCOPE`. Deleting a project deletes its state.
    """

    def __init__(self, database: Database, scope: int) -> None:
        self._database = database
        self.scope = scope

    def get_value(self, key: str, default: Any = None) -> Any:
        query = "SELECT value FROM state WHERE project = ? AND key = ?"
        rows = self._database.execute_query(query, self.scope, key)
        return json.loads(rows[0][0]) if rows else default

    def get_values(self, prefix: str) -> dict[str, Any]:
        """Return the values whose keys start with `prefix`, by the remainder of the key."""
        query = f"SELECT key, value FROM state WHERE {_PREFIX_CONDITION}"
        rows = self._database.execute_query(query, self.scope, prefix)
        return {key.removeprefix(prefix): json.loads(value) for key, value in rows}

    def set_value(self, key: str, value: Any) -> None:
        """Store a JSON-serializable `value`."""
        query = "REPLACE INTO state VALUES (?, ?, ?)"
        self._database.execute_query(query, self.scope, key, json.dumps(value))

    def get_files(self, key: str) -> list[StoredFile]:
        query = "SELECT name, content FROM files WHERE project = ? AND key = ? ORDER BY position"
        return [StoredFile(*row) for row in self._database.execute_query(query, self.scope, key)]

    def set_files(self, key: str, files: Sequence[StoredFile]) -> None:
        """Replace the files under `key`. An empty sequence deletes them."""
        with self._database.open_transaction() as connection:
            connection.execute("DELETE FROM files WHERE project = ? AND key = ?", (self.scope, key))
            connection.executemany(
                "INSERT INTO files VALUES (?, ?, ?, ?, ?)",
                ((self.scope, key, index, *file) for index, file in enumerate(files)),
            )

    def delete_prefix(self, prefix: str) -> None:
        """Delete the values and files whose keys start with `prefix`."""
        with self._database.open_transaction() as connection:
            for table in ("state", "files"):
                connection.execute(
                    f"DELETE FROM {table} WHERE {_PREFIX_CONDITION}", (self.scope, prefix)
                )
