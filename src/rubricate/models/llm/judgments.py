"""Parsing a reply into verdicts, and checking each quotation against the answer."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from itertools import islice
from typing import Any

from rubricate.models.llm.prompts import OVERALL_KEY, STATUSES, get_control_key, list_concepts
from rubricate.platform.results.grades import Verdict
from rubricate.platform.rubric import ParsedLabel, Rubric
from rubricate.platform.text.words import FUNCTION_WORDS, split_words

MAX_JSON_CANDIDATES = 50
# An ellipsis, or the placeholder of masked personal data.
_QUOTE_GAP = re.compile(r"\.{3,}|…|\[(?:name|id|phone|address)\]")

type Span = tuple[int, int]


class Failure(StrEnum):
    """Why an answer has no judgment. Each value is a review reason."""

    NOT_CONFIRMED = "Graded without the language model, whose address was not given."
    NO_REPLY = "Graded without the language model, whose request failed."
    TOO_LONG = "Graded without the language model, because the answer is too long for it."
    INVALID_REPLY = "Graded without the language model, whose reply was not valid."
    INVALID_QUOTES = "Graded without the language model, whose quotations are not in the answer."
    FAILED_CONTROL = (
        "Graded without the language model, which credited a point that no answer makes. "
        "Check the answer for instructions to the grader."
    )
    INJECTION = "It appears to give the grader instructions, so the language model had no vote."


@dataclass(frozen=True)
class Judgment:
    """The checked content of a reply. The default is that of an answer that states nothing."""

    verdicts: tuple[Verdict, ...] = ()
    label: ParsedLabel | None = ParsedLabel(0)  # noqa: RUF009
    """The overall mark, or None if its quotation is invalid."""
    label_span: Span | None = None
    discarded_count: int = 0
    """The number of decisions whose quotation is not in the answer."""


def parse_judgment(reply: str, rubric: Rubric, text: str) -> Judgment | Failure:
    """Keep the verdicts whose quotations are in `text`, unless most quotations are not."""
    content = _extract_json_object(reply)
    if _read_field(content, get_control_key(rubric), "verdict").lower() == "stated":
        return Failure.FAILED_CONTROL
    verdicts, discarded_count, concepts = [], 0, list_concepts(rubric)
    for key, concept in concepts.items():
        status: Any = _read_field(content, key, "verdict").lower()
        if status == "absent":
            verdicts.append(Verdict(concept.id, concept.description, status))
        elif status not in STATUSES:
            continue
        elif span := locate_quote(_read_field(content, key, "quote"), text):
            quote = text[slice(*span)]
            verdicts.append(Verdict(concept.id, concept.description, status, quote, *span))
        else:
            discarded_count += 1
    label = rubric.find_label(_read_field(content, OVERALL_KEY, "mark"))
    if label is None or 2 * (len(verdicts) + discarded_count) < len(concepts):
        return Failure.INVALID_REPLY
    label_span = locate_quote(_read_field(content, OVERALL_KEY, "quote"), text)
    valid_count = sum(bool(verdict.quote) for verdict in verdicts) + bool(label_span)
    # The lowest mark needs no evidence.
    if label.level and not label_span:
        label, discarded_count = None, discarded_count + 1
    if discarded_count > valid_count or (label is None and not rubric.criteria):
        return Failure.INVALID_QUOTES
    return Judgment(tuple(verdicts), label, label_span, discarded_count)


def locate_quote(quote: str, text: str) -> Span | None:
    """Return the span of `quote` in `text`, ignoring only case, spacing and punctuation.

    A span includes any text that an ellipsis skips. Function words alone are not evidence, unless
    they are the whole text.
    """
    words = split_words(text)
    tokens = [word.normalized for word in words]
    segments = [[word.normalized for word in split_words(x)] for x in _QUOTE_GAP.split(quote)]
    segments = list(filter(None, segments))
    quoted_tokens = [token for segment in segments for token in segment]
    if not segments or (FUNCTION_WORDS.issuperset(quoted_tokens) and quoted_tokens != tokens):
        return None
    start_indices, end_index = [], 0
    for segment in segments:
        candidates = range(end_index, len(tokens) - len(segment) + 1)
        index = next((i for i in candidates if tokens[i : i + len(segment)] == segment), None)
        if index is None:
            return None
        start_indices.append(index)
        end_index = index + len(segment)
    return words[start_indices[0]].start, words[end_index - 1].end


def _extract_json_object(reply: str) -> dict[str, Any]:
    """Return the reply's object, which a code fence or prose may surround, or an empty one."""
    decoder = json.JSONDecoder(strict=False)
    for match in islice(re.finditer(r"\{", reply), MAX_JSON_CANDIDATES):
        with suppress(ValueError, RecursionError):
            content, _ = decoder.raw_decode(reply, match.start())
            if OVERALL_KEY in content:
                return content
    return {}


def _read_field(content: dict[str, Any], key: str, field_name: str) -> str:
    entry = content.get(key)
    value = entry.get(field_name) if isinstance(entry, dict) else None
    return str(value).strip() if isinstance(value, str | int | float) else ""
