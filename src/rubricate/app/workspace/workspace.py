"""A directory of projects. Each import creates a project, so it cannot overwrite labels."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path

from rubricate.app.workspace.database import Database
from rubricate.app.workspace.project import REPLACED_MODEL_KEY, Project
from rubricate.app.workspace.serialization import serialize_answer, serialize_table
from rubricate.app.workspace.state import WORKSPACE_SCOPE, StateStore
from rubricate.models.device_check import check_device
from rubricate.platform.answers import Answer
from rubricate.platform.errors import InputError, format_list
from rubricate.platform.example_data import EXAM_DIRECTORY, EXAMPLE_DIRECTORY
from rubricate.platform.io.manifest import MANIFEST_FILE
from rubricate.platform.io.pipeline import read_answers
from rubricate.platform.io.tables import LoadedTable
from rubricate.platform.rubric import Rubric

EXAMPLE_PROJECT_NAME = "Tree growth (synthetic example)"
EXAM_PROJECT_NAME = "Sample exam (synthetic)"
MAX_NAME_LENGTH = 120

_MAX_DELETED_ID_KEY = "projects/max_deleted_id"
_PROJECT_TABLES_QUERY = (
    "SELECT t.name FROM sqlite_master t, pragma_table_info(t.name) c "
    "WHERE t.type = 'table' AND c.name = 'project'"
)


class Workspace:
    """Opens a workspace, creating it if it is missing.

    Args:
        directory: The workspace directory. If it is a model directory, the workspace is its
            sibling `<name>-workspace`, with a project that uses the model.
        encoder: The encoder that new projects train on.
        device: Where graders train and run, as in `Grader.train`. It is not stored.

    Raises:
        InputError: If `device` is unusable. Nothing is created.
        OutputError: If the directory is not writable or has an incompatible database.
    """

    def __init__(
        self, directory: str | Path, encoder: str | None = None, *, device: str | None = None
    ) -> None:
        check_device(device)
        path = Path(directory).resolve()
        is_model = (path / MANIFEST_FILE).exists()
        self.directory = path.with_name(f"{path.name}-workspace") if is_model else path
        self._encoder = encoder
        self._device = device
        self._database = Database(self.directory)
        self.state = StateStore(self._database, WORKSPACE_SCOPE)
        self._projects: dict[int, Project] = {}
        if is_model and not self.get_project_names():
            self.create_project(path.name, [], Rubric(), model_path=f"../{path.name}")

    def get_project_names(self) -> dict[int, str]:
        """Return project names by id, newest first."""
        return dict(self._database.execute_query("SELECT id, name FROM projects ORDER BY id DESC"))

    def get_trained_project_names(self) -> dict[int, str]:
        """Return the names of projects that have a grader by id, newest first."""
        return {
            id: name
            for id, name in self.get_project_names().items()
            if self.get_project(id).model_path
        }

    def get_project(self, id: int) -> Project:
        """Return the same object for every call with `id`, so that sessions share its cache."""
        return self._projects.get(id) or self._projects.setdefault(
            id, Project(self._database, id, self._device)
        )

    def create_project(
        self,
        name: str,
        answers: Sequence[Answer],
        rubric: Rubric,
        *,
        model_path: str | None = None,
        source_table: LoadedTable | None = None,
    ) -> Project:
        """Store `answers` as a new project.

        Args:
            name: Gets a suffix such as " (2)" if a project already has it.
            model_path: An existing model to grade with, relative to the workspace.
            source_table: The table that `answers` were read from, with all of its columns.
        """
        existing_names = set(self.get_project_names().values())
        candidates = (f"{name} ({number})" if number > 1 else name for number in count(1))
        unique_name = next(candidate for candidate in candidates if candidate not in existing_names)
        # An id is never reused, because an open tab or a bookmark may still have it.
        max_deleted_id = self.state.get_value(_MAX_DELETED_ID_KEY, 0)
        with self._database.open_transaction() as connection:
            project_id = connection.execute(
                "INSERT INTO projects (id, name, rubric, model, encoder) "
                "SELECT max(coalesce(max(id), 0), ?) + 1, ?, ?, ?, ? FROM projects",
                (max_deleted_id, unique_name, rubric.model_dump_json(), model_path, self._encoder),
            ).lastrowid
            connection.executemany(
                "INSERT INTO answers VALUES (?, ?, ?)",
                (
                    (project_id, index, serialize_answer(answer))
                    for index, answer in enumerate(answers)
                ),
            )
            if source_table is not None:
                connection.execute(
                    "INSERT INTO source_tables VALUES (?, ?)",
                    (project_id, serialize_table(source_table)),
                )
        return self.get_project(project_id or 0)

    def rename_project(self, project: Project, name: str) -> None:
        """Raises `InputError` if `name` is empty, too long or another project's."""
        name = " ".join(name.split())
        if not 0 < len(name) <= MAX_NAME_LENGTH:
            raise InputError(f"A project's name needs 1 to {MAX_NAME_LENGTH} characters.")
        if name != project.name and name in self.get_project_names().values():
            raise InputError(f"Another project is named {name!r}. Choose another name.")
        self._database.execute_query("UPDATE projects SET name = ? WHERE id = ?", name, project.id)

    def delete_project(self, project: Project) -> None:
        """Delete a project's rows, and its models unless another project uses them.

        Raises:
            InputError: If one of its background tasks is running.
        """
        if any(task.is_running for task in project.background_tasks.values()):
            raise InputError("This project is still training or drafting. Wait, then delete it.")
        model_paths = project.model_path, project.state.get_value(REPLACED_MODEL_KEY)
        max_deleted_id = max(project.id, self.state.get_value(_MAX_DELETED_ID_KEY, 0))
        self.state.set_value(_MAX_DELETED_ID_KEY, max_deleted_id)
        with self._database.open_transaction() as connection:
            connection.execute(
                "DELETE FROM marks WHERE action IN (SELECT id FROM actions WHERE project = ?)",
                (project.id,),
            )
            for (table,) in connection.execute(_PROJECT_TABLES_QUERY).fetchall():
                connection.execute(f'DELETE FROM "{table}" WHERE project = ?', (project.id,))
            connection.execute("DELETE FROM projects WHERE id = ?", (project.id,))
        self._projects.pop(project.id, None)
        project.delete_unused_models(*model_paths)

    def get_or_create_example(self) -> Project:
        """Return the bundled example project, which has labeled and a few unlabeled answers."""
        return self._get_or_create_bundled(
            EXAMPLE_PROJECT_NAME, EXAMPLE_DIRECTORY, ["new_answers.csv", "answers.csv"]
        )

    def get_or_create_exam(self) -> Project:
        """Return the bundled exam, which has several questions with points and few marks."""
        return self._get_or_create_bundled(EXAM_PROJECT_NAME, EXAM_DIRECTORY, ["answers.csv"])

    def _get_or_create_bundled(self, name: str, directory: Path, file_names: list[str]) -> Project:
        for id, existing_name in self.get_project_names().items():
            if existing_name == name:
                return self.get_project(id)
        answers = [answer for file in file_names for answer in read_answers(directory / file)]
        return self.create_project(name, answers, Rubric.load(directory / "rubric.yaml"))

    def get_trained_project(self, name: str | None = None) -> Project:
        """Return the trained project called `name`, or by default the newest trained project.

        Raises:
            InputError: If there is no such project.
        """
        ids_by_name = {name: id for id, name in self.get_trained_project_names().items()}
        if not ids_by_name:
            raise InputError(f"{self.directory} has no trained grader. Train one in the app first.")
        if name is not None and name not in ids_by_name:
            raise InputError(
                f"No trained project is named {name!r}. "
                f"Set --project to one of {format_list(ids_by_name)}."
            )
        return self.get_project(ids_by_name[name or next(iter(ids_by_name))])
