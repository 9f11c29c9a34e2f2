"""The evidence behind a concept's verdict: its matches, example answers and attribution."""

from collections.abc import Mapping

import numpy as np

from rubricate.audit.alignment.dataset import MAX_EXAMPLES, AuditDataset, ConceptOccurrences
from rubricate.audit.records import Record
from rubricate.platform.metrics import safe_divide
from rubricate.platform.results.explanations import Explanation


def collect_evidence(
    dataset: AuditDataset, concept: ConceptOccurrences, explanations: Mapping[int, Explanation]
) -> Record:
    """Return the concept's matches, example answers and fraction of the model's attribution."""
    rows = np.flatnonzero(concept.met).tolist()
    ranked_rows = np.argsort(-concept.probabilities, kind="stable")
    is_met = concept.met[ranked_rows]
    met_rows, unmet_rows = ranked_rows[is_met], ranked_rows[~is_met]
    required_label = dataset.labeled.scale.find_label(getattr(concept.definition, "level", None))
    is_required = dataset.labeled.true_levels >= (
        required_label.level if required_label else np.inf
    )
    # Full marks need every criterion that has points or stands for a part of the reference.
    has_full_marks = (dataset.labeled.true_levels == len(dataset.labeled.scale.levels) - 1) & bool(
        concept.is_key_point or (concept.promised_points or 0) > 0
    )
    return _measure_attribution(dataset, concept, explanations) | {
        "full_marks": int(has_full_marks.sum()),
        "share_at_full_marks": float(
            safe_divide(concept.met[has_full_marks].sum(), has_full_marks.sum())
        ),
        "share_at_level": float(safe_divide(concept.met[is_required].sum(), is_required.sum())),
        "positions": dataset.get_answer_indices(rows),
        "quotes": [dataset.quote_span(row, concept.spans.get(row)) for row in rows],
        "examples": dataset.sample_example_records(met_rows, concept.spans),
        "near_misses": [dataset.build_example_record(row) for row in unmet_rows[:MAX_EXAMPLES]],
    }


def _measure_attribution(
    dataset: AuditDataset, concept: ConceptOccurrences, explanations: Mapping[int, Explanation]
) -> Record:
    """Return the fractions of absolute attribution and of words inside the matched spans."""
    magnitudes, in_span = [], []
    for row, (span_start, span_end) in concept.spans.items():
        explanation = explanations.get(int(dataset.labeled.answer_indices[row]))
        for word_start, word_end, weight in explanation.words if explanation else ():
            magnitudes.append(abs(weight))
            in_span.append(word_start < span_end and word_end > span_start)
    return {
        "attribution_share": float(safe_divide(np.dot(magnitudes, in_span), sum(magnitudes))),
        "word_share": float(safe_divide(sum(in_span), len(in_span))),
    }
