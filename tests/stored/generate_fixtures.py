"""Save one tiny model of each kind, and a workspace, for every later release to open.

    PYTHONPATH=tests python tests/stored/generate_fixtures.py [--out DIR] [NAME ...]

Run it when a format version rises. It never replaces an existing fixture. The answers derive from
the bundled synthetic example and the encoders are random, so the grades measure nothing.
"""

import argparse
import json
import random
import shutil
import tempfile
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from support.exam import EXAM_ANSWERS, EXAM_RUBRIC
from support.snapshots import (
    assert_matches_snapshot,
    snapshot_answers,
    snapshot_exam,
    snapshot_model,
    snapshot_project,
)
from support.tiny_models import save_tiny_bert, save_tiny_roberta

from rubricate import Answer, Grader, Rubric, pretrain, read_answers
from rubricate.app.workspace import Workspace, database, messages, spot_check
from rubricate.app.workspace.annotations import FeedbackMessage
from rubricate.app.workspace.state import StoredFile
from rubricate.models import config, devices, provisional
from rubricate.models.finetuning import loop, task
from rubricate.models.members.encoder_heads import EncoderHeadsMember
from rubricate.platform.example_data import EXAM_DIRECTORY, EXAMPLE_DIRECTORY
from rubricate.platform.io import manifest

EXAMPLE_ANSWERS = read_answers(EXAMPLE_DIRECTORY / "answers.csv")
NEW_ANSWERS = read_answers(EXAMPLE_DIRECTORY / "new_answers.csv")
LABELED_ANSWERS = EXAMPLE_ANSWERS[:40]
TEXTS = [answer.text for answer in LABELED_ANSWERS]
RUBRIC = Rubric.load(EXAMPLE_DIRECTORY / "rubric.yaml")
LEVELS_ONLY_RUBRIC = RUBRIC.with_changes(criteria=[], misconceptions=[])
# Another processor may round an activation the other way, which int8 quantization amplifies.
INT8_TOLERANCE = 0.02
FLOAT_TOLERANCE = 1e-3


