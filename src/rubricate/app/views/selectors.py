"""Single-choice widgets whose selection is stored in the workspace."""

from collections.abc import Mapping, Sequence
from typing import Any

import streamlit as st

from rubricate.app.views import widgets
from rubricate.app.views.persistence import bind_widget
from rubricate.app.workspace import Entry
from rubricate.app.workspace.state import StateStore
from rubricate.platform.rubric import Rubric


def select_option[T](
    store: StateStore, key: str, label: str, names: Mapping[T, str], container: Any = st
) -> T:
    """Render a select box over the keys of the non-empty `names`. The default is the first."""
    options = list(names)
    binding = bind_widget(store, key, options[0], options)
    return container.selectbox(label, options, format_func=names.__getitem__, **binding)


def select_section(store: StateStore, key: str, names: Sequence[str]) -> str:
    """Render tabs and return the selected name. Unlike `st.tabs`, the others need not be run."""
    binding = bind_widget(store, key, names[0], names)
    # Pills wrap on a phone, where a segmented control breaks apart.
    return str(st.pills("Section", names, required=True, label_visibility="collapsed", **binding))


def format_item_names(rubrics: Mapping[str, Rubric]) -> dict[str, str]:
    """Return each item's name with the start of its question."""
    return {
        item: widgets.truncate_text(" · ".join(filter(None, (item, rubric.question))))
        for item, rubric in rubrics.items()
    }


def select_item(
    store: StateStore, key: str, rubrics: Mapping[str, Rubric], label: str = "Question"
) -> str:
    """Return the selected item. A single item needs no widget."""
    if len(rubrics) == 1:
        return next(iter(rubrics))
    return select_option(store, key, label, format_item_names(rubrics))


def select_entry(store: StateStore, key: str, entries: Sequence[Entry]) -> Entry:
    """Return the selected one of `entries`, which must be non-empty. Its index is stored."""
    names = {e.index: f"{e.answer.id} · {widgets.truncate_text(e.answer.text)}" for e in entries}
    index = select_option(store, key, f"Answer ({len(entries)})", names)
    return next(entry for entry in entries if entry.index == index)
