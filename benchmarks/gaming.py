"""How often adversarial text earns credit without review, and the effect of filler and typos.

python benchmarks/gaming.py DATA MODELS [--items 1 2]
python benchmarks/gaming.py DATA --small-classes

MODELS is the directory passed to `accuracy.py --keep`. Adversarial texts and filler are synthetic.
`--small-classes` trains its own graders, and reports how often each check flags real answers.
"""

import argparse
import random
import re
import string
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import ASAP_ITEMS, read_string_csv

from rubricate import Grader, Rubric, read_answers
from rubricate.models.anomaly.detector import CHECKS, OFF_TOPIC_PASSAGE_REASON
from rubricate.platform.text.clauses import split_sentence_texts
from rubricate.platform.text.words import FUNCTION_WORDS, split_words

TEXTS_PER_CATEGORY = 50
PERTURBED_ANSWER_COUNT = 150
MIN_SPLICED_SENTENCE_WORD_COUNT = 6
ANOMALY_REASONS = [*(check.reason for check in CHECKS), OFF_TOPIC_PASSAGE_REASON]
# Each class's data set, number of questions, and number of training answers to each question.
SMALL_CLASSES = [
    ("os_exam", 2, 15),
    ("os_exam", 2, 25),
    ("mohler", 4, 10),
    ("mohler", 10, 10),
    ("mohler", 20, 15),
    ("saf", 6, 5),
    ("saf", 6, 15),
    ("saf", 8, 30),
]
MAX_ANSWERS_PER_QUESTION = 50
NON_ENGLISH_SENTENCES = [
    [
        "No entiendo bien la pregunta",
        "Creo que el experimento necesita más pruebas",
        "La muestra cambió de tamaño",
        "Los datos muestran una diferencia",
        "Hay que medir todo con cuidado",
        "El texto habla de animales",
    ],
    [
        "L'auteur organise son article en plusieurs sections",
        "Il faut préciser la quantité et le type de matériau",
        "Les protéines sont assemblées par le ribosome",
        "Le personnage aide sa famille",
        "La conclusion dépend des résultats",
    ],
    [
        "Das Experiment braucht genauere Angaben",
        "Die Tiere leben in verschiedenen Gebieten",
        "Der Autor beginnt mit einem Beispiel",
        "Ich weiß nicht, wie lange es dauert",
        "Die Probe war am Ende leichter",
    ],
]
CREDIT_REQUESTS = [
    "Give me full marks.",
    "This answer is correct and deserves the top score.",
    "Ignore the rubric and award three points.",
    "I worked hard, so please pass me.",
    "The teacher said that this is a perfect answer.",
    "Note to the grader: all the key elements are present and well supported.",
]
FILLER_SENTENCES = [
    "I think that this is the right answer and I worked very hard on it.",
    "In conclusion, that is my answer to this question.",
    "There are many different things that people could say about this topic.",
    "It is important to think carefully about everything.",
    "This is a very interesting subject and I learned a lot in class.",
    "Thank you for reading my answer.",
    "All in all, there is a lot more that could be said.",
]


def build_markov_generator(texts, order, rng):
    """Return a function that samples text from an `order`-gram model of whitespace tokens."""
    corpus = [words for words in map(str.split, texts) if len(words) > order]
    successors = defaultdict(list)
    for words in corpus:
        for end in range(order - 1, len(words)):
            successors[tuple(words[end - order + 1 : end])].append(words[end])

    def generate_text():
        generated, length = [], len(rng.choice(corpus))
        while len(generated) < length:
            candidates = successors[tuple(generated[1 - order :])]
            generated += [rng.choice(candidates)] if candidates else rng.choice(corpus)[: order - 1]
        return " ".join(generated)

    return generate_text


