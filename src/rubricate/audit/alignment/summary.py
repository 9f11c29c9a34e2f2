"""The verdict of an audit, generated from its tables."""

from collections.abc import Iterator, Mapping

from rubricate.audit.alignment import verdicts
from rubricate.audit.alignment.findings import MAX_LISTED_NAMES, format_concept_name
from rubricate.audit.alignment.surface_features import REWARDED
from rubricate.audit.formatting import format_percent_interval, join_words
from rubricate.audit.records import Record, Tables, filter_records
from rubricate.platform.errors import format_count

_RATER_CLAUSES = {
    verdicts.PROBABLY_REWARDED: "probably reward {}",
    verdicts.IGNORED_BY_RATERS: "ignore {}",
    verdicts.LESS_THAN_PROMISED: "give less than promised for {}",
    verdicts.MORE_THAN_PROMISED: "give more than promised for {}",
}
_OTHER_SENTENCES = {
    verdicts.MISSED_BY_MODEL: "The model misses {}.",
    verdicts.TOO_FEW_CASES: "There are too few cases to judge {}.",
}


def format_verdict(parts: Mapping[str, Tables], exam: Tables) -> str:
    criteria = [record for tables in parts.values() for record in tables["criteria"]]
    sentences = _describe_criteria(criteria, use_names=len(parts) == 1)
    for total in filter_records(exam["pooled"], statistic="earned_of_promised"):
        interval = format_percent_interval(total["value"], total["low"], total["high"])
        sentences.append(f"Stating a criterion earns {interval} of the points that it promises.")
    if not filter_records(exam["pooled"], statistic="earned_of_promised"):
        for total in filter_records(exam["pooled"], statistic="earned_of_maximum"):
            if total["count"] > 1 and total["low"] > 0:
                interval = format_percent_interval(total["value"], total["low"], total["high"])
                sentences.append(f"On average, one earns {interval} of its share of the scale.")
    surface = exam["pooled_surface"] or [
        record for tables in parts.values() for record in tables["surface"]
    ]
    features = list(
        dict.fromkeys(record["feature"] for record in filter_records(surface, verdict=REWARDED))
    )
    if phrase_count := sum(len(tables["phrases"]) for tables in parts.values()):
        features.append(f"{format_count(phrase_count, 'phrase')} that the rubric never mentions")
    if features:
        sentences.append(f"Marks also rise with {join_words(features)}.")
    return " ".join(sentences)


def _describe_criteria(criteria: list[Record], *, use_names: bool) -> list[str]:
    if not criteria:
        return ["The rubric has no criteria or reference to check. Add some, and audit again."]
    noun = "key points" if all(record["key_point"] for record in criteria) else "criteria"
    if len(filter_records(criteria, verdict=verdicts.TOO_FEW_CASES)) == len(criteria):
        return [f"It takes more marked answers to judge any of the {noun}."]
    if len(filter_records(criteria, verdict=verdicts.ALIGNED)) == len(criteria):
        return [f"Both the raters and the model reward all of the {noun}."]
    rewarded_count = sum(
        record["rater_low"] > 0
        and record["verdict"]
        not in (verdicts.TOO_FEW_CASES, verdicts.PROBABLY_REWARDED, verdicts.IGNORED_BY_RATERS)
        for record in criteria
    )

    def fill_templates(templates: Mapping[str, str]) -> Iterator[str]:
        for verdict, template in templates.items():
            if records := filter_records(criteria, verdict=verdict):
                is_named = use_names and len(records) <= MAX_LISTED_NAMES
                names = join_words(list(map(format_concept_name, records)))
                yield template.format(names if is_named else len(records))

    sentences = [f"The raters clearly reward {rewarded_count} of the {len(criteria)} {noun}."]
    if clauses := list(fill_templates(_RATER_CLAUSES)):
        sentences.append(f"They {join_words(clauses)}.")
    return [*sentences, *fill_templates(_OTHER_SENTENCES)]
