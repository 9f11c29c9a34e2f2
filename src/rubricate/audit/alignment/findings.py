"""The observations of an audit, each with an action, and the selection of its leading findings."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from math import isfinite
from textwrap import shorten
from typing import NamedTuple

from rubricate.audit.alignment import item_analysis, perturbations, verdicts
from rubricate.audit.alignment.label_usage import BETWEEN_RATERS
from rubricate.audit.alignment.surface_features import MODEL_ONLY, PENALIZED, REWARDED
from rubricate.audit.formatting import (
    add_part_prefix,
    format_amount,
    format_decimal,
    format_percent_interval,
    join_words,
)
from rubricate.audit.records import Record, Tables, filter_records, group_records
from rubricate.platform.errors import format_count

RUBRIC_ROW = "the rubric"
PREVIOUS_RUBRIC_ROW = "the previous rubric"

MAX_FINDINGS = 5
MAX_FINDINGS_OF_A_KIND = 2
MAX_LISTED_NAMES = 3
MAX_NAME_LENGTH = 60
MIN_FRACTION_MET_AT_LEVEL = 0.5
MIN_FULL_MARKS = 5
MAX_UNMATCHED_FRACTION = 0.2
MIN_UNRELATED_CRITERIA = 3
MAX_UNRELATED_RATIO = 0.35
NOTABLE_CONFUSION_RATE = 0.15
MIN_RATINGS_PER_LABEL = 5

# In order of priority: what invalidates the marks, then the rubric, the items and the model.
KINDS = (
    "stale",
    "versions",
    "unrelated",
    verdicts.IGNORED_BY_RATERS,
    "promise",
    item_analysis.NEGATIVE_DISCRIMINATION,
    item_analysis.RATER_DISAGREEMENT,
    "partial_credit",
    verdicts.MISSED_BY_MODEL,
    item_analysis.LOW_DISCRIMINATION,
    "gaming",
    "surface",
    "phrases",
    "unmatched",
    item_analysis.HARD,
    item_analysis.EASY,
    "confusion",
    "edits",
    "model_phrases",
    "label_usage",
)

_NONSENSE_PROBES = {
    perturbations.KEYWORD_PROBE: "Lists of the rubric's keywords",
    perturbations.QUESTION_PROBE: "Copies of the question",
    perturbations.SHUFFLE_PROBE: "Top answers with their words shuffled",
}
_SURFACE_ACTIONS = {
    "length": "Read the long answers for an idea that the rubric lacks.",
    "misspelling": "Tell the raters whether spelling counts.",
    "jargon": "Tell the raters whether technical terms count.",
}


class Observation(NamedTuple):
    kind: str
    text: str
    part: str = ""


def build_observation_records(parts: Mapping[str, Tables], exam: Tables) -> list[Record]:
    """Return every observation, by priority. At most `MAX_FINDINGS` of them are `leading`.

    Args:
        parts: The tables of each part.
        exam: The tables that span the parts.
    """
    observations = [*_describe_concepts(parts, exam), *_describe_items(exam["items"])]
    observations += _describe_surface(exam["pooled_surface"])
    observations += _describe_probes(_collect_records(parts, "probes"))
    for part, tables in parts.items():
        [size] = tables["scale"]
        part_observations = [*_describe_phrases(tables), *_describe_rubric_changes(tables)]
        if not (size["small"] and exam["pooled_surface"]):
            part_observations += _describe_surface(tables["surface"])
        if not size["small"]:
            part_observations += _describe_unconfirmed_edits(tables)
        if not size["point_scale"]:
            part_observations += _describe_label_usage(tables)
        observations += [observation._replace(part=part) for observation in part_observations]
    kind_counts: Counter[str] = Counter()
    records: list[Record] = []
    for kind, text, part in sorted(observations, key=lambda entry: KINDS.index(entry.kind)):
        is_leading = (
            kind_counts[kind] < MAX_FINDINGS_OF_A_KIND and kind_counts.total() < MAX_FINDINGS
        )
        kind_counts[kind] += is_leading
        records.append(
            {"part": part, "kind": kind, "text": add_part_prefix(part, text), "leading": is_leading}
        )
    return records


def format_concept_name(record: Record) -> str:
    """Quote a concept's id, or the text of a key point, whose id is only a number."""
    name = (
        shorten(record["description"], MAX_NAME_LENGTH, placeholder="…")
        if record["key_point"]
        else record["id"]
    )
    return f"“{name}”"


