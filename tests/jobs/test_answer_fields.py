import json
from dataclasses import fields, replace

import pandas as pd
import pytest

from rubricate import Answer
from rubricate.jobs import Drafting, Grading, Job
from rubricate.jobs.store import JobStore
from rubricate.platform.io.overwrite import OverwriteError

COMPLETE_ANSWER = Answer(
    id="s1",
    text="The oak.",
    item="q1",
    marks={"score": "2"},
    question="Which tree?",
    reference="The birch.",
    origin="caf\udce9.csv, row 2",
    codes={"rate": True},
    traits={"style": ["1", "2"]},
    max_points=4.0,
    other_points=0.0,
    other_max_points=6.5,
    unread="photo.png",
    is_numbered=True,
    identifiers=("Pat One",),
)


@pytest.fixture
def store(tmp_path):
    store = JobStore(tmp_path / "store.sqlite")
    yield store
    store.close()


def load_pending_answers(store, answers):
    store.insert_answers(answers, None)
    store.deduplicate_answers(["q1"], lambda answer: False)
    return [answer for _, batch in store.iter_pending_batches(10) for answer in batch.answers]


def test_every_answer_field_round_trips_through_store(store):
    for field in fields(Answer):
        assert getattr(COMPLETE_ANSWER, field.name) != getattr(Answer("", ""), field.name)
    [answer] = load_pending_answers(store, [COMPLETE_ANSWER])
    assert vars(answer) == vars(COMPLETE_ANSWER)


def test_unread_prevents_deduplication_and_points_do_not(store):
    answers = [
        Answer("a", ""),
        Answer("b", "", other_points=3, origin="row 3"),
        Answer("c", "", unread="photo.png"),
    ]
    assert [answer.id for answer in load_pending_answers(store, answers)] == ["a", "c"]


@pytest.mark.parametrize(
    ("changes", "expected_count"), [({"unread": "a.png"}, 0), ({"origin": "renamed.csv"}, 1)]
)
def test_stored_results_depend_on_unread_but_not_on_origin(tmp_path, changes, expected_count):
    for answer in (COMPLETE_ANSWER, replace(COMPLETE_ANSWER, **changes)):
        store = JobStore(tmp_path / "store.sqlite")
        store.insert_answers([answer], None)
        store.discard_stale_results("settings")
        if not (result_count := store.count_results()):
            store.save_results({0: b"{}"})
        store.close()
    assert result_count == expected_count


@pytest.mark.parametrize("task", [Grading(), Drafting()], ids=["grade", "feedback"])
@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
def test_each_row_has_its_own_answers_points(model_directory, tmp_path, task, suffix):
    answers = [
        Answer("1", "The oak."),
        Answer("2", "The oak.", max_points=4, other_points=0),
        Answer("3", "The oak.", max_points=4, other_points=2.5, is_numbered=True),
    ]
    with Job(task, model_directory, path := tmp_path / f"output{suffix}") as job:
        job.run(answers)
    if suffix == ".csv":
        rows = json.loads(pd.read_csv(path).to_json(orient="records"))
    else:
        rows = [json.loads(line) for line in path.read_text().splitlines()]
    assert [(r["source_max_points"], r["other_points"], r["id_is_row_number"]) for r in rows] == [
        (None, None, False),
        (4, 0, False),
        (4, 2.5, True),
    ]
    assert "other_max_points" not in rows[0]


def test_output_edited_during_job_is_kept_and_job_resumes_with_force(model_directory, tmp_path):
    path, answers = tmp_path / "grades.csv", [Answer("s1", "The oak.")]
    with pytest.raises(OverwriteError), Job(Grading(), model_directory, path) as job:
        job.run(answers, progress=lambda *_: path.write_text("corrected"))
    assert path.read_text() == "corrected"
    completed_counts = []
    with Job(Grading(), model_directory, path, force=True) as job:
        job.run(answers, progress=lambda _, count, __: completed_counts.append(count))
    assert completed_counts == [1]
    assert list(pd.read_csv(path)["id"]) == ["s1"]
