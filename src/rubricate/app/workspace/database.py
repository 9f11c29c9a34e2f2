"""The workspace's SQLite database. Each change is one transaction, committed immediately."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from rubricate.platform.errors import OutputError

FILE_NAME = "workspace.sqlite"
APPLICATION_ID = 0x52554252  # "RUBR"

# A format 1 workspace may predate `source_tables`, so this script is also run on those.
_FORMAT_1_SCHEMA = """
CREATE TABLE IF NOT EXISTS projects (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, rubric TEXT NOT NULL, model TEXT, encoder TEXT,
    revision INTEGER NOT NULL DEFAULT 0, trained_under TEXT);
CREATE TABLE IF NOT EXISTS answers (
    project INTEGER, position INTEGER, answer TEXT NOT NULL, PRIMARY KEY (project, position));
CREATE TABLE IF NOT EXISTS grades (
    project INTEGER, position INTEGER, grade TEXT NOT NULL, held_out TEXT, vector BLOB NOT NULL,
    PRIMARY KEY (project, position));
CREATE TABLE IF NOT EXISTS actions (
    id INTEGER PRIMARY KEY, project INTEGER NOT NULL, label TEXT NOT NULL,
    undone INTEGER NOT NULL DEFAULT 0);
CREATE TABLE IF NOT EXISTS marks (action INTEGER, position INTEGER, PRIMARY KEY (action, position));
CREATE TABLE IF NOT EXISTS feedback (
    project INTEGER, position INTEGER, label TEXT NOT NULL, message TEXT NOT NULL,
    approved INTEGER NOT NULL, PRIMARY KEY (project, position));
CREATE TABLE IF NOT EXISTS spot_checks (
    project INTEGER, position INTEGER, label TEXT NOT NULL, revision INTEGER NOT NULL,
    UNIQUE (project, revision, position));
CREATE TABLE IF NOT EXISTS corrections (
    project INTEGER, position INTEGER, criterion TEXT, met INTEGER NOT NULL,
    PRIMARY KEY (project, position, criterion));
CREATE TABLE IF NOT EXISTS source_tables (project INTEGER PRIMARY KEY, content TEXT NOT NULL);
"""
_FORMAT_2_MIGRATION = """
ALTER TABLE actions ADD COLUMN ticks TEXT;
ALTER TABLE grades ADD COLUMN findings TEXT;
ALTER TABLE feedback ADD COLUMN draft_signature TEXT;
CREATE INDEX actions_by_project ON actions (project);
CREATE TABLE state (project INTEGER, key TEXT, value TEXT NOT NULL, PRIMARY KEY (project, key));
CREATE TABLE files (
    project INTEGER, key TEXT, position INTEGER, name TEXT NOT NULL, content BLOB NOT NULL,
    PRIMARY KEY (project, key, position));
"""
# Script `n` upgrades format version `n` to `n + 1`. An empty database has version 0.
_MIGRATIONS = (_FORMAT_1_SCHEMA, _FORMAT_1_SCHEMA + _FORMAT_2_MIGRATION)
FORMAT_VERSION = len(_MIGRATIONS)


class Database:
    """Opens or creates the database in `directory`, and migrates an older format.

    Raises:
        OutputError: If the file is unusable, belongs to another application or has a newer
            format version. Every method raises it on an SQLite error too.
    """

    def __init__(self, directory: Path) -> None:
        self.path = directory / FILE_NAME
        try:
            directory.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise OutputError(
                f"Cannot create the workspace directory {directory}: {error.strerror}. "
                "Choose another path."
            ) from error
        [(application_id, version, table_count)] = self.execute_query(
            "SELECT *, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        )
        if table_count and application_id != APPLICATION_ID:
            raise OutputError(f"{self.path} is not a Rubricate database. Choose another directory.")
        if table_count and version > FORMAT_VERSION:
            raise OutputError(
                f"{directory} has format version {version}, and this release reads version "
                f"{FORMAT_VERSION}. Upgrade Rubricate."
            )
        if not table_count or version < FORMAT_VERSION:
            self._migrate_schema()

    def _migrate_schema(self) -> None:
        """Upgrade to `FORMAT_VERSION` in one transaction, so that a failure changes nothing."""
        with self.open_transaction() as connection:
            connection.execute("BEGIN IMMEDIATE")
            # Read under the write lock: another process may have migrated the file meanwhile.
            [(version,)] = connection.execute("PRAGMA user_version")
            for statement in "".join(_MIGRATIONS[version:]).split(";"):
                connection.execute(statement)
            connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    @contextmanager
    def open_transaction(self) -> Iterator[sqlite3.Connection]:
        """Yield a new connection, which commits on exit. Safe across threads and processes."""
        try:
            with closing(sqlite3.connect(self.path, timeout=30)) as connection, connection:
                # Otherwise a deleted project's text would remain in the file's free pages.
                connection.execute("PRAGMA secure_delete = ON")
                yield connection
        except sqlite3.Error as error:
            raise OutputError(
                f"Cannot use {self.path}: {error}. Check that the disk has free space and that the "
                "directory is a writable workspace. The last change was not saved."
            ) from error

    def execute_query(self, query: str, *parameters: Any) -> list[Any]:
        """Execute one statement in its own transaction, and return all result rows."""
        with self.open_transaction() as connection:
            return connection.execute(query, parameters).fetchall()

    def select_rows(self, columns: str, source: str, *parameters: Any) -> list[list[Any]]:
        """Return the rows of `SELECT columns FROM source`, unordered, in a single fetch.

        `sqlite3` releases the GIL for every row that it fetches. While another thread trains,
        reacquiring it takes milliseconds each time.
        """
        query = f"SELECT json_group_array(json_array({columns})) FROM {source}"
        return json.loads(self.execute_query(query, *parameters)[0][0])
