"""Drafting feedback for students from grades, attributions and criterion matches."""
