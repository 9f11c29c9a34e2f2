"""Diagnoses, purposes and revisions, on a synthetic exam with points."""

import csv
from dataclasses import replace

import pytest
from fastapi.testclient import TestClient

from rubricate import (
    Answer,
    Grader,
    Rubric,
    RubricateError,
    add_comment,
    summarize_class,
    write_feedback,
)
from rubricate.app.api.routes import make_api
from rubricate.feedback.entailment import ClaimChecker
from rubricate.models.model import GradingModel
from rubricate.platform.io.feedback_writers import format_student_copy
from rubricate.platform.results.grades import Conflict, Verdict

TOTAL = "The distance of the whole ride is 60 km"
SPEED = "Her average speed is 60 / 3 = 20 km per hour"
WRONG_SPEED = "Her average speed is 60 / 3 = 25 km per hour"
TILT = "The axis of the planet is tilted"
DAYS = "Daylight lasts for more hours in that season"
EXAM = Rubric(
    max_points=4,
    items={
        "ride": Rubric(
            question="A cyclist rides 30 km in 1 hour, and 30 km in 2 hours. How fast is she?",
            criteria=[
                {"id": "total", "description": TOTAL, "points": 1},
                {"id": "speed", "description": SPEED, "points": 3},
            ],
        ),
        "summer": Rubric(question="Why is summer warm?", references=[f"{TILT}. {DAYS}."]),
    },
)


@pytest.fixture(scope="module")
def exam_grader(tiny_encoder):
    answers = [Answer("1", TOTAL, "ride"), Answer("1", TILT, "summer")]
    return Grader.train(answers, EXAM, encoder=tiny_encoder, device="cpu")


def draft_marked_answer(grader, item, text, label, **options):
    return grader.feedback([text], item=item, labels=[label], **options)[0]


def test_wrong_calculation_is_quoted_named_and_meets_no_criterion(exam_grader):
    text = f"{TOTAL}. {WRONG_SPEED}."
    draft = draft_marked_answer(exam_grader, "ride", text, "1")
    [error] = draft.diagnosis.wrong
    assert (error.error, text[error.start : error.end]) == ("arithmetic", WRONG_SPEED)
    assert f"Check this division: “{WRONG_SPEED}”" in draft.message
    assert "20" not in draft.message
    assert (draft.strength, draft.diagnosis.missing) == (TOTAL, ())
    for findings in (draft.criteria, exam_grader.criteria([text], item="ride")[0]):
        assert [finding.met for finding in findings] == [True, False]


def test_missing_key_point_gets_a_topic_in_practice_and_is_stated_in_an_exam(exam_grader):
    practice = draft_marked_answer(exam_grader, "summer", DAYS, "2")
    assert [finding.met for finding in practice.criteria] == [False, True]
    assert [gap.description for gap in practice.diagnosis.missing] == [TILT]
    assert "says more about the axis" in practice.message
    assert "tilt" not in practice.message
    exam = draft_marked_answer(exam_grader, "summer", DAYS, "2", purpose="exam")
    assert exam.message.startswith("You earned 2 out of 4.")
    assert f"not earned (0 of 2): {TILT}." in exam.message
    assert f"Earned (2 of 2): {DAYS}." in exam.message


def test_exam_follows_the_teachers_exact_points_and_ticks(exam_grader):
    answer = Answer("1", TOTAL, "ride", codes={"total": False, "speed": True})
    [draft] = exam_grader.feedback([answer], labels=["3"], purpose="exam")
    assert [(part.id, part.points) for part in draft.breakdown] == [("total", 0), ("speed", 3)]
    assert [gap.key for gap in draft.diagnosis.missing] == ["total"]
    assert not draft.strength
    assert draft_marked_answer(exam_grader, "ride", TOTAL, "1.3", purpose="exam").points == 1.3


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [({"purpose": "test"}, "Unknown purpose"), ({"purpose": "exam", "reword": max}, "never sent")],
)
def test_invalid_purpose_is_refused(exam_grader, options, expected_message):
    with pytest.raises(RubricateError, match=expected_message):
        exam_grader.feedback([TOTAL], item="ride", **options)


def test_explanation_names_the_missing_idea(exam_grader):
    empty, full = exam_grader.explain(["I do not know.", f"{TILT}. {DAYS}."], item="summer")
    assert (set(empty.missing), full.missing) == ({TILT, DAYS}, ())
    assert f"Missing:</strong> {TILT}" in empty.to_html()


