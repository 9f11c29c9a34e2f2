"""The peer grading page. Uploaded content is rendered as plain text or in a dataframe."""

import secrets
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from typing import Any

import streamlit as st

from rubricate import peer
from rubricate.app.views import selectors
from rubricate.app.views.peer_display import (
    DESIGN_NAMES,
    GRADER_MODEL_NAMES,
    OPTION_LABELS,
    display_peer_errors,
    format_method,
    render_notes,
    render_table,
)
from rubricate.app.views.persistence import (
    bind_widget,
    read_stored_file,
    render_file_uploader,
    write_temporary_files,
)
from rubricate.app.workspace import Workspace
from rubricate.app.workspace.state import StateStore, StoredFile
from rubricate.peer.designs import MAX_BUNDLE_SIZE
from rubricate.peer.methods.base import InferenceConfig
from rubricate.platform.io.pipeline import read_answers
from rubricate.platform.rubric import Rubric

COLUMN_ROLES = ("grader", "submission", "rank", "score", "task")
PREVIEW_ROW_COUNT = 20
MAX_FOLLOW_UP_FILES = 20
SIMULATION_TRIAL_COUNT = 10

# Ids repeat from task to task, so these files would be valid, and wrong, for the next reviews.
_REVIEW_DEPENDENT_PREFIX = "peer/for_reviews/"


def render_page(workspace: Workspace) -> None:
    st.title("Peer grading")
    st.write("Students rank a few of each other's answers, and the rankings are merged into one.")
    renderers = {"Assign": _render_assign, "Rank": _render_rank, "Simulate": _render_simulate}
    section = selectors.select_section(workspace.state, "peer/section", list(renderers))
    with display_peer_errors():
        renderers[section](workspace.state)


def _upload_file(store: StateStore, key: str, label: str, **options: Any) -> StoredFile | None:
    return next(iter(render_file_uploader(store, key, label, (), **options)), None)


def _render_design_controls(store: StateStore, prefix: str) -> tuple[int, str]:
    """Return the bundle size and the design."""
    left, right = st.columns(2)
    size = left.number_input(
        "Answers in each bundle", 2, MAX_BUNDLE_SIZE, **bind_widget(store, f"{prefix}/size", 6)
    )
    design = selectors.select_option(store, f"{prefix}/design", "Design", DESIGN_NAMES, right)
    return size, design


def _render_assign(store: StateStore) -> None:
    def add_seed() -> None:
        if not store.get_files("peer/roster"):
            return
        seed = secrets.randbelow(10**9)
        store.set_value("peer/seeds", [*store.get_value("peer/seeds", []), seed])
        store.set_value("peer/seed", seed)

    roster_file = _upload_file(
        store,
        "peer/roster",
        "Roster: a table with a column of student ids, or a Canvas gradebook",
        on_change=add_seed,
    )
    size, design = _render_design_controls(store, "peer/assign")
    id_column = st.text_input(
        OPTION_LABELS["--id"], placeholder="Detected", **bind_widget(store, "peer/id", "")
    )
    if roster_file is None:
        return
    seeds = enumerate(store.get_value("peer/seeds", []), 1)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        seed_names = {seed: f"Draw {number} (seed {seed})" for number, seed in seeds}
        seed = selectors.select_option(store, "peer/seed", "Random draw", seed_names)
        st.button("Draw new bundles", on_click=add_seed)
    student_ids = read_stored_file(roster_file, partial(peer.read_roster, id=id_column or None))
    assignment = peer.assign(student_ids, size, design, seed)
    render_notes([*assignment.notes, "Fill in the rank column, and upload the file under Rank."])
    render_table(assignment.to_rows(), "bundles")


def _render_rank(store: StateStore) -> None:
    reviews_file = _upload_file(
        store,
        "peer/reviews",
        "Reviews: PGF, a CMT export, or a table with grader, submission and rank or score",
        on_change=partial(store.delete_prefix, _REVIEW_DEPENDENT_PREFIX),
    )
    with st.expander("Options"):
        rank_options, read_options, files = _render_rank_options(store)
    if reviews_file is None:
        return
    # The uploaders stay visible after an error, so that an invalid file can be removed.
    results_container = st.container()
    follow_up_files = _upload_follow_ups(store)
    with results_container:
        ranking = _compute_ranking(reviews_file, follow_up_files, files, read_options, rank_options)
        _render_ranking(ranking)
    st.subheader("Graders, least reliable first")
    render_table(peer.as_rows(ranking.graders), "graders")
    _render_levels(store, ranking)


def _render_rank_options(
    store: StateStore,
) -> tuple[dict[str, Any], dict[str, Any], dict[str, StoredFile | None]]:
    """Return the keywords of `rank`, those of `read_reviews`, and the optional files by name."""

    def bind_option(name: str, default: Any) -> dict[str, Any]:
        label = OPTION_LABELS[f"--{name.replace('_', '-')}"]
        return {"label": label, **bind_widget(store, f"peer/{name}", default)}

    method_names = {method: format_method(method) for method in peer.METHODS}
    rank_options: dict[str, Any] = {
        "method": selectors.select_option(
            store, "peer/method", OPTION_LABELS["--method"], method_names
        )
    }
    if rank_options["method"] == "bayes-mallows":
        sweeps_option = bind_option("sweeps", InferenceConfig.sweeps)
        rank_options["sweeps"] = st.number_input(min_value=100, step=1000, **sweeps_option)
    read_options: dict[str, Any] = {
        role: column.text_input(placeholder="Detected", **bind_option(role, "")) or None
        for role, column in zip(COLUMN_ROLES, st.columns(len(COLUMN_ROLES)), strict=True)
    }
    task_column, *bound_columns = st.columns(3)
    read_options["only"] = task_column.text_input(**bind_option("only", "")) or None
    for name, column in zip(("min_score", "max_score"), bound_columns, strict=True):
        read_options[name] = column.number_input(value=None, **bind_option(name, None))
    read_options["exact_ids"] = st.checkbox(
        help="Treats ids such as 22 and 00022 as distinct.", **bind_option("exact_ids", False)
    )
    files = {
        name: _upload_file(store, f"{prefix}{name}", f"{OPTION_LABELS[f'--{name}']}: {purpose}")
        for prefix, name, purpose in (
            ("peer/check_", "roster", "to check the ids"),
            ("peer/check_", "assignment", "to check each review"),
            (_REVIEW_DEPENDENT_PREFIX, "machine", "as one more reviewer"),
        )
    }
    return rank_options, read_options, files


