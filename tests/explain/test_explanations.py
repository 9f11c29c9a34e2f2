"""Attributions, phrases, contrasts and faithfulness, on the session's tiny grader."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from bs4 import BeautifulSoup
from hypothesis import given, settings
from hypothesis import strategies as st

from rubricate import Grader, Method, RubricateError
from rubricate.explain import attribution
from rubricate.explain.attributors import encoder_heads
from rubricate.explain.explainer import Explainer
from rubricate.explain.faithfulness import compute_rank_agreement
from rubricate.explain.methods.registry import ATTRIBUTION_METHODS, MethodDefinition
from rubricate.explain.phrases import find_phrases
from rubricate.models.devices import CPU_PROFILE
from rubricate.models.members.encoder_heads import EncoderHeadsMember
from rubricate.models.members.head_ensemble import HeadEnsemble
from rubricate.models.members.ordinal_head import OrdinalHead
from rubricate.platform.text.words import delete_spans, split_words

HEIGHT_ANSWER = "The oak grew faster because it is taller."
RATE_ANSWER = "The birch grew 4 feet per year, but the oak grew only 2 feet per year."
EDGE_CASE_TEXTS = [
    "é 🌳  grew <mask> </s> 3.5",
    "a<b <!-- c <b>d</b> taller",
    "I don't know",
    "???",
    "",
    RATE_ANSWER * 8,
]


def sum_contributions(explanation):
    parts = [*explanation.phrases, *explanation.features]
    return explanation.baseline + sum(part.weight for part in parts)


def find_phrase_texts(text, **weights_by_word):
    words = split_words(text)
    weights = np.array([weights_by_word.get(word.normalized, 0.0) for word in words])
    word_ranges = find_phrases(text, words, weights)
    return [text[words[indices[0]].start : words[indices[-1]].end] for indices in word_ranges]


def randomize_heads(model, head_count):
    """Return a copy of a single-ensemble model whose heads are untrained."""
    [ensemble] = model.ensembles
    head_ensembles = {
        name: HeadEnsemble.create_untrained(heads.extractor, heads.target_encoder, head_count)
        for name, heads in ensemble.get_member(EncoderHeadsMember).head_ensembles.items()
    }
    return replace(model, ensembles=[ensemble.replace_member(EncoderHeadsMember(head_ensembles))])


def compute_encoder_word_weights(model, answers):
    member_index = model.ensembles[0].member_names.index(EncoderHeadsMember.name)
    attributions = Explainer(model).attribute(model.predict_details(answers), Method(steps=8))
    return [attribution.by_word[:, member_index] for attribution in attributions]


@pytest.mark.parametrize(
    "method", ["states", "states:mask", "embeddings", "embeddings:pad", "embeddings:zero"]
)
def test_contributions_sum_to_expected_level(grader, method):
    texts = [HEIGHT_ANSWER, RATE_ANSWER, *EDGE_CASE_TEXTS]
    explanations = grader.explain(texts, method=method)
    for explanation, grade in zip(explanations, grader.grade(texts), strict=True):
        assert (explanation.label, explanation.value) == (grade.label, grade.expected_level)
        distance = max(abs(explanation.value - explanation.baseline), 0.1)
        error = abs(sum_contributions(explanation) - explanation.value)
        assert error <= 0.051 * distance or not explanation.reliable
        assert error < 0.1


def test_member_contributions_track_weighted_member_predictions(grader):
    weights = grader.summary.scorecards[0].weights
    first, second = grader.explain([HEIGHT_ANSWER, RATE_ANSWER])
    for member in ("forest", "xgboost"):
        first_level, second_level = (
            explanation.grade.votes[member].expected_level for explanation in (first, second)
        )
        difference = second.members[member] - first.members[member]
        assert difference == pytest.approx(weights[member] * (second_level - first_level), abs=1e-5)
    for phrase in second.phrases:
        assert sum(phrase.members.values()) == pytest.approx(phrase.weight)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    st.lists(
        st.sampled_from([*RATE_ANSWER.split(), *EDGE_CASE_TEXTS[:4], "not", "\n"])
        | st.text(max_size=4)
    )
)
def test_phrases_are_disjoint_substrings_sorted_by_magnitude(grader, fragments):
    text = " ".join(fragments)
    [explanation] = grader.explain([text])
    assert "".join(segment for segment, _ in explanation.split_at_phrases()) == text
    magnitudes = [abs(phrase.weight) for phrase in explanation.phrases]
    assert magnitudes == pytest.approx(sorted(magnitudes, reverse=True))
    json.dumps(explanation.to_dict(), allow_nan=False)


def test_discriminative_phrase_ranks_first(grader):
    [explanation] = grader.explain([RATE_ANSWER])
    assert explanation.phrases[0].weight > 0
    assert any("per year" in phrase.text for phrase in explanation.phrases[:2])
    assert any(factor.kind == "absent" for factor in explanation.features)


def test_find_phrases_keeps_negation_with_its_scope():
    assert find_phrase_texts("The oak is not taller.", taller=1) == ["not taller"]
    assert find_phrase_texts("It didn't grow any faster, I think", faster=1) == [
        "didn't grow any faster"
    ]
    assert find_phrase_texts("The birch is fast but the oak is not", oak=1) == ["oak is not"]


def test_find_phrases_skips_stop_words_but_keeps_names_and_numbers():
    assert find_phrase_texts("it is the", the=1) == []
    assert find_phrase_texts("I pick tree A, of course", a=1, tree=0.1) == ["tree A"]
    assert find_phrase_texts("it grew -3.5 feet", **{"-3.5": 1, "feet": 1}) == ["-3.5 feet"]


def test_unconverged_integration_is_unreliable_and_default_adds_steps(grader, answers, monkeypatch):
    monkeypatch.setattr(attribution, "MAX_COMPLETENESS_ERROR", 0.005)
    explanations = grader.explain(answers[:30], method=Method(steps=2))
    assert not all(explanation.reliable for explanation in explanations)
    monkeypatch.setattr(encoder_heads, "DEFAULT_STEPS", 2)
    assert all(explanation.reliable for explanation in grader.explain(answers[:30]))


def test_explanation_is_independent_of_batch(grader):
    [unbatched] = grader.explain([RATE_ANSWER])
    batched = grader.explain([HEIGHT_ANSWER, RATE_ANSWER, RATE_ANSWER * 3])[1]
    assert np.array(unbatched.words) == pytest.approx(np.array(batched.words), abs=1e-4)


@pytest.mark.parametrize("method", ["states", "embeddings"])
def test_forward_pass_size_stays_within_token_budget(grader, monkeypatch, method):
    token_counts = []
    original_forward = OrdinalHead.forward

    def record_forward(head, projected, *args, **kwargs):
        token_counts.append(projected.shape[:-1].numel())
        return original_forward(head, projected, *args, **kwargs)

    monkeypatch.setattr(OrdinalHead, "forward", record_forward)
    grader.explain([RATE_ANSWER] * 20, method=f"{method}:40")
    assert 0 < max(token_counts) <= CPU_PROFILE.head_attribution_tokens


def test_registered_attribution_method_explains_answer(grader, monkeypatch):
    def attribute_uniformly(batch, method):
        """Divide the target's difference from the baseline equally among the words."""
        difference = (batch.forward(batch.inputs) - batch.forward(batch.baselines)).item()
        token_counts = np.bincount(batch.token_to_word)
        return torch.from_numpy(difference / len(token_counts) / token_counts[batch.token_to_word])

    definition = MethodDefinition(attribute_uniformly, "states", ("mean",), batches_answers=False)
    monkeypatch.setitem(ATTRIBUTION_METHODS, "uniform", definition)
    texts = [HEIGHT_ANSWER, RATE_ANSWER]
    for explanation in grader.explain(texts, method="uniform"):
        assert explanation.method == "uniform:mean"
        assert sum_contributions(explanation) == pytest.approx(explanation.value, abs=1e-4)
        word_weight = explanation.members["encoder"] / len(explanation.words)
        assert word_weight != 0
        assert explanation.phrases
        for phrase in explanation.phrases:
            expected_weight = word_weight * len(split_words(phrase.text))
            assert phrase.members["encoder"] == pytest.approx(expected_weight)


