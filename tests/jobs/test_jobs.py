import json
import shutil
import subprocess
import sys
import tracemalloc
from dataclasses import replace

import pytest

from rubricate import Answer, Grader, RubricateError
from rubricate.jobs import Drafting, Explaining, Grading, Job
from rubricate.jobs.store import JobStore
from rubricate.jobs.tasks import AnswerBatch
from rubricate.platform.io.filesystem import write_text
from rubricate.platform.io.manifest import write_model_directory
from rubricate.platform.io.output_record import RECORD_FILENAME


@pytest.fixture
def graded_texts(monkeypatch):
    """The non-blank texts passed to `Grader.grade`."""
    texts, grade = [], Grader.grade

    def record_and_grade(self, answers, **options):
        texts.extend(answer.text for answer in answers if answer.text)
        return grade(self, answers, **options)

    monkeypatch.setattr(Grader, "grade", record_and_grade)
    return texts


def make_answers(count):
    return [Answer(f"s{n}", f"The birch grew {n} feet per year.") for n in range(count)]


def run_job(task, model, answers, output_path=None, **options):
    with Job(task, model, output_path) as job:
        job.run(answers, **options)
        return list(job)


def run_until_first_batch(task, model, answers, output_path):
    save = JobStore.save_results

    def save_then_interrupt(self, results):
        save(self, results)
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(JobStore, "save_results", save_then_interrupt)
        run_job(task, model, answers, output_path)


def test_duplicate_answer_is_computed_once_across_batches(
    model_directory, grader, graded_texts, small_batches
):
    input_answers = [replace(answer, id=str(n)) for n, answer in enumerate(make_answers(25) * 3)]
    grades = run_job(Grading(), model_directory, input_answers)
    assert graded_texts == [answer.text for answer in input_answers[:25]]
    for actual, expected in zip(grades, grader.grade(input_answers), strict=True):
        assert (actual.id, actual.label) == (expected.id, expected.label)
        assert actual.expected_level == pytest.approx(expected.expected_level, abs=1e-5)


def test_results_round_trip_through_store(model_directory, grader, answers):
    input_answers = [*answers[:3], Answer("\ud83c", ""), Answer("007", "oak 🌳\x00")]
    assert run_job(Grading(), model_directory, input_answers) == grader.grade(input_answers)
    explanations = run_job(Explaining(deletion=True), model_directory, input_answers[2:])
    assert explanations == grader.explain(input_answers[2:], deletion=True)
    assert run_job(Drafting(), model_directory, input_answers) == grader.feedback(input_answers)


def test_duplicates_keep_separate_precedents_and_previous_versions(
    model_directory, grader, answers
):
    duplicate_answers = [answers[0], replace(answers[0], id="other")]
    original, duplicate = run_job(
        Explaining(precedents=answers[:9]), model_directory, duplicate_answers
    )
    assert answers[0].id not in [precedent.id for precedent in original.precedents]
    assert duplicate.precedents[0].id == answers[0].id

    previous_answers = [Answer("other", "idk", item="q1")]
    drafts = run_job(Drafting(), model_directory, duplicate_answers, before=previous_answers)
    assert [d.message for d in drafts] == [
        d.message for d in grader.feedback(duplicate_answers, before=previous_answers)
    ]
    assert [bool(draft.improvement) for draft in drafts] == [False, True]
    for invalid_answers, message in (
        (previous_answers * 2, "used twice"),
        ([], "No earlier answer"),
    ):
        with pytest.raises(RubricateError, match=message):
            run_job(Drafting(), model_directory, duplicate_answers, before=invalid_answers)


KILL_AFTER_TWO_BATCHES_SCRIPT = """
import os, sys
from rubricate.app.cli.main import main
from rubricate.jobs import Grading
from rubricate.jobs.store import JobStore
Grading.batch_size, save = 10, JobStore.save_results
JobStore.save_results = lambda self, results: (
    os._exit(9) if self.count_results() == 20 else save(self, results)
)
main()
"""


def test_killed_command_resumes_and_removes_work_directory(
    run_cli, model_directory, write_answers, tmp_path, graded_texts, small_batches
):
    source, output_path = (
        write_answers((a.id, a.text) for a in make_answers(35)),
        tmp_path / "grades.csv",
    )
    arguments = ["grade", model_directory, source, "--out", output_path]
    run_cli(*arguments)
    expected_bytes = output_path.read_bytes()
    write_text(output_path, "previous output")
    assert (
        subprocess.run([sys.executable, "-c", KILL_AFTER_TWO_BATCHES_SCRIPT, *arguments]).returncode
        == 9
    )
    assert output_path.read_text() == "previous output"
    graded_texts.clear()
    assert "Resuming, with 20 of 35 done" in run_cli(*arguments).err
    assert len(graded_texts) == 15
    assert output_path.read_bytes() == expected_bytes
    assert set(tmp_path.iterdir()) == {source, output_path, tmp_path / RECORD_FILENAME}


