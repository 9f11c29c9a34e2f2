"""The pretraining objectives: masked language modeling and hidden-state distillation."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from rubricate.models.encoders.encoder import Encoder

MASKED_FRACTION = 0.15
RIDGE_PENALTY = 0.01

type TensorBatch = tuple[Tensor, ...]


class PretrainingObjective(nn.Module):
    """A network with its loss: `objective(*objective.build_batch(...))` is the mean loss.

    In every method, `input_ids` has shape (n_sequences, sequence_length) and no padding.

    Attributes:
        metric_name: The name of the value that `compute_metric` returns.
        calibration_sequence_count: The number of sequences that `calibrate_output` needs.
        validation_repeat_count: How many times a validation may use each sequence.
    """

    metric_name: str
    calibration_sequence_count: int
    validation_repeat_count = 1

    def __init__(self, network: Any, tokenizer: Any) -> None:
        super().__init__()
        self.network = network
        self.encoder = Encoder(network.base_model, tokenizer, torch.device("cpu"))
        self._special_ids = torch.tensor(tokenizer.all_special_ids)
        network.requires_grad_(True)

    def calibrate_output(self, input_ids: Tensor) -> None:
        """Fit the output layer in closed form, so that the initial loss is a fair baseline."""
        raise NotImplementedError

    def build_batch(self, input_ids: Tensor, generator: torch.Generator) -> TensorBatch:
        """Return the arguments of `forward`."""
        raise NotImplementedError

    def compute_metric(self, loss: float) -> float:
        """Convert a mean loss to the reported metric."""
        return loss

    def _get_content_mask(self, input_ids: Tensor) -> Tensor:
        return ~torch.isin(input_ids, self._special_ids)


class MaskedLMObjective(PretrainingObjective):
    """Cross-entropy on masked tokens. `is_untrained` enables calibration of the output bias."""

    metric_name = "perplexity"
    # Each repeat masks different tokens.
    validation_repeat_count = int(1 / MASKED_FRACTION)

    def __init__(self, network: Any, tokenizer: Any, *, is_untrained: bool) -> None:
        super().__init__(network, tokenizer)
        self.calibration_sequence_count = 4096 if is_untrained else 0

    @torch.no_grad()
    def calibrate_output(self, input_ids: Tensor) -> None:
        """Set the output bias to the smoothed unigram log-probabilities."""
        bias = self.network.get_output_embeddings().bias
        content_ids = input_ids[self._get_content_mask(input_ids)]
        counts = torch.bincount(content_ids, minlength=len(bias)) + 0.5
        bias.copy_((counts / counts.sum()).log())

    def build_batch(self, input_ids: Tensor, generator: torch.Generator) -> TensorBatch:
        """Apply BERT's masking: 80% of the targets are masked, 10% replaced and 10% unchanged.

        Returns:
            The corrupted ids, the targets' indices in the flattened ids, and their original ids.
        """
        flat_ids = input_ids.flatten()
        content_indices = self._get_content_mask(flat_ids).nonzero()[:, 0]
        target_count = math.ceil(MASKED_FRACTION * len(content_indices))
        order = torch.randperm(len(content_indices), generator=generator)
        target_indices = content_indices[order[:target_count]]
        masked_count, replaced_count = math.ceil(0.8 * target_count), target_count // 10
        corrupted_ids = flat_ids.clone()
        corrupted_ids[target_indices[:masked_count]] = self.encoder.tokenizer.mask_token_id
        # Sampled from the batch: a pad token from the vocabulary would shift the position ids.
        samples = torch.randint(len(content_indices), (replaced_count,), generator=generator)
        replaced_indices = target_indices[masked_count : masked_count + replaced_count]
        corrupted_ids[replaced_indices] = flat_ids[content_indices[samples]]
        return corrupted_ids.view_as(input_ids), target_indices, flat_ids[target_indices]

    def forward(self, corrupted_ids: Tensor, target_indices: Tensor, target_ids: Tensor) -> Tensor:
        def select_targets(_: nn.Module, __: Any, output: Any) -> None:
            output.last_hidden_state = output.last_hidden_state.flatten(0, 1)[None, target_indices]

        # In a small encoder, vocabulary logits for every position cost more than all the layers.
        with self.network.base_model.register_forward_hook(select_targets):
            logits = self.network(input_ids=corrupted_ids).logits[0]
        return F.cross_entropy(logits, target_ids)

    def compute_metric(self, loss: float) -> float:
        # `math.exp` overflows above about 709.
        return math.exp(min(loss, 700))


class DistillationObjective(PretrainingObjective):
    """Mean squared error against the teacher's standardized hidden states.

    Both networks run through `Encoder.compute_hidden_states`, as they do in a grader. `widening`
    projects the student's states to the teacher's hidden size. Checkpoints store it under that
    name, and the saved encoder omits it.
    """

    metric_name = "unexplained variance"
    calibration_sequence_count = 32

    def __init__(self, network: Any, tokenizer: Any, teacher: Encoder) -> None:
        super().__init__(network, tokenizer)
        self._teacher = teacher
        self.widening = nn.Linear(network.config.hidden_size, teacher.model.config.hidden_size)
        self._teacher_mean, self._teacher_std = torch.tensor(0.0), torch.tensor(1.0)

    @torch.no_grad()
    def calibrate_output(self, input_ids: Tensor) -> None:
        """Fit the standardization, and fit the projection by ridge regression."""
        # Without standardization, RoBERTa's few outlier dimensions would dominate the loss.
        teacher_states = self._compute_teacher_states(input_ids)
        self._teacher_mean = teacher_states.mean(dim=0)
        self._teacher_std = teacher_states.std(dim=0).clamp(min=1e-6)
        targets = self._standardize_states(teacher_states).cpu()
        content_mask = self._get_content_mask(input_ids)
        student_states = self.encoder.compute_hidden_states(input_ids=input_ids)[content_mask]
        centered = student_states - student_states.mean(dim=0)
        token_count, hidden_size = student_states.shape
        gram = centered.T @ centered + RIDGE_PENALTY * token_count * torch.eye(hidden_size)
        self.widening.weight.copy_(torch.linalg.solve(gram, centered.T @ targets).T)
        self.widening.bias.copy_(-self.widening.weight @ student_states.mean(dim=0))

    @torch.no_grad()
    def build_batch(self, input_ids: Tensor, generator: torch.Generator) -> TensorBatch:
        """Return the ids, their content mask, and targets (n_tokens, teacher_hidden_size)."""
        targets = self._standardize_states(self._compute_teacher_states(input_ids))
        return input_ids, self._get_content_mask(input_ids), targets

    def forward(self, input_ids: Tensor, content_mask: Tensor, targets: Tensor) -> Tensor:
        student_states = self.encoder.compute_hidden_states(input_ids=input_ids)[content_mask]
        return F.mse_loss(self.widening(student_states), targets)

    def _compute_teacher_states(self, input_ids: Tensor) -> Tensor:
        teacher = self._teacher
        hidden_states = teacher.compute_hidden_states(input_ids=input_ids.to(teacher.device))
        return hidden_states[self._get_content_mask(input_ids)].float()

    def _standardize_states(self, teacher_states: Tensor) -> Tensor:
        return (teacher_states - self._teacher_mean) / self._teacher_std
