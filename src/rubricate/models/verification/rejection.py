"""Cue words which show that a writer only considers a statement, and then rejects it."""

import re

CONTEXT_CHARACTER_COUNT = 60

ATTRIBUTION_PATTERN = re.compile(
    r"\b(?:at first|first thought|originally|initially|thought|mistaken?(?:ly)?|wrong(?:ly)?"
    r"|incorrect(?:ly)?|false|error|tempting|guess(?:ed)?|suppose|pretend|imagine|instead of"
    r"|rather than|(?:might|may|could) (?:say|think|argue|write|get|believe|claim|seem|look)"
    r"|(?<!\bi )(?<!\bwe )(?<!\bi would )(?:says?|said|thinks|claim(?:s|ed)|wrote|writes|believes)"
    r"|(?:people|some|others|they|students) (?:think|believe|claim))\b"
)
RETRACTION_PATTERN = re.compile(
    r"\b(?:wrong|incorrect|false|mistake|error|impossible|contradiction|disagree|"
    r"oops|wait|i meant?"
    r"|(?:not|\w+n'?t) (?:be )?(?:right|true|correct|possible|the case|make sense)"
    r"|but (?:\w+ ){0,3}(?:actually|really)|no (?:, )?(?:actually|sorry))\b"
)
_SENTENCE_END_PATTERN = re.compile(r"[.?!]\s")


def is_rejected_statement(text: str, start: int, end: int) -> bool:
    """Return whether `text[start:end]` has an attribution cue, and also a retraction cue.

    Either alone is common in assertions: "the article says", "the wrong terminal".
    """
    before = _SENTENCE_END_PATTERN.split(text[max(start - CONTEXT_CHARACTER_COUNT, 0) : start])[-1]
    statement = (before + text[start:end]).lower().replace("’", "'")
    after = text[end : end + CONTEXT_CHARACTER_COUNT].lower().replace("’", "'")
    attribution = ATTRIBUTION_PATTERN.search(statement)
    if attribution is None:
        return False
    if RETRACTION_PATTERN.fullmatch(attribution[0]):
        # One word is both cues only in a phrase such as "it is wrong to say that".
        return bool(re.match(r" (?:to \w+|that)\b", statement[attribution.end() :]))
    return bool(RETRACTION_PATTERN.search(statement[attribution.end() :] + after))
