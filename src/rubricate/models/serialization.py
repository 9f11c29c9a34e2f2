"""Every file name and key of a saved model, and the migrations of older layouts.

Each `*_KEYS` table maps a Python name to its stored key. To rename an attribute, change the left
side only: saved models hold the right side. Rubrics, grades and the training summary are stored in
their public JSON form, whose keys are documented.
"""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from functools import partial
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter
from safetensors import numpy as safetensors_numpy
from safetensors import torch as safetensors_torch
from torch import Tensor

from rubricate.platform.io.manifest import read_json, write_json
from rubricate.platform.results.grades import Grade
from rubricate.platform.results.summary import TrainingSummary

# In the model's directory. An encoder's name is also its subdirectory.
MAIN_ENCODER, COMPANION_ENCODER, FINETUNED_ENCODER = "encoder", "companion", "tuned"
ENCODER_NAMES = (MAIN_ENCODER, COMPANION_ENCODER, FINETUNED_ENCODER)
CRITERION_MODELS_DIRECTORY = "criteria"
_SUMMARY_FILE = "summary.json"
_OOF_GRADES_FILE = "held-out.json"

# In an encoder's directory. Without this file, the encoder runs in float32.
WINDOW_CONFIG_FILE = "framing.json"
WINDOW_CONFIG_KEYS = {
    "prefix_ids": "opening",
    "suffix_ids": "closing",
    "pad_id": "pad",
    "mask_id": "mask",
    "max_tokens": "window",
}

# In the criterion models' directory: the two models, or else where to find them.
SENTENCE_ENCODER_DIRECTORY = "sentences"
ENTAILMENT_MODEL_DIRECTORY = "entailment"
VERIFICATION_MODEL_DIRECTORY = "verification"
# Without this file, the entailment model runs in float32.
QUANTIZED_ENTAILMENT_FILE = "entailment-int8.json"
CRITERION_SOURCES_FILE = "sources.json"

# In an ensemble's directory.
_ENSEMBLE_FILE = "panel.json"
_ADJUSTMENTS_FILE = "criteria.safetensors"
FOREST_FILE = "forest.safetensors"
XGBOOST_NATIVE_FILE = "xgboost.ubj"
XGBOOST_TREES_FILE = "xgboost.safetensors"
_ESSAY_DIRECTORY = "essays"
_ESSAY_FILE = f"{_ESSAY_DIRECTORY}/essays.json"
RIDGE_FILE = f"{_ESSAY_DIRECTORY}/ridge.safetensors"
MULTISCALE_FILE = f"{_ESSAY_DIRECTORY}/multiscale.safetensors"
OFF_TOPIC_FILE = f"{_ESSAY_DIRECTORY}/strays.safetensors"
REDUNDANCY_FILE = f"{_ESSAY_DIRECTORY}/redundancy.json"
SMALL_CLASS_FILE = "small-class.json"
# A tensor's name is "<section>/<stored key>", and the section of an item's tensors is its index.
SMALL_CLASS_TENSORS_FILE = "small-class.safetensors"
LLM_FILE = "llm.json"
REVERSAL_FILE = "reversal.json"
# The name of a count array is "<item index>/<stored key>".
REVERSAL_COUNTS_FILE = "reversal.safetensors"

