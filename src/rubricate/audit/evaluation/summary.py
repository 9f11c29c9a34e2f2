"""The verdict and findings of an evaluation, generated from its tables.

`subject` names the evaluated system at the start of a sentence, such as "The grader".
"""

from collections.abc import Iterator, Mapping, Sequence

from rubricate.audit.evaluation.agreement import SYSTEM_RATER_ROW
from rubricate.audit.evaluation.baselines import TFIDF_BASELINE
from rubricate.audit.evaluation.gap_sources import describe_gaps
from rubricate.audit.formatting import add_part_prefix, format_amount, format_decimal, join_words
from rubricate.audit.records import Record, Tables, filter_records
from rubricate.platform.errors import format_count
from rubricate.platform.results.summary import INTER_RATER_ROW

MIN_ANSWERS_FOR_VERDICT = 30
NOTABLE_SEVERITY = 0.1
NOTABLE_OVERCONFIDENCE = 0.05
NOTABLE_GAIN = 0.02
NOTABLE_MEMBER_ADVANTAGE = 0.005

_FAILURE_DESCRIPTIONS = {
    "qwk": "agrees too little with the raters",
    "gap": "falls short of a second rater",
    "smd": "grades too high or too low on average",
    "item": "does poorly on at least one item",
    "subgroup": "grades a group unlike the raters",
}


def summarize_parts(subject: str, parts: Mapping[str, Tables]) -> list[str]:
    """Return the verdict, then the findings. These include the verdicts of several parts."""
    sentences = [
        add_part_prefix(part, sentence)
        for part, tables in parts.items()
        for sentence in (_format_part_verdict(subject, tables), *_iter_findings(subject, tables))
    ]
    if len(parts) > 1:
        sentences.insert(0, _format_overall_verdict(list(parts.values())))
    return sentences


def _format_overall_verdict(parts: Sequence[Tables]) -> str:
    passed_count = sum(
        tables["agreement"][0]["count"] >= MIN_ANSWERS_FOR_VERDICT
        and tables["standards"][0]["result"] == "pass"
        and not filter_records(tables["standards"], result="fail")
        for tables in parts
    )
    return (
        f"The items are on {len(parts)} scales, each judged apart. The usual standards that could "
        f"be checked are met on {passed_count} of them."
    )


def _format_part_verdict(subject: str, tables: Tables) -> str:
    standards, count = tables["standards"], tables["agreement"][0]["count"]
    passed, failed = (filter_records(standards, result=result) for result in ("pass", "fail"))
    if count < MIN_ANSWERS_FOR_VERDICT:
        return f"Too few to judge by: {format_count(count, 'marked answer')}. Mark at least 100."
    if standards[0]["reason"]:
        return f"{subject} cannot be judged. {standards[0]['reason']}"
    if not failed:
        return (
            f"{subject} meets the {len(passed)} usual standards that could be checked on these "
            f"{count:,} answers."
            + (
                ""
                if all(record["settled"] for record in passed)
                else " An interval still crosses a limit, so more marked answers could change that."
            )
        )
    advice = "Have a person check every grade."
    if failed[0]["id"] != "qwk":
        advice = "Use it as a second opinion, not on its own."
    failures = join_words(
        list(dict.fromkeys(_FAILURE_DESCRIPTIONS[record["id"]] for record in failed))
    )
    return (
        f"{subject} misses {len(failed)} of the {len(passed) + len(failed)} usual standards "
        f"checked on these {count:,} answers: it {failures}. {advice}"
    )


def _iter_findings(subject: str, tables: Tables) -> Iterator[str]:
    for record in filter_records(tables["standards"], result="fail"):
        caveat = "" if record["settled"] else " Chance could account for the miss."
        value = format_decimal(record["value"], 3)
        yield f"{record['standard']} is {value}, and should be {record['needs']}.{caveat}"
    yield from _describe_agreement(subject, tables)
    yield from describe_gaps(tables)
    yield from _describe_comparisons(subject, tables)
    unit = tables["scale"][0]["unit"]
    for record in filter_records(tables["raters"], statistic="severity"):
        if _excludes_zero(record) and abs(record["value"]) >= NOTABLE_SEVERITY:
            direction = "below" if record["value"] > 0 else "above"
            severity = format_amount(abs(record["value"]), unit)
            yield f"{record['rater']} marks {severity} {direction} the others."
    if tables.get("confidence"):
        yield from _describe_confidence(
            {record["statistic"]: record for record in tables["confidence"]}, tables["scale"][0]
        )
    if len(curve := tables["learning_curve"]) > 1 and not curve[-1]["reason"]:
        yield _describe_learning_curve(*curve[-2:])


def _excludes_zero(record: Record) -> bool:
    return record["low"] > 0 or record["high"] < 0


def _format_estimate(record: Record) -> str:
    value, low, high = record["value"], record["low"], record["high"]
    # The comparison is false for NaN bounds.
    return format_decimal(value) + (
        f" ({format_decimal(low)} to {format_decimal(high)})" if low <= high else ""
    )


