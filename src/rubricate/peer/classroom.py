"""Generative model of a class's reviews, with a known ground-truth ranking."""

from dataclasses import dataclass

import numpy as np

from rubricate.peer.designs import sample_bundles, validate_class_size
from rubricate.peer.reviews import FloatArray, IntArray, Reviews
from rubricate.platform.errors import InputError, format_list

GRADER_MODELS = ("perfect", "quality", "normal")


@dataclass(frozen=True)
class Classroom:
    """Parameters of a simulated class. The field names are output columns of `peer simulate`.

    Attributes:
        students: The number of students.
        size: The number of submissions per bundle.
        design: A key of `DESIGNS`.
        graders: The noise model. `perfect` graders make no errors. A `quality` grader has a q,
            uniform on [1 - noise, 1], that determines both their true rank and their probability
            of ordering a pair correctly. A `normal` grader observes standard normal quality plus
            Gaussian noise with standard deviation `noise`.
        noise: The parameter of the noise model.
        careless: The fraction of graders who rank uniformly at random, under any noise model.
    """

    students: int = 1000
    size: int = 6
    design: str = "random"
    graders: str = "perfect"
    noise: float = 0.0
    careless: float = 0.0

    def __post_init__(self) -> None:
        validate_class_size(self.students, self.size)
        if self.graders not in GRADER_MODELS:
            raise InputError(f"Unknown graders {self.graders!r}. Use {format_list(GRADER_MODELS)}.")
        if self.graders == "perfect" and self.noise:
            raise InputError(
                f"Perfect graders have no noise, got noise={self.noise}. "
                "Set graders to quality or normal."
            )
        max_noise = 0.5 if self.graders == "quality" else 100
        if not 0 <= self.noise <= max_noise:
            raise InputError(
                f"noise must be from 0 to {max_noise} for {self.graders} graders, got {self.noise}."
            )
        if not 0 <= self.careless <= 1:
            raise InputError(
                f"careless must be a fraction from 0 to 1, got {self.careless}. "
                "For example, 0.2 is one grader in five."
            )

    def sample_reviews(self, seed: int = 0) -> tuple[Reviews, FloatArray]:
        """Return one class's reviews, and the true quality of each of `reviews.submissions`."""
        rng = np.random.default_rng([seed, self.students])
        bundles = sample_bundles(self.students, self.size, self.design, rng)
        if self.graders == "quality":
            quality = rng.random(self.students)
            accuracies = 1 - self.noise * (1 - quality)
            true_rankings = _sort_bundles(bundles, quality[bundles])
            rankings = _sample_mallows_rankings(true_rankings, accuracies, rng)
        else:
            quality = rng.normal(size=self.students)
            rankings = _sort_bundles(bundles, rng.normal(quality[bundles], self.noise))
        careless_indices = rng.permutation(self.students)[: round(self.careless * self.students)]
        rankings[careless_indices] = rng.permuted(rankings[careless_indices], axis=1)
        digit_count = len(str(self.students))
        student_ids = tuple(f"s{number:0{digit_count}}" for number in range(1, self.students + 1))
        reviews = Reviews(
            submissions=student_ids,
            tasks=("",) * self.students,
            graders=student_ids,
            bundle_grader_indices=np.arange(self.students),
            bundle_offsets=np.arange(self.students + 1) * self.size,
            submission_indices=rankings.ravel(),
            tier_indices=np.arange(rankings.size),
        )
        return reviews, quality


def _sort_bundles(bundles: IntArray, scores: FloatArray) -> IntArray:
    """Sort each row of `bundles` by descending score."""
    return np.take_along_axis(bundles, np.argsort(-scores, axis=1), axis=1)


def _sample_mallows_rankings(
    true_rankings: IntArray, accuracies: FloatArray, rng: np.random.Generator
) -> IntArray:
    """Order each pair correctly with probability q (`accuracies`), conditional on acyclicity.

    This is the Mallows distribution with dispersion (1 - q) / q, sampled exactly by repeated
    insertion. Rejection sampling would accept almost no samples for a large bundle.
    """
    dispersions = (1 - accuracies) / accuracies
    ranks = np.zeros(true_rankings.shape)
    for i in range(1, true_rankings.shape[1]):
        cumulative_weights = np.cumsum(dispersions[:, None] ** np.arange(i + 1), axis=1)
        thresholds = rng.random((len(ranks), 1)) * cumulative_weights[:, -1:]
        inversion_counts = (cumulative_weights < thresholds).sum(axis=1)
        ranks[:, i] = i - inversion_counts
        ranks[:, :i] += ranks[:, :i] >= ranks[:, i : i + 1]
    return _sort_bundles(true_rankings, -ranks)
