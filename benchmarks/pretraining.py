"""The accuracy and cost of pretraining. DATA holds openstax/ and asap_sas/; WORK stores encoders.

python benchmarks/pretraining.py adapt DATA WORK         20 minutes of adapting, then perplexity
python benchmarks/pretraining.py few-labels DATA WORK    QWK from 120 labels, after `adapt`
python benchmarks/pretraining.py small DATA WORK         an hour of distilling
python benchmarks/pretraining.py subjects DATA WORK      F1 on held-out chapters, after `small`
python benchmarks/pretraining.py grading DATA WORK       QWK and speed, after `small`
python benchmarks/pretraining.py throughput DATA         tokens a second, against transformers
python benchmarks/pretraining.py latency DATA            the EdBERTa shape on 100 short texts

--draws repeats a comparison on other labels, and --texts limits how many are read.
`adapt` and `small` pass any other option to `rubricate pretrain`. The corpus lacks a fifth of each
book's chapters, a twentieth of the training answers, and all of the test answers.
"""

import argparse
import copy
import math
import random
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import transformers
from accuracy import ASAP_ITEMS, read_string_csv
from sklearn.metrics import cohen_kappa_score, f1_score
from timing import measure_cli

from rubricate import Grader, Rubric, read_answers
from rubricate.encoder_comparison.metrics import build_linear_probe, embed_texts
from rubricate.models.criteria.embedders import SENTENCE_ENCODER
from rubricate.models.encoders.encoder import Encoder
from rubricate.models.pretrained_config import DEFAULT_ENCODER, DEFAULT_LAYER_COUNT
from rubricate.models.pretraining.config import PretrainingConfig, TokenizerType
from rubricate.models.pretraining.corpus import open_corpus
from rubricate.models.pretraining.initialization import build_roberta_config
from rubricate.models.pretraining.loop import PretrainingLoop
from rubricate.models.pretraining.runner import create_accelerator, prepare_training
from rubricate.models.pretraining.state import PretrainingState
from rubricate.models.pretraining.tokenizer import load_tokenizer, train_tokenizer

CPU = torch.device("cpu")
UNTIMED_STEP_COUNT = 2


def split_paragraphs(data):
    """Return the corpus's paragraphs, and those of the held-out chapters."""
    splits = [], []
    for book in map(read_string_csv, sorted((data / "openstax").glob("*.csv"))):
        is_test = pd.factorize(book["chapter"])[0] % 5 == 2
        splits[0].append(book[~is_test])
        splits[1].append(book[is_test])
    return [pd.concat(split).sample(frac=1, random_state=0) for split in splits]


