"""The Comments page: the comment bank, and one comment for all answers with the same diagnosis."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial

import streamlit as st

from rubricate.app.views import persistence, widgets
from rubricate.app.workspace import Project, messages
from rubricate.feedback.comments import build_comment
from rubricate.platform.errors import format_count
from rubricate.platform.results.feedback import Feedback
from rubricate.platform.rubric import Comment

MAX_DIAGNOSIS_COUNT = 10


def render_page(project: Project) -> None:
    st.title("Comments")
    if not widgets.get_entries_or_notify(project):
        return
    st.caption(
        "Write a comment once, for all the answers with the same gap or error. The bank is part "
        "of the rubric, so its file takes your comments to next term."
    )
    item = widgets.select_question(project)
    indices = [index for index, other in enumerate(project.answer_items) if other == item]
    if (drafts := widgets.get_drafts_or_wait(project, indices)) is None:
        return
    st.subheader("Comment bank")
    if not (bank := project.item_rubrics[item].comments):
        st.write("There are no comments for this question yet.")
    texts = {index: message.text for index, message in messages.get_saved_messages(project).items()}
    for text in dict.fromkeys(comment.text for comment in bank):
        applicable = {
            index
            for comment in bank
            if comment.text == text
            for index in messages.find_applicable(comment, item, drafts)
        }
        pending = [i for i in applicable if not messages.has_comment(texts.get(i, ""), text)]
        _render_bank_entry(project, item, text, len(applicable), pending)
    st.subheader("The commonest diagnoses")
    groups = defaultdict(list)
    for draft in drafts.values():
        groups[build_comment(draft, "?")].append(draft)
    for comment in sorted(groups, key=lambda key: -len(groups[key]))[:MAX_DIAGNOSIS_COUNT]:
        with st.container(border=True), widgets.display_errors():
            _render_diagnosis(project, comment, groups[comment][0], drafts)


def _render_bank_entry(
    project: Project, item: str, text: str, applicable_count: int, pending_indices: list[int]
) -> None:
    key = f"bank {project.id} {item} {text}"
    replace_text = partial(messages.replace_comment, project, item, text)
    with st.container(border=True):
        st.text_area("Comment", height="content", **persistence.bind_value(key, text, replace_text))
        with st.container(horizontal=True, vertical_alignment="center"):
            used_count = applicable_count - len(pending_indices)
            st.caption(
                f"In {used_count} of the {format_count(applicable_count, 'answer')} it suits."
            )
            if pending_indices:
                st.button(
                    f"Add to {format_count(len(pending_indices), 'message')}",
                    key=f"apply {key}",
                    on_click=messages.append_comment,
                    args=(project, pending_indices, text),
                )
            st.button(
                "Delete",
                help="Removes it from the bank and from every message.",
                key=f"delete {key}",
                on_click=replace_text,
                args=("",),
            )


def _render_diagnosis(
    project: Project, comment: Comment, example: Feedback, drafts: Mapping[int, Feedback]
) -> None:
    indices = messages.find_applicable(comment, example.item, drafts)
    key = f"comments/{(example.item, comment.wrong, comment.missing, comment.label)}"
    description_column, form_column = st.columns(2, gap="medium")
    with description_column:
        description = widgets.format_diagnosis(example, has_quotes=False)
        widgets.render_text(description or f"No gap or error, marked {example.label}")
        widgets.render_text(f"For example: {widgets.truncate_text(example.text)}", "muted")
        with st.expander(f"The {format_count(len(indices), 'answer')}"):
            lines = (f"{drafts[index].id}: {drafts[index].text}" for index in indices)
            widgets.render_text("\n".join(lines), "muted")
    with form_column:
        text = st.text_area(
            "New comment", height=68, **persistence.bind_widget(project.state, key, "")
        )
        if st.button(
            f"Save, and add to {format_count(len(indices), 'message')}", key=f"save {key}"
        ):
            saved_comment = messages.add_comment(project, example, text)
            messages.append_comment(project, indices, saved_comment.text)
            project.state.delete_prefix(key)
            st.rerun()
