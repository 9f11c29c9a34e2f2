"""The Mark page: marking by question, and the spot check."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import streamlit as st

from rubricate.app.views import selectors, widgets
from rubricate.app.views.message_wording import reword_for_app
from rubricate.app.workspace import Project, marking, refitting, spot_check
from rubricate.app.workspace.marking import MarkingState
from rubricate.app.workspace.marking_card import build_card
from rubricate.platform.errors import RubricateError, format_count

SPOT_CHECK_SAMPLE_SIZE = 20
QUEUE_SECTION = "By question"
SPOT_CHECK_SECTION = "Spot check"

_SECTION_KEY = "marking/section"
_CURSOR_PREFIX = "marking/cursor/"
_DRAFT_PREFIX = "marking/draft/"


@dataclass
class _Session:
    """One browser tab's position, so that two people can mark the same project."""

    indices_by_item: dict[str, int | None] = field(default_factory=dict)
    visited_indices: list[int] = field(default_factory=list)
    skipped_indices: list[int] = field(default_factory=list)
    handled_nonce: str = ""
    event_count: int = 0
    notice: str = ""
    error: str = ""


def render_page(project: Project) -> None:
    if not project.answers:
        st.info("This project has no answers. Bring some on **Start**.")
        return
    session = _get_session(project)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.title("Mark")
        section = selectors.select_section(
            project.state, _SECTION_KEY, [QUEUE_SECTION, SPOT_CHECK_SECTION]
        )
    # An event is read from the state, not in a callback, so that an interrupted rerun keeps it.
    event = st.session_state.get(_get_card_key(project), {}).get("event")
    if event and event["nonce"] != session.handled_nonce:
        session.handled_nonce = event["nonce"]
        _handle_event(project, session, event)
    state = MarkingState.from_project(project)
    if section == SPOT_CHECK_SECTION:
        _render_spot_check(state, session)
    else:
        _render_question(state, session)
        refitting.start_due_tasks(project)


def open_answer(project: Project, index: int) -> None:
    """Switch to this page, at the answer at `index`."""
    _show_answer(project, _get_session(project), index)
    open_section(project, QUEUE_SECTION)


def open_section(project: Project, section: str) -> None:
    project.state.set_value(_SECTION_KEY, section)
    widgets.switch_page("mark")


def _get_session(project: Project) -> _Session:
    return st.session_state.setdefault(f"marking {project.id}", _Session())


def _get_card_key(project: Project) -> str:
    return f"card {project.id}"


def _move_cursor(project: Project, session: _Session, item: str, index: int | None) -> None:
    """Show the answer at `index`. None selects the first of the queue."""
    session.indices_by_item[item] = index
    project.state.set_value(_CURSOR_PREFIX + item, index)


def _handle_event(project: Project, session: _Session, event: dict[str, Any]) -> None:
    index, kind = event["index"], event["kind"]
    item, draft_key = project.answer_items[index], f"{_DRAFT_PREFIX}{index}/"
    draft = {name: event[name] for name in ("label", "credits", "included")}
    if kind == "draft":
        project.state.set_value(draft_key, draft | {"scale": _get_scale_key(project, item)})
        return
    session.event_count += 1
    session.notice = session.error = ""
    try:
        if kind == "save":
            project.state.set_value(draft_key, draft | {"scale": _get_scale_key(project, item)})
            # Another tab may have marked a similar answer since it was listed.
            included = set(event["included"]) - project.get_human_labels().keys()
            project.assign_label([index, *included], event["label"], event["credits"])
            project.state.delete_prefix(draft_key)
            if action := project.annotations.get_last_action():
                session.notice = f"Saved {marking.describe_action(project, action)}."
        elif kind == "undo":
            _undo_action(project, session, event["lastActionId"])
            return
    except RubricateError as error:
        session.error = str(error).removesuffix(" Correct it, or change max_points.")
        return
    if kind == "back" and session.visited_indices:
        _show_answer(project, session, session.visited_indices.pop())
        return
    if kind == "skip":
        session.skipped_indices = [*(i for i in session.skipped_indices if i != index), index]
    session.visited_indices.append(index)
    session.indices_by_item[item] = None


def _get_scale_key(project: Project, item: str) -> str:
    """Identify the points that a draft was made under. It is discarded if they change."""
    rubric = project.marking_rubrics[item]
    return f"{rubric.top_points} {len(rubric.levels)} {rubric.concept_points}"


def _show_answer(project: Project, session: _Session, index: int) -> None:
    item = project.answer_items[index]
    widgets.set_current_item(project, item)
    _move_cursor(project, session, item, index)


def _undo_action(project: Project, session: _Session, action_id: int) -> None:
    action = marking.undo_action(project, action_id)
    session.notice = f"Undid {marking.describe_action(project, action)}."
    visited = [index for index in session.visited_indices if index in action.indices]
    session.visited_indices = [i for i in session.visited_indices if i not in action.indices]
    _show_answer(project, session, visited[-1] if visited else action.indices[0])


def _order_skipped_last(indices: list[int], session: _Session) -> list[int]:
    ranks = {index: rank for rank, index in enumerate(session.skipped_indices)}
    return sorted(indices, key=lambda index: ranks.get(index, -1))


