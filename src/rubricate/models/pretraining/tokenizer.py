"""A SentencePiece-style tokenizer with byte fallback for out-of-vocabulary characters."""

import json
from collections.abc import Iterable
from typing import Any

from tokenizers import (
    Regex,
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)
from transformers import AddedToken, PreTrainedTokenizerFast

from rubricate.models.pretraining.config import TokenizerType
from rubricate.models.pretraining.corpus import take_texts
from rubricate.platform.errors import InputError

# The tokenizer trainers keep their input in memory.
MAX_TRAINING_CHARACTERS = 50_000_000

# In RoBERTa's order.
_SPECIAL_TOKENS = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
_BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]
# Digits are split, so that no student id or date of birth enters the vocabulary.
_WORD_OR_SYMBOL_PATTERN = r"▁?(?:[\p{L}\p{M}]+|[^▁])"


def train_tokenizer(
    texts: Iterable[str], tokenizer_type: TokenizerType, max_vocab_size: int, *, lowercase: bool
) -> str:
    """Train a tokenizer, and return its JSON for `load_tokenizer`.

    `max_vocab_size` includes the special tokens and the 256 byte tokens.

    Raises:
        InputError: Training failed, usually because `max_vocab_size` is too small.
    """
    learned_size = max_vocab_size - len(_BYTE_TOKENS)
    trainer_options: dict[str, Any] = {"special_tokens": _SPECIAL_TOKENS, "show_progress": False}
    trainer: trainers.Trainer
    if tokenizer_type is TokenizerType.BPE:
        tokenizer = Tokenizer(models.BPE(unk_token="<unk>"))
        trainer = trainers.BpeTrainer(
            vocab_size=learned_size,
            min_frequency=2,
            limit_alphabet=learned_size * 3 // 4,
            **trainer_options,
        )
    else:
        tokenizer = Tokenizer(models.Unigram())
        # This trainer may exceed `vocab_size` by the number of special tokens.
        unigram_size = learned_size - len(_SPECIAL_TOKENS)
        trainer = trainers.UnigramTrainer(
            vocab_size=unigram_size, unk_token="<unk>", **trainer_options
        )
    # NFKC, the common choice, would turn x² into x2.
    normalizer_steps = [normalizers.NFC(), *([normalizers.Lowercase()] if lowercase else [])]
    tokenizer.normalizer = normalizers.Sequence(normalizer_steps)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.WhitespaceSplit(),
            pre_tokenizers.Metaspace(),
            pre_tokenizers.Split(Regex(_WORD_OR_SYMBOL_PATTERN), "isolated"),
        ]
    )
    tokenizer.post_processor = processors.TemplateProcessing(
        single="<s> $A </s>",
        pair="<s> $A </s> </s> $B </s>",
        special_tokens=[(token, _SPECIAL_TOKENS.index(token)) for token in ("<s>", "</s>")],
    )
    tokenizer.decoder = decoders.Sequence([decoders.ByteFallback(), decoders.Metaspace()])
    # The trainer consumes an iterator on another thread, which a SQLite cursor does not allow.
    training_texts = list(take_texts(texts, MAX_TRAINING_CHARACTERS))
    try:
        tokenizer.train_from_iterator(training_texts, trainer)
    except Exception as error:  # tokenizers raises only the base class.
        raise InputError(f"Cannot train the tokenizer: {error}. Increase --pieces.") from error
    return _add_byte_fallback(tokenizer.to_str())


def load_tokenizer(tokenizer_json: str) -> Any:
    return PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer.from_str(tokenizer_json),
        bos_token="<s>",
        cls_token="<s>",
        pad_token="<pad>",
        eos_token="</s>",
        sep_token="</s>",
        unk_token="<unk>",
        mask_token=AddedToken("<mask>", special=True),
    )


def _add_byte_fallback(tokenizer_json: str) -> str:
    # Added after training: as special tokens, the bytes would be skipped in decoding.
    definition = json.loads(tokenizer_json)
    model = definition["model"]
    model["byte_fallback"] = True
    vocabulary = model["vocab"]
    if isinstance(vocabulary, dict):
        vocabulary |= {
            byte: token_id for token_id, byte in enumerate(_BYTE_TOKENS, len(vocabulary))
        }
    else:
        vocabulary += [[byte, 0.0] for byte in _BYTE_TOKENS]
    return json.dumps(definition)
