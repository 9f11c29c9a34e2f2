"""The counters and validation history of a pretraining run."""

from dataclasses import dataclass, field


@dataclass
class PretrainingState:
    """The checkpoint's metadata. The field names are its stored keys.

    Attributes:
        job: A hash of the corpus and `PretrainingConfig.resume_key`.
        tokenizer: The JSON of a newly trained tokenizer, whose training is not deterministic.
        share: The fraction of the budget used, in [0, 1].
        steps: The number of optimizer steps taken.
        sequences: The number of training sequences consumed by all processes.
        checked_sequences: The number of sequences in each validation.
        losses: The step and the loss of each validation.
    """

    job: str
    tokenizer: str = ""
    share: float = 0.0
    steps: int = 0
    sequences: int = 0
    checked_sequences: int = 0
    losses: list[tuple[int, float]] = field(default_factory=list)
