"""The stock recipe: what a researcher would write with transformers and Captum.

Its speed does not depend on its weights, so its classifier is left untrained.
"""

import time

import torch
from captum.attr import LayerIntegratedGradients
from transformers import AutoModelForSequenceClassification, AutoTokenizer, pipeline

EPOCH_COUNT = 10
BATCH_SIZE = 16
INTEGRATION_STEPS = 50


def measure_seconds(function):
    """Return the wall time of `function()`, including queued GPU work, and its result."""
    start_time = time.perf_counter()
    result = function()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - start_time, result


class StockRecipe:
    """Each `time_*` method warms up first, and returns seconds."""

    def __init__(self, encoder, device="cpu"):
        self.device = device
        self.tokenizer = AutoTokenizer.from_pretrained(encoder)
        model = AutoModelForSequenceClassification.from_pretrained(encoder, num_labels=4)
        self.model = model.to(device).eval()

    def _tokenize_batch(self, texts):
        batch = self.tokenizer(
            texts, padding=True, truncation=True, max_length=512, return_tensors="pt"
        )
        return batch.to(self.device)

    def time_training(self, texts, sample_size):
        """Extrapolate all the epochs over `texts` from one pass over the first `sample_size`."""
        optimizer = torch.optim.AdamW(self.model.train().parameters(), 2e-5)

        def train_epoch(epoch_texts):
            for start in range(0, len(epoch_texts), BATCH_SIZE):
                batch = self._tokenize_batch(epoch_texts[start : start + BATCH_SIZE])
                labels = torch.arange(len(batch["input_ids"]), device=self.device) % 4
                self.model(**batch, labels=labels).loss.backward()
                optimizer.step()
                optimizer.zero_grad()

        measure_seconds(lambda: train_epoch(texts[:2]))
        seconds, _ = measure_seconds(lambda: train_epoch(texts[:sample_size]))
        self.model.eval()
        return seconds / len(texts[:sample_size]) * len(texts) * EPOCH_COUNT

    def time_grading(self, texts):
        classify = pipeline(
            "text-classification", self.model, tokenizer=self.tokenizer, device=self.device
        )
        classify(texts[:2])
        options = {"batch_size": BATCH_SIZE, "truncation": True, "max_length": 512}
        return measure_seconds(lambda: classify(texts, **options))[0]

    def time_explaining(self, texts):
        explainer = LayerIntegratedGradients(
            lambda ids: self.model(ids).logits, self.model.base_model.embeddings
        )

        def explain_text(text, steps=INTEGRATION_STEPS):
            ids = self._tokenize_batch([text])["input_ids"]
            baseline = ids.clone()
            baseline[:, 1:-1] = self.tokenizer.pad_token_id
            explainer.attribute(ids, baseline, target=3, n_steps=steps)

        measure_seconds(lambda: explain_text(texts[0], 2))
        return measure_seconds(lambda: [explain_text(text) for text in texts])[0]
