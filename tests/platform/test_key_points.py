import pytest

from rubricate.platform.key_points import MAX_KEY_POINTS, KeyPoint, extract_key_points


def extract_texts(question, reference):
    return [key_point.text for key_point in extract_key_points(question, [reference])]


@pytest.mark.parametrize(
    ("question", "reference", "expected"),
    [
        ("Why?", "", []),
        (
            "Why?",
            "Ice is less dense. Dense things sink.",
            ["Ice is less dense", "Dense things sink"],
        ),
        ("Name two noble gases.", "helium and neon", ["helium", "neon"]),
        (
            "What are the states?",
            "The states are solid, liquid and gas.",
            ["solid", "liquid", "gas"],
        ),
        ("Name one noble gas.", "helium, neon or argon", ["helium, neon or argon"]),
        ("Who wrote it?", "Marx and Engels", ["Marx and Engels"]),
        ("What are the limits?", "3 and 5 metres", ["3 and 5 metres"]),
        ("Order them by size.", "cell, tissue and organ", ["cell, tissue and organ"]),
        (
            "Compare them.",
            "Copper conducts heat well, but wood is a good insulator.",
            ["Copper conducts heat well", "wood is a good insulator"],
        ),
        (
            "How does it work?",
            "It takes the first card, compares the two values, and then swaps the smaller card.",
            ["It takes the first card", "compares the two values", "swaps the smaller card"],
        ),
        (
            "What is it?",
            "The range is the gap between the largest value and the smallest value is zero",
            ["The range is the gap between the largest value and the smallest value is zero"],
        ),
        (
            "Compare them.",
            "Mitosis\n- makes two cells\n- keeps every chromosome\nMeiosis:\n1. makes four cells",
            [
                "Mitosis: makes two cells",
                "Mitosis: keeps every chromosome",
                "Meiosis: makes four cells",
            ],
        ),
        ("Why?", "a) heat rises b) cold air sinks", ["heat rises", "cold air sinks"]),
        ("Trace it.", "Step 1: x is 4 Step 2: y is 9", ["Step 1: x is 4", "Step 2: y is 9"]),
        (
            "Why?",
            "The wire is heated by the current that flows through its\nnarrowest part",
            ["The wire is heated by the current that flows through its narrowest part"],
        ),
        ("How fast?", "The speed is constant. 2.5 m/s.", ["The speed is constant; 2.5 m/s"]),
        ("Is it safe?", "No. The wire is bare.", ["No; The wire is bare"]),
        ("Why?", "The oak is old. It grew for years.", ["The oak is old; It grew for years"]),
        ("How?", "Run main.py with a char[]", ["Run main.py with a char[]"]),
        (
            "Why do metals conduct heat?",
            "Metals conduct heat. Free electrons carry energy (2 points). For example, copper "
            "has many. Note: accept a diagram.",
            ["Free electrons carry energy"],
        ),
        (
            "Which is faster, the red car or the blue car?",
            "The red car is faster. The slope of its graph is steeper.",
            ["The red car is faster", "The slope of its graph is steeper"],
        ),
        ("Why do metals conduct heat?", "Metals conduct heat.", ["Metals conduct heat"]),
        ("?", "水变成气体。气体向上运动。", ["水变成气体", "气体向上运动"]),
        ("?", "∅", ["∅"]),
    ],
)
def test_extract_key_points_splits_reference(question, reference, expected):
    assert extract_texts(question, reference) == expected


def test_extract_key_points_treats_references_as_alternatives():
    assert extract_key_points("Name one.", ["speech | religion", "P(a | b)"]) == [
        KeyPoint("speech", ("religion", "P(a | b)"))
    ]
    references = [
        "Warm air rises quickly. Water vapour forms clouds.",
        "Clouds come from vapour. Hot air rises.",
        "Convection",
    ]
    assert [key_point.alternatives for key_point in extract_key_points("Why?", references)] == [
        ("Hot air rises", "Convection"),
        ("Clouds come from vapour", "Convection"),
    ]


def test_extract_key_points_merges_long_reference_without_dropping_text():
    sentences = [f"Sample {number} weighs {number} grams" for number in range(500)]
    texts = extract_texts("Why?", ". ".join(sentences))
    assert len(texts) == MAX_KEY_POINTS
    assert "; ".join(texts).split("; ") == sentences
