"""The location of the bundled example data."""

from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
# data/ is inside the package in a wheel, and beside src/ in a checkout.
_DATA_DIRECTORY = (
    _PACKAGE_DIRECTORY / "data"
    if (_PACKAGE_DIRECTORY / "data" / "README.md").exists()
    else _PACKAGE_DIRECTORY.parents[1] / "data"
)

EXAMPLE_DIRECTORY = _DATA_DIRECTORY / "tree_growth"
EXAM_DIRECTORY = _DATA_DIRECTORY / "exam"
