"""One pretraining run, from a corpus to a saved encoder. Every Accelerate process executes it."""

import hashlib
import logging
import math
import os
from pathlib import Path

import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState, is_initialized
from accelerate.utils import broadcast_object_list, gather_object

from rubricate.models.devices import get_device_profile, select_device
from rubricate.models.encoders.pretrained import save_pretrained
from rubricate.models.optimization.checkpoints import Checkpoint
from rubricate.models.pretrained_config import DEFAULT_ENCODER
from rubricate.models.pretraining.budget import TrainingBudget
from rubricate.models.pretraining.config import PretrainingConfig, PretrainingMethod, TokenizerType
from rubricate.models.pretraining.corpus import Corpus
from rubricate.models.pretraining.initialization import (
    PretrainingSetup,
    initialize_adaptation,
    initialize_distillation,
    initialize_from_scratch,
)
from rubricate.models.pretraining.loop import PretrainingLoop
from rubricate.models.pretraining.results import PretrainingResult, write_encoder_directory
from rubricate.models.pretraining.state import PretrainingState
from rubricate.models.pretraining.tokenizer import load_tokenizer, train_tokenizer
from rubricate.platform.errors import InputError, OutputError
from rubricate.platform.progress import Progress, start_progress_stage

log = logging.getLogger("rubricate")


def run_pretraining(
    corpus: Corpus,
    output_directory: Path,
    config: PretrainingConfig,
    *,
    device: str | None,
    start_time: float,
    progress: Progress | None,
) -> PretrainingResult:
    """Train, or resume from `<output_directory>.checkpoint`, and save the encoder.

    `start_time` is the `monotonic()` time from which `config.minutes` counts.
    """
    accelerator = create_accelerator(select_device(device))
    resolved_directory = output_directory.resolve()
    checkpoint_path = resolved_directory.with_name(f"{resolved_directory.name}.checkpoint")
    run_hash = hashlib.sha256(f"{corpus.digest} {config.resume_key}".encode()).hexdigest()
    state, checkpoint = _load_state(checkpoint_path, run_hash)
    setup = prepare_training(corpus, config, state, accelerator, progress)
    loop = PretrainingLoop(setup, corpus, config, state, accelerator)
    if checkpoint:
        log.info(f"Resuming from {checkpoint_path}, with {state.share:.0%} of the budget used.")
        loop.restore_checkpoint(checkpoint)
        del checkpoint  # Frees its copy of the latest weights.
    budget = TrainingBudget(config, start_time, initial_fraction=state.share)
    update_progress = start_progress_stage(progress, "Training", 1)
    stop_reason = loop.train_network(budget, checkpoint_path, update_progress)

    objective, sequence_length = setup.objective, setup.sequence_length
    result = PretrainingResult(
        method=str(config.method),
        source=_get_source_name(config),
        layers=objective.network.config.num_hidden_layers,
        texts=corpus.text_count,
        duplicates=corpus.duplicate_count,
        corpus_tokens=corpus.sequence_count * sequence_length,
        trained_tokens=state.sequences * sequence_length,
        held_out_tokens=min(state.checked_sequences, len(corpus.validation_ids)) * sequence_length,
        processes=accelerator.num_processes,
        measure=objective.metric_name,
        checks=tuple(
            (step, objective.compute_metric(loss))
            for step, loss in state.losses
            if math.isfinite(loss)
        ),
        ending=stop_reason,
    )
    if accelerator.is_main_process:
        with write_encoder_directory(output_directory, result) as temporary_directory:
            save_pretrained(objective.network, objective.encoder.tokenizer, temporary_directory)
        checkpoint_path.unlink(missing_ok=True)
    accelerator.wait_for_everyone()
    accelerator.end_training()
    return result


def create_accelerator(device: torch.device) -> Accelerator:
    """Use the precision set by `accelerate launch`, or by default half precision on CUDA."""
    # Accelerate keeps its first device for the life of the process, and has no public reset.
    if is_initialized() and AcceleratorState().device.type != device.type:
        AcceleratorState._reset_state(reset_partial_state=True)
    if device.type == "cuda" and device.index is not None:
        torch.cuda.set_device(device)  # Accelerate takes no index, and uses the current device.
    precision_names = {torch.bfloat16: "bf16", torch.float16: "fp16", None: "no"}
    default_precision = precision_names[get_device_profile(device).training_dtype]
    return Accelerator(
        cpu=device.type == "cpu",
        mixed_precision=os.environ.get("ACCELERATE_MIXED_PRECISION", default_precision),
    )


def prepare_training(
    corpus: Corpus,
    config: PretrainingConfig,
    state: PretrainingState,
    accelerator: Accelerator,
    progress: Progress | None,
) -> PretrainingSetup:
    """Initialize the network, and pack `corpus` with its tokenizer.

    From scratch, this first trains a tokenizer into `state.tokenizer`, unless that is already set.
    """
    if config.method == PretrainingMethod.SCRATCH and not state.tokenizer:
        update_progress = start_progress_stage(progress, "Training the tokenizer", 1)
        tokenizer_json = ""
        if accelerator.is_main_process:
            tokenizer_json = train_tokenizer(
                corpus.iter_training_texts(),
                TokenizerType(config.tokenizer or TokenizerType.BPE),
                config.max_vocab_size,
                lowercase=config.lowercase,
            )
        [state.tokenizer] = broadcast_object_list([tokenizer_json])
        update_progress(1)
    with torch.random.fork_rng([]):
        torch.manual_seed(config.seed)
        if config.method == PretrainingMethod.SCRATCH:
            setup = initialize_from_scratch(config, load_tokenizer(state.tokenizer))
        elif config.method == PretrainingMethod.DISTIL:
            setup = initialize_distillation(config, accelerator.device)
        else:
            setup = initialize_adaptation(config)
    encoder = setup.objective.encoder
    corpus.pack_sequences(
        lambda texts: (tokens.ids for tokens in encoder.tokenize(texts)),
        cls_token_id=encoder.tokenizer.cls_token_id,
        sep_token_id=encoder.tokenizer.sep_token_id,
        sequence_length=setup.sequence_length,
        update_progress=start_progress_stage(progress, "Packing the corpus", corpus.text_count),
    )
    return setup


def _load_state(checkpoint_path: Path, run_hash: str) -> tuple[PretrainingState, Checkpoint | None]:
    """Load the state to resume from, or create one, and check that all processes agree on it."""
    checkpoint = Checkpoint.load(checkpoint_path, "pretraining")
    state = PretrainingState(**checkpoint.metadata) if checkpoint else PretrainingState(run_hash)
    if state.job != run_hash:
        raise OutputError(
            f"{checkpoint_path} is from an unfinished run with another corpus or other settings. "
            "Repeat that command to finish it, or delete the file to restart."
        )
    if len(set(gather_object([(run_hash, state.steps)]))) > 1:
        raise InputError(
            "The processes have different corpora, options or checkpoints. Use the same on every "
            f"machine, and copy {checkpoint_path.name} to each if it exists."
        )
    return state, checkpoint


def _get_source_name(config: PretrainingConfig) -> str | None:
    """Return the source encoder's hub name or directory name. A local path is never recorded."""
    if config.method == PretrainingMethod.SCRATCH:
        return None
    source = str(config.encoder or DEFAULT_ENCODER)
    return Path(source).resolve().name if Path(source).exists() else source
