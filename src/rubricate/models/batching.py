"""Grouping sequences into batches under a token budget."""

from collections.abc import Iterator, Sequence

# As a fraction of the budget. Past this, another batch costs less than the padding would.
MAX_PADDING_FRACTION = 1 / 16


def batch_by_length(lengths: Sequence[int], max_tokens: int) -> Iterator[list[int]]:
    """Yield indices of similar lengths. A padded batch fits `max_tokens`, or is one sequence."""
    batch: list[int] = []
    token_count = 0
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        padded_count = len(batch) * lengths[index]
        is_full = padded_count + lengths[index] > max_tokens
        if batch and (is_full or padded_count - token_count > MAX_PADDING_FRACTION * max_tokens):
            yield batch
            batch, token_count = [], 0
        batch.append(index)
        token_count += lengths[index]
    if batch:
        yield batch


def batch_in_order(lengths: Sequence[int], max_tokens: int) -> Iterator[slice]:
    """Yield consecutive runs to pack unpadded. A run fits `max_tokens`, or is one sequence."""
    start = token_count = 0
    for index, length in enumerate(lengths):
        if index > start and token_count + length > max_tokens:
            yield slice(start, index)
            start, token_count = index, 0
        token_count += length
    if lengths:
        yield slice(start, len(lengths))
