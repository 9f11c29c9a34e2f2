"""Reproduce Caragiannis, Krimpas and Voudouris's table of pairs recovered by perfect graders."""

import argparse

from rubricate.peer.classroom import Classroom
from rubricate.peer.simulation import simulate

DESIGNS = ("random", "planes", "blocks")
# Bundle size and class size, then Borda's and RSD's percentages under each design.
PUBLISHED = {
    (2, 1002): ((73.3, 62.7), (73.5, 60.3), (66.8, 56.8)),
    (3, 1001): ((83.0, 77.2), (83.2, 66.0), (73.1, 60.2)),
    (4, 1001): ((87.5, 86.8), (87.7, 68.7), (77.1, 62.2)),
    (6, 1023): ((92.0, 94.6), (92.1, 72.7), (81.6, 65.2)),
    (8, 1026): ((94.2, 97.2), (94.1, 72.8), (84.3, 66.5)),
    (12, 1064): ((96.3, 98.9), (96.6, 76.0), (87.3, 68.5)),
}


def run_benchmark() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    trials = parser.parse_args().trials
    print("Measured ± standard error (published), for Borda and RSD under", ", ".join(DESIGNS))
    for (size, students), published_row in PUBLISHED.items():
        cells = []
        for design, expected_values in zip(DESIGNS, published_row, strict=True):
            # Blocks need a multiple of the bundle size, which most of the paper's classes are not.
            student_count = round(students / size) * size if design == "blocks" else students
            outcomes = simulate(Classroom(student_count, size, design), ("borda", "rsd"), trials)
            cells += [
                f"{outcome.pairs_recovered:.1f} ± {outcome.standard_error:.1f} ({expected})"
                for outcome, expected in zip(outcomes, expected_values, strict=True)
            ]
        print("|", " | ".join([str(size), str(students), *cells]), "|", flush=True)


if __name__ == "__main__":
    run_benchmark()
