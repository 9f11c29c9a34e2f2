"""Time the default at scale, and check Plackett-Luce and the sampler against references."""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from itertools import combinations, permutations
from pathlib import Path

import numpy as np

from rubricate.peer import Classroom, Reviews, rank
from rubricate.peer.methods.base import InferenceConfig
from rubricate.peer.methods.mallows_sampler import sample_mallows_posterior

COMMAND = [sys.executable, "-c", "from rubricate.app.cli.peer import peer_app; peer_app()", "rank"]


def time_rank_command(student_count: int) -> None:
    """Time the whole command: start-up, reading, ranking with intervals, and writing."""
    reviews, _ = Classroom(student_count, careless=0.2).sample_reviews()
    bundles = np.array(reviews.submissions)[reviews.submission_indices].reshape(student_count, -1)
    lines = (
        f"t {grader} {' > '.join(bundle)}"
        for grader, bundle in zip(reviews.graders, bundles, strict=True)
    )
    with tempfile.TemporaryDirectory() as directory:
        (Path(directory) / "class.pgf").write_text("\n".join(lines))
        start = time.perf_counter()
        command = [*COMMAND, "class.pgf", "--out", "ranking.csv"]
        subprocess.run(command, cwd=directory, check=True, stdout=subprocess.DEVNULL)
        seconds = time.perf_counter() - start
    peak_rss = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(
        f"{student_count:,} students: {seconds:.1f} s, {peak_rss / 1e6:.2f} GB (in Linux's units)"
    )


def compare_plackett_luce(student_count: int) -> None:
    """Compare scores and run time with choix. The priors differ, so scores are compared as MLEs."""
    import choix

    reviews, _ = Classroom(300, 12, graders="normal", noise=2).sample_reviews()
    ranking = rank(reviews, "plackett-luce", prior_sd=1e4, intervals=False)
    scores = [
        standing.score
        for standing in sorted(ranking.standings, key=lambda standing: standing.submission)
    ]
    choix_scores = choix.ilsr_rankings(300, reviews.submission_indices.reshape(300, -1).tolist())
    max_error = np.abs(scores - choix_scores).max()
    print(f"Maximum difference from choix's maximum-likelihood scores: {max_error:.1e}")

    reviews, _ = Classroom(
        student_count, graders="normal", noise=0.5, careless=0.2
    ).sample_reviews()
    data = reviews.submission_indices.reshape(student_count, -1).tolist()
    start = time.perf_counter()
    rank(reviews, "plackett-luce", intervals=False)
    print(f"Rubricate: {time.perf_counter() - start:.2f} s", flush=True)
    start = time.perf_counter()
    choix.mm_rankings(student_count, data, alpha=0.1)
    print(f"choix: {time.perf_counter() - start:.2f} s")


def check_mallows_sampler(_: int) -> None:
    """Compare the sampled rank marginals with exact enumeration of all 720 permutations."""
    rankings = ["abcd", "badc", "cef", "aebf", "dfe", "fca"]
    pairs = [pair for ranking in rankings for pair in combinations(ranking, 2)]
    exact = np.zeros((6, 6))
    for ranks in permutations(range(6)):
        rank_by_item = dict(zip("abcdef", ranks, strict=True))
        exact[range(6), ranks] += np.exp(-sum(rank_by_item[a] > rank_by_item[b] for a, b in pairs))
    reviews = Reviews.from_rankings({ranking: list(ranking) for ranking in rankings})
    rank_samples = sample_mallows_posterior(reviews, InferenceConfig(sweeps=200_000)).rank_samples
    sampled = (rank_samples[..., None] == np.arange(1, 7)).mean(axis=0)
    max_error = np.abs(sampled - exact / exact[0].sum()).max()
    print(f"Maximum error in a rank's probability: {max_error:.4f}")


if __name__ == "__main__":
    checks = {
        "default": time_rank_command,
        "plackett_luce": compare_plackett_luce,
        "sampler": check_mallows_sampler,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("--students", type=int, default=10_000)
    arguments = parser.parse_args()
    checks[arguments.check](arguments.students)
