"""Pretrained transformer encoders, their tokenization and their inference backends."""
