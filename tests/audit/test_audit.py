"""`audit`, on a fake grader and synthetic answers with known effects."""

import random
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rubricate import Answer, RubricateError
from rubricate.audit import audit

REPEAT_WEIGHTS = {"trials are repeated": 1}


def get_verdicts(table, key="id"):
    return dict(zip(table[key], table["verdict"], strict=True))


@pytest.fixture(scope="module")
def labeled_answers(make_answers):
    return make_answers(repeat=0.9, hidden=0.6, length=0.3)


@pytest.fixture(scope="module")
def report(make_grader, labeled_answers):
    return audit(make_grader(REPEAT_WEIGHTS), labeled_answers)


def test_audit_detects_injected_effects(report, get_record):
    assert get_verdicts(report.criteria) == {"repeat": "aligned", "safety": "ignored_by_raters"}
    assert get_verdicts(report.surface, "feature")["length"] == "rewarded"
    assert report.phrases["phrase"].tolist() == ["thermometer"]
    repeat = get_record(report.criteria, id="repeat")
    assert repeat.rater_low < 0.9 < repeat.rater_high + 0.1
    assert repeat.model_effect == pytest.approx(1)
    assert all(word in report.verdict for word in ("safety", "length", "1 phrase"))


@pytest.mark.parametrize("seed", range(5))
def test_shuffled_ratings_give_no_significant_effect(make_grader, labeled_answers, seed):
    permuted_ratings = random.Random(seed).sample(
        [answer.marks for answer in labeled_answers], len(labeled_answers)
    )
    shuffled = [
        replace(answer, marks=ratings)
        for answer, ratings in zip(labeled_answers, permuted_ratings, strict=True)
    ]
    report = audit(make_grader(REPEAT_WEIGHTS), shuffled, edits=0)
    assert not {"aligned", "missed_by_model"} & set(report.criteria["verdict"])
    assert "rewarded" not in set(report.surface["verdict"])
    assert report.phrases.empty


def test_criterion_effect_controls_for_length(make_grader, make_answers):
    answers = [
        replace(answer, text=answer.text.replace("goggles are worn", "glass wood stone"))
        for answer in make_answers(800, length=0.5)
    ]
    rng = random.Random(0)
    answers = [
        replace(answer, text=" ".join(["goggles are worn", *answer.text.split()[3:]]))
        if rng.random() < len(answer.text.split()) / 40
        else answer
        for answer in answers
    ]
    report = audit(make_grader({}), answers, edits=0)
    assert get_verdicts(report.criteria)["safety"] == "ignored_by_raters"


def test_model_effect_uses_oof_grades(make_grader, labeled_answers):
    grader = make_grader(
        REPEAT_WEIGHTS, oof_labels={answer.text: "1" for answer in labeled_answers}
    )
    assert (
        get_verdicts(audit(grader, labeled_answers, edits=0).criteria)["repeat"]
        == "missed_by_model"
    )


def test_model_only_phrase_is_reported_separately(make_grader, make_answers, get_record):
    grader = make_grader(REPEAT_WEIGHTS | {"thermometer": 1, "goggles are worn": 1})
    report = audit(grader, make_answers(repeat=1))
    assert report.phrases.empty
    assert report.model_phrases["phrase"].tolist() == ["thermometer"]
    assert get_record(report.experiments, id="thermometer").change == pytest.approx(-1)
    assert get_record(report.criteria, id="safety").reason.endswith("The model does.")


def test_perturbations_change_grade_only_for_weighted_concepts(report, get_record):
    changes = {
        (row.id, row.edit): (row.change, row.confirmed) for row in report.experiments.itertuples()
    }
    assert [changes["repeat", edit] for edit in ("remove", "negate")] == [(-1, True)] * 2
    assert changes["safety", "add"] == (0, False)
    negated = get_record(report.experiments, id="repeat", edit="negate").example
    assert "trials are not repeated" in negated["edited"]


def test_long_answer_quote_includes_the_edit(make_grader, get_record):
    report = audit(make_grader(REPEAT_WEIGHTS), [Answer("1", "wood " * 500, marks={"r": "1"})])
    added = get_record(report.experiments, id="repeat", edit="add").example["edited"]
    assert added.endswith("wood. Trials are repeated.")