@pytest.mark.parametrize("changed", ["nothing", "input", "model"])
def test_results_are_reused_only_for_same_input_and_model(
    model_directory, tmp_path, graded_texts, small_batches, changed
):
    model, input_answers = shutil.copytree(model_directory, tmp_path / "model"), make_answers(15)
    run_until_first_batch(Grading(), model, input_answers, tmp_path / "g.xlsx")
    if changed == "input":
        input_answers[0] = replace(input_answers[0], text="oak")
    if changed == "model":
        with write_model_directory(model) as temporary_directory:
            shutil.copytree(model_directory, temporary_directory, dirs_exist_ok=True)
            (temporary_directory / "manifest.json").unlink()
            (temporary_directory / "more.json").write_text("1")
    graded_texts.clear()
    run_job(Grading(), model, input_answers, tmp_path / "g.csv")
    assert len(graded_texts) == (5 if changed == "nothing" else 15)


def test_job_resumes_with_another_device_name(
    model_directory, tmp_path, graded_texts, small_batches
):
    input_answers, output_path = make_answers(15), tmp_path / "g.csv"
    run_until_first_batch(Grading(), model_directory, input_answers, output_path)
    graded_texts.clear()
    with Job(Grading(), model_directory, output_path, device="cpu") as job:
        job.run(input_answers)
    assert len(graded_texts) == 5


def test_job_rejects_unknown_device_before_reading_answers(model_directory):
    input_answers = iter(make_answers(2))
    with (
        pytest.raises(RubricateError, match="Unknown device 'gpu'"),
        Job(Grading(), model_directory, device="gpu") as job,
    ):
        job.run(input_answers)
    assert len(list(input_answers)) == 2


def test_edited_templates_restart_job(model_directory, tmp_path):
    templates, input_answers, output_path = (
        tmp_path / "t.yaml",
        [Answer("1", "")],
        tmp_path / "f.jsonl",
    )
    templates.write_text("blank: First.")
    run_until_first_batch(
        Drafting(templates=templates), model_directory, input_answers, output_path
    )
    templates.write_text("blank: Second.")
    run_job(Drafting(templates=templates), model_directory, input_answers, output_path)
    assert json.loads(output_path.read_text())["message"].startswith("Second.")


@pytest.mark.parametrize(
    ("last_row", "message"), [(("z", "q1", "a" * 100_001), "row 32"), (("z", "q2", "a"), "several")]
)
def test_invalid_last_row_is_rejected_before_grading(
    run_cli,
    model_directory,
    write_answers,
    tmp_path,
    graded_texts,
    small_batches,
    last_row,
    message,
):
    rows = [*((a.id, "q1", a.text) for a in make_answers(30)), last_row]
    source = write_answers(rows, header=("id", "item", "text"))
    assert message in run_cli("grade", model_directory, source, "--out", tmp_path / "g.csv").err
    assert graded_texts == []
    assert list(tmp_path.iterdir()) == [source]


def test_xlsx_row_limit_is_checked_before_grading(
    model_directory, tmp_path, graded_texts, monkeypatch
):
    monkeypatch.setattr("rubricate.jobs.job.MAX_XLSX_ROWS", 2)
    with pytest.raises(RubricateError, match="do not fit in a workbook"):
        run_job(Grading(), model_directory, make_answers(3), tmp_path / "g.xlsx")
    assert graded_texts == []


def test_concurrent_jobs_cannot_share_work_directory(model_directory, tmp_path):
    with Job(Grading(), model_directory, tmp_path / "g.csv") as first_job:
        with pytest.raises(RubricateError, match="Another run"):
            run_job(Grading(), model_directory, make_answers(1), tmp_path / "g.csv")
        first_job.run(make_answers(2))
        assert [first_job[-1].id, first_job[:1][0].id] == ["s1", "s0"]


def test_full_disk_preserves_previous_output_and_partial_results(
    model_directory, tmp_path, graded_texts, small_batches
):
    resource = pytest.importorskip("resource")
    output_path, input_answers = tmp_path / "g.jsonl", make_answers(200)
    write_text(output_path, "previous output")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(RubricateError, match="Free disk space"):
            run_job(Grading(), model_directory, input_answers, output_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert output_path.read_text() == "previous output"
    graded_texts.clear()
    assert len(run_job(Grading(), model_directory, input_answers, output_path)) == 200
    assert 0 < len(graded_texts) < 200


@pytest.mark.parametrize(("task", "name"), [(Grading(), "g.csv"), (Explaining(), "e.html")])
def test_peak_memory_is_independent_of_row_count(
    model_directory, grader, tmp_path, monkeypatch, task, name
):
    long_answer = Answer("", "oak" + " " * 8000)
    # Computed before tracing starts, so that the grader's peak memory does not mask growth.
    [result] = task.create_runner(grader)(AnswerBatch([long_answer]), None)
    monkeypatch.setattr(Grader, "load", lambda *_: grader)
    monkeypatch.setattr(type(task), "create_runner", lambda *_: lambda batch, _: [result])
    peaks = []
    for row_count in (1, 20, 200):
        tracemalloc.start()
        with Job(task, model_directory, tmp_path / name) as job:
            job.run(Answer(str(n), "oak" + " " * 8000) for n in range(row_count))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 500_000
