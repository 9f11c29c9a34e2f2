"""Evaluation of a grader against human raters, and the audit of its alignment with a rubric."""

from rubricate.audit.alignment.api import audit
from rubricate.audit.alignment.corrections import read_corrections
from rubricate.audit.alignment.results import Audit
from rubricate.audit.answer_table import read_sheet
from rubricate.audit.evaluation.api import evaluate, evaluate_scores
from rubricate.audit.evaluation.results import Evaluation

__all__ = [
    "Audit",
    "Evaluation",
    "audit",
    "evaluate",
    "evaluate_scores",
    "read_corrections",
    "read_sheet",
]