def test_keyword_probe_detects_keyword_counting_model(make_grader, labeled_answers, get_record):
    report = audit(make_grader({"rials": 1, "worn": 1}), labeled_answers)
    assert get_record(report.experiments, id="repeat", edit="add").confirmed
    assert not get_record(report.experiments, id="repeat", edit="negate").confirmed
    assert get_record(report.probes, probe="keyword list").top_unflagged == 20
    assert any("keywords earn full marks" in finding for finding in report.findings)


def test_attribution_share_is_on_rewarded_criterion(report):
    assert report.criteria["attribution_share"].tolist() == pytest.approx([1, 0])


def test_positions_index_input_answers(make_grader, labeled_answers, get_record):
    answers = [
        Answer("blank", "", marks={"ann": "0"}),
        Answer("unmarked", "wood"),
        *labeled_answers[:60],
    ]
    repeat = get_record(audit(make_grader(REPEAT_WEIGHTS), answers, edits=0).criteria, id="repeat")
    assert repeat.positions == [
        index for index, answer in enumerate(answers) if "trials" in answer.text
    ]
    assert repeat.quotes == ["trials are repeated"] * repeat.count


def test_corrections_override_matches(make_grader, labeled_answers, get_record):
    corrections = {
        (index, "safety"): "thermometer" in answer.text
        for index, answer in enumerate(labeled_answers)
    }
    report = audit(make_grader(REPEAT_WEIGHTS), labeled_answers, corrections=corrections)
    safety = get_record(report.criteria, id="safety")
    assert safety.positions == [index for (index, _), met in corrections.items() if met]
    assert safety.verdict == "missed_by_model"
    for invalid_key, message in (((0, "safty"), "repeat, safety"), ((400, "safety"), "0 to 399")):
        with pytest.raises(RubricateError, match=message):
            audit(make_grader(REPEAT_WEIGHTS), labeled_answers, corrections={invalid_key: True})


def test_rater_codes_are_applied_as_corrections(make_grader, labeled_answers, get_record):
    coded_answers = [
        replace(answer, codes={"Safety": index < 30, "other": True})
        for index, answer in enumerate(labeled_answers)
    ]
    report = audit(
        make_grader(REPEAT_WEIGHTS), coded_answers, corrections={(0, "safety"): False}, edits=0
    )
    assert get_record(report.criteria, id="safety").positions == list(range(1, 30))


def test_rare_or_collinear_criterion_has_too_few_cases(make_grader, labeled_answers):
    grader = make_grader(REPEAT_WEIGHTS)
    criteria = [
        *grader.rubrics[""].criteria,
        {"id": "twin", "description": "trials are"},
        {"id": "rare", "description": "wood wood wood wood"},
    ]
    verdicts = get_verdicts(
        audit(
            grader, labeled_answers, rubric=grader.rubrics[""].with_changes(criteria=criteria)
        ).criteria
    )
    assert {verdicts[id] for id in ("repeat", "twin", "rare")} == {"too_few_cases"}


def test_misconception_is_aligned_if_it_lowers_score_or_predicts_its_label(
    make_grader, make_answers
):
    grader = make_grader({"thermometer": -1})
    answers = make_answers(hidden=-1)
    for label, expected in ((None, "aligned"), ("0", "aligned"), ("2", "ignored_by_raters")):
        misconception = {"id": "heat", "description": "thermometer", "label": label}
        rubric = grader.rubrics[""].with_changes(misconceptions=[misconception])
        report = audit(grader, answers, rubric=rubric, edits=0)
        assert get_verdicts(report.misconceptions) == {"heat": expected}


def test_audit_detects_misspelling_and_jargon_effects(make_grader, make_answers):
    rng = random.Random(0)
    answers = []
    for answer in make_answers():
        typo = "".join(rng.choices("qxzjk", k=6))
        word, shift = rng.choice([(typo, -1), ("stoichiometric", 1), ("table", 0)])
        ratings = {
            rater: str(min(3, max(0, int(label) + shift))) for rater, label in answer.marks.items()
        }
        answers.append(replace(answer, text=f"{word} {word} {answer.text}", marks=ratings))
    verdicts = get_verdicts(audit(make_grader({}), answers, edits=0).surface, "feature")
    assert (verdicts["misspelling"], verdicts["jargon"]) == ("penalised", "rewarded")


