"""A text classification dataset, such as subjects or topics, with its cross-validation splits."""

import logging
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rubricate.models.pretraining.corpus_files import find_text_columns, is_known_column
from rubricate.platform.errors import InputError, format_list
from rubricate.platform.io.readers import stream_table
from rubricate.platform.io.tables import Table, normalize_column_name
from rubricate.platform.splitting import Split, assign_stratified_folds, find_groups, make_splits

FOLD_COUNT = 5
MAX_TEXT_COUNT = 3000
MAX_TEXT_CHARACTERS = 4000
LABEL_COLUMN_NAMES = ("label", "class", "category")
GROUP_COLUMN_NAMES = ("chapter", "group")

logger = logging.getLogger("rubricate")


@dataclass(frozen=True)
class ClassificationDataset:
    texts: list[str]
    labels: np.ndarray
    """Each text's class id."""
    group_ids: np.ndarray
    splits: list[Split]
    """No group is in both the training set and the test set of a split."""


class _TextRecord(NamedTuple):
    text: str
    label: str
    group_key: str


def read_classification_dataset(
    path: Path,
    task: str,
    *,
    text_column: str | None = None,
    label_column: str | None = None,
    group_column: str | None = None,
    seed: int = 0,
) -> ClassificationDataset:
    """Sample up to `MAX_TEXT_COUNT` distinct texts from a table, and split them into folds.

    Classes with fewer than `FOLD_COUNT` texts are dropped. A column that is None is detected.

    Args:
        path: The table.
        task: "subject" or "topic". It is also the preferred name of the label column.
        text_column: The column of texts.
        label_column: The column of classes.
        group_column: The column whose values are each held out whole.
        seed: Seeds the sample and the folds.

    Raises:
        InputError: A column is missing or ambiguous, or there are too few classes or groups.
    """
    text_column_names = [text_column] if text_column else []
    known_column_names = {
        task,
        *LABEL_COLUMN_NAMES,
        *GROUP_COLUMN_NAMES,
        *map(normalize_column_name, filter(None, (label_column, group_column))),
    }
    table = stream_table(
        path,
        lambda name: (
            normalize_column_name(name) in known_column_names
            or is_known_column(name, text_column_names)
        ),
    )
    text_index, *other_text_indices = find_text_columns(table, text_column_names)
    if other_text_indices:
        names = format_list(table.header[index] for index in (text_index, *other_text_indices))
        raise InputError(f"{table.source} has several columns of text: {names}. Use --text.")
    label_index = _find_column(table, label_column, (task, *LABEL_COLUMN_NAMES))
    if label_index is None:
        raise InputError(
            f"Cannot tell which column of {table.source} holds the {task}. Name it with "
            f"--{task}-column. The columns are: {format_list(table.header, 40)}."
        )
    group_index = _find_column(table, group_column, GROUP_COLUMN_NAMES)

    all_records = _read_distinct_records(table, text_index, label_index, group_index)
    records = _sample_records(all_records, task, seed)
    label_ids: dict[str, int] = {}
    labels = np.array([label_ids.setdefault(record.label, len(label_ids)) for record in records])
    if len(label_ids) < 2:
        raise InputError(
            f"{table.source} needs two {task}s or more, each with {FOLD_COUNT} different texts."
        )
    grouping = (
        "" if group_index is None else f", holding out each {table.header[group_index]!r} whole"
    )
    logger.info(
        f"Took {len(records):,} of {len(all_records):,} different texts in {table.source}, from "
        f"{table.header[text_index]!r} with classes from {table.header[label_index]!r}{grouping}."
    )
    texts = [record.text for record in records]
    group_ids = np.array(find_groups(texts, group_keys=[record.group_key for record in records]))
    splits = _make_validated_splits(table.source, labels, group_ids, seed)
    return ClassificationDataset(texts, labels, group_ids, splits)


def _find_column(table: Table, name: str | None, default_names: Iterable[str]) -> int | None:
    """Return the index of column `name`, or else of the first of `default_names` that exists."""
    header_names = set(map(normalize_column_name, table.header))
    name = name or next((default for default in default_names if default in header_names), None)
    return table.get_column_index(name) if name else None


def _read_distinct_records(
    table: Table, text_index: int, label_index: int, group_index: int | None
) -> list[_TextRecord]:
    """Return one record per distinct text, sorted so that the row order has no effect."""
    records_by_text: dict[str, _TextRecord] = {}
    for row in table.rows:
        text = " ".join(row.cells[text_index].split())[:MAX_TEXT_CHARACTERS]
        label = row.cells[label_index].strip().casefold()
        if text and label:
            group_key = "" if group_index is None else row.cells[group_index].strip().casefold()
            record, text_key = _TextRecord(text, label, group_key or text), text.casefold()
            records_by_text[text_key] = min(record, records_by_text.get(text_key, record))
    return sorted(records_by_text.values())


def _sample_records(records: list[_TextRecord], task: str, seed: int) -> list[_TextRecord]:
    """Draw up to `MAX_TEXT_COUNT` records, then drop the classes that cannot fill every fold."""
    indices = np.random.default_rng(seed).permutation(len(records))[:MAX_TEXT_COUNT]
    sample = [records[index] for index in indices]
    label_counts = Counter(record.label for record in sample)
    if rare_labels := sorted(label for label, count in label_counts.items() if count < FOLD_COUNT):
        logger.info(
            f"Left out each {task} with fewer than {FOLD_COUNT} texts: {format_list(rare_labels)}."
        )
    return [record for record in sample if label_counts[record.label] >= FOLD_COUNT]


def _make_validated_splits(
    source: str, labels: np.ndarray, group_ids: np.ndarray, seed: int
) -> list[Split]:
    if any(len(set(group_ids[labels == label])) < 2 for label in set(labels)):
        raise InputError(
            f"In {source}, some class has all its texts in one group, so holding that group out "
            "leaves no training texts for it. Name a column of smaller groups with --group."
        )
    strata = [(label,) for label in labels.tolist()]
    splits = make_splits(
        assign_stratified_folds(strata, group_ids.tolist(), FOLD_COUNT, seed, balance_rows=True)
    )
    if any(len(set(labels[split.train_indices])) < 2 for split in splits):
        raise InputError(f"{source} has too few groups. Name smaller ones with --group.")
    return splits
