"""Rubrics, answers, ratings, splits, results and file I/O. Imports no other Rubricate package."""
