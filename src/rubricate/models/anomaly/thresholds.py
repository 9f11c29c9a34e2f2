"""Thresholds that new answers seldom exceed, however few scores they are fitted on."""

import numpy as np

# The tail is estimated from this fraction of the scores, or from this many if that is more.
TAIL_FRACTION = 0.1
MIN_TAIL_COUNT = 8


def estimate_upper_quantile(scores: np.ndarray, exceedance_rate: float) -> float:
    """Return the value that a new score exceeds with a probability of about `exceedance_rate`.

    A new score exceeds the k-th highest of n with probability k / (n + 1), so even the maximum of
    30 is exceeded 3% of the time. Beyond the maximum, the tail is extrapolated as exponential.
    """
    descending = np.sort(scores)[::-1]
    rank = exceedance_rate * (len(scores) + 1)
    if rank >= 1:
        return float(descending[int(rank) - 1])
    tail = descending[: max(MIN_TAIL_COUNT, int(TAIL_FRACTION * len(scores))) + 1]
    mean_excess = (tail - tail[-1]).sum() / max(len(tail) - 1, 1)
    return float(descending[0] - mean_excess * np.log(rank))
