"""The Rubric page: each question's rubric, its import and export, and training."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from rubricate import Rubric
from rubricate.app.views import persistence, training, widgets
from rubricate.app.workspace import Project, rubric_editing
from rubricate.app.workspace.project import combine_rubrics
from rubricate.app.workspace.rubric_drafts import CONCEPT_NOUNS, ConceptKind, RubricDraft
from rubricate.app.workspace.state import StoredFile
from rubricate.platform.errors import RubricateError
from rubricate.platform.io.rubric_files import RUBRIC_INPUT_SUFFIXES
from rubricate.platform.point_scales import MAX_POINTS, format_points

_NOTICE_KEY = "rubric notice"


def render_page(project: Project) -> None:
    st.title("Rubric")
    training.render_form(project)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        item = widgets.select_question(project)
        st.button(
            "Undo",
            disabled=not rubric_editing.can_undo(project),
            on_click=_run_action,
            args=(lambda: rubric_editing.undo_edit(project),),
        )
    draft, error = rubric_editing.get_draft(project, item)
    # Always present, so that a message does not remount the fields below it.
    with st.container():
        if notice := st.session_state.pop(_NOTICE_KEY, None):
            widgets.render_text(*notice)
        if error:
            widgets.render_text(f"Not applied yet. {error}", "error")
    _RubricForm(project, item, draft).render()
    _render_files(project, item)
    training.render_summary(project)


def _run_action(action: Callable[[], str]) -> None:
    """Run a callback, and keep its notice or error for the rerun that follows."""
    try:
        if notice := action():
            st.session_state[_NOTICE_KEY] = notice, "note"
    except RubricateError as error:
        st.session_state[_NOTICE_KEY] = str(error), "error"


class _RubricForm:
    """Each field saves its own value into the stored draft when it changes."""

    def __init__(self, project: Project, item: str, draft: RubricDraft) -> None:
        self._project, self._item, self._draft = project, item, draft

    def _update_draft(self, modify: Callable[[RubricDraft], object]) -> None:
        # Read again, because several fields may change before one rerun.
        draft, _ = rubric_editing.get_draft(self._project, self._item)
        modify(draft)
        _run_action(lambda: rubric_editing.save_draft(self._project, self._item, draft))

    def _bind_field(self, name: str, kind: str = "", row_id: str = "") -> dict[str, Any]:
        """Bind a field of the draft, or of the row `row_id` in its list `kind`."""

        def find_values(draft: RubricDraft) -> dict[str, Any]:
            return next((row for row in draft[kind] if row["id"] == row_id), {}) if kind else draft

        return persistence.bind_value(
            f"rubric {self._project.id} {(self._item, row_id, name)}",
            find_values(self._draft)[name],
            lambda value: self._update_draft(
                lambda draft: find_values(draft).update({name: value})
            ),
        )

    def _render_points_input(self, label: str, field: dict[str, Any], **options: Any) -> None:
        st.number_input(label, 0.0, float(MAX_POINTS), None, 0.5, "%g", **field, **options)

    def render(self) -> None:
        question_column, reference_column = st.columns(2)
        question_column.text_area("Question text", **self._bind_field("question"))
        reference_column.text_area(
            "Reference answers, one on each line", **self._bind_field("references")
        )
        with st.container(horizontal=True, vertical_alignment="bottom"):
            self._render_points_input("Maximum points", self._bind_field("max_points"), width=170)
            self._render_points_total()
        self._render_levels()
        st.subheader("Criteria")
        rubric = self._project.marking_rubrics[self._item]
        if not self._draft["criteria"] and rubric.criteria:
            self._render_key_points(rubric)
        self._render_rows("criteria")
        st.subheader("Misconceptions")
        self._render_rows("misconceptions")

    def _render_points_total(self) -> None:
        rubric = self._project.item_rubrics[self._item]
        for warning in rubric.find_point_warnings():
            widgets.render_text(
                warning.replace("max_points", "the maximum").replace("`", ""), "flag"
            )

    def _render_levels(self) -> None:
        has_levels = bool(self._draft["levels"])
        with st.expander("Levels, in place of points", expanded=has_levels):
            st.text_area(
                "Levels, lowest first, one on each line",
                height=170,
                placeholder="0: No reason\n1: One measurement\n  A: Height\n  B: Age\n2: A rate",
                help="Write `label: description`. Indent a line to make it a subgrade of the "
                "level above. Leave this empty to mark in points.",
                **self._bind_field("levels"),
            )
            if has_levels and len(self._project.item_rubrics) > 1:
                st.button(
                    "Use these levels for every question",
                    on_click=_run_action,
                    args=(lambda: rubric_editing.share_scale(self._project, self._item),),
                )

    def _render_key_points(self, rubric: Rubric) -> None:
        lines = [f"{n}. {point.description}" for n, point in enumerate(rubric.criteria, 1)]
        widgets.render_text("\n".join(["The reference's key points stand in:", *lines]), "note")
        rows = rubric_editing.create_draft(rubric)["criteria"]
        st.button(
            "Edit them as criteria",
            on_click=self._update_draft,
            args=(lambda draft: draft.update(criteria=rows),),
        )

    def _render_rows(self, kind: ConceptKind) -> None:
        for number, row in enumerate(self._draft[kind], 1):
            self._render_row(kind, row["id"], f"{CONCEPT_NOUNS[kind].capitalize()} {number}")

        def append_row(draft: RubricDraft) -> None:
            draft[kind].append(rubric_editing.create_row(self._project, draft, kind))

        st.button(f"Add a {CONCEPT_NOUNS[kind]}", on_click=self._update_draft, args=(append_row,))

    def _render_row(self, kind: ConceptKind, row_id: str, title: str) -> None:
        def bind_field(name: str) -> dict[str, Any]:
            return self._bind_field(name, kind, row_id)

        def remove_row(draft: RubricDraft) -> None:
            draft[kind] = [row for row in draft[kind] if row["id"] != row_id]

        is_criterion = kind == "criteria"
        share = self._project.item_rubrics[self._item].concept_points.get(row_id, 0)
        with st.container(border=True, gap="xsmall"):
            description_column, points_column = st.columns([3, 1], vertical_alignment="bottom")
            description_column.text_input(title, **bind_field("description"))
            with points_column:
                self._render_points_input(
                    "Points" if is_criterion else "Deduction",
                    bind_field("points"),
                    placeholder=format_points(abs(share)),
                )
            with st.expander("Examples, hint and removal"):
                st.text_area("Examples, one on each line or split by |", **bind_field("examples"))
                st.text_input("Hint for a student who needs it", **bind_field("hint"))
                if self._draft["levels"]:
                    label = "The lowest level that needs it" if is_criterion else "Its usual level"
                    st.text_input(label, **bind_field("label"))
                st.button(
                    f"Remove {title.lower()}",
                    key=f"remove {self._item} {row_id}",
                    on_click=self._update_draft,
                    args=(remove_row,),
                )


def _render_files(project: Project, item: str) -> None:
    st.subheader("Import and export")
    # A new key empties the uploader, so that the same file can be imported again.
    key = f"rubric file {st.session_state.setdefault('rubric import count', 0)}"

    def import_upload() -> str:
        st.session_state["rubric import count"] += 1
        file = StoredFile(st.session_state[key].name, st.session_state[key].getvalue())
        return rubric_editing.import_rubric(
            project, persistence.read_stored_file(file, Rubric.load), item
        )

    def report_import() -> None:
        _run_action(import_upload)
        st.session_state["rubric import notice"] = st.session_state.pop(_NOTICE_KEY)

    st.file_uploader(
        "Import YAML, a spreadsheet or Canvas's rubric CSV, for the questions it names or this one",
        list(RUBRIC_INPUT_SUFFIXES),
        key=key,
        on_change=report_import,
    )
    if notice := st.session_state.pop("rubric import notice", None):
        widgets.render_text(*notice)
    rubric = combine_rubrics(project.item_rubrics)
    with st.container(horizontal=True):
        widgets.render_download_button("Download the rubric", "rubric.yaml", rubric.save)
        widgets.render_download_button("Download as a spreadsheet", "rubric.xlsx", rubric.save)
