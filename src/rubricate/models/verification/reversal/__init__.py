"""Detection of reversed claims without a rubric, learned from the credited answers."""
