"""Choosing a small class's next marks by simulating what each would teach the Gaussian process."""

from collections.abc import Iterator, Sequence

import numpy as np

from rubricate.models.ensemble import Ensemble
from rubricate.models.fraction_combiner import FractionCombiner
from rubricate.models.members.small_class.features import ProcessInputs
from rubricate.models.members.small_class.member import SmallClassMember
from rubricate.models.members.small_class.process import MIN_LINK_SLOPE, compute_expected_fraction
from rubricate.platform.answers import Answer

# For each item. A step takes quadratic time, and later marks teach the others little.
MAX_SIMULATED_MARK_COUNT = 60


class MarkingSimulation:
    """The posterior over one item's distinct answers. Simulated marks leave its mean unchanged."""

    def __init__(self, ensemble: Ensemble, answers: Sequence[Answer], counts: np.ndarray) -> None:
        """`counts` has each answer's number of unmarked copies."""
        member, item = ensemble.get_member(SmallClassMember), answers[0].item
        rows = member.extract_rows(answers, ensemble.make_batch(answers).preprocessed)
        inputs = {item: ProcessInputs.concatenate(rows)}
        self._ensemble, self._item, self._counts = ensemble, item, counts.astype(float)
        covariance = member.process.predict_covariance(inputs)
        logits, variances = (
            member.process.predict_logits(inputs),
            covariance.diagonal().clamp(min=0),
        )
        self._fractions = compute_expected_fraction(logits, variances).double().numpy()
        self._covariance = covariance.numpy()
        self._slopes = (self._fractions * (1 - self._fractions)).clip(MIN_LINK_SLOPE)
        self._noise_variances = float(member.process.prior.noise) / self._slopes

    def add_mark(self, index: int) -> None:
        column = self._covariance[:, index].copy()
        self._covariance -= np.outer(
            column, column / (column[index] + self._noise_variances[index])
        )
        self._counts[index] = 0

    def compute_gains(self) -> np.ndarray:
        """Return the fall in the item's total squared error from marking each answer, or -1."""
        weights = (self._counts * self._slopes**2).astype(np.float32)
        variances = self._covariance.diagonal() + self._noise_variances
        gains = weights @ np.square(self._covariance) / variances
        return np.where(self._counts > 0, gains, -1)

    def find_uncertain(self) -> np.ndarray:
        """Return a mask of the unmarked answers whose expected error would flag them."""
        combiner = self._ensemble.combiner
        assert isinstance(combiner, FractionCombiner)
        errors = combiner.select_labels(
            self._ensemble.target_encoders[self._item],
            self._fractions[:, None],
            variances=self._covariance.diagonal().clip(0),
        ).relative_errors
        return (self._counts > 0) & (errors > combiner.max_expected_error)

    def iter_suggestions(self) -> Iterator[tuple[float, int]]:
        """Yield the gain and the index of the best answer to mark, and simulate marking it."""
        while self._counts.any():
            gains = self.compute_gains()
            index = int(gains.argmax())
            yield float(gains[index]), index
            self.add_mark(index)

    def select_needed_marks(self) -> list[int]:
        """Mark the uncertain answers, most informative first, until none is left."""
        selected: list[int] = []
        while (is_uncertain := self.find_uncertain()).any():
            if len(selected) == MAX_SIMULATED_MARK_COUNT:
                return selected + np.flatnonzero(is_uncertain).tolist()
            selected.append(int(np.where(is_uncertain, self.compute_gains(), -1).argmax()))
            self.add_mark(selected[-1])
        return selected