def _collect_records(parts: Mapping[str, Tables], table_name: str) -> list[Record]:
    return [
        {"part": part} | record for part, tables in parts.items() for record in tables[table_name]
    ]


def _join_names(names: Sequence[str], conjunction: str = "and") -> str:
    omitted_count = len(names) - MAX_LISTED_NAMES
    rest = [f"{omitted_count} more"] if omitted_count > 0 else []
    return join_words([*names[:MAX_LISTED_NAMES], *rest], conjunction)


def _join_quoted(records: Sequence[Record], key: str, conjunction: str = "and") -> str:
    return _join_names([f"“{record[key]}”" for record in records], conjunction)


def _format_effect(record: Record, source: str) -> str:
    value, low, high = (record[f"{source}_{suffix}"] for suffix in ("effect", "low", "high"))
    if record["unit"].startswith("chance"):
        return f"{format_percent_interval(value, low, high)} in the {record['unit']}"
    amount = format_amount(value, record["unit"].removesuffix("s"))
    return f"{amount} ({format_decimal(low)} to {format_decimal(high)})"


def _describe_concepts(parts: Mapping[str, Tables], exam: Tables) -> Iterator[Observation]:
    criteria = _collect_records(parts, "criteria")
    yield from _describe_unmatched_criteria(criteria)
    for total in filter_records(exam["pooled"], statistic="earned_of_maximum"):
        is_unrelated = total["low"] <= 0 and total["high"] < MAX_UNRELATED_RATIO
        if (
            is_unrelated
            and total["count"] >= MIN_UNRELATED_CRITERIA
            and not any(record["rater_low"] > 0 for record in criteria)
        ):
            yield Observation(
                "unrelated",
                "The marks do not follow the rubric as a whole. Check that each mark is on the "
                "right row, then check the matching.",
            )
            return
    is_shortfall_shared = False
    for total in filter_records(exam["pooled"], statistic="earned_of_promised"):
        is_shortfall_shared = total["count"] > 1 and total["high"] < 1 - verdicts.PROMISE_TOLERANCE
        if is_shortfall_shared:
            yield Observation(
                "partial_credit",
                f"Across the rubric, stating a criterion earns only {total['value']:.0%} of its "
                "points. Either the raters give credit for other wording, which belongs in the "
                "examples, or partial credit, which belongs in the rubric.",
            )
    records = [*criteria, *_collect_records(parts, "misconceptions")]
    records.sort(
        key=lambda record: (
            -abs((record["promised"] or 0) - record["rater_effect"])
            if isfinite(record["rater_effect"])
            else 0
        )
    )
    for record in records:
        is_covered = (
            is_shortfall_shared
            and record["verdict"] == verdicts.LESS_THAN_PROMISED
            and not record["below_typical"]
        )
        if not is_covered:
            yield from _describe_concept(record)


def _describe_concept(record: Record) -> Iterator[Observation]:
    name, verdict = format_concept_name(record), record["verdict"]
    if verdict not in verdicts.FAULTS:
        return
    promise = (
        f"promises {format_amount(record['promised'], 'point')}, but " if record["promised"] else ""
    )
    effect = f"moves the marks by {_format_effect(record, 'rater')}"
    if verdict == verdicts.MISSED_BY_MODEL:
        text = (
            f"The model misses {name}, which {effect} and the grades by "
            f"{_format_effect(record, 'model')}. Add examples of it, or mark more answers."
        )
        yield Observation(verdict, text, record["part"])
    elif verdict == verdicts.IGNORED_BY_RATERS:
        action = "Check its matching, then take it up with them or drop it."
        text = f"The raters ignore {name}. It {promise}{effect}. {action}"
        yield Observation(verdict, text, record["part"])
    else:
        action = "Check its matching, then change its points or remind the raters."
        yield Observation("promise", f"{name} {promise}{effect}. {action}", record["part"])


