"""Grading, explaining or drafting feedback for any number of answers, in constant memory."""

from rubricate.jobs.job import Job
from rubricate.jobs.tasks import Drafting, Explaining, Grading

__all__ = ["Drafting", "Explaining", "Grading", "Job"]
