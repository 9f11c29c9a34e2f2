"""The options of a pretraining run, validated before any work starts."""

import math
from dataclasses import astuple, dataclass, fields, replace
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple, Self

from rubricate.platform.errors import InputError, format_list

DEFAULT_MINUTES = 20
MIN_VOCAB_SIZE = 400
MAX_PARAMETER_COUNT = 2_000_000_000
MIN_SEQUENCE_LENGTH, MAX_SEQUENCE_LENGTH = 16, 512


class PretrainingMethod(StrEnum):
    ADAPT = "adapt"
    SCRATCH = "scratch"
    DISTIL = "distil"


class TokenizerType(StrEnum):
    BPE = "bpe"
    UNIGRAM = "unigram"


@dataclass(frozen=True)
class EncoderShape:
    """The dimensions of a new transformer, in the order in which `--shape` lists them."""

    num_layers: int
    hidden_size: int
    intermediate_size: int
    num_heads: int

    def __post_init__(self) -> None:
        if min(astuple(self)) < 1:
            raise InputError(f"--shape is {astuple(self)}. Each number must be 1 or more.")
        if self.hidden_size % self.num_heads:
            raise InputError(
                f"--shape has width {self.hidden_size} and {self.num_heads} attention heads. "
                "Make the width a multiple of the heads."
            )

    @classmethod
    def from_string(cls, text: str) -> Self:
        """Parse four comma-separated integers, such as `4,256,1024,4`."""
        try:
            return cls(*map(int, text.split(",")))
        except (TypeError, ValueError):
            raise InputError(
                f"Unknown --shape {text!r}. Use one of {format_list(SHAPE_PRESETS)}, or give the "
                "layers, width, feed-forward width and heads, as in 4,256,1024,4."
            ) from None


class ShapePreset(NamedTuple):
    shape: EncoderShape
    max_vocab_size: int


SHAPE_PRESETS = {
    "small": ShapePreset(EncoderShape(4, 256, 1024, 4), 16_000),
    "edberta": ShapePreset(EncoderShape(4, 512, 2048, 16), 96_000),
}

_METHODS_BY_OPTION = {
    "encoder": (PretrainingMethod.ADAPT, PretrainingMethod.DISTIL),
    "encoder_layers": (PretrainingMethod.ADAPT, PretrainingMethod.DISTIL),
    "shape": (PretrainingMethod.SCRATCH, PretrainingMethod.DISTIL),
    "tokenizer": (PretrainingMethod.SCRATCH,),
    "pieces": (PretrainingMethod.SCRATCH,),
    "lowercase": (PretrainingMethod.SCRATCH,),
}


@dataclass(frozen=True, kw_only=True)
class PretrainingConfig:
    """The options of `rubricate pretrain`, under the same names. None selects the default.

    Attributes:
        method: Domain adaptation, training from scratch, or distillation.
        minutes: The time budget of the whole command. It excludes `steps`.
        steps: The budget in optimizer steps.
        target: Training stops when the validation metric is at most this value.
        encoder: The encoder to adapt, or the teacher to distil.
        encoder_layers: The number of its lowest layers to train, or to distil.
        shape: A key of `SHAPE_PRESETS`, or a string for `EncoderShape.from_string`.
        tokenizer: The algorithm of a new tokenizer.
        pieces: The maximum vocabulary size of a new tokenizer.
        lowercase: Whether a new tokenizer lowercases its input.
        length: The sequence length in tokens.
        batch: The batch size of each process.
        learning_rate: The peak learning rate.
        seed: Seeds the initialization, the sequence order and the masking.

    Raises:
        InputError: A value is out of range, or does not apply to `method`.
    """

    method: PretrainingMethod | str = PretrainingMethod.ADAPT
    minutes: float | None = None
    steps: int | None = None
    target: float | None = None
    encoder: str | Path | None = None
    encoder_layers: int | None = None
    shape: str | None = None
    tokenizer: TokenizerType | str | None = None
    pieces: int | None = None
    lowercase: bool = False
    length: int = 128
    batch: int | None = None
    learning_rate: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for flag, choice, choices in (
            ("--method", self.method, PretrainingMethod),
            ("--tokenizer", self.tokenizer or TokenizerType.BPE, TokenizerType),
        ):
            if choice not in list(choices):
                raise InputError(f"{flag} {choice!r} is not one of {format_list(choices)}.")
        for name in ("minutes", "steps", "target", "encoder_layers", "batch", "learning_rate"):
            value = getattr(self, name)
            if value is not None and not 0 < value < math.inf:
                raise InputError(f"{_format_flag(name)} is {value:g}. Give a number above 0.")
        for name, methods in _METHODS_BY_OPTION.items():
            if getattr(self, name) and self.method not in methods:
                raise InputError(
                    f"{_format_flag(name)} has no effect with --method {self.method}. "
                    f"Omit it, or use --method {' or '.join(methods)}."
                )
        if self.minutes and self.steps:
            raise InputError("Give --minutes or --steps, not both.")
        if not MIN_SEQUENCE_LENGTH <= self.length <= MAX_SEQUENCE_LENGTH:
            raise InputError(
                f"--length is {self.length}. It must be from {MIN_SEQUENCE_LENGTH} to "
                f"{MAX_SEQUENCE_LENGTH}."
            )
        if self.max_vocab_size < MIN_VOCAB_SIZE:
            raise InputError(
                f"--pieces is {self.pieces}. It must be {MIN_VOCAB_SIZE} or more, because byte "
                "tokens take 256 entries of the vocabulary."
            )
        if (parameter_count := self._estimate_parameter_count()) > MAX_PARAMETER_COUNT:
            raise InputError(
                f"--shape and --pieces give {parameter_count:,} parameters, and the limit is "
                f"{MAX_PARAMETER_COUNT:,}. Use a smaller shape."
            )

    @property
    def encoder_shape(self) -> EncoderShape:
        preset = SHAPE_PRESETS.get(name := self.shape or "small")
        return preset.shape if preset else EncoderShape.from_string(name)

    @property
    def max_vocab_size(self) -> int:
        preset = SHAPE_PRESETS.get(self.shape or "", SHAPE_PRESETS["small"])
        return preset.max_vocab_size if self.pieces is None else self.pieces

    @property
    def budget_seconds(self) -> float:
        return 60 * (self.minutes or DEFAULT_MINUTES)

    @property
    def resume_key(self) -> str:
        """The options that must be unchanged to resume: all except `minutes` and `target`."""
        fixed_options = replace(self, minutes=None, target=None)
        return repr([str(getattr(fixed_options, field.name)) for field in fields(self)])

    def _estimate_parameter_count(self) -> int:
        shape = self.encoder_shape
        # Four attention projections and two feed-forward matrices.
        rows_per_layer = 4 * shape.hidden_size + 2 * shape.intermediate_size
        return shape.hidden_size * (shape.num_layers * rows_per_layer + self.max_vocab_size)


def _format_flag(option_name: str) -> str:
    return "--" + option_name.replace("_", "-")