def generate_essay(rng, index):
    sentences = [text.strip(" .!?") + "." for text in rng.sample(TEXTS, rng.randint(3, 8))]
    conventions = rng.randint(1, 4)
    text = " ".join(sentences[:2]) + "\n\n" + " ".join(sentences[2:])
    words = [
        word + "q" if word.isalpha() and rng.random() < 0.05 * (4 - conventions) else word
        for word in text.split(" ")
    ]
    return Answer(
        f"e{index}",
        " ".join(words),
        marks={"score": str(len(sentences) // 2 + conventions // 2)},
        traits={"Content": [str(len(sentences))], "Conventions": [str(conventions)]},
    )


def train_essay(encoder, preset="essay"):
    rng = random.Random(0)
    essays = [generate_essay(rng, index) for index in range(60)]
    grader = Grader.train(essays[:40], preset=preset, encoder=encoder, device="cpu")
    return grader, [essays[:1], essays[40:]]


def train_essay_paper(encoder):
    return train_essay(encoder, "essay-paper")


def train_multi_item(encoder):
    """Items "a" and "b" share an ensemble. Item "c" has its own scale, and so its own ensemble."""
    labeled = [
        replace(answer, item="ab"[index % 2]) for index, answer in enumerate(EXAMPLE_ANSWERS[:60])
    ]
    labeled += [
        replace(answer, item="c", marks={"score": "yes" if "birch" in answer.text else "no"})
        for answer in EXAMPLE_ANSWERS[60:90]
    ]
    rubric = Rubric(items={"a": RUBRIC, "b": LEVELS_ONLY_RUBRIC, "c": Rubric(levels=["no", "yes"])})
    grader = Grader.train(labeled, rubric, encoder=encoder, max_error=0.3, device="cpu")
    test_answers = [
        [replace(answer, item=item) for answer in EXAMPLE_ANSWERS[90:130]] for item in "abc"
    ]
    return grader, [labeled, *test_answers]


def train_single_item(encoder, rubric=LEVELS_ONLY_RUBRIC, answers=LABELED_ANSWERS, **options):
    grader = Grader.train(answers, rubric, encoder=encoder, device="cpu", **options)
    # Misspellings, a repeat and a word list exercise the stored preprocessor and anomaly detector.
    atypical = [
        Answer(f"x{index}", f"{answer.text.replace('birch', 'birhc')} {answer.text}")
        for index, answer in enumerate(EXAMPLE_ANSWERS[100:160])
        if "birch" in answer.text
    ]
    word_lists = [
        Answer(f"w{count}", " ".join(["birch", "oak", "feet", "years", "faster", "rate"] * count))
        for count in range(1, 8)
    ]
    test_answers = [*NEW_ANSWERS, *EXAMPLE_ANSWERS[160:200]]
    return grader, [LABELED_ANSWERS, test_answers, test_answers[::-1], atypical, word_lists]


def train_second_encoder(encoder):
    return train_single_item(encoder, sentence_encoder=save_tiny_bert(Path("sentence"), TEXTS))


def train_entailment(encoder):
    # A wide initialization makes the entailment probabilities depend on the input.
    entailment_model = save_tiny_bert(
        Path("entailment"),
        TEXTS,
        ["contradiction", "entailment", "neutral"],
        initializer_range=0.5,
    )
    sentence_encoder = save_tiny_bert(Path("sentence"), TEXTS)
    return train_single_item(
        encoder, RUBRIC, sentence_encoder=sentence_encoder, entailment_model=entailment_model
    )


def train_best(encoder):
    # Heads with almost no warm-up are sure to improve, so the fine-tuned encoder is saved.
    with (
        patch.multiple(task, WARM_UP_EPOCHS=1, WARM_UP_STEPS=1),
        patch.object(loop, "LEARNING_RATE", 3e-3),
    ):
        grader, candidates = train_single_item(encoder, answers=EXAMPLE_ANSWERS[:80], preset="best")
    assert "lowered it by" in grader.summary.warnings[-1]
    return grader, candidates


def train_provisional(encoder):
    unlabeled = [replace(answer, marks={}) for answer in LABELED_ANSWERS]
    return train_single_item(encoder, RUBRIC, unlabeled)


def train_small_class(encoder):
    answers = read_answers(EXAM_DIRECTORY / "answers.csv")
    texts = [answer.text for answer in answers]
    labels = ["contradiction", "entailment", "neutral"]
    grader = Grader.train(
        answers,
        Rubric.load(EXAM_DIRECTORY / "rubric.yaml"),
        encoder=encoder,
        sentence_encoder=save_tiny_bert(Path("sentence"), texts),
        entailment_model=save_tiny_bert(Path("entailment"), texts, labels, initializer_range=0.5),
        device="cpu",
    )
    return grader, [[a for a in answers if a.item == item] for item in grader.rubrics]


def is_stable(quantized, unquantized, answer):
    """Whether labels, phrases and drafts survive a larger change than a processor can cause."""
    snapshots = [snapshot_answers(grader, [answer]) for grader in (quantized, unquantized)]
    try:
        assert_matches_snapshot(*snapshots, INT8_TOLERANCE)
    except AssertionError:
        return False
    return True


def drop_extra_heads(grader):
    """Keep one head for each encoder, which shrinks a fixture without changing its format."""
    for ensemble in grader._model.ensembles:
        for member in ensemble.members:
            if isinstance(member, EncoderHeadsMember):
                for head_ensemble in member.head_ensembles.values():
                    del head_ensemble.heads[1:]


def save_model_fixture(directory, grader, candidate_groups):
    """Save the model, and its results for the first stable answer of each candidate group."""
    drop_extra_heads(grader)
    grader.save(directory / "model")
    grader = Grader.load(directory / "model", "cpu")
    with patch.object(devices, "CPU_PROFILE", replace(devices.CPU_PROFILE, encoder_backends=())):
        unquantized = Grader.load(directory / "model", "cpu")
    answers = [
        next(answer for answer in candidates if is_stable(grader, unquantized, answer))
        for candidates in candidate_groups
    ]
    return {
        "tolerance": FLOAT_TOLERANCE if grader.reads_essays else INT8_TOLERANCE,
        "model": snapshot_model(grader),
        "answers": [[answer.id, answer.text, answer.item] for answer in answers],
        "results": snapshot_answers(grader, answers),
    }


def save_pretrained_fixture(directory, _):
    options = {"shape": "2,8,16,2", "pieces": 400, "length": 32, "batch": 8, "steps": 20}
    pretrain(EXAMPLE_DIRECTORY / "answers.csv", directory / "encoder", method="scratch", **options)
    return save_model_fixture(directory, *train_single_item(directory / "encoder"))


def save_workspace_fixture(directory, encoder):
    workspace = Workspace(directory / "workspace", str(encoder))
    project = workspace.create_project("Stored", [*NEW_ANSWERS, *LABELED_ANSWERS], RUBRIC)
    original_save = Grader.save

    def save_with_one_head(grader, model_directory):
        drop_extra_heads(grader)
        original_save(grader, model_directory)

    with patch.object(Grader, "save", save_with_one_head):
        project.train_grader()
    spot_check.draw_sample(project, len(NEW_ANSWERS))
    project.assign_label([0, 1], "1B")
    project.assign_label([1, 2], "3")
    project.annotations.undo_action(project.annotations.get_last_action())
    project.assign_label([10], "2")
    project.annotations.save_correction(0, "conclusion", met=False)
    project.annotations.save_correction(1, "conclusion", met=True)
    project.annotations.save_message(0, FeedbackMessage("See me. 🌳", "1B", approved=True))
    project.annotations.save_message(
        1, FeedbackMessage("Approved for an earlier label.", "3", approved=True)
    )
    project.annotations.save_message(2, FeedbackMessage("Not approved yet.", "1A", approved=False))
    messages.approve_unflagged_drafts(project)
    project.set_rubric(RUBRIC.with_changes(question="Which tree grew faster, and why?"))
    workspace.create_project("Untrained", NEW_ANSWERS[:2], Rubric())
    exam = workspace.create_project("Exam", EXAM_ANSWERS, EXAM_RUBRIC)
    exam.assign_label([2, 4], "3.75", {"water": 1, "light": 0.5})
    exam.assign_label([3], "1.3")
    exam.state.set_value("export/assignment", "Quiz 3 🌳")
    exam.state.set_files("export/roster", [StoredFile("roster.csv", b"id\ns1\n")])
    return {
        "project_names": list(workspace.get_project_names().values()),
        "project": snapshot_project(project),
        "exam": snapshot_exam(exam),
    }


def wrap_trainer(train):
    return lambda directory, encoder: save_model_fixture(directory, *train(encoder))


MODEL_PREFIX = f"model-{manifest.FORMAT_VERSION}"
GENERATORS = {
    f"{MODEL_PREFIX}-essay": wrap_trainer(train_essay),
    f"{MODEL_PREFIX}-essay-paper": wrap_trainer(train_essay_paper),
    f"{MODEL_PREFIX}-multi-item": wrap_trainer(train_multi_item),
    f"{MODEL_PREFIX}-second-encoder": wrap_trainer(train_second_encoder),
    f"{MODEL_PREFIX}-entailment": wrap_trainer(train_entailment),
    f"{MODEL_PREFIX}-best": wrap_trainer(train_best),
    f"{MODEL_PREFIX}-provisional": wrap_trainer(train_provisional),
    f"{MODEL_PREFIX}-small-class": wrap_trainer(train_small_class),
    f"{MODEL_PREFIX}-pretrained-encoder": save_pretrained_fixture,
    f"workspace-{database.FORMAT_VERSION}-corrections": save_workspace_fixture,
}


def shrink_configs():
    """Use few folds and trees, which shrinks a fixture without changing its format."""
    for prefix in ("VERY_FEW_LABELS", "FEW_LABELS", "BEST", "ESSAY", "PROVISIONAL"):
        name = f"{prefix}_CONFIG"
        small_config = replace(getattr(config, name), folds=3, forest_trees=5, boosting_rounds=5)
        setattr(config, name, small_config)
    provisional.PROVISIONAL_CONFIG = config.PROVISIONAL_CONFIG


def generate_fixture(name, output_directory):
    # Relative paths, because a fixture stores where its encoders came from.
    with tempfile.TemporaryDirectory() as temporary_directory, chdir(temporary_directory):
        encoder = save_tiny_roberta(Path("tiny"), TEXTS, 400, hidden_size=8)
        directory = Path(name)
        directory.mkdir()
        expected = json.dumps(GENERATORS[name](directory, encoder), separators=(",", ":"))
        (directory / "expected.json").write_text(expected + "\n")
        shutil.copytree(directory, output_directory)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", choices=list(GENERATORS), help="default: all")
    parser.add_argument("--out", type=Path, default=Path(__file__).parent)
    arguments = parser.parse_args()
    shrink_configs()
    for name in arguments.names or GENERATORS:
        output_directory = arguments.out.resolve() / name
        if not output_directory.exists():
            generate_fixture(name, output_directory)


if __name__ == "__main__":
    main()
