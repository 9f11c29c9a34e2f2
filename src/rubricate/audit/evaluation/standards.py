"""Acceptance thresholds for automated scoring (Williamson, Xi and Breyer, 2012)."""

from typing import NamedTuple

import numpy as np

from rubricate.audit.bootstrap import make_undefined_estimate
from rubricate.audit.evaluation.agreement import DIFFERENCE_ROW, POOLED_RATERS_ROW
from rubricate.audit.records import Record, Tables, filter_records
from rubricate.platform.results.summary import MAX_QWK_DEGRADATION, MIN_ACCEPTABLE_QWK

MAX_SMD = 0.15
MAX_SUBGROUP_SMD = 0.10
MIN_ITEM_SIZE_FOR_STANDARD = 20


class AcceptanceRange(NamedTuple):
    description: str
    minimum: float
    maximum: float = np.inf


_QWK_RANGE = AcceptanceRange(f"at least {MIN_ACCEPTABLE_QWK:.2f}", MIN_ACCEPTABLE_QWK)
_DEGRADATION_RANGE = AcceptanceRange(f"at least −{MAX_QWK_DEGRADATION:.2f}", -MAX_QWK_DEGRADATION)
_SMD_RANGE = AcceptanceRange(f"within ±{MAX_SMD:.2f}", -MAX_SMD, MAX_SMD)
_SUBGROUP_RANGE = AcceptanceRange(
    f"within ±{MAX_SUBGROUP_SMD:.2f}", -MAX_SUBGROUP_SMD, MAX_SUBGROUP_SMD
)


def check_standards(tables: Tables, group_column_names: list[str]) -> list[Record]:
    """Build the `standards` table from the agreement and fairness tables.

    The overall QWK and SMD are those against single raters, for which the thresholds were set.
    """
    [qwk], [smd] = (
        filter_records(tables["against_raters"], rater=POOLED_RATERS_ROW, statistic=name)
        for name in ("qwk", "smd")
    )
    [degradation] = filter_records(
        tables["like_with_like"], comparison=DIFFERENCE_ROW, statistic="qwk"
    )
    records = [
        _check_standard("qwk", "QWK against one rater", qwk, _QWK_RANGE),
        _check_standard("gap", "QWK minus the raters' own", degradation, _DEGRADATION_RANGE),
        _check_standard("smd", "Standardised mean difference", smd, _SMD_RANGE),
    ]
    item_qwks = filter_records(tables["items"], statistic="qwk", reason=None)
    if item_qwks := [
        record for record in item_qwks if record["count"] >= MIN_ITEM_SIZE_FOR_STANDARD
    ]:
        worst = min(item_qwks, key=lambda record: record["value"])
        name = f"QWK in the worst item ({worst['item']})"
        records.append(_check_standard("item", name, worst, _QWK_RANGE))
    records += [_check_subgroups(tables["fairness"], column) for column in group_column_names]
    if not group_column_names:
        estimate = make_undefined_estimate("No column of groups was named.")
        name = "Mean difference in each group"
        records.append(_check_standard("subgroup", name, estimate, _SUBGROUP_RANGE))
    return records


def _check_subgroups(fairness_records: list[Record], column: str) -> Record:
    """Check the subgroup with the largest absolute SMD."""
    smds = filter_records(fairness_records, column=column, statistic="smd", reason=None)
    name = f"Mean difference by {column}"
    estimate = make_undefined_estimate("No group is large enough.")
    if smds:
        estimate = max(smds, key=lambda smd: abs(smd["value"]))
        name = f"Largest mean difference by {column} ({estimate['group']})"
    record = _check_standard("subgroup", name, estimate, _SUBGROUP_RANGE)
    if record["result"] == "pass":
        record["settled"] = all(
            _check_standard("subgroup", name, smd, _SUBGROUP_RANGE)["settled"] for smd in smds
        )
    return record


def _check_standard(id: str, name: str, estimate: Record, bounds: AcceptanceRange) -> Record:
    """The result is `settled` if the whole confidence interval gives the same result."""
    value, low, high = (round(estimate[key], 9) for key in ("value", "low", "high"))
    passed = bounds.minimum <= value <= bounds.maximum
    if passed:
        settled = bounds.minimum <= low and high <= bounds.maximum
    else:
        settled = high < bounds.minimum or low > bounds.maximum
    return {
        "id": id,
        "standard": name,
        "needs": bounds.description,
        **{key: estimate[key] for key in ("value", "low", "high", "reason")},
        "result": "unavailable" if estimate["reason"] else "pass" if passed else "fail",
        "settled": bool(settled),
    }