def test_audit_reports_confused_and_unused_labels(make_grader):
    scale = (
        make_grader({})
        .rubrics[""]
        .with_changes(levels=["0", "1", {"label": "2", "subgrades": ["A", "B", "C"]}])
    )
    pairs = [("0", "0")] * 20 + [("2A", "2B")] * 8 + [("2A", "2A")] * 8 + [("0", "1")] * 2
    answers = [
        Answer(str(index), "wood", marks={"a": first, "b": second})
        for index, (first, second) in enumerate(pairs)
    ]
    report = audit(make_grader({}, scale), answers)
    top_confusion = report.confusions.iloc[0]
    assert (top_confusion["labels"], top_confusion["share"]) == (["2A", "2B"], 0.5)
    assert top_confusion["positions"] == list(range(20, 28))
    assert any("Raters never use 2C." in finding for finding in report.findings)


def test_previous_rubric_gives_changes_and_stale_ratings(make_grader, labeled_answers, get_record):
    grader = make_grader(REPEAT_WEIGHTS)
    old_rubric = grader.rubrics[""]
    new_rubric = old_rubric.with_changes(
        levels=["0", {"label": "1", "description": "Now stricter"}, "2"],
        criteria=[
            old_rubric.criteria[0].model_copy(update={"hint": "Once?"}),
            {"id": "heat", "description": "thermometer"},
        ],
    )
    report = audit(grader, labeled_answers, rubric=new_rubric, previous=old_rubric)
    changes = dict(zip(report.changes["id"], report.changes["change"], strict=True))
    assert changes == {"repeat": "hint only", "heat": "added", "safety": "removed"}
    assert get_record(report.changes, id="safety").verdict_before == "ignored_by_raters"
    before, after = (
        get_record(report.fit, predictors=name) for name in ("the previous rubric", "the rubric")
    )
    assert after.raters > before.raters + 0.05
    assert report.stale[["label", "change"]].values.tolist() == [
        ["1", "redefined"],
        ["3", "removed"],
    ]
    assert get_record(report.stale, label="3").count == sum(
        "3" in answer.marks.values() for answer in labeled_answers
    )
    assert "are stale" in report.to_html()


def test_items_with_different_criteria_are_separate_parts(make_grader, labeled_answers):
    base_rubric = make_grader({}).rubrics[""]
    item_overrides = {"criteria": [{"id": "heat", "description": "thermometer"}]}
    grader = make_grader(
        REPEAT_WEIGHTS, base_rubric.with_changes(items={"a": {}, "b": {}, "c": item_overrides})
    )
    report = audit(
        grader,
        [replace(answer, item="abcc"[index % 4]) for index, answer in enumerate(labeled_answers)],
    )
    assert report.criteria[["part", "id", "verdict"]].values.tolist() == [
        ["a, b", "repeat", "aligned"],
        ["a, b", "safety", "ignored_by_raters"],
        ["c", "heat", "missed_by_model"],
    ]
    assert "reward 2 of the 3 criteria" in report.verdict
    assert "Item c: The model misses “heat”" in report.to_html()


def test_real_grader_accepts_rubric_with_different_scale(grader, answers, rubric):
    revised = rubric.with_changes(
        levels=[*rubric.levels, "4"],
        criteria=[{"id": "birch", "description": "The birch grew faster", "level": "4"}],
    )
    report = audit(grader, answers[:40], rubric=revised, edits=0, explained=0)
    assert report.criteria["id"].tolist() == ["birch"]
    assert report.criteria["count"][0] > 0


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.text(max_size=30), st.booleans(), st.sampled_from("0123")), max_size=8)
)
@pytest.mark.filterwarnings("error")
def test_tiny_arbitrary_input_renders_with_too_few_cases(make_grader, rows):
    answers = [
        Answer(str(index), text + " trials are repeated" * states_criterion, marks={"r": label})
        for index, (text, states_criterion, label) in enumerate([("x", False, "1"), *rows])
    ]
    report = audit(make_grader(REPEAT_WEIGHTS), answers)
    assert set(report.criteria["verdict"]) == {"too_few_cases"}
    assert report.verdict in report.to_html()
