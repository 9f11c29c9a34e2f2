"""A small item about plants, and a provisional grader trained on it without labels."""

import pytest

from rubricate import Rubric


@pytest.fixture(scope="session")
def plant_rubric():
    return Rubric(
        question="What does a plant need to make its food?",
        references=[
            "Its leaves absorb energy from sunlight. Its roots take up water from the soil."
        ],
        levels=[
            {"label": "0", "description": "Gives nothing that a plant needs"},
            {"label": "1", "description": "Gives one need"},
            {"label": "2", "description": "Gives two needs"},
        ],
        criteria=[
            {
                "id": "light",
                "description": "The leaves absorb energy from sunlight",
                "hint": "Why might a plant die in a cupboard?",
            },
            {
                "id": "water",
                "description": "The roots take up water from the soil",
                "hint": "Why might a plant die in a desert?",
            },
        ],
        misconceptions=[
            {
                "id": "worms",
                "description": "Plants get their meals by eating worms",
                "hint": "Does a plant have a mouth?",
            }
        ],
    )


@pytest.fixture(scope="session")
def unlabeled_texts():
    light = ["Leaves absorb the sunlight for energy.", "It must absorb energy from sunlight."]
    water = ["Roots take water from the soil.", "It takes up water with its roots."]
    neither = ["It needs a nice pot.", "A gardener looks after it.", "Green paint.", ""]
    return [*light, *water, *neither, *(f"{first} {second}" for first in light for second in water)]


@pytest.fixture(scope="session")
def provisional_grader(unlabeled_texts, plant_rubric, tiny_encoder):
    from rubricate import Grader

    return Grader.train(unlabeled_texts, plant_rubric, encoder=tiny_encoder, device="cpu")


@pytest.fixture(scope="session")
def provisional_model_directory(provisional_grader, tmp_path_factory):
    directory = tmp_path_factory.mktemp("provisional") / "model"
    provisional_grader.save(directory)
    return directory
