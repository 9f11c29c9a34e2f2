"""Accuracy of criterion matching, on the ASAP-SAS items that are scored by counting key elements.

python benchmarks/feedback_criteria.py DATA [levels] [edits] [--most N] [--items 1 5]

`levels` compares the level that the criteria imply with the first rater's. `edits` deletes quoted
spans, and appends paraphrases and their negations. Each job runs without adjustments, and then with
adjustments fitted to the training labels.
"""

import random
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from feedback_data import (
    build_criterion_models,
    build_parser,
    compute_qwk,
    get_true_levels,
    load_asap_answers,
    load_asap_rubric,
    read_sample,
)

from rubricate.models.criteria.calibration import fit_adjustments
from rubricate.models.criteria.matcher import CriterionMatcher

ANSWERS_PER_STATEMENT = 10

# Synthetic and model-written: for each key element, a paraphrase and its negation. The train rows
# were used to develop the matcher, and the test rows are for reporting.
STATEMENTS_PATH = Path(__file__).with_name("feedback_statements.csv")


class EditedAnswer(NamedTuple):
    edit_kind: str
    text: str
    criterion_index: int
    expected_met: bool


def load_statements(item, split):
    table = read_sample(STATEMENTS_PATH, split=split).sort_index()
    return table[table["item"] == str(item)][["paraphrase", "negation"]].to_numpy()


def evaluate_implied_levels(matcher, answers):
    labels = matcher.infer_labels(matcher.match_criteria([answer.text for answer in answers]))
    return compute_qwk(get_true_levels(answers), [label.level for label in labels])


def evaluate_edits(matcher, answers, statements):
    """Return, for each kind of edit, the fraction with the expected finding and the count."""
    texts = [answer.text for answer in answers]
    all_findings = [matcher.build_findings(matches) for matches in matcher.match_criteria(texts)]
    edits = []
    for index, (paraphrase, negation) in enumerate(statements):
        unmet_texts = []
        for text, findings in zip(texts, all_findings, strict=True):
            finding = findings[index]
            if finding.met:
                remainder = text[: finding.start] + text[finding.end :]
                edits.append(EditedAnswer("delete", remainder, index, expected_met=False))
            else:
                unmet_texts.append(text.rstrip(". ") + ". ")
        sample_size = min(ANSWERS_PER_STATEMENT, len(unmet_texts))
        for text in random.Random(index).sample(unmet_texts, sample_size):
            edits.append(EditedAnswer("paraphrase", text + paraphrase, index, expected_met=True))
            edits.append(EditedAnswer("negation", text + negation, index, expected_met=False))
    outcomes_by_kind = defaultdict(list)
    results = matcher.match_criteria([edit.text for edit in edits])
    for edit, matches in zip(edits, results, strict=True):
        finding = matcher.build_findings(matches)[edit.criterion_index]
        outcomes_by_kind[edit.edit_kind].append(finding.met == edit.expected_met)
    return {
        kind: f"{sum(outcomes) / len(outcomes):.0%} of {len(outcomes)}"
        for kind, outcomes in outcomes_by_kind.items()
    }


def run_benchmark():
    parser = build_parser(__doc__, ["levels", "edits"])
    parser.add_argument("--items", nargs="+", type=int, default=[1, 5])
    parser.add_argument(
        "--marks", dest="train_size", type=int, help="number of training answers (default: all)"
    )
    args = parser.parse_args()
    criterion_models = build_criterion_models()
    for item in args.items:
        unadjusted = CriterionMatcher(load_asap_rubric(args.data_directory, item), criterion_models)
        train_answers = load_asap_answers(args.data_directory, item, "train", args.train_size)
        answers = load_asap_answers(args.data_directory, item, args.split, args.sample_size, seed=1)
        if args.split == "train":
            evaluation_ids = {answer.id for answer in answers}
            train_answers = [answer for answer in train_answers if answer.id not in evaluation_ids]
        adjusted = fit_adjustments(unadjusted, train_answers)
        for label_count, matcher in (("no", unadjusted), (len(train_answers), adjusted)):
            row = {"item": item, "marks": label_count, "answers": len(answers)}
            if "levels" in args.jobs:
                row["qwk"] = evaluate_implied_levels(matcher, answers)
            if "edits" in args.jobs:
                row |= evaluate_edits(matcher, answers, load_statements(item, args.split))
            print(row, flush=True)


if __name__ == "__main__":
    run_benchmark()
