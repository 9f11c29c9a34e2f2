"""CPU time and peak memory of writing and streaming a table, at two row counts.

python benchmarks/files.py [--rows 1000000] [--formats csv parquet jsonl xlsx]
"""

import argparse
import sys
import tempfile
from pathlib import Path

from timing import measure_command

SCRIPTS = {
    "write": """
from rubricate.platform.io.writers import write_table
text = "The birch grew {} feet a year, but the oak, which is taller, grew only two. " * 3
rows = ({"id": f"{i:07}", "text": text.format(i, i, i), "score": i % 4} for i in range(row_count))
write_table(rows, path)
""",
    "stream": """
from rubricate.platform.io.pipeline import stream_answers
assert sum(1 for _ in stream_answers(path)) == row_count
""",
}


def measure_step(step: str, path: Path, row_count: int) -> str:
    script = f"path, row_count = {str(path)!r}, {row_count}{SCRIPTS[step]}"
    usage = measure_command(sys.executable, "-c", script)
    return f"{step} {usage.cpu_seconds:.1f} s, {1000 * usage.gigabytes:.0f} MB"


def run_benchmark() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--formats", nargs="+", default=["csv", "parquet", "jsonl", "xlsx"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        for suffix in arguments.formats:
            for row_count in (arguments.rows // 10, arguments.rows):
                path = Path(directory, f"a.{suffix}")
                results = [measure_step(step, path, row_count) for step in SCRIPTS]
                print(f"{suffix}, {row_count:,} rows: {'; '.join(results)}", flush=True)


if __name__ == "__main__":
    run_benchmark()
