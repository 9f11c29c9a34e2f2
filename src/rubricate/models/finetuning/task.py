"""One ensemble's part in fine-tuning: its heads on the shared encoder, its data and its loss."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from rubricate.models.batching import batch_by_length
from rubricate.models.encoders.encoder import Encoder
from rubricate.models.encoders.token_features import EncodedText, TokenFeatureExtractor
from rubricate.models.encoders.tokenization import TokenizedText, Window
from rubricate.models.members.head_ensemble import HeadEnsemble
from rubricate.models.members.head_training import train_heads
from rubricate.models.training_data import TrainingData
from rubricate.platform.progress import Progress
from rubricate.platform.splitting import Split

HEAD_COUNT = 4
BATCH_SIZE = 16
# Random heads would damage the encoder, and converged ones would leave it little to learn.
WARM_UP_EPOCHS = 3
WARM_UP_STEPS = 50
# The combiner and the review policy are fitted on the validation set too.
TARGET_VALIDATION_COUNT = 300


class FineTuningTask:
    """Its validation set is the first cross-validation folds."""

    def __init__(self, encoder: Encoder, data: TrainingData, seed: int) -> None:
        self.data, self._encoder, self._seed = data, encoder, seed
        config = data.plan.config
        self.train_indices, self.validation_indices = _split_answers(
            data.make_splits(config.folds, seed)
        )
        self._texts, self._items = data.texts, data.items
        self._tokens = encoder.tokenize(self._texts)
        self.lengths = np.array([len(tokens.ids) for tokens in self._tokens])
        self.extractor = TokenFeatureExtractor(encoder, data.plan.rubrics)
        self.head_ensemble = HeadEnsemble.create_untrained(
            self.extractor, data.target_encoder, HEAD_COUNT, config
        )
        self._targets = torch.tensor(data.targets, device=encoder.device)

    def warm_up_heads(self, progress: Progress | None) -> float:
        """Train the heads on the frozen encoder, and return their validation loss."""
        encoded = self.extractor.fit_transform(self._texts, self._items, progress)
        trained, _ = train_heads(
            self.extractor,
            self.data.target_encoder,
            encoded,
            self.data.targets,
            splits=[Split(self.train_indices, np.arange(0))] * HEAD_COUNT,
            config=replace(self.data.plan.config, epochs=WARM_UP_EPOCHS, min_steps=WARM_UP_STEPS),
            seed=self._seed,
            progress=progress,
        )
        self.head_ensemble.load_state_dict(trained.state_dict())
        return self._compute_squared_error([encoded[i] for i in self.validation_indices])

    def compute_validation_loss(self) -> float:
        self.head_ensemble.eval()
        self.extractor.clear_anchors()
        encoded = self.extractor.transform(
            [self._texts[index] for index in self.validation_indices],
            [self._items[index] for index in self.validation_indices],
        )
        return self._compute_squared_error(encoded)

    def _compute_squared_error(self, validation_texts: Sequence[EncodedText]) -> float:
        predictions = self.head_ensemble.predict(validation_texts)
        return float(np.square(predictions - self.data.targets[self.validation_indices]).sum())

    def sample_batches(self, rng: np.random.Generator) -> list[np.ndarray]:
        """Return one epoch of batches, each of roughly similar lengths."""
        indices = self.train_indices
        noisy_lengths = self.lengths[indices] * rng.lognormal(0, 0.5, len(indices))
        return np.array_split(indices[noisy_lengths.argsort()], -(-len(indices) // BATCH_SIZE))

    def iter_losses(self, batch: np.ndarray) -> Iterator[Tensor]:
        """Yield the terms of a batch's loss. Call `backward` on each before taking the next."""
        encoder, heads = self._encoder, self.head_ensemble.train()
        lengths = self.lengths[batch].tolist()
        for positions in batch_by_length(lengths, encoder.profile.finetuning_tokens):
            indices = batch[positions]
            tokens, items = [self._tokens[i] for i in indices], [self._items[i] for i in indices]
            states = encode_with_gradients(encoder, tokens)
            logits = heads.compute_logits(self.extractor.build_encoded_texts(tokens, states, items))
            losses = heads.all_heads[0].compute_losses(logits, self._targets[indices])
            yield losses.mean(0).sum() / len(batch)


def _split_answers(splits: Sequence[Split]) -> Split:
    """Hold out whole folds, up to half of them, until there are `TARGET_VALIDATION_COUNT`."""
    train_indices, validation_indices = splits[0]
    for split in splits[1 : len(splits) // 2]:
        if len(validation_indices) < TARGET_VALIDATION_COUNT:
            validation_indices = np.union1d(validation_indices, split.test_indices)
    return Split(np.setdiff1d(train_indices, validation_indices), validation_indices)


def encode_with_gradients(encoder: Encoder, texts: Sequence[TokenizedText]) -> list[Tensor]:
    """Like `Encoder.encode_texts`, but differentiable. A long text uses gradient checkpointing."""
    profile = encoder.profile

    def encode_windows(windows: Sequence[Window]) -> list[Tensor]:
        ids, mask = encoder.pad_batch([window.ids for window in windows])
        with profile.autocast(profile.training_dtype):
            states = encoder.compute_hidden_states(input_ids=ids, attention_mask=mask)
        return [row[window.kept_slice].float() for row, window in zip(states, windows, strict=True)]

    windows = encoder.make_windows(texts)
    if sum(len(text.ids) for text in texts) > profile.finetuning_tokens:
        kept = [checkpoint(encode_windows, [window], use_reentrant=False)[0] for window in windows]
    else:
        kept = encode_windows(windows) if windows else []
    parts = [[torch.zeros(0, encoder.hidden_size, device=encoder.device)] for _ in texts]
    for window, states in zip(windows, kept, strict=True):
        parts[window.text_index].append(states)
    return [torch.cat(text_parts) for text_parts in parts]