_ENSEMBLE_KEYS = {
    "rubrics": "rubrics",
    "members": "members",
    "penalties": "penalties",
    "reads_essays": "reads_essays",
    "encoder_names": "networks",
    "combiner": "vote",
    "label_counts": "label_counts",
    "ngram_names": "ngrams",
    "matcher_items": "finders",
    "provisional": "provisional",
    "anomaly_detector": "guard",
    "review_policy": "review",
    "preprocessors": "tidiers",
    "verifier": "verifier",
    "label_strides": "label_strides",
    "key_points": "key_points",
}
LLM_KEYS = {
    "rubrics": "rubrics",
    "examples": "examples",
    "slopes": "slopes",
    "intercepts": "intercepts",
    "combiner": "vote",
    "review_policy": "review",
}
VERIFIER_KEYS = {
    "cap_thresholds": "cap_thresholds",
    "ignored_claims": "ignored_claims",
    "checks_contradictions": "checks_contradictions",
    "detects_reversals": "detects_reversals",
}
REVERSAL_DETECTOR_KEYS = {"item_models": "items", "weights": "weights", "threshold": "threshold"}
CONTRAST_SET_KEYS = {
    "words": "words",
    "frequencies": "frequencies",
    "contrasts": "contrasts",
    "names": "names",
    "numbers": "numbers",
}
CONTEXT_COUNT_KEYS = {"keys": "keys", "counts": "counts"}
REDUNDANCY_KEYS = {"threshold": "threshold", "length_elasticity": "length_elasticity"}
COMBINER_KEYS = {
    "level_weights": "weights",
    "subgrade_weights": "subgrade_weights",
    "cut_points": "cuts",
    "calibration": "calibration",
    "min_probability_ratio": "min_probability_ratio",
}
FRACTION_COMBINER_KEYS = {
    "level_weights": "weights",
    "subgrade_weights": "subgrade_weights",
    "dispersion": "dispersion",
    "max_expected_error": "max_expected_error",
}
PROCESS_PRIOR_KEYS = {
    "feature_means": "feature_means",
    "feature_stds": "feature_stds",
    "feature_weights": "feature_weights",
    "evidence_weights": "evidence_weights",
    "imputation_weights": "imputation_weights",
    "intercept": "intercept",
    "shared_variances": "shared_variances",
    "item_variances": "item_variances",
    "similarity_variances": "similarity_variances",
    "inverse_length_scales": "inverse_length_scales",
    "noise": "noise",
}
PROCESS_SITE_KEYS = {"coefficients": "coefficients", "noise_variances": "noise_variances"}
PROCESS_INPUT_KEYS = {
    "features": "features",
    "implied_fractions": "implied_fractions",
    "embeddings": "embeddings",
    "stems": "stems",
    "recalls": "recalls",
}
CLASS_TENSOR_KEYS = {"embedding_sum": "embedding_sum", "stem_counts": "stem_counts"}
CLASS_SETTING_KEYS = {"answer_hashes": "answer_hashes", "answer_count": "answer_count"}
SMALL_CLASS_KEYS = {"classes": "classes", "marked_items": "marked_items"}
# The orders of the probes and of the thresholds are stored too: see the anomaly package.
ANOMALY_DETECTOR_KEYS = {
    "probes": "probes",
    "stem_counts": "uses",
    "ngram_counts": "runs",
    "markov_statistics": "babble_scale",
    "thresholds": "limits",
    "pair_weights": "pair_weights",
}
REVIEW_POLICY_KEYS = {
    "confidence_threshold": "below",
    "answer_count": "answers",
    "confidences": "confidence",
    "is_error": "wrong",
}
# A preprocessor is stored as a list of these attributes.
PREPROCESSOR_FIELDS = (
    "document_frequencies",
    "off_topic_threshold",
    "corrects_spelling",
    "converts_units",
)
TREE_ARRAY_KEYS = {
    "roots": "roots",
    "left_children": "left",
    "right_children": "right",
    "features": "feature",
    "thresholds": "threshold",
    "values": "value",
    "sample_weights": "cover",
}
RIDGE_KEYS = {
    "lower_bounds": "low",
    "upper_bounds": "high",
    "mean": "centre",
    "coefficients": "weights",
    "intercepts": "intercepts",
}
TRAIT_KEYS = {
    "name": "name",
    "min_score": "lowest",
    "max_score": "highest",
    "mean": "mean",
    "std": "spread",
    "correlation": "agreement",
}
MULTISCALE_KEYS = {
    "scales": "scales",
    "loss_weights": "loss",
    "encodes_segments_separately": "alone",
    "item_means": "means",
    "score_scale": "unit",
    "scorer_count": "scorers",
}
_ESSAY_KEYS = {"multiscale": "multiscale", "min_token_count": "shortest", "traits": "traits"}
# These two are stored as one list.
_ESSAY_RESIDUAL_KEY, _ESSAY_RESIDUAL_FIELDS = "errors", ("ridge_std", "multiscale_std")

