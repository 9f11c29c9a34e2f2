import pytest

from rubricate import Rubric
from rubricate.feedback.grammar import split_statements
from rubricate.feedback.topics import find_topic


@pytest.mark.parametrize(
    ("text", "expected_statements"),
    [
        ("The oak got 30 feet but the birch got 20.", ["The oak got 30 feet", "the birch got 20"]),
        ("It is between the bulb and the battery.", ["It is between the bulb and the battery"]),
        ("If it rains, the road is wet.", ["If it rains, the road is wet"]),
        ("It needs light, water and air.", ["It needs light, water and air"]),
        ("It has issues that also in trees arise.", ["It has issues that also in trees arise"]),
        ("It absorbs light and makes sugar.", ["It absorbs light and makes sugar"]),
    ],
)
def test_statements_are_whole_clauses(text, expected_statements):
    assert [text[start:end] for start, end in split_statements(text)] == expected_statements


@pytest.mark.parametrize(
    ("question", "description", "expected_topic"),
    [
        ("Why is the lamp on?", "The lamp is in a closed loop with a cell", "the kind of loop"),
        ("Why is summer warm?", "The axis of the planet is tilted", "the axis"),
        ("Why does a kettle hum?", "The kettle vibrates", "the kettle"),
        ("Why is it dark?", "The roof is made of thick black slate tiles", "the roof"),
        ("Give an advantage of trains.", "Advantage: they use less fuel", "the advantage"),
        # The rest would name the answer.
        ("Name two modes.", "Sharding: it needs an index, and splits the big tables", None),
        ("Which organelle makes energy?", "The mitochondria burn sugar with oxygen", None),
        ("Which is faster, a hare or a dog?", "The hare is faster", None),
        ("Why is the lamp off?", "It is cut off by the gap", None),
    ],
)
def test_topic_points_to_a_criterion_without_its_claim(question, description, expected_topic):
    rubric = Rubric(question=question, criteria=[{"id": "a", "description": description}])
    topic = find_topic(description, rubric, "I am not sure")
    assert (topic and topic.text) == expected_topic