def _describe_agreement(subject: str, tables: Tables) -> Iterator[str]:
    statistics = {
        record["statistic"]: record for record in filter_records(tables["agreement"], role="judged")
    }
    qwk = "undefined" if statistics["qwk"]["reason"] else _format_estimate(statistics["qwk"])
    [scale] = tables["scale"]
    if scale["point_scale"]:
        rmse, mean, human_mean = (
            format_amount(statistics[name]["value"], "point")
            for name in ("rmse", "mean", "human_mean")
        )
        yield (
            f"{subject} is within one point of the raters on {statistics['adjacent']['value']:.0%} "
            f"of answers, with an RMSE of {rmse}. It gives {mean} on average, and they give "
            f"{human_mean}. QWK against their consensus is {qwk}."
        )
    else:
        yield (
            f"{subject} gives the raters' level to {statistics['exact']['value']:.0%} of answers. "
            f"QWK against their consensus is {qwk}."
        )
    if "within_r" in statistics and not statistics["within_r"]["reason"]:
        yield (
            f"Within an item, its correlation with the raters is "
            f"{_format_estimate(statistics['within_r'])}. Pooled across items it is "
            f"{_format_estimate(statistics['r'])}, which also credits telling easy items from hard."
        )
    for total in filter_records(tables["totals"], statistic="rmse"):
        yield (
            f"On the totals of {total['count']:,} students, the RMSE is "
            f"{format_amount(total['value'], scale['unit'])} out of {total['max_points']:g}."
        )
    [human_system], [human_human] = (
        filter_records(tables["like_with_like"], comparison=name, statistic="qwk")
        for name in (SYSTEM_RATER_ROW, INTER_RATER_ROW)
    )
    if reason := human_human["reason"] or human_system["reason"]:
        yield f"Agreement between raters is unavailable. {reason}"
    else:
        yield (
            f"Like with like, QWK against one rater is {format_decimal(human_system['value'])}, "
            "where two "
            f"raters reach {format_decimal(human_human['value'])} with each other."
        )


def _describe_comparisons(subject: str, tables: Tables) -> Iterator[str]:
    for record in filter_records(tables["agreement"], statistic="sd", value=0):
        if record["role"] != "baseline":
            yield f"Collapsed: {record['system']} gave every answer the same level."
    differences = [
        record
        for record in filter_records(tables["comparisons"], statistic="qwk")
        if not record["reason"]
    ]
    for record in filter_records(differences, role="versus"):
        relation = "not clearly different from"
        if _excludes_zero(record):
            relation = "better than" if record["value"] > 0 else "worse than"
        yield (
            f"{subject} is {relation} {record['system']}: QWK differs by "
            f"{_format_estimate(record)}, p = {record['p']:.3f}."
        )
    best = min(
        filter_records(differences, role="member"), key=lambda record: record["value"], default=None
    )
    if best and best["value"] <= -NOTABLE_MEMBER_ADVANTAGE:
        yield (
            f"The member {best['system']} alone has a QWK {-best['value']:.2f} above the vote's, "
            f"which is {'more than' if _excludes_zero(best) else 'within'} chance."
        )
    baselines = filter_records(differences, role="baseline")
    if unbeaten := [record["system"] for record in baselines if not record["low"] > 0]:
        yield f"{subject} does not clearly beat these baselines: {join_words(unbeaten)}."


def _describe_confidence(statistics: Mapping[str, Record], scale: Record) -> Iterator[str]:
    flagged, unflagged_accuracy, overconfidence = (
        statistics[name] for name in ("flagged", "unflagged_accuracy", "overconfidence")
    )
    if not unflagged_accuracy["reason"]:
        outcome = f"{unflagged_accuracy['value']:.0%} have the raters' label"
        if scale["point_scale"]:
            outcome = f"the RMSE is {format_amount(statistics['unflagged_rmse']['value'], 'point')}"
        yield f"It flags {flagged['value']:.0%} of answers for review. Of the rest, {outcome}."
    if _excludes_zero(overconfidence) and abs(overconfidence["value"]) >= NOTABLE_OVERCONFIDENCE:
        direction = "above" if overconfidence["value"] > 0 else "below"
        points = 100 * abs(overconfidence["value"])
        yield f"Its confidence runs {points:.0f} percentage points {direction} its accuracy."


def _describe_learning_curve(previous: Record, last: Record) -> str:
    if last["gain_low"] > 0 and last["gain"] >= NOTABLE_GAIN / 2:
        advice = "More marking would probably help"
    elif last["gain_high"] < NOTABLE_GAIN:
        advice = "More marking would add little"
    else:
        advice = "It is unclear whether more marking would help"
    learner = "a quick TF-IDF stand-in" if last["learner"] == TFIDF_BASELINE else "the grader"
    gain = {"value": last["gain"], "low": last["gain_low"], "high": last["gain_high"]}
    return (
        f"{advice}: from {previous['trained_on']:,} to {last['trained_on']:,} training answers, "
        f"the QWK of {learner} changed by {_format_estimate(gain)}."
    )
