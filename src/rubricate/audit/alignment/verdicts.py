"""The verdict on a concept, given its effects."""

from typing import NamedTuple

from rubricate.audit.alignment.dataset import ConceptOccurrences
from rubricate.audit.alignment.regression import Effect

ALIGNED = "aligned"
REWARDED_BY_RATERS = "rewarded_by_raters"
PROBABLY_REWARDED = "probably_rewarded"
LESS_THAN_PROMISED = "less_than_promised"
MORE_THAN_PROMISED = "more_than_promised"
IGNORED_BY_RATERS = "ignored_by_raters"
MISSED_BY_MODEL = "missed_by_model"
TOO_FEW_CASES = "too_few_cases"
FAULTS = (IGNORED_BY_RATERS, MISSED_BY_MODEL, LESS_THAN_PROMISED, MORE_THAN_PROMISED)

# In SDs of the human scores. A concept is ignored only if a large effect is ruled out.
MIN_EFFECT_SIZE = 0.1
LARGE_EFFECT_SIZE = 0.5
# For a pooled estimate, this fraction of the typical concept's effect also counts as large.
LARGE_EFFECT_RATIO = 0.5
# The model misses a concept if its effect is below this fraction of the raters' effect.
MIN_MODEL_EFFECT_RATIO = 0.5
# An effect within this fraction of the promised points keeps the promise.
PROMISE_TOLERANCE = 0.25
# Matching errors alone lose about this fraction of an effect.
MATCHING_LOSS = 0.1
# One-sided, for a reward that falls short of the corrected level.
PROBABLE_ALPHA = 0.05


class ConceptEffects(NamedTuple):
    """Effects that are positive in the direction that the rubric intends."""

    rater: Effect
    model: Effect
    rater_minus_model: Effect


def select_verdict(
    concept: ConceptOccurrences,
    effects: ConceptEffects,
    *,
    human_sd: float,
    typical_effect: float,
    alpha: float,
) -> tuple[str, str]:
    """Return the verdict and its reason.

    Args:
        concept: The concept.
        effects: Its defined effects.
        human_sd: The SD of the raters' outcome.
        typical_effect: The effect that the exam's other concepts suggest, or 0.
        alpha: The one-sided significance level of a reward.
    """
    rater, model, difference = effects
    action = "reward it" if concept.expected_sign > 0 else "mark it down"
    if concept.target_label:
        action = "give it its label"
    min_effect = MIN_EFFECT_SIZE * human_sd
    may_be_rewarded = rater.low > 0 and rater.value >= min_effect
    large_effect = max(LARGE_EFFECT_SIZE * human_sd, LARGE_EFFECT_RATIO * typical_effect)
    promised = abs(concept.promised_points or 0)
    if promised:
        large_effect = min(large_effect, promised)
    if not may_be_rewarded and rater.high <= large_effect:
        reason = f"Other things equal, the raters do not {action}."
        if rater.high < 0:
            reason = f"The raters do not {action}: other things equal, they do the opposite."
        if model.is_significantly_positive(alpha) and difference.high < 0:
            reason += " The model does."
        return IGNORED_BY_RATERS, reason
    is_rewarded = may_be_rewarded and rater.is_significantly_positive(alpha)
    model_is_lower = difference.low > 0 and difference.value >= min_effect
    if is_rewarded and model_is_lower and model.value < MIN_MODEL_EFFECT_RATIO * rater.value:
        return MISSED_BY_MODEL, f"The raters {action}, and the model does so far less."
    if promised and abs(rater.value - promised) > PROMISE_TOLERANCE * promised:
        if rater.high < (1 - MATCHING_LOSS) * promised:
            return LESS_THAN_PROMISED, "It moves the marks by less than the rubric promises."
        if rater.low > promised:
            return MORE_THAN_PROMISED, "It moves the marks by more than the rubric promises."
    if not is_rewarded:
        if rater.is_significantly_positive(PROBABLE_ALPHA) and rater.value >= min_effect:
            return PROBABLY_REWARDED, f"The raters probably {action}. More answers would settle it."
        return TOO_FEW_CASES, f"It takes more answers to tell whether the raters {action}."
    if model.low > 0:
        return ALIGNED, f"The raters and the model both {action}."
    reason = f"The raters {action}. It takes more answers to tell whether the model does."
    return REWARDED_BY_RATERS, reason
