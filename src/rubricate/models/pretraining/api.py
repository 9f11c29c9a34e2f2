"""`pretrain`. It validates the options, the output path and the corpus before importing torch."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from time import monotonic
from typing import Any

from rubricate.models.device_check import check_device
from rubricate.models.pretraining.config import PretrainingConfig
from rubricate.models.pretraining.corpus import open_corpus
from rubricate.models.pretraining.corpus_files import read_texts
from rubricate.models.pretraining.results import PretrainingResult, check_encoder_target
from rubricate.platform.errors import format_count
from rubricate.platform.io.overwrite import allow_overwrite
from rubricate.platform.progress import Progress

log = logging.getLogger("rubricate")


def pretrain(
    corpus: str | Path | Iterable[str | Path],
    out: str | Path,
    *,
    text: str | Sequence[str] = (),
    device: str | None = None,
    progress: Progress | None = None,
    force: bool = False,
    **options: Any,
) -> PretrainingResult:
    """Train an encoder on a corpus, and save it as a transformers model directory.

    >>> result = pretrain(["textbooks", "answers.csv"], "encoder", method="distil", minutes=60)
    >>> grader = Grader.train(answers, encoder="encoder")

    Args:
        corpus: Text files, Word documents and tables, or directories that contain them.
        out: The output directory. An interrupted call resumes from `<out>.checkpoint`.
        text: The tables' text columns. By default they are detected by name.
        device: Where training runs, as in `Grader.train`. A run can resume on another device.
        progress: Called with the stage name, the completed amount and the total.
        force: Replace the encoder in `out` even if it has been edited.
        **options: The fields of `PretrainingConfig`.

    Raises:
        InputError: An option is invalid, or the corpus is unreadable or too small.
        ModelError: The source encoder cannot be loaded, or does not support the method.
        OutputError: `out` holds other files, or the checkpoint belongs to a different run.
    """
    start_time, config = monotonic(), PretrainingConfig(**options)
    with allow_overwrite(force):
        check_encoder_target(Path(out))
    check_device(device)
    sources = [corpus] if isinstance(corpus, str | Path) else corpus
    texts = read_texts(map(Path, sources), [text] if isinstance(text, str) else text)
    with allow_overwrite(force), open_corpus(texts) as stored_corpus:
        log.info(
            f"Read {format_count(stored_corpus.text_count, 'text')}, and skipped "
            f"{format_count(stored_corpus.duplicate_count, 'duplicate')}."
        )

        from rubricate.models.pretraining.runner import run_pretraining

        return run_pretraining(
            stored_corpus,
            Path(out),
            config,
            device=device,
            start_time=start_time,
            progress=progress,
        )