def _upload_follow_ups(store: StateStore) -> list[StoredFile]:
    """Render the stored follow-up files and one empty uploader; return the files."""
    keys = [f"{_REVIEW_DEPENDENT_PREFIX}follow_up/{index}" for index in range(MAX_FOLLOW_UP_FILES)]
    used_keys = [key for key in keys if store.get_files(key)]
    free_keys = [key for key in keys if key not in used_keys]
    label = "Follow-up comparisons: comparisons.csv, with the better column filled in"
    return [file for key in used_keys + free_keys[:1] if (file := _upload_file(store, key, label))]


@st.cache_data(max_entries=4, show_spinner="Merging the reviews")
def _compute_ranking(
    reviews_file: StoredFile,
    follow_up_files: list[StoredFile],
    files: dict[str, StoredFile | None],
    read_options: dict[str, Any],
    rank_options: dict[str, Any],
) -> peer.Ranking:
    with ExitStack() as stack:
        paths = {
            name: file and stack.enter_context(write_temporary_files(file))
            for name, file in files.items()
        }
        reviews = peer.read_reviews(
            stack.enter_context(write_temporary_files(reviews_file)),
            roster=paths["roster"],
            assignment=paths["assignment"],
            follow_ups=[stack.enter_context(write_temporary_files(f)) for f in follow_up_files],
            **read_options,
        )
        grades_path = paths["machine"]
        machine = (
            peer.read_machine_grades(grades_path, reviews.submissions) if grades_path else None
        )
    return peer.rank(reviews, machine=machine, **rank_options)


def _render_ranking(ranking: peer.Ranking) -> None:
    summary = f"Ranked {len(ranking.standings)} submissions: {format_method(ranking.method)}."
    render_notes([*ranking.notes, summary])
    st.subheader("The ranking: rank 1 is best")
    render_table(peer.as_rows(ranking.standings), "ranking")
    with st.expander("Plot of the ranks and their intervals"), display_peer_errors():
        st.pyplot(peer.plot_intervals(ranking), width=700)
    with st.expander("The most uncertain ranks"):
        render_table(peer.as_rows(ranking.get_most_uncertain(PREVIEW_ROW_COUNT)), "uncertain")
    st.subheader("Ask for these comparisons next")
    comparisons = ranking.next_comparisons(PREVIEW_ROW_COUNT)
    render_table(peer.build_follow_up_rows(comparisons), "comparisons")


def _render_levels(store: StateStore, ranking: peer.Ranking) -> None:
    st.subheader("Turn the ranking into marks")
    anchors_file, answers_file, rubric_file = (
        _upload_file(store, _REVIEW_DEPENDENT_PREFIX + name, label)
        for name, label in (
            ("anchors", "A few staff marks: id and label"),
            ("answers", "The answers: id and text"),
            ("rubric", "The rubric (optional)"),
        )
    )
    if anchors_file and answers_file:
        rubric = read_stored_file(rubric_file, Rubric.load) if rubric_file else None
        submissions = [standing.submission for standing in ranking.standings]
        anchors = read_stored_file(
            anchors_file, partial(peer.read_anchors, submissions=submissions)
        )
        levels = peer.anchor_levels(ranking, anchors, rubric)
        render_notes(levels.notes)
        answers = read_stored_file(answers_file, partial(read_answers, score=()))
        render_table(levels.to_training_rows(answers), "scored")


def _render_simulate(store: StateStore) -> None:
    size, design = _render_design_controls(store, "peer/simulate")
    left, right = st.columns(2)
    classroom_options = {
        "students": left.number_input(
            "Students", 3, 20_000, **bind_widget(store, "peer/students", 200)
        ),
        "size": size,
        "design": design,
        "graders": selectors.select_option(
            store, "peer/graders", "Graders", GRADER_MODEL_NAMES, right
        ),
        "noise": left.number_input("Noise", 0.0, step=0.1, **bind_widget(store, "peer/noise", 0.3)),
        "careless": right.number_input(
            "Careless share", 0.0, 1.0, step=0.1, **bind_widget(store, "peer/careless", 0.2)
        ),
    }
    methods = st.multiselect(
        "Methods",
        peer.METHODS,
        format_func=format_method,
        **bind_widget(store, "peer/methods", ["auto", "borda"], peer.METHODS),
    )
    settings = [classroom_options, methods]
    if st.button(f"Simulate {SIMULATION_TRIAL_COUNT} classes", type="primary"):
        with st.spinner("Simulating"):
            classroom = peer.Classroom(**classroom_options)
            outcomes = peer.simulate(classroom, methods, SIMULATION_TRIAL_COUNT)
        rows = [asdict(outcome) | {"method": format_method(outcome.method)} for outcome in outcomes]
        store.set_value("peer/simulation", {"settings": settings, "rows": rows})
    simulation = store.get_value("peer/simulation")
    if simulation and simulation["settings"] == settings:
        render_table(simulation["rows"], "simulation")