def test_contradiction_below_the_top_level_is_quoted_and_not_praised(exam_grader, monkeypatch):
    def predict_entailment(pairs):
        return [(0.0, float("upright" in first + second)) for first, second in pairs]

    checker = ClaimChecker(predict_entailment, finds_errors=True)
    monkeypatch.setattr(ClaimChecker, "from_model", lambda *_: checker)
    statement = "The axis of the planet is upright"
    draft = draft_marked_answer(exam_grader, "summer", f"{statement}. {DAYS}.", "2")
    assert [(error.key, error.quote) for error in draft.diagnosis.wrong] == [(TILT, statement)]
    assert f"may not be right: “{statement}”" in draft.message
    assert not draft.strength


def test_opposite_reply_to_a_yes_or_no_question_is_a_wrong_conclusion(exam_grader):
    rubric = Rubric(question="Is it nearer in summer?", references=[f"No. {TILT}."])
    wrong, right = (
        draft_marked_answer(exam_grader, "summer", text, "0", rubric=rubric).diagnosis.wrong
        for text in ("Yes, it is nearer.", "No, it is bigger.")
    )
    assert ([error.error for error in wrong], right) == (["conclusion"], ())


def test_verdicts_supply_evidence_that_the_matcher_lacks(exam_grader, monkeypatch):
    text = "We lean sunward. Nights get longer."
    verdicts = (
        Verdict("key_point_1", TILT, "stated", text[:15], 0, 15),
        Verdict("key_point_2", DAYS, "contradicted", text[17:34], 17, 34),
    )

    [details] = exam_grader._model.predict_details([Answer("1", text, "summer")])
    details = replace(details, grade=replace(details.grade, verdicts=verdicts))
    monkeypatch.setattr(GradingModel, "predict_details", lambda *_: [details])
    draft = draft_marked_answer(exam_grader, "summer", text, "2", purpose="exam")
    assert [observation.quote for observation in draft.diagnosis.right] == ["We lean sunward"]
    assert f"You wrote “Nights get longer”. Expected instead: {DAYS}." in draft.message


def test_suspected_contradiction_is_not_told_to_the_student(exam_grader, monkeypatch):
    [details] = exam_grader._model.predict_details([Answer("1", f"{TILT}. {DAYS}.", "summer")])
    conflict = Conflict("contradiction", TILT, 0, len(TILT), DAYS, "", 0.6, "flagged", 0)
    details = replace(details, grade=replace(details.grade, conflicts=(conflict,)))
    monkeypatch.setattr(GradingModel, "predict_details", lambda *_: [details])
    [draft] = exam_grader.feedback([details.answer])
    assert not draft.diagnosis.wrong
    assert TILT not in draft.message


def test_revision_that_adds_an_error_is_not_credited(exam_grader):
    note = exam_grader.improvements(SPEED, f"{TOTAL}. {WRONG_SPEED}.", item="ride")
    assert f"needs checking: “{WRONG_SPEED}”" in note
    assert f"putting back, “{SPEED}”" in note
    assert "filled a gap" not in note


def test_sheets_and_saved_copy_keep_the_warning(exam_grader, tmp_path):
    answers = [Answer("ann", TOTAL, "ride"), Answer("ann", DAYS, "summer")]
    drafts = exam_grader.feedback(answers, labels=["1", None], purpose="exam")
    assert [draft.review for draft in drafts] == [False, True]
    assert "provisional" in drafts[1].message
    write_feedback(drafts, tmp_path / "sheets.html", exam_grader.rubrics)
    page = (tmp_path / "sheets.html").read_text()
    assert f'<p class="words flag">{drafts[1].notice}</p>' in page
    assert f"Provisional total: {1 + drafts[1].points:g} out of 8" in page
    copy = format_student_copy("Why?", drafts)
    assert all(part in copy for part in ("Why?", TOTAL, DAYS, "unsure about this one"))


