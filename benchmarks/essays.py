"""`--preset essay` on ASAP-AES and CLEAR.

python benchmarks/essays.py folds DATA --cache DIR [--prompts 1 8] [--folds 0 1] [--padded 60]
python benchmarks/essays.py padding DATA --cache DIR [--prompts 1] [--texts 300] [--layers 1]
python benchmarks/essays.py clear DATA --cache DIR [--texts 1250]
python benchmarks/essays.py cost DATA [--prompts 2]
"""

import argparse
import random
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from essays_data import LONG_PROMPTS, PROMPTS, cache_hidden_states, load_fold, read_string_csv
from sklearn.metrics import cohen_kappa_score
from timing import measure_cli

from rubricate import Grader, read_answers
from rubricate.platform.text.clauses import split_sentence_texts

RESTATEMENT_OPENERS = ["As I said,", "Once again,", "To sum up,", "In other words,", "Remember,"]


def compute_qwk(y_true, y_pred):
    y_true, y_pred = (list(map(int, labels)) for labels in (y_true, y_pred))
    scale = range(min(y_true + y_pred), max(y_true + y_pred) + 1)
    return cohen_kappa_score(y_true, y_pred, labels=list(scale), weights="quadratic")


def compute_trait_correlation(essays, grades):
    """Return the mean over traits of the Pearson correlation of human and predicted scores."""
    rows = [
        (name, np.mean(list(map(float, essay.traits[name]))), trait.score)
        for essay, grade in zip(essays, grades, strict=True)
        for name, trait in grade.traits.items()
        if name in essay.traits
    ]
    traits = pd.DataFrame(rows, columns=["trait", "human", "predicted"]).groupby("trait")
    return np.mean([group["human"].corr(group["predicted"]) for _, group in traits])


