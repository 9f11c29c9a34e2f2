"""Widgets whose values are stored in the workspace, and so survive a reload and a restart."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st

from rubricate.app.views import widgets
from rubricate.app.workspace.state import StateStore, StoredFile
from rubricate.platform.errors import InputError


def bind_widget(
    store: StateStore, key: str, default: Any = None, choices: Sequence[Any] | None = None
) -> dict[str, Any]:
    """Return the `key` and `on_change` keywords that bind a widget to a stored value.

    Pass the widget no initial value (`value`, `index` or `default`).

    Args:
        default: The value until the user changes it. A list for a multiple selection.
        choices: The widget's options, which must be JSON scalars. A stored value that is no
            longer among them is ignored.
    """
    value = store.get_value(key, default)
    if choices is not None and isinstance(value, list):
        value = [element for element in value if element in choices]
    elif choices is not None and value is not None and value not in choices:
        value = default
    return bind_value(f"state {store.scope} {key}", value, partial(store.set_value, key))


def bind_value(widget_key: str, value: Any, save: Callable[[Any], object]) -> dict[str, Any]:
    """Return the keywords that make a widget show `value`, and call `save` with each change."""
    # Assigned on every rerun. A widget that the browser mounts late, after the rerun that set
    # its value, would otherwise report its default as a change. Text being typed is unaffected.
    st.session_state[widget_key] = value
    return {"key": widget_key, "on_change": lambda: save(st.session_state[widget_key])}


def render_file_uploader(
    store: StateStore,
    key: str,
    label: str,
    suffixes: Sequence[str],
    *,
    multiple: bool = False,
    on_change: Callable[[], object] = lambda: None,
) -> list[StoredFile]:
    """Render an uploader, or else the stored files with a button to remove them; return them."""
    widget_key = f"files {store.scope} {key}"

    def replace_files(files: Sequence[StoredFile]) -> None:
        store.set_files(key, files)
        on_change()

    def store_uploads() -> None:
        uploads = st.session_state[widget_key] if multiple else [st.session_state[widget_key]]
        replace_files([StoredFile(upload.name, upload.getvalue()) for upload in uploads if upload])

    if files := store.get_files(key):
        st.caption(label)
        with st.container(horizontal=True, vertical_alignment="center", border=True):
            description = files[0].name if len(files) == 1 else f"{len(files)} files"
            widgets.render_text(f"Uploaded: {description}")
            st.button("Remove", key=f"remove {widget_key}", on_click=replace_files, args=([],))
    else:
        st.file_uploader(
            label, suffixes, accept_multiple_files=multiple, key=widget_key, on_change=store_uploads
        )
    return files


@contextmanager
def write_temporary_files(*files: StoredFile) -> Iterator[Path]:
    """Yield a temporary file for one stored file, or a temporary directory for several."""
    names = [Path(file.name).name for file in files]
    if len(set(names)) < len(names):
        raise InputError(f"Two files are named {max(names, key=names.count)}. Rename one.")
    with tempfile.TemporaryDirectory() as temporary_directory:
        (upload_directory := Path(temporary_directory, "upload")).mkdir()
        for name, file in zip(names, files, strict=True):
            (upload_directory / name).write_bytes(file.content)
        yield upload_directory / names[0] if len(names) == 1 else upload_directory


def read_stored_file[T](file: StoredFile, reader: Callable[[Path], T]) -> T:
    with write_temporary_files(file) as path:
        return reader(path)
