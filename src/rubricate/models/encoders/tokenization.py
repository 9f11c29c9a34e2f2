"""Tokenization, and sliding windows for texts that exceed the encoder's context length."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from tokenizers import Regex, Tokenizer, normalizers

MAX_WINDOW_LENGTH = 512


class TokenizedText(NamedTuple):
    ids: list[int]
    spans: list[tuple[int, int]]
    """Each token's character offsets in the text."""


class Window(NamedTuple):
    text_index: int
    ids: list[int]
    """Including the special tokens."""
    token_indices: list[int]
    """For each position, its index among the text's tokens, or -1 for a special token."""
    kept_slice: slice
    """The positions whose hidden states are used. The others are only context."""


@dataclass(frozen=True)
class WindowConfig:
    """A tokenizer's special tokens. It is saved, so that grading need not import transformers."""

    prefix_ids: list[int]
    suffix_ids: list[int]
    pad_id: int
    mask_id: int
    max_tokens: int
    """The number of text tokens that fit between the prefix and the suffix."""

    def __post_init__(self) -> None:
        # Otherwise the windows would never reach the end of a text.
        if self.max_tokens < 1:
            raise ValueError(f"max_tokens must be at least 1, got {self.max_tokens}.")

    @classmethod
    def from_tokenizer(cls, config: Any, tokenizer: Any) -> Self:
        probe = tokenizer("a", return_special_tokens_mask=True)
        ids, is_special = probe["input_ids"], probe["special_tokens_mask"]
        prefix_ids = ids[: is_special.index(0)]
        suffix_ids = ids[len(ids) - is_special[::-1].index(0) :]
        # RoBERTa's position ids start at 2.
        position_count = getattr(config, "max_position_embeddings", 0) or MAX_WINDOW_LENGTH + 2
        max_length = min(MAX_WINDOW_LENGTH, tokenizer.model_max_length, position_count - 2)
        pad_id = tokenizer.pad_token_id or 0
        mask_id = pad_id if tokenizer.mask_token_id is None else tokenizer.mask_token_id
        max_tokens = max_length - len(prefix_ids) - len(suffix_ids)
        return cls(prefix_ids, suffix_ids, pad_id, mask_id, max_tokens)

    def iter_windows(
        self, tokens: TokenizedText, text_index: int = 0, include_prefix: bool = False
    ) -> Iterator[Window]:
        """Yield overlapping windows, such that each token is kept in exactly one.

        With `include_prefix`, the first window also keeps its prefix tokens.
        """
        token_count, overlap = len(tokens.ids), self.max_tokens // 8
        prefix_indices, suffix_indices = [-1] * len(self.prefix_ids), [-1] * len(self.suffix_ids)
        kept_start = 0
        while kept_start < token_count:
            start = max(0, kept_start - overlap)
            end = min(token_count, start + self.max_tokens)
            kept_end = end if end == token_count else end - overlap
            offset = len(self.prefix_ids) - start
            first_position = 0 if include_prefix and not kept_start else kept_start + offset
            yield Window(
                text_index,
                self.prefix_ids + tokens.ids[start:end] + self.suffix_ids,
                [*prefix_indices, *range(start, end), *suffix_indices],
                slice(first_position, kept_end + offset),
            )
            kept_start = kept_end


class TextTokenizer:
    """A tokenizer that normalizes whitespace and accents, and treats a typed `</s>` as text."""

    def __init__(self, tokenizer_json: str) -> None:
        tokenizer = self._tokenizer = Tokenizer.from_str(tokenizer_json)
        tokenizer.no_truncation()
        tokenizer.no_padding()
        tokenizer.encode_special_tokens = True
        steps = [normalizers.NFC(), normalizers.Replace(Regex(r"\s+"), " "), normalizers.Strip()]
        if hasattr(tokenizer.pre_tokenizer, "add_prefix_space"):
            # Otherwise a word would get a different token at the start of a text.
            steps.append(normalizers.Prepend(" "))
        original_steps = [tokenizer.normalizer] if tokenizer.normalizer else []
        tokenizer.normalizer = normalizers.Sequence(steps + original_steps)

    def __call__(self, texts: Sequence[str]) -> list[TokenizedText]:
        encodings = self._tokenizer.encode_batch(list(texts), add_special_tokens=False)
        return [TokenizedText(encoding.ids, encoding.offsets) for encoding in encodings]
