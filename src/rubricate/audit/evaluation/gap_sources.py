"""Oaxaca-Blinder decomposition of each subgroup's mean error into text features.

The error is the system's score minus the raters'. Its coefficients are estimated within each
subgroup and item, so a feature gets no credit merely for being correlated with a subgroup.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import stats

from rubricate.audit.bootstrap import CONFIDENCE_LEVEL, Bootstrap, BootstrapDistribution
from rubricate.audit.dataset import EvaluationDataset
from rubricate.audit.evaluation.standards import MAX_SUBGROUP_SMD
from rubricate.audit.evaluation.statistics import CONSTANT_HUMAN_SCORES
from rubricate.audit.formatting import format_amount, format_decimal
from rubricate.audit.records import Record, Tables, filter_records, group_records
from rubricate.audit.text_features import AnswerTexts, TextFeature
from rubricate.platform.metrics import safe_divide

SHARED, ITEMS, MARKS, UNEXPLAINED = "shared", "items", "marks", "unexplained"
MIN_ROWS_PER_FEATURE = 5
# In SDs of the human scores.
MIN_NOTABLE_CONTRIBUTION = 0.02
MAX_LISTED_SOURCES = 3

_DESCRIPTIONS = {
    SHARED: "a gap that all groups share",
    ITEMS: "the items that they answered",
    MARKS: "the level of their marks",
    UNEXPLAINED: "unexplained",
}


@dataclass(frozen=True, eq=False)
class GapDecomposer:
    """`human_scores` and `system_scores` have shape (n_rows,), and one unit across items."""

    dataset: EvaluationDataset
    bootstrap: Bootstrap
    human_scores: np.ndarray
    system_scores: np.ndarray

    @cached_property
    def _features(self) -> list[TextFeature]:
        features = AnswerTexts(self.dataset.answers, self.dataset.rubrics).compute_features()
        return features if len(self.dataset) >= MIN_ROWS_PER_FEATURE * len(features) else []

    def decompose_gaps(
        self, groups: np.ndarray, rows_by_group: Mapping[str, np.ndarray], human_sd: np.ndarray
    ) -> list[Record]:
        """Return a record for each reported subgroup and source. Its `value`s sum to its SMD.

        Args:
            groups: Shape (n_rows,). Every row's subgroup, reported or not.
            rows_by_group: The rows of each reported subgroup.
            human_sd: Shape (1 + n_resamples,). The denominator of the SMD.
        """
        features, errors = self._features, self.system_scores - self.human_scores
        standardized = [feature.values / feature.values.std() for feature in features]
        variables = np.column_stack([errors, self.human_scores, *standardized])
        error_slope, feature_slopes, coefficients = self._fit_error_model(
            _center_within(variables, self.dataset.item_codes, groups)
        )
        centered = _center_within(variables, self.dataset.item_codes)
        [overall_error] = self.bootstrap.compute_means(self.dataset.rows, errors)
        descriptions = _DESCRIPTIONS | {feature.name: feature.description for feature in features}
        records = []
        for group, rows in rows_by_group.items():
            group_means = self.bootstrap.compute_means(rows, errors[rows], *centered[rows].T)
            gap, within_item_gap, mark_difference = group_means[:3]
            # The difference from answers that have the same mark.
            feature_differences = group_means[3:] - feature_slopes * mark_difference
            contributions = {SHARED: overall_error}
            if len(self.dataset.rubrics) > 1:
                contributions[ITEMS] = gap - within_item_gap - overall_error
            contributions[MARKS] = error_slope * mark_difference
            causes = {MARKS: _describe_marks(mark_difference[0], error_slope[0])}
            for feature, difference, coefficient in zip(
                features, feature_differences, coefficients, strict=True
            ):
                contributions[feature.name] = coefficient * difference
                causes[feature.name] = _describe_feature(feature, difference[0], coefficient[0])
            contributions[UNEXPLAINED] = gap - sum(contributions.values())
            # The resamples are too few for percentiles at the Bonferroni-corrected level.
            critical_value = stats.norm.isf((1 - CONFIDENCE_LEVEL) / 2 / len(contributions))
            for source, values in contributions.items():
                smd = BootstrapDistribution(safe_divide(values, human_sd), CONSTANT_HUMAN_SCORES)
                is_notable = (
                    abs(values[0]) > critical_value * np.nanstd(values)
                    and abs(smd.values[0]) >= MIN_NOTABLE_CONTRIBUTION
                )
                records.append(
                    {
                        "group": group,
                        "source": source,
                        "description": descriptions[source],
                        **smd.to_record(),
                        "notable": bool(is_notable),
                        "cause": causes.get(source),
                    }
                )
        return records

    def _fit_error_model(self, variables: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Fit the regressions on the data and on each resample, which is the last axis.

        Args:
            variables: Centered columns: the error, the human score, and then each feature.

        Returns:
            The error's slope on the human score, each feature's slope on the human score, and
            each feature's coefficient in the error with the human score held fixed.
        """
        gram = np.array(
            [
                self.bootstrap.compute_sums(self.dataset.rows, variables * column[:, None])
                for column in variables.T
            ]
        )
        slopes = np.nan_to_num(safe_divide(gram[1], gram[1, 1]))
        inverse = np.linalg.pinv(gram[1:, 1:].T, rtol=1e-9, hermitian=True)
        coefficients = np.einsum("rij,jr->ir", inverse, gram[1:, 0])
        return slopes[0], slopes[2:], coefficients[1:]


