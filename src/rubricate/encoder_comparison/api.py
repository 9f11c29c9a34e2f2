"""`compare_encoders`: every encoder gets the same texts, folds, layer count and companion."""

import math
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from rubricate.audit.bootstrap import BootstrapDistribution
from rubricate.encoder_comparison.dataset import ClassificationDataset, read_classification_dataset
from rubricate.encoder_comparison.metrics import (
    compute_centroid_distance,
    compute_grading_qwk,
    compute_probe_f1,
    compute_silhouette,
    embed_texts,
    measure_encoder_throughput,
    measure_throughput,
)
from rubricate.grader import Grader
from rubricate.models.devices import select_device
from rubricate.models.encoders.encoder import Encoder
from rubricate.models.pretrained_config import get_default_layer_count
from rubricate.platform.answers import Answer, Answers
from rubricate.platform.errors import InputError
from rubricate.platform.io.pipeline import coerce_answers
from rubricate.platform.progress import Progress, add_progress_suffix, start_progress_stage
from rubricate.platform.rubric import Rubric

MAX_TIMED_TEXT_COUNT = 100

type MetricValue = BootstrapDistribution | float


@dataclass(frozen=True)
class EncoderMeasurement:
    """One metric of one encoder. F1 and QWK have a gain over the first, with a 95% interval."""

    encoder: str
    measure: str
    value: float | None
    gain: float | None = None
    gain_low: float | None = None
    gain_high: float | None = None

    @property
    def verdict(self) -> str:
        if self.gain_low is None or self.gain_high is None:
            return ""
        return "better" if self.gain_low > 0 else "worse" if self.gain_high < 0 else "unclear"

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"verdict": self.verdict}

    to_row = to_dict


def compare_encoders(
    encoders: Sequence[str | Path],
    *,
    subjects: str | Path | None = None,
    topics: str | Path | None = None,
    answers: "Answers | None" = None,
    rubric: Rubric | None = None,
    text: str | None = None,
    subject_column: str | None = None,
    topic_column: str | None = None,
    group: str | None = None,
    layers: int | None = None,
    sentence_encoder: str | Path | None = None,
    seed: int = 0,
    device: str | None = None,
    progress: Progress | None = None,
) -> list[EncoderMeasurement]:
    """Compare encoders on text classification, grading and speed.

    At least one of `subjects`, `topics` and `answers` is required.

    Args:
        encoders: Hugging Face names or directories. The first is the baseline for the gains.
        subjects: A table of texts with their subjects.
        topics: A table of texts with their topics.
        answers: Labeled answers, to train a grader on with each encoder.
        rubric: The rubric for `answers`.
        text: The text column of `subjects` and `topics`. Columns are detected by default.
        subject_column: The label column of `subjects`.
        topic_column: The label column of `topics`.
        group: A column whose values are each held out whole, such as a chapter.
        layers: The maximum number of encoder layers to use.
        sentence_encoder: Every grader's companion encoder. By default there is none.
        seed: Seeds the sampling, folds, training and bootstrap.
        device: Where the encoders and graders run, as in `Grader.train`.
        progress: Receives progress updates.

    Returns:
        One measurement per metric and encoder, grouped by metric.

    Raises:
        InputError: An argument or a table is invalid.
        ModelError: An encoder cannot be loaded.
    """
    encoder_names = list(dict.fromkeys(map(str, encoders)))
    if not encoder_names or not (subjects or topics or answers is not None):
        raise InputError("Name some encoders, and at least one of --subjects, --topics, --answers.")
    if not 0 <= seed < 2**32:
        raise InputError(f"The seed {seed} is out of range. Use one from 0 to {2**32 - 1}.")
    selected_device = select_device(device)
    tables = {"subject": (subjects, subject_column), "topic": (topics, topic_column)}
    datasets = {
        task: read_classification_dataset(
            Path(path), task, text_column=text, label_column=column, group_column=group, seed=seed
        )
        for task, (path, column) in tables.items()
        if path
    }
    answer_list = [] if answers is None else coerce_answers(answers, with_labels=True)
    labeled_count = sum(bool(answer.marks) for answer in answer_list)
    if answers is not None and not labeled_count:
        raise InputError("Comparing graders needs labels. Name their column with --score.")
    layer_count = layers or get_default_layer_count(labeled_count, bool(sentence_encoder))
    # Load every encoder first, so that a mistyped name fails before minutes of work.
    loaded_encoders = {
        name: Encoder.from_pretrained(name, layer_count, selected_device).with_quantization()
        for name in encoder_names
    }

    metrics: dict[str, dict[str, MetricValue]] = {}
    for name in encoder_names:
        encoder = loaded_encoders.pop(name)
        encoder_progress = add_progress_suffix(progress, f" ({name})")
        metrics[name] = {"layers read": encoder.layer_count}
        metrics[name] |= _evaluate_encoder(encoder, datasets, answer_list, seed, encoder_progress)
        if answer_list:
            with tempfile.TemporaryDirectory() as encoder_directory:
                # Train from a directory, because a hub name would add the default companion.
                encoder.save(Path(encoder_directory))
                grader = Grader.train(
                    answer_list,
                    rubric,
                    encoder=encoder_directory,
                    layers=layer_count,
                    sentence_encoder=sentence_encoder,
                    seed=seed,
                    device=device,
                    progress=encoder_progress,
                )
                metrics[name] |= _evaluate_grader(grader, answer_list, seed)
    baseline_name = encoder_names[0]
    return [
        _build_measurement(
            name, metric, metrics[name][metric], None if name == baseline_name else baseline
        )
        for metric, baseline in metrics[baseline_name].items()
        for name in encoder_names
    ]


