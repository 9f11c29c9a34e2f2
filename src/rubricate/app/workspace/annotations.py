"""A teacher's annotations: labels, feedback messages and corrections to criterion matches."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

from rubricate.app.workspace.database import Database
from rubricate.app.workspace.ticks import Ticks
from rubricate.platform.rubric import Rubric


class LabelAction(NamedTuple):
    """One assignment of a label to one or more answers, which is undone as a unit."""

    id: int
    label: str
    ticks: Ticks | None
    indices: list[int]

    def with_rubric(self, rubric: Rubric, replaced_rubric: Rubric | None = None) -> "LabelAction":
        """Return the action with its label recomputed from its ticks.

        If `rubric` does not have the ticked concepts of `replaced_rubric`, the label stays and
        the ticks are dropped, because an id may now mean something else.
        """
        if self.ticks is None or not rubric.has_point_scale:
            return self
        if replaced_rubric is not None:
            kept = {(concept.id, concept.description) for concept in rubric.concepts}
            kept_ids = {c.id for c in replaced_rubric.concepts if (c.id, c.description) in kept}
            if not self.ticks.credits.keys() <= kept_ids:
                return self._replace(ticks=None)
        return self._replace(label=self.ticks.compute_label(rubric))


class FeedbackMessage(NamedTuple):
    text: str
    label: str
    """The answer's label when the message was written."""
    approved: bool


class AnnotationStore:
    """One project's annotations, keyed by answer index because answer ids may repeat.

    Labels are an append-only log of actions, so undoing one restores the previous label.
    """

    def __init__(self, database: Database, project_id: int) -> None:
        self._database = database
        self._project_id = project_id

    def add_label(self, indices: Iterable[int], label: str, ticks: Ticks | None = None) -> None:
        """Assign `label` to the answers at `indices`, as one action."""
        with self._database.open_transaction() as connection:
            action_id = connection.execute(
                "INSERT INTO actions (project, label, ticks) VALUES (?, ?, ?)",
                (self._project_id, label, ticks and ticks.to_json()),
            ).lastrowid
            connection.executemany(
                "INSERT INTO marks VALUES (?, ?)", {(action_id, index) for index in indices}
            )

    def _select_marks(self, column: str) -> list[list[Any]]:
        """Return the action id, answer index and `column` of each mark not undone, oldest first."""
        source = "marks JOIN actions ON id = action WHERE project = ? AND NOT undone"
        return sorted(
            self._database.select_rows(f"id, position, {column}", source, self._project_id)
        )

    def get_labels(self) -> dict[int, str]:
        """Return the latest label that was not undone, by answer index."""
        return {index: label for _, index, label in self._select_marks("label")}

    def get_ticks(self) -> dict[int, Ticks]:
        """Return the ticks behind `get_labels`. A label that was typed has none."""
        latest = {index: data for _, index, data in self._select_marks("ticks")}
        parsed = {data: Ticks.from_json(data) for data in set(latest.values()) if data}
        return {index: parsed[data] for index, data in latest.items() if data}

    def get_actions(self, max_count: int = -1) -> list[LabelAction]:
        """Return the actions that were not undone, newest first."""
        query = (
            "SELECT id, label, ticks, (SELECT json_group_array(position) FROM marks "
            "WHERE action = id) FROM actions WHERE project = ? AND NOT undone "
            "ORDER BY id DESC LIMIT ?"
        )
        rows = self._database.execute_query(query, self._project_id, max_count)
        return [
            LabelAction(id, label, Ticks.from_json(ticks) if ticks else None, json.loads(indices))
            for id, label, ticks, indices in rows
        ]

    def get_last_action(self) -> LabelAction | None:
        return next(iter(self.get_actions(1)), None)

    def undo_action(self, action: LabelAction) -> None:
        """Undo only `action`, even if another session has added later ones."""
        self._database.execute_query("UPDATE actions SET undone = 1 WHERE id = ?", action.id)

    def get_messages(self) -> dict[int, FeedbackMessage]:
        """Return the saved feedback messages by answer index."""
        rows = self._select_feedback("position, message, label, approved")
        return {
            index: FeedbackMessage(text, label, bool(approved))
            for index, text, label, approved in rows
        }

    def get_draft_signatures(self) -> dict[int, str | None]:
        """Return each saved message's `draft_signature`, by answer index."""
        return dict(self._select_feedback("position, draft_signature"))

    def _select_feedback(self, columns: str) -> list[Any]:
        return self._database.select_rows(columns, "feedback WHERE project = ?", self._project_id)

    def save_message(
        self, index: int, message: FeedbackMessage, draft_signature: str | None = None
    ) -> None:
        """Store a message. `draft_signature` identifies an unedited draft."""
        values = index, message.label, message.text, message.approved, draft_signature
        self._database.execute_query(
            "REPLACE INTO feedback VALUES (?, ?, ?, ?, ?, ?)", self._project_id, *values
        )

    def delete_message(self, index: int) -> None:
        query = "DELETE FROM feedback WHERE project = ? AND position = ?"
        self._database.execute_query(query, self._project_id, index)

    def get_corrections(self) -> dict[tuple[int, str], bool]:
        """Return whether the answer states the concept, by (answer index, concept id)."""
        query = "SELECT position, criterion, met FROM corrections WHERE project = ?"
        rows = self._database.execute_query(query, self._project_id)
        return {(index, concept_id): bool(met) for index, concept_id, met in rows}

    def save_correction(self, index: int, concept_id: str, met: bool) -> None:
        """Record whether the answer at `index` states a criterion or misconception."""
        values = self._project_id, index, concept_id, met
        self._database.execute_query("REPLACE INTO corrections VALUES (?, ?, ?, ?)", *values)

    def delete_correction(self, index: int, concept_id: str) -> None:
        query = "DELETE FROM corrections WHERE project = ? AND position = ? AND criterion = ?"
        self._database.execute_query(query, self._project_id, index, concept_id)