def _center_within(variables: np.ndarray, *keys: np.ndarray) -> np.ndarray:
    centered = variables - pd.DataFrame(variables).groupby(list(keys)).transform("mean").to_numpy()
    return centered.round(12)


def _describe_marks(mark_difference: float, error_slope: float) -> str:
    return (
        f"the raters mark them {'higher' if mark_difference > 0 else 'lower'} than others, and "
        f"grades {'lean towards the mean' if error_slope < 0 else 'exaggerate differences'}"
    )


def _describe_feature(feature: TextFeature, difference: float, coefficient: float) -> str:
    comparison = feature.above_average if difference > 0 else feature.below_average
    effect = "raises" if difference * coefficient > 0 else "lowers"
    return f"their answers {comparison} than equally marked ones, which {effect} a grade"


def describe_gaps(tables: Tables) -> Iterator[str]:
    """Name the sources of each column's largest SMD, if it exceeds the standard's limit."""
    smds = filter_records(tables["fairness"], statistic="smd", reason=None)
    for column_smds in group_records(smds, "column"):
        smd = max(column_smds, key=lambda record: abs(record["value"]))
        keys = {"column": smd["column"], "group": smd["group"]}
        sources = filter_records(tables["gap_sources"], **keys)
        if abs(smd["value"]) <= MAX_SUBGROUP_SMD or not sources:
            continue
        [mean], [human_mean] = (
            filter_records(tables["fairness"], statistic=name, **keys)
            for name in ("mean", "human_mean")
        )
        gap = format_amount(mean["value"] - human_mean["value"], tables["scale"][0]["unit"])
        sentences = [
            f"By {smd['column']}, {smd['group']}: the mean grade differs from the mean mark by "
            f"{gap}, an SMD of {format_decimal(smd['value'])}."
        ]
        candidates = [
            source
            for source in sorted(sources, key=lambda source: -abs(source["value"]))
            if source["value"] * smd["value"] > 0 and source["source"] != UNEXPLAINED
        ]
        notable = filter_records(candidates, notable=True)
        for source in notable[:MAX_LISTED_SOURCES]:
            cause = f": {source['cause']}" if source["cause"] else ""
            sentences.append(
                f"{format_decimal(source['value'])} of it goes with {source['description']}{cause}."
            )
        if not notable:
            sentences.append("No measured feature clearly accounts for it.")
            sentences += [
                f"The largest part, {format_decimal(source['value'])}, goes with "
                f"{source['description']} and is within chance."
                for source in candidates[:1]
                if abs(source["value"]) >= MIN_NOTABLE_CONTRIBUTION
            ]
        elif filter_records(sources, source=UNEXPLAINED, notable=True):
            sentences.append(f"{format_decimal(sources[-1]['value'])} is unexplained.")
        yield " ".join(sentences)
