"""A project: one set of answers with its rubric, grader, grades and annotations."""

import shutil
import uuid
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING, Any, NamedTuple

from rubricate.app.workspace import serialization
from rubricate.app.workspace.annotations import AnnotationStore
from rubricate.app.workspace.background import BackgroundTask, TaskFunction
from rubricate.app.workspace.database import Database
from rubricate.app.workspace.entries import (
    GRADE_COLUMNS,
    Entry,
    compute_grade_rows,
    parse_grade_row,
    resolve_label,
)
from rubricate.app.workspace.state import StateStore
from rubricate.app.workspace.ticks import Ticks
from rubricate.platform.answers import Answer, are_essays
from rubricate.platform.errors import InputError, RubricError
from rubricate.platform.io.tables import LoadedTable
from rubricate.platform.progress import Progress
from rubricate.platform.ratings import parse_ratings
from rubricate.platform.rubric import Rubric
from rubricate.platform.scales import resolve_item_rubrics

if TYPE_CHECKING:
    from rubricate.explain.neighbors import NeighborIndex
    from rubricate.grader import Grader

TRAINING_TASK = "training"
TEACHER_RATER = "teacher"
# Keys of `Project.state`.
TRAINED_LABELS_KEY = "training/labels"
REPLACED_MODEL_KEY = "training/replaced_model"


class _ProjectRecord(NamedTuple):
    name: str
    rubric_json: str
    model_path: str | None
    encoder: str | None
    revision: int
    training_rubric_json: str | None
    """The rubric at the last training; None if the model was trained outside this project."""


