"""The initial network, trainable parameters and default hyperparameters of each method."""

from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from transformers import RobertaConfig, RobertaForMaskedLM, RobertaModel

from rubricate.models.criteria.embedders import SENTENCE_ENCODER
from rubricate.models.encoders.encoder import Encoder
from rubricate.models.encoders.pretrained import load_pretrained
from rubricate.models.pretrained_config import (
    DEFAULT_ENCODER,
    DEFAULT_LAYER_COUNT,
    REDUCED_LAYER_COUNT,
)
from rubricate.models.pretraining.config import EncoderShape, PretrainingConfig
from rubricate.models.pretraining.objectives import (
    DistillationObjective,
    MaskedLMObjective,
    PretrainingObjective,
)
from rubricate.platform.errors import InputError, ModelError

ADAPTATION_LEARNING_RATE = 1e-4
LEARNING_RATE_AT_HIDDEN_SIZE_256 = 1e-3
# Large relative to updates of about 0.001, so that the embeddings of tokens in the corpus stay
# comparable with those that are never updated.
INHERITED_EMBEDDING_STD = 0.1


class PretrainingSetup(NamedTuple):
    """A method's objective, and its defaults for `--learning-rate` and `--batch`."""

    objective: PretrainingObjective
    sequence_length: int
    learning_rate: float
    cpu_batch_size: int


def initialize_adaptation(config: PretrainingConfig) -> PretrainingSetup:
    """Load a whole masked language model, and freeze all but the layers that every grader uses.

    Truncating the upper layers would be faster, but training would then relearn their function,
    and perplexity would fall only because the truncation had raised it.

    Raises:
        ModelError: The encoder cannot be loaded, or lacks a masked-LM head or a special token.
    """
    encoder_name = config.encoder or DEFAULT_ENCODER
    try:
        network, tokenizer = load_pretrained(encoder_name, head="MaskedLM")
    except ModelError as error:
        load_pretrained(encoder_name)  # Raises a more accurate error if the head is not the cause.
        raise ModelError(
            f"{encoder_name} has no masked language modeling head, so it cannot be adapted. "
            "Sentence encoders and distilled encoders have none. Pass another --encoder, or use "
            "--method distil."
        ) from error
    _check_special_tokens(encoder_name, tokenizer, "cls", "sep", "mask")
    objective = MaskedLMObjective(network, tokenizer, is_untrained=False)
    num_layers = network.config.num_hidden_layers
    num_trainable_layers = config.encoder_layers or REDUCED_LAYER_COUNT
    layer_stacks = [
        module
        for module in network.modules()
        if isinstance(module, nn.ModuleList) and len(module) == num_layers
    ]
    if layer_stacks and num_trainable_layers < num_layers:
        network.requires_grad_(False)
        layer_stacks[0][:num_trainable_layers].requires_grad_(True)
    sequence_length = _clamp_sequence_length(config.length, network, tokenizer)
    return PretrainingSetup(objective, sequence_length, ADAPTATION_LEARNING_RATE, cpu_batch_size=8)


def initialize_from_scratch(config: PretrainingConfig, tokenizer: Any) -> PretrainingSetup:
    shape = config.encoder_shape
    network = RobertaForMaskedLM(build_roberta_config(shape, tokenizer, config.length))
    _init_sinusoidal_positions(network.roberta)
    objective = MaskedLMObjective(network, tokenizer, is_untrained=True)
    return PretrainingSetup(objective, config.length, _compute_default_lr(shape), cpu_batch_size=16)


