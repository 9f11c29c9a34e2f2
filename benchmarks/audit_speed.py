"""Time each report on 2,000 real answers, excluding the grader's inference.

python benchmarks/audit_speed.py DATA MODEL [--cache FILE] [--keep DIRECTORY]

MODEL is trained on ASAP-SAS item 2. The answers are its 1,278 training answers and its test
answers, with the first few repeated in reverse sentence order to reach 2,000. Each report
runs once to cache the grader's results, and is then timed on the cache, including HTML and JSON
output. Run it again with the same --cache to time a cold start, including imports.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from audit_cached_grader import CachedGrader

from rubricate import Rubric, read_answers

ANSWER_COUNT = 2000
RUBRIC = Rubric(
    criteria=[
        {"id": "most", "description": "Plastic B stretched the most"},
        {"id": "least", "description": "Plastic A stretched the least"},
        {"id": "length", "description": "The samples should all start at the same length"},
        {"id": "weight", "description": "Say how much weight was added to the clamp"},
        {"id": "trials", "description": "Do more trials"},
    ]
)


def load_grader(model_directory):
    from rubricate import Grader

    return Grader.load(model_directory)


def run_benchmark():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that contains asap_sas/")
    parser.add_argument("model", type=Path)
    parser.add_argument("--cache", type=Path, help="a cache file for the grader's results")
    parser.add_argument("--keep", type=Path, help="an output directory for the reports")
    arguments = parser.parse_args()
    paths = [arguments.data / "asap_sas" / f"item2-{split}.csv" for split in ("train", "test")]
    answers = [answer for path in paths for answer in read_answers(path)]
    answers += [
        replace(answer, id=f"{answer.id}r", text=". ".join(answer.text.split(". ")[::-1]))
        for answer in answers[: ANSWER_COUNT - len(answers)]
    ]
    groups = {"synthetic group": [index % 4 for index in range(ANSWER_COUNT)]}
    with tempfile.TemporaryDirectory() as temporary_directory:
        cache_path = arguments.cache or Path(temporary_directory) / "cache"
        runs = ["timed"] if cache_path.exists() else ["warm-up", "timed"]
        grader = CachedGrader(lambda: load_grader(arguments.model), cache_path)
        for run in runs:
            for name, kwargs in (("evaluate", {"by": groups}), ("audit", {"rubric": RUBRIC})):
                start = time.perf_counter()
                from rubricate import audit

                report = getattr(audit, name)(grader, answers, **kwargs)
                for suffix in ("html", "json"):
                    report.save((arguments.keep or Path(temporary_directory)) / f"{name}.{suffix}")
                print(f"{name}, {run}: {time.perf_counter() - start:.1f} s", flush=True)


if __name__ == "__main__":
    run_benchmark()
