"""Integration test with the pretrained sentence encoder and entailment model (downloads both)."""

from rubricate import Grader
from rubricate.models.criteria.embedders import SENTENCE_ENCODER
from rubricate.models.encoders.entailment import ENTAILMENT_MODEL

TEXTS = [
    "Its foliage soaks up energy from the sun.",
    "Its foliage doesn't soak up energy from the sun.",
    "sunlight",
]


def test_paraphrase_matches_and_saved_model_is_self_contained(
    provisional_grader, plant_rubric, tiny_encoder, tmp_path
):
    grader = Grader.train(
        [],
        plant_rubric,
        encoder=tiny_encoder,
        sentence_encoder=SENTENCE_ENCODER,
        entailment_model=ENTAILMENT_MODEL,
    )
    results = grader.criteria(TEXTS)
    assert [findings[0].met for findings in results] == [True, False, False]
    assert not provisional_grader.criteria(TEXTS)[0][0].met

    tree_rubric = plant_rubric.with_changes(
        criteria=[{"id": "c", "description": "The birch grew faster than the oak"}]
    )
    claims = ["So the birch grew faster.", "The oak grew faster. It is taller than the birch."]
    assert [
        (finding.met, finding.denied) for finding, _ in grader.criteria(claims, rubric=tree_rubric)
    ] == [
        (True, False),
        (False, True),
    ]

    grader.save(tmp_path / "model")
    weight_paths = (tmp_path / "model" / "criteria").glob("*/model.safetensors")
    assert {p.parent.name for p in weight_paths} == {"sentences", "entailment", "verification"}
    assert Grader.load(tmp_path / "model").criteria(TEXTS) == results