def test_comment_is_offered_for_the_same_diagnosis_and_saved_with_the_rubric(exam_grader, tmp_path):
    texts = [f"{TOTAL}. {WRONG_SPEED}.", f"{TOTAL}. So 60 / 3 = 15.", TOTAL, f"{TOTAL}. {SPEED}."]
    options = {"item": "ride", "labels": ["1", "1", "1", "4"]}
    drafts = exam_grader.feedback(texts, **options)
    rubric = add_comment(EXAM, drafts[0], "Multiply back to check.")
    rubric = add_comment(rubric, drafts[2], "Go on to the speed.")
    rubric = add_comment(rubric, drafts[3], "Neat!")
    assert rubric.without_comments() == EXAM
    rubric.save(tmp_path / "rubric.yaml")
    offered = exam_grader.feedback(texts, rubric=Rubric.load(tmp_path / "rubric.yaml"), **options)
    assert [draft.comments for draft in offered] == [
        ("Multiply back to check.",),
        ("Multiply back to check.",),
        ("Go on to the speed.",),
        ("Neat!",),
    ]
    assert [draft.message for draft in offered] == [draft.message for draft in drafts]


def test_class_summary_counts_gaps_errors_and_unforeseen_claims(exam_grader):
    texts = ["We orbit closer to the sun.", "Our orbit is closer.", DAYS, f"{TILT}. {DAYS}.", ""]
    drafts = exam_grader.feedback(texts, item="summer", labels=["0", "0", "2", "4", "0"])
    drafts += exam_grader.feedback([WRONG_SPEED, "60 / 3 = 15"], item="ride", labels=["0", "0"])
    summer, ride = summarize_class(drafts, exam_grader.rubrics)
    assert summer.label_counts == {"0": 3, "2": 1, "4": 1}
    assert [(gap.kind, gap.description, gap.count) for gap in summer.gaps] == [
        ("criterion", TILT, 3),
        ("criterion", DAYS, 2),
        ("unforeseen", "Mentions: orbit, closer", 2),
    ]
    assert summer.gaps[-1].examples == tuple(texts[:2])
    [error] = [gap for gap in ride.gaps if gap.kind == "error"]
    assert (error.id, error.examples) == ("arithmetic", (WRONG_SPEED, "60 / 3 = 15"))


def test_http_takes_marks_comments_and_purpose_and_returns_a_summary(exam_grader):
    request = {
        "item": "ride",
        "answers": [{"text": TOTAL, "label": "1"}],
        "purpose": "exam",
        "comments": [{"text": "Go on.", "missing": ["speed"]}],
        "summary": True,
    }
    with TestClient(make_api(exam_grader), base_url="http://localhost") as client:
        body = client.post("/feedback", json=request).json()
        request["answers"][0]["label"] = "9"
        assert "from 0 to 4" in client.post("/feedback", json=request).json()["detail"]
    [draft] = body["results"]
    assert draft["message"].startswith("You earned 1 out of 4.")
    assert draft["comments"] == ["Go on."]
    assert [gap["id"] for gap in body["summary"][0]["gaps"]] == ["speed"]


def test_commands_keep_a_comment_and_grade_once(exam_grader, run_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    graded_texts, map_predictions = [], GradingModel.map_predictions

    def record_predictions(model, function, answers, *arguments):
        graded_texts.extend(answer.text for answer in answers)
        return map_predictions(model, function, answers, *arguments)

    monkeypatch.setattr(GradingModel, "map_predictions", record_predictions)
    exam_grader.save("model")
    (tmp_path / "new.csv").write_text(f"id,item,text\na,summer,{DAYS}\nb,summer,{DAYS}!\n")
    (tmp_path / "grades.csv").write_text("id,item,label\na,summer,1.5\nb,summer,2\n")
    command = ("feedback", "model", "new.csv", "--grades", "grades.csv", "--purpose", "exam")

    def draft_rows(name, *options):
        assert run_cli(*command, "--out", name, *options).code == 0
        with (tmp_path / name).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    rows = draft_rows("first.csv")
    assert graded_texts.count(DAYS) == 1
    assert "1.5 out of 4" in rows[0]["message"]
    assert "no comments" in run_cli("comments", "first.csv", "--out", "bank.yaml").err
    rows[1]["comment"] = "Look at a globe."
    with (tmp_path / "first.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    assert run_cli("comments", "first.csv", "--out", "bank.yaml").code == 0
    rows = draft_rows("second.csv", "--rubric", "bank.yaml")
    assert [row["offered_comments"] for row in rows] == ["Look at a globe."] * 2
