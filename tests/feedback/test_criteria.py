import random
from dataclasses import replace

import pytest

from rubricate import Answer, Grader, RubricateError, read_answers

LIGHT = "The leaves absorb energy from sunlight."


def find_met_quotes(grader, text, **options):
    [findings] = grader.criteria([text], **options)
    return {finding.id: finding.quote for finding in findings if finding.met}


def test_criteria_returns_finding_with_exact_quote_per_concept(provisional_grader):
    text = "é 🌳 I like cats.  1. The roots take up water from the soil 2. dogs </s> bark"
    [findings] = provisional_grader.criteria([text])
    assert [(finding.id, finding.kind, finding.met) for finding in findings] == [
        ("light", "criterion", False),
        ("water", "criterion", True),
        ("worms", "misconception", False),
    ]
    assert findings[1].quote == "The roots take up water from the soil"
    assert all(text[finding.start : finding.end] == finding.quote for finding in findings)


def test_misspelled_statement_matches_and_is_quoted_verbatim(provisional_grader):
    assert find_met_quotes(provisional_grader, "the leavse absrob enrgy from sunlite") == {
        "light": "the leavse absrob enrgy from sunlite"
    }


@pytest.mark.parametrize(
    "text",
    [
        "The leaves do not absorb energy from sunlight.",
        "The leaves never get energy from sunlight.",
        "It is not true that the leaves absorb energy from sunlight.",
        "I don't think the leaves absorb energy from sunlight",
        "sunlight",
        "energy leaves sunlight absorb soil roots water",
        "",
        "?!",
    ],
)
def test_negation_or_keyword_list_does_not_match(provisional_grader, text):
    assert find_met_quotes(provisional_grader, text) == {}


def test_denial_is_reported_only_for_negated_clause(provisional_grader):
    text = "The leaves do not absorb energy from sunlight, but the roots take up water from soil."
    [(light, water, _)] = provisional_grader.criteria([text])
    assert (light.met, light.denied, water.met, water.denied) == (False, True, True, False)


def test_confusable_criteria_are_distinguished(provisional_grader, plant_rubric):
    confusable_rubric = plant_rubric.with_changes(
        criteria=[
            {
                "id": "amount",
                "description": "You need to know how much vinegar was used in each cup",
            },
            {
                "id": "type",
                "description": "You need to know what type of vinegar was used in each cup",
            },
        ]
    )
    text = "I need to know how much vinegar was used in each cup."
    assert list(find_met_quotes(provisional_grader, text, rubric=confusable_rubric)) == ["amount"]


def test_findings_are_independent_of_batch(provisional_model_directory, unlabeled_texts):
    [single_findings] = Grader.load(provisional_model_directory).criteria([LIGHT])
    batch_findings = Grader.load(provisional_model_directory).criteria([*unlabeled_texts, LIGHT])[
        -1
    ]
    assert [finding.probability for finding in single_findings] == pytest.approx(
        [finding.probability for finding in batch_findings], abs=1e-5
    )


def test_edited_rubric_needs_retraining_only_if_scale_changes(provisional_grader, plant_rubric):
    edited_rubric = plant_rubric.with_changes(
        criteria=[{"id": "air", "description": "Carbon dioxide enters by pores"}]
    )
    assert list(
        find_met_quotes(
            provisional_grader, "Carbon dioxide enters by the pores.", rubric=edited_rubric
        )
    ) == ["air"]
    with pytest.raises(RubricateError, match="needs training again"):
        provisional_grader.criteria([LIGHT], rubric=plant_rubric.with_changes(levels=["0", "1"]))


def test_trees_use_criterion_features_and_attributions_sum_to_value(
    plant_rubric, unlabeled_texts, tiny_encoder
):
    # Only a scale with subgrades gives a provisional grader trees.
    rubric = plant_rubric.with_changes(levels=["0", {"label": "1", "subgrades": ["A", "B"]}, "2"])
    grader = Grader.train(unlabeled_texts, rubric, encoder=tiny_encoder, device="cpu")
    [explanation] = grader.explain([f"{LIGHT} The roots take up water from the soil."])
    assert explanation.shap[0].name in ("level implied by the rubric", "criteria stated")
    attribution_sum = sum(part.weight for part in (*explanation.phrases, *explanation.features))
    assert explanation.baseline + attribution_sum == pytest.approx(explanation.value, abs=0.05)


PARAPHRASE = "It catches sunshine for energy."


def generate_answers():
    """Yield (answer, states_light). Half of the answers paraphrase the light criterion."""
    fillers = ["My aunt has a fern.", "We saw this on Monday.", "It is green.", "Pots help."]
    for index in range(48):
        states_light = index % 2 == 0
        filler = " ".join(random.Random(index).sample(fillers, 2))
        yield Answer(str(index), f"{filler} {PARAPHRASE * states_light} Row {index}."), states_light


@pytest.mark.parametrize("source", ["marks", "codes"])
def test_labels_and_codes_fit_adjustment_for_unseen_paraphrase(
    provisional_grader, source, tmp_path
):
    answers = [
        replace(answer, marks={"r": str(int(states_light))})
        if source == "marks"
        else replace(answer, codes={"Light": states_light})
        for answer, states_light in generate_answers()
    ]
    provisional_grader.refit(answers).save(tmp_path / "model")
    fitted_grader = Grader.load(tmp_path / "model")
    assert (
        find_met_quotes(fitted_grader, PARAPHRASE, learned=False)
        == find_met_quotes(provisional_grader, PARAPHRASE)
        == {}
    )
    assert list(find_met_quotes(fitted_grader, PARAPHRASE)) == ["light"]
    assert find_met_quotes(fitted_grader, "My aunt has a fern.") == {}


@pytest.mark.parametrize(
    "table",
    [
        "Excerpt Copy,Code: Needs\\light Applied,Code: Needs\\light Weight,Code: water Applied\n"
        "a,True,3,False\nb,False,,False\n",
        "text,criterion: light,criterion: water\na,1,0\nb,no,no\n",
        'text,codes\na,light\nb,none\nc,"light, water"\n',
    ],
)
def test_codes_are_read_from_columns_or_list(table, tmp_path):
    (tmp_path / "coded.csv").write_text(table)
    first, second, *_ = read_answers(tmp_path / "coded.csv")
    assert first.codes == {"light": True, "water": False}
    assert second.codes == {"light": False, "water": False}


def test_invalid_code_error_names_row(tmp_path):
    (tmp_path / "coded.csv").write_text("text,code: light\na,true\nb,perhaps\n")
    with pytest.raises(RubricateError, match=r"3.*'perhaps'.*true or false"):
        read_answers(tmp_path / "coded.csv")
