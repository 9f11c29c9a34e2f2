"""Measuring an XLS workbook in a child process, which may run out of memory without harm.

calamine expands every sheet of an XLS file when it opens it, and aborts if allocation fails.
"""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path

XLS_SIGNATURE = bytes.fromhex("d0cf11e0")
MAX_PROBE_MEMORY_BYTES = 1_500_000_000
PROBE_TIMEOUT_SECONDS = 60


def measure_xls(path: Path) -> tuple[int, int] | None:
    """Return the cell count and the characters of text, or None if a resource limit was hit."""
    # -P keeps this package's modules from shadowing others of the same name.
    command = [sys.executable, "-P", __file__, str(path.resolve())]
    try:
        result = subprocess.run(
            command, capture_output=True, check=True, timeout=PROBE_TIMEOUT_SECONDS
        )
    except subprocess.SubprocessError:
        return None
    cell_count, character_count = map(int, result.stdout.split())
    return cell_count, character_count


def _print_size(path: str) -> None:
    from python_calamine import CalamineError, CalamineWorkbook

    # Where the platform has no memory limit, only the timeout applies.
    with suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (MAX_PROBE_MEMORY_BYTES, MAX_PROBE_MEMORY_BYTES))
    cell_count = character_count = 0
    # The parent reports a malformed file when it opens it.
    with suppress(CalamineError), Path(path).open("rb") as file:
        workbook = CalamineWorkbook.from_filelike(file)
        for name in workbook.sheet_names:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            if sheet.end is not None:
                cell_count += (sheet.end[0] + 1) * (sheet.end[1] + 1)
                for row in sheet.iter_rows():
                    character_count += sum(len(cell) for cell in row if isinstance(cell, str))
    print(cell_count, character_count)


if __name__ == "__main__":
    _print_size(sys.argv[1])
