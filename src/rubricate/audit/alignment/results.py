"""The result of `audit`."""

from dataclasses import dataclass

import pandas as pd

from rubricate.audit.rendering import render_report
from rubricate.audit.report import Report


@dataclass(frozen=True, eq=False, repr=False)
class Audit(Report):
    """A rubric audit report.

    An effect has three columns, such as `rater_effect`, `rater_low` and `rater_high`.
    `positions` are indices into the input answers.
    """

    observations: pd.DataFrame
    """Everything that the audit noticed, by priority. The `leading` rows are the `findings`."""
    items: pd.DataFrame
    """Each item's difficulty and discrimination."""
    pooled: pd.DataFrame
    """Statistics of the whole exam: the fraction of promised points earned, and reliability."""
    pooled_surface: pd.DataFrame
    """`surface`, with one effect for all the small parts."""
    scale: pd.DataFrame
    criteria: pd.DataFrame
    """One row for each criterion: `id`, `verdict`, `reason`, effects, `positions` and `quotes`."""
    misconceptions: pd.DataFrame
    """The same columns as `criteria`."""
    experiments: pd.DataFrame
    phrases: pd.DataFrame
    """Rewarded by the raters, and not in the rubric."""
    model_phrases: pd.DataFrame
    """Rewarded by the model alone."""
    surface: pd.DataFrame
    probes: pd.DataFrame
    fit: pd.DataFrame
    """The adjusted R² of the scores, regressed on length and on the rubric's concepts."""
    labels: pd.DataFrame
    confusions: pd.DataFrame
    changes: pd.DataFrame
    stale: pd.DataFrame

    def to_html(self) -> str:
        return render_report("audit.html", self, all_tables=self.to_dict())
