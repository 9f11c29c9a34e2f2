"""Counting a class's missing points and wrong claims, for reteaching."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from rubricate.platform.recurring_claims import find_recurring_claims
from rubricate.platform.results.diagnosis import Diagnosis, Observation
from rubricate.platform.results.feedback import ConceptGap, Feedback, GapKind, ItemSummary
from rubricate.platform.rubric import Rubric
from rubricate.platform.text.clauses import split_sentence_texts

MAX_EXAMPLES = 3
# Fractions of full marks.
MAX_WEAK_CREDIT = 0.5
MIN_STRONG_CREDIT = 0.75


class _Attempt(NamedTuple):
    """The part of a draft that is counted, which keeps a large job's summary in memory."""

    id: str
    text: str
    credit: float
    diagnosis: Diagnosis


class _Group(NamedTuple):
    kind: GapKind
    id: str
    description: str
    quotes: Mapping[int, str]
    """By index in the attempts. A quotation may be empty."""


def summarize_class(drafts: Iterable[Feedback], rubrics: Mapping[str, Rubric]) -> list[ItemSummary]:
    """Return each item's labels, and its commonest missing points and wrong claims.

    `rubrics` must contain every item in `drafts`.
    """
    attempts: dict[str, list[_Attempt]] = defaultdict(list)
    label_counts: dict[str, Counter[str]] = defaultdict(Counter)
    flagged_counts = Counter[str]()
    for draft in drafts:
        rubric = rubrics[draft.item]
        label_counts[draft.item][draft.label] += 1
        flagged_counts[draft.item] += draft.review
        if draft.diagnosis.answer_kind != "blank":
            credit = rubric.parse_label(draft.label).level / max(len(rubric.levels) - 1, 1)
            attempts[draft.item].append(_Attempt(draft.id, draft.text, credit, draft.diagnosis))
    return [
        ItemSummary(
            item=item,
            question=rubrics[item].question,
            answer_count=counts.total(),
            flagged_count=flagged_counts[item],
            label_counts={label: counts[label] for label in rubrics[item].labels if counts[label]},
            gaps=_count_gaps(item, attempts[item], rubrics[item]),
        )
        for item, counts in label_counts.items()
    ]


def _count_gaps(item: str, attempts: Sequence[_Attempt], rubric: Rubric) -> tuple[ConceptGap, ...]:
    hints = {concept.id: concept.hint for concept in rubric.concepts}
    groups = [*_iter_diagnosed_groups(attempts), *_iter_unforeseen_groups(attempts, rubric)]
    return tuple(
        ConceptGap(
            item=item,
            id=group.id,
            kind=group.kind,
            description=group.description,
            hint=hints.get(group.id, ""),
            count=len(group.quotes),
            share=len(group.quotes) / len(attempts),
            answer_ids=tuple(attempts[index].id for index in group.quotes),
            examples=tuple(
                quote
                for quote, _ in Counter(filter(None, group.quotes.values())).most_common(
                    MAX_EXAMPLES
                )
            ),
        )
        for group in sorted(groups, key=lambda group: -len(group.quotes))
    )


def _iter_diagnosed_groups(attempts: Sequence[_Attempt]) -> Iterator[_Group]:
    groups: dict[tuple[GapKind, str], dict[int, Observation]] = defaultdict(dict)
    for index, attempt in enumerate(attempts):
        for gap in attempt.diagnosis.missing:
            groups["criterion", gap.key].setdefault(index, gap)
        for error in attempt.diagnosis.wrong:
            kind: GapKind = "misconception" if error.error == "misconception" else "error"
            groups[kind, error.key].setdefault(index, error)
    for (kind, key), observations in groups.items():
        first = next(iter(observations.values()))
        concept_id, description = first.concept_id or key, first.description
        if kind == "criterion":
            quotes = {index: attempts[index].text for index in observations}
        else:
            quotes = {index: error.quote for index, error in observations.items()}
        if kind == "error" and key == "arithmetic":
            concept_id, description = key, "A calculation is wrong"
        elif kind == "error":
            description = f"Conflicts with: {description}"
        yield _Group(kind, concept_id, description, quotes)


def _iter_unforeseen_groups(attempts: Sequence[_Attempt], rubric: Rubric) -> Iterator[_Group]:
    weak_indices = [
        index
        for index, attempt in enumerate(attempts)
        if attempt.credit <= MAX_WEAK_CREDIT
        and attempt.diagnosis.answer_kind in ("attempt", "off_topic")
    ]
    weak_answers = [_select_undiagnosed_sentences(attempts[index]) for index in weak_indices]
    strong_texts = [attempt.text for attempt in attempts if attempt.credit >= MIN_STRONG_CREDIT]
    concept_texts = [text for c in rubric.concepts for text in (c.description, *c.examples)]
    rubric_texts = [rubric.question, *rubric.references, *concept_texts]
    claims = find_recurring_claims(weak_answers, strong_texts, rubric_texts)
    for number, claim in enumerate(claims, 1):
        quotes = {weak_indices[index]: sentence for index, sentence in claim.sentences.items()}
        yield _Group(
            "unforeseen", f"unforeseen_{number}", f"Mentions: {', '.join(claim.words)}", quotes
        )


def _select_undiagnosed_sentences(attempt: _Attempt) -> list[str]:
    quotes = [o.quote for o in (*attempt.diagnosis.right, *attempt.diagnosis.wrong) if o.quote]
    return [
        sentence
        for sentence in split_sentence_texts(attempt.text)
        if not any(quote in sentence for quote in quotes)
    ]
