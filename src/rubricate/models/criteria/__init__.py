"""Criterion matching: which of a rubric's criteria and misconceptions an answer states."""
