"""Readers for the input files of peer grading."""
