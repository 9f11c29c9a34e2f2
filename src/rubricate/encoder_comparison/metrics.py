"""Encoder metrics. F1 and QWK are bootstrapped with paired resamples, for intervals on gains."""

from collections.abc import Callable, Sequence
from itertools import batched
from time import perf_counter

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import silhouette_score
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler, normalize

from rubricate.audit.bootstrap import Bootstrap, BootstrapDistribution
from rubricate.audit.evaluation.statistics import compute_score_statistics, count_labels
from rubricate.encoder_comparison.dataset import ClassificationDataset
from rubricate.grader import Grader
from rubricate.models.encoders.encoder import Encoder
from rubricate.platform.answers import Answer
from rubricate.platform.dataset import hash_answer
from rubricate.platform.errors import InputError
from rubricate.platform.progress import ProgressUpdate
from rubricate.platform.ratings import parse_ratings, resolve_ratings

RESAMPLE_COUNT = 1000
EMBEDDING_BATCH_SIZE = 256


def embed_texts(
    encoder: Encoder, texts: Sequence[str], update_progress: ProgressUpdate
) -> np.ndarray:
    """Mean-pool each text's hidden states into an array of shape (n_texts, hidden_size)."""
    embeddings: list[np.ndarray] = []
    for batch in batched(texts, EMBEDDING_BATCH_SIZE):
        pooled_states = [
            hidden_states.sum(dim=0) / max(len(hidden_states), 1)
            for hidden_states in encoder.encode_texts(encoder.tokenize(list(batch)))
        ]
        embeddings.extend(torch.stack(pooled_states).cpu().numpy())
        update_progress(len(batch))
    return np.array(embeddings)


def build_linear_probe() -> Pipeline:
    return make_pipeline(StandardScaler(), LogisticRegression(alpha=10.0, max_iter=1000))


def compute_probe_f1(
    embeddings: np.ndarray, dataset: ClassificationDataset, seed: int
) -> BootstrapDistribution:
    """Return the out-of-fold macro-F1 of a linear probe, bootstrapped over groups."""
    y_pred = cross_val_predict(build_linear_probe(), embeddings, dataset.labels, cv=dataset.splits)
    bootstrap = Bootstrap(dataset.group_ids, RESAMPLE_COUNT, seed)
    counts = count_labels(
        bootstrap, np.arange(len(y_pred)), dataset.labels.tolist(), y_pred.tolist()
    )
    return counts.compute_statistics()["macro_f1"]


def compute_centroid_distance(embeddings: np.ndarray, labels: np.ndarray) -> float:
    """Return the mean cosine distance to the class centroid. A collapsed encoder scores 0."""
    classes, class_indices = np.unique(labels, return_inverse=True)
    centroids = normalize([embeddings[labels == label].mean(axis=0) for label in classes])
    similarities = (normalize(embeddings) * centroids[class_indices]).sum(axis=1)
    return float(np.mean(1 - similarities))


def compute_silhouette(embeddings: np.ndarray, labels: np.ndarray) -> float:
    return float(silhouette_score(embeddings.astype(np.float64), labels, metric="cosine"))


def compute_grading_qwk(
    grader: Grader, answers: Sequence[Answer], seed: int
) -> tuple[BootstrapDistribution, BootstrapDistribution]:
    """Return the out-of-fold QWK of the ensemble and of its encoder member, averaged over items.

    Raises:
        InputError: None of `answers` has an out-of-fold grade.
    """
    labeled_answers = [answer for answer in answers if answer.marks and not answer.is_blank]
    oof_grades = grader.get_oof_grades(labeled_answers)
    pairs = [
        (answer, grade) for answer, grade in zip(labeled_answers, oof_grades, strict=True) if grade
    ]
    if not pairs:
        raise InputError("--answers has too few labels to compare grading. Label more answers.")
    levels = []
    for answer, grade in pairs:
        rubric = grader.rubrics[grade.item]
        true_label = resolve_ratings(parse_ratings(answer, rubric).values(), answer.id, seed)
        predicted_labels = map(rubric.parse_label, (grade.label, grade.votes["encoder"].label))
        levels.append([label.level for label in (true_label, *predicted_labels)])
    y_true, ensemble_levels, encoder_levels = np.array(levels).T
    items = np.array([grade.item for _, grade in pairs])
    bootstrap = Bootstrap([hash_answer(answer) for answer, _ in pairs], RESAMPLE_COUNT, seed)

    def compute_mean_qwk(y_pred: np.ndarray) -> BootstrapDistribution:
        item_qwks = [
            compute_score_statistics(bootstrap, rows, y_true[rows], y_pred[rows])["qwk"]
            for rows in (np.flatnonzero(items == item) for item in np.unique(items))
        ]
        mean = np.ma.masked_invalid([qwk.values for qwk in item_qwks]).mean(axis=0)
        return BootstrapDistribution(mean.filled(np.nan), item_qwks[0].undefined_reason)

    return compute_mean_qwk(ensemble_levels), compute_mean_qwk(encoder_levels)


def measure_encoder_throughput(encoder: Encoder, texts: Sequence[str]) -> float:
    """Return the texts that `encoder` tokenizes and encodes per second."""

    def encode_texts() -> None:
        encoder.encode_texts(encoder.tokenize(list(texts)))
        if encoder.device.type != "cpu":
            # GPU kernels run asynchronously, so the timer would stop before they finish.
            torch.accelerator.synchronize(encoder.device)

    return measure_throughput(encode_texts, len(texts))


def measure_throughput(func: Callable[[], object], text_count: int) -> float:
    """Return texts per second in the faster of two calls, because the first includes warm-up."""
    durations = []
    for _ in range(2):
        start_time = perf_counter()
        func()
        durations.append(perf_counter() - start_time)
    return text_count / min(durations)