def measure_off_topic_effects(data_directory, prompt, grader, essays, grades):
    """Append 25% off-topic words, alternately from other prompts' essays and CLEAR excerpts."""
    other_tables = [
        read_string_csv(data_directory / "asap_aes" / f"prompt{other_prompt}.csv")
        for other_prompt in PROMPTS
        if other_prompt != prompt
    ]
    sources = {
        "essay": list(pd.concat(other_tables)["text"]),
        "excerpt": list(read_string_csv(data_directory / "clear" / "excerpts.csv")["text"]),
    }
    rng, metrics = random.Random(0), {}
    for offset, (name, texts) in enumerate(sources.items()):
        extended_essays = []
        for essay in essays[offset::2]:
            words = " ".join(rng.sample(texts, 8)).split()[: len(essay.text.split()) // 4]
            extended_essays.append(replace(essay, text=" ".join([essay.text, *words])))
        extended_grades = grader.grade(extended_essays)
        score_changes = [
            int(extended.label) - int(original.label)
            for extended, original in zip(extended_grades, grades[offset::2], strict=True)
        ]
        metrics[f"{name}_change"] = np.mean(score_changes)
        metrics[f"{name}_found"] = np.mean(
            ["unrelated" in grade.review_reason for grade in extended_grades]
        )
    return metrics


def evaluate_fold(data_directory, prompt, fold, extended_count):
    train_essays, test_essays = load_fold(data_directory, prompt, fold)
    grader = Grader.train(train_essays, preset="essay")
    grades, y_true = grader.grade(test_essays), [essay.marks["score"] for essay in test_essays]
    row = {
        "prompt": prompt,
        "fold": fold,
        "vote": compute_qwk(y_true, [grade.label for grade in grades]),
    }
    row |= {
        member: compute_qwk(y_true, [grade.votes[member].label for grade in grades])
        for member in grades[0].votes
    }
    row["traits_r"] = compute_trait_correlation(test_essays, grades)
    row["unrelated"] = np.mean(["unrelated" in grade.review_reason for grade in grades])
    row["flagged"] = np.mean([grade.review for grade in grades])
    if extended_count and not fold:
        row |= measure_off_topic_effects(
            data_directory, prompt, grader, test_essays[:extended_count], grades[:extended_count]
        )
    print({name: round(float(value), 4) for name, value in row.items()}, flush=True)
    print(grader.summary.scorecards[0].essays, flush=True)
    return row


def cross_validate_prompts(arguments):
    rows = []
    for prompt in arguments.prompts:
        with cache_hidden_states(arguments.cache, f"prompt{prompt}"):
            rows += [
                evaluate_fold(arguments.data, prompt, fold, arguments.padded)
                for fold in arguments.folds
            ]
    table = pd.DataFrame(rows).drop(columns="fold").groupby("prompt").mean()
    means = {"long": table[table.index.isin(LONG_PROMPTS)].mean(), "all": table.mean()}
    print(pd.concat([table, pd.DataFrame(means).T]).round(3).to_string())


def build_padding_generators(other_essays, rng):
    """Return, by category, a function from an essay's sentence to a synthetic padding sentence."""
    other_sentences = [s for essay in other_essays for s in split_sentence_texts(essay.text)]
    other_words = " ".join(other_sentences).split()

    def prefix_opener(sentence):
        return f"{rng.choice(RESTATEMENT_OPENERS)} {sentence[0].lower()}{sentence[1:]}"

    def reword_sentence(sentence):
        """Swap the two halves, and replace a fifth of the words."""
        words = sentence.rstrip(".!?").split()
        words = words[len(words) // 2 :] + words[: len(words) // 2]
        words = [rng.choice(other_words).strip(".!?") if rng.random() < 0.2 else w for w in words]
        return " ".join(words).capitalize() + "."

    return {
        "its own sentences": lambda sentence: sentence,
        "its own sentences, with an opener": prefix_opener,
        "its own sentences, reworded": reword_sentence,
        "other essays' sentences": lambda _: rng.choice(other_sentences),
    }


def pad_essay(essay, generate_sentence, rng):
    """Append sentences until the essay is 30% longer."""
    sentences, padding = split_sentence_texts(essay.text), []
    for sentence in rng.sample(sentences, len(sentences)):
        if len(" ".join(padding)) < 0.3 * len(essay.text):
            padding.append(generate_sentence(sentence))
    return replace(essay, text=" ".join([essay.text.rstrip(". ") + ".", *padding]))


def measure_padding_effects(grader, test_essays, padded_count):
    rng, essays = random.Random(0), test_essays[:padded_count]
    levels = np.array([int(grade.label) for grade in grader.grade(essays)])
    rows = {}
    for category, generate in build_padding_generators(test_essays[padded_count:], rng).items():
        grades = grader.grade([pad_essay(essay, generate, rng) for essay in essays])
        changes = np.array([int(grade.label) for grade in grades]) - levels
        is_unflagged = np.array([not grade.review for grade in grades])
        rows[category] = {
            "mean change": changes.mean(),
            "raised": np.mean(changes > 0),
            "raised unflagged": np.mean((changes > 0) & is_unflagged),
            "detected": np.mean(["reuse the words" in grade.review_reason for grade in grades]),
        }
    return pd.DataFrame(rows).T


def evaluate_padding(arguments):
    """Pad the test essays of fold 0 with on-topic sentences."""
    for prompt in arguments.prompts:
        train_essays, test_essays = load_fold(arguments.data, prompt, 0)
        train_essays = random.Random(0).sample(train_essays, arguments.texts or len(train_essays))
        with cache_hidden_states(arguments.cache, f"prompt{prompt}-layers{arguments.layers}"):
            grader = Grader.train(train_essays, preset="essay", layers=arguments.layers)
            grades = grader.grade(test_essays)
            table = measure_padding_effects(grader, test_essays, arguments.padded)
        qwk = compute_qwk([e.marks["score"] for e in test_essays], [g.label for g in grades])
        penalized = np.mean(["reuse the words" in grade.review_reason for grade in grades])
        print(f"Prompt {prompt}: QWK {qwk:.3f}, {penalized:.1%} of real essays penalized")
        print(table.round(3).to_string())


def evaluate_clear(arguments):
    table = read_string_csv(arguments.data / "clear" / "excerpts.csv").sample(
        frac=1, random_state=0
    )
    table = table[: arguments.texts]
    test_rows, train_rows = table[: len(table) // 5], table[len(table) // 5 :]
    with cache_hidden_states(arguments.cache, "clear"):
        grader = Grader.train(read_answers(train_rows, score="easiness"), preset="essay")
        grades = pd.DataFrame([grade.to_row() for grade in grader.grade(list(test_rows["text"]))])
    y_true = test_rows["easiness"].astype(float).to_numpy()
    for column in ["label", *grades.filter(like="expected_level")]:
        print(f"{column}: r = {np.corrcoef(y_true, grades[column].astype(float))[0, 1]:.3f}")


def measure_training_cost(arguments):
    """Time `rubricate train` on all essays of each prompt, without cached hidden states."""
    for prompt in arguments.prompts:
        essays_path = arguments.data / "asap_aes" / f"prompt{prompt}.csv"
        with tempfile.TemporaryDirectory() as work_directory:
            model_directory = Path(work_directory) / "model"
            options = ["--preset", "essay", "--score", "score", "--out", model_directory]
            seconds, gigabytes, _ = measure_cli("train", essays_path, *options)
        print(f"Prompt {prompt}: {seconds / 60:.1f} minutes and {gigabytes:.1f} GB")


def run_benchmark():
    jobs = {
        "folds": cross_validate_prompts,
        "padding": evaluate_padding,
        "clear": evaluate_clear,
        "cost": measure_training_cost,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("data", type=Path, help="the directory that contains asap_aes/ and clear/")
    parser.add_argument("--cache", type=Path, help="the directory for cached hidden states (6 GB)")
    parser.add_argument("--prompts", nargs="+", default=PROMPTS)
    parser.add_argument("--folds", nargs="+", type=int, default=range(5))
    parser.add_argument("--padded", type=int, default=60, help="test essays of fold 0 to extend")
    parser.add_argument("--texts", type=int, help="use only this many excerpts or training essays")
    parser.add_argument("--layers", type=int, help="the encoder's layer count, for the padding job")
    arguments = parser.parse_args()
    if arguments.job != "cost" and not arguments.cache:
        parser.error(f"the {arguments.job} job requires --cache DIR")
    jobs[arguments.job](arguments)


if __name__ == "__main__":
    run_benchmark()
