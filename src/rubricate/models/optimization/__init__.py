"""Checkpoints and learning-rate schedules, shared by fine-tuning and pretraining."""