def split_training_answers(data):
    """Return the corpus's answers, and the held-out answers."""
    files = [data / "asap_sas" / f"item{item}-train.csv" for item in ASAP_ITEMS]
    answers = (
        pd.concat(map(read_string_csv, files))
        .drop_duplicates("text")
        .sample(frac=1, random_state=0)
    )
    return answers[len(answers) // 20 :], answers[: len(answers) // 20]


def load_corpus_texts(data):
    return pd.concat([split_paragraphs(data)[0]["text"], split_training_answers(data)[0]["text"]])


def read_clocks():
    return np.array([time.perf_counter(), time.process_time()])


def run_pretrain_command(args, output_directory, *options):
    args.work.mkdir(parents=True, exist_ok=True)
    load_corpus_texts(args.data).to_csv(args.work / "corpus.csv", index=False)
    budget = ["--minutes", args.minutes]
    seconds, memory, _ = measure_cli(
        "pretrain",
        args.work / "corpus.csv",
        "--out",
        output_directory,
        *budget,
        *options,
        *args.pretrain_options,
    )
    print(f"{seconds / 60:.2f} minutes, {memory:.1f} GB")


@torch.no_grad()
def compute_masked_lm_loss(name, texts):
    """Return the summed loss and the target count. Every model gets the same masked tokens."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForMaskedLM.from_pretrained(name).eval()
    rng, total, count = random.Random(0), 0.0, 0
    for text in texts:
        ids = tokenizer(
            " " + " ".join(text.split()), truncation=True, return_tensors="pt"
        ).input_ids
        content_indices = range(1, ids.shape[1] - 1)
        masked_indices = rng.sample(content_indices, math.ceil(0.15 * len(content_indices)))
        labels = torch.full_like(ids, -100)
        labels[0, masked_indices] = ids[0, masked_indices]
        ids[0, masked_indices] = tokenizer.mask_token_id
        total += model(input_ids=ids, labels=labels).loss.item() * len(masked_indices)
        count += len(masked_indices)
    return total, count


def benchmark_adaptation(args):
    if args.minutes:
        run_pretrain_command(args, args.work / "adapted")
    test_sets = {
        "chapters": split_paragraphs(args.data)[1],
        "answers": split_training_answers(args.data)[1],
    }
    for name in (DEFAULT_ENCODER, args.work / "adapted"):
        losses = {
            set_name: compute_masked_lm_loss(name, rows["text"][: args.texts])
            for set_name, rows in test_sets.items()
        }
        losses["both"] = np.sum(list(losses.values()), axis=0)
        for set_name, (total, count) in losses.items():
            print(
                f"{name}, held-out {set_name}: {math.exp(total / count):.2f} on {count:.0f} tokens"
            )


def evaluate_grader(args, item, label_count, seed, **encoders):
    """Return the test QWK against the first rater, and the answers graded per second."""
    train, test = (
        read_answers(args.data / "asap_sas" / f"item{item}-{split}.csv")
        for split in ("train", "test")
    )
    scale = sorted({int(label) for answer in train for label in answer.marks.values()})
    training_sample = random.Random(seed).sample(train, label_count) if label_count else train
    rubric = Rubric().with_changes(levels=list(map(str, scale)))
    grader, test = Grader.train(training_sample, rubric, seed=seed, **encoders), test[: args.texts]
    grader.grade(training_sample[:8])
    start = read_clocks()
    levels = [int(grade.level) for grade in grader.grade(test)]
    wall, cpu = (read_clocks() - start).tolist()
    y_true = [int(answer.marks["score"]) for answer in test]
    qwk = cohen_kappa_score(y_true, levels, labels=scale, weights="quadratic")
    return {"qwk": qwk, "per_second": len(test) / wall, "per_cpu_second": len(test) / cpu}


def compare_graders(args, label_count, graders):
    rows = []
    for item in args.items:
        for seed in range(args.draws):
            for name, encoders in graders.items():
                metrics = evaluate_grader(args, item, label_count, seed, **encoders)
                rows.append({"item": item, "seed": seed, "grader": name, **metrics})
                print(rows[-1], flush=True)
    table = pd.DataFrame(rows).set_index(["grader", "item", "seed"])
    print(table.groupby("grader", sort=False).mean().round(3).to_string())
    baseline, candidate = (table.loc[name] for name in graders)
    gains = candidate["qwk"] - baseline["qwk"]
    speed = (1 / baseline["per_second"]).sum() / (1 / candidate["per_second"]).sum()
    print(f"QWK {gains.mean():+.3f} (standard error {gains.sem():.3f}), {speed:.1f} times as fast")


def benchmark_few_labels(args):
    """Both have the default sentence encoder, so they differ only in the adapted weights."""
    names = {"default": DEFAULT_ENCODER, "adapted": args.work / "adapted"}
    graders = {k: {"encoder": v, "sentence_encoder": SENTENCE_ENCODER} for k, v in names.items()}
    compare_graders(args, 120, graders)


def benchmark_small_encoder(args):
    run_pretrain_command(args, args.work / "small", "--method", args.method)


def benchmark_subjects(args):
    train_rows, test_rows = (split[: args.texts] for split in split_paragraphs(args.data))
    for name in args.encoders or [args.work / "small"]:
        encoder = Encoder.from_pretrained(name, DEFAULT_LAYER_COUNT, CPU).with_quantization()
        train_vectors, test_vectors = (
            embed_texts(encoder, list(s["text"]), lambda _: None) for s in (train_rows, test_rows)
        )
        predicted_subjects = (
            build_linear_probe().fit(train_vectors, train_rows["subject"]).predict(test_vectors)
        )
        f1 = f1_score(test_rows["subject"], predicted_subjects, average="macro")
        sizes = f"{len(test_rows)} paragraphs, trained on {len(train_rows)}"
        print(f"{name}: macro-F1 {f1:.3f} on {sizes}")


def benchmark_grading(args):
    """Compare the default grader with the small encoder alone. `--labels 0` uses all labels."""
    compare_graders(args, args.labels, {"default": {}, "small": {"encoder": args.work / "small"}})


def time_transformers_trainer(network, tokenizer, sequences, batch, dropout):
    """Trainer and its collator, as in transformers' run_mlm.py, on sequences already packed."""
    config, timestamps = copy.deepcopy(network.config), []
    config.hidden_dropout_prob = config.attention_probs_dropout_prob = dropout

    class StepTimer(transformers.TrainerCallback):
        def on_step_end(self, *_, **__):
            timestamps.append(read_clocks())

    with tempfile.TemporaryDirectory() as output_directory:
        options = {"per_device_train_batch_size": batch, "num_train_epochs": 1, "use_cpu": True}
        transformers.Trainer(
            transformers.RobertaForMaskedLM(config),
            transformers.TrainingArguments(
                output_directory, save_strategy="no", disable_tqdm=True, report_to=[], **options
            ),
            transformers.DataCollatorForLanguageModeling(tokenizer),
            [{"input_ids": ids} for ids in sequences.tolist()],
            callbacks=[StepTimer()],
        ).train()
    return timestamps[-1] - timestamps[UNTIMED_STEP_COUNT - 1]


def benchmark_throughput(args):
    config = PretrainingConfig(method="scratch", shape=args.shape, batch=16)
    state, accelerator, timestamps = PretrainingState(""), create_accelerator(CPU), []
    with open_corpus(load_corpus_texts(args.data).sample(args.texts, random_state=0)) as corpus:
        setup = prepare_training(corpus, config, state, accelerator, None)
        loop = PretrainingLoop(setup, corpus, config, state, accelerator)
        for _ in range(UNTIMED_STEP_COUNT + args.steps):
            loop.train_step()
            timestamps.append(read_clocks())
        sequences = corpus.read_sequences(0, state.sequences, config.seed)
    network, tokenizer = setup.objective.network, setup.objective.encoder.tokenizer
    seconds = {"rubricate": timestamps[-1] - timestamps[UNTIMED_STEP_COUNT - 1]}
    for name, dropout in (("stock", 0.1), ("stock without dropout", 0.0)):
        seconds[name] = time_transformers_trainer(
            network, tokenizer, sequences, config.batch, dropout
        )
    thread_count = torch.get_num_threads()
    print(f"{config.encoder_shape}, vocabulary of {len(tokenizer):,}, {thread_count} thread(s)")
    for name, durations in seconds.items():
        wall, cpu = args.steps * config.batch * config.length / durations
        time_ratios = durations / seconds["rubricate"]
        print(f"{name}: {wall:.0f} tokens a second ({time_ratios[0]:.2f} times the time), ", end="")
        print(f"{cpu:.0f} a CPU second ({time_ratios[1]:.2f})")


def benchmark_latency(args):
    """Tokenizing included. Speed does not depend on the weights, so they are random."""
    config, (train_rows, test_rows) = (
        PretrainingConfig(method="scratch", shape="edberta"),
        split_training_answers(args.data),
    )
    tokenizer_json = train_tokenizer(
        train_rows["text"], TokenizerType.BPE, config.max_vocab_size, lowercase=False
    )
    tokenizer = load_tokenizer(tokenizer_json)
    roberta_config = build_roberta_config(config.encoder_shape, tokenizer, config.length)
    roberta_config.vocab_size = config.max_vocab_size
    encoder = Encoder(
        transformers.RobertaModel(roberta_config, add_pooling_layer=False), tokenizer, CPU
    )
    encoder = encoder.with_quantization()
    texts = [" ".join(text.split()[: args.words]) for text in test_rows["text"][:100]]
    mean_length = np.mean([len(text.ids) + 2 for text in encoder.tokenize(texts)])
    print(
        f"100 texts of {mean_length:.1f} tokens, {torch.get_num_threads()} thread(s), median of 5"
    )
    for name, batches in (("together", [texts]), ("one at a time", [[text] for text in texts])):
        durations = []
        for _ in range(5):
            start = read_clocks()
            for batch in batches:
                encoder.encode_texts(encoder.tokenize(batch))
            durations.append(1000 * (read_clocks() - start))
        wall, cpu = np.median(durations, axis=0)
        print(f"{name}: {wall:.0f} ms for all, and {cpu:.0f} ms of CPU time")


def run_benchmark():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    for command_name, (benchmark, defaults) in {
        "adapt": (benchmark_adaptation, {"minutes": 20.0, "texts": 300}),
        "few-labels": (benchmark_few_labels, {"items": ASAP_ITEMS, "draws": 3, "texts": 1000}),
        "small": (benchmark_small_encoder, {"minutes": 60.0, "method": "distil"}),
        "subjects": (benchmark_subjects, {"texts": 100_000, "encoders": []}),
        "grading": (
            benchmark_grading,
            {"items": ASAP_ITEMS, "draws": 1, "labels": 0, "texts": 1000},
        ),
        "throughput": (benchmark_throughput, {"shape": "small", "steps": 10, "texts": 8000}),
        "latency": (benchmark_latency, {"words": 12}),
    }.items():
        command = commands.add_parser(command_name, allow_abbrev=False)
        command.set_defaults(benchmark=benchmark)
        command.add_argument("data", type=Path)
        if command_name not in ("throughput", "latency"):
            command.add_argument("work", type=Path)
        for name, default in defaults.items():
            argument_options = (
                {"nargs": "+"} if isinstance(default, list) else {"type": type(default)}
            )
            command.add_argument(
                f"--{name}", default=default, help=f"default: {default}", **argument_options
            )
    args, unknown_options = parser.parse_known_args()
    if unknown_options and args.benchmark not in (benchmark_adaptation, benchmark_small_encoder):
        parser.error(f"unknown options: {' '.join(unknown_options)}")
    args.pretrain_options = unknown_options
    transformers.logging.disable_progress_bar()
    args.benchmark(args)


if __name__ == "__main__":
    run_benchmark()
