"""Rubricate grades students' written answers and shows its reasons."""

import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rubricate.encoder_comparison.api import compare_encoders as compare_encoders
    from rubricate.estimator import GraderClassifier as GraderClassifier
    from rubricate.explain.methods.registry import Method as Method
    from rubricate.feedback.comments import add_comment as add_comment
    from rubricate.grader import Grader as Grader
    from rubricate.models.pretraining.api import pretrain as pretrain
    from rubricate.platform.answers import Answer as Answer
    from rubricate.platform.class_summary import summarize_class as summarize_class
    from rubricate.platform.errors import RubricateError as RubricateError
    from rubricate.platform.io.feedback_writers import write_class_summary as write_class_summary
    from rubricate.platform.io.feedback_writers import write_feedback as write_feedback
    from rubricate.platform.io.gradebook import write_gradebook as write_gradebook
    from rubricate.platform.io.pipeline import read_answers as read_answers
    from rubricate.platform.io.pipeline import stream_answers as stream_answers
    from rubricate.platform.results.explanations import Explanation as Explanation
    from rubricate.platform.results.feedback import Feedback as Feedback
    from rubricate.platform.results.feedback import Finding as Finding
    from rubricate.platform.results.grades import Conflict as Conflict
    from rubricate.platform.results.grades import Grade as Grade
    from rubricate.platform.results.summary import TrainingSummary as TrainingSummary
    from rubricate.platform.rubric import Rubric as Rubric

if sys.platform == "darwin":
    # torch and XGBoost each bring an OpenMP runtime, and on macOS the two crash when threaded.
    os.environ.setdefault("OMP_NUM_THREADS", "1")

# Imported on first use, so that `--help` and peer grading never wait for torch.
_HOMES = {
    "Answer": "platform.answers",
    "Explanation": "platform.results.explanations",
    "Feedback": "platform.results.feedback",
    "Finding": "platform.results.feedback",
    "Conflict": "platform.results.grades",
    "Grade": "platform.results.grades",
    "Grader": "grader",
    "GraderClassifier": "estimator",
    "Method": "explain.methods.registry",
    "Rubric": "platform.rubric",
    "RubricateError": "platform.errors",
    "TrainingSummary": "platform.results.summary",
    "add_comment": "feedback.comments",
    "compare_encoders": "encoder_comparison.api",
    "pretrain": "models.pretraining.api",
    "read_answers": "platform.io.pipeline",
    "stream_answers": "platform.io.pipeline",
    "summarize_class": "platform.class_summary",
    "write_class_summary": "platform.io.feedback_writers",
    "write_feedback": "platform.io.feedback_writers",
    "write_gradebook": "platform.io.gradebook",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rubricate' has no attribute {name!r}")
    return getattr(import_module(f"rubricate.{_HOMES[name]}"), name)