# For `nn.Module` attributes: each part of a dotted tensor name is translated.
STANDARDIZATION_KEYS = {"mean": "mean", "std": "spread"}
HEAD_KEYS = {
    "heads": "heads",
    "projection": "project",
    "convolution": "detect",
    "output": "weigh",
    "item_bias": "item_shift",
    "item_output": "item_weigh",
}
MULTISCALE_TENSOR_KEYS = {
    "projection": "narrowing",
    "document_mean": "document_mean",
    "document_std": "document_spread",
    "segment_mean": "piece_mean",
    "components": "directions",
    "scorers": "scorers",
    "network": "network",
    "document_output": "document",
    "segment_scorers": "readers",
    "lstm": "lstm",
    "attention": "attend",
    "output": "score",
    "top_layer": "top",
    "trainable_parameters": "weights",
}
OFF_TOPIC_KEYS = {"whitening": "whitening", "threshold": "limit", "penalty_rate": "rate"}


def encode_fields(source: object, keys: Mapping[str, str]) -> dict[str, Any]:
    """Return the attributes of an object, or the values of a mapping, under their stored keys."""
    get_field = source.__getitem__ if isinstance(source, Mapping) else partial(getattr, source)
    return {stored_key: get_field(name) for name, stored_key in keys.items()}


def decode_fields(stored: Mapping[str, Any], keys: Mapping[str, str]) -> dict[str, Any]:
    """Return stored values under their Python names."""
    return {name: stored[stored_key] for name, stored_key in keys.items()}


def get_ensemble_directory(model_directory: Path, index: int) -> Path:
    return model_directory / f"panel-{index + 1}"


def iter_ensemble_directories(model_directory: Path) -> Iterator[Path]:
    directories = (get_ensemble_directory(model_directory, index) for index in count())
    return takewhile(Path.exists, directories)


def get_heads_path(ensemble_directory: Path, encoder_name: str) -> Path:
    """Return the file that holds an encoder's standardization, and its heads if it has any."""
    return ensemble_directory / f"{encoder_name}-heads.safetensors"


def save_summary(model_directory: Path, summary: TrainingSummary) -> None:
    write_json(model_directory / _SUMMARY_FILE, asdict(summary))


def load_summary(model_directory: Path) -> TrainingSummary:
    return TypeAdapter(TrainingSummary).validate_python(read_json(model_directory / _SUMMARY_FILE))


def save_oof_grades(model_directory: Path, grades: Mapping[str, Grade]) -> None:
    stored = {answer_hash: grade.to_dict() for answer_hash, grade in grades.items()}
    write_json(model_directory / _OOF_GRADES_FILE, stored)


def load_oof_grades(model_directory: Path) -> dict[str, Grade]:
    stored = read_json(model_directory / _OOF_GRADES_FILE)
    return TypeAdapter(dict[str, Grade]).validate_python(stored)


def save_ensemble_settings(ensemble_directory: Path, **settings: Any) -> None:
    write_json(ensemble_directory / _ENSEMBLE_FILE, encode_fields(settings, _ENSEMBLE_KEYS))


def load_ensemble_settings(ensemble_directory: Path) -> dict[str, Any]:
    stored = read_json(ensemble_directory / _ENSEMBLE_FILE)
    # Migration: the parts that format 1 lacks are turned off, so that its grades are unchanged.
    defaults: dict[str, Any] = {"verifier": None, "label_strides": {}, "key_points": {}}
    stored = defaults | _infer_member_list(ensemble_directory) | stored
    stored["vote"].setdefault("min_probability_ratio", 0.0)
    if stored["guard"]:
        stored["guard"].setdefault("pair_weights", "")
    for values in stored["tidiers"].values():
        values += [False] * (len(PREPROCESSOR_FIELDS) - len(values))
    return decode_fields(stored, _ENSEMBLE_KEYS)


