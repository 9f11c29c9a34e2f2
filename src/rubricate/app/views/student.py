"""The Student page. Answers are kept in the student's browser tab, and not in the workspace."""

import hashlib
import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import streamlit as st

from rubricate.app.views import selectors, widgets
from rubricate.app.workspace import Project
from rubricate.app.workspace.practice import AnswerLengthError, PracticeHistory, draft_attempt
from rubricate.platform.io.feedback_writers import format_student_copy
from rubricate.platform.results.feedback import Feedback

_ASSET_DIRECTORY = Path(__file__).with_name("assets")
_HISTORY_KEY = "rubricate/practice"
_FEEDBACK_CONTAINER_KEY = "feedback"


def render_page(project: Project) -> None:
    st.header("Practice with feedback", anchor=False)
    rubrics = project.grader.rubrics
    history = st.session_state.get(_HISTORY_KEY) or _load_history()
    if history is None:
        return
    item = _select_item(history, selectors.format_item_names(rubrics))
    question = project.rubric.for_item(item).question or rubrics[item].question
    widgets.render_text(question)
    question_key = hashlib.sha256(repr((project.id, item, question)).encode()).hexdigest()[:16]
    form = _mount_component(
        "answer_form",
        {
            "key": question_key,
            "nonce": _get_session_nonce(),
            "rowCount": 16 if project.reads_essays else 5,
        },
        events=("submitted", "cleared"),
    )
    if form.cleared:
        history.attempts.clear()
    attempts = history.attempts.setdefault(question_key, [])
    with st.container(key=_FEEDBACK_CONTAINER_KEY):
        if form.submitted:
            st.session_state["submission count"] = st.session_state.get("submission count", 0) + 1
            _add_attempt(project, item, form.submitted["text"], attempts)
        if attempts:
            st.subheader(f"Feedback on try {len(attempts)}", anchor=False)
            _render_feedback(attempts[-1])
    if attempts:
        _render_history(question, attempts)
    widgets.render_text(
        "Your answers stay in this browser tab, and the server does not store them. "
        "On a shared computer, press “Clear my answers” before you leave."
    )
    _mount_component("tab_storage", {"key": _HISTORY_KEY, "value": history.model_dump_json()})
    if form.submitted:
        version = st.session_state["submission count"]
        _mount_component("scroll_into_view", {"key": _FEEDBACK_CONTAINER_KEY, "version": version})


def _mount_component(name: str, data: dict[str, Any], events: Sequence[str] = ()) -> Any:
    """Render `assets/{name}.js` and its optional HTML. The result has one attribute per event."""
    html_path = _ASSET_DIRECTORY / f"{name}.html"
    mount = st.components.v2.component(
        name,
        html=html_path.read_text("utf-8") if html_path.exists() else None,
        js=html_path.with_suffix(".js").read_text("utf-8"),
    )
    callbacks: dict[str, Any] = {f"on_{event}_change": lambda: None for event in events}
    return mount(key=" ".join([name, *events]), data=data, **callbacks)


def _get_session_nonce() -> str:
    return st.session_state.setdefault("session nonce", secrets.token_hex(8))


def _load_history() -> PracticeHistory | None:
    """Request the browser's copy of the history. Return None until it has arrived."""
    # After a server restart the browser resends its last reply, which may be out of date.
    nonce = _get_session_nonce()
    request = {"key": _HISTORY_KEY, "value": None, "nonce": nonce}
    reply = _mount_component("tab_storage", request, events=("loaded",)).loaded
    if not reply or reply["nonce"] != nonce:
        return None
    st.session_state[_HISTORY_KEY] = PracticeHistory.parse_json(reply["value"])
    st.rerun()


def _select_item(history: PracticeHistory, item_names: dict[str, str]) -> str:
    item = history.item if history.item in item_names else next(iter(item_names))
    if len(item_names) > 1:
        options = list(item_names)
        item = st.selectbox(
            "Question", options, options.index(item), item_names.__getitem__, key="practice item"
        )
    history.item = item
    return item


def _add_attempt(project: Project, item: str, text: str, attempts: list[Feedback]) -> None:
    previous = attempts[-1] if attempts else None
    if previous and previous.text == text:
        return
    try:
        with st.spinner("Reading your answer"):
            attempts.append(draft_attempt(project, item, text, previous))
    except AnswerLengthError as error:
        widgets.render_text(str(error), "error")


def _render_feedback(attempt: Feedback) -> None:
    # The notice comes first, so that an uncertain message is not read as certain.
    widgets.render_text(attempt.notice, "flag" if attempt.review else "plain")
    widgets.render_text(attempt.message.removesuffix(attempt.improvement).rstrip(), "note")
    for trait in attempt.traits:
        widgets.render_text(f"{trait.name}: {trait.comment}", "note")
    if attempt.improvement:
        st.markdown("**Since your last try**")
        widgets.render_text(attempt.improvement, "note")


def _render_history(question: str, attempts: Sequence[Feedback]) -> None:
    st.write("Change your answer above to try again.")
    st.download_button(
        "Save a copy to show your teacher",
        format_student_copy(question, attempts).encode("utf-8-sig"),
        "my-answer.txt",
        "text/plain",
        on_click="ignore",
    )
    with st.expander("All your tries"):
        for number, attempt in enumerate(attempts, 1):
            st.markdown(f"**Try {number}**")
            widgets.render_text(attempt.text, "answer")
            _render_feedback(attempt)
