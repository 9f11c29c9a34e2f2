"""Whether the writer asserts a statement, judged from cue words within a bounded window."""

import re
from collections.abc import Sequence

from rubricate.models.verification.numbers.tokens import Kind, Token
from rubricate.models.verification.rejection import ATTRIBUTION_PATTERN, RETRACTION_PATTERN
from rubricate.platform.text.words import is_negation

WINDOW_TOKEN_COUNT = 16

CLAUSE_CONNECTIVES = frozenset(["and", "but", "because", "so", "while", "whereas", "since", "bc"])
_CONDITION_PATTERN = re.compile(
    r"\b(?:if|unless|whenever|until|maybe|let's|assum\w+|example|instance|such as|suggest\w*"
    r"|recommend\w*|instead)\b|e\.g"
)
_MODAL_PATTERN = re.compile(
    r"\b(?:would|could|should|might|may|will|must|needs?|try|^when|\w+'(?:d|ll))\b"
)


def get_preceding_tokens(tokens: Sequence[Token], index: int) -> Sequence[Token]:
    """Return the tokens before `index` that are in its sentence and in the window."""
    start = index
    while start > max(index - WINDOW_TOKEN_COUNT, 0):
        if tokens[start - 1].kind is Kind.SENTENCE_END:
            break
        start -= 1
    return tokens[start:index]


def get_following_tokens(tokens: Sequence[Token], index: int) -> Sequence[Token]:
    """Return the tokens from `index` that are in its sentence and in the window."""
    window = tokens[index : index + WINDOW_TOKEN_COUNT]
    ends = (offset for offset, token in enumerate(window) if token.kind is Kind.SENTENCE_END)
    return window[: next(ends, len(window))]


def is_clause_boundary(token: Token) -> bool:
    return token.kind in (Kind.SEPARATOR, Kind.SENTENCE_END) or token.text in CLAUSE_CONNECTIVES


def is_rejected(tokens: Sequence[Token], start: int, end: int) -> bool:
    """Return whether `tokens[start:end]` is negated, attributed to others, asked or retracted."""
    preceding = get_preceding_tokens(tokens, start)
    for token in reversed(preceding):
        if is_clause_boundary(token):
            break
        if is_negation(token.text.replace("’", "'")):
            return True
    # In "Some say 7, but 20 / 5 = 4", the attribution ends at the contrast.
    if ATTRIBUTION_PATTERN.search(f" {join_tokens(preceding)} ".rpartition(" but ")[2]):
        return True
    sentence_end = end + len(get_following_tokens(tokens, end))
    if sentence_end < len(tokens) and tokens[sentence_end].text == "?":
        return True
    return bool(RETRACTION_PATTERN.search(join_tokens(tokens[end : end + WINDOW_TOKEN_COUNT])))


def is_hypothetical(tokens: Sequence[Token], index: int) -> bool:
    """Return whether the token at `index` is in a condition, prediction, proposal or example."""
    before = join_tokens(get_preceding_tokens(tokens, index))
    sentence = f"{before} {join_tokens(get_following_tokens(tokens, index))}"
    return bool(_MODAL_PATTERN.search(before) or _CONDITION_PATTERN.search(sentence))


def join_tokens(tokens: Sequence[Token]) -> str:
    return " ".join(token.text for token in tokens).replace("’", "'")