def _render_question(state: MarkingState, session: _Session) -> None:
    project = state.project
    picker_row = st.container(horizontal=True)
    with picker_row:
        item = widgets.select_question(project)
    if not state.rubrics[item].levels:
        st.info("This question has no points yet.")
        widgets.render_page_button("Set them on the Rubric page", "rubric", type="primary")
        return
    indices, queue = state.get_indices(item), _order_skipped_last(state.build_queue(item), session)
    if item not in session.indices_by_item:
        session.indices_by_item[item] = project.state.get_value(_CURSOR_PREFIX + item)
    if (index := session.indices_by_item[item]) is None:
        # Pinned, so that a refit never changes the answer on screen.
        _move_cursor(project, session, item, index := next(iter(queue), None))
    with picker_row:
        _render_answer_picker(state, session, item, index)
    if index is None:
        _render_question_complete(state, session)
        return
    flagged_count = state.count_flagged(indices)
    progress = f"{state.count_marked(indices)} of {len(indices)} marked"
    if index in state.entries and flagged_count:
        progress += f", {flagged_count} flagged to check"
    elif index in state.entries:
        progress += ", none flagged: the rest can keep the grader's marks"
    _render_card(state, session, index, progress)
    if state.plan.estimate:
        widgets.render_text(state.plan.estimate, "muted")


def _render_answer_picker(
    state: MarkingState, session: _Session, item: str, index: int | None
) -> None:
    project, key = state.project, f"answer {state.project.id} {item}"

    def show_selected() -> None:
        session.notice = session.error = ""
        _move_cursor(project, session, item, st.session_state[key])

    # Streamlit identifies an option by its text, so a number keeps equal answers apart.
    labels = {
        other: f"{number}. {widgets.format_answer(project.answers[other])}"
        for number, other in enumerate(state.get_indices(item), 1)
    }
    st.session_state[key] = index
    st.selectbox(
        "Answer",
        list(labels),
        None,
        format_func=labels.__getitem__,
        key=key,
        on_change=show_selected,
        placeholder="Choose an answer to change its mark",
        label_visibility="collapsed",
    )


def _render_question_complete(state: MarkingState, session: _Session) -> None:
    project = state.project
    next_item = next((item for i, item in enumerate(state.items) if i not in state.labels), None)
    st.success(f"Every answer{'' if next_item is None else ' to this question'} has your mark.")
    with st.container(horizontal=True):
        if next_item is None:
            widgets.render_page_button(
                "Go on to the students' feedback", "students", type="primary"
            )
        else:
            st.button(
                "Next question",
                type="primary",
                shortcut="N",
                on_click=widgets.set_current_item,
                args=(project, next_item),
            )
        action = project.annotations.get_last_action()
        if action and st.button("Undo", shortcut="U", key=f"undo {action.id}"):
            _undo_action(project, session, action.id)
            st.rerun()
    widgets.render_text(session.notice, "muted")


def _render_spot_check(state: MarkingState, session: _Session) -> None:
    project = state.project
    st.caption(
        "The flagged answers cannot show how often the grader is sure and wrong. A random draw "
        "can. Its marks are hidden here, so that they do not sway you."
    )
    if not widgets.get_entries_or_notify(project):
        return
    result = spot_check.get_latest_result(project)
    with st.container():
        if result.checked_count:
            widgets.render_text(result.summary, "note")
    if pending_indices := _order_skipped_last(result.pending_indices, session):
        progress = f"{format_count(len(pending_indices), 'answer')} left to check"
        _render_card(state, session, pending_indices[0], progress, is_blind=True)
    elif len(state.labels) < len(state.items):
        st.button(
            f"Draw up to {SPOT_CHECK_SAMPLE_SIZE} answers",
            type="primary",
            on_click=spot_check.draw_sample,
            args=(project, SPOT_CHECK_SAMPLE_SIZE),
        )
    else:
        st.info("Every answer has a person's mark, so there is nothing left to check.")


@cache
def _read_asset(suffix: str) -> str:
    return Path(__file__).with_name(f"marking_card{suffix}").read_text(encoding="utf-8")


def _render_card(
    state: MarkingState, session: _Session, index: int, progress: str, *, is_blind: bool = False
) -> None:
    project, item = state.project, state.items[index]
    rubric, action = state.rubrics[item], project.annotations.get_last_action()
    scale_key, draft = (
        _get_scale_key(project, item),
        project.state.get_value(f"{_DRAFT_PREFIX}{index}/"),
    )
    data: dict[str, Any] = build_card(state, index, is_blind=is_blind) | {
        "token": f"{index} {session.event_count} {is_blind} {scale_key}",
        "question": rubric.question or item,
        "references": rubric.references,
        "progress": progress,
        "draft": draft if draft and draft["scale"] == scale_key else None,
        "hasPrevious": bool(session.visited_indices) and not is_blind,
        "lastActionId": action and action.id,
        "lastAction": f"Undo {marking.describe_action(project, action)}" if action else "",
        "notice": session.notice,
        "error": session.error,
    }
    if suggestion := data["suggestion"]:
        suggestion["reason"] = reword_for_app(suggestion["reason"])
    mount = st.components.v2.component(
        "marking_card", css=_read_asset(".css"), js=_read_asset(".js")
    )
    mount(key=_get_card_key(project), data=data, on_event_change=lambda: None)
