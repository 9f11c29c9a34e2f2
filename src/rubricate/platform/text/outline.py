"""Segmentation of edited text, such as a reference answer, into sentences under headings."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import regex

from rubricate.platform.text.clauses import split_sentences

MAX_LABEL_WORD_COUNT = 4
MIN_WRAPPED_LINE_LENGTH = 50

_BULLET_PATTERN = regex.compile(
    r"[•▪●○◦‣·] ?|[-*–]+(?: |(?=\p{L}))|(?:\d{1,2}|[a-h])\. |\(?(?:\d{1,2}|[a-h]|[iv]{1,4})\.?\) ?"
)
_INLINE_BULLET_PATTERN = regex.compile(r"[•▪●○◦‣]|(?<= )\(?[a-h]\) ")
_BRACKET_PATTERN = regex.compile(r"(?!\([1-9]\))[(\[](?:[^()\[\]]|\([^()]*+\))*+[)\]]")
_LABEL_PATTERN = regex.compile(r"(\p{L}[\p{L}\d .-]{0,40}?) ?:(?!\d|/) ?(?=\S)")
_NUMBERED_LABEL_PATTERN = regex.compile(r"((?:\p{L}+ ){1,3})\w*\d\w*: ")
_SENTENCE_TAIL_PATTERN = regex.compile(r"[^\s.;。！？]*")


class Sentence(NamedTuple):
    text: str
    heading: str
    """The line that introduces its list, or the label before a colon on its own line."""
    starts_line: bool


def mask_brackets(text: str) -> str:
    """Replace bracketed text with as many letters, so that no pattern matches inside it."""
    return _BRACKET_PATTERN.sub(lambda match: f"({'x' * (len(match[0]) - 2)})", text)


def split_outline(text: str) -> list[Sentence]:
    """Return the sentences and list entries of `text`, without their list markers."""
    sentences: list[Sentence] = []
    lines = list(_iter_lines(text))
    heading, was_bullet = "", False
    for (line, is_bullet), (next_line, precedes_bullet) in pairwise([*lines, ("", False)]):
        if was_bullet and not is_bullet:
            heading = ""
        was_bullet = is_bullet
        texts = _split_line(line)
        is_title = precedes_bullet and not is_bullet and len(line.split()) <= MAX_LABEL_WORD_COUNT
        is_heading = bool(texts and next_line) and (
            line[-1] == ":" or (is_title and line[-1] != ".")
        )
        next_heading = texts.pop().rstrip(": ") if is_heading else heading
        label = _LABEL_PATTERN.match(texts[0]) if texts and len(lines) > 1 else None
        if label and len(label[1].split()) <= MAX_LABEL_WORD_COUNT:
            heading, texts[0] = label[1], texts[0][label.end() :]
        sentences += [Sentence(text, heading, not index) for index, text in enumerate(texts)]
        heading = next_heading
    return sentences


def _iter_lines(text: str) -> Iterator[tuple[str, bool]]:
    """Yield each line, with any wrapped continuation, and whether it had a list marker."""
    has_letter_markers = "a) " in text and "b) " in text
    text = _INLINE_BULLET_PATTERN.sub(
        lambda match: "\n• " if has_letter_markers or len(match[0]) == 1 else match[0], text
    )
    # A list on one line: "Step 1: ... Step 2: ...".
    if label := _NUMBERED_LABEL_PATTERN.match(text):
        text = regex.sub(rf" (?={label[1]}\w{{1,12}}: )", "\n", text)
    parts: list[str] = []
    is_bullet = False
    for line in (" ".join(line.split()) for line in [*text.splitlines(), ""]):
        bullet = _BULLET_PATTERN.match(line)
        if parts and (bullet or not _is_continuation(parts[-1], line)):
            yield " ".join(parts), is_bullet
            parts = []
        if not parts:
            is_bullet = bool(bullet)
        if content := line[bullet.end() if bullet else 0 :]:
            parts.append(content)


def _is_continuation(previous_line: str, line: str) -> bool:
    if line and (line[0] == "=" or previous_line.endswith((",", "=", " +", " *"))):
        return True
    is_unfinished = len(previous_line) >= MIN_WRAPPED_LINE_LENGTH and previous_line[-1] not in ".:;"
    return (line[:1].islower() or line[:1] == "(") and is_unfinished


def _split_line(line: str) -> list[str]:
    """Unlike `split_sentence_texts`, keep brackets, `main.py`, `n!` and a final `char[]` whole."""
    spans: list[list[int]] = []
    masked_line = mask_brackets(line)
    for words in split_sentences(masked_line):
        start = words[0].start
        while start and line[start - 1] in "([\"“'‘_#&\\":
            start -= 1
        tail = _SENTENCE_TAIL_PATTERN.match(masked_line, words[-1].end)
        end = tail.end() if tail else words[-1].end
        if spans and line[spans[-1][1] : start] in ("", ".", ";") and not line[start].isupper():
            spans[-1][1] = end
        else:
            spans.append([start, end])
    return [line[start:end] for start, end in spans]