def _evaluate_encoder(
    encoder: Encoder,
    datasets: Mapping[str, ClassificationDataset],
    answers: Sequence[Answer],
    seed: int,
    progress: Progress | None,
) -> dict[str, MetricValue]:
    metrics: dict[str, MetricValue] = {}
    for task, dataset in datasets.items():
        update_progress = start_progress_stage(progress, f"Reading the {task}s", len(dataset.texts))
        embeddings = embed_texts(encoder, dataset.texts, update_progress)
        labels = dataset.labels
        metrics |= {
            f"{task} F1": compute_probe_f1(embeddings, dataset, seed),
            f"{task} centroid distance": compute_centroid_distance(embeddings, labels),
            f"{task} silhouette": compute_silhouette(embeddings, labels),
        }
    texts = [answer.text for answer in answers] or next(iter(datasets.values())).texts
    timed_texts = texts[:MAX_TIMED_TEXT_COUNT]
    metrics["texts read a second"] = measure_encoder_throughput(encoder, timed_texts)
    return metrics


def _evaluate_grader(
    grader: Grader, answers: Sequence[Answer], seed: int
) -> dict[str, MetricValue]:
    ensemble_qwk, encoder_qwk = compute_grading_qwk(grader, answers, seed)
    timed_answers = [answer for answer in answers if answer.marks][:MAX_TIMED_TEXT_COUNT]
    return {
        "grading QWK": ensemble_qwk,
        "grading QWK without trees": encoder_qwk,
        "answers graded a second": measure_throughput(
            lambda: grader.grade(timed_answers), len(timed_answers)
        ),
    }


def _build_measurement(
    encoder_name: str, metric: str, value: MetricValue, baseline: MetricValue | None
) -> EncoderMeasurement:
    numbers = [float(value.values[0]) if isinstance(value, BootstrapDistribution) else value]
    if isinstance(value, BootstrapDistribution) and isinstance(baseline, BootstrapDistribution):
        gain = value.subtract_paired(baseline).to_record()
        numbers += [gain["value"], gain["low"], gain["high"]]
    return EncoderMeasurement(
        encoder_name, metric, *(None if math.isnan(number) else number for number in numbers)
    )