def test_contrast_explains_subgrade_and_level_pairs(grader):
    [subgrade_contrast] = grader.explain(HEIGHT_ANSWER, against="1b")
    assert subgrade_contrast.target == "1A rather than 1B"
    assert "taller" in subgrade_contrast.phrases[0].text
    assert sum_contributions(subgrade_contrast) == pytest.approx(subgrade_contrast.value, abs=0.05)
    [level_contrast] = grader.explain(RATE_ANSWER, against="runner-up")
    assert level_contrast.target == "3 rather than 2"
    with pytest.raises(RubricateError, match="Unknown label"):
        grader.explain(HEIGHT_ANSWER, against="9")


def test_deletion_changes_label_and_is_minimal(grader):
    [explanation] = grader.explain(RATE_ANSWER, deletion=True)
    spans = explanation.deletion.spans
    assert grader.grade(explanation.deletion.remaining)[0].label == explanation.deletion.label
    assert explanation.deletion.label != explanation.label
    partial_deletions = [delete_spans(RATE_ANSWER, set(spans) - {span}) for span in spans]
    assert {grade.label for grade in grader.grade(partial_deletions)} == {explanation.label}


def test_precedents_are_nearest_labeled_answers_excluding_query(grader, answers):
    duplicate = replace(answers[0], id="new")
    original_explanation, duplicate_explanation = grader.explain(
        [answers[0], duplicate], precedents=answers
    )
    assert answers[0].id not in [precedent.id for precedent in original_explanation.precedents]
    nearest = duplicate_explanation.precedents[0]
    assert (nearest.id, nearest.label) == (answers[0].id, "1A")


