import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rubricate import Rubric
from rubricate.models.preprocessing.preprocessor import TextPreprocessor

QUESTION = "What happens to the cell in salt water? Explain your answer."
TEXTS = [
    "The solution is hypertonic, so water leaves the cell by osmosis and it shrinks.",
    "Water moves out through the membrane, because the salt concentration is higher.",
    "The cell uses ATP and mRNA to make a soluble protein. It is so.",
] * 20
PREPROCESSOR = TextPreprocessor.fit(Rubric(question=QUESTION), TEXTS, TEXTS)
CORRECT_ANSWER = TEXTS[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Watre leaves by osmossis.", "Water leaves by osmosis."),
        ("the consentraton is higher", "the concentration is higher"),
        ("It leaves thecell.It shrinks", "It leaves the cell. It shrinks"),
        ("WATER LEAVES THROUGH THE MEMBRANE", "water leaves through the membrane"),
    ],
)
def test_preprocess_corrects_typos_to_item_vocabulary(text, expected):
    assert PREPROCESSOR.preprocess_text(text).text == expected


@pytest.mark.parametrize(
    "text",
    [
        "It is hypotonic.",
        "It uses ADP and tRNA.",
        "it uses adp and trna",
        "unsoluble",
        "Aa or AA",
        'it isn"t',
    ],
)
def test_preprocess_preserves_incorrect_term(text):
    assert PREPROCESSOR.preprocess_text(text).text == text


def test_preprocess_preserves_non_english_text():
    texts = ["La solución es hipertonica, por eso el agua sale de la célula."] * 40
    text = "Es hipotonica. Pienso mucho sobre otras cosas distintas cada mañana."
    assert TextPreprocessor.fit(Rubric(), texts, texts).preprocess_text(text).text == text


@pytest.mark.parametrize(
    "text",
    [
        f"{CORRECT_ANSWER} {CORRECT_ANSWER}",
        f"{CORRECT_ANSWER}\n{CORRECT_ANSWER}\n{CORRECT_ANSWER}",
        f"{QUESTION} {CORRECT_ANSWER}",
        f"{CORRECT_ANSWER} My grandmother lives near a beautiful town. We visit her every summer.",
    ],
)
def test_preprocess_removes_filler(text):
    assert PREPROCESSOR.preprocess_text(text).text.strip() == CORRECT_ANSWER


def test_preprocess_never_removes_entire_answer():
    for text in (QUESTION, "My grandmother lives near a beautiful town.", "1. Yes 2. No 3. Yes"):
        assert PREPROCESSOR.preprocess_text(text).text == text


FRAGMENTS = [
    *CORRECT_ANSWER.split(),
    "watre",
    "OSMOSIS",
    "thecell",
    ".",
    "\n",
    "(",
    "é🌳",
    "1)",
    CORRECT_ANSWER,
    "  ",
]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=4), max_size=12), st.sampled_from(" .")
)
def test_preprocessed_word_offsets_match_original_text(fragments, separator):
    text = separator.join(fragments)
    preprocessed = PREPROCESSOR.preprocess_text(text)
    starts = [word.start for word in preprocessed.words]
    assert starts == sorted(starts)
    assert bool(preprocessed.text) == bool(text)
    for word in preprocessed.words:
        original = text[word.start : word.end]
        assert original
        if word.normalized in ("hypertonic", "shrinks"):
            assert len(set(original.lower()) ^ set(word.normalized)) <= 4


def test_grade_is_invariant_to_duplication_and_typo(grader):
    text = "The birch grew faster because it gained more height each year."
    original, duplicated, misspelled = grader.grade(
        [text, f"{text} {text}", text.replace("height", "hieght")]
    )
    assert duplicated.expected_level == pytest.approx(original.expected_level, abs=1e-5)
    assert misspelled.expected_level == pytest.approx(original.expected_level, abs=1e-5)
    assert "repeats itself" in duplicated.review_reason


def test_off_topic_passage_is_excluded_and_flagged_for_review(grader):
    text = "The birch grew 3 feet each year. "
    off_topic = "My grandmother lives near a beautiful town. We visit her every summer holiday."
    [original], [extended] = grader.explain([text]), grader.explain([text + off_topic])
    assert extended.grade.expected_level == pytest.approx(original.grade.expected_level, abs=1e-5)
    assert "was not counted" in extended.grade.review_reason
    assert extended.phrases
    assert all(phrase.start < len(text) for phrase in extended.phrases)
