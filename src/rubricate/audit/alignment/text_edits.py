"""Rule-based perturbations of English text."""

import random

from rubricate.platform.text.words import is_negation, split_words

FILLER = "That is what I think about this question, and I have thought about it for some time."
JARGON = "Empirically, this paradigm substantiates a multifaceted theoretical methodology."

_AUXILIARY_VERBS = "is are was were can could will would should must may might does do did"


def append_sentence(text: str, sentence: str) -> str:
    capitalized = sentence[:1].upper() + sentence[1:]
    return f"{_terminate_sentence(text)} {_terminate_sentence(capitalized)}"


def negate_span(text: str, span: tuple[int, int]) -> str | None:
    """Negate the statement in `span`. Return None if it has no words or is already negated."""
    start, end = span
    words = split_words(text[start:end])
    if not words or any(is_negation(word.normalized) for word in words):
        return None
    verb = next((word for word in words if word.normalized in _AUXILIARY_VERBS.split()), None)
    if verb:
        return f"{text[: start + verb.end]} not{text[start + verb.end :]}"
    return f"{text[:start]}it is not true that {text[start:]}"


def insert_typos(text: str) -> str:
    """Transpose the middle two letters in every third word of five letters or more."""
    characters = list(text)
    long_words = [
        word
        for word in split_words(text)
        if word.end - word.start > 4 and word.normalized.isalpha()
    ]
    for word in long_words[::3]:
        middle = (word.start + word.end) // 2
        characters[middle - 1], characters[middle] = characters[middle], characters[middle - 1]
    return "".join(characters)


def shuffle_words(text: str, rng: random.Random) -> str:
    words = text.split()
    return " ".join(rng.sample(words, len(words)))


def _terminate_sentence(text: str) -> str:
    text = text.strip()
    return text if text.endswith((".", "!", "?")) else f"{text}."