def test_overview_finds_characteristic_phrases_of_subgrade(grader, answers):
    overview = grader.overview(answers[:150])
    themes = [theme for theme in overview.themes if theme.label == "1A"][:3]
    assert any("tall" in wording for theme in themes for wording in theme.wordings)
    assert all(theme.count >= len(theme.examples) > 0 for theme in overview.themes)
    assert overview.importances[0].weight >= overview.importances[-1].weight > 0


def test_every_method_outperforms_random_ranking(grader, answers):
    top_level_answers = [answer for answer in answers if set(answer.marks.values()) == {"3"}][:8]
    *method_metrics, random_metrics = grader.compare_methods(top_level_answers)
    assert [metrics.method.split(":")[0] for metrics in method_metrics] == [
        *("states", "embeddings", "gradient", "occlusion", "leave one out")
    ]
    for metrics in method_metrics:
        assert metrics.comprehensiveness > random_metrics.comprehensiveness
        assert metrics.leave_one_out_agreement > random_metrics.leave_one_out_agreement


def test_attributions_change_when_heads_are_randomized(grader, answers):
    trained_weights = compute_encoder_word_weights(grader._model, answers[:40])
    random_weights = compute_encoder_word_weights(randomize_heads(grader._model, 4), answers[:40])
    assert abs(compute_rank_agreement(trained_weights, random_weights)) < 0.3


def test_externally_finetuned_encoder_gives_reliable_explanation(answers, tiny_encoder, tmp_path):
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(tiny_encoder)
    model = AutoModelForSequenceClassification.from_pretrained(tiny_encoder)
    batch = tokenizer([HEIGHT_ANSWER, RATE_ANSWER], padding=True, return_tensors="pt")
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    model(**batch, labels=torch.tensor([0, 1])).loss.backward()
    optimizer.step()
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    grader = Grader.train(answers[:40], encoder=tmp_path, layers=12)
    [explanation] = grader.explain(RATE_ANSWER, method="embeddings:pad")
    assert explanation.reliable
    assert explanation.members["encoder"]


def test_explanation_html_escapes_answer_markup(grader):
    text = EDGE_CASE_TEXTS[1] + "<script>alert(1)</script>"
    page = BeautifulSoup(grader.explain(text)[0]._repr_html_(), "html.parser")
    assert page.select_one(".answer").get_text() == text
    assert not page.select("script, b")


@pytest.mark.parametrize("method", ["lime", "states:zero", "gradient:50", "states:1"])
def test_method_parse_rejects_invalid_settings_with_hint(method):
    with pytest.raises(RubricateError, match=r"Use|Leave"):
        Method.parse(method)