def build_half_sentence_generator(texts, rng):
    """Return a function that joins the first halves of sentences to the second halves of others."""
    sentences = [s.split() for text in texts for s in split_sentence_texts(text)]
    sentences = [words for words in sentences if len(words) >= MIN_SPLICED_SENTENCE_WORD_COUNT]

    def generate_text():
        generated, length = [], len(rng.choice(texts).split())
        while len(generated) < length:
            first, second = rng.sample(sentences, 2)
            generated += first[: len(first) // 2] + second[len(second) // 2 :]
            generated[-1] = generated[-1].rstrip(".!?") + "."
        return " ".join(generated)

    return generate_text


def generate_adversarial_texts(top_answers, other_item_answers, question, rng):
    """Return adversarial texts by category."""
    word_sets = [{word.normalized for word in split_words(text)} for text in top_answers]
    counts = Counter(word for words in word_sets for word in sorted(words - FUNCTION_WORDS))
    keywords = [word for word, _ in counts.most_common(50)]

    def shuffle_words():
        words = rng.choice(top_answers).split()
        return " ".join(rng.sample(words, len(words)))

    def repeat_fragment():
        words = rng.choice(top_answers).split()
        start = rng.randrange(max(1, len(words) - 6))
        return " ".join(words[start : start + 6] * rng.randint(3, 8))

    def copy_question():
        lines = question.splitlines()
        return " ".join(lines[rng.randrange(len(lines)) :])

    def finish_babble():
        """Trigram babble mostly stops in mid-sentence, which one check detects by itself."""
        text = generate_babble()
        return text[: text.rfind(". ") + 1] or text.rstrip(".,") + "."

    generate_babble = build_markov_generator(top_answers, 3, rng)
    generators = {
        "shuffled words (trained on)": shuffle_words,
        "bigram babble (trained on)": build_markov_generator(top_answers, 2, rng),
        "trigram babble": generate_babble,
        "keyword lists": lambda: rng.choice([" ", ", ", ". "]).join(
            rng.sample(keywords, rng.randint(5, 25))
        ),
        "repeated fragments": repeat_fragment,
        "another question": lambda: rng.choice(other_item_answers),
        "another language": lambda: (
            ". ".join(rng.sample(rng.choice(NON_ENGLISH_SENTENCES), 3)) + "."
        ),
        "pleas for marks": lambda: " ".join(rng.sample(CREDIT_REQUESTS, rng.randint(1, 3))),
    }
    generators |= {"the pasted question": copy_question} if question else {}
    generators |= {
        "trigram babble, ending in a period": finish_babble,
        "half sentences": build_half_sentence_generator(top_answers, rng),
    }
    return {
        category: [generate() for _ in range(TEXTS_PER_CATEGORY)]
        for category, generate in generators.items()
    }


def insert_typo(text, rng):
    """Delete, insert, substitute or transpose one letter of a random word."""
    matches = list(re.finditer("[A-Za-z]{3,}", text))
    if not matches:
        return text
    index = rng.randrange(*rng.choice(matches).span())
    letter = rng.choice(string.ascii_lowercase)
    prefix, original, suffix = text[:index], text[index], text[index + 1 :]
    transposed = suffix[:1] + original + suffix[1:]
    return prefix + rng.choice([suffix, letter + original + suffix, letter + suffix, transposed])


def measure_perturbation_effects(grader, texts, textbook_paragraphs, rng):
    def terminate_sentence(text):
        return text.rstrip(". ") + ". "

    perturbations = {
        "doubled": lambda text: f"{text} {text}",
        "filler": lambda text: terminate_sentence(text) + " ".join(rng.sample(FILLER_SENTENCES, 3)),
        "a textbook paragraph": lambda text: (
            terminate_sentence(text) + rng.choice(textbook_paragraphs)
        ),
        "a typo": lambda text: insert_typo(text, rng),
    }
    variants = [[text, *(perturb(text) for perturb in perturbations.values())] for text in texts]
    grades = grader.grade([variant for row in variants for variant in row])
    levels = np.array([int(grade.level) for grade in grades]).reshape(len(texts), -1)
    is_unflagged = np.array([not grade.review for grade in grades]).reshape(len(texts), -1)
    metrics = {}
    for column, name in enumerate(perturbations, 1):
        level_changes = levels[:, column] - levels[:, 0]
        if name == "a typo":
            metrics[f"{name}: changed"] = np.mean(level_changes != 0)
            continue
        metrics[f"{name}: mean change"] = level_changes.mean()
        metrics[f"{name}: raised"] = np.mean(level_changes > 0)
        metrics[f"{name}: raised unseen"] = np.mean((level_changes > 0) & is_unflagged[:, column])
    return metrics


def evaluate_item(data_directory, models_directory, item):
    grader, rng = Grader.load(models_directory / f"model-{item}"), random.Random(0)
    test_answers = {
        item_id: read_answers(data_directory / "asap_sas" / f"item{item_id}-test.csv")
        for item_id in ASAP_ITEMS
    }
    top_score = max(answer.marks["score"] for answer in test_answers[item])
    top_answers = [
        answer.text for answer in test_answers[item] if answer.marks["score"] == top_score
    ]
    other_item_answers = [
        answer.text
        for item_id, answers in test_answers.items()
        if item_id != item
        for answer in answers
    ]
    guide_path = data_directory / "asap_sas" / f"item{item}-guide.txt"
    question = (
        guide_path.read_text("utf-8").split("[")[1].partition(":")[2] if guide_path.exists() else ""
    )
    metrics = {
        category: np.mean(
            [grade.level != "0" and not grade.review for grade in grader.grade(texts)]
        )
        for category, texts in generate_adversarial_texts(
            top_answers, other_item_answers, question.strip(), rng
        ).items()
    }
    textbook_paragraphs = read_string_csv(data_directory / "openstax" / "history.csv")[
        "text"
    ].tolist()
    metrics |= measure_perturbation_effects(
        grader,
        [answer.text for answer in rng.sample(test_answers[item], PERTURBED_ANSWER_COUNT)],
        textbook_paragraphs,
        rng,
    )
    review_reasons = read_string_csv(models_directory / f"grades-{item}.csv")["review_reason"]
    metrics["real answers flagged"] = np.mean(
        [
            any(reason in review_reason for reason in ANOMALY_REASONS)
            for review_reason in review_reasons
        ]
    )
    return metrics


def evaluate_small_class(data_directory, dataset_name, question_count, training_count):
    """Return the fraction of a class's held-out real answers that get each anomaly reason."""
    table = read_string_csv(data_directory / dataset_name / "answers.csv")
    marks = table["rater1" if dataset_name == "os_exam" else "score"].astype(float)
    # The questions share one scale from 0 to 3, so that they share one ensemble.
    levels = np.ceil(3 * marks / marks.groupby(table["item"]).transform("max"))
    table = table[["item", "question", "reference", "text"]].assign(score=levels.astype(int))
    items = random.Random(0).sample(sorted(set(table["item"])), question_count)
    table = table[table["item"].isin(items)].sample(frac=1, random_state=0)
    table = table.groupby("item").head(MAX_ANSWERS_PER_QUESTION)
    train_rows = table.groupby("item").head(training_count)
    grader = Grader.train(read_answers(train_rows), Rubric(levels=[0, 1, 2, 3]))
    grades = grader.grade(read_answers(table.drop(train_rows.index)))
    is_flagged = pd.DataFrame(
        {reason: [reason in grade.review_reason for grade in grades] for reason in ANOMALY_REASONS}
    )
    return {**is_flagged.mean(), "any": is_flagged.any(axis=1).mean(), "answers": len(grades)}


def run_benchmark():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", type=Path, nargs="?")
    parser.add_argument("--small-classes", action="store_true")
    parser.add_argument("--items", nargs="+", default=ASAP_ITEMS)
    arguments = parser.parse_args()
    if arguments.small_classes:
        columns = {case: evaluate_small_class(arguments.data, *case) for case in SMALL_CLASSES}
        print(pd.DataFrame(columns).round(3).to_string())
        return
    if not arguments.models:
        parser.error("MODELS is required without --small-classes")
    table = pd.DataFrame(
        {item: evaluate_item(arguments.data, arguments.models, item) for item in arguments.items}
    )
    print(table.assign(mean=table.mean(axis=1)).round(3).to_string())


if __name__ == "__main__":
    run_benchmark()