class Project:
    """Shared by all browser sessions. A page must hold `lock` while it uses the grader."""

    def __init__(self, database: Database, id: int, device: str | None) -> None:
        self.database = database
        self.id = id
        self._device = device
        self.annotations = AnnotationStore(database, id)
        self.state = StateStore(database, id)
        self.lock = RLock()
        self.background_tasks: dict[str, BackgroundTask] = {}
        self._task_lock = RLock()
        self._cache_lock = RLock()
        self._cache: dict[str, tuple[Any, Any]] = {}

    def _read_record(self) -> _ProjectRecord:
        query = (
            "SELECT name, rubric, model, encoder, revision, trained_under "
            "FROM projects WHERE id = ?"
        )
        if not (rows := self.database.execute_query(query, self.id)):
            raise InputError("This project has been deleted. Reload the page.")
        return _ProjectRecord(*rows[0])

    def get_cached[T](self, key: str, version: Any, compute: Callable[[], T]) -> T:
        """Return the value cached under `key`, recomputing it if `version` has changed."""
        with self._cache_lock:
            if key not in self._cache or self._cache[key][0] != version:
                self._cache[key] = version, compute()
            return self._cache[key][1]

    @property
    def name(self) -> str:
        return self._read_record().name

    @property
    def model_path(self) -> str | None:
        """The model directory, relative to the workspace; None if there is no grader."""
        return self._read_record().model_path

    @property
    def revision(self) -> int:
        """The number of times that the answers have been graded."""
        return self._read_record().revision

    @property
    def is_trained_in_project(self) -> bool:
        """Whether the grader was trained in this project, as opposed to imported or reused."""
        return self._read_record().training_rubric_json is not None

    @cached_property
    def answers(self) -> list[Answer]:
        """The answers as imported, without labels assigned in the workspace."""
        query = "SELECT answer FROM answers WHERE project = ? ORDER BY position"
        rows = self.database.execute_query(query, self.id)
        return [serialization.deserialize_answer(data) for (data,) in rows]

    def read_source_table(self) -> LoadedTable | None:
        """Return the uploaded table with all of its columns, or None if it was not stored."""
        query = "SELECT content FROM source_tables WHERE project = ?"
        rows = self.database.execute_query(query, self.id)
        return serialization.deserialize_table(rows[0][0]) if rows else None

    @property
    def grader(self) -> "Grader":
        from rubricate.grader import Grader

        model_path = self.model_path
        if model_path is None:
            raise InputError("This project has no grader yet. Train one on the Rubric page.")
        model_directory = self.database.path.parent / model_path
        return self.get_cached(
            "grader", model_path, lambda: Grader.load(model_directory, self._device)
        )

    @property
    def rubric(self) -> Rubric:
        """The user's rubric, which may have been edited since training."""
        rubric_json = self._read_record().rubric_json
        return self.get_cached(
            "rubric", rubric_json, lambda: Rubric.model_validate_json(rubric_json)
        )

    @property
    def rubric_override(self) -> Rubric | None:
        """The user's rubric, or None if it is empty and the grader's rubric applies."""
        rubric = self.rubric
        return None if rubric.model_dump() == Rubric().model_dump() else rubric

    @property
    def is_rubric_changed(self) -> bool:
        """Whether the rubric was edited after this project trained its grader."""
        record = self._read_record()
        trained_json = record.training_rubric_json or record.rubric_json
        return trained_json != record.rubric_json and self.get_cached(
            "is_rubric_changed",
            record,
            lambda: (
                Rubric.model_validate_json(trained_json).without_comments().model_dump()
                != self.rubric.without_comments().model_dump()
            ),
        )

    @property
    def answer_items(self) -> list[str]:
        """Each answer's item, under the grader's name for it once the answers are graded."""
        entries = self._get_stored_entries()
        return [e.grade.item for e in entries] if entries else [a.item for a in self.answers]

    @property
    def item_rubrics(self) -> dict[str, Rubric]:
        """Each item's current rubric, completed from the grader or else from the answers."""
        return self.get_cached(
            "item_rubrics", self._read_record(), lambda: self.resolve_rubrics(self.rubric)
        )

    @property
    def marking_rubrics(self) -> dict[str, Rubric]:
        """`item_rubrics`, with the references' key points where there are no criteria."""
        return self.get_cached(
            "marking_rubrics",
            self._read_record(),
            lambda: {item: rubric.with_key_points() for item, rubric in self.item_rubrics.items()},
        )

    @property
    def trained_rubrics(self) -> dict[str, Rubric]:
        """The grader's rubrics. Empty if there is no grader."""
        model_path = self.model_path
        return self.get_cached(
            "trained_rubrics", model_path, lambda: self.grader.rubrics if model_path else {}
        )

    def resolve_rubrics(self, rubric: Rubric) -> dict[str, Rubric]:
        """Return what `item_rubrics` would be if the user's rubric were `rubric`."""
        defaults = self.trained_rubrics
        if not defaults:
            try:
                defaults = resolve_item_rubrics(self.answers, rubric)
            except RubricError:
                # The marks imply no scale, so the user must state one.
                defaults = {a.item: Rubric(question=a.question) for a in self.answers}
        rubrics = {}
        for item in dict.fromkeys(self.answer_items or defaults):
            stated, default = rubric.for_item(item), defaults.get(item, Rubric())
            rubrics[item] = (
                default.with_changes(comments=stated.comments or default.comments)
                if stated.without_comments() == Rubric()
                else stated.with_defaults_from(default)
            )
        return rubrics

    @property
    def rescaled_items(self) -> list[str]:
        """The items whose grades are on another scale than their current rubric's."""

        def find_items() -> list[str]:
            trained = self.trained_rubrics
            return [
                item
                for item, current in self.item_rubrics.items()
                if item in trained
                and (trained[item].labels, trained[item].level_points)
                != (current.labels, current.level_points)
            ]

        return self.get_cached("rescaled_items", self._read_record(), find_items)

    @property
    def reads_essays(self) -> bool:
        """Whether the grader is an essay model; without a grader, whether the answers are long."""
        return self.grader.reads_essays if self.model_path else are_essays(self.answers)

    def set_rubric(self, rubric: Rubric, *, is_replacement: bool = False) -> None:
        """Replace the user's rubric without retraining, and recompute the marks that have ticks.

        Args:
            is_replacement: Whether `rubric` is another rubric and not an edit. A mark with a tick
                for a concept that it lacks then keeps its points, and loses its ticks.

        Raises:
            RubricateError: If an existing label is not on the new scale.
        """
        with self._cache_lock:
            old_rubrics, items = self.marking_rubrics, self.answer_items
            rubrics = {i: r.with_key_points() for i, r in self.resolve_rubrics(rubric).items()}
            actions, labels = [], dict[int, str]()
            for action in reversed(self.annotations.get_actions()):
                item = items[action.indices[0]]
                previous_rubric = old_rubrics[item] if is_replacement else None
                actions.append(action.with_rubric(rubrics[item], previous_rubric))
                labels |= dict.fromkeys(action.indices, actions[-1].label)
            for answer, item in zip(self._apply_labels(labels), items, strict=True):
                if rubrics[item].levels:
                    parse_ratings(answer, rubrics[item])
            with self.database.open_transaction() as connection:
                connection.execute(
                    "UPDATE projects SET rubric = ? WHERE id = ?",
                    (rubric.model_dump_json(), self.id),
                )
                connection.executemany(
                    "UPDATE actions SET label = ?, ticks = ? WHERE id = ?",
                    ((a.label, a.ticks and a.ticks.to_json(), a.id) for a in actions),
                )

    def _apply_labels(self, labels: Mapping[int, str]) -> list[Answer]:
        return [
            replace(answer, marks={TEACHER_RATER: labels[index]}) if index in labels else answer
            for index, answer in enumerate(self.answers)
        ]

    def get_answers_with_labels(self) -> list[Answer]:
        """Return every answer. Labels and ticks from the workspace replace ratings and codes."""
        answers = self._apply_labels(self.annotations.get_labels())
        rubrics, items = self.marking_rubrics, self.answer_items
        for index, ticks in self.annotations.get_ticks().items():
            answers[index] = replace(answers[index], codes=ticks.to_codes(rubrics[items[index]]))
        return answers

    def assign_label(
        self, indices: Iterable[int], label: str, credits: Mapping[str, float] | None = None
    ) -> None:
        """Assign the canonical form of `label` to answers to one item, as one undoable action.

        Args:
            credits: On a point scale, the ticks behind the label, as in `Ticks.credits`.

        Raises:
            RubricateError: If `label` is not on the item's scale.
        """
        indices, items = list(indices), self.answer_items
        with self._cache_lock:
            [rubric] = [self.marking_rubrics[item] for item in {items[i] for i in indices}]
            label, ticks = resolve_label([label], rubric), None
            if credits is not None and rubric.concept_points:
                ticks = Ticks.from_points(rubric, credits, float(label))
            self.annotations.add_label(indices, label, ticks)

    def get_human_labels(self) -> dict[int, str]:
        """Return each marked answer's `Entry.human_label` by index. It needs no grader."""
        return self._get_imported_labels() | self.annotations.get_labels()

    def _get_imported_labels(self) -> dict[int, str]:
        def resolve_labels() -> dict[int, str]:
            rubrics, items = self.item_rubrics, self.answer_items
            seed = self.grader.summary.seed if self.model_path else 0
            return {
                index: resolve_label(answer.marks.values(), rubrics[item], answer.id, seed)
                for index, (answer, item) in enumerate(zip(self.answers, items, strict=True))
                if answer.marks and all(map(rubrics[item].find_label, answer.marks.values()))
            }

        return self.get_cached("imported_labels", self._read_record(), resolve_labels)

    def get_entries(self) -> list[Entry]:
        """Return one entry per answer, in order; an empty list before the first grading."""
        labels = self.get_human_labels()
        return [
            replace(entry, human_label=labels[entry.index]) if entry.index in labels else entry
            for entry in self._get_stored_entries()
        ]

    def _get_stored_entries(self) -> list[Entry]:
        def read_entries() -> list[Entry]:
            query = f"SELECT {GRADE_COLUMNS} FROM grades WHERE project = ? ORDER BY position"
            rows, rubrics = self.database.execute_query(query, self.id), self.trained_rubrics
            return [parse_grade_row(row, self.answers, rubrics) for row in rows]

        return self.get_cached("entries", self.revision, read_entries)

    def build_neighbor_index(self) -> "NeighborIndex":
        """Index the labeled, non-blank answers by their stored embeddings."""
        neighbor_index = self.grader.index_precedents([])
        for entry in self.get_entries():
            if entry.human_label is not None and not entry.answer.is_blank:
                answer = replace(entry.answer, item=entry.grade.item)
                neighbor_index.add_answer(answer, entry.human_label, entry.embedding)
        return neighbor_index

    def start_task(self, name: str, func: TaskFunction) -> BackgroundTask:
        """Run `func` in the background. If a task named `name` is running, return that one."""
        with self._task_lock:
            if name not in self.background_tasks or not self.background_tasks[name].is_running:
                self.background_tasks[name] = BackgroundTask(func)
            return self.background_tasks[name]

    def is_task_running(self, name: str) -> bool:
        return name in self.background_tasks and self.background_tasks[name].is_running

    def train_grader(
        self, progress: Progress | None = None, as_essays: bool | None = None, **options: Any
    ) -> None:
        """Train on the current labels and regrade every answer. Labels are not modified.

        A grader that was not trained in this project is kept for `restore_grader`.

        Args:
            as_essays: Whether to use the `essay` preset; by default `reads_essays`.
            options: Keywords for both `Grader.train` and `Grader.refit`.
        """
        from rubricate.grader import Grader

        record, labels = self._read_record(), self.annotations.get_labels()
        answers = [
            replace(answer, item=item)
            for answer, item in zip(self.get_answers_with_labels(), self.answer_items, strict=True)
        ]
        as_essays = self.reads_essays if as_essays is None else as_essays
        # A grader whose rubrics had nothing to match was saved without the models for matching.
        lacks_matcher = _has_concepts(self.item_rubrics) and not _has_concepts(self.trained_rubrics)
        if record.model_path and as_essays == self.reads_essays and not lacks_matcher:
            grader = self.grader.refit(
                answers, rubric=self.rubric_override, verify=True, progress=progress, **options
            )
        else:
            grader = Grader.train(
                answers,
                combine_rubrics(self.item_rubrics) if record.model_path else self.rubric_override,
                preset="essay" if as_essays else "fast",
                encoder=record.encoder,
                device=self._device,
                progress=progress,
                **options,
            )
        # Save to a new directory, so that the database never refers to a partly written model.
        model_path = f"models/{self.id}-{uuid.uuid4().hex[:8]}"
        grader.save(self.database.path.parent / model_path)
        try:
            if record.model_path and record.training_rubric_json is None:
                self.state.set_value(REPLACED_MODEL_KEY, record.model_path)
            self._grade_and_store(grader, model_path, record.rubric_json, progress)
            self.state.set_value(TRAINED_LABELS_KEY, labels)
        finally:
            self.delete_unused_models(record.model_path, model_path)

    @property
    def replaced_model_path(self) -> str | None:
        """The reused or imported model that training replaced, if any."""
        return self.state.get_value(REPLACED_MODEL_KEY) if self.is_trained_in_project else None

    def restore_grader(self, progress: Progress | None = None) -> None:
        """Switch back to `replaced_model_path`, and regrade every answer."""
        from rubricate.grader import Grader

        current_path, model_path = self.model_path, str(self.replaced_model_path)
        grader = Grader.load(self.database.path.parent / model_path, self._device)
        self._grade_and_store(grader, model_path, None, progress)
        self.delete_unused_models(current_path)

    def delete_unused_models(self, *model_paths: str | None) -> None:
        """Delete the models that no project refers to, except those outside `models/`."""
        query = (
            "SELECT 1 FROM projects WHERE model = ?1 UNION "
            "SELECT 1 FROM state WHERE key = ?2 AND value = json_quote(?1)"
        )
        for path in filter(None, model_paths):
            is_used = self.database.execute_query(query, path, REPLACED_MODEL_KEY)
            if Path(path).parent == Path("models") and Path(path).name != ".." and not is_used:
                shutil.rmtree(self.database.path.parent / path, ignore_errors=True)

    def grade_answers(self, progress: Progress | None = None) -> None:
        """Grade every answer with the current model, and store the grades."""
        record = self._read_record()
        self._grade_and_store(
            self.grader, str(record.model_path), record.training_rubric_json, progress
        )

    def _grade_and_store(
        self,
        grader: "Grader",
        model_path: str,
        training_rubric_json: str | None,
        progress: Progress | None,
    ) -> None:
        """Store the grades and switch the project to `model_path`, in one transaction."""
        rows, rubrics = compute_grade_rows(grader, self.answers, progress), grader.rubrics
        # Parsed here, so that no page waits for it.
        entries = [parse_grade_row(row, self.answers, rubrics) for row in rows]
        with self.lock, self._cache_lock:
            with self.database.open_transaction() as connection:
                connection.executemany(
                    f"REPLACE INTO grades (project, {GRADE_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?)",
                    ((self.id, *row) for row in rows),
                )
                connection.execute(
                    "UPDATE projects SET model = ?, trained_under = ?, revision = revision + 1 "
                    "WHERE id = ?",
                    (model_path, training_rubric_json, self.id),
                )
            self._cache["grader"] = model_path, grader
            self._cache["entries"] = self.revision, entries


def _has_concepts(item_rubrics: Mapping[str, Rubric]) -> bool:
    return any(rubric.concepts or rubric.references for rubric in item_rubrics.values())


def combine_rubrics(item_rubrics: Mapping[str, Rubric]) -> Rubric:
    """Return one rubric whose `for_item` gives each of `item_rubrics`."""
    return item_rubrics[""] if list(item_rubrics) == [""] else Rubric(items=dict(item_rubrics))
