"""The result of `evaluate` and `evaluate_scores`."""

from dataclasses import dataclass

import pandas as pd

from rubricate.audit.formatting import add_part_prefix
from rubricate.audit.rendering import render_report
from rubricate.audit.report import Report


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Report):
    """An evaluation report.

    Most tables have one row for each statistic: `statistic`, `count`, `value`, `low` and `high`.
    An undefined statistic is NaN, or null in JSON, and its `reason` says why.
    """

    scale: pd.DataFrame
    """The `unit` of every mean and error: "point", or "level" on a scale of words."""
    standards: pd.DataFrame
    agreement: pd.DataFrame
    """Each system's grades against the raters' consensus."""
    unrounded: pd.DataFrame
    """The same for the continuous scores, with the true-score statistics."""
    against_raters: pd.DataFrame
    like_with_like: pd.DataFrame
    """Human-system and human-human agreement on the same answers, and their difference."""
    comparisons: pd.DataFrame
    """The evaluated system minus each other system, with a paired test."""
    subgrades: pd.DataFrame
    labels: pd.DataFrame
    confusion: pd.DataFrame
    items: pd.DataFrame
    totals: pd.DataFrame
    """Agreement on each student's total over the items."""
    reliability: pd.DataFrame
    rater_pairs: pd.DataFrame
    raters: pd.DataFrame
    second_look: pd.DataFrame
    """Outlier ratings, for adjudication."""
    fairness: pd.DataFrame
    fairness_tests: pd.DataFrame
    gap_sources: pd.DataFrame
    """Each subgroup's SMD, decomposed into the contributions of text features."""
    confidence: pd.DataFrame
    calibration: pd.DataFrame
    review_curve: pd.DataFrame
    learning_curve: pd.DataFrame
    predictions: pd.DataFrame
    """One row for each labeled answer, with its fold. `position` indexes the input answers."""

    def get_part_findings(self, part: str) -> list[str]:
        """Return the findings of `part`, without their title prefix."""
        prefix = add_part_prefix(part, "")
        return [
            finding.removeprefix(prefix) for finding in self.findings if finding.startswith(prefix)
        ]

    def to_html(self) -> str:
        from rubricate.audit.evaluation import charts

        return render_report("evaluation.html", self, charts=charts)
