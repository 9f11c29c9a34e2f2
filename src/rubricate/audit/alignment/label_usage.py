"""Diagnostics of the scale: label frequencies, and the pairs of labels that are confused."""

from collections import Counter, defaultdict
from itertools import combinations

from rubricate.audit.alignment.dataset import AuditDataset
from rubricate.audit.records import Record
from rubricate.platform.rubric import ParsedLabel

BETWEEN_RATERS = "raters"
BETWEEN_RATERS_AND_MODEL = "raters and model"
MAX_CONFUSED_PAIRS = 6
RARE_LABEL_FRACTION = 0.02


def build_label_usage_records(dataset: AuditDataset) -> list[Record]:
    """Return each label's frequency among the ratings and among the model's predictions."""
    ratings, scale = dataset.labeled.ratings, dataset.labeled.scale
    rater_counts, model_counts = Counter(ratings["label"]), Counter(dataset.predicted_labels)
    rows_by_label = ratings.groupby("label", sort=False)["row"].unique().to_dict()
    # The threshold shrinks on a long scale, where every label has a low frequency.
    rare_threshold = min(RARE_LABEL_FRACTION, 0.2 / len(scale.parsed_labels))
    records = []
    for label in scale.parsed_labels:
        level = scale.levels[label.level]
        if label.subgrade or not level.subgrades or rater_counts[label]:
            fraction = rater_counts[label] / rater_counts.total()
            usage = "unused" if not fraction else "rare" if fraction < rare_threshold else "used"
            records.append(
                {
                    "label": scale.format_label(label),
                    "description": level.subgrades.get(label.subgrade or "", level.description),
                    "marks": rater_counts[label],
                    "share": fraction,
                    "model_share": model_counts[label] / len(dataset.labeled),
                    "use": usage,
                    "positions": dataset.get_answer_indices(rows_by_label.get(label, [])),
                }
            )
    return records


def find_confused_labels(dataset: AuditDataset) -> list[Record]:
    """Return the pairs of labels that are most often assigned to the same answer.

    If no answer has two ratings, the model counts as the second rater.
    """
    scale = dataset.labeled.scale
    include_model = not len(dataset.labeled.rating_pairs)
    label_counts: Counter[ParsedLabel] = Counter()
    rows_by_pair: dict[tuple[ParsedLabel, ParsedLabel], list[int]] = defaultdict(list)
    for row, example in enumerate(dataset.labeled.examples):
        labels = list(example.ratings.values())
        if include_model:
            labels.append(dataset.predicted_labels[row])
        if len(labels) > 1:
            distinct_labels = [label for label in scale.parsed_labels if label in labels]
            label_counts.update(distinct_labels)
            for pair in combinations(distinct_labels, 2):
                rows_by_pair[pair].append(row)
    ranked_pairs = sorted(rows_by_pair.items(), key=lambda entry: -len(entry[1]))
    return [
        {
            "between": BETWEEN_RATERS_AND_MODEL if include_model else BETWEEN_RATERS,
            "labels": [scale.format_label(lower), scale.format_label(higher)],
            "count": len(rows),
            "share": len(rows) / (label_counts[lower] + label_counts[higher] - len(rows)),
            "positions": dataset.get_answer_indices(rows),
            "examples": dataset.sample_example_records(rows, spans={}),
        }
        for (lower, higher), rows in ranked_pairs[:MAX_CONFUSED_PAIRS]
    ]
