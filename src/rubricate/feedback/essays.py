"""Advice on an essay's writing, per trait if the model predicts trait scores."""

import re
from collections import defaultdict

from rubricate.feedback.builder import DraftBuilder
from rubricate.feedback.context import FeedbackContext
from rubricate.feedback.phrasing import add_quotation_marks
from rubricate.feedback.templates import FeedbackTemplates
from rubricate.models.members.essay.style import find_misspelled_words, get_feature_areas
from rubricate.platform.results.feedback import TraitFeedback
from rubricate.platform.text.word_frequencies import is_british_spelling
from rubricate.platform.text.words import split_words

MAX_LISTED_MISSPELLINGS = 3
# Relative to the training essays.
MIN_STRONG_Z_SCORE = 0.5

# Each area has an `advice_<area>` template, and a pattern that matches the names of its traits.
_TRAIT_PATTERNS_BY_AREA = {
    "conventions": "convention|mechanic|grammar|spelling|punctuation",
    "sentences": "sentence|fluency|syntax",
    "vocabulary": "vocabulary|word|diction|lexi|language|phraseology",
    "organisation": "organi[sz]|structure|coherence|cohesion",
    "focus": "focus|adherence|relevance|task",
    "voice": "voice|style|tone",
    "content": "content|idea|development|evidence|support|elaboration|argument",
}


def format_trait_name(trait: str) -> str:
    return trait.replace("_", " ")


def add_essay_advice(builder: DraftBuilder) -> None:
    """Name the strongest and the weakest trait, with advice on the weakest."""
    context, traits = builder.context, builder.context.grade.traits
    ranked_traits = sorted(traits, key=lambda name: traits[name].standing)
    if len(ranked_traits) > 1 and context.label.level > 0:
        builder.add_sentence("trait_best", trait=format_trait_name(ranked_traits[-1]))
    if context.explanation and context.explanation.unrelated:
        builder.add_sentence("essay_stray")
    if context.is_top_level:
        return
    if ranked_traits:
        builder.add_sentence("trait_next", trait=format_trait_name(ranked_traits[0]))
    weakest_trait = ranked_traits[0] if ranked_traits else find_weakest_area(context)
    builder.sentences.append(render_advice(context, builder.templates, weakest_trait))


def render_advice(context: FeedbackContext, templates: FeedbackTemplates, trait: str) -> str:
    """Render the advice for a trait or an area. Advice on conventions lists misspellings."""
    area, text = _find_trait_area(trait), context.text
    sentences = [templates.render_template(f"advice_{area}", text, trait=format_trait_name(trait))]
    if area == "conventions":
        words = dict.fromkeys(
            word.normalized for word in find_misspelled_words(text, split_words(text))
        )
        if misspellings := [word for word in words if not is_british_spelling(word)]:
            word_list = ", ".join(map(add_quotation_marks, misspellings[:MAX_LISTED_MISSPELLINGS]))
            sentences.append(templates.render_template("check_spelling", text, words=word_list))
    return " ".join(filter(None, sentences))


def build_trait_feedback(
    context: FeedbackContext, templates: FeedbackTemplates
) -> tuple[TraitFeedback, ...]:
    """Comment on each trait. Below the top level, the weakest trait always gets advice."""
    traits = context.grade.traits
    weakest_trait = (
        None
        if context.is_top_level
        else min(traits, key=lambda name: traits[name].standing, default=None)
    )
    return tuple(
        TraitFeedback(
            name,
            round(trait.score, 1),
            templates.render_template("trait_strong", context.text)
            if trait.standing >= MIN_STRONG_Z_SCORE and name != weakest_trait
            else render_advice(context, templates, name),
        )
        for name, trait in traits.items()
    )


def find_weakest_area(context: FeedbackContext) -> str:
    """Return the area with the lowest total attribution. Length features count as content."""
    attributions: dict[str, float] = defaultdict(float, content=0.0)
    for feature in context.explanation.features if context.explanation else ():
        if feature.kind == "measure":
            attributions[get_feature_areas().get(feature.name, "content")] += feature.weight
    return min(attributions, key=attributions.__getitem__)


def _find_trait_area(trait: str) -> str:
    for area, pattern in _TRAIT_PATTERNS_BY_AREA.items():
        if re.search(pattern, trait, re.I):
            return area
    return "other"
