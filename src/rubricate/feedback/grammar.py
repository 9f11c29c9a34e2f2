"""Finding verbs, independent clauses and noun phrases by word lists. English only."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from rubricate.platform.text.clauses import get_quote_span, split_clauses
from rubricate.platform.text.stemming import stem_word
from rubricate.platform.text.words import FUNCTION_WORDS, Word, is_negation, split_words

type Span = tuple[int, int]
"""Start and end character offsets."""


def _parse_word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_AUXILIARIES = _parse_word_set("""
    is are was were am has have had do does did can cannot could will would should may might must
    it's that's there's they're isn't aren't wasn't weren't doesn't don't didn't can't won't = < >
""")
_DETERMINERS = _parse_word_set("the a an each every its their his her both all some any another")
_PREPOSITIONS = _parse_word_set("""
    of in on at by for from with into onto about than between through over under without within
    after before during until per like across around via against towards toward among along
""")
_MODIFIERS = _parse_word_set("""
    still only often always again also here now more most less least much many same different other
    how why whether however therefore thus hence yes no not even ever else itself themselves up down
    out off away back together apart longer enough well such either first instead lot lots s etc
""")
_NON_NOUNS = FUNCTION_WORDS | _AUXILIARIES | _DETERMINERS | _PREPOSITIONS | _MODIFIERS
_SUBORDINATORS = _parse_word_set("if when although though unless since because while once as")
_DEPENDENT_OPENERS = _parse_word_set("which who where that whose with to or than")
_SUBJECT_OPENERS = _DETERMINERS | _parse_word_set("it they he she we you i this that there it's")
_IDENTITY_WORDS = _parse_word_set("same different")
_ADJECTIVE = re.compile(
    r"\w{3,}(ed|al|ive|ous|ary|ic|able|ible|less|ful|est)|(high|low|long|short|fast|slow|small"
    r"|strong|weak|dark|hard|soft|cold|great)(er)?|larger?|big(ger)?|hot(ter)?|better|worse"
    r"|new|old|open|full|empty|single|complete|good|bad|standard|constant"
)


class NounPhrase(NamedTuple):
    words: tuple[Word, ...]
    """Without the determiner."""
    determiner: str
    is_subject: bool


def extract_terms(text: str) -> set[str]:
    """Return the content stems of `text`. Unlike `stem_word`, it merges "bulb" with "bulbs"."""
    words = (word.normalized.removesuffix("'s") for word in split_words(text))
    return {
        stem_word(word.removesuffix("s") if len(word) > 3 else word)
        for word in words
        if word not in _NON_NOUNS and word[-1:].isalnum()
    }


def is_verb(words: Sequence[Word], index: int) -> bool:
    word = words[index].normalized
    previous, following = (
        words[i].normalized if 0 <= i < len(words) else "" for i in (index - 1, index + 1)
    )
    if word in _AUXILIARIES:
        return True
    # In "bulb A creates a gap", the letter is a name and not a determiner.
    follows_name = previous == "a" and word.endswith("s")
    is_nominal = previous in _DETERMINERS | _PREPOSITIONS and not follows_name
    is_nominal = is_nominal or (previous in _IDENTITY_WORDS and word.endswith("ed"))
    if is_nominal or following in _AUXILIARIES or following == "of":
        return False
    return word in _load_verb_forms() or (len(word) > 4 and word.endswith("ed") and word[-3] != "e")


def has_verb(words: Sequence[Word]) -> bool:
    return any(is_verb(words, index) for index in range(len(words)))


def split_statements(text: str) -> list[Span]:
    """Return the spans of the independent clauses. Lists and dependent clauses are not split."""
    spans = []
    for _, clauses in groupby(split_clauses(text), lambda clause: clause.sentence_index):
        statements: list[list[Word]] = []
        for clause in clauses:
            if statements and not _starts_statement(text, statements[-1], clause.words):
                statements[-1] += clause.words
            else:
                statements.append(list(clause.words))
        spans += [get_quote_span(text, words) for words in statements]
    return spans


def find_noun_phrases(text: str) -> list[NounPhrase]:
    """Return the runs of nouns and adjectives that open a clause, or that a function word opens."""
    words, phrases = split_words(text), []
    runs = _find_nominal_runs(text, words)
    nominal_indices = {index for run in runs for index in run}
    verb_indices = (i for i in range(len(words)) if i not in nominal_indices and is_verb(words, i))
    verb_index = next(verb_indices, 0)
    for run in runs:
        previous = words[run[0] - 1].normalized if run[0] else ""
        determiner = previous if previous in _DETERMINERS | _IDENTITY_WORDS else ""
        is_opened = (
            determiner or not previous or previous in (_PREPOSITIONS - {"per"}) | _SUBORDINATORS
        )
        last_word = words[run[-1]].normalized
        # After a determiner, a word such as "material" is a noun despite its ending.
        is_adjective = _ADJECTIVE.fullmatch(last_word) and not (
            determiner and last_word.endswith(("al", "ive", "ic", "eed"))
        )
        if is_opened and not is_adjective:
            run_words = tuple(words[index] for index in run)
            precedes_verb = run[-1] + 1 < len(words) and is_verb(words, run[-1] + 1)
            is_subject = run[0] < verb_index or (precedes_verb and determiner == "the")
            phrases.append(NounPhrase(run_words, determiner, is_subject))
    return phrases


def strip_adjectives(phrase: NounPhrase) -> NounPhrase:
    """Return the compound noun that ends `phrase`: "pulley system" of "fixed pulley system"."""
    adjective_indices = (
        index
        for index, word in enumerate(phrase.words[:-1], 1)
        if _ADJECTIVE.fullmatch(word.normalized)
    )
    return phrase._replace(words=phrase.words[max(adjective_indices, default=0) :])


def spans_overlap(first: Span, second: Span) -> bool:
    return first[0] < second[1] and second[0] < first[1]


def _find_nominal_runs(text: str, words: Sequence[Word]) -> list[list[int]]:
    """Return the indices of each run of adjacent words that can form a noun phrase."""
    runs: list[list[int]] = []
    for index, word in enumerate(words):
        is_adjacent = bool(runs) and runs[-1][-1] == index - 1
        if is_adjacent and text[words[index - 1].end : word.start] in (" ", "-", "_"):
            if _continues_phrase(text, words, runs[-1][0], index):
                runs[-1].append(index)
        elif _can_be_noun(words, index):
            runs.append([index])
    return runs


def _continues_phrase(text: str, words: Sequence[Word], first_index: int, index: int) -> bool:
    word = words[index]
    surface = text[word.start : word.end]
    precedes_noun = index + 1 < len(words) and _can_be_noun(words, index + 1)
    if surface.isdecimal() or (len(surface) == 1 and surface.isupper()):
        return True
    if word.normalized == "of":
        return precedes_noun
    if word.normalized.endswith("ed") and not word.normalized.endswith("eed"):
        # After a preposition, a participle is no verb: "in a single fixed pulley".
        openers = words[max(first_index - 2, 0) : first_index]
        return precedes_noun and any(w.normalized in _PREPOSITIONS - {"of"} for w in openers)
    is_gerund = word.normalized.endswith("ing") and words[index - 1].normalized != "of"
    return _can_be_noun(words, index) and not is_gerund


def _can_be_noun(words: Sequence[Word], index: int) -> bool:
    word = words[index].normalized
    is_adverb = len(word) > 5 and word.endswith("ly")
    return word.isalpha() and not (
        word in _NON_NOUNS or is_adverb or is_negation(word) or is_verb(words, index)
    )


def _starts_statement(text: str, previous: Sequence[Word], words: Sequence[Word]) -> bool:
    """Return whether `words` has its own subject and verb, and follows a complete statement."""
    start, _ = get_quote_span(text, words)
    body = [word for word in words if word.start >= start]
    has_conjunction = start > words[0].start and words[0].normalized not in ("also", "then")
    has_separator = has_conjunction or text[previous[-1].end : start].strip()
    opener = body[0].normalized
    has_subject = not is_verb(body, int(opener.endswith("ly") and len(body) > 1))
    if not (has_separator and has_subject and has_verb(previous) and has_verb(body)):
        return False
    is_open = (
        previous[0].normalized in _SUBORDINATORS
        and "," not in text[previous[0].start : previous[-1].end]
    )
    # "and" also joins nouns, as in "the gap between the bulb and battery is open".
    joins_nouns = words[0].normalized == "and" and not (
        opener in _SUBJECT_OPENERS or opener[0].isdigit() or "," in text[previous[-1].end : start]
    )
    ends_with_subject = any(word.normalized in ("between", "both") for word in previous[-4:])
    return not (is_open or joins_nouns or ends_with_subject or opener in _DEPENDENT_OPENERS)


@cache
def _load_verb_forms() -> frozenset[str]:
    verbs = Path(__file__).with_name("verbs.txt").read_text(encoding="utf-8").split()
    suffixed = (
        verb[:-1] + "ies"
        if verb.endswith("y") and verb[-2] not in "aeo"
        else verb + ("es" if verb.endswith(("s", "sh", "ch", "x", "o")) else "s")
        for verb in verbs
    )
    return frozenset([*verbs, *suffixed])
