"""The Students page: each student's whole exam, and the editing and approval of its feedback."""

from collections.abc import Mapping
from functools import partial

import streamlit as st

from rubricate.app.views import mark, persistence, widgets
from rubricate.app.workspace import Entry, Project, exporting, marking, messages
from rubricate.app.workspace.exporting import PointsConverter, Student
from rubricate.app.workspace.messages import SavedMessage
from rubricate.platform.errors import format_count
from rubricate.platform.point_scales import format_points
from rubricate.platform.results.feedback import PURPOSES, Feedback

_STUDENT_KEY = "students/current"
_PURPOSE_NAMES = {
    "exam": "An exam: give the points and say what was expected",
    "practice": "Practice: give hints, and do not reveal the answer",
}


def render_page(project: Project) -> None:
    st.title("Students")
    if not (entries := widgets.get_entries_or_notify(project)):
        return
    messages.check_scales(project)
    students, saved_messages = (
        exporting.group_students(project),
        messages.get_saved_messages(project),
    )
    approved_count = sum(message.is_approved for message in saved_messages.values())
    with st.expander(
        f"Purpose and bulk approval · {approved_count} of {len(entries)} approved",
        key="class feedback",
    ):
        _render_class_controls(project)
    student = _select_student(project, students)
    converter, student_entries = PointsConverter(project), [entries[i] for i in student.indices]
    _render_total(project, converter, student_entries)
    with st.spinner("Drafting feedback"), project.lock:
        drafts = messages.get_drafts(project, student.indices)
    for entry in student_entries:
        with st.container(border=True), widgets.display_errors():
            _render_answer(project, entry, drafts[entry.index], saved_messages)


def _render_class_controls(project: Project) -> None:
    st.radio(
        "The feedback is for",
        PURPOSES,
        format_func=_PURPOSE_NAMES.__getitem__,
        **persistence.bind_widget(
            project.state, messages.PURPOSE_KEY, messages.get_purpose(project)
        ),
    )
    st.caption(
        "Only approved feedback is exported. Approving many at once skips flagged drafts and "
        "those that you edited. Read a few first."
    )
    approve_drafts = partial(messages.approve_unflagged_drafts, project)
    count = widgets.run_task_on_click(
        project, "approve", "Approve every unflagged draft", approve_drafts
    )
    if count is not None:
        st.write(f"Approved {format_count(count, 'draft')}.")


def _select_student(project: Project, students: list[Student]) -> Student:
    def format_student(position: int) -> str:
        student = students[position]
        return f"{position + 1}. " + " · ".join(filter(None, (student.id, student.name)))

    positions = list(range(len(students)))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        position = st.selectbox(
            "Student",
            positions,
            format_func=format_student,
            **persistence.bind_widget(project.state, _STUDENT_KEY, 0, positions),
        )
        for text, target in (("Previous", position - 1), ("Next", position + 1)):
            st.button(
                text,
                disabled=target not in positions,
                on_click=project.state.set_value,
                args=(_STUDENT_KEY, target),
            )
    return students[position]


def _render_total(project: Project, converter: PointsConverter, entries: list[Entry]) -> None:
    points = sum(converter.get_points(entry.grade.item, entry.final_label) for entry in entries)
    max_points = sum(converter.get_max_points(entry.grade.item) for entry in entries)
    sentences = [f"Total: {format_points(points)} of {format_points(max_points)}."]
    if flagged_count := sum(entry.needs_review for entry in entries):
        sentences.append(f"It includes {format_count(flagged_count, 'flagged mark')} to check.")
    if missing_count := len(project.item_rubrics) - len(entries):
        sentences.append(f"There is no answer to {format_count(missing_count, 'question')}.")
    widgets.render_text(" ".join(sentences), "flag" if flagged_count else "note")


def _render_answer(
    project: Project, entry: Entry, draft: Feedback, saved_messages: Mapping[int, SavedMessage]
) -> None:
    item = entry.grade.item
    widgets.render_text(
        widgets.format_question(item, project.item_rubrics[item].question), "heading"
    )
    answer_column, feedback_column = st.columns(2, gap="medium")
    with answer_column:
        widgets.render_text(entry.answer.text.strip() or "(blank)", "answer")
        with st.container(horizontal=True, vertical_alignment="center"):
            mark_text = marking.format_mark(entry.final_label, project.item_rubrics[item])
            source = "Marked" if entry.human_label else "The grader suggests"
            widgets.render_text(f"{source} {mark_text}", "heading")
            if st.button("Change the mark", key=f"mark {entry.index}"):
                mark.open_answer(project, entry.index)
        if diagnosis := widgets.format_diagnosis(draft):
            widgets.render_text(diagnosis, "muted")
    with feedback_column:
        _render_message_editor(project, entry, draft, saved_messages.get(entry.index))


def _render_message_editor(
    project: Project, entry: Entry, draft: Feedback, saved: SavedMessage | None
) -> None:
    index, label, text = entry.index, entry.final_label, saved.text if saved else draft.message
    field = persistence.bind_value(
        f"message {project.id} {index}",
        text,
        lambda value: messages.save_edit(project, index, value, label),
    )
    st.text_area("Feedback", height="content", **field)
    is_approved = saved is not None and saved.is_approved
    if saved and saved.outdated_label:
        widgets.render_text(
            f"You wrote this when the mark was {saved.outdated_label}. Check it, or redraft.",
            "flag",
        )
    elif draft.review and not is_approved:
        widgets.render_message(f"Check it: {draft.review_reason}", "muted")
    with st.container(horizontal=True):
        approve_text = "Approved" if is_approved else "Approve"
        # Not disabled once approved: a click may also commit an edit, which lapses the approval.
        should_approve = st.button(
            approve_text,
            type="secondary" if is_approved else "primary",
            key=f"approve {index} {label}",
        )
        st.button(
            "Redraft",
            disabled=saved is None,
            help="Replace this text by a new draft for the current mark.",
            key=f"redraft {index}",
            on_click=project.annotations.delete_message,
            args=(index,),
        )
    if should_approve:
        messages.approve_message(project, index, text, label)
        st.rerun()
    for number, comment in enumerate(messages.find_comments(project, draft)):
        if not messages.has_comment(text, comment):
            with st.container(horizontal=True, vertical_alignment="center"):
                widgets.render_text(f"From the comment bank: {comment}", "muted")
                st.button(
                    "Add",
                    key=f"comment {index} {number}",
                    on_click=messages.append_comment,
                    args=(project, [index], comment),
                )
