"""The result of a pretraining run, and the encoder directory that stores it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import Path

from rubricate.platform.io.filesystem import (
    check_output_directory,
    list_relative_paths,
    write_directory_atomically,
)
from rubricate.platform.io.manifest import read_json, write_json

RECORD_FORMAT = "rubricate-encoder"
RECORD_FILENAME = "pretraining.json"


class StopReason(StrEnum):
    """Why training stopped. The values are printed, and stored in `pretraining.json`."""

    BUDGET = "the budget was used"
    TARGET = "it reached the target"
    MAX_EPOCHS = "more passes over so small a corpus would only memorise it"
    DIVERGED = "the loss was no longer a number, which a lower --learning-rate may mend"


@dataclass(frozen=True)
class PretrainingResult:
    """The summary of a run. The field names are the keys of `pretraining.json`.

    Attributes:
        method: A `PretrainingMethod` value.
        source: The encoder that was adapted or distilled, or None from scratch.
        layers: The number of layers in the saved encoder.
        texts: The number of distinct passages in the corpus.
        duplicates: The number of duplicate passages removed.
        corpus_tokens: The number of tokens in one epoch.
        trained_tokens: The number of tokens consumed by all processes.
        held_out_tokens: The number of distinct tokens in each validation.
        processes: The number of training processes.
        measure: The validation metric: "perplexity", or "unexplained variance" for distillation.
        checks: The step and the metric value of each validation.
        ending: Why training stopped.
    """

    method: str
    source: str | None
    layers: int
    texts: int
    duplicates: int
    corpus_tokens: int
    trained_tokens: int
    held_out_tokens: int
    processes: int
    measure: str
    checks: tuple[tuple[int, float], ...]
    ending: StopReason

    @property
    def before(self) -> float:
        """The validation metric before the first step."""
        return self.checks[0][1]

    @property
    def after(self) -> float:
        """The validation metric of the saved weights, which is the lowest."""
        return min(metric_value for _, metric_value in self.checks)


def check_encoder_target(directory: Path) -> None:
    """Check that saving an encoder can replace `directory` without deleting other files.

    Raises:
        OutputError: The path is not writable, or holds files that `pretrain` did not write.
    """
    try:
        record = read_json(directory / RECORD_FILENAME)
        is_encoder = record["format"] == RECORD_FORMAT
        recorded_names = {RECORD_FILENAME, *record["files"]} if is_encoder else set()
    except (OSError, ValueError, LookupError, TypeError):
        recorded_names = set()
    check_output_directory(
        directory, replaceable_files=recorded_names, description="a pretrained encoder"
    )


@contextmanager
def write_encoder_directory(directory: Path, result: PretrainingResult) -> Iterator[Path]:
    """Yield an empty temporary directory. On exit, add the record and replace `directory`."""
    check_encoder_target(directory)
    with write_directory_atomically(directory) as temporary_directory:
        yield temporary_directory
        record = {"format": RECORD_FORMAT, "files": list_relative_paths(temporary_directory)}
        write_json(temporary_directory / RECORD_FILENAME, record | asdict(result))
