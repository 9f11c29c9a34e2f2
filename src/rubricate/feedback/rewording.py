"""Optional rewording of a draft by a language model, which never receives a student's text."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from rubricate.feedback.leakage import LeakageChecker
from rubricate.feedback.templates import FeedbackTemplates
from rubricate.platform.results.feedback import Feedback
from rubricate.platform.text.stemming import extract_content_stems
from rubricate.platform.text.words import is_negation, split_words

type LanguageModel = Callable[[str, str], str]
"""Takes a system prompt and a text, and returns the reworded text."""

MAX_LENGTH_RATIO = 1.5
MIN_STEM_RECALL = 0.7
MAX_NEW_STEMS = 2

_SYSTEM_PROMPT = (
    "Reword this feedback from a teacher to a student so that it reads naturally. Use a {tone} "
    "tone{simplicity}. Keep the meaning, the order, the level, any doubt and any question. "
    "Keep each marker such as [A] exactly once. Add no facts, hints, answers or praise. "
    "Reply with the feedback only."
)
_QUOTATION = re.compile("“[^“”]*”")
_PLACEHOLDER = re.compile(r"\[[A-Z]\]")
_MARKUP = re.compile(r"[\"“”«»<>*#`\[\]{}@\\]|://|www\.|(?<!\w)['‘][^'’]+['’](?!\w)")
_HEDGE = re.compile(r"\b(?:seems?|may|might|looks|appears?|perhaps)\b", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")
# A rewording may add or drop these stems, which carry no subject content.
_GENERIC_STEMS = frozenset(
    extract_content_stems("""
    answer response work level point part idea question step next try think thinking consider ask
    yourself look again another help here how why now currently right wrote write said say mention
    noticed like keep going further take go back reread read check sure make add more bit little
    seems suggests based rests relies need needs worth one thing something way start let's you're
    you've i'd please reached reaches got out up
    """)
)
_PRAISE_STEMS = frozenset(
    extract_content_stems("correct perfect excellent great good nice well brilliant strong")
)


class DraftRewriter:
    """Rewords drafts in the tone and reading level of `templates`, caching replies by text."""

    def __init__(self, model: LanguageModel, templates: FeedbackTemplates) -> None:
        self._model = model
        simplicity = " and short, simple words" if templates.reading_level == "simple" else ""
        self._system_prompt = _SYSTEM_PROMPT.format(tone=templates.tone, simplicity=simplicity)
        self._reply_cache: dict[str, str] = {}

    def reword_draft(self, draft: Feedback, leakage_checker: LeakageChecker) -> Feedback:
        """Return the reworded draft, or `draft` itself if the model's reply fails `is_faithful`.

        Quotations are masked with placeholders before the call, and restored after it.
        """
        quotations: dict[str, str] = {}

        def mask_quotation(match: re.Match[str]) -> str:
            placeholder = f"[{chr(ord('A') + len(quotations))}]"
            quotations[placeholder] = match[0]
            return placeholder

        masked = _QUOTATION.sub(mask_quotation, draft.message)
        if masked not in self._reply_cache:
            self._reply_cache[masked] = " ".join(self._model(self._system_prompt, masked).split())
        reply = self._reply_cache[masked]
        if reply == masked or not is_faithful(reply, masked, leakage_checker):
            return draft
        message = _PLACEHOLDER.sub(lambda match: quotations[match[0]], reply)
        return replace(draft, message=message, reworded=True)


def is_faithful(reply: str, original: str, leakage_checker: LeakageChecker) -> bool:
    """Return whether `reply` keeps the content of `original`, and adds no markup or leakage."""
    if not reply.isprintable() or len(reply) > MAX_LENGTH_RATIO * len(original) + 20:
        return False
    if _PLACEHOLDER.findall(reply) != _PLACEHOLDER.findall(original):
        return False
    reply, original = (_PLACEHOLDER.sub("", text) for text in (reply, original))
    reply_stems = set(extract_content_stems(reply))
    original_stems = set(extract_content_stems(original))
    # Praise may be paraphrased, but not added.
    has_praise = bool(original_stems & _PRAISE_STEMS)
    ignored_stems = _GENERIC_STEMS | _PRAISE_STEMS if has_praise else _GENERIC_STEMS
    required_stems = original_stems - ignored_stems
    new_stems = reply_stems - original_stems - ignored_stems
    return (
        reply.endswith((".", "!", "?"))
        and not Counter(_MARKUP.findall(reply)) - Counter(_MARKUP.findall(original))
        and _extract_numbers_and_negations(reply) == _extract_numbers_and_negations(original)
        and not Counter(_HEDGE.findall(original.lower())) - Counter(_HEDGE.findall(reply.lower()))
        and reply.count("?") == original.count("?")
        and len(required_stems & reply_stems) >= MIN_STEM_RECALL * len(required_stems)
        and len(new_stems) <= MAX_NEW_STEMS
        and not new_stems & (_PRAISE_STEMS | leakage_checker.protected_stems)
        and (
            leakage_checker.has_leakage(original)
            or not any(map(leakage_checker.has_leakage, _SENTENCE_END.split(reply)))
        )
    )


def _extract_numbers_and_negations(text: str) -> list[str]:
    """Return the numbers and negations in order, with every negation normalized to "not"."""
    words = [word.normalized for word in split_words(text)]
    return [
        "not" if is_negation(word) else word
        for word in words
        if is_negation(word) or word[-1].isdigit()
    ]
