"""The `rubricate` command."""

import atexit
import gc
import io
import logging
import sys
from collections.abc import Callable

import typer

from rubricate.app.cli import (
    auditing,
    explaining,
    feedback,
    gradebook,
    grading,
    language_models,
    launching,
    peer,
    pretraining,
    rubric,
    serving,
    training,
)
from rubricate.app.cli.force_option import add_force_option
from rubricate.app.cli.llm_options import add_llm_options
from rubricate.app.cli.options import ModelArgument
from rubricate.app.console import ConsoleLogHandler, sanitize_text, stderr_console
from rubricate.platform.errors import RubricateError

cli = typer.Typer(
    help="Grade students' written answers, and show the reasons.",
    no_args_is_help=True,
    add_completion=False,
    # A traceback's local variables would show students' text.
    pretty_exceptions_enable=False,
)
# Help panel title -> command name -> function.
_COMMANDS: dict[str, dict[str, Callable[..., None]]] = {
    "Start here": {"demo": launching.run_demo, "app": launching.launch_app},
    "Grading": {
        "train": training.train_grader,
        "grade": grading.grade_answers,
        "explain": explaining.explain_grades,
        "feedback": feedback.draft_feedback,
        "gradebook": gradebook.export_gradebook,
        "serve": serving.serve_api,
    },
    "Getting ready": {
        "rubric": rubric.convert_rubric,
        "group": feedback.group_answers,
        "propose": feedback.propose_criteria,
        "comments": feedback.save_comments,
        "templates": feedback.write_templates,
    },
    "Checking a grader": {
        "evaluate": auditing.evaluate_grader,
        "audit": auditing.audit_rubric,
        "threshold": training.set_review_threshold,
        "overview": explaining.write_overview,
        "compare-methods": explaining.compare_methods,
    },
    "Improving a grader": {
        "tune": training.tune_hyperparameters,
        "pretrain": pretraining.pretrain_encoder,
        "compare-encoders": pretraining.compare_encoders,
    },
    "Language models": {
        "benchmark-llm": language_models.benchmark_llm,
        "confirm-llm": language_models.confirm_llm,
    },
}
_COMMANDS_WITHOUT_OUTPUT_FILES = {"demo", "app", "serve", "benchmark-llm", "confirm-llm"}

for _help_panel, _commands in _COMMANDS.items():
    for _name, _command in _commands.items():
        if _name == "evaluate" or ModelArgument in _command.__annotations__.values():
            _command = add_llm_options(_command)
        cli.command(_name, rich_help_panel=_help_panel)(_command)
for _info in (*cli.registered_commands, *peer.peer_app.registered_commands):
    if _info.callback and _info.name not in _COMMANDS_WITHOUT_OUTPUT_FILES:
        _info.callback = add_force_option(_info.callback)
cli.add_typer(peer.peer_app, name="peer", rich_help_panel="Peer grading")


def _prepare_gc_for_exit() -> None:
    """Skip the final garbage collection, which takes about a second, unless Triton is loaded."""
    # torch's CUDA build imports Triton, whose bindings report every frozen object as a leak.
    if "triton" in sys.modules:
        gc.unfreeze()
    else:
        gc.freeze()


def main() -> None:
    """Run the command in `sys.argv`. A `RubricateError` prints one message and exits with 1."""
    # Imports create a million long-lived objects, which frequent collections would rescan.
    gc.set_threshold(100_000)
    atexit.register(_prepare_gc_for_exit)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Not every terminal can encode emoji.
    logger = logging.getLogger("rubricate")
    logger.setLevel(logging.INFO)
    logger.handlers = [ConsoleLogHandler()]
    try:
        cli()
    except RubricateError as error:
        stderr_console.print(f"Error: {sanitize_text(str(error))}", style="red")
        sys.exit(1)