def _infer_member_list(ensemble_directory: Path) -> dict[str, Any]:
    """Migration: a model in format 1 may list no members, and then has one of two fixed sets."""
    if (ensemble_directory / _ESSAY_DIRECTORY).exists():
        return {
            "members": ["essay_ridge", "random_forest", "xgboost", "multiscale"],
            "penalties": ["short_text", "off_topic"],
            "reads_essays": True,
        }
    members = ["encoder_heads", "random_forest", "xgboost"]
    return {"members": members, "penalties": [], "reads_essays": False}


def update_essay_settings(ensemble_directory: Path, **settings: Any) -> None:
    """Add to the settings file that the essay members and penalties share."""
    path = ensemble_directory / _ESSAY_FILE
    path.parent.mkdir(exist_ok=True)
    previous = load_essay_settings(ensemble_directory) if path.exists() else {}
    merged = dict.fromkeys([*_ESSAY_KEYS, *_ESSAY_RESIDUAL_FIELDS]) | previous | settings
    residual_stds = [merged[name] for name in _ESSAY_RESIDUAL_FIELDS]
    write_json(path, encode_fields(merged, _ESSAY_KEYS) | {_ESSAY_RESIDUAL_KEY: residual_stds})


def load_essay_settings(ensemble_directory: Path) -> dict[str, Any]:
    stored = read_json(ensemble_directory / _ESSAY_FILE)
    residual_stds = zip(_ESSAY_RESIDUAL_FIELDS, stored[_ESSAY_RESIDUAL_KEY], strict=True)
    return decode_fields(stored, _ESSAY_KEYS) | dict(residual_stds)


def save_arrays(path: Path, source: object, keys: Mapping[str, str]) -> None:
    path.parent.mkdir(exist_ok=True)
    arrays = encode_fields(source, keys)
    safetensors_numpy.save_file({key: np.ascontiguousarray(a) for key, a in arrays.items()}, path)


def load_arrays(path: Path, keys: Mapping[str, str]) -> dict[str, np.ndarray]:
    return decode_fields(safetensors_numpy.load_file(path), keys)


def save_adjustment_vectors(directory: Path, vectors: list[dict[str, np.ndarray]]) -> None:
    """Save, for each criterion matcher, each concept's coefficients followed by its intercept."""
    arrays = {
        f"{matcher_index}/{concept_id}": vector
        for matcher_index, matcher_vectors in enumerate(vectors)
        for concept_id, vector in matcher_vectors.items()
    }
    safetensors_numpy.save_file(arrays, directory / _ADJUSTMENTS_FILE)


def load_adjustment_vectors(directory: Path, matcher_count: int) -> list[dict[str, np.ndarray]]:
    vectors: list[dict[str, np.ndarray]] = [{} for _ in range(matcher_count)]
    for key, vector in safetensors_numpy.load_file(directory / _ADJUSTMENTS_FILE).items():
        matcher_index, concept_id = key.split("/", 1)
        vectors[int(matcher_index)][concept_id] = vector
    return vectors


def update_tensors(path: Path, tensors: Mapping[str, Tensor], keys: Mapping[str, str]) -> None:
    """Add a state dict to a file, which another module may share.

    Raises:
        KeyError: If an attribute in a tensor's name has no entry in `keys`.
    """
    path.parent.mkdir(exist_ok=True)
    stored = safetensors_torch.load(path.read_bytes()) if path.exists() else {}
    for name, tensor in tensors.items():
        stored[_translate_tensor_name(name, keys)] = tensor.cpu().contiguous()
    safetensors_torch.save_file(stored, path)


def load_tensors(path: Path, keys: Mapping[str, str]) -> dict[str, Tensor]:
    """Return the state dict whose top-level attributes are in `keys`."""
    names = {stored_key: name for name, stored_key in keys.items()}
    return {
        _translate_tensor_name(key, names): tensor
        for key, tensor in safetensors_torch.load_file(path).items()
        if key.partition(".")[0] in names
    }


def _translate_tensor_name(name: str, translations: Mapping[str, str]) -> str:
    def translate_part(part: str) -> str:
        # List indices and the parameters of torch's own layers keep their names.
        is_builtin = part.isdigit() or part.partition("_")[0] in ("weight", "bias")
        return part if is_builtin else translations[part]

    return ".".join(map(translate_part, name.split(".")))
