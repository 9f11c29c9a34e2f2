"""The multi-scale member's loss, scale selection and trainable top layer."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from rubricate import Grader, Rubric
from rubricate.models.config import ESSAY_CONFIG
from rubricate.models.encoders.tokenization import TokenizedText
from rubricate.models.members.essay import model_selection, multiscale, multiscale_training
from rubricate.models.members.essay.encoding import EncodedEssay
from rubricate.models.members.essay.multiscale_member import MultiScaleMember
from rubricate.models.members.essay.network import LossWeights, compute_essay_loss
from rubricate.models.members.essay.top_layer import TrainableTopLayer
from rubricate.models.serialization import MAIN_ENCODER
from rubricate.models.target_encoding import OrdinalTargetEncoder
from rubricate.models.training_data import TrainingContext
from rubricate.platform.splitting import Split


def build_context(encoder, essays, levels, split):
    """Return a context whose inputs are the already encoded `essays`, on a scale of 0 to 4."""
    return TrainingContext(
        data=SimpleNamespace(
            target_encoder=OrdinalTargetEncoder(Rubric(levels=list(range(5)))),
            targets=(levels[:, None] - np.arange(4)).clip(0, 1),
        ),
        inputs=SimpleNamespace(
            encode_answers=lambda: essays,
            extractors={MAIN_ENCODER: SimpleNamespace(encoder=encoder)},
        ),
        splits=[split],
        config=ESSAY_CONFIG,
        seed=0,
        progress=None,
    )


def test_essay_loss_terms_match_paper():
    scores, targets = torch.tensor([1.0, 3.0, 2.0]), torch.tensor([2.0, 1.0, 2.0])
    losses = [
        float(compute_essay_loss(scores, targets, LossWeights(*one_hot)))
        for one_hot in np.eye(3).tolist()
    ]
    # Two pairs are inverted, by 2 and by 1, and a tied pair is 1 apart.
    assert losses == pytest.approx([5 / 3, 1 - 9 / (14**0.5 * 3), 4 / 3])


def test_model_selection_keeps_informative_scale(float_encoder, monkeypatch):
    """The level is the contrast of adjacent 10-token segments, which cancels over 20 tokens."""
    monkeypatch.setattr(model_selection, "SCALES", (10, 20))
    monkeypatch.setattr(multiscale_training, "MIN_EPOCHS", 8)
    rng, hidden_size = torch.Generator().manual_seed(0), float_encoder.hidden_size
    levels = torch.rand(200, generator=rng) * 4
    tokens, essays = TokenizedText([0] * 40, []), []
    for level in levels:
        states = torch.randn(40, hidden_size, generator=rng)
        states[:, :4] = (level - 2) * torch.tensor([1.0, -1, 0, 0]).repeat_interleave(10)[:, None]
        essays.append(EncodedEssay("", tokens, states, hidden_size, torch.zeros(hidden_size)))
    split = Split(np.arange(140), np.arange(140, 200))
    member, output = MultiScaleMember.fit_predict_oof(
        build_context(float_encoder, essays, levels.numpy(), split)
    )
    oof_scores = output.raw_scores[140:]
    assert 10 in member.model.config.scales
    assert member.model.predict_levels(essays[140:]) == pytest.approx(oof_scores, abs=1e-4)
    assert np.corrcoef(oof_scores, levels[140:])[0, 1] > 0.5


def test_top_layer_encodes_segments_independently(float_encoder):
    top_layer, ids = TrainableTopLayer(float_encoder), list(range(10, 100))
    original, edited = (
        top_layer(TokenizedText(token_ids, []), [30]).segments[30]
        for token_ids in (ids, ids[:60] + ids[:30])
    )
    assert torch.allclose(original[:2], edited[:2], atol=1e-5)
    assert torch.allclose(edited[0], edited[2], atol=1e-5)
    assert not torch.allclose(original[2], edited[2], atol=1e-5)


def test_essay_paper_preset_trains_only_top_layer(
    train_essays, float_encoder, tiny_encoder, tmp_path, monkeypatch
):
    short_essays = sorted(train_essays, key=lambda essay: len(essay.text))[:8]
    monkeypatch.setattr(multiscale_training, "MAX_EPOCHS", 2)
    monkeypatch.setattr(multiscale, "MAX_UNCHECKPOINTED_TOKENS", 90)
    grader = Grader.train(short_essays, preset="essay-paper", encoder=tiny_encoder, device="cpu")
    grader.save(tmp_path / "model")
    loaded = Grader.load(tmp_path / "model", "cpu")
    original_weights = float_encoder.model.state_dict()

    def find_changed_weights(encoder):
        weights = encoder.model.state_dict()
        return {name for name in weights if not weights[name].equal(original_weights[name])}

    scorer = loaded._model.ensembles[0].get_member(MultiScaleMember).model.scorers[0]
    changed_names = find_changed_weights(scorer.top_layer.encoder)
    assert changed_names
    assert all(name.startswith("encoder.layer.1.") for name in changed_names)
    assert not find_changed_weights(loaded._model.encoder)
    [explanation], [grade] = loaded.explain(train_essays[:1]), grader.grade(train_essays[:1])
    assert explanation.value == pytest.approx(grade.expected_level, abs=1e-4)
    assert explanation.completeness_error < 1e-3
