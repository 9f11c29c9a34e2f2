import pytest
from support.tiny_models import save_tiny_bert

from rubricate import Grader
from rubricate.models.members.encoder_heads import EncoderHeadsMember

TEXTS = ["The birch gained 4 feet each yaer 🌳, so it grew faster.", "\u0301", "\x7f"]


@pytest.fixture(scope="module")
def two_encoder_grader(answers, tiny_encoder, tmp_path_factory):
    """Its companion encoder has a different tokenizer from its main encoder."""
    texts = [answer.text for answer in answers]
    companion_directory = save_tiny_bert(tmp_path_factory.mktemp("companion"), texts)
    return Grader.train(
        answers[:100], encoder=tiny_encoder, sentence_encoder=companion_directory, device="cpu"
    )


def test_encoder_member_averages_both_encoders(two_encoder_grader, answers):
    [details] = two_encoder_grader._model.predict_details(answers[:1])
    assert details.get_encoding().token_count != details.get_encoding("companion").token_count
    head_ensembles = details.ensemble.get_member(EncoderHeadsMember).head_ensembles
    main_prediction, companion_prediction = (
        heads.predict([details.get_encoding(name)])[0] for name, heads in head_ensembles.items()
    )
    assert details.output.member_predictions[0] == pytest.approx(
        (main_prediction + companion_prediction) / 2
    )


def test_reloaded_model_gives_equal_grades(two_encoder_grader, tmp_path):
    two_encoder_grader.save(tmp_path / "model")
    assert Grader.load(tmp_path / "model", "cpu").grade(TEXTS) == two_encoder_grader.grade(TEXTS)


@pytest.mark.parametrize("method", ["states", "embeddings"])
def test_attributions_of_both_encoders_satisfy_completeness(two_encoder_grader, method):
    explanations = two_encoder_grader.explain(TEXTS, method=method)
    assert explanations[0].phrases
    assert all(explanation.reliable for explanation in explanations)