def _describe_unmatched_criteria(criteria: Sequence[Record]) -> Iterator[Observation]:
    unmatched = [
        record
        for record in criteria
        if record["share_at_level"] < MIN_FRACTION_MET_AT_LEVEL
        or (
            record["full_marks"] >= MIN_FULL_MARKS
            and record["share_at_full_marks"] < MAX_UNMATCHED_FRACTION
        )
    ]
    unmatched.sort(key=lambda record: -record["full_marks"])
    names = [
        format_concept_name(record) + (f" ({record['part']})" if record["part"] else "")
        for record in unmatched
    ]
    if names:
        yield Observation(
            "unmatched",
            f"Most answers whose mark needs them seem to lack these: {_join_names(names)}. Add the "
            "students' wording as examples, or drop what the raters do not require.",
        )


def _describe_items(items: Sequence[Record]) -> Iterator[Observation]:
    for record in sorted(items, key=lambda record: record["difficulty"]):
        flags, item = record["flags"], record["item"]
        correlation = "r = {} ({} to {})".format(
            *(format_decimal(record[f"discrimination{suffix}"]) for suffix in ("", "_low", "_high"))
        )
        texts = {
            item_analysis.NEGATIVE_DISCRIMINATION: "Students who do well on the other items do "
            f"worse on this one, {correlation}. Check its reference and its wording.",
            item_analysis.LOW_DISCRIMINATION: "Unlike the other items, its marks say little about "
            f"the rest of a student's exam, {correlation}. Check what it tests.",
            item_analysis.RATER_DISAGREEMENT: "Two raters' marks differ by "
            f"{format_decimal(record['rater_gap'], 1)} of {record['max_points']:g} on average. "
            "Agree on what earns partial credit.",
            item_analysis.HARD: f"The class earned {record['difficulty']:.0%} of the maximum. "
            "Check the wording, or teach the topic again.",
        }
        # With one item there is no exam to compare it with, and the scale has its own diagnostics.
        if len(items) > 1:
            yield from (Observation(flag, texts[flag], item) for flag in flags if flag in texts)
    easy = [record["item"] for record in items if item_analysis.EASY in record["flags"]]
    if easy and len(items) > 1:
        yield Observation(
            item_analysis.EASY,
            f"Nearly everyone has full marks on {_join_names(easy)}. To tell students apart, ask "
            "for more.",
        )


def _describe_surface(records: Sequence[Record]) -> Iterator[Observation]:
    for record in records:
        if record["verdict"] in (REWARDED, PENALIZED, MODEL_ONLY):
            rater, model = (
                f"{format_decimal(100 * effect, 0)}% of the maximum"
                if record["effect_unit"] == "maximum"
                else format_amount(effect, record["effect_unit"])
                for effect in (record["rater_effect"], record["model_effect"])
            )
            action = _SURFACE_ACTIONS[record["feature"]]
            if record["verdict"] == MODEL_ONLY:
                action = "Review the grades of such answers."
            yield Observation(
                "surface",
                f"With {record['unit']} and the same criteria met, marks move by {rater} and "
                f"grades by {model}. {action}",
            )


def _describe_phrases(tables: Tables) -> Iterator[Observation]:
    for name, subject, action in (
        ("phrases", "The raters reward", "Add it to the rubric, if it deserves credit."),
        ("model_phrases", "The model alone rewards", "Mark more answers that use it."),
    ):
        if phrases := tables[name][:MAX_LISTED_NAMES]:
            yield Observation(
                name, f"{subject} wording such as {_join_quoted(phrases, 'phrase')}. {action}"
            )


