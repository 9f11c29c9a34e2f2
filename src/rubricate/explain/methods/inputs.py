"""What an attribution method works on: an input, its baseline, and the function between them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import torch
from torch import Tensor

from rubricate.models.encoders.token_features import EncodedText
from rubricate.models.encoders.tokenization import TokenizedText
from rubricate.models.members.head_ensemble import HeadEnsemble


@dataclass(frozen=True)
class AttributionInput:
    """A batch of answers as one Captum example. Answers are independent, so their sum is used."""

    inputs: Tensor
    """Shape (1, n_groups, n_positions, size). A group is a head or a window."""
    baselines: Tensor
    compute_targets: Callable[[Tensor], Tensor]
    """Maps copies of `inputs` to each answer's target, of shape (n_copies, n_answers)."""
    sum_by_token: Callable[[Tensor], Tensor]
    """Maps attributions in the shape of `inputs` to shape (n_tokens,)."""
    token_indices: Tensor
    """Broadcasts to (n_groups, n_positions): each position's token, or -1 if it has none."""
    token_to_word: np.ndarray
    """Shape (n_tokens,): each token's word within its answer."""
    max_copies: int
    """The number of copies in one forward pass that fits the device's budget."""

    def forward(self, inputs: Tensor) -> Tensor:
        return self.compute_targets(inputs).sum(1)


class HeadInputBuilder:
    """Builds the `AttributionInput` of one encoder's heads, at either layer."""

    def __init__(
        self,
        heads: HeadEnsemble,
        texts: Sequence[EncodedText],
        output_weights: Tensor,
        token_to_word: np.ndarray,
    ) -> None:
        """`output_weights`, of shape (n_answers, n_outputs), defines each answer's target."""
        self._heads, self._texts, self._token_to_word = heads, texts, token_to_word
        self._extractor, self._encoder = heads.extractor, heads.extractor.encoder
        self._output_weights = output_weights.to(self._encoder.device)
        self._features, self._layout = heads.pack_texts(texts)

    @torch.no_grad()
    def build_at_states(self, baseline: str | None) -> AttributionInput:
        # The projection is linear, so attributing after it gives each token the same score as
        # attributing before it, at a third of the cost.
        baseline_features = torch.zeros_like(self._features)
        if baseline != "mean":
            token_id = self._get_baseline_id(baseline)
            filled = [TokenizedText([token_id] * text.token_count, []) for text in self._texts]
            pairs = zip(self._encoder.encode_texts(filled), self._texts, strict=True)
            features = [self._extractor.compute_features(s, text.item) for s, text in pairs]
            baseline_features = torch.cat(features)[None]
        token_count = self._layout.token_count
        return AttributionInput(
            inputs=self._project_features(self._features),
            baselines=self._project_features(baseline_features),
            compute_targets=self._compute_targets,
            sum_by_token=lambda scores: scores[0].sum((0, 2)),
            token_indices=torch.arange(token_count, device=self._encoder.device)[None],
            token_to_word=self._token_to_word,
            max_copies=max(1, self._encoder.profile.head_attribution_tokens // token_count),
        )

    @torch.no_grad()
    def build_at_embeddings(self, baseline: str | None) -> AttributionInput:
        encoder = self._encoder
        windows = encoder.make_windows([text.tokens for text in self._texts])
        ids, mask = encoder.pad_batch([window.ids for window in windows])
        text_starts = np.cumsum([0, *(text.token_count for text in self._texts)])
        indices, is_kept = np.full(ids.shape, -1), np.zeros(ids.shape, bool)
        for row, window in enumerate(windows):
            local = np.array(window.token_indices)
            indices[row, : len(local)] = np.where(
                local < 0, -1, local + text_starts[window.text_index]
            )
            is_kept[row, window.kept_slice] = True
        token_indices = torch.from_numpy(indices).to(encoder.device)
        kept_positions = torch.from_numpy(np.flatnonzero(is_kept)).to(encoder.device)
        embed = encoder.model.get_input_embeddings()
        inputs = embed(ids)[None]
        filler = (
            0 if baseline == "zero" else embed(ids.new_tensor([self._get_baseline_id(baseline)]))
        )
        item_runs = self._list_item_runs()

        def compute_features(embeddings: Tensor) -> Tensor:
            # Passing embeddings keeps the position ids constant along the path. With input ids,
            # RoBERTa would skip the positions of a baseline of padding tokens.
            with encoder.profile.autocast(encoder.backend_class.autocast_dtype):
                states = encoder.compute_hidden_states(
                    inputs_embeds=embeddings.flatten(0, 1),
                    attention_mask=mask.repeat(len(embeddings), 1),
                )
            states = states.float().view(len(embeddings), -1, encoder.hidden_size)
            runs = states.index_select(1, kept_positions).split([n for _, n in item_runs], dim=1)
            pairs = zip(runs, item_runs, strict=True)
            return torch.cat([self._extractor.compute_features(s, i) for s, (i, _) in pairs], dim=1)

        # The grade came from the quantized backend. With this offset, the path ends at the grade.
        quantization_error = self._features - compute_features(inputs)

        def sum_by_token(scores: Tensor) -> Tensor:
            # A token in the overlap of two windows has two positions.
            position_scores, is_text = scores[0].sum(-1).cpu().numpy(), indices >= 0
            totals = np.bincount(indices[is_text], position_scores[is_text], text_starts[-1])
            return torch.from_numpy(totals)

        return AttributionInput(
            inputs=inputs,
            baselines=torch.where((token_indices >= 0)[..., None], filler, inputs),
            compute_targets=lambda embeddings: self._compute_targets(
                self._project_features(compute_features(embeddings) + quantization_error)
            ),
            sum_by_token=sum_by_token,
            token_indices=token_indices,
            token_to_word=self._token_to_word,
            max_copies=max(1, encoder.profile.encoder_attribution_tokens // ids.numel()),
        )

    def _list_item_runs(self) -> list[tuple[str, int]]:
        """Return the item and the token count of each run of texts that share an item."""
        runs = groupby(self._texts, key=lambda text: text.item)
        return [(item, sum(text.token_count for text in texts)) for item, texts in runs]

    def _project_features(self, features: Tensor) -> Tensor:
        """Map (n_copies, n_tokens, n_features) to (n_copies, n_heads, n_tokens, hidden_size)."""
        return torch.stack([head.projection(features) for head in self._heads.all_heads], dim=1)

    def _compute_targets(self, projected: Tensor) -> Tensor:
        heads = self._heads.all_heads
        logits = [head(x, self._layout) for head, x in zip(heads, projected.unbind(1), strict=True)]
        predictions = heads[0].compute_predictions(torch.stack(logits)).mean(0)
        return (predictions * self._output_weights).sum(-1)

    def _get_baseline_id(self, baseline: str | None) -> int:
        config = self._encoder.window_config
        return config.mask_id if baseline == "mask" else config.pad_id
