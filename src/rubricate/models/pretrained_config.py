"""Which pretrained models training starts from, and how many of their layers it uses."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from rubricate.models.criteria.embedders import SENTENCE_ENCODER, CriterionModels
from rubricate.models.devices import get_device_profile
from rubricate.models.encoders.encoder import Encoder
from rubricate.models.encoders.entailment import ENTAILMENT_MODEL, VERIFICATION_MODEL
from rubricate.models.planning import EnsemblePlan
from rubricate.models.serialization import COMPANION_ENCODER, MAIN_ENCODER
from rubricate.models.verification.claims import has_claims

DEFAULT_ENCODER = "FacebookAI/roberta-base"
DEFAULT_LAYER_COUNT = 4
# With a companion encoder, layers 3 and 4 add no measurable accuracy. They do represent word order
# better, which the anomaly detector needs until it has many training answers.
REDUCED_LAYER_COUNT = 2
MIN_ANSWERS_FOR_REDUCED_LAYERS = 1000
# With that many answers, the companion's upper layers add no accuracy either.
REDUCED_COMPANION_LAYER_COUNT = 4

log = logging.getLogger("rubricate")


def get_default_layer_count(answer_count: int, has_companion: bool) -> int:
    is_reduced = has_companion and answer_count >= MIN_ANSWERS_FOR_REDUCED_LAYERS
    return REDUCED_LAYER_COUNT if is_reduced else DEFAULT_LAYER_COUNT


@dataclass(frozen=True, kw_only=True)
class PretrainedModelConfig:
    """Each model is a Hugging Face name or a directory. A local encoder implies no downloads."""

    encoder: str | Path
    layer_count: int | None
    sentence_encoder: str | Path | None
    entailment_model: str | Path | None
    verification_model: str | Path | None = None
    device: torch.device

    @property
    def is_local(self) -> bool:
        return Path(self.encoder).exists()

    @property
    def encoder_name(self) -> str:
        return Path(self.encoder).resolve().name if self.is_local else str(self.encoder)

    @property
    def companion(self) -> str | Path | None:
        return self.sentence_encoder or (None if self.is_local else SENTENCE_ENCODER)

    def load_frozen_encoders(self, plans: Sequence[EnsemblePlan]) -> dict[str, Encoder]:
        """Load the main encoder and any companion, in reduced precision."""
        answer_count = sum(len(plan.examples) for plan in plans)
        default_count = get_default_layer_count(answer_count, bool(self.companion))
        encoders = {MAIN_ENCODER: self.load_encoder(default_count).with_quantization()}
        if self.companion:
            is_reduced = default_count < DEFAULT_LAYER_COUNT and not self.layer_count
            layer_count = REDUCED_COMPANION_LAYER_COUNT if is_reduced else None
            encoders[COMPANION_ENCODER] = Encoder.from_pretrained(
                self.companion, layer_count, self.device, "sentence encoder"
            ).with_quantization()
        return encoders

    def load_encoder(self, default_layer_count: int | None = DEFAULT_LAYER_COUNT) -> Encoder:
        """Load the main encoder in float32."""
        layer_count = self.layer_count or default_layer_count
        return Encoder.from_pretrained(self.encoder, layer_count, self.device)

    def load_encoder_to_finetune(self) -> Encoder:
        return self.load_encoder(get_device_profile(self.device).finetuned_layer_count)

    def build_criterion_models(self, plans: Sequence[EnsemblePlan]) -> CriterionModels:
        entailment_model = self.entailment_model or (None if self.is_local else ENTAILMENT_MODEL)
        verification_model = self.verification_model or (
            self.entailment_model if self.is_local else VERIFICATION_MODEL
        )
        models = CriterionModels(self.companion, entailment_model, self.device, verification_model)
        has_criteria = any(rubric.criteria for plan in plans for rubric in plan.rubrics.values())
        if models.uses_char_ngrams and has_criteria:
            log.info(
                "Criteria will be matched by their words alone. To match paraphrases too, "
                f"add --sentence-encoder {SENTENCE_ENCODER} --entailment-model {ENTAILMENT_MODEL}"
            )
        if not verification_model and any(has_claims(r) for p in plans for r in p.rubrics.values()):
            log.info(
                "Answers will not be checked for contradictions of the rubric. To check them, "
                f"add --verification-model {VERIFICATION_MODEL}"
            )
        return models