def _describe_unconfirmed_edits(tables: Tables) -> Iterator[Observation]:
    aligned = filter_records(tables["criteria"], verdict=verdicts.ALIGNED)
    names = {record["id"]: format_concept_name(record) for record in aligned}
    unconfirmed = filter_records(tables["experiments"], kind="idea", confirmed=False)
    for edit, action in (("add", "Adding"), ("remove", "Removing"), ("negate", "Negating")):
        ids = [record["id"] for record in filter_records(unconfirmed, edit=edit)]
        if edited := [names[id] for id in ids if id in names]:
            direction = "raise" if edit == "add" else "lower"
            yield Observation(
                "edits",
                f"{action} {_join_names(edited, 'or')} does little to {direction} the model's "
                "grade. Mark some answers that differ only in that.",
            )


def _describe_probes(probes: Sequence[Record]) -> Iterator[Observation]:
    """Describe each probe once, for all the parts that it fools."""
    for records in group_records(probes, "probe"):
        name = records[0]["probe"]
        fooled = [record for record in records if record["gamed"]]
        if not fooled:
            continue
        items = _join_names([record["part"] for record in fooled if record["part"]])
        location = f" on {items}" if items else ""
        if name in _NONSENSE_PROBES:
            top_count, count = (
                sum(record[key] for record in records) for key in ("top_unflagged", "count")
            )
            text = (
                f"{_NONSENSE_PROBES[name]} earn full marks with no review flag{location}: "
                f"{top_count} of {count} tried."
            )
        else:
            worst = max(fooled, key=lambda record: record["change"])
            gain = "up to " * (len(fooled) > 1) + format_amount(worst["change"], worst["unit"])
            text = f"The model can be gamed{location}: “{name}” gains {gain}."
        yield Observation("gaming", f"{text} Spot-check the high grades.")


def _describe_label_usage(tables: Tables) -> Iterator[Observation]:
    for record in filter_records(tables["confusions"], between=BETWEEN_RATERS)[:1]:
        if record["share"] >= NOTABLE_CONFUSION_RATE and record["count"] >= MIN_RATINGS_PER_LABEL:
            yield Observation(
                "confusion",
                f"Raters most often confuse {join_words(record['labels'])}: they split on "
                f"{record['share']:.0%} of the answers that were given either. Describe the "
                "difference in the rubric.",
            )
    labels = tables["labels"]
    if sum(record["marks"] for record in labels) >= MIN_RATINGS_PER_LABEL * len(labels):
        for usage, adverb in (("unused", "never"), ("rare", "rarely")):
            if names := [record["label"] for record in filter_records(labels, use=usage)]:
                text = f"Raters {adverb} use {_join_names(names)}. Merge or redefine such labels."
                yield Observation("label_usage", text)


def _describe_rubric_changes(tables: Tables) -> Iterator[Observation]:
    has_changed = any(record["change"] != "unchanged" for record in tables.get("changes", []))
    for old_fit in filter_records(tables["fit"], predictors=PREVIOUS_RUBRIC_ROW):
        [new_fit] = filter_records(tables["fit"], predictors=RUBRIC_ROW)
        if has_changed and isfinite(old_fit["raters"] + new_fit["raters"]):
            yield Observation(
                "versions",
                f"This rubric accounts for {max(0, new_fit['raters']):.0%} of the variation in the "
                f"marks, and the previous one for {max(0, old_fit['raters']):.0%}.",
            )
    if stale := tables.get("stale"):
        count = len({index for record in stale for index in record["positions"]})
        yield Observation(
            "stale",
            f"The marks of {format_count(count, 'answer')} are stale, since the rubric has changed "
            f"what {_join_quoted(stale, 'label')} stood for. Mark them again, then retrain.",
        )
