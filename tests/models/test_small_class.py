"""An exam with points and few marks. The answers are synthetic, and so are their marks."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from rubricate import Answer, Grader, Rubric, RubricateError, read_answers
from rubricate.models.planning import plan_ensembles
from rubricate.platform.dataset import build_labeled_examples
from rubricate.platform.example_data import EXAM_DIRECTORY
from rubricate.platform.results.grades import Grade, MemberPrediction
from rubricate.platform.results.summary import compute_oof_metrics

REFERENCE = "The leaves absorb energy from sunlight, and the roots take up water."


@pytest.fixture(scope="module")
def exam_rubric():
    return Rubric.load(EXAM_DIRECTORY / "rubric.yaml")


@pytest.fixture(scope="module")
def exam_answers():
    return read_answers(EXAM_DIRECTORY / "answers.csv")


@pytest.fixture(scope="module")
def exam_grader(exam_answers, exam_rubric, tiny_encoder):
    return Grader.train(exam_answers, exam_rubric, encoder=tiny_encoder, device="cpu")


@pytest.fixture(scope="module")
def exam_grades(exam_grader, exam_answers):
    return exam_grader.grade(exam_answers)


def remove_marks(answers):
    return [replace(answer, marks={}) for answer in answers]


def build_marked_answers(item, marks, **fields):
    return [
        Answer(f"{item}-{index}", f"answer {index}", item, {"rater": str(mark)}, **fields)
        for index, mark in enumerate(marks)
    ]


def plan_maxima(answers):
    [plan], warnings = plan_ensembles(answers, None, 0)
    return {item: rubric.top_points for item, rubric in plan.rubrics.items()}, warnings


def test_items_of_different_maxima_share_one_ensemble(exam_grader, exam_grades):
    [scorecard] = exam_grader.summary.scorecards
    assert list(scorecard.weights) == ["small_class", "encoder", "forest", "xgboost"]
    assert len({grade.max_points for grade in exam_grades}) > 2
    assert scorecard.within_item_r > 0.3


def test_grade_is_in_points_and_its_breakdown_adds_up(exam_grades, exam_rubric):
    for grade in exam_grades:
        assert grade.max_points == exam_rubric.for_item(grade.item).max_points
        assert 0 <= grade.interval[0] <= grade.points <= grade.interval[1] <= grade.max_points
        assert grade.points == float(grade.label)
        assert not any("expected_level" in column for column in grade.to_row())
        assert sum(part.points for part in grade.breakdown) == pytest.approx(grade.points)


def test_grades_are_flagged_by_expected_error(exam_grades):
    errors = {True: [], False: []}
    for grade in exam_grades:
        errors["expected error" in grade.review_reason].append(
            grade.expected_error / grade.max_points
        )
    assert max(errors[False]) < min(errors[True])


def test_explanation_is_in_points_and_complete(exam_grader, exam_answers):
    for explanation in exam_grader.explain(exam_answers[::25]):
        assert explanation.target == "expected points"
        assert explanation.value == pytest.approx(explanation.grade.expected_points)
        parts = [part.weight for part in (*explanation.phrases, *explanation.features)]
        assert explanation.baseline + sum(parts) == pytest.approx(explanation.value, abs=0.05)
        assert explanation.members["small_class"] != 0


def test_contrast_is_the_margin_over_the_midpoint(exam_grader, exam_answers):
    [explanation] = exam_grader.explain(exam_answers[:1], against="0")
    grade = explanation.grade
    assert explanation.target == f"{grade.label} rather than 0"
    assert explanation.value == pytest.approx(
        2 * grade.expected_points / grade.points - 1, abs=0.02
    )


def test_saved_grader_gives_the_same_grades_alone_or_in_a_batch(
    exam_grader, exam_answers, exam_grades, tmp_path
):
    exam_grader.save(tmp_path / "model")
    stored = "".join(path.read_text() for path in (tmp_path / "model").glob("panel-1/small*.json"))
    assert json.loads(stored) and "chloroplast" not in stored
    loaded = Grader.load(tmp_path / "model", "cpu")
    shutil.rmtree(tmp_path / "model")
    for answer, expected in zip(exam_answers[::20], exam_grades[::20], strict=True):
        [grade] = loaded.grade([answer])
        assert (grade.label, grade.breakdown) == (expected.label, expected.breakdown)
        assert grade.expected_points == pytest.approx(expected.expected_points, abs=1e-4)


@pytest.mark.parametrize("text", ["", "?", "🌳", "idk", "I don't know, sorry."])
def test_non_attempt_gets_little_and_can_be_explained(exam_grader, exam_answers, text):
    [explanation] = exam_grader.explain([text], item=exam_answers[0].item)
    assert explanation.grade.points <= 0.2 * explanation.grade.max_points


def test_few_harsh_marks_on_one_item_lower_the_other_items(exam_grader, exam_answers):
    unmarked = remove_marks(exam_answers)
    item = unmarked[0].item
    others = [answer for answer in unmarked if answer.item != item]
    means = []
    for mark in ("0", exam_grader.rubrics[item].labels[-1]):
        marked = [replace(answer, marks={"rater": mark}) for answer in unmarked[:6]]
        grader = exam_grader.refit(marked + unmarked[6:])
        assert grader.provisional and {answer.item for answer in marked} == {item}
        means.append(np.mean([g.expected_points / g.max_points for g in grader.grade(others)]))
    assert means[0] < means[1] - 0.05


def test_refit_extends_an_inferred_scale_but_not_a_stated_one(tiny_encoder):
    answers = build_marked_answers("q", [2, 4, 5, 6], reference=REFERENCE)
    more_answers = answers + build_marked_answers("q", [6.5], reference=REFERENCE)
    grader = Grader.train(answers, encoder=tiny_encoder)
    assert grader.refit(more_answers).rubrics["q"].max_points == 6.5
    with pytest.raises(RubricateError, match="from 0 to 5"):
        grader.refit(more_answers, rubric=Rubric(max_points=5))


def test_ticks_are_marks_that_follow_the_rubric():
    criteria = [{"id": "light", "description": "Light"}, {"id": "water", "description": "Water"}]
    answers = [
        Answer("1", "light", codes={"light": True, "water": False}),
        Answer("2", "only one criterion is coded", codes={"light": True}),
    ]
    for points in (2, 3.5):
        rubric = Rubric(max_points=6, criteria=[criteria[0] | {"points": points}, criteria[1]])
        [plan], _ = plan_ensembles(answers, rubric, 0)
        assert [example.answer.marks for example in plan.examples] == [{"ticks": f"{points:g}"}]


def test_items_never_borrow_a_scale():
    answers = build_marked_answers("a", [3, 15, 9]) + build_marked_answers("b", [16, 25, 7])
    maxima, warnings = plan_maxima(answers)
    assert maxima == {"a": 15, "b": 25}
    assert "15 for a, 25 for b" in warnings[0]
    assert plan_maxima([replace(a, max_points=30.0) for a in answers])[0] == {"a": 30, "b": 30}
    small = build_marked_answers("a", [0, 1, 1]) + build_marked_answers("b", [0, 2, 3])
    assert plan_maxima(small)[0] == {"a": 1, "b": 3}


@pytest.mark.parametrize(("marks", "expected_stride"), [([2, 5], 2), ([2, 4.5], 1), ([], 2)])
def test_labels_use_the_teachers_step(marks, expected_stride):
    answers = [*build_marked_answers("q", marks), Answer("u", "unmarked", "q")]
    [plan], _ = plan_ensembles(answers, Rubric(max_points=5, references=["Light."]), 0)
    assert plan.label_strides == {"q": expected_stride}


def test_suggestions_cover_the_exam_and_skip_marked_answers(exam_grader, exam_answers):
    indices = exam_grader.suggest(exam_answers, 15)
    assert len(set(indices)) == 15 and not any(exam_answers[index].marks for index in indices)
    assert len({exam_answers[index].item for index in indices}) >= 4
    assert exam_grader.suggest(exam_answers, 3) == indices[:3]


def test_estimate_counts_flagged_answers_and_needs_no_more_marks_than_those(
    exam_grader, exam_answers, exam_grades
):
    estimate = exam_grader.estimate_marks(exam_answers)
    pairs = zip(exam_answers, exam_grades, strict=True)
    flagged = [grade for a, grade in pairs if grade.review and not (a.marks or a.is_blank)]
    assert 0 < estimate.needed_count <= estimate.flagged_count == len(flagged)
    marked = [answer for answer in exam_answers if answer.marks]
    assert str(exam_grader.estimate_marks(marked)) == "Every answer has a mark."


def test_verdict_exposes_a_qwk_that_only_knows_which_item_is_easy():
    rubrics = dict.fromkeys("ab", Rubric(levels=range(11)))
    answers = build_marked_answers("a", [1, 2, 1, 2]) + build_marked_answers("b", [8, 9, 8, 9])
    grades = [
        Grade(
            a.id, a.item, label, label, None, 0, 1, False, "", {"m": MemberPrediction(label, 0)}, {}
        )
        for a, label in zip(answers, "11228899", strict=True)
    ]
    examples = build_labeled_examples(answers, rubrics, 0)
    metrics, _ = compute_oof_metrics(rubrics, examples, grades, {"m": 1})
    assert metrics.rows["vote"].qwk > 0.9 and metrics.within_item_r == pytest.approx(0)
    assert "check every grade" in metrics.verdict


def test_deduction_is_attributed_to_the_misconceptions_words(tiny_encoder):
    rubric = Rubric(
        criteria=[{"id": "light", "description": "Leaves absorb sunlight", "points": 4}],
        misconceptions=[{"id": "worms", "description": "Plants eat worms", "points": 2}],
    )
    text = "Leaves absorb sunlight. Plants eat worms."
    [explanation] = Grader.train([], rubric, encoder=tiny_encoder).explain([text])
    weights = [weight for _, _, weight in explanation.words]
    assert sum(weights[:3]) > 0 > sum(weights[3:])
    assert [part.points for part in explanation.grade.breakdown] == [4, -2]