def initialize_distillation(config: PretrainingConfig, device: torch.device) -> PretrainingSetup:
    """Build a student that inherits the teacher's tokenizer and, through PCA, its embeddings.

    The student can therefore represent tokens that the corpus lacks. The teacher runs on `device`.

    Raises:
        InputError: The student's hidden size exceeds the teacher's.
        ModelError: The teacher cannot be loaded, or lacks a special token.
    """
    # The default teacher has a small hidden size: it is fast, and a small student fits it closely.
    teacher_name, shape = config.encoder or SENTENCE_ENCODER, config.encoder_shape
    default_layers = DEFAULT_LAYER_COUNT if config.encoder else None
    teacher = Encoder.from_pretrained(teacher_name, config.encoder_layers or default_layers, device)
    tokenizer = teacher.tokenizer
    _check_special_tokens(teacher_name, tokenizer, "cls", "sep", "pad")
    if shape.hidden_size > teacher.hidden_size:
        raise InputError(
            f"--shape has width {shape.hidden_size}, but {teacher_name} has width "
            f"{teacher.hidden_size}. Give a --shape that is no wider."
        )
    sequence_length = _clamp_sequence_length(config.length, teacher.model, tokenizer)
    student_config = build_roberta_config(shape, tokenizer, sequence_length)
    student = RobertaModel(student_config, add_pooling_layer=False)
    teacher_embeddings = teacher.model.get_input_embeddings().weight[: len(tokenizer)].cpu()
    with torch.no_grad():
        student_embeddings = _project_embeddings(teacher_embeddings, shape.hidden_size)
        student.embeddings.word_embeddings.weight.copy_(student_embeddings)
    _init_sinusoidal_positions(student)
    objective = DistillationObjective(student, tokenizer, teacher)
    learning_rate = _compute_default_lr(shape)
    return PretrainingSetup(objective, sequence_length, learning_rate, cpu_batch_size=8)


def build_roberta_config(
    shape: EncoderShape, tokenizer: Any, sequence_length: int
) -> RobertaConfig:
    """Configure a RoBERTa with `sequence_length` positions, and set the tokenizer's limit to match.

    A grader encodes longer texts in sliding windows, so it never uses an untrained position.
    """
    tokenizer.model_max_length = sequence_length
    return RobertaConfig(
        vocab_size=len(tokenizer),
        num_hidden_layers=shape.num_layers,
        hidden_size=shape.hidden_size,
        intermediate_size=shape.intermediate_size,
        num_attention_heads=shape.num_heads,
        # RoBERTa's position ids start after the pad token's id.
        max_position_embeddings=sequence_length + max(tokenizer.pad_token_id, 1) + 1,
        layer_norm_eps=1e-5,
        bos_token_id=tokenizer.cls_token_id,
        eos_token_id=tokenizer.sep_token_id,
        pad_token_id=tokenizer.pad_token_id,
    )


def _compute_default_lr(shape: EncoderShape) -> float:
    return LEARNING_RATE_AT_HIDDEN_SIZE_256 * 256 / max(shape.hidden_size, 128)


def _clamp_sequence_length(requested_length: int, network: Any, tokenizer: Any) -> int:
    position_count = getattr(network.config, "max_position_embeddings", 0) or requested_length + 2
    return min(requested_length, tokenizer.model_max_length, position_count - 2)


def _check_special_tokens(encoder_name: str | Path, tokenizer: Any, *roles: str) -> None:
    for role in roles:
        if getattr(tokenizer, f"{role}_token_id") is None:
            raise ModelError(
                f"{encoder_name} has no {role} token. Use an --encoder like BERT or RoBERTa."
            )


def _project_embeddings(embeddings: Tensor, hidden_size: int) -> Tensor:
    """Reduce (vocab_size, teacher_hidden_size) to (vocab_size, hidden_size) by PCA, and rescale."""
    centered = embeddings - embeddings.mean(dim=0)
    projected = centered @ torch.linalg.eigh(centered.T @ centered).eigenvectors[:, -hidden_size:]
    return projected * INHERITED_EMBEDDING_STD / projected.std()


@torch.no_grad()
def _init_sinusoidal_positions(network: Any) -> None:
    """Random position embeddings would make a short run spend its steps learning adjacency."""
    position_embeddings = network.embeddings.position_embeddings.weight
    position_count, hidden_size = position_embeddings.shape
    dimensions = torch.arange(hidden_size)
    angles = torch.arange(position_count)[:, None] / 1000 ** (dimensions // 2 * 2 / hidden_size)
    sinusoids = torch.where(dimensions % 2 == 0, angles.sin(), angles.cos())
    position_embeddings.copy_(sinusoids * network.embeddings.word_embeddings.weight.std())
