"""The Audit page's sections for correcting concept matches, and for undoing corrections."""

import math
from collections.abc import Sequence
from functools import partial

import streamlit as st

from rubricate.app.views import selectors, widgets
from rubricate.app.views.formatting import format_mark
from rubricate.app.views.persistence import bind_widget
from rubricate.app.workspace import Entry, Project, auditing, corrections
from rubricate.app.workspace.corrections import Concept, Correction
from rubricate.audit.alignment.corrections import extract_code_corrections
from rubricate.audit.provenance import hash_json
from rubricate.platform.errors import format_count

ROWS_PER_PAGE = 8


def _select_page[T](project: Project, key: str, rows: Sequence[T]) -> Sequence[T]:
    """Render a page selector if `rows` needs one, and return the selected page's rows."""
    page_count = math.ceil(len(rows) / ROWS_PER_PAGE)
    if page_count <= 1:
        return rows
    binding = bind_widget(project.state, key, 1)
    st.session_state[binding["key"]] = min(st.session_state[binding["key"]], page_count)
    page_number = st.number_input(f"Page, of {page_count}", 1, page_count, width=160, **binding)
    return rows[(page_number - 1) * ROWS_PER_PAGE : page_number * ROWS_PER_PAGE]


def render_matches(project: Project, entries: Sequence[Entry]) -> None:
    rubrics = project.item_rubrics
    item = selectors.select_item(project.state, "audit/item", rubrics)
    rubric = project.marking_rubrics[item]
    concepts = {concept.id: concept for concept in rubric.concepts}
    if not concepts:
        st.info("This question has no criteria. Add some on the **Rubric** page.")
        return
    concept_id = selectors.select_option(
        project.state,
        f"audit/concept/{item}",
        "Criterion or misconception",
        {id: f"{id} · {concept.description}" for id, concept in concepts.items()},
    )
    side = selectors.select_section(project.state, "audit/side", ["Found in", "Not found in"])
    task_name = f"matches {item} {hash_json(rubric.model_dump(mode='json'))}"
    matches = widgets.run_task_once(
        project, task_name, partial(auditing.match_concepts, project, item)
    )
    if matches is None:
        return
    is_found = side == "Found in"
    codes = extract_code_corrections(
        dict(enumerate(project.get_answers_with_labels())), lambda _: rubric
    )
    # A corrected answer keeps its position, so that the page does not shift under the user.
    rows = [
        (entries[index], finding.quote)
        for index, findings in matches.items()
        for finding in findings
        if finding.id == concept_id
        and entries[index].human_label is not None
        and codes.get((index, concept_id), finding.met) == is_found
    ]
    if not rows:
        st.info("There are no such marked answers.")
    corrections_by_index = {
        correction.answer_index: correction
        for correction in corrections.list_corrections(project)
        if correction.concept == concepts[concept_id]
    }
    for entry, quote in _select_page(project, f"audit/page/{item}/{concept_id}/{side}", rows):
        correction = corrections_by_index.get(entry.index)
        _render_match(project, entry, concepts[concept_id], quote, is_found, correction)


def _render_match(
    project: Project,
    entry: Entry,
    concept: Concept,
    quote: str,
    is_found: bool,
    correction: Correction | None,
) -> None:
    text_column, button_column = st.container(border=True).columns(
        [4, 1], vertical_alignment="center"
    )
    mark = format_mark(project.grader.rubrics[entry.grade.item], str(entry.human_label))
    details = f"{entry.answer.id} · marked {mark}" + (f" · matched on “{quote}”" if quote else "")
    with text_column:
        widgets.render_text(entry.answer.text, "answer")
        if correction:
            widgets.render_text(f"Corrected: {_format_verdict(correction.met)} this.", "flag")
        else:
            widgets.render_text(details, "muted")
    if correction:
        label, action = "Undo", partial(corrections.delete_correction, project, correction)
    else:
        label = f"{_format_verdict(not is_found).capitalize()} this"
        action = partial(corrections.save_correction, project, entry.index, concept, not is_found)
    button_column.button(label, key=f"correct {concept.id} {entry.index} {label}", on_click=action)


def _format_verdict(met: bool) -> str:
    return "it does say" if met else "it does not say"


def render_corrections(project: Project, entries: Sequence[Entry]) -> None:
    all_corrections = corrections.list_corrections(project)
    if not all_corrections:
        st.info("There are no corrections. Make them under **Matches**.")
        return
    active_count = sum(correction.concept is not None for correction in all_corrections)
    st.write(f"The audit takes {format_count(active_count, 'correction')} as fact.")
    for correction in _select_page(project, "audit/page/corrections", all_corrections):
        with st.container(border=True):
            _render_correction(project, entries[correction.answer_index], correction)


def _render_correction(project: Project, entry: Entry, correction: Correction) -> None:
    answer_name = " · ".join(filter(None, (entry.answer.id, entry.grade.item)))
    widgets.render_text(
        f"{answer_name}: {_format_verdict(correction.met)} “{correction.description}”"
    )
    widgets.render_text(entry.answer.text, "answer")
    successor = None if correction.concept else correction.successor
    if correction.concept is None:
        reason = f"now reads “{successor.description}”" if successor else "is not in the rubric"
        widgets.render_text(f"No longer applied: the criterion {reason}.", "flag")
    key = f"{correction.answer_index} {correction.key}"
    with st.container(horizontal=True):
        undo = partial(corrections.delete_correction, project, correction)
        st.button("Undo", key=f"undo {key}", on_click=undo)
        if successor:
            transfer = partial(corrections.transfer_correction, project, correction, successor)
            st.button("Apply to the new wording", key=f"transfer {key}", on_click=transfer)
