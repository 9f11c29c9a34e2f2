"""Comparison of encoders on the user's labeled files."""
